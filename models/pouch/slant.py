"""Undoes a slanted camera, under which a tablet's size and shape depend on where and how it lies."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Floats


@dataclass(frozen=True)
class Slant:
    to_cells: Floats
    """The 2 × 2 map from a scene's pixels to the face model's cells, at the scene's first pixel."""

    growth: Floats
    """How the logarithm of its scale changes with each pixel in x and in y."""

    def at(self, place: Floats) -> Floats:
        return np.asarray(self.to_cells * np.exp(self.growth @ place), np.float32)
