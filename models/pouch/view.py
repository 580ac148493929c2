"""Scenes as people see them."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Floats
from models.pouch.backdrop import Scene
from models.pouch.colour import log_spectra
from models.verdict import Picture

RGB_BANDS = 3


@dataclass(frozen=True)
class View:
    centre: Floats
    components: Floats
    """Bands × (red, green, blue): the principal components in which the stocked tablets' log spectra differ."""

    balance: Floats
    """Turns a scene's bands back into the camera's colours."""

    def picture(self, scene: Scene) -> Picture:
        return _bytes(scene * self.balance) if scene.shape[2] == RGB_BANDS else self.false_colour(scene)

    def false_colour(self, scene: Scene) -> Picture:
        """Tablets that look alike to the eye differ in hue. Brightness stays, so that shapes and print still read."""
        spectra = scene.reshape(-1, scene.shape[2])
        hue = 0.75 + 0.55 * np.tanh((log_spectra(spectra) - self.centre) @ self.components)
        brightness = np.sqrt(spectra @ np.full((scene.shape[2], 1), 1 / scene.shape[2], np.float32))
        return _bytes(hue * brightness).reshape(*scene.shape[:2], 3)


def _bytes(shares: Floats) -> Picture:
    return np.asarray(np.clip(255 * shares + 0.5, 0, 255), np.uint8)
