"""Follows each part from the sensor to its bin, and decides what the actuator does for it."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from edge.config.sections import GateSettings, Product
from edge.contracts.activity import Activity, Fate
from edge.gate.belt import Belt

SHORTEST, LONGEST = 0.5, 1.5  # of a part's length: anything else is a fragment, or parts that touch
BLOCKED_LENGTHS = 20  # of a part: a sensor that is covered for longer is jammed, not seeing parts that touch
SWITCHES_REMEMBERED = 256  # of the actuator: far more than happen while one part passes it


@dataclass(eq=False, slots=True)
class Part:
    id: str
    activity: Activity
    product: Product
    lead_mm: float
    """The belt's position when the part reached the sensor."""

    trail_mm: float = math.inf
    uncertainty_mm: float = 0
    """How much longer it may be than the encoder says."""

    seen_ns: int = 0
    at_camera_ns: int | None = None
    at_actuator_ns: int = 0
    inspected: bool = False
    latency_ns: int | None = None
    approved: bool | None = None
    reject_reason: str | None = None
    passing: bool | None = None
    """None until its pulse is due."""

    diverted: bool = False
    """It has met the actuator, and was sent to the reject bin."""

    def reject(self, reason: str) -> None:
        """Whatever its verdict. The first reason is the one that is recorded."""
        self.reject_reason = self.reject_reason or reason

    @property
    def may_be_several(self) -> bool:
        return self.trail_mm - self.lead_mm + self.uncertainty_mm > LONGEST * self.product.part_mm

    @property
    def last_lead_mm(self) -> float:
        """Among parts that touch, the last may begin anywhere up to the trailing edge."""
        return self.trail_mm if self.may_be_several else self.lead_mm


def longest_pitch_mm(product: Product) -> float:
    """From one pouch of a strip to the next."""
    return LONGEST * max(product.part_mm, product.pulse_mm)


class Supervisor(Protocol):
    def number_part(self, position_mm: float) -> Part: ...
    def expose(self, part: Part, time_ns: int) -> None: ...
    def reason_to_reject(self, part: Part) -> str | None: ...
    def report_landing(self, part: Part, fate: Fate) -> None: ...
    def trip(self, alarm: str) -> None: ...


class Tracker:
    """Everything here happens at a position of the belt, so the belt may stop at any moment."""

    def __init__(self, settings: GateSettings, belt: Belt, supervisor: Supervisor) -> None:
        self._settings, self._belt, self._supervisor = settings, belt, supervisor
        self._debounce_mm = max(settings.debounce_mm, belt.resolution_mm)
        self._events: list[tuple[float, int, Callable[[Part], None], Part]] = []
        self._order = itertools.count()
        self._position_mm = self._halted_mm = self._resumed_mm = self._accounted_mm = 0.0
        self._latest: Part | None = None
        self._pulsing: set[Part] = set()
        self._awaiting_bin: deque[Part] = deque()
        self._awaiting_exit: deque[Part] = deque()
        self._untracked: deque[Part] = deque()  # passed, and due at the exit at a position that is no longer known
        self._cleared_mm = {"exit_sensor": -math.inf, "reject_sensor": -math.inf}
        self._switches = deque([(0, {settings.wiring == "reject"})], maxlen=SWITCHES_REMEMBERED)
        """Since when the actuator may have let parts through (True), or not (False)."""

        self._exposed: list[Part] = []  # given up at a halt, while the actuator still let parts through
        self._position_ns = self._halted_ns = 0
        self._halted: str | None = "restart"
        self._purged_mm = math.inf
        self.in_flight: dict[str, Part] = {}
        self.strip_stopped = False

    @property
    def purging(self) -> bool:
        """Parts that nobody tracks may still be before the actuator."""
        return self._position_mm < self._purged_mm

    @property
    def lets_through(self) -> bool:
        if self._settings.action == "stop":
            return not (self.strip_stopped or self._halted)
        if self._settings.wiring == "accept":
            return any(part.passing for part in self._pulsing)
        return not self.purging and all(part.passing for part in self._pulsing)

    @property
    def due_ns(self) -> int | None:
        position_mm = min(
            self._events[0][0] if self._events else math.inf, self._purged_mm if self.purging else math.inf
        )
        return None if position_mm == math.inf else self._belt.due_ns(position_mm)

    @property
    def sensor_blocked(self) -> bool:
        part = self._latest
        if part is None or part.trail_mm < math.inf or self._halted:
            return False
        return self._position_mm - max(part.lead_mm, self._resumed_mm) > BLOCKED_LENGTHS * part.product.part_mm

    def runs_unseen(self, product: Product) -> bool:
        """A strip runs unless it is stopped, so the next pouch must come when it is due: else the sensor missed it."""
        if self._settings.action != "stop" or self._halted:
            return False
        return self._position_mm > self._accounted_mm + longest_pitch_mm(product)

    @property
    def travel_mm(self) -> float | None:
        if self._latest is None or self._latest.lead_mm == -math.inf:
            return None
        return (self._halted_mm if self._halted else self._position_mm) - self._latest.lead_mm

    def switched(self, began_ns: int, ended_ns: int) -> None:
        """The actuator's pin got its level at some moment between these times: a write can be delayed."""
        if (levels := {self.lets_through}) != self._switches[-1][1]:
            self._switches += [(began_ns, {True, False}), (ended_ns, levels)]
        exposed, self._exposed = self._exposed, []
        for part in exposed:
            if self._actuator_mm(part, -1) > self._halted_mm + self._belt.farthest_mm(ended_ns - self._halted_ns):
                self._land(part, "rejected")
            elif part.passing:
                self._land(part, "unknown")
            else:
                self._lose(part, "gate_late")

    def advance(self, time_ns: int) -> None:
        self._position_mm, self._position_ns = max(self._position_mm, self._belt.position_mm(time_ns)), time_ns
        while self._events and self._events[0][0] <= self._position_mm:
            _, _, action, part = heapq.heappop(self._events)
            action(part)

    def halt(self, reason: str) -> None:
        """Positions can no longer be trusted: reject all that has not yet passed the actuator."""
        self._halted, self._halted_mm, self._purged_mm = reason, self._position_mm, math.inf
        self._halted_ns = self._position_ns
        self._untracked.extend(self._awaiting_exit)
        for tracked in (self._events, self._pulsing, self._awaiting_bin, self._awaiting_exit):
            tracked.clear()
        for part in list(self.in_flight.values()):
            if part not in self._untracked:
                if part.passing is not False:
                    part.reject(reason)
                self._give_up(part)

    def resume(self, pulse_mm: float) -> None:
        self._halted, self._resumed_mm = None, self._position_mm
        if self._settings.action == "stop":
            self._purged_mm = self._position_mm
            self._accounted_mm = self._position_mm + self._settings.distance_mm - pulse_mm / 2
            self._stop_strip()
        else:
            self._purged_mm = self._position_mm + self._settings.distance_mm + pulse_mm / 2
        part = self._latest
        if part and part.trail_mm + self._debounce_mm >= self._position_mm:
            part.lead_mm, part.passing = -math.inf, False  # it covers the sensor, and may hide others behind it
            self._pulse(part)
        for part in self._untracked:
            self._at(self._position_mm + (self._settings.exit_mm or 0), lambda _: self.write_off_untracked(), part)

    def write_off_untracked(self) -> None:
        while self._untracked:
            self._land(self._untracked.popleft(), "unknown")

    def sense_part(self, active: bool, time_ns: int) -> None:
        position_mm, before = self._belt.position_mm(time_ns), self._latest
        if not active:
            if before:
                before.trail_mm = position_mm
            return
        if before and position_mm - before.trail_mm <= self._debounce_mm:
            before.trail_mm = math.inf
            return
        part = self._latest = self._supervisor.number_part(position_mm)
        part.seen_ns, part.uncertainty_mm = time_ns, self._belt.resolution_mm
        self.in_flight[part.id] = part
        if self._halted or self._pulse_start_mm(part) < self._purged_mm:
            part.reject(self._halted or "restart")
            if self._halted:
                self._give_up(part)
            else:
                self._land(part, "rejected")
                self._at(self._pulse_start_mm(part), self._pulse, part)
            return
        if before and position_mm - before.last_lead_mm < part.product.pulse_mm:
            before.reject("too_close")
            part.reject("too_close")
        self._at(position_mm + self._settings.camera_mm, self._reach_camera, part)
        self._at(self._pulse_start_mm(part), self._decide, part)
        self._at(self._actuator_mm(part, -1), self._reach_actuator, part)

    def sense_landing(self, sensor: str, active: bool, time_ns: int) -> None:
        position_mm = self._belt.position_mm(time_ns)
        if not active:
            self._cleared_mm[sensor] = position_mm
        elif position_mm - self._cleared_mm[sensor] <= self._debounce_mm:
            return
        elif sensor == "reject_sensor":
            if self._awaiting_bin:
                self._land(self._awaiting_bin.popleft(), "rejected")
        elif self._untracked:
            self._land(self._untracked.popleft(), "passed")
        elif self._awaiting_exit and position_mm >= self._exit_mm(self._awaiting_exit[0], -1):
            self._land(self._awaiting_exit.popleft(), "passed")
        else:
            self._supervisor.trip("unpassed_at_exit")

    def _at(self, position_mm: float, action: Callable[[Part], None], part: Part) -> None:
        heapq.heappush(self._events, (position_mm, next(self._order), action, part))

    def _pulse_start_mm(self, part: Part) -> float:
        return part.lead_mm + self._settings.distance_mm - part.product.pulse_mm / 2

    def _actuator_mm(self, part: Part, side: int) -> float:
        """An encoder places a part only to within a pulse."""
        return part.lead_mm + self._settings.distance_mm + side * self._belt.resolution_mm

    def _exit_mm(self, part: Part, side: int) -> float:
        return part.lead_mm + (self._settings.exit_mm or 0) + side * part.product.pulse_mm / 2

    def _reach_camera(self, part: Part) -> None:
        part.at_camera_ns = max(self._belt.reached_ns(part.lead_mm + self._settings.camera_mm), part.seen_ns)
        self._supervisor.expose(part, part.at_camera_ns)

    def _decide(self, part: Part) -> None:
        lengths = (part.trail_mm - part.lead_mm) / part.product.part_mm
        if lengths < SHORTEST or part.may_be_several:
            part.reject("too_short" if lengths < SHORTEST else "two_parts")
        if part.approved is None:
            part.reject("late")
        if reject_reason := self._supervisor.reason_to_reject(part):
            part.reject(reject_reason)
        part.passing = bool(part.approved and not part.reject_reason)
        # A speck or a spike on the sensor is pulsed away, but may be too small for the reject sensor.
        if not part.passing and self._settings.confirm_mm and lengths >= SHORTEST:
            self._awaiting_bin.append(part)
            self._at(part.lead_mm + self._settings.confirm_mm, self._miss_bin, part)
        self._pulse(part)

    def _pulse(self, part: Part) -> None:
        if self._settings.action == "stop" and not part.passing:
            self._stop_strip()
        self._accounted_mm = max(self._accounted_mm, self._position_mm)
        self._pulsing.add(part)
        self._end_pulse(part)

    def _end_pulse(self, part: Part) -> None:
        reach_mm = self._settings.distance_mm + part.product.pulse_mm / 2
        end_mm = part.last_lead_mm + reach_mm
        if self._position_mm >= end_mm:
            self._pulsing.discard(part)
        else:  # a part that still covers the sensor has no end yet
            self._at(end_mm if end_mm < math.inf else self._position_mm + reach_mm, self._end_pulse, part)

    def _reach_actuator(self, part: Part) -> None:
        part.at_actuator_ns = self._belt.reached_ns(self._actuator_mm(part, -1))
        self._at(self._actuator_mm(part, +1), self._leave_actuator, part)

    def _leave_actuator(self, part: Part) -> None:
        """Compare the decision with what the pin really did, since the gate may have been delayed."""
        let_through = self._levels_between(part.at_actuator_ns, self._belt.reached_ns(self._actuator_mm(part, +1)))
        if self._settings.action == "stop":
            let_through = {bool(part.passing)}
        if True not in let_through:
            if part.passing:
                part.reject("late")
            part.diverted = True
            if part not in self._awaiting_bin:
                self._land(part, "rejected")
        elif not part.passing:
            self._lose(part, "gate_late")
        elif self._settings.exit_mm:
            self._awaiting_exit.append(part)
            self._at(self._exit_mm(part, +1), self._miss_exit, part)
        elif False in let_through:
            part.reject("late")
            self._land(part, "unknown")
        else:
            self._land(part, "passed")

    def _levels_between(self, start_ns: int, end_ns: int) -> set[bool]:
        levels = set[bool]()
        for since_ns, possible in reversed(self._switches):
            if since_ns <= end_ns:
                levels |= possible
            if since_ns <= start_ns:
                return levels
        return {True, False}

    def _give_up(self, part: Part) -> None:
        """While the actuator still lets parts through, the part's bin depends on how soon that can be changed."""
        if self._settings.action == "pulse" and True in self._switches[-1][1] and not part.diverted:
            self._exposed.append(part)
        else:
            self._land(part, "rejected")

    def _miss_bin(self, part: Part) -> None:
        if part in self._awaiting_bin:
            self._lose(part, "unconfirmed_reject")

    def _miss_exit(self, part: Part) -> None:
        if part in self._awaiting_exit:
            self._awaiting_exit.remove(part)
            self._lose(part, "unconfirmed_pass")

    def _lose(self, part: Part, alarm: str) -> None:
        part.reject(alarm)
        self._land(part, "unknown")
        self._supervisor.trip(alarm)

    def _stop_strip(self) -> None:
        self.strip_stopped = True
        self._supervisor.trip("strip_stopped")

    def _land(self, part: Part, fate: Fate) -> None:
        if self.in_flight.pop(part.id, None):
            self._supervisor.report_landing(part, fate)
