"""The witnesses of the whole capsule: its length, the colours of its halves and the shape of its outline."""

import math

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.settings import Witness
from models.capsule.strip import Finder
from models.capsule.unwrap import DARK_LEVELS
from models.capsule.view import View
from models.recipe import Recipe

GAUGES: tuple[Witness, ...] = ("length", "colour", "shape")
BITE_RAYS = np.ones((1, 7), np.uint8)  # ink of the ground's colour at the rim takes bites out of the outline
LINT_RAYS = np.ones((1, 5), np.uint8)


def measure(view: View, finder: Finder) -> dict[Witness, Plane]:
    """Length as a share of the taught one, and the outline in radii.

    Colour is in logarithms: each half's hue, the cap's shade against the body's, and the ground's against both.
    """
    extra_length = view.border.size.length - finder.size.length
    outline = view.border.offsets - np.abs(finder.follower.normals[:, 0]) * extra_length / (2 * finder.size.radius)
    ring = np.concatenate([outline[-12:], outline, outline[:12]])[None]
    ring = cv2.morphologyEx(cv2.morphologyEx(ring, cv2.MORPH_CLOSE, BITE_RAYS), cv2.MORPH_OPEN, LINT_RAYS)
    colours = np.log(view.colours + DARK_LEVELS)
    shades = colours.sum(axis=1) / 3
    hues = colours - shades[:, None]
    return {
        "length": np.array([extra_length / finder.size.length]),
        "colour": np.array([*hues.flat, shades[0] - shades[1], math.log(view.ground + DARK_LEVELS)]),
        "shape": ring[0, 12:-12],
    }


class Gauges:
    def __init__(self, recipe: Recipe, finder: Finder) -> None:
        self._finder = finder
        self._norms = {gauge: recipe.array(f"gauges/{gauge}.npy") for gauge in GAUGES}

    def deviations(self, view: View) -> dict[Witness, Plane]:
        """Each measurement's distance from the usual, in the spread of good capsules."""
        measured = measure(view, self._finder)
        return {gauge: np.abs(measured[gauge] - usual) / spread for gauge, (usual, spread) in self._norms.items()}
