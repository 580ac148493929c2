"""The further shades that a recipe has learned. Each is allowed by itself, and the colours between them are not.

A part of one is recoloured to the taught shade, and then meets the same detectors and limits as any other.
"""

from dataclasses import replace

import cv2
import numpy as np

from models.arrays import Plane
from models.part.gauges import Gauges
from models.part.geometry import transformed
from models.part.lighting import corrected, towards_right
from models.part.settings import Rig
from models.part.view import View
from models.recipe import Recipe

SHADES = "shades.npy"
FINE = 4  # the outline is drawn this much larger
SAME_SHADE = 6  # standard deviations: only a part this near a learned shade is taken to be of it

SHADE = np.dtype([("shift", float, (2, 3)), ("range", float, (2, 8)), ("maps", float, (4, 3, 3))])
"""From the taught colours; the colour gauge's range about that; and each region's linear map back to the taught."""


def learned_shades(recipe: Recipe) -> Plane:
    return recipe.array(SHADES) if SHADES in recipe.members else np.empty(0, SHADE)


def as_shade(view: View, shift: Plane, rig: Rig) -> View:
    """With the lamp told from the part as if this shade had been taught."""
    lighting = view.lighting.expecting(shift, view.thumbnail.ground, rig)
    aligned = corrected(view.aligned, lighting.gains / view.lighting.gains, view.seam)
    return replace(view, aligned=aligned, lighting=lighting, measures=view.measures | {"colour": lighting.change})


def regions(view: View) -> list[Plane]:
    """How far each aligned pixel is of the part's left half, of its right half, and of the ground by each."""
    height, width = view.aligned.shape[:2]
    outline = transformed(view.outline, cv2.invertAffineTransform(view.to_capture))
    inside = cv2.fillPoly(np.zeros((FINE * height, FINE * width), np.uint8), [_fine(outline)], (255,))
    part = cv2.blur(cv2.resize(inside, (width, height), interpolation=cv2.INTER_AREA), (3, 3)) / np.float32(255)
    right = towards_right(width, view.seam)
    return [layer * half for layer in (part, 1 - part) for half in (1 - right, right)]


def recoloured(view: View, maps: Plane) -> Plane:
    picture = np.zeros_like(view.aligned)
    for region, colours in zip(regions(view), maps, strict=True):
        cv2.accumulateProduct(cv2.transform(view.aligned, colours), cv2.cvtColor(region, cv2.COLOR_GRAY2RGB), picture)
    return cv2.threshold(picture, 0, 0, cv2.THRESH_TOZERO)[1]


def _fine(points: Plane) -> Plane:
    return np.round(FINE * (points + 0.5) - 0.5).astype(np.int32)


class Shades:
    def __init__(self, recipe: Recipe, gauges: Gauges, rig: Rig) -> None:
        self._shades = learned_shades(recipe)
        self._gauges, self._rig = gauges, rig

    def applied(self, view: View) -> View:
        """As the part would look in the taught shade, if it is nearer to a learned one."""
        if not len(self._shades):
            return view
        shade = self._shades[np.abs(self._shades["shift"] - view.lighting.shift).max(axis=(1, 2)).argmin()]
        shaded = as_shade(view, shade["shift"], self._rig)
        allowed = np.clip(self._gauges.differences(shaded, "colour"), *shade["range"])
        shaded = replace(shaded, measures=view.measures | {"colour": shaded.lighting.change - allowed})
        taught, learned = (np.abs(self._gauges.deviations(each, "colour")).max() for each in (view, shaded))
        return replace(shaded, aligned=recoloured(shaded, shade["maps"])) if learned < min(taught, SAME_SHADE) else view
