"""The inspection process: takes the gate's jobs in order, and answers services between them."""

import gc
import socket
import sys
import time
from collections import deque
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import cv2

from edge.config.sections import Config
from edge.contracts.outcome import NoOrder
from edge.gate.messages import Decision, Job
from edge.inspection.archive import Archive
from edge.inspection.barcode import order_by_label, read_label
from edge.inspection.capture_source import CaptureSource, Uninspectable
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
    Refused,
    Request,
    Shot,
)
from edge.inspection.pool import InspectorPool
from edge.inspection.preview import Preview, preview
from edge.inspection.print_policy import reject_unseen_print
from edge.process.children import TIME_SLICE_S, become_child
from edge.process.link import Link, wait
from edge.process.memory import give_back_memory
from hw.errors import HardwareError
from models.recipe import read_recipe
from models.refusal import Refusal
from models.verdict import Capture, Order, Verdict

ALIVE_S = 0.25  # between two signs of life to services
CLAIM_PATIENCE_S = 1  # services answers in milliseconds, unless it cannot write its records
MAX_JOBS = 1000  # more than any belt holds: the gate has long rejected the oldest


def run_inspection(config: Config, captures: Path, services_end: socket.socket, gate_end: socket.socket) -> None:
    become_child()
    sys.setswitchinterval(TIME_SLICE_S)
    cv2.setNumThreads(1)  # the other cores belong to the gate and to services
    with closing(Inspection(config, captures, Link(services_end), Link(gate_end))) as inspection:
        inspection.serve()


class Inspection:
    def __init__(self, config: Config, captures: Path, services: Link, gate: Link) -> None:
        self._config, self._services, self._gate = config, services, gate
        self._archive = Archive(captures, config.records.keep_one_pass_in, services.send)
        self._source: CaptureSource | None = None
        self._pool: InspectorPool | None = None
        self._jobs: deque[Job] = deque(maxlen=MAX_JOBS)
        self._requests: deque[Request] = deque()
        self._latest: tuple[float, list[Capture], Verdict | None] | None = None
        self._preview: Preview | None = None
        self._in_view: list[Capture] = []

    def serve(self) -> None:
        alive_s = 0.0
        while not (self._services.broken or self._gate.broken):
            if not (self._jobs or self._requests):
                wait([self._services, self._gate], ALIVE_S)
            self._read_services()
            for message in self._gate.receive():
                self._jobs.append(message) if isinstance(message, Job) else self._archive.gate_rejected(message.part)
            if self._jobs:
                self._work(self._jobs.popleft())
            due = time.monotonic() > alive_s
            if self._requests and (due or not self._jobs):  # parts first, but not for ever
                self._services.send(self._answer(self._requests.popleft()))
            if due:
                alive_s = time.monotonic() + ALIVE_S
                self._services.send(InspectionAlive(bool(self._source and self._source.camera.away)))

    def close(self) -> None:
        self._unload()
        self._archive.close()

    def _read_services(self) -> list[OrderClaimed]:
        """Requests are queued, and the answers to claims returned."""
        messages = self._services.receive()
        self._requests += [message for message in messages if isinstance(message, LoadRecipe | GetPreview | ReadLabel)]
        return [message for message in messages if isinstance(message, OrderClaimed)]

    def _answer(self, asked: Request) -> Answer:
        try:
            if isinstance(asked, GetPreview):
                return LatestPreview(asked.request, self._latest_preview())
            if isinstance(asked, ReadLabel):
                self._latest_preview()  # so that it is the label which the screen shows
                return LabelRead(asked.request, read_label(self._in_view))
            self._load(asked)
        except (Refusal, HardwareError) as error:
            return Refused(asked.request, error)
        return Loaded(asked.request)

    def _load(self, load: LoadRecipe) -> None:
        self._unload()
        recipe = read_recipe(load.recipe) if load.recipe else None
        pool = InspectorPool(recipe) if recipe else None
        self._source = CaptureSource(self._config, load.product, recipe.manifest if recipe else None)
        self._pool = pool
        give_back_memory()
        gc.freeze()  # a full collection over the libraries' objects would outlast a part

    def _unload(self) -> None:
        if self._pool:
            self._pool.close()
        if self._source:
            self._source.camera.close()
            gc.unfreeze()
        self._source = self._pool = self._latest = self._preview = None
        self._in_view = []

    def _latest_preview(self) -> Preview | None:
        latest, self._latest = self._latest, None
        if latest:
            self._in_view = latest[1]
            self._preview = preview(*latest, self._pool.inspector if self._pool else None)
        return self._preview

    def _work(self, job: Job) -> None:
        if job.activity is None:
            self._services.send(self._shoot(job))
            return
        source, pool = self._source, self._pool
        captures: list[Capture] = []
        try:
            if source is None:
                raise Uninspectable("no_recipe")
            captures = [source.corrected(raw) for raw in source.raw_captures(job)]
            recipe = pool.inspector.recipe if pool else None
            in_use = recipe and recipe.version == job.activity.recipe
            # A part that moved still takes its order, so that its review shows what it should hold.
            order = self._order_for(job.part, captures) if recipe and in_use and recipe.manifest.needs_order else None
            if any(map(source.moved, captures)):
                raise Uninspectable("moved")
            if pool is None or not in_use:
                raise Uninspectable("no_recipe")
        except Uninspectable as cause:
            self._conclude(job, captures, Verdict.uninspected(str(cause)))
        else:
            pool.judge(captures, order, job.deadline_ns, partial(self._conclude, job, captures))

    def _conclude(self, job: Job, captures: list[Capture], verdict: Verdict | None) -> None:
        if verdict and self._source:
            verdict = reject_unseen_print(verdict, self._source.product)
        if verdict:
            self._gate.send(Decision(job.part, verdict.passed))
        self._services.send(Inspected(job.part, verdict))
        if captures:
            self._latest = (time.monotonic(), captures, verdict if self._pool else None)
            assert job.activity
            pouch = bool(self._pool and self._pool.inspector.recipe.manifest.needs_review)
            self._archive.keep(job.part, job.activity, captures, verdict or Verdict.uninspected("late"), pouch)

    def _shoot(self, job: Job) -> Shot | Refused:
        raw = corrected = None
        with suppress(Uninspectable):
            if self._source:
                raw = self._source.raw_captures(job)[0]
                corrected = self._source.corrected(raw)
        if raw is None:
            return Refused(job.part, Refusal("The camera gave no frame. Check its cable and its trigger."))
        self._latest = (time.monotonic(), [raw if corrected is None else corrected], None)
        return Shot(job.part, raw, corrected)

    def _order_for(self, part: str, captures: list[Capture]) -> Order:
        order = order_by_label(captures, partial(self._claim, part))
        if isinstance(order, NoOrder):
            raise Uninspectable(order.reason)
        return order

    def _claim(self, part: str, codes: frozenset[Code]) -> Order | NoOrder:
        self._services.send(ClaimOrder(part, codes))
        give_up_s = time.monotonic() + CLAIM_PATIENCE_S
        while not self._services.broken and (patience_s := give_up_s - time.monotonic()) > 0:
            wait([self._services], patience_s)
            for answer in self._read_services():
                if answer.part == part:  # and not too late for an earlier part
                    return answer.order
        return NoOrder("not_recording")
