"""Fits the print's appearance model, and exports it."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.printing import UNSEEN_VARIANCE, near_ink
from models.capsule.unwrap import ROWS, TURN_ROWS, Q
from models.part.lighting import squared_size
from models.recipe import array_bytes
from tools.teach.capsule.prints import PAST_SEAM_PX, LearnedPrint
from tools.teach.tflite import GraphWriter

RIDGE = 0.5  # in Σ(q − q̄)²: a pixel seen at one angle only gets no regression
LEAST_CONTRAST = 0.025  # no tolerance is finer than this, however alike the teaching capsules
INK_TOLERANCE = 0.04  # of the ink's contrast
PLACEMENT_TOLERANCE_PX = 0.15
OUTLIER_VARIANCES = 16


@dataclass(frozen=True)
class Appearance:
    """Možina et al., eq. 4 and 5. Each is TURN_ROWS × columns × channels, or broadcasts to that."""

    mean: Plane
    mean_q: Plane
    coefficient: Plane

    def expected(self, rows: Plane) -> Plane:
        """Eq. 6."""
        expected: Plane = self.mean[rows] + self.coefficient[rows] * (Q[:, None, None] - self.mean_q[rows])
        return expected


def regress(views: Iterable[tuple[Plane, Plane]], ridge: float = RIDGE) -> Appearance:
    """From each view's pixels in the print's frame, and the rows of that frame that it shows."""
    q = Q[:, None, None]
    count, sum_q, sum_qq = np.zeros((3, TURN_ROWS, 1, 1), np.float32)
    sums: Plane | None = None
    for seen, rows in views:
        sums = np.zeros((2, TURN_ROWS, *seen.shape[1:]), np.float32) if sums is None else sums
        count[rows] += 1
        sum_q[rows] += q
        sum_qq[rows] += q * q
        sums[0, rows] += seen
        sums[1, rows] += seen * q
    assert sums is not None
    mean, mean_q = sums[0] / np.maximum(count, 1), sum_q / np.maximum(count, 1)
    return Appearance(mean, mean_q, (sums[1] - mean * sum_q) / (np.maximum(sum_qq - mean_q * sum_q, 0) + ridge))


class AppearanceFitter:
    def __init__(self, learned: LearnedPrint) -> None:
        self._learned = learned
        placed = zip(learned.contrasts, learned.placements, strict=True)
        self._seen = [(placement.to_print(contrast), placement.rows) for contrast, placement in placed]
        self._near_ink = near_ink(learned.ink)
        self._bare = np.array([each.to_view(self._near_ink[each.rows]) == 0 for each in learned.placements])
        self._marks = np.array([squared_size(each) for each in learned.contrasts])

    def fit(self, chosen: Plane, ridge: float = RIDGE) -> dict[str, bytes]:
        """The recipe members that the chosen views give."""
        whole = regress((self._seen[index] for index in chosen), ridge)
        inked = self._near_ink[..., None]  # elsewhere the mean is gloss and seam, which do not roll with the print
        appearance = Appearance(whole.mean * inked, whole.mean_q, whole.coefficient * inked)
        view_variance = self._view_variance(chosen)
        name = self._learned.half.name
        return {
            f"{name}/ink.npy": array_bytes(self._learned.ink),
            f"{name}/view_variance.npy": array_bytes(view_variance),
            f"{name}/appearance.tflite": _export(appearance, self._print_variance(chosen, appearance)),
        }

    def _view_variance(self, chosen: Plane) -> Plane:
        """What gloss, the seam and noise do to bare shell. They stay with the camera."""
        marks, bare = self._marks[chosen], self._bare[chosen]
        typical = float(np.mean(marks[bare].clip(max=0.01)))
        variance = np.full(marks.shape[1:], np.inf, np.float32)
        for _ in range(2):
            total = (np.minimum(marks, OUTLIER_VARIANCES * variance) * bare).sum(axis=0) + typical
            variance = cv2.blur(total, (3, 3)) / cv2.blur(bare.sum(axis=0, dtype=np.float32) + 1, (3, 3))
        variance = cv2.dilate(variance, np.ones((1, 3), np.uint8)) + LEAST_CONTRAST**2 * Q[:, None]
        beyond_seam = np.s_[:, -PAST_SEAM_PX:] if self._learned.half.name == "cap" else np.s_[:, :PAST_SEAM_PX]
        variance[beyond_seam] = UNSEEN_VARIANCE
        return np.asarray(variance, np.float32)

    def _print_variance(self, chosen: Plane, appearance: Appearance) -> Plane:
        """How good print varies, where it faces the camera. It rolls with the print."""
        total, count = np.zeros_like(self._near_ink), np.zeros((TURN_ROWS, 1), np.float32)
        for seen, rows in (self._seen[index] for index in chosen):
            total[rows] += squared_size(seen - appearance.expected(rows)) / Q[:, None] ** 2
            count[rows] += 1
        measured = cv2.GaussianBlur(total / np.maximum(count - 1, 1), (5, 5), 0.8) * self._near_ink
        ink = self._learned.ink
        edges = np.sum(np.square(np.gradient(ink)), axis=0)
        variance: Plane = measured + ((INK_TOLERANCE * ink) ** 2 + PLACEMENT_TOLERANCE_PX**2 * edges) / 3
        return variance


def _export(appearance: Appearance, print_variance: Plane) -> bytes:
    """From a view's contrast, its variance and its rows, to the expected contrast and the error in variances."""
    graph = GraphWriter()
    columns = print_variance.shape[1]
    seen, view_variance = graph.input(1, ROWS, columns, 3), graph.input(1, ROWS, columns, 1)
    rows = graph.input(1, ROWS, dtype="int32")

    def visible(table: Plane) -> int:
        """Most rows of a turn are bare, and sharing one copy of them keeps the table in the cache."""
        contents = [(row + 0).tobytes() for row in table]  # adding 0 clears the sign of a zero
        _, kept, places = np.unique(contents, return_index=True, return_inverse=True)
        return graph.gather(graph.constant(table[kept]), graph.gather(graph.constant(places, "int32"), rows, "int32"))

    q = Q[None, :, None, None]
    intercept = visible(appearance.mean - appearance.coefficient * appearance.mean_q)
    expected = graph.add(intercept, graph.multiply(visible(appearance.coefficient), graph.constant(q)))
    errors = graph.subtract(seen, expected)
    squared = graph.convolve(graph.multiply(errors, errors), np.full((1, 1, 1, 3), 1 / 3), np.zeros(1))
    variance = graph.add(view_variance, graph.multiply(visible(print_variance[..., None]), graph.constant(q * q)))
    return graph.to_bytes(expected, graph.divide(squared, variance))
