"""The inspection process: takes the gate's jobs in order, and answers services between them."""

import gc
import socket
import sys
import time
from collections import deque
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2

from edge.barcode import read_pouch_numbers
from edge.config import Config
from edge.gate.messages import Decision, Job
from edge.inspection.glimpse import Glimpse, glimpse
from edge.inspection.judges import Judges
from edge.inspection.keeper import Keeper
from edge.inspection.messages import Answer, Ask, Claim, InspectionAlive, Judged, Load
from edge.inspection.viewer import Uninspectable, Viewer
from edge.link import Link, wait
from edge.processes import TIME_SLICE_S, become_child
from hw.errors import HardwareError
from models.recipe import read_recipe
from models.refusal import Refusal
from models.verdict import Capture, Finding, Order, Verdict

ALIVE_S = 0.25
CLAIM_PATIENCE_S = 1
MAX_JOBS = 1000


def run_inspection(config: Config, captures: Path, services_end: socket.socket, gate_end: socket.socket) -> None:
    become_child()
    sys.setswitchinterval(TIME_SLICE_S)
    cv2.setNumThreads(1)  # the other cores belong to the gate and to services
    with closing(Inspection(config, captures, Link(services_end), Link(gate_end))) as inspection:
        inspection.serve()


class Inspection:
    def __init__(self, config: Config, captures: Path, services: Link, gate: Link) -> None:
        self._config, self._captures, self._services, self._gate = config, captures, services, gate
        self._keeper = Keeper(services.send)
        self._viewer: Viewer | None = None
        self._judges: Judges | None = None
        self._jobs: deque[Job] = deque(maxlen=MAX_JOBS)
        self._asks: deque[Ask] = deque()
        self._latest: tuple[str, list[Capture], Verdict | None] | None = None
        self._glimpse: Glimpse | None = None
        self._passes = 0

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
        recipe = read_recipe(load.recipe) if load.recipe else None
        judges = Judges(recipe) if recipe else None
        self._viewer = Viewer(self._config, load.product, recipe.manifest if recipe else None)
        self._judges = judges
        gc.collect()
        gc.freeze()  # a full collection over the libraries' objects would outlast a part
        return True

    def _unload(self) -> None:
        if self._judges:
            self._judges.close()
        if self._viewer:
            self._viewer.camera.close()
        self._viewer = self._judges = self._latest = self._glimpse = None
        gc.unfreeze()

    def _look(self) -> Glimpse | None:
        latest, self._latest = self._latest, None
        if latest:
            self._glimpse = glimpse(*latest, self._judges.inspector if self._judges else None)
        return self._glimpse

    def _work(self, job: Job) -> None:
        if job.duty is None:
            self._services.send(Answer(job.part, self._shoot(job)))
            return
        viewer, judges = self._viewer, self._judges
        captures: list[Capture] = []
        try:
            if viewer is None:
                raise Uninspectable("no_recipe")
            captures = [viewer.corrected(raw) for raw in viewer.raw_captures(job)]
            recipe = judges.inspector.recipe if judges else None
            in_use = recipe and recipe.version == job.duty.recipe
            # A pouch that moved still takes its order, so that its review shows what it should hold.
            order = self._order_for(job.part, captures) if recipe and in_use and recipe.manifest.needs_order else None
            if any(map(viewer.moved, captures)):
                raise Uninspectable("moved")
            if judges is None or not in_use:
                raise Uninspectable("no_recipe")
        except Uninspectable as cause:
            self._conclude(job, captures, Verdict.uninspected(str(cause)))
        else:
            judges.judge(captures, order, job.deadline_ns, partial(self._conclude, job, captures))

    def _conclude(self, job: Job, captures: list[Capture], verdict: Verdict | None) -> None:
        waived = self._viewer and self._viewer.product.waive_unseen_print
        if verdict and verdict.passed and verdict.unverified and not waived:
            verdict = replace(verdict, findings=(Finding("print_unseen"),))
        if verdict:
            self._gate.send(Decision(job.part, verdict.passed))
        self._services.send(Judged(job.part, verdict))
        if captures:
            self._latest = (job.part, captures, verdict if self._judges else None)
            self._keep(job, captures, verdict or Verdict.uninspected("late"))

    def _shoot(self, job: Job) -> list[Capture] | Refusal:
        """The raw capture, and the corrected one if the calibration fits."""
        shot: list[Capture] = []
        try:
            if self._viewer:
                shot.append(self._viewer.raw_captures(job)[0])
                shot.append(self._viewer.corrected(shot[0]))
        except Uninspectable:
            pass
        if not shot:
            return Refusal("The camera gave no frame. Check its cable and its trigger.")
        self._latest = (job.part, shot[-1:], None)
        return shot

    def _order_for(self, part: str, captures: list[Capture]) -> Order:
        pouches = set().union(*map(read_pouch_numbers, captures))
        if len(pouches) != 1:
            raise Uninspectable("two_parts" if pouches else "no_barcode")
        self._services.send(Claim(part, pouches.pop()))
        give_up_s = time.monotonic() + CLAIM_PATIENCE_S
        while not self._services.broken and (patience_s := give_up_s - time.monotonic()) > 0:
            wait([self._services], patience_s)
            for answer in self._hear_services():
                if answer.ticket == part and isinstance(answer.result, dict):
                    return answer.result
                if answer.ticket == part:
                    raise Uninspectable(answer.result)
        raise Uninspectable("not_recording")

    def _keep(self, job: Job, captures: list[Capture], verdict: Verdict) -> None:
        assert job.duty
        if job.duty.collect and "moved" not in verdict.reasons:
            self._keeper.keep(job.duty.collect / job.part, captures, None, needed=False)
        if job.duty.mode not in ("batch", "challenge"):
            return
        # The gate may yet reject a pouch that passed here, and then a pharmacist must see it.
        reviewable = bool(self._judges and self._judges.inspector.recipe.manifest.needs_order)
        self._passes += verdict.passed
        sampled = (self._passes - 1) % self._config.records.keep_one_pass_in == 0
        if reviewable or sampled or not verdict.passed or job.duty.mode == "challenge":
            self._keeper.keep(self._captures.joinpath(*job.part.rsplit("-", 1)), captures, job.part, reviewable)
