"""Measures of the whole part against those of good ones: its size, its colour and its outline."""

import numpy as np

from models.arrays import Plane
from models.part.view import View
from models.recipe import Recipe

GAUGES = ("size", "colour", "outline")
BRIGHTNESS_WEIGHT = 0.4  # brightness changes with gloss, tilt and the belt, so it says less than hue does
_COLOUR_WEIGHTS = np.array([1] * 6 + [BRIGHTNESS_WEIGHT] * 2)


def norms_member(gauge: str) -> str:
    """Faces × (median, standard deviation) × measures."""
    return f"gauges/{gauge}.npy"


def colour_change(differences: Plane) -> float:
    return float(np.abs(differences * _COLOUR_WEIGHTS).max())


class Gauges:
    def __init__(self, recipe: Recipe, size_check: str) -> None:
        self._size_check = size_check
        self._norms = {gauge: recipe.array(norms_member(gauge)) for gauge in GAUGES}

    def differences(self, view: View, gauge: str) -> Plane:
        differences: Plane = view.measures[gauge] - self._norms[gauge][view.face, 0]
        return differences

    def deviations(self, view: View, gauge: str) -> Plane:
        """The differences in standard deviations."""
        deviations: Plane = self.differences(view, gauge) / self._norms[gauge][view.face, 1]
        return deviations

    def readings(self, view: View) -> dict[str, float]:
        return {
            self._size_check: float(np.abs(self.differences(view, "size")).max()),
            "colour": colour_change(self.differences(view, "colour")),
            "shade": float(np.abs(self.deviations(view, "colour")).max()),
            "outline": float(np.abs(self.deviations(view, "outline")).max()),
        }
