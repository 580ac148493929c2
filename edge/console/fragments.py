"""The pieces of pages that are costly, or asked for often. Each is made once for all who are looking."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from markupsafe import Markup

from edge.console.rendering import render
from edge.console.staleness import line_state
from edge.console.trend import TREND_PARTS, Trend
from edge.contracts.alarms import ALARMS
from edge.contracts.counts import Counts
from edge.records.recipes import StoredRecipe
from edge.services.setup import Setup
from edge.services.station import Station

FragmentName: TypeAlias = Literal["sign", "state", "waiting", "line", "part", "alarms", "view"]
Context: TypeAlias = dict[str, object]

FRESH_S = 0.45
COSTLY_FRESH_S = 0.95  # for what takes inspection's time


@dataclass
class _Fragment:
    context: Callable[[], Context]
    fresh_s: float = FRESH_S
    facts: Context = field(default_factory=dict)
    html: dict[bool, Markup] = field(default_factory=dict)
    """By whether its picture is withheld."""

    begun_s: float = -math.inf
    made_s: float = -math.inf
    lock: threading.Lock = field(default_factory=threading.Lock)


class Fragments:
    def __init__(self, station: Station, setup: Setup) -> None:
        self._station, self._records, self._setup = station, station.records, setup
        self._expired_s = -math.inf
        self._fragments: dict[FragmentName, _Fragment] = {
            "sign": _Fragment(self._sign),
            "state": _Fragment(self._sign),
            "waiting": _Fragment(lambda: {"waiting": self._records.reviews.waiting()}),
            "line": _Fragment(self._line),
            "alarms": _Fragment(self._sign),
            "part": _Fragment(lambda: {"preview": self._station.preview()}, COSTLY_FRESH_S),
            "view": _Fragment(self._view),
        }

    def html(self, name: FragmentName, withheld: bool = False) -> Markup:
        fragment = self._fragments[name]
        with fragment.lock:
            now = time.monotonic()
            if fragment.made_s <= now - fragment.fresh_s or fragment.begun_s <= self._expired_s:
                fragment.facts, fragment.html = fragment.context(), {}
                fragment.begun_s, fragment.made_s = now, time.monotonic()
            if withheld not in fragment.html:
                html = render(f"live/{name}.html", station=self._station, withheld=withheld, **fragment.facts)
                fragment.html[withheld] = Markup(html)
            return fragment.html[withheld]

    def expire(self) -> None:
        """A person has acted, and must see the effect at once."""
        self._expired_s = time.monotonic()

    def _sign(self) -> Context:
        """No more than a signal tower would tell, as it is shown without a login."""
        station, alarms = self._station, self._station.alarms.active
        stops = {code: occurrence for code, occurrence in station.alarms.stops.items() if code in alarms}
        state: str = station.mode
        if stops:
            state = "fault" if any(ALARMS[code].fault for code in stops) else "stopped"
        elif state == "idle" and station.manifest is None:
            state = "empty"
        elif state == "idle" and "retest_due" in alarms:
            state = "retest"
        return {"state": state, "alarms": alarms, "stops": stops, "warnings": [c for c in alarms if c not in stops]}

    def _line(self) -> Context:
        records = self._records
        with records.database.snapshot():
            batch = next(iter(records.batches.page(limit=1)), None)
            return self._sign() | {
                "line_state": line_state(self._station),
                "batch": batch,
                "counts": records.parts.totals(batch.id).batch if batch else Counts(),
                "automatic_lot": self._station.automatic_lot,
                "challenge": records.challenges.current() or records.challenges.last_decided(),
                "recipe": records.recipes.active(),
                "recipes": current_versions(records.recipes.all()),
                "rate": records.recent.parts_per_s(),
                "latency": records.recent.latency(),
                "trend": Trend.of(records.recent.last(TREND_PARTS)),
            }

    def _view(self) -> Context:
        return {"view": self._setup.live_view(), "travel_mm": self._setup.travel_mm}


def current_versions(recipes: list[StoredRecipe]) -> list[StoredRecipe]:
    """Of each product, the version that was used last."""
    return sorted({recipe.name: recipe for recipe in reversed(recipes)}.values(), key=lambda recipe: recipe.name)
