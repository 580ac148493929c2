"""Notices that good parts or the lighting are moving away from what was taught, before rejects begin."""

import threading
from collections import deque

from models.recipe import Manifest
from models.verdict import Verdict

WINDOW = 200  # parts; the median of so many wanders by a tenth of one part's spread
FEWEST = 50  # parts, before a median means anything
SCORE_LIMIT = 0.25  # of the way from the taught median to the threshold
LIGHT_LIMIT = 0.1  # of the taught brightness
ENDS_AT = 0.7  # of a limit, so that a warning does not flicker


class Drift:
    def __init__(self, manifest: Manifest, views: int = 1) -> None:
        # Teaching scored single views, and a part scores its worst: this share of parts lies below a view's median.
        self._typical = 0.5**views
        self._taught = manifest.good_score
        self._scores: deque[float] = deque(maxlen=WINDOW)
        self._lights: deque[float] = deque(maxlen=WINDOW)
        self._warnings = {"score_drift": False, "light_drift": False}
        self._lock = threading.Lock()

    def observe(self, verdict: Verdict) -> None:
        """Take a passed part's verdict."""
        with self._lock:
            for recent, value in ((self._scores, verdict.score), (self._lights, verdict.light)):
                if value is not None:
                    recent.append(float(value))

    @property
    def score_drift(self) -> float | None:
        """Good views' median score: 0 as taught, and 1 at the threshold."""
        median = self._quantile(self._scores, self._typical)
        if median is None or self._taught is None or self._taught >= 1:
            return None
        return (median - self._taught) / (1 - self._taught)

    @property
    def light(self) -> float | None:
        """The median brightness, where teaching had 1."""
        return self._quantile(self._lights, 0.5)

    def warnings(self) -> dict[str, bool]:
        light = self.light
        shares = {
            "score_drift": (self.score_drift or 0) / SCORE_LIMIT,
            "light_drift": 0 if light is None else abs(light - 1) / LIGHT_LIMIT,
        }
        self._warnings = {code: share > (ENDS_AT if self._warnings[code] else 1) for code, share in shares.items()}
        return dict(self._warnings)

    def _quantile(self, values: deque[float], share: float) -> float | None:
        with self._lock:
            return sorted(values)[int(share * len(values))] if len(values) >= FEWEST else None
