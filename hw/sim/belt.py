"""The belt that simulated capsules and tablets lie on, and the camera's noise."""

from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from hw.images import Pixels

WIDTH, HEIGHT = 480, 360
MM_PER_PX = 0.057  # a capsule is then about 19 mm long
NOISE_LEVELS = 1.6

Colour: TypeAlias = tuple[float, float, float]
Plane: TypeAlias = NDArray[np.float32]


class Belt:
    def __init__(self, rng: np.random.Generator) -> None:
        y, x = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
        weave = cv2.GaussianBlur(rng.normal(0, 5, (HEIGHT, WIDTH)), (0, 0), sigmaX=5, sigmaY=0.7)
        ground = (1 - 0.13 * (x**2 + y**2))[..., None] * (30, 33, 38) + weave[..., None]
        self.ground: Pixels = ground.round().astype(np.uint8)
        self._noise = rng.normal(128, NOISE_LEVELS, (2 * HEIGHT, WIDTH, 3)).round().astype(np.uint8)

    def expose(self, scene: Pixels, rng: np.random.Generator) -> Pixels:
        start = rng.integers(HEIGHT)
        return cv2.addWeighted(scene, rng.normal(1, 0.015), self._noise[start : start + HEIGHT], 1, -128)
