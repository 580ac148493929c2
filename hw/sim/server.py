"""Runs a line in real time, for a station in other processes. It outlives a station that is killed."""

import math
import select
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from hw.calibration import WHITE_LEVEL
from hw.errors import HardwareError
from hw.pins.seam import Output
from hw.priority import run_in_real_time
from hw.sim.feeds import PartFeed, Supply
from hw.sim.line import Line, LineGeometry, LinePart
from hw.sim.wire import LOOPBACK, Wire

TICK_S = 0.005  # how soon a line that waits for a part notices it
IDLE_TICK_S = 0.025  # and how soon any line notices a person's doing, or a request to stop
EMPTYING_S = 5  # for the belt to run empty, once the feed has stopped


@dataclass(frozen=True)
class LineProduct:
    """A product as the line carries it."""

    feed: PartFeed
    length_mm: float
    pitch_mm: float
    lamps: tuple[str, ...]

    def part(self, supply: Supply) -> LinePart:
        return LinePart(supply.label, supply.defective, self.length_mm, self.pitch_mm, supply.views)

    def picture_of(self, scene: str, label: str) -> Path:
        """The white card is evenly lit at the ideal level, so recipes that were taught uncalibrated still fit."""
        if scene == "part":
            return self.feed.empty if label == "empty" else self.feed.sample(label)
        belt, card = np.load(self.feed.empty), self.feed.empty.with_stem(scene)
        np.save(card, np.full_like(belt, round(WHITE_LEVEL * np.iinfo(belt.dtype).max) if scene == "white" else 0))
        return card


@dataclass
class Bins:
    """What fell where, as only the line knows."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By bin, "good" or "reject", and by what the parts truly were, "good" or "defective"."""

    good_numbers: set[int] = field(default_factory=set)
    good_labels: set[str] = field(default_factory=set)

    def add(self, part: LinePart, good: bool) -> None:
        self.counts["good" if good else "reject", "defective" if part.defective else "good"] += 1
        if good:
            self.good_numbers.add(part.number)
            self.good_labels.add(part.label)

    def total(self, name: str) -> int:
        return self.counts[name, "good"] + self.counts[name, "defective"]

    def __str__(self) -> str:
        return "\n".join(
            f"{name.capitalize()} bin: {self.total(name)} "
            f"({self.counts[name, 'good']} good, {self.counts[name, 'defective']} defective)"
            for name in ("good", "reject")
        )


class LineServer:
    def __init__(
        self,
        geometry: LineGeometry,
        inputs: Mapping[str, Output],
        outputs: Mapping[str, Output],
        load_product: Callable[[str | None], LineProduct],
        port: int = 0,
    ) -> None:
        self._inputs, self._load_product = inputs, load_product
        self._outputs = {output.pin: (name, output.active == "high") for name, output in outputs.items()}
        self._listener = socket.create_server((LOOPBACK, port))
        self._wires: dict[Wire, str] = {}
        self._load: LineProduct | None = None
        self._scenes: dict[Wire, Path] = {}
        """What lies under the camera, with the feed stopped, for as long as the wire that asked for it is open."""

        self._challenge = 0
        """The number of the latest request for bad parts, which ends the placing of earlier ones."""

        self._lock, self._closed = threading.RLock(), threading.Event()
        self._rendering = threading.Lock()  # a feed's generators serve one thread at a time
        self._line = Line(geometry, time.monotonic_ns(), self._feed, self._to_bin)
        for name in outputs:
            self._line.set_output(name, False)
        self.port: int = self._listener.getsockname()[1]
        self.parts_left: float = math.inf
        self.bins = Bins()
        self.on_landing: Callable[[LinePart, bool], None] = lambda part, good: None
        self.on_output: Callable[[int, str, bool], None] = lambda time_ns, name, active: None
        self.on_frame: Callable[[list[Any]], list[list[Any]]] = lambda frame: [frame]
        """Gives the frames that the camera really delivers: a way to lose, misdate or repeat them."""

        self._thread = threading.Thread(target=self._serve, name="line", daemon=True)
        self._thread.start()

    @contextmanager
    def hands_on(self) -> Iterator[Line]:
        """The line, for a person to stop, jam or load by hand."""
        with self._lock:
            yield self._line

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        for wire in self._wires:
            wire.close()
        self._listener.close()

    def _feed(self) -> LinePart | None:
        if self._load is None or self._scenes or self.parts_left <= 0 or (supply := self._load.feed.take()) is None:
            return None
        self.parts_left -= 1
        return self._load.part(supply)

    def _to_bin(self, part: LinePart, good: bool) -> None:
        self.bins.add(part, good)
        self.on_landing(part, good)

    def _serve(self) -> None:
        run_in_real_time()  # a real line does not slow down when the station is busy
        while not self._closed.is_set():
            with self._lock:
                due_ns = self._line.due_ns
                sources: list[Wire | socket.socket] = [self._listener, *self._wires]
                tick_s = TICK_S if self.parts_left > 0 and self._line.moving else IDLE_TICK_S
            timeout_s = tick_s if due_ns is None else min(max(due_ns - time.monotonic_ns(), 0) / 1e9, tick_s)
            select.select(sources, [], [], timeout_s)
            now_ns = time.monotonic_ns()
            with self._lock:
                for source in select.select(sources, [], [], 0)[0]:
                    self._hear(source)
                self._line.advance(now_ns)
                self._tell()

    def _hear(self, source: Wire | socket.socket) -> None:
        if not isinstance(source, Wire):
            connection = source.accept()[0]
            connection.setblocking(False)
            self._wires[Wire(connection)] = ""
            return
        try:
            messages = source.receive()
        except HardwareError:  # its pins keep their levels, as a killed process's do on a Pi
            del self._wires[source]
            self._scenes.pop(source, None)
            source.close()
            return
        for message in messages:
            match message:
                case ["pin", time_ns, number, high] if number in self._outputs:
                    name, active_high = self._outputs[number]
                    self._line.advance(time_ns)
                    self._line.set_output(name, high == active_high)
                    self.on_output(time_ns, name, high == active_high)
                case ["pins"]:
                    self._tell()
                    self._wires[source] = "pins"
                    source.send(*((0, *self._level(name, self._line.inputs.get(name, False))) for name in self._inputs))
                case ["camera", product]:
                    threading.Thread(target=self._change_product, args=(source, product), daemon=True).start()
                case ["mark"]:
                    self._line.mark_stopped_pouch()
                case ["challenge", parts]:
                    self._challenge += 1
                    self._line.by_hand.clear()
                    threading.Thread(target=self._place_bad_parts, args=(parts, self._challenge), daemon=True).start()
                    source.send("done")
                case ["show", scene, label]:
                    threading.Thread(target=self._show, args=(source, scene, label), daemon=True).start()

    def _change_product(self, camera: Wire, product: str | None) -> None:
        run_in_real_time(False)
        try:
            load = self._load_product(product)
        except HardwareError as error:
            camera.send("refused", str(error))
            return
        height, width, bands = np.load(load.feed.empty).shape
        with self._lock:
            camera.send("shape", (height, width, 1 if load.lamps else bands))
            if camera in self._wires:
                self._load, self._wires[camera] = load, "camera"

    def _place_bad_parts(self, parts: int, challenge: int) -> None:
        run_in_real_time(False)
        if load := self._load:
            with self._rendering:
                for supply in islice(load.feed.bad_supplies, parts):
                    with self._lock:
                        if challenge != self._challenge:
                            return
                        self._line.by_hand.append(load.part(supply))

    def _show(self, asker: Wire, scene: str, label: str) -> None:
        run_in_real_time(False)
        try:
            if self._load is None:
                raise HardwareError("The simulated line has no camera. Start set-up again.")
            with self._rendering:
                picture = self._load.picture_of(scene, label)
        except HardwareError as error:
            asker.send("refused", str(error))
            return
        with self._lock:
            if asker in self._wires:
                self._scenes[asker] = picture
        give_up_s = time.monotonic() + EMPTYING_S
        while self._line.on_belt and time.monotonic() < give_up_s:
            time.sleep(TICK_S)
        asker.send("done")

    def _level(self, name: str, active: bool) -> tuple[int, bool]:
        return self._inputs[name].pin, active == (self._inputs[name].active == "high")

    def _tell(self) -> None:
        line, load = self._line, self._load
        edges, line.edges, exposures, line.exposures = line.edges, [], line.exposures, []
        levels = [[time_ns, *self._level(name, active)] for time_ns, name, active in edges if name in self._inputs]
        scene = next(reversed(self._scenes.values()), None)
        frames = [frame for exposed in exposures if load for frame in self.on_frame(_frame(load, scene, *exposed))]
        for wire, role in self._wires.items():
            if role == "pins" and levels:
                wire.send(*levels)
            elif role == "camera":
                for frame in frames:
                    wire.send(*frame)


def _frame(
    load: LineProduct, scene: Path | None, time_ns: int, part: LinePart | None, lit: frozenset[str]
) -> list[Any]:
    file = scene or load.feed.empty
    if part:
        file = part.views[part.exposures // max(len(load.lamps), 1) % len(part.views)]
        part.exposures += 1
    if not load.lamps:
        return [time_ns, str(file), None, True]
    bands = [band for band, lamp in enumerate(load.lamps) if lamp in lit]
    return [time_ns, str(file), bands[0] if bands else 0, bool(bands)]
