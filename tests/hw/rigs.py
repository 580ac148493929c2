import cv2
import numpy as np

from hw.calibration import Calibration


class Rig:
    """A station with its own dark level, uneven lamps, noise and magnification."""

    def __init__(self, seed, shape, dtype=np.uint16, zoom=1):
        self._rng = rng = np.random.default_rng(seed)
        self._dtype, self._full = dtype, np.iinfo(dtype).max
        self.shape = height, width, bands = (round(shape[0] * zoom), round(shape[1] * zoom), shape[2])
        y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
        falloff = 1 - 0.15 * ((x - rng.uniform(-0.5, 0.5)) ** 2 + y**2)
        self._light = (falloff[..., None] * rng.uniform(0.35, 0.7, bands)).astype(np.float32)
        self._dark = rng.uniform(0.02, 0.06, bands).astype(np.float32)

    def photograph(self, reflectance):
        if np.ndim(reflectance):
            reflectance = cv2.resize(np.float32(reflectance), self.shape[1::-1]).reshape(self.shape)
        level = self._dark + reflectance * self._light + 0.001 * self._rng.standard_normal(self.shape, np.float32)
        return (level.clip(0, 1) * self._full).round().astype(self._dtype)

    def calibrate(self, width_mm=None, white=1):
        dark, white = ([self.photograph(level) for _ in range(4)] for level in (0, white))
        return Calibration.from_references(dark, white, width_mm)
