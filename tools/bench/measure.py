"""What a call costs, or a command from start to exit."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from edge.process.children import python_command
from models.refusal import Refusal

WATCH_EVERY_S = 0.05


def cpu_seconds(work: Callable[[], object]) -> float:
    """Unlike the time on the clock, this hardly depends on what else the machine is doing."""
    start_s = time.process_time()
    work()
    return time.process_time() - start_s


class Cost(NamedTuple):
    seconds: float
    cores: float
    """How many it kept busy, on average."""

    megabytes: float
    """Of its largest process."""


def measure(package: str, *arguments: str | Path) -> Cost:
    """The package is "tools" or "edge"."""
    largest, busy_s, start_s = 0, dict[int, float](), time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        command = psutil.Popen(python_command(package, *arguments), stdout=subprocess.DEVNULL, stderr=errors)
        while command.poll() is None:
            with suppress(psutil.Error):
                for process in [command, *command.children(recursive=True)]:
                    largest = max(largest, process.memory_info().rss)
                    busy_s[process.pid] = sum(process.cpu_times()[:2])
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                command.wait(WATCH_EVERY_S)
        seconds = time.perf_counter() - start_s
        if command.returncode > 1 or (command.returncode and arguments[0] != "inspect"):
            errors.seek(0)
            raise Refusal(errors.read().decode(errors="replace"))
    return Cost(seconds, sum(busy_s.values()) / seconds, largest / 1e6)
