"""Reads the messages of the gate and of inspection, and permits the line for as long as they can be recorded."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from edge.config.sections import Config
from edge.contracts.activity import Activity, Seen
from edge.contracts.alarms import ALARMS
from edge.contracts.outcome import CapturesSaved
from edge.gate.messages import GateAlive, GateStarted, Landed, Permit, ResetPressed, Resume, Shoot, Tripped
from edge.inspection.label import Code
from edge.inspection.messages import (
    Answer,
    ClaimOrder,
    GetPreview,
    Inspected,
    InspectionAlive,
    LabelRead,
    LatestPreview,
    Loaded,
    LoadRecipe,
    OrderClaimed,
    ReadLabel,
    Shot,
)
from edge.inspection.preview import Preview
from edge.process.children import Failed
from edge.process.link import wait
from edge.services.active_alarms import ActiveAlarms
from edge.services.claims import claim_order
from edge.services.recorder import Recorder
from edge.services.requests import PendingRequests
from edge.services.supervisor import LOADING_S, SILENCE_S, Supervisor
from edge.storage.store import Records
from models.refusal import Refusal

RECORD_EVERY_S = 0.1  # one transaction and one permit: several fit into a permit's life
GATHER_S = 0.005  # waking once for several messages leaves a fast line more of the processor
PREVIEW_PATIENCE_S = 0.5  # a page that waited longer would pass for one with no answer
CAMERA_PATIENCE_S = 10  # for a camera to be reopened, before its absence is a fault


class LineControl:
    def __init__(self, config: Config, records: Records, alarms: ActiveAlarms, run: str) -> None:
        self._records, self._alarms = records, alarms
        self._requests, self._progress = PendingRequests(), threading.Condition()
        self._permit, self._acknowledged = Permit(), Permit()
        self._loading = False
        self._preview: Preview | None = None
        self._camera_seen_s = self._loop_s = time.monotonic()
        self.recorder = Recorder(records, alarms)
        self.travel_mm: float | None = None
        self.reset_pressed_for: frozenset[str] | None = None
        """The alarms' occurrences at a press of the reset button, until they have been cleared."""

        self.failure: str | None = None
        """Why the station cannot go on."""

        self._supervisor = Supervisor(config, run, records.captures.folder)
        self._gate, self._inspection = self._supervisor.gate, self._supervisor.inspection
        self._thread = threading.Thread(target=self._serve, name="line control")
        self._thread.start()

    @property
    def activity(self) -> Activity:
        return self._permit.activity

    @property
    def in_flight(self) -> int:
        return len(self.recorder.in_flight.open)

    @property
    def answering(self) -> bool:
        """Every process is alive, whether or not parts are coming."""
        return self.failure is None and time.monotonic() - self._loop_s < SILENCE_S

    def assign(self, activity: Activity, product: str | None) -> None:
        """Returns once the gate gives this activity to the parts that it sees."""
        self._permit = Permit(activity, product)
        self._wait_for(
            lambda: (self._acknowledged.activity, self._acknowledged.product) == (activity, product), SILENCE_S
        )

    def drain(self, patience_s: float) -> None:
        """Take no more parts, and let those in flight land, if the belt brings them in time."""
        self.assign(replace(self.activity, mode="idle", challenge=None, collect=None), self._permit.product)
        parts = self.recorder.in_flight.open.values()
        self._wait_for(lambda: all(part.activity.mode == "idle" for part in parts), patience_s)

    def resume_strip(self) -> None:
        self._gate.send(Resume())

    def load(self, product: str | None, recipe: Path | None) -> None:
        self._loading, self._preview = True, None
        self._supervisor.expect("inspection", LOADING_S)
        try:
            self._requests.ask(
                lambda request: self._inspection.send(LoadRecipe(request, product, recipe)), Loaded, LOADING_S
            )
        finally:
            self._loading = False

    def preview(self) -> Preview | None:
        """The one before, if inspection is too busy to make another at once."""
        with suppress(Refusal):
            self._preview = self._requests.ask(
                lambda request: self._inspection.send(GetPreview(request)), LatestPreview, PREVIEW_PATIENCE_S
            ).preview
        return self._preview

    def wait_for_empty_belt(self, patience_s: float) -> None:
        self._wait_for(lambda: not self.in_flight, patience_s)

    def read_label(self) -> frozenset[Code]:
        return self._requests.ask(lambda request: self._inspection.send(ReadLabel(request)), LabelRead, SILENCE_S).codes

    def shoot(self, lit: bool, patience_s: float) -> Shot:
        return self._requests.ask(lambda request: self._gate.send(Shoot(request, lit)), Shot, patience_s)

    def close(self) -> None:
        self._supervisor.stop_children()
        self._thread.join()
        self._supervisor.close()

    def _wait_for(self, condition: Callable[[], bool], patience_s: float) -> None:
        with self._progress:
            self._progress.wait_for(lambda: self.failure is not None or condition(), patience_s)

    def _serve(self) -> None:
        record_s = 0.0
        try:
            while not (self._gate.broken and self._inspection.broken):
                wait([self._gate, self._inspection], record_s - time.monotonic())
                self._loop_s = time.monotonic()
                with self._progress:
                    # Inspection's messages are read first and handled last, so that a part's `Seen` precedes them.
                    from_inspection = self._inspection.receive()
                    for message in self._gate.receive() + from_inspection:
                        self._handle(message)
                    if child := self._supervisor.silent_child(self._loop_s):
                        self._fail(
                            f"The {child} process stopped answering. Restart the station, and report the journal."
                        )
                    if self._loop_s >= record_s:
                        record_s = self._loop_s + RECORD_EVERY_S
                        self._record_and_permit(self._loop_s)
                    self._progress.notify_all()
                time.sleep(GATHER_S)
            self._record_and_permit(math.inf)
        except Exception:
            self._fail("The station's services stopped. Restart it, and report the journal.")
            raise

    def _handle(self, message: object) -> None:
        match message:
            case Seen() | Inspected() | Landed() | CapturesSaved():
                self.recorder.add(message, self._loop_s)
            case ClaimOrder():
                order = claim_order(message, self.recorder.in_flight, self._records, self._alarms)
                self._inspection.send(OrderClaimed(message.part, order))
            case Tripped(alarm):
                self._alarms.begin(alarm, anew=alarm == "strip_stopped")  # each stop is another pouch to mark
                if ALARMS[alarm].fault:  # the gate holds a fault until a permit names it, however soon it is cleared
                    self._gate.send(replace(self._permit, faults=self._alarms.faults | {alarm}))
            case ResetPressed():
                self.reset_pressed_for = frozenset(self._alarms.stops.values())
            case GateStarted(real_time):
                self._alarms.warn({"no_priority": not real_time})
            case GateAlive(permit, travel_mm):
                self._acknowledged, self.travel_mm = permit, travel_mm
                self._supervisor.expect("gate", SILENCE_S)
            case InspectionAlive(camera_away):
                self._supervisor.expect("inspection", LOADING_S if self._loading else SILENCE_S)
                self._watch_camera(camera_away)
            case Answer():
                self._requests.answer(message)
            case Failed(cause):
                self._fail(cause)

    def _watch_camera(self, away: bool) -> None:
        self._alarms.warn({"camera_away": away})
        if not away:
            self._camera_seen_s = self._loop_s
        elif self._loop_s - self._camera_seen_s > CAMERA_PATIENCE_S and self.activity.mode == "batch":
            self._alarms.begin("camera_failed")

    def _fail(self, cause: str) -> None:
        if self.failure is None:
            self.failure = cause
            if "pins_failed" not in self._alarms.active:
                self._alarms.begin("process_stopped")
        self._requests.refuse_all(self.failure)

    def _record_and_permit(self, now_s: float) -> None:
        self.recorder.record(now_s)
        self._gate.send(replace(self._permit, faults=self._alarms.faults))
