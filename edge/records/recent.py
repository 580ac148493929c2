"""The last moments of the line, kept in memory: rate, latency and scores."""

import statistics
import threading
import time
from bisect import bisect
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from edge.contracts.activity import Fate, Mode
from edge.contracts.counts import Latency
from edge.contracts.outcome import Outcome

PARTS_REMEMBERED = 10_000
RATE_WINDOW_S = 10.0
SHORTEST_WINDOW_S = 0.1  # parts are recorded about this often


class RecentPart(NamedTuple):
    monotonic_s: float
    part: str
    mode: Mode
    fate: Fate
    score: float | None
    latency_ms: float | None


class Recent:
    def __init__(self) -> None:
        self._parts: deque[RecentPart] = deque(maxlen=PARTS_REMEMBERED)
        self._lock = threading.Lock()
        self._began_s = time.monotonic()

    def add(self, outcomes: Iterable[Outcome]) -> None:
        now = time.monotonic()
        with self._lock:
            self._parts.extend(
                RecentPart(now, each.part, each.activity.mode, each.fate, score_of(each), each.latency_ms)
                for each in outcomes
            )

    def last(self, parts: int = 200) -> list[RecentPart]:
        """Oldest first."""
        with self._lock:
            return list(islice(reversed(self._parts), parts))[::-1]

    def parts_per_s(self, seconds: float = RATE_WINDOW_S) -> float:
        with self._lock:
            now, full = time.monotonic(), len(self._parts) == PARTS_REMEMBERED
            known_since = self._parts[0].monotonic_s if full else self._began_s
            parts = self._count_since(now - seconds)
        return round(parts / max(min(seconds, now - known_since), SHORTEST_WINDOW_S), 2)

    def latency(self, seconds: float = RATE_WINDOW_S) -> Latency | None:
        with self._lock:
            parts = islice(reversed(self._parts), self._count_since(time.monotonic() - seconds))
            times = sorted(part.latency_ms for part in parts if part.latency_ms is not None)
        if not times:
            return None
        return Latency(median_ms=statistics.median(times), p99_ms=times[len(times) * 99 // 100], max_ms=times[-1])

    def _count_since(self, start_s: float) -> int:
        return len(self._parts) - bisect(self._parts, start_s, key=lambda part: part.monotonic_s)


def score_of(outcome: Outcome) -> float | None:
    score = outcome.verdict.score if outcome.verdict else None
    return None if score is None else float(score)
