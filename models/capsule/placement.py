"""Locates print: how far the capsule has rolled, and how the print sits on it."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.unwrap import ROW_PX, ROWS, TURN_ROWS, Q

SLACK = 16  # columns that print may lie to either side of its usual place: 0.4 radii
WEAKEST, STRONGEST = 0.5, 1.25  # of the taught ink, within which print is still recognised
REFINEMENTS = 2
LARGEST_STEP_PX = 1.5
LEVER_PX = 40  # a tilt is weighed by the movement that it causes this far from the centre
DAMPING = 0.004  # of the whole print's gradient energy: keeps a sliver still in directions that it cannot measure
_TURNS = np.arange(2 * TURN_ROWS) % TURN_ROWS
_BACKWARDS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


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
        return _TURNS[self.first_row : self.first_row + ROWS]

    def matrix(self, columns: int) -> Plane:
        """2 × 3, from the visible rows of the print's frame, `columns` wide, to the view."""
        lean, climb = self.tilt * ROW_PX, self.tilt / ROW_PX
        return np.array(
            [
                [1, lean, self.shift - SLACK - lean * ROWS / 2],
                [-climb, 1, self.rise + climb * columns / 2],
            ]
        )

    def to_print(self, view: Plane, outside: float = 0) -> Plane:
        columns = view.shape[1] + 2 * SLACK
        return cv2.warpAffine(view, self.matrix(columns), (columns, ROWS), flags=_BACKWARDS, borderValue=(outside,) * 3)

    def to_print_within(self, view: Plane, box: tuple[slice, slice]) -> Plane:
        (rows, columns), matrix = box, self.matrix(view.shape[1] + 2 * SLACK)
        matrix[:, 2] = matrix @ (columns.start, rows.start, 1)
        return cv2.warpAffine(view, matrix, (columns.stop - columns.start, rows.stop - rows.start), flags=_BACKWARDS)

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
        self._gradients = np.stack([np.gradient(ink, axis=1), down])
        self._damping = DAMPING * float((self._gradients**2).sum()) * np.eye(3) + 1e-9 * np.eye(3)
        inked = np.abs(ink) > 0.25 * np.abs(ink).max()
        self._boxes = [_box(inked[Placement(first_row, 0).rows]) for first_row in range(TURN_ROWS)]
        self._solver = cache(self._solver_for)

    def locate(self, seen: Plane) -> Placement:
        """The placement that best explains the ink that was seen. With none, the print faces away."""
        return self._refine(seen, self.best_fit(seen)[1])

    def best_fit(self, seen: Plane) -> tuple[float, Placement]:
        """The sum of squares that the print explains, and where, to the nearest two pixels."""
        overlaps = self._correlate(self._spectrum, _halved(seen * self._weights))
        strengths = np.minimum(np.maximum(overlaps / self._energies, WEAKEST), STRONGEST)
        explained = strengths * (2 * overlaps - strengths * self._energies)
        row, column = divmod(int(explained.argmax()), explained.shape[1])
        return float(explained[row, column]), Placement(2 * row, SLACK - 2 * column)

    def inked_box(self, placement: Placement) -> tuple[slice, slice] | None:
        """Where the print lies in the visible rows of its frame, if anywhere."""
        return self._boxes[placement.first_row]

    def _refine(self, seen: Plane, placement: Placement) -> Placement:
        """Gauss-Newton on shift, rise and tilt, over the inked part of the view."""
        if not (box := self.inked_box(placement)):
            return placement
        ink, solver = self._solver(placement.first_row)
        for _ in range(REFINEMENTS):
            difference = ink - placement.to_print_within(seen, box)
            step = (solver @ difference.ravel()).tolist()
            shift, rise, tilt = (max(min(each, LARGEST_STEP_PX), -LARGEST_STEP_PX) for each in step)
            placement = Placement(
                placement.first_row, placement.shift + shift, placement.rise + rise, placement.tilt + tilt / LEVER_PX
            )
        return placement

    def _solver_for(self, first_row: int) -> tuple[Plane, Plane]:
        """The ink in view at a roll, and the matrix from a difference with it to a Gauss-Newton step."""
        rows, (band, columns) = Placement(first_row, 0).rows, self._boxes[first_row] or np.s_[:, :]
        along, down = self._gradients[:, rows[band], columns]
        y = (np.arange(ROWS, dtype=np.float32)[band, None] - ROWS / 2) * (ROW_PX / LEVER_PX)
        x = (np.arange(self.ink.shape[1], dtype=np.float32)[columns] - self.ink.shape[1] / 2) / (ROW_PX * LEVER_PX)
        motions = np.array([along, down, along * y - down * x])
        weighted = (motions / Q[band, None]).reshape(3, -1)
        inverse = cv2.invert(weighted @ motions.reshape(3, -1).T + self._damping)[1]
        return self.ink[rows[band], columns], (inverse @ weighted).astype(np.float32)

    def _transform(self, plane: Plane) -> Plane:
        padded = np.zeros(self._padded_shape, np.float32)
        padded[: plane.shape[0], : plane.shape[1]] = plane
        return cv2.dft(padded, nonzeroRows=len(plane))

    def _correlate(self, spectrum: Plane, view: Plane) -> Plane:
        """For every roll and shift at once. The transform wraps round, as the shell does."""
        product = cv2.mulSpectrums(spectrum, self._transform(view), 0, conjB=True)
        return cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)[:, : SLACK + 1].copy()


def _box(inked: Plane) -> tuple[slice, slice] | None:
    left, top, width, height = cv2.boundingRect(inked[1:-1].view(np.uint8))
    rows = slice(max(top - 1, 1), min(top + height + 3, ROWS - 1))
    return (rows, slice(max(left - 2, 0), min(left + width + 2, inked.shape[1]))) if width else None


def _halved(plane: Plane) -> Plane:
    rows, columns = plane.shape[0] // 2, plane.shape[1] // 2
    return cv2.resize(plane[:, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
