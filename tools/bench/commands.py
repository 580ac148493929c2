"""Every command from start to exit, on small and large simulated inputs."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from rich.console import Console
from rich.table import Table

from models.refusal import Refusal
from tools.bench.inputs import write_capsules, write_more_orders, write_pouches

VGA, TWELVE_MEGAPIXELS = (640, 480), (4000, 3000)
WATCH_EVERY_S = 0.1

Command = tuple[str, list[str | Path]]


def run() -> None:
    table = Table("Command", "Seconds", "Largest process, MB", title="From start to exit, on all cores (simulated)")
    with tempfile.TemporaryDirectory() as scratch, Console(stderr=True).status("Preparing") as status:
        for name, arguments in _commands(Path(scratch)):
            status.update(name)
            seconds, megabytes = measure(arguments)
            table.add_row(name, f"{seconds:.2f}", f"{megabytes:.0f}")
    Console().print(table)


def _commands(scratch: Path) -> Iterator[Command]:
    yield "pillsight --help", ["tools", "--help"]
    yield "pillsight-station --help", ["edge", "--help"]
    for frames, frame_px, taught, tested in [
        ("VGA", VGA, 20, 200),
        ("VGA", VGA, 200, 2000),
        ("VGA", VGA, 2000, 0),
        ("12 MP", TWELVE_MEGAPIXELS, 20, 20),
    ]:
        folder = write_capsules(scratch / f"{frames}-{taught}", frame_px, taught, tested)
        recipe, test = folder / "capsules.recipe", folder / "test"
        yield f"teach capsule, {taught} × {frames}", ["tools", "teach", "capsule", folder / "teach", "--out", recipe]
        if tested:
            yield f"inspect, 1 × {frames}", ["tools", "inspect", recipe, next(test.rglob("*.jpg"))]
            yield f"inspect, {tested} × {frames}", ["tools", "inspect", recipe, test]
            yield (
                f"evaluate --report, {tested} × {frames}",
                ["tools", "evaluate", recipe, test, "--report", folder / "r.html"],
            )
    for bands, px_per_mm, tablets, pouches in [(3, 8, 1, 100), (3, 8, 15, 100), (26, 8, 15, 100), (3, 50, 15, 5)]:
        folder = write_pouches(scratch / f"{bands}-{px_per_mm}-{tablets}", bands, px_per_mm, tablets, pouches)
        recipe, orders = folder / "pouches.recipe", folder / "orders.csv"
        frames = f"{bands} bands, {'VGA' if px_per_mm == 8 else '12 MP'}"
        teach: list[str | Path] = ["teach", "tablets", folder / "library", "--empty", folder / "empty", "--out", recipe]
        inspect: list[str | Path] = ["tools", "inspect", recipe, folder / "test", "--orders"]
        yield f"teach tablets, 12 items, {frames}", ["tools", *teach]
        yield f"inspect, {pouches} pouches of {tablets}, {frames}", [*inspect, orders]
        if tablets == 1:
            yield "the same among 100,000 orders", [*inspect, write_more_orders(orders, 100_000)]


def measure(arguments: list[str | Path]) -> tuple[float, float]:
    largest, start_s = 0, time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        command = psutil.Popen([sys.executable, "-m", *arguments], stdout=subprocess.DEVNULL, stderr=errors)
        while command.poll() is None:
            with suppress(psutil.Error):
                largest = max(largest, *(each.memory_info().rss for each in [command, *command.children()]))
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                command.wait(WATCH_EVERY_S)
        if command.returncode > 1:
            errors.seek(0)
            raise Refusal(errors.read().decode(errors="replace"))
    return time.perf_counter() - start_s, largest / 1e6
