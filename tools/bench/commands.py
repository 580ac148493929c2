"""Every command that needs no running station, from start to exit, on small and large simulated inputs."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import tomli_w
from rich.console import Console
from rich.table import Table

from hw.sim.wire import spare_port
from tools.bench.inputs import write_capsules, write_more_orders, write_pouches
from tools.bench.measure import measure
from tools.bench.station import station_settings

FRAMES = {"VGA": (640, 480), "12 MP": (4000, 3000)}
PX_PER_MM = {"VGA": 8, "12 MP": 50}
CAPSULES = (("VGA", 20, 200), ("VGA", 200, 2000), ("VGA", 2000, 0), ("12 MP", 20, 20))  # taught, and tested
POUCHES = (  # bands, captures of each of 12 items, tablets in a pouch, and pouches
    ("VGA", 3, 2, 1, 100),
    ("VGA", 3, 167, 15, 100),
    ("VGA", 26, 2, 15, 100),
    ("12 MP", 3, 2, 15, 10),
)

Command = tuple[str, list[str | Path]]


def run() -> None:
    table = Table("Command", "Seconds", "Cores busy", "Largest process, MB", title="From start to exit (simulated)")
    with tempfile.TemporaryDirectory() as scratch, Console(stderr=True).status("Preparing") as status:
        for commands in (_without_input, _on_capsules, _on_pouches):
            for name, (package, *arguments) in commands(Path(scratch)):
                status.update(name)
                cost = measure(str(package), *arguments)
                table.add_row(name, f"{cost.seconds:.2f}", f"{cost.cores:.1f}", f"{cost.megabytes:.0f}")
    Console().print(table)


def _without_input(scratch: Path) -> Iterator[Command]:
    yield "pillsight --help", ["tools", "--help"]
    yield "pillsight-station --help", ["edge", "--help"]
    yield "samples", ["tools", "samples", scratch / "samples"]
    yield "demo --seconds 0", ["tools", "demo", "--seconds", "0", "--port", str(spare_port())]


def _on_capsules(scratch: Path) -> Iterator[Command]:
    for frame, taught, tested in CAPSULES:
        folder = write_capsules(scratch / f"{frame}-{taught}", FRAMES[frame], taught, tested)
        recipe, test, station = folder / "capsules.recipe", folder / "test", folder / "station.toml"
        yield f"teach capsule, {taught} × {frame}", ["tools", "teach", "capsule", folder / "teach", "--out", recipe]
        if not tested:
            continue
        report = ["--report", str(folder / "report.html")]
        yield f"inspect, {tested} × {frame}", ["tools", "inspect", recipe, test]
        yield f"evaluate --report, {tested} × {frame}", ["tools", "evaluate", recipe, test, *report]
        if taught == CAPSULES[0][1]:
            one = next(test.rglob("*.jpg"))
            station.write_text(tomli_w.dumps(station_settings(recipe, one.parent, 50, deadline_ms=1000)), "utf-8")
            yield f"inspect, 1 × {frame}", ["tools", "inspect", recipe, one]
            yield f"tune, {frame}", ["tools", "tune", recipe, "--false-reject-rate", "0.01", "--out", recipe]
            yield f"check, {frame}", ["edge", "check", station]
            yield f"run --seconds 0, {frame}", ["edge", "run", station, "--seconds", "0"]


def _on_pouches(scratch: Path) -> Iterator[Command]:
    for frame, bands, captures, tablets, pouches in POUCHES:
        folder = scratch / f"{frame}-{bands}-{captures}"
        write_pouches(folder, bands, PX_PER_MM[frame], captures, tablets, pouches)
        recipe, orders, form = folder / "pouches.recipe", folder / "orders.csv", f"{frame} in {bands} bands"
        teach: list[str | Path] = ["teach", "tablets", folder / "library", "--empty", folder / "empty", "--out", recipe]
        inspect: list[str | Path] = ["tools", "inspect", recipe, folder / "test", "--orders"]
        yield f"teach tablets, {12 * captures} × {form}", ["tools", *teach]
        yield f"inspect, {pouches} pouches of {tablets}, {form}", [*inspect, orders]
        if tablets == 1:
            yield "the same among 100,000 orders", [*inspect, write_more_orders(orders, 100_000)]
