"""A batch's course over time, as the bars of a chart."""

import math
from dataclasses import dataclass
from datetime import datetime, timezone

from edge.reports.batch_record import Minute

MOST_BARS = 90


@dataclass(frozen=True)
class Bar:
    start: datetime
    parts_per_minute: float
    rejected_percent: float
    score: float | None
    """The mean of the passed parts."""


def bars(minutes: list[Minute]) -> list[Bar]:
    """Minutes without parts are left out, so that neither a weekend nor a jump of the clock flattens the chart."""
    step = max(1, math.ceil(len(minutes) / MOST_BARS))
    return [_bar(minutes[first : first + step]) for first in range(0, len(minutes), step)]


def axis_top(highest: float) -> float:
    """The next round number: 1, 2 or 5 times a power of ten, and at least 1."""
    power = 10.0 ** math.floor(math.log10(max(highest, 1)))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= highest)


def _bar(minutes: list[Minute]) -> Bar:
    parts, scored = sum(each.parts for each in minutes), sum(each.scored for each in minutes)
    return Bar(
        start=datetime.fromtimestamp(minutes[0].minute * 60, timezone.utc),
        parts_per_minute=parts / len(minutes),
        rejected_percent=100 * sum(each.rejected for each in minutes) / parts,
        score=sum(each.score_sum for each in minutes) / scored if scored else None,
    )
