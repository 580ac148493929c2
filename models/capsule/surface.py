"""The surface witness: pretrained filters, a memory of good cells, and a small network that weighs the difference."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.strip import CELL_PX
from models.capsule.view import Fault, regions_above
from models.litert import Graph
from models.recipe import Recipe

FILTERS, JUDGE = "surface/filters.tflite", "surface/judge.tflite"
REASONS = ("scratch", "crack", "spot", "dent", "print_damaged")  # the judge's classes, after "sound"
RIM = 0.02  # radii: cells nearer the outline than this are mostly ground
HEADSTART = 2  # log-odds: lets doubtful cells add up along a faint scratch
_HEADSTARTS = np.full(len(REASONS), np.exp(HEADSTART), np.float32)
AT_RIM = 0.3
NEIGHBOURS = np.array([0.6, 1, 0.6], np.float32)

_BOX = np.full(5, 1 / 5, np.float32)
DETAIL_GAIN, DETAIL_KNEE = 5, 4  # the knee is in levels
MID_GREY, SPREAD = 115, 58  # ImageNet's, which the filters were trained on


def filter_input(strip: Plane) -> Plane:
    """Faint detail is amplified and strong detail is not, so that a hairline counts beside bold print."""
    detail: Plane = strip - cv2.sepFilter2D(strip, -1, _BOX, _BOX)
    detail /= np.abs(detail) + DETAIL_KNEE
    return cv2.addWeighted(strip, 1 / SPREAD, detail, DETAIL_GAIN * DETAIL_KNEE / SPREAD, -MID_GREY / SPREAD)


@dataclass(frozen=True)
class SurfaceReading:
    evidence: Plane
    """For each cell."""

    odds: Plane
    """For each cell and reason, against its being sound."""

    @property
    def reading(self) -> float:
        return float(self.evidence.max())

    def faults(self, limit: float) -> list[Fault]:
        evidence = cv2.resize(self.evidence, None, fx=CELL_PX, fy=CELL_PX, interpolation=cv2.INTER_NEAREST)
        faults = []
        for region in regions_above(evidence, max(limit, 0.7 * self.reading)):
            left, top, width, height = cv2.boundingRect(region // CELL_PX)
            odds = self.odds[top : top + height, left : left + width]
            shares = odds / (1 + odds.sum(axis=2, keepdims=True))
            faults.append(Fault(REASONS[int(shares.sum(axis=(0, 1)).argmax())], region))
        return faults


class SurfaceWitness:
    def __init__(self, recipe: Recipe, cell_depth: Plane) -> None:
        self._filters = Graph(recipe.members[FILTERS])
        self._judge = Graph(recipe.members[JUDGE])
        self._on_capsule = (cell_depth > RIM).astype(np.float32)
        self._shares = self._on_capsule / np.maximum(_pooled(self._on_capsule), 1e-3)

    def read(self, strip: Plane, ink_at_rim: list[tuple[slice, slice]]) -> SurfaceReading:
        """Print at the rim looks like a crack, and new at every roll. Where it is known to be, doubt counts less."""
        (log_odds,) = self._judge(*self._filters(filter_input(strip)))
        odds = np.exp(np.minimum(np.maximum(log_odds, -50), 80))  # within float32
        doubt = np.log1p(odds @ _HEADSTARTS)
        for rows, columns in ink_at_rim:
            top, bottom, _ = rows.indices(len(strip))
            doubt[top // CELL_PX : bottom // CELL_PX, columns.start // CELL_PX : columns.stop // CELL_PX + 1] *= AT_RIM
        return SurfaceReading(np.sqrt(_pooled(doubt * self._on_capsule) * self._shares), odds)


def _pooled(cells: Plane) -> Plane:
    return cv2.sepFilter2D(cells, -1, NEIGHBOURS, NEIGHBOURS, borderType=cv2.BORDER_CONSTANT)
