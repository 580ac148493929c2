"""Locates print: how far the capsule has rolled, and how the print sits on it."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from models.capsule.geometry import Plane
from models.capsule.unwrap import ROWS, TURN_ROWS, Q

SLACK = 16  # columns that print may lie to either side of its usual place: 0.4 radii
WEAKEST, STRONGEST = 0.5, 1.25  # of the taught ink, within which print is still recognised
REFINEMENTS = 2
LARGEST_STEP_PX = 1.5
LEVER_PX = 40  # a tilt is weighed by the movement that it causes this far from the centre
DAMPING = 0.004  # of the whole print's say: holds a sliver still in directions that it cannot show


@dataclass(frozen=True)
class Placement:
    """Ties the print's frame (a turn of the shell, SLACK wider on each side) to the unwrapped view's."""

    first_row: int
    """The row of the print's frame that lies at the top of the view."""

    shift: float
    rise: float = 0
    tilt: float = 0

    @cached_property
    def rows(self) -> Plane:
        return np.arange(self.first_row, self.first_row + ROWS) % TURN_ROWS

    def matrix(self, columns: int) -> Plane:
        """2 × 3, from the visible rows of the print's frame, `columns` wide, to the view."""
        return np.array(
            [
                [1, self.tilt, self.shift - SLACK - self.tilt * ROWS / 2],
                [-self.tilt, 1, self.rise + self.tilt * columns / 2],
            ]
        )

    def to_print(self, view: Plane, outside: float = 0) -> Plane:
        columns = view.shape[1] + 2 * SLACK
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(view, self.matrix(columns), (columns, ROWS), flags=flags, borderValue=(outside,) * 3)

    def to_view(self, visible: Plane) -> Plane:
        columns = visible.shape[1]
        return cv2.warpAffine(visible, self.matrix(columns), (columns - 2 * SLACK, ROWS))


class Locator:
    def __init__(self, ink: Plane, searched: tuple[int, int]) -> None:
        """`ink` is the print in its own frame. Only the `searched` columns of a view are compared with it."""
        self.ink = ink
        self.ink_by_row = (ink**2).sum(axis=1) / max(float((ink**2).sum()), 1e-9)
        self._weights = np.zeros((ROWS, ink.shape[1] - 2 * SLACK), np.float32)
        self._weights[:, slice(*searched)] = 1 / Q[:, None]
        self._padded_shape = TURN_ROWS // 2, 8 * math.ceil(ink.shape[1] / 16)
        coarse = _halved(ink)
        self._spectrum = self._transform(coarse)
        self._energies = np.maximum(self._correlate(self._transform(coarse**2), _halved(self._weights)), 1e-4)
        down = (np.roll(ink, -1, 0) - np.roll(ink, 1, 0)) / 2
        self._slopes = np.stack([np.gradient(ink, axis=1), down])
        self._damping = DAMPING * float((self._slopes**2).sum()) * np.eye(3) + 1e-9 * np.eye(3)
        inked = np.abs(ink) > 0.25 * np.abs(ink).max()
        self._inked_rows = inked.any(axis=1)
        columns = np.flatnonzero(inked.any(axis=0))
        self._inked_columns = slice(max(columns[0] - 2, 0), columns[-1] + 3) if len(columns) else slice(0)

    def locate(self, seen: Plane) -> Placement:
        """The placement that best explains the ink that was seen. With none, the print faces away."""
        overlaps = self._correlate(self._spectrum, _halved(seen * self._weights))
        strengths = np.minimum(np.maximum(overlaps / self._energies, WEAKEST), STRONGEST)
        explained = strengths * (2 * overlaps - strengths * self._energies)
        row, column = divmod(int(explained.argmax()), explained.shape[1])
        return self._refine(seen, Placement(2 * row, SLACK - 2 * column))

    def inked_box(self, placement: Placement) -> tuple[slice, slice] | None:
        """Where the print lies in the visible rows of its frame, if anywhere."""
        rows = np.flatnonzero(self._inked_rows[placement.rows][1:-1]) + 1
        return (slice(max(rows[0] - 2, 1), min(rows[-1] + 3, ROWS - 1)), self._inked_columns) if len(rows) else None

    def _refine(self, seen: Plane, placement: Placement) -> Placement:
        """Gauss-Newton on shift, rise and tilt, over the inked part of the view."""
        if not (box := self.inked_box(placement)):
            return placement
        rows, (band, columns) = placement.rows, box
        ink = self.ink[rows[band], columns]
        along, down = self._slopes[:, rows[band], columns]
        y = (np.arange(ROWS, dtype=np.float32)[band, None] - ROWS / 2) / LEVER_PX
        x = (np.arange(self.ink.shape[1], dtype=np.float32)[columns] - self.ink.shape[1] / 2) / LEVER_PX
        motions = np.array([along, down, along * y - down * x])
        weighted = (motions / Q[band, None]).reshape(3, -1)
        inverse = cv2.invert(weighted @ motions.reshape(3, -1).T + self._damping)[1]
        for _ in range(REFINEMENTS):
            difference = ink - placement.to_print(seen)[band, columns]
            step = (inverse @ (weighted @ difference.ravel())).tolist()
            shift, rise, tilt = (max(min(each, LARGEST_STEP_PX), -LARGEST_STEP_PX) for each in step)
            placement = Placement(
                placement.first_row, placement.shift + shift, placement.rise + rise, placement.tilt + tilt / LEVER_PX
            )
        return placement

    def _transform(self, plane: Plane) -> Plane:
        padded = np.zeros(self._padded_shape, np.float32)
        padded[: plane.shape[0], : plane.shape[1]] = plane
        return cv2.dft(padded, nonzeroRows=len(plane))

    def _correlate(self, spectrum: Plane, view: Plane) -> Plane:
        """For every roll and shift at once. The transform wraps round, as the shell does."""
        product = cv2.mulSpectrums(spectrum, self._transform(view), 0, conjB=True)
        return cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)[:, : SLACK + 1].copy()


def _halved(plane: Plane) -> Plane:
    rows, columns = plane.shape[0] // 2, plane.shape[1] // 2
    return cv2.resize(plane[:, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
