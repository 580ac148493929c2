"""The gate as a pure state machine: times, edges and commands in; pin levels and reports out."""

import itertools
from collections.abc import Iterable, Mapping

from edge.config.sections import Config, lamp_pin
from edge.contracts.activity import Fate, Seen
from edge.contracts.alarms import ALARMS
from edge.gate.belt import Belt
from edge.gate.exposures import EARLY_NS, Exposure
from edge.gate.messages import (
    Command,
    Decision,
    GateAlive,
    Job,
    Landed,
    Permit,
    Report,
    ResetPressed,
    Resume,
    Shoot,
    Stop,
    Tripped,
)
from edge.gate.tracker import Part, Tracker
from hw.pins.seam import Edge

PERMIT_NS = 700_000_000  # with the time to record, a gap in the records stays under a second
ABANDONED_NS = 10_000_000_000  # with no permit for this long, services is taken to be dead
BEATS_PER_RELAY_DELAY = 4  # so that the relay holds although a beat or two come late
STILL_PARTS = 3  # parts that may cross the sensor with no encoder pulse: one that rocks on its edge looks like two
BOUNCE_NS = 5_000_000  # sensor edges closer than this belong to one part
BUTTON_BOUNCE_NS = 100_000_000  # a push button's contacts bounce for tens of milliseconds
HALT_REASONS = ("restart", "fault", "belt_stopped", "stopped")


class Gate:
    def __init__(self, config: Config, run: str, now_ns: int, inputs: Mapping[str, bool]) -> None:
        self._config, self._run, self._now_ns = config, run, now_ns
        self._relay_ns = round(config.belt.relay_ms * 1e6)
        self._beat_period_ns = self._relay_ns // BEATS_PER_RELAY_DELAY
        self._belt = Belt(config.belt, now_ns)
        self._tracker = Tracker(config.gate, self._belt, self)
        self._inputs = dict(inputs)
        self._numbers = itertools.count(1)
        self._permit = Permit()
        self._permit_ns: int | None = None
        self._product = config.product
        self._unacknowledged: set[str] = set()  # faults that services has not yet taken over
        self._halted: str | None = "restart"
        self._capture: tuple[Part | str, Exposure] | None = None
        self._lit: tuple[str | None, int] = (None, now_ns)
        self._heartbeat, self._beat_ns = False, now_ns
        self._rejects_in_a_row = self._still_parts = self._sensor_ns = 0
        self._reset_ns = now_ns - BUTTON_BOUNCE_NS
        self._exit_ns: int | None = None
        self._reports: list[Report] = []
        if inputs["sensor"]:
            self._tracker.sense_part(True, now_ns)

    @property
    def finished(self) -> bool:
        return self._exit_ns is not None and self._now_ns >= self._exit_ns

    @property
    def due_ns(self) -> int:
        """When `step` is next needed, if no edge or command comes first."""
        beat_ns = self._beat_ns + self._beat_period_ns // (2 if self._heartbeat else 1)
        if not self._beating:
            beat_ns = self._now_ns + self._beat_period_ns
        capture_ns = self._capture[1].due_ns if self._capture else beat_ns
        return min(beat_ns, capture_ns, self._tracker.due_ns or beat_ns)

    def step(self, now_ns: int, edges: Iterable[Edge], commands: Iterable[Command]) -> dict[str, bool]:
        """The level that each output must have now. Call `written` once they have it."""
        self._now_ns = now_ns
        if self._beating and now_ns - self._beat_ns >= self._relay_ns:
            self.trip("gate_late")  # the relay has dropped, and the belt has coasted past a dead actuator
        for edge in edges:
            self._tracker.advance(edge.time_ns)
            self._sense(edge)
        self._tracker.advance(now_ns)
        self._advance_capture(now_ns)
        for command in commands:
            self._apply(command)
        self._supervise()
        return self._levels()

    def written(self, began_ns: int, ended_ns: int) -> list[Report]:
        """The times lie just before and just after the write to the actuator."""
        self._tracker.switched(began_ns, ended_ns)
        reports, self._reports = self._reports, []
        return reports

    def trip(self, alarm: str) -> None:
        if not ALARMS[alarm].fault:
            self._reports.append(Tripped(alarm))
        elif not self._faulted:  # what follows a fault is only its consequence
            self._unacknowledged.add(alarm)
            self._reports.append(Tripped(alarm))
            self._halt_or_resume()

    def number_part(self, position_mm: float) -> Part:
        part = Part(f"{self._run}-{next(self._numbers)}", self._permit.activity, self._product, position_mm)
        self._reports.append(Seen(part.id, part.activity))
        if self._exit_ns is not None:
            self._trip_if_parts_coast()
        return part

    def expose(self, part: Part, time_ns: int) -> None:
        self._advance_capture(time_ns - EARLY_NS)
        if self._capture and isinstance(earlier := self._capture[0], Part):
            earlier.reject("too_close")  # one frame could match either
            part.reject("too_close")
        self._capture = (part, Exposure(self._config, part.product, time_ns, self._now_ns))

    def reason_to_reject(self, part: Part) -> str | None:
        if part.activity.mode != "batch":
            return "no_batch" if part.activity.mode == "idle" else part.activity.mode
        if part.activity.batch != self._permit.activity.batch:
            return "no_batch"
        return None if self._permitted else "not_recording"

    def report_landing(self, part: Part, fate: Fate) -> None:
        reason = None if fate == "passed" else part.reject_reason
        self._reports.append(Landed(part.id, part.activity, fate, reason, part.inspected, part.latency_ns))
        if part.activity.mode == "batch" and reason not in HALT_REASONS:
            self._rejects_in_a_row = 0 if fate == "passed" else self._rejects_in_a_row + 1

    @property
    def _faulted(self) -> bool:
        return bool(self._unacknowledged or self._permit.faults)

    @property
    def _beating(self) -> bool:
        return self._halted in (None, "belt_stopped")

    @property
    def _permitted(self) -> bool:
        return self._permit_ns is not None and self._now_ns - self._permit_ns < PERMIT_NS

    def _sense(self, edge: Edge) -> None:
        time_ns, name, active = edge
        self._inputs[name] = active
        if name == "encoder":
            if active:
                self._belt.count_pulse(time_ns)
                self._tracker.advance(time_ns)
                self._still_parts = 0
        elif name == "sensor":
            self._tracker.sense_part(active, time_ns)
            self._tracker.advance(time_ns)
            if self._config.belt.encoder_mm and active and time_ns - self._sensor_ns > BOUNCE_NS:
                self._still_parts += 1
            self._sensor_ns = time_ns
        elif name in ("exit_sensor", "reject_sensor"):
            self._tracker.sense_landing(name, active, time_ns)
        elif name == "at_speed":
            self._halt_or_resume()
        elif name == "cover_closed" and not active:
            self.trip("cover_open")
        elif name == "reset":
            if active and time_ns - self._reset_ns > BUTTON_BOUNCE_NS:
                self._reports.append(ResetPressed())
            self._reset_ns = time_ns

    def _apply(self, command: Command) -> None:
        match command:
            case Decision(part_id, passed):
                part = self._tracker.in_flight.get(part_id)
                if part and part.at_camera_ns is not None and part.approved is None:
                    part.approved, part.latency_ns = passed, self._now_ns - part.at_camera_ns
            case Permit():
                self._permit, self._permit_ns = command, self._now_ns
                self._product = self._config.product_named(command.product)
                self._unacknowledged -= command.faults
                self._reports.append(GateAlive(command, self._tracker.travel_mm))
            case Shoot(shot, lit):
                if self._capture is None and self._halted != "fault" and self._permit.activity.mode != "batch":
                    self._capture = (shot, Exposure(self._config, self._product, self._now_ns, self._now_ns, lit))
            case Resume():
                self._tracker.strip_stopped = False
            case Stop() if self._exit_ns is None:
                if self._halted != "fault" and (self._tracker.in_flight or self._tracker.purging):
                    self._trip_if_parts_coast()
                belt = self._config.belt
                self._exit_ns = self._now_ns + self._relay_ns + round(1e9 * belt.coast_s)

    def _trip_if_parts_coast(self) -> None:
        """With reject wiring, an actuator that has lost its power lets everything through."""
        if self._config.gate.wiring == "reject":
            self.trip("unchecked_stop")

    def _advance_capture(self, time_ns: int) -> None:
        if self._capture is None:
            return
        subject, exposure = self._capture
        exposure.advance(self._now_ns, time_ns)
        if exposure.phase:
            return
        self._capture = None
        if isinstance(subject, str):
            self._reports.append(Job(subject, None, exposure.views))
            return
        margin_mm = subject.product.pulse_mm / 2
        if exposure.overrun_ns / 1e9 * self._config.belt.speed_mm_s > margin_mm:
            subject.reject("late")  # the camera may have seen the next part
        if subject.id in self._tracker.in_flight:
            subject.inspected = True
            deadline_ns = self._belt.due_ns(subject.lead_mm + self._config.gate.distance_mm - margin_mm)
            self._reports.append(Job(subject.id, subject.activity, exposure.views, deadline_ns))

    def _supervise(self) -> None:
        lamp, lit_ns = self._lit
        if lamp and self._now_ns - lit_ns > self._config.lamps[lamp].longest_on_ms * 1e6:
            self.trip("lamp_on_too_long")
        if not self._inputs.get("cover_closed", True):
            self.trip("cover_open")
        if self._tracker.sensor_blocked:
            self.trip("sensor_blocked")
        if self._tracker.runs_unseen(self._product):
            self.trip("strip_unseen")
        if self._still_parts >= STILL_PARTS:
            self._still_parts = 0
            self.trip("encoder_stopped")
        if self._rejects_in_a_row >= self._config.gate.consecutive_rejects:
            self._rejects_in_a_row = 0
            self.trip("consecutive_rejects")
        if self._permit_ns is not None and self._now_ns - self._permit_ns > ABANDONED_NS:
            self.trip("process_stopped")
        self._halt_or_resume()

    def _halt_or_resume(self) -> None:
        if self._faulted:
            halted: str | None = "fault"
        elif self._exit_ns is not None:
            halted = "stopped"
        elif self._permit_ns is None:
            halted = "restart"
        else:
            halted = None if self._inputs.get("at_speed", True) else "belt_stopped"
        before, self._halted = self._halted, halted
        if halted == before:
            return
        if before == "fault":
            self._tracker.write_off_untracked()  # whoever cleared the fault has emptied that stretch of belt
        if before not in (None, "belt_stopped"):
            self._beat_ns = self._now_ns - self._beat_period_ns
        if halted:
            self._capture = None
            self._tracker.halt(halted)
        else:
            self._tracker.resume(self._product.pulse_mm)

    def _levels(self) -> dict[str, bool]:
        # Only a rising edge feeds the relay, so that the fall when a dead gate's pin is reset cannot move the belt.
        since_beat_ns = self._now_ns - self._beat_ns
        if self._heartbeat:
            self._heartbeat = self._beating and since_beat_ns < self._beat_period_ns // 2
        elif self._beating and since_beat_ns >= self._beat_period_ns:
            self._heartbeat, self._beat_ns = True, self._now_ns
        exposure = self._capture[1] if self._capture else None
        phase = exposure.phase if exposure else None
        lamp = phase.lamp if phase else None
        if lamp != self._lit[0]:
            self._lit = (lamp, self._now_ns)
        return {
            "actuator": self._tracker.lets_through == (self._config.gate.wiring == "accept"),
            **{lamp_pin(name): name == lamp for name in self._config.lamps},
            "trigger": bool(phase and phase.trigger),
            "hold": bool(exposure and exposure.holding),
            "heartbeat": self._heartbeat,
            "ready": self._halted is None and self._permitted and self._permit.activity.mode in ("batch", "setup"),
            "fault": self._faulted,
        }
