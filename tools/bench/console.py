"""Every page of the console, and the commands on a running station: when it is new, and after a long history."""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from importlib.resources import files
from pathlib import Path

import httpx
from rich.console import Console
from rich.table import Table

from edge.commissioning.check import read_safe_config
from edge.console.server import serve_console
from edge.process.children import TIME_SLICE_S
from edge.records.audit import STATION_USER
from edge.records.stored_parts import StoredPart
from edge.run import open_station
from edge.services.setup import Setup
from edge.services.station import Station
from edge.simulation.line import line_for
from hw.sim.wire import LOOPBACK, spare_port
from hw.whole_file import write_whole
from models.recipe import Recipe
from tools.bench.measure import measure
from tools.bench.records import ORDERS, PARTS_A_BATCH, History
from tools.demo.recipes import teach_all

HISTORIES = ((0, 100), (200, ORDERS))  # earlier batches, and pouches in the uploaded orders file
REPEATS = 9
PAGES = (
    "/", "/rejects", "/review", "/strips", "/strips?on_hold=1", "/decisions", "/disputes",
    "/lots", "/lot?lot=bench", "/batches", "/approvals", "/alarms", "/audit", "/audit?action=sign", "/recipes",
    "/setup",
)  # fmt: skip

Timing = tuple[str, list[float]]


def run() -> None:
    sys.setswitchinterval(TIME_SLICE_S)  # as in a station
    with tempfile.TemporaryDirectory() as scratch:
        recipes = teach_all(Path(scratch))
        columns = [dict(_visit(Path(scratch) / str(sizes[0]), recipes, *sizes)) for sizes in HISTORIES]
    headings = [f"{batches * PARTS_A_BATCH:,} capsules before,\n{orders:,} orders" for batches, orders in HISTORIES]
    table = Table(
        "Console (simulated parts)", *headings, caption="In ms: the first request, and the median of repeats."
    )
    for name in columns[0]:
        table.add_row(name, *(_in_words(*column[name]) for column in columns))
    Console().print(table)


def _in_words(first_ms: float, *later_ms: float) -> str:
    return f"{first_ms:.0f}" + (f", {statistics.median(later_ms):.1f}" if later_ms else "")


def _visit(folder: Path, recipes: dict[str, Recipe], batches: int, orders: int) -> Iterator[Timing]:
    with closing(History(folder / "data")) as past:
        for _ in range(batches):
            past.run_batch()
        past.records.batches.end("operator")
        past.records.runs.end()
    settings = _station_settings()
    (folder / "station.toml").write_text(f"{settings}[console]\nport = {(port := spare_port())}\ndemo = true", "utf-8")
    file, url = folder / "station.toml", f"http://{LOOPBACK}:{port}"
    yield _command("Start and stop the station", "edge", "run", file, "--seconds", "0")
    with ExitStack() as stack:
        line = stack.enter_context(line_for(read_safe_config(file)))
        station = stack.enter_context(open_station(line.config))
        stack.enter_context(serve_console(station, Setup(station)))
        browser = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=600))

        def timed(path: str, upload: bytes | None = None) -> list[float]:
            times_ms = []
            for _ in range(1 if upload else 1 + REPEATS):
                began = time.perf_counter()
                browser.request("POST" if upload else "GET", path, content=upload).raise_for_status()
                times_ms.append((time.perf_counter() - began) * 1000)
            return times_ms

        for name, recipe in recipes.items():
            write_whole(saved := folder / f"{name}.recipe", recipe.to_bytes())
            yield _command(f"deploy {name}", "tools", "deploy", saved, "--to", url, "--user", "demo")
            reject = _run_until_a_reject(station)
            station.end_batch(STATION_USER)
            item = next(iter(reject.order or {}), "")
            yield f"Marked picture, {name}", timed(f"/api/parts/{reject.part}/found.jpg")
            yield f"Expected picture, {name}", timed(f"/api/parts/{reject.part}/expected.jpg?item={item}")
            yield f"Report, {name}", timed(f"/api/batches/{reject.batch}/report.html")
        rows = "".join(f"X{pouch},{item:06},1\n" for pouch in range(orders) for item in range(3))
        yield "Lot record, all earlier batches", timed("/api/lot/report.html?lot=lot")
        yield "Upload orders", timed("/api/orders?file=orders.csv", f"pouch,item,quantity\n{rows}".encode())
        yield "/strips/N", timed(f"/strips/{station.records.strips.page(limit=1)[0].id}")
        yield from ((page, timed(page)) for page in PAGES)
        batch, pulled = str(reject.batch), folder / "pulled"
        yield _command("pull --batch", "tools", "pull", pulled, "--batch", batch, "--from", url, "--user", "demo")
        yield _command("rollback", "tools", "rollback", "--on", url, "--user", "demo")
        yield _command("report", "edge", "report", file, "--out", folder / "report.html")
        yield _command("captures", "edge", "captures", file, "--batch", batch, "--out", folder / "captures")
        yield _command("verify", "edge", "verify", file)
        yield _command("backup", "edge", "backup", file, folder / "backup.zip")
    yield _command("restore", "edge", "restore", file, folder / "backup.zip")


def _station_settings() -> str:
    return files("tools.demo").joinpath("station.toml").read_text("utf-8")


def _command(name: str, package: str, *arguments: str | Path) -> Timing:
    return name, [1000 * measure(package, *arguments).seconds]


def _run_until_a_reject(station: Station) -> StoredPart:
    """One with a picture, and a verdict of the model's."""
    station.start_batch("bench", STATION_USER)
    batch = station.records.batches.current()
    assert batch
    while True:
        station.do_housekeeping()
        for reject in station.records.stored.rejects(batch=batch.id):
            if reject.files and reject.score:
                return reject
        if station.alarms.faults:
            station.clear_alarms(STATION_USER)
        time.sleep(0.1)
