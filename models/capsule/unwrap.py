"""Unwraps half a capsule to cylinder coordinates, and parts what is on its shell from the light that falls on it."""

import math

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.alignment import HEIGHT, RADIUS_PX
from models.capsule.settings import Half
from models.part.lighting import DARK_LEVELS

TURN_ROWS = 192  # one turn of the capsule: coarser than the aligned image in its middle, finer beyond 43°
ROWS = 76  # ±70°: nearer the rim, 1/cos φ diverges and a pixel holds more ground than shell
PHI = (np.arange(ROWS) - (ROWS - 1) / 2) * math.tau / TURN_ROWS
ROW_PX = RADIUS_PX * math.tau / TURN_ROWS
Q = (1 / np.cos(PHI)).astype(np.float32)  # Možina et al., eq. 3
LONGEST_STROKE_PX = 33  # 0.8 radii: shading and gloss run further than a letter
MARGIN = 2 * (LONGEST_STROKE_PX - 1)
STROKE_PX = 2.0  # one pixel is brittle: evidence is pooled over about a stroke's width
_ALONG, _ROUND = (cv2.getGaussianKernel(*each, cv2.CV_32F) for each in ((9, STROKE_PX), (7, STROKE_PX / ROW_PX)))


def pooled(unwrapped: Plane) -> Plane:
    return cv2.sepFilter2D(unwrapped, -1, _ALONG, _ROUND)


def _running(extreme: np.ufunc, line: Plane, pixels: int) -> Plane:
    """Over each run of this many colour pixels. Doubling the run takes half the time of OpenCV's morphology."""
    run = 1
    while run < pixels:
        step = min(run, pixels - run)
        line, run = extreme(line[: -3 * step], line[3 * step :]), run + step
    return line


class Unwrapper:
    def __init__(self, half: Half, depth: Plane) -> None:
        """`depth` is the aligned image's map of distance inside the outline."""
        columns = np.arange(*half.columns)
        into_dome = 1 - depth[HEIGHT // 2, columns]
        self._radii = half.radius * RADIUS_PX * np.sqrt(1 - into_dome**2)
        self._left = half.columns[0]
        where = np.dstack(np.broadcast_arrays(columns, self._aligned_rows(PHI[:, None], self._radii)))
        self._where = where.astype(np.float32)
        light = half.shaded * np.arange(256)[:, None] + (1 - half.shaded) * np.array(half.shell) + DARK_LEVELS
        self._per_light = (1 / light[None]).astype(np.float32)
        inversion = np.array(half.ink_is_paler, np.uint8) * np.uint8(255)
        self._inversion = np.tile(inversion, (ROWS, len(columns) + 2 * MARGIN, 1))

    def unwrap(self, aligned: Plane) -> Plane:
        """ROWS × columns × 3 bytes, with a constant step in φ."""
        unwrapped: Plane = cv2.convertScaleAbs(cv2.remap(aligned, self._where, None, cv2.INTER_LINEAR))
        return unwrapped

    def bare(self, unwrapped: Plane) -> Plane:
        """The shell as it would be with nothing on it: ink goes first, then marks of the other shade."""
        # Prolonging the ends keeps a dome's shading, and the other half beyond the seam, from looking like marks.
        shell = cv2.copyMakeBorder(unwrapped, 0, 0, MARGIN, MARGIN, cv2.BORDER_REPLICATE) ^ self._inversion
        line = _running(np.maximum, shell.ravel(), LONGEST_STROKE_PX)
        line = _running(np.minimum, line, 2 * LONGEST_STROKE_PX - 1)  # closes, and begins to open
        line = _running(np.maximum, line, LONGEST_STROKE_PX)
        shell.ravel()[: len(line)] = line
        bare: Plane = (shell ^ self._inversion)[:, : -2 * MARGIN]
        return bare

    def per_light(self, bare: Plane) -> Plane:
        """The contrast that a difference of one level from this bare shell makes."""
        return cv2.LUT(bare, self._per_light)

    def contrast(self, aligned: Plane) -> Plane:
        """How far each unwrapped pixel differs from bare shell, as a share of the light there."""
        unwrapped = self.unwrap(aligned)
        bare = self.bare(unwrapped)
        contrast = cv2.subtract(unwrapped, bare, dtype=cv2.CV_32F)
        contrast *= self.per_light(bare)
        return contrast

    def to_aligned(self, points: Plane) -> Plane:
        """From (column, row) of the unwrapped half to the aligned image's pixels."""
        columns = np.minimum(np.maximum(points[:, 0], 0), len(self._radii) - 1).astype(int)
        phi = np.minimum(np.maximum(PHI[0] + points[:, 1] * (math.tau / TURN_ROWS), PHI[0]), PHI[-1])
        return np.column_stack([columns + self._left, self._aligned_rows(phi, self._radii[columns])])

    def unwrapped_rows(self) -> Plane:
        """For each aligned pixel in this half's columns, its unwrapped row."""
        sines = np.clip((np.arange(HEIGHT)[:, None] - (HEIGHT - 1) / 2) / self._radii, -1, 1)
        rows: Plane = np.arcsin(sines) * TURN_ROWS / math.tau + (ROWS - 1) / 2
        return rows.astype(np.float32)

    @staticmethod
    def _aligned_rows(phi: Plane, radii: Plane) -> Plane:
        rows: Plane = (HEIGHT - 1) / 2 + np.sin(phi) * radii
        return rows
