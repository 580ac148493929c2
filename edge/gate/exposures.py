"""Steps the lamps, the trigger and the hold through one capture, and notes when each frame was due."""

from collections import deque
from dataclasses import dataclass

from edge.config.sections import Config, Product
from edge.gate.messages import Window

EARLY_NS = 1_000_000
"""A camera that the part sensor triggers may stamp its frame this much before the gate's time for that edge."""


@dataclass(frozen=True)
class Phase:
    duration_ns: int
    lamp: str | None = None
    trigger: bool = False
    opens_window: bool = False
    closes_window: bool = False


def phases(config: Config, product: Product, lit: bool = True) -> list[Phase]:
    exposure_ns, window_ns = product.exposure_us * 1000, _ns(product.window_ms)
    steps = [Phase(_ns(product.hold_settle_ms))] if holds(config, product) else []
    for view in range(product.views):
        if view:
            steps.append(Phase(_ns(product.view_gap_ms)))
        for name in product.lamps or [""]:
            lamp = name if name and lit else None
            if name:
                steps.append(Phase(_ns(product.lamp_settle_ms), lamp))
            steps.append(Phase(exposure_ns, lamp, trigger=True, opens_window=True))
            steps.append(Phase(window_ns - exposure_ns, lamp, closes_window=True))
    return steps


def holds(config: Config, product: Product) -> bool:
    return config.pins.hold is not None and len(product.lamps) > 1


def _ns(ms: float) -> int:
    return round(ms * 1e6)


class Exposure:
    """One capture under way."""

    def __init__(self, config: Config, product: Product, arrived_ns: int, now_ns: int, lit: bool = True) -> None:
        self._phases = deque(phases(config, product, lit))
        self._bands = max(len(product.lamps), 1)
        self._planned_end_ns = arrived_ns + sum(phase.duration_ns for phase in self._phases)
        # Where pins must switch, a phase counts from when they really did; otherwise the gate's lateness is no matter.
        self._switches = bool(product.lamps or config.pins.trigger)
        self._windows: list[Window] = []
        self.due_ns = self._opened_ns = 0
        self.holding = holds(config, product)
        self._enter(now_ns if self._switches else arrived_ns)

    @property
    def phase(self) -> Phase | None:
        return self._phases[0] if self._phases else None

    @property
    def views(self) -> tuple[tuple[Window, ...], ...]:
        windows = self._windows
        return tuple(tuple(windows[first : first + self._bands]) for first in range(0, len(windows), self._bands))

    @property
    def overrun_ns(self) -> int:
        return 0 if self.holding else self.due_ns - self._planned_end_ns

    def advance(self, now_ns: int, until_ns: int) -> None:
        """Go on to `until_ns`, which may be past; but pins can only switch now."""
        while self._phases and (now_ns if self._switches else until_ns) >= self.due_ns:
            if self._switches:
                self.due_ns = now_ns
            if self._phases.popleft().closes_window:
                self._windows.append((self._opened_ns, self.due_ns))
            if self._phases:
                self._enter(self.due_ns)

    def _enter(self, time_ns: int) -> None:
        phase = self._phases[0]
        if phase.opens_window:
            self._opened_ns = time_ns if self._switches or self._windows else time_ns - EARLY_NS
        self.due_ns = time_ns + phase.duration_ns
