"""A real station, in its real processes, on a simulated line that runs in the test and outlives it."""

import os
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager, suppress

import psutil
import tomli_w

from edge.commissioning.check import read_safe_config
from edge.run import open_station
from edge.simulation.line import serve_line, with_port
from edge.storage.store import Records
from hw.images import write_image
from hw.sim.line import LinePart
from hw.whole_file import write_whole
from tests.models import dots
from tests.waiting import PATIENCE_S, wait_until


def settings(**changes):
    """Slow and roomy, so that a busy machine changes nothing. A change names a section's keys; None drops one."""
    sections = {
        "station": {"name": "line-1", "recipe": "dots.recipe", "automatic_lot": "L1"},
        "belt": {"speed_mm_s": 500, "relay_ms": 500, "coast_mm": 10},
        "gate": {"wiring": "accept", "distance_mm": 200, "good_bin_mm": 520},
        "pins": {
            "driver": "simulated",
            **{name: {"pin": pin} for pin, name in enumerate(("sensor", "at_speed", "reset"), 4)},
            **{name: {"pin": pin} for pin, name in enumerate(("actuator", "heartbeat", "ready", "fault"), 20)},
        },
        "camera": {"driver": "simulated"},
        "product": {"part_mm": 15, "pulse_mm": 40},
        "simulation": {"feed": {"photographs": "photographs", "parts_per_s": 10}},
    }
    for section, keys in changes.items():
        merged = sections.get(section, {}) | (keys or {})
        sections[section] = {key: value for key, value in merged.items() if value is not None}
    return {section: keys for section, keys in sections.items() if changes.get(section, True) is not None}


class Plant:
    """Three good photographs and one bad one of the test kind "dots" go round, once `feed` says how many."""

    def __init__(self, folder, **changes):
        self.folder, self.file, self.log = folder, folder / "station.toml", folder / "station.log"
        self.process = None
        self.landed = []
        """(part, whether it fell in the good bin), in order."""

        write_whole(folder / "dots.recipe", dots.recipe().to_bytes())
        for name, score in ("good/a", 0.3), ("good/b", 0.4), ("good/c", 0.5), ("spot/d", 1.5):
            write_image(folder / "photographs" / name, dots.capture(score))
        sections = settings(**changes)
        self.file.write_text(tomli_w.dumps(sections), encoding="utf-8")
        self._stack = ExitStack()
        self.line = self._stack.enter_context(serve_line(read_safe_config(self.file)))
        self.line.parts_left = 0
        self.line.on_landing = lambda part, good: self.landed.append((part, good))
        sections["simulation"]["port"] = self.line.port
        self.file.write_text(tomli_w.dumps(sections), encoding="utf-8")
        self.config = with_port(read_safe_config(self.file), self.line.port)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._stack.close()

    @property
    def good_bin(self):
        return [part for part, good in self.landed if good]

    @property
    def reject_bin(self):
        return [part for part, good in self.landed if not good]

    def start(self):
        """`pillsight-station run`, until it says that it is running."""
        self.log.touch()
        runs = self.log.read_text().count("is running")
        with self.log.open("ab") as log:
            command = [sys.executable, "-m", "edge", "run", self.file]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | dots.ENVIRONMENT)
        wait_until(lambda: self.log.read_text().count("is running") > runs or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    @contextmanager
    def station(self):
        """The station's services in this process, to be called as the console calls them."""
        before = os.environ.copy()
        os.environ.update(dots.ENVIRONMENT)
        try:
            with open_station(self.config) as station:
                station.resume_work()
                stop = threading.Event()
                chores = threading.Thread(target=_do_housekeeping, args=(station, stop))
                chores.start()
                try:
                    yield station
                finally:
                    stop.set()
                    chores.join()
        finally:
            os.environ.clear()
            os.environ.update(before)

    def processes(self):
        """Services, gate and inspection, by name."""
        services = psutil.Process(self.process.pid)
        gate, inspection = sorted(
            (child for child in services.children() if "spawn_main" in " ".join(child.cmdline())),
            key=lambda child: child.pid,
        )
        return {"services": services, "gate": gate, "inspection": inspection}

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def kill(self):
        """Every process at once, as a power cut would."""
        if self.process and self.process.poll() is None:
            services = psutil.Process(self.process.pid)
            for process in [*services.children(), services]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()

    def feed(self, parts):
        self.line.parts_left = parts

    def run(self, parts):
        """Send these down a line that is free to run, and wait until all are in a bin."""
        total = len(self.landed) + parts
        self.wait_for_purge()
        self.feed(parts)
        wait_until(lambda: len(self.landed) >= total)

    def send_by_hand(self, capture_file):
        """One part, whether or not the station is ready. Returns it once it is in a bin."""
        part = LinePart(capture_file.stem, False, 15, 50, (capture_file,))
        start_mm = self._position_mm()
        wait_until(lambda: self._position_mm() > start_mm + self.config.product.pulse_mm)
        with self.line.hands_on() as line:
            line.by_hand.append(part)
        wait_until(lambda: part in self.good_bin + self.reject_bin)
        return part

    def wait_for_purge(self):
        """The first parts after a start are rejected as too near to those that nobody tracked."""
        wait_until(lambda: self.output("ready"))
        start_mm = self._position_mm()
        wait_until(lambda: self._position_mm() > start_mm + self.config.product.pulse_mm)

    def output(self, name):
        with self.line.hands_on() as line:
            return line.outputs.get(name, False)

    def belt_is_empty(self):
        with self.line.hands_on() as line:
            return not line.on_belt

    def belt_stands(self):
        with self.line.hands_on() as line:
            return not line.moving

    def press_reset(self):
        with self.line.hands_on() as line:
            line.set_input("reset", True)
            line.set_input("reset", False)

    def records(self, beside=True):
        return closing(Records(self.config, beside))

    def _position_mm(self):
        with self.line.hands_on() as line:
            return line.position_mm


def _do_housekeeping(station, stop):
    while not stop.wait(0.1):
        station.do_housekeeping()
