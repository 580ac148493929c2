"""The whole station, in its own processes, on the simulated line in real time."""

import bisect
import itertools
import multiprocessing
import select
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil
import tomli_w
from rich.console import Console
from rich.table import Table

from edge.commissioning.check import read_safe_config
from edge.process.children import end_child, python_command, start_child
from edge.reports.batch_record import read_batch_record
from edge.simulation.line import serve_line
from edge.storage.store import Records
from hw.images import find_images, read_image
from hw.priority import run_in_real_time
from hw.sim.line import LinePart
from hw.sim.server import LineServer
from hw.sim.wire import LOOPBACK, spare_port
from hw.whole_file import write_whole
from models.inspector import Inspector
from models.recipe import read_recipe
from tools.bench.inputs import write_capsules
from tools.demo.broker import embedded_broker
from tools.teach.part import teach_part
from tools.teach.weights import load_filters

TRIALS = ((50, 0), (50, 5), (100, 0), (100, 5))  # parts a second, and open consoles
DEADLINE_MS = 100
ATTEND_EVERY_S = 1
SETTLE_S = 3  # for the purge, and for the processes that watch to start
FRAME_PX = (1000, 1000)
PITCH_MM, PULSE_MM = 24, 12
CONSOLE_EVERY_S = 0.5
COLUMNS = ("Parts/s", "Consoles", "Parts", "Missed", "Faults", "Escaped", "Reconciled", "MB", "Pulse p99", "Timer p99")


@dataclass(frozen=True)
class Trial:
    parts: int
    missed: int
    """Rejected for any reason of the station's own, or of unknown fate."""

    faults: int
    escaped: int
    agree: bool
    megabytes: float
    pulse_ms: float
    timer_ms: float


def run(folder: Path | None, seconds: int) -> None:
    """`folder` holds teach/ and test/. Without one, the capsules are simulated."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = folder or write_capsules(Path(scratch) / "capsules", FRAME_PX, taught=120, tested=40)
        recipe = Path(scratch) / "capsules.recipe"
        write_whole(recipe, teach_part(find_images(folder / "teach"), load_filters()).recipe.to_bytes())
        report(recipe, folder / "test", seconds)


def report(recipe: Path, photographs: Path, seconds: int) -> None:
    inspector = Inspector(read_recipe(recipe))
    passing = {
        path.relative_to(photographs).as_posix()
        for path in find_images(photographs)
        if inspector.inspect([read_image(path)]).passed
    }
    height, width, _ = inspector.recipe.manifest.shape
    table = Table(
        *COLUMNS,
        title=f"The station on {width} × {height} frames, with a {DEADLINE_MS} ms deadline, MQTT and its console",
        caption="Escaped: in the good bin although `inspect` rejects it. "
        "Reconciled: each part is where its record says. The last two are lateness, in ms.",
    )
    for rate, consoles in TRIALS:
        trial = _try(recipe, photographs, passing, rate, consoles, seconds)
        agree = "yes" if trial.agree else "NO"
        figures = rate, consoles, trial.parts, trial.missed, trial.faults, trial.escaped, agree
        table.add_row(*map(str, figures), f"{trial.megabytes:.0f}", f"{trial.pulse_ms:.2f}", f"{trial.timer_ms:.2f}")
    Console().print(table)


def _try(recipe: Path, photographs: Path, passing: set[str], rate: int, consoles: int, seconds: int) -> Trial:
    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "station.toml"
        line_port, console_port = spare_port(), spare_port()
        settings = station_settings(recipe, photographs, rate, DEADLINE_MS)
        settings["simulation"]["port"] = line_port
        settings |= {"mqtt": {"broker": stack.enter_context(embedded_broker())}}
        file.write_text(tomli_w.dumps(settings | {"console": {"port": console_port, "demo": True}}), "utf-8")
        config = read_safe_config(file)
        line = stack.enter_context(serve_line(config))
        landed: dict[LinePart, bool] = {}
        pulsed_ns: list[int] = []
        ready = threading.Event()

        def note(time_ns: int, name: str, active: bool) -> None:
            if active and name == "actuator":
                pulsed_ns.append(time_ns)
            elif active and name == "ready":
                ready.set()

        line.parts_left, line.on_output = 0, note
        line.on_landing = landed.__setitem__
        with _station(file) as station:
            while not ready.wait(1):
                if station.poll() is not None:
                    raise RuntimeError("The station did not start")
            with _bare_timer(1 / rate) as timer_ms, _open_consoles(console_port, consoles):
                time.sleep(SETTLE_S)
                line.parts_left = rate * seconds
                faults = _attend(line, station)
                family = [psutil.Process(station.pid), *psutil.Process(station.pid).children()]
                megabytes = sum(process.memory_info().rss for process in family) / 1e6
        with closing(Records(config, beside=True)) as records:
            counts, agree = records.parts.totals().batch, _reconciled(records, landed)
    due_ns = sorted(part.sensed_ns + DEADLINE_MS * 10**6 for part in landed)
    early_ns = round(0.1e9 / rate)  # so that a pulse which is a hair early still counts as its own part's
    late_ms = [(time_ns - due_ns[bisect.bisect(due_ns, time_ns + early_ns) - 1]) / 1e6 for time_ns in pulsed_ns]
    own_reasons = ("late", "no_frame", "too_close", "not_recording", "fault", "restart")
    return Trial(
        parts=len(landed),
        missed=sum(counts.reasons.get(reason, 0) for reason in own_reasons) + counts.unknown,
        faults=faults,
        escaped=len(line.bins.good_labels - passing),
        agree=agree,
        megabytes=megabytes,
        pulse_ms=float(np.quantile(late_ms, 0.99)),
        timer_ms=timer_ms[0],
    )


def _reconciled(records: Records, in_good_bin: dict[LinePart, bool]) -> bool:
    """Part by part. A passed one may have been taken back after a fault, up to as many as the batch's report allows."""
    record = read_batch_record(records, records.batches.named(None).id)
    rows = records.stored.columns_of_batch(record.batch.id)
    stored = {int(row["part"].rpartition("-")[2]): row["fate"] for row in rows}  # most passes are only counted
    passed, rejected = (
        [part for part in in_good_bin if stored.get(part.number, "passed") == fate] for fate in ("passed", "rejected")
    )
    counts = record.totals.batch
    return (
        (counts.seen, counts.passed, counts.rejected) == (len(in_good_bin), len(passed), len(rejected))
        and all(in_good_bin[part] or part.taken_back for part in passed)
        and not any(in_good_bin[part] for part in rejected)
        and sum(part.taken_back for part in passed) <= (record.most_taken_back or 0)
    )


def _attend(line: LineServer, station: "subprocess.Popen[bytes]") -> int:
    """Until the last part has landed, clear each fault as an operator would. Returns how many there were."""
    faults = 0
    while station.poll() is None:
        time.sleep(ATTEND_EVERY_S)
        with line.hands_on() as belt:
            if belt.outputs["fault"] and not belt.moving:
                faults += 1
                belt.set_input("reset", True)
                belt.set_input("reset", False)
            elif not (line.parts_left or belt.on_belt):
                break
    return faults


def station_settings(recipe: Path, photographs: Path, rate: int, deadline_ms: int) -> dict[str, Any]:
    speed_mm_s = PITCH_MM * rate
    distance_mm = speed_mm_s * deadline_ms / 1000 + PULSE_MM / 2
    pins = {
        name: {"pin": pin}
        for pin, name in enumerate(("sensor", "at_speed", "actuator", "heartbeat", "ready", "fault", "reset"))
    }
    return {
        "station": {"name": "bench", "recipe": str(recipe.absolute()), "automatic_lot": "bench"},
        "belt": {"speed_mm_s": speed_mm_s, "relay_ms": 200, "coast_mm": 0},
        "gate": {
            "wiring": "accept",
            "distance_mm": distance_mm,
            "good_bin_mm": distance_mm + speed_mm_s / 4,
            "consecutive_rejects": 1000,
        },
        "pins": {"driver": "simulated", **pins},
        "camera": {"driver": "simulated"},
        "product": {"part_mm": 18, "pulse_mm": PULSE_MM, "window_ms": 2, "waive_unseen_print": True},
        "simulation": {"feed": {"photographs": str(photographs.absolute()), "parts_per_s": rate}},
    }


@contextmanager
def _station(file: Path) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(python_command("edge", "run", file)) as station:
        try:
            yield station
        finally:
            station.terminate()


@contextmanager
def _open_consoles(port: int, count: int) -> Iterator[None]:
    """Each asks for what the Line page asks for, at least as often."""
    browsers = start_child("browsers", _browse, port, count)
    try:
        yield
        if not browsers.is_alive():
            raise RuntimeError("The console did not answer")
    finally:
        end_child(browsers, patience_s=0)


def _browse(port: int, count: int) -> None:
    with httpx.Client(base_url=f"http://{LOOPBACK}:{port}", trust_env=False) as browser:
        for beat in itertools.count(time.monotonic(), CONSOLE_EVERY_S):
            for _ in range(count):
                browser.get("/").raise_for_status()
            time.sleep(max(beat + CONSOLE_EVERY_S - time.monotonic(), 0))


@contextmanager
def _bare_timer(period_s: float) -> Iterator[list[float]]:
    """Afterwards the list holds the 99th percentile, in ms, of a loop that does nothing but wake on time."""
    ours, theirs = multiprocessing.Pipe()
    child = start_child("timer", _wake_on_time, period_s, theirs)
    result: list[float] = []
    ours.recv()
    try:
        yield result
        ours.send("stop")
        result.append(float(np.quantile(ours.recv(), 0.99)))
    finally:
        end_child(child, patience_s=0)


def _wake_on_time(period_s: float, parent: Connection) -> None:
    run_in_real_time()
    parent.send("ready")
    late_ms, due_s = [], time.monotonic()
    with socket.socket(type=socket.SOCK_DGRAM) as silent, suppress(EOFError):
        while not parent.poll():
            due_s += period_s
            select.select([silent], [], [], max(due_s - time.monotonic(), 0))
            late_ms.append((time.monotonic() - due_s) * 1000)
        parent.send(late_ms)
