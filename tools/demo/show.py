"""Teaches the products, runs the line, and holds the bins against the passes."""

import logging
import socket
import tempfile
import threading
from contextlib import ExitStack, suppress
from importlib.resources import files
from pathlib import Path

import tomli
import tomli_w

from edge.commissioning.check import read_safe_config
from edge.contracts.outcome import Outcome
from edge.process.children import start_logging
from edge.records.audit import STATION_USER
from edge.records.database import CannotRecord
from edge.run import run_station
from edge.services.station import Station
from edge.simulation.line import line_for
from edge.storage.store import Records
from hw.sim.wire import LOOPBACK
from models.refusal import Refusal
from tools.demo.broker import embedded_broker
from tools.demo.recipes import teaching

WHY = "Taught for the demo"
NEW_SHADE_RATE = 0.25  # soon gives enough to learn from, and seldom so many rejects in a row that the line stops


def show(first: str, port: int, seconds: float | None, broker: str | None, new_shade: bool) -> bool:
    """Whether every part in the good bin had a pass."""
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise Refusal(f"The console cannot have port {port}: {error.strerror}. Choose another with --port.") from error
    start_logging(logging.WARNING)
    passed: set[int] = set()

    def note(outcomes: list[Outcome]) -> None:
        passed.update(int(outcome.part.rpartition("-")[2]) for outcome in outcomes if outcome.fate == "passed")

    def start(station: Station) -> None:
        station.control.recorder.on_outcomes = note
        station.deploy(recipe, first, STATION_USER, WHY)
        station.start_batch("DEMO-1", STATION_USER)
        print(f"Console: http://127.0.0.1:{port}\nMQTT:    pillsight watch --broker {broker}", flush=True)
        print("Ctrl+C stops the line." if seconds is None else f"The line runs for {seconds:g} s.", flush=True)
        print(f"Teaching {' and '.join(jobs)} meanwhile…", flush=True)
        threading.Thread(target=offer_others, args=(station,), daemon=True).start()

    def offer_others(station: Station) -> None:
        with suppress(CannotRecord):  # the station has stopped
            for name, job in jobs.items():
                station.recipe_files.put(other := job.get())
                station.approvals.submit(name, other.version, STATION_USER, WHY)
                print(f"To run {name}, end the batch and use their recipe, under Set-up, Recipes.", flush=True)

    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pillsight-demo-"))) / "station.toml"
        broker = broker or stack.enter_context(embedded_broker())
        added = {"mqtt": {"broker": broker, "statistics_s": 2}, "console": {"port": port, "demo": True}}
        settings = tomli.loads(files(__package__).joinpath("station.toml").read_text("utf-8"))
        settings["simulation"]["feed"]["new_shade_rate"] = NEW_SHADE_RATE * new_shade
        file.write_text(tomli_w.dumps(settings | added), "utf-8")
        config = read_safe_config(file)
        jobs = stack.enter_context(teaching(first, file.parent))
        recipe = jobs.pop(first).get()
        with line_for(config) as line:
            run_station(line.config, seconds, start)
        records = Records(config, beside=True)
        stack.callback(records.close)
        counts = records.parts.totals().batch
    assert line.bins
    unpassed = line.bins.good_numbers - passed
    reasons = ", ".join(f"{reason} {parts}" for reason, parts in counts.reasons.items())
    print(f"Seen {counts.seen}, passed {counts.passed}, rejected {counts.rejected}, unknown {counts.unknown}")
    print(f"Reasons: {reasons or 'none'}\n{line.bins}\nLeft as good without a pass: {len(unpassed)}")
    return not unpassed
