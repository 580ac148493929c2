"""The physics of a line, in any time. It watches only the pins, and knows by itself where each part fell."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from hw.pins.seam import Edge

CHUTE_SHARE = 0.3  # of the way from the actuator to the last position at which the reject sensor may answer
BOUNCE_MM = 0.2


@dataclass(frozen=True)
class LineGeometry:
    """Distances run along the belt from the part sensor."""

    wiring: Literal["accept", "reject"]
    stops_strip: bool
    speed_mm_s: float
    encoder_mm: float | None
    relay_ms: float
    coast_mm: float
    camera_mm: float
    distance_mm: float
    confirm_mm: float | None
    exit_mm: float | None
    good_bin_mm: float
    triggered_by_pin: bool
    """Otherwise each part triggers the camera itself."""


@dataclass(eq=False)
class LinePart:
    label: str
    defective: bool
    length_mm: float
    pitch_mm: float
    """From its leading edge to the next part's."""

    views: tuple[Path, ...] = ()
    bounces: bool = False
    number: int = 0
    """Its place among all the parts that the line has carried, from 1."""

    lead_mm: float = 0
    sensed_ns: int = 0
    exposures: int = 0
    taken_back: bool = False
    """The actuator let it through, and whoever cleared a fault moved it to the reject bin."""


class Exposed(NamedTuple):
    time_ns: int
    part: LinePart | None
    lamps: frozenset[str]


class Line:
    """The belt starts at once, and keeps its full speed while it coasts: the worst case for the gate."""

    def __init__(
        self,
        geometry: LineGeometry,
        now_ns: int,
        feed: Callable[[], LinePart | None],
        to_bin: Callable[[LinePart, bool], None],
    ) -> None:
        """`feed` gives the next part, if it has one. `to_bin` learns whether a part fell in the good bin."""
        self._geometry, self._feed, self._to_bin = geometry, feed, to_bin
        self._mm_per_ns = geometry.speed_mm_s / 1e9
        self._agenda: list[tuple[float, int, Callable[[], None]]] = []
        self._order, self._numbers = itertools.count(), itertools.count(1)
        self.outputs: dict[str, bool] = {}
        self._relay_drops_ns = now_ns
        self.position_mm = self._stops_at_mm = self._next_part_mm = 0.0
        self._driven = self._stopped_by_operator = False
        self._covering = dict.fromkeys(("sensor", "exit_sensor", "reject_sensor"), 0)
        self.now_ns = now_ns
        self.inputs = {"cover_closed": True}
        self.on_belt: list[LinePart] = []
        self.by_hand: deque[LinePart] = deque()
        """Parts that go on the belt next, whether or not the station is ready."""

        self.stuck_actuator: bool | None = None
        self.edges: list[Edge] = []
        self.exposures: list[Exposed] = []
        if geometry.encoder_mm:
            self._at(geometry.encoder_mm, lambda: self._turn_encoder(1))

    @property
    def moving(self) -> bool:
        return self.position_mm < self._stops_at_mm

    @property
    def due_ns(self) -> int | None:
        times = [self._relay_drops_ns] if self._relay_closed else []
        if self.moving:
            ahead = [self._stops_at_mm, self._agenda[0][0] if self._agenda else math.inf]
            if self._next_part_mm > self.position_mm:
                ahead.append(self._next_part_mm)
            if min(ahead) < math.inf:
                times.append(self.now_ns + max(math.ceil((min(ahead) - self.position_mm) / self._mm_per_ns), 1))
        return min(times, default=None)

    def advance(self, time_ns: int) -> None:
        while (due_ns := self.due_ns) is not None and due_ns <= time_ns:
            self._move_until(due_ns)
        self._move_until(max(time_ns, self.now_ns))

    def set_output(self, name: str, active: bool) -> None:
        if self.outputs.setdefault(name, False) == active:
            return
        self.outputs[name] = active
        if name == "heartbeat" and active:
            self._relay_drops_ns = self.now_ns + round(self._geometry.relay_ms * 1e6)
        elif name == "trigger" and active:
            self._expose()
        elif name == "fault" and not active:
            self._take_back()  # the remedy that every fault asks of whoever clears it
        self._drive()

    def set_input(self, name: str, active: bool) -> None:
        if self.inputs.get(name, False) != active:
            self.inputs[name] = active
            self.edges.append(Edge(self.now_ns, name, active))

    def stop_belt(self, stopped: bool) -> None:
        self._stopped_by_operator = stopped
        self._drive()

    def mark_stopped_pouch(self) -> None:
        """What an operator does at a stopped strip: the pouch nearest to the actuator is taken out."""
        if self.on_belt:
            self._remove(self._nearest(self._geometry.distance_mm), good=False)

    def empty_by_hand(self) -> None:
        """At the end of a run, the parts beyond the actuator go in the good bin."""
        for part in list(self.on_belt):
            sorted_good = self.position_mm - part.lead_mm > self._geometry.distance_mm
            self._remove(part, good=sorted_good)

    @property
    def _relay_closed(self) -> bool:
        return self.now_ns < self._relay_drops_ns

    @property
    def _lets_through(self) -> bool:
        energised = self.outputs.get("actuator", False) and self._relay_closed
        return (energised if self.stuck_actuator is None else self.stuck_actuator) == (
            self._geometry.wiring == "accept"
        )

    def _drive(self) -> None:
        held = self.outputs.get("hold") or (self._geometry.stops_strip and not self._lets_through)
        driven = self._relay_closed and not held and not self._stopped_by_operator
        if driven != self._driven:
            self._driven = driven
            self._stops_at_mm = math.inf if driven else self.position_mm + self._geometry.coast_mm
            self.set_input("at_speed", driven)

    def _move_until(self, time_ns: int) -> None:
        self.position_mm = min(self.position_mm + (time_ns - self.now_ns) * self._mm_per_ns, self._stops_at_mm)
        self.now_ns = time_ns
        self._drive()
        if self._driven and self.position_mm >= self._next_part_mm:
            self._load()
        while self._agenda and self._agenda[0][0] <= self.position_mm:
            heapq.heappop(self._agenda)[2]()

    def _at(self, position_mm: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._agenda, (position_mm, next(self._order), action))

    def _turn_encoder(self, pulse: int) -> None:
        self.edges += [Edge(self.now_ns, "encoder", True), Edge(self.now_ns, "encoder", False)]
        self._at((pulse + 1) * (self._geometry.encoder_mm or 0), lambda: self._turn_encoder(pulse + 1))

    def _load(self) -> None:
        part = self.by_hand.popleft() if self.by_hand else self._feed() if self.outputs.get("ready", True) else None
        if part is None:
            return
        geometry, lead_mm = self._geometry, self.position_mm
        part.lead_mm, self._next_part_mm = lead_mm, lead_mm + part.pitch_mm
        part.number, part.sensed_ns = next(self._numbers), self.now_ns
        self.on_belt.append(part)
        self._cover("sensor", part)
        if not geometry.triggered_by_pin:
            self._at(lead_mm + geometry.camera_mm, self._expose)
        if not geometry.stops_strip:
            self._at(lead_mm + geometry.distance_mm, lambda: self._sort(part))
        if geometry.exit_mm:
            self._at(
                lead_mm + geometry.exit_mm, lambda: self._cover("exit_sensor", part) if part in self.on_belt else None
            )
        self._at(lead_mm + geometry.good_bin_mm, lambda: self._remove(part, good=True))

    def _cover(self, sensor: str, part: LinePart) -> None:
        def change(parts: int) -> None:
            self._covering[sensor] += parts
            self.set_input(sensor, self._covering[sensor] > 0)

        change(+1)
        if part.bounces:
            self._at(self.position_mm + BOUNCE_MM, lambda: change(-1))
            self._at(self.position_mm + 2 * BOUNCE_MM, lambda: change(+1))
        self._at(self.position_mm + part.length_mm, lambda: change(-1))

    def _sort(self, part: LinePart) -> None:
        if part in self.on_belt and not self._lets_through:
            self._remove(part, good=False)
            if self._geometry.confirm_mm:
                fall_mm = CHUTE_SHARE * (self._geometry.confirm_mm - self._geometry.distance_mm)
                self._at(self.position_mm + fall_mm, lambda: self._cover("reject_sensor", part))

    def _nearest(self, along_mm: float) -> LinePart:
        return min(self.on_belt, key=lambda part: abs(self.position_mm - part.lead_mm - along_mm))

    def _expose(self) -> None:
        part = self._nearest(self._geometry.camera_mm) if self.on_belt else None
        if part and abs(self.position_mm - part.lead_mm - self._geometry.camera_mm) > part.pitch_mm:
            part = None
        lamps = (name for name, on in self.outputs.items() if on and name.startswith("lamps.") and self._relay_closed)
        self.exposures.append(Exposed(self.now_ns, part, frozenset(lamps)))

    def _take_back(self) -> None:
        for part in [part for part in self.on_belt if self.position_mm - part.lead_mm >= self._geometry.distance_mm]:
            part.taken_back = True
            self._remove(part, good=False)

    def _remove(self, part: LinePart, good: bool) -> None:
        if part in self.on_belt:
            self.on_belt.remove(part)
            self._to_bin(part, good)
