"""Runs the gate and inspection, records what they report, and permits the line for as long as that works."""

import logging
import math
import secrets
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, TimeoutError
from dataclasses import replace
from typing import Any

from edge.alarms import ALARMS
from edge.config import Config
from edge.duty import Duty, Seen
from edge.gate.messages import GateAlive, Landed, Permit, ResetPressed, Resume, Shoot, Stop, Tripped
from edge.gate.process import run_gate
from edge.inspection.messages import Answer, Ask, Claim, InspectionAlive, Judged, Load, Look
from edge.link import Link, wait
from edge.outcome import Kept, Outcome
from edge.processes import Failed, end_child, start_child
from edge.records.database import CannotRecord
from edge.records.store import Records
from edge.services.alarm_board import AlarmBoard
from edge.services.ledger import Ledger
from edge.services.watch import RecipeWatch
from models.refusal import Refusal
from models.verdict import Capture, Order

log = logging.getLogger(__name__)

RECORD_EVERY_S = 0.1
GATHER_S = 0.005  # waking once for several messages leaves a fast line more of the processor
SILENCE_S = 10
LOADING_S = 120  # a large recipe on a small board
CAMERA_PATIENCE_S = 10


def _run_inspection(*arguments: Any) -> None:
    from edge.inspection.process import run_inspection  # only the child needs the runtimes

    run_inspection(*arguments)


class Exchange:
    def __init__(self, config: Config, records: Records, alarms: AlarmBoard, run: str) -> None:
        self._config, self._records, self._alarms = config, records, alarms
        self._ledger = Ledger()
        self._unrecorded: list[Seen | Outcome | Kept] = []
        self._answers: dict[str, Future[Any]] = {}
        self._progress = threading.Condition()
        self._permit, self._obeyed = Permit(), Permit()
        self._stopping = self._loading = False
        self._camera_seen_s = self._turn_s = time.monotonic()
        self._answer_due_s = dict.fromkeys(("gate", "inspection"), self._turn_s + LOADING_S)
        self.watch: RecipeWatch | None = None
        self.on_outcomes: Callable[[list[Outcome]], None] = lambda _: None
        self.travel_mm: float | None = None
        self.reset_pressed_for: frozenset[str] | None = None
        """The alarms that were active at a press of the reset button, until they have been cleared."""

        self.failure: str | None = None
        """Why the station cannot go on."""

        (to_gate, of_gate), (to_inspection, of_inspection), between = (socket.socketpair() for _ in range(3))
        self._gate, self._inspection = Link(to_gate), Link(to_inspection)
        self._children = [
            start_child("gate", run_gate, config, run, of_gate, between[0]),
            start_child("inspection", _run_inspection, config, records.captures.folder, of_inspection, between[1]),
        ]
        for end in (of_gate, of_inspection, *between):
            end.close()
        self._thread = threading.Thread(target=self._serve, name="exchange")
        self._thread.start()

    @property
    def duty(self) -> Duty:
        return self._permit.duty

    @property
    def in_flight(self) -> int:
        return len(self._ledger.open)

    @property
    def answering(self) -> bool:
        """Every process is well. An idle line is."""
        return self.failure is None and time.monotonic() - self._turn_s < SILENCE_S

    def assign(self, duty: Duty, product: str | None) -> None:
        """Returns once the gate gives this duty to the parts that it sees."""
        self._permit = Permit(duty, product)
        self._wait_for(lambda: (self._obeyed.duty, self._obeyed.product) == (duty, product), SILENCE_S)

    def drain(self, patience_s: float) -> None:
        """Take no more parts, and let those in flight land, if the belt brings them in time."""
        self.assign(replace(self.duty, mode="idle", challenge=None, collect=None), self._permit.product)
        self._wait_for(lambda: all(part.duty.mode == "idle" for part in self._ledger.open.values()), patience_s)

    def resume_strip(self) -> None:
        self._gate.send(Resume())

    def ask(self, request: Load | Look) -> Any:
        def send(ticket: str) -> None:
            self._inspection.send(Ask(ticket, request))

        if isinstance(request, Look):
            return self._await(send, SILENCE_S)
        self._loading, self._answer_due_s["inspection"] = True, time.monotonic() + LOADING_S
        try:
            return self._await(send, LOADING_S)
        finally:
            self._loading = False

    def shoot(self, lit: bool, patience_s: float) -> list[Capture]:
        """The raw capture, and the corrected one if the calibration fits."""
        shot: list[Capture] = self._await(lambda ticket: self._gate.send(Shoot(ticket, lit)), patience_s)
        return shot

    def close(self) -> None:
        self._stopping = True
        self._gate.send(Stop())
        belt = self._config.belt
        for child in self._children:  # inspection ends when the gate has
            end_child(child, patience_s=2 + belt.relay_ms / 1000 + 2 * belt.coast_mm / belt.speed_mm_s)
        self._thread.join()
        self._gate.close()
        self._inspection.close()

    @property
    def all_recorded(self) -> bool:
        return not self._unrecorded

    def _wait_for(self, condition: Callable[[], bool], patience_s: float) -> None:
        with self._progress:
            self._progress.wait_for(lambda: self.failure is not None or condition(), patience_s)

    def _await(self, send: Callable[[str], None], patience_s: float) -> Any:
        ticket = secrets.token_hex(8)
        answer = self._answers[ticket] = Future()
        try:
            if self.failure:
                raise Refusal(self.failure)
            send(ticket)
            return answer.result(patience_s)
        except TimeoutError:
            raise Refusal("The station is busy, or a fault keeps its lamps off. Try again.") from None
        finally:
            del self._answers[ticket]

    def _serve(self) -> None:
        record_s = 0.0
        try:
            while not (self._gate.broken and self._inspection.broken):
                wait([self._gate, self._inspection], record_s - time.monotonic())
                self._turn_s = time.monotonic()
                with self._progress:
                    later = self._inspection.receive()  # read first and heard last, so the gate's `Seen` precedes it
                    for message in self._gate.receive() + later:
                        self._hear(message)
                    self._check_children()
                    if self._turn_s >= record_s:
                        record_s = self._turn_s + RECORD_EVERY_S
                        self._record(self._turn_s)
                    self._progress.notify_all()
                time.sleep(GATHER_S)
            self._record(math.inf)
        except Exception:
            self._fail("The station's services stopped. Restart it, and report the journal.")
            raise

    def _hear(self, message: object) -> None:
        match message:
            case Seen():
                self._ledger.see(message)
                self._unrecorded.append(message)
            case Judged():
                self._ledger.judge(message)
            case Landed():
                self._ledger.land(message, self._turn_s)
            case Kept():
                self._unrecorded.append(message)
            case Claim(part, pouch):
                self._inspection.send(Answer(part, self._claim(part, pouch)))
            case Tripped(alarm):
                self._alarms.begin(alarm)
                if ALARMS[alarm].fault:  # the gate holds a fault until a permit names it, however soon it is cleared
                    self._gate.send(replace(self._permit, faults=self._alarms.faults | {alarm}))
            case ResetPressed():
                self.reset_pressed_for = frozenset(self._alarms.active)
            case GateAlive(permit, travel_mm):
                self._obeyed, self.travel_mm = permit, travel_mm
                self._answer_due_s["gate"] = self._turn_s + SILENCE_S
            case InspectionAlive(camera_away):
                self._answer_due_s["inspection"] = self._turn_s + (LOADING_S if self._loading else SILENCE_S)
                self._watch_camera(camera_away)
            case Answer(ticket, result):
                self._settle(ticket, result)
            case Failed(cause):
                self._fail(cause)

    def _settle(self, ticket: str, result: object) -> None:
        answer = self._answers.get(ticket)
        if answer and not answer.done():
            answer.set_exception(result) if isinstance(result, Exception) else answer.set_result(result)

    def _claim(self, part_id: str, pouch: str) -> Order | str:
        part = self._ledger.open.get(part_id)
        if part is None:
            return "late"
        part.pouch = pouch
        try:
            orders = self._records.orders
            order = orders.claim(pouch, part_id) if part.duty.mode == "batch" else orders.peek(pouch) or "no_order"
        except CannotRecord:
            self._alarms.begin("cannot_record")
            return "not_recording"
        part.order = None if isinstance(order, str) else dict(order)
        return part.order or order

    def _watch_camera(self, away: bool) -> None:
        self._alarms.warn({"camera_away": away})
        if not away:
            self._camera_seen_s = self._turn_s
        elif self._turn_s - self._camera_seen_s > CAMERA_PATIENCE_S and self.duty.mode == "batch":
            self._alarms.begin("camera_failed")

    def _check_children(self) -> None:
        for name, link in ("gate", self._gate), ("inspection", self._inspection):
            if not self._stopping and (link.broken or self._turn_s > self._answer_due_s[name]):
                self._fail(f"The {name} process stopped answering. Restart the station, and report the journal.")

    def _fail(self, cause: str) -> None:
        if self.failure is None:
            self.failure = cause
            if "pins_failed" not in self._alarms.active:
                self._alarms.begin("process_stopped")
        for ticket in list(self._answers):
            self._settle(ticket, Refusal(self.failure))

    def _record(self, now_s: float) -> None:
        outcomes = self._ledger.close(now_s)
        self._unrecorded += outcomes
        self.on_outcomes(outcomes)
        if watch := self.watch:
            for fault in filter(None, map(watch.fault_after, outcomes)):
                self._alarms.begin(fault)
        try:
            self._alarms.store()
            self._records.parts.record(self._unrecorded)
            self._unrecorded = []
        except CannotRecord as error:
            if "cannot_record" not in self._alarms.active:
                log.error("%s", error)
            self._alarms.begin("cannot_record")
        self._gate.send(replace(self._permit, faults=self._alarms.faults))
