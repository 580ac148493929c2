"""Whether each character is the taught one: strokes that are gone or added, against the imprint's own contrast.

The face model forgives a place that is a step out of line, and so a thin stroke. This knows how little good parts vary.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from models.arrays import Plane
from models.face.strokes import eased
from models.part.checks import Defect
from models.part.lighting import clipped, grey_of
from models.part.view import regions_above
from models.recipe import Recipe
from models.tablet.alignment import TabletView
from models.tablet.marks import RIM_PX, turn_terms

STROKE_ARRAYS = tuple(f"strokes/{name}.npy" for name in ("pulls", "expected", "weights"))
STROKE_PX, SURROUND_PX = 0.9, 2.7  # the band that holds the strokes, as standard deviations of blur
POOLING_PX = 2.0  # about a stroke's width
FAINTEST, BOLDEST = 0.5, 1.5  # of the taught imprint: within these, its depth or the strength of its ink is no matter
CHARACTER_PX = 21  # what lies within this moves together, by up to a pixel
FOREIGN = 1.5  # of a stroke's contrast: no stroke that is gone or added makes so large a difference
LEAST_TRUST, FULL_TRUST = 0.35, 0.6  # in other detectors, on a stroke that is right; and how wrong one is for all of it
NEAR = np.ones((9, 9), np.uint8)


def blurred(plane: Plane, spread: float = POOLING_PX) -> Plane:
    return cv2.GaussianBlur(plane, (2 * round(2 * spread) + 1,) * 2, spread)


def placement(view: TabletView, pulls: Plane) -> Plane:
    """Registration is pulled towards the shaded side of a stroke. `pulls` is that error's regression on the turn."""
    warp: Plane = view.imprint_to_aligned - np.tensordot(turn_terms(view)[1:], pulls[1:], 1)
    return warp


def strokes_of(view: TabletView, depth_px: Plane, warp: Plane) -> Plane:
    """The face's fine detail, moved to where its imprint was taught."""
    inside = (depth_px > RIM_PX).astype(np.float32)
    band = grey_of(clipped(view.aligned))
    shown = blurred(inside, SURROUND_PX) + np.float32(1e-6)
    for _ in range(2):  # once leaves the curve of a domed face
        band = (band - blurred(band * inside, SURROUND_PX) / shown) * inside
    return cv2.warpAffine(
        blurred(band, STROKE_PX), warp, band.shape[::-1], flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    )


def differences(seen: Plane, expected: Plane, counted: Plane) -> Plane:
    """At the taught strength, and eased into place."""
    strength = np.vdot(seen, expected * counted) / (np.vdot(expected, expected * counted) + 1e-9)
    seen = seen / np.clip(strength, FAINTEST, BOLDEST).astype(np.float32)
    errors: Plane = eased(seen, expected, CHARACTER_PX) - expected
    return errors


@dataclass(frozen=True)
class StrokesReading:
    wrong: Plane
    """For each aligned pixel, in shares of a stroke's contrast."""

    trust: Plane
    """For each aligned pixel, how far other detectors' doubt counts. Print that lies a little aside misleads them."""

    view: TabletView

    @property
    def readings(self) -> dict[str, float]:
        return {"strokes": float(self.wrong.max())}

    def with_wrong_characters(self, local: list[Defect], limit: float) -> list[Defect]:
        """The `local` defects too. One that explains a wrong character gives its name, but no size limit passes it."""
        for region in regions_above(self.wrong, limit):
            character = self.view.defect("print_wrong", region)
            left, top, width, height = cv2.boundingRect(region)
            foreign = self.wrong[top : top + height, left : left + width].max() > FOREIGN
            explains = [
                each.overlaps(character) and (foreign or each.reason in ("chip", "crack_or_hole")) for each in local
            ]
            local = [replace(each, excusable=False) if so else each for each, so in zip(local, explains, strict=True)]
            local += [] if any(explains) else [character]
        return local


class StrokesDetector:
    def __init__(self, recipe: Recipe, depths_px: list[Plane]) -> None:
        self._faces = list(zip(depths_px, *map(recipe.array, STROKE_ARRAYS), strict=True))

    def read(self, view: TabletView) -> StrokesReading:
        depth_px, pulls, terms, weights = self._faces[view.face]
        if not weights.any():
            return StrokesReading(weights, 1 - weights, view)
        expected, warp, zone = np.tensordot(turn_terms(view), terms, 1), placement(view, pulls), weights > 0
        errors = differences(strokes_of(view, depth_px, warp), expected, zone)
        wrong = np.sqrt(blurred(errors * errors * weights))
        vouched = (1 - np.clip(cv2.dilate(wrong, NEAR) / FULL_TRUST, LEAST_TRUST, 1)) * zone
        wrong, vouched = (cv2.warpAffine(each, warp, zone.shape[::-1]) for each in (wrong, vouched))
        return StrokesReading(wrong, 1 - vouched, view)
