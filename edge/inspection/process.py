"""The inspection process: takes the gate's jobs in order, and answers services between them."""

import gc
import socket
import time
from collections import deque
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2

from edge.barcode import read_pouch_numbers
from edge.config import Config
from edge.gate.messages import Decision, Job
from edge.inspection.glimpse import Glimpse, glimpse
from edge.inspection.keeper import Keeper
from edge.inspection.messages import Answer, Ask, Claim, InspectionAlive, Judged, Load
from edge.inspection.viewer import NoCapture, Viewer
from edge.link import Link, wait
from edge.processes import become_child
from hw.errors import HardwareError
from models.inspector import Inspector
from models.recipe import read_recipe
from models.refusal import Refusal
from models.verdict import Capture, Finding, Order, Verdict

ALIVE_S = 0.25
CLAIM_PATIENCE_S = 1
MAX_JOBS = 1000


def run_inspection(config: Config, captures: Path, services_end: socket.socket, gate_end: socket.socket) -> None:
    become_child()
    cv2.setNumThreads(1)  # the other cores belong to the gate and to services
    with closing(Inspection(config, captures, Link(services_end), Link(gate_end))) as inspection:
        inspection.serve()


class Inspection:
    def __init__(self, config: Config, captures: Path, services: Link, gate: Link) -> None:
        self._config, self._captures, self._services, self._gate = config, captures, services, gate
        self._keeper = Keeper(services.send)
        self._viewer: Viewer | None = None
        self._inspector: Inspector | None = None
        self._jobs: deque[Job] = deque(maxlen=MAX_JOBS)
        self._asks: deque[Ask] = deque()
        self._latest: tuple[str, list[Capture], Verdict | None] | None = None
        self._glimpse: Glimpse | None = None
        self._passes = self._usual_ns = 0

    def serve(self) -> None:
        alive_s = 0.0
        while not (self._services.broken or self._gate.broken):
            if not (self._jobs or self._asks):
                wait([self._services, self._gate], ALIVE_S)
            self._hear_services()
            self._jobs += self._gate.receive()
            if self._jobs:
                self._work(self._jobs.popleft())
            due = time.monotonic() > alive_s
            if self._asks and (due or not self._jobs):  # parts first, but not for ever
                self._answer(self._asks.popleft())
            if due:
                alive_s = time.monotonic() + ALIVE_S
                self._services.send(InspectionAlive(bool(self._viewer and self._viewer.camera.away)))

    def close(self) -> None:
        self._unload()
        self._keeper.close()

    def _hear_services(self) -> list[Answer]:
        messages = self._services.receive()
        self._asks += [message for message in messages if isinstance(message, Ask)]
        return [message for message in messages if isinstance(message, Answer)]

    def _answer(self, ask: Ask) -> None:
        try:
            result = self._load(ask.request) if isinstance(ask.request, Load) else self._look()
        except (Refusal, HardwareError) as error:
            self._services.send(Answer(ask.ticket, error))
        else:
            self._services.send(Answer(ask.ticket, result))

    def _load(self, load: Load) -> bool:
        self._unload()
        inspector = Inspector(read_recipe(load.recipe)) if load.recipe else None
        if inspector:
            inspector.prove()
        self._viewer = Viewer(self._config, load.product, inspector.recipe.manifest if inspector else None)
        self._inspector = inspector
        gc.collect()
        gc.freeze()  # a full collection over the libraries' objects would outlast a part
        return True

    def _unload(self) -> None:
        if self._viewer:
            self._viewer.camera.close()
        self._viewer = self._inspector = self._latest = self._glimpse = None
        self._usual_ns = 0
        gc.unfreeze()

    def _look(self) -> Glimpse | None:
        if self._latest:
            self._glimpse, self._latest = glimpse(*self._latest, self._inspector), None
        return self._glimpse

    def _work(self, job: Job) -> None:
        if job.duty is None:
            self._services.send(Answer(job.part, self._shoot(job)))
            return
        if job.deadline_ns and time.monotonic_ns() + self._usual_ns > job.deadline_ns:
            # Working on a part that is lost anyway would make the next one late too.
            self._usual_ns -= self._usual_ns // 8
            self._services.send(Judged(job.part, None))
            return
        captures: list[Capture] = []
        try:
            if self._viewer is None:
                raise NoCapture("no_recipe")
            captures = [self._viewer.corrected(raw) for raw in self._viewer.raw_captures(job)]
            started_ns = time.monotonic_ns()
            verdict = self._judge(job, captures, self._viewer)
            self._usual_ns += (time.monotonic_ns() - started_ns - self._usual_ns) // 8
        except NoCapture as missing:
            verdict = Verdict.uninspected(str(missing))
        self._gate.send(Decision(job.part, verdict.passed))
        self._services.send(Judged(job.part, verdict))
        if captures:
            self._latest = (job.part, captures, verdict if self._inspector else None)
            self._keep(job, captures, verdict)

    def _shoot(self, job: Job) -> list[Capture] | Refusal:
        """The raw capture, and the corrected one if the calibration fits."""
        shot: list[Capture] = []
        try:
            if self._viewer:
                shot.append(self._viewer.raw_captures(job)[0])
                shot.append(self._viewer.corrected(shot[0]))
        except NoCapture:
            pass
        if not shot:
            return Refusal("The camera gave no frame. Check its cable; if only parts trigger it, send a part.")
        self._latest = (job.part, shot[-1:], None)
        return shot

    def _judge(self, job: Job, captures: list[Capture], viewer: Viewer) -> Verdict:
        inspector = self._inspector
        moved = any(map(viewer.moved, captures))
        if inspector is None or job.duty is None or job.duty.recipe != inspector.recipe.version:
            return Verdict.uninspected("moved" if moved else "no_recipe")
        order = self._order_for(job.part, captures) if inspector.recipe.manifest.needs_order else None
        if moved or isinstance(order, str):
            return Verdict.uninspected("moved" if moved else str(order))
        verdict = inspector.inspect(captures, order)
        if verdict.passed and verdict.unverified and not viewer.product.waive_unseen_print:
            return replace(verdict, findings=(Finding("print_unseen"),))
        return verdict

    def _order_for(self, part: str, captures: list[Capture]) -> Order | str:
        pouches = set().union(*map(read_pouch_numbers, captures))
        if len(pouches) != 1:
            return "two_parts" if pouches else "no_barcode"
        self._services.send(Claim(part, pouches.pop()))
        give_up_s = time.monotonic() + CLAIM_PATIENCE_S
        while not self._services.broken and (patience_s := give_up_s - time.monotonic()) > 0:
            wait([self._services], patience_s)
            for answer in self._hear_services():
                if answer.ticket == part and isinstance(answer.result, dict | str):
                    return answer.result
        return "not_recording"

    def _keep(self, job: Job, captures: list[Capture], verdict: Verdict) -> None:
        assert job.duty
        if job.duty.collect and "moved" not in verdict.reasons:
            self._keeper.keep(job.duty.collect / job.part, captures, None, needed=False)
        if job.duty.mode not in ("batch", "challenge"):
            return
        # The gate may yet reject a pouch that passed here, and then a pharmacist must see it.
        reviewable = bool(self._inspector and self._inspector.recipe.manifest.needs_order)
        self._passes += verdict.passed
        sampled = (self._passes - 1) % self._config.records.keep_one_pass_in == 0
        if reviewable or sampled or not verdict.passed or job.duty.mode == "challenge":
            self._keeper.keep(self._captures.joinpath(*job.part.rsplit("-", 1)), captures, job.part, reviewable)
