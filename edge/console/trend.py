"""Where the latest scores lie in their chart, in percent from its top left corner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edge.records.recent import RecentPart

TREND_PARTS = 100
THRESHOLD_Y = 36
TOP_Y, BOTTOM_Y = 6, 97
HIGHEST_SCORE = 8  # above the threshold the scale is logarithmic, so that a gross defect does not flatten the rest


@dataclass(frozen=True)
class Trend:
    good: list[tuple[float, float]]
    bad: list[tuple[float, float]]
    """A part that could not be inspected lies at the top."""

    threshold_y: float = THRESHOLD_Y

    @classmethod
    def of(cls, parts: Sequence[RecentPart]) -> "Trend":
        trend = cls([], [])
        for place, part in enumerate(parts, TREND_PARTS - len(parts)):
            score = HIGHEST_SCORE if part.score is None else part.score
            point = round(1.5 + 97 * place / (TREND_PARTS - 1), 1), round(_y(score), 1)
            good = part.fate == "passed" if part.mode == "batch" else score < 1
            if part.score is not None or part.mode == "batch":
                (trend.good if good else trend.bad).append(point)
        return trend


def _y(score: float) -> float:
    if score < 1:
        return BOTTOM_Y - (BOTTOM_Y - THRESHOLD_Y) * max(score, 0)
    return THRESHOLD_Y - (THRESHOLD_Y - TOP_Y) * min(math.log(score, HIGHEST_SCORE), 1)
