"""A simulated pharmacy's records: the time of each search as they grow, and the disk that they need."""

import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

from edge.contracts.activity import Seen
from edge.contracts.outcome import CapturesSaved, NoOrder, Outcome, picture_stem
from edge.inspection.compact import POUCH_BYTES, write_pouch_picture
from edge.orders.parsing import OrderChange
from edge.orders.search import Query
from edge.records import clock
from hw.sim.pouches import Pharmacy
from models.verdict import Sighting, Verdict
from tools.bench.records import Figure, History, time_ms

POUCHES = 1_000_000
SCANNED = 2000  # of which the disk's use is measured
PHOTOGRAPHED = 10
POUCHES_A_DAY, DAYS = 20_000, 90
PATIENTS, PATIENTS_A_FILE, PATIENTS_A_WARD = 5000, 10, 50  # each has a week's doses packed once a week
DOSES = ("08:00", "12:00", "18:00", "22:00")
ITEMS, ITEMS_A_POUCH = 300, 4
BLOCK_BYTES = 4096
REPEATS = 15

SEARCHES = {
    "Pouch number": Query(pouch="00000077"),
    "Patient": Query(patient="given7 family7"),
    "Patient, day and time": Query(patient="family7", dose_time="2027-01-05 08:00"),
    "Ward": Query(ward="ward 0"),
    "Ward and day": Query(ward="ward 0", dose_time="2027-01-05"),
    "Time of day": Query(dose_time="08:00"),
    "Drug lot": Query(lot="L7-0"),
    "Drug lot and ward": Query(lot="L7-0", ward="ward 1"),
    "A name that nobody has": Query(patient="nobody"),
    "A patient in another ward": Query(patient="family7", ward="ward 1"),
    "Two wards, which share no pouch": Query(ward="1 2"),
}


def run() -> None:
    table = Table("Pharmacy (simulated history)", "Measured")
    with tempfile.TemporaryDirectory() as scratch:
        for figure in [*_disk(Path(scratch)), *_searches(Path(scratch))]:
            table.add_row(*figure)
    Console().print(table)


def _searches(folder: Path) -> Iterator[Figure]:
    with closing(History(folder / "short")) as short, closing(History(folder / "long")) as long:
        _order(short, POUCHES // 10)
        began_s = time.process_time()
        _order(long, POUCHES)
        yield f"Taking {POUCHES:,} orders in", f"{(time.process_time() - began_s) / POUCHES * 1e6:.0f} µs each"
        for name, query in SEARCHES.items():
            finds = [partial(line.records.pharmacy.search.find, query) for line in (short, long)]
            few, many = (
                min(times)
                for times in zip(
                    *([time_ms(find, time.process_time) for find in finds] for _ in range(REPEATS)), strict=True
                )
            )
            found = " and ".join(str(len(find())) for find in finds)
            figures = f"{few:.2f} ms, {many:.2f} ms ({many / few:.2f}x); {found} found"
            yield f"{name}: among {POUCHES // 10:,}, then {POUCHES:,}", figures


def _disk(folder: Path) -> Iterator[Figure]:
    pharmacy, rng = Pharmacy(px_per_mm=16), np.random.default_rng(0)
    captures = [pharmacy.specimen(rng, f"{number:08}").captures[0] for number in range(PHOTOGRAPHED)]
    began_s = time.process_time()
    files = [write_pouch_picture(folder / "pictures" / str(number), each) for number, each in enumerate(captures)]
    picture_ms = (time.process_time() - began_s) / PHOTOGRAPHED * 1000
    picture_bytes = sum(file.stat().st_size for file in files) / PHOTOGRAPHED
    yield (
        f"The picture of a {captures[0].nbytes / 1e6:.1f} MB pouch",
        f"{picture_bytes / 1000:.0f} kB, {picture_ms:.1f} ms",
    )
    with closing(History(folder / "scanned")) as line:
        size = partial(
            line.records.database.value, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        )
        empty, began_s = size(), time.process_time()
        for number in _order(line, SCANNED):
            _scan(line, number, rng)
        record_bytes, record_ms = (size() - empty) / SCANNED, (time.process_time() - began_s) / SCANNED * 1000
        budget = line.records.config.records.picture_budget_mb * 1e6
    yield "A pouch's order, scan and history", f"{record_bytes / 1000:.1f} kB, {record_ms:.1f} ms"
    for name, picture in (
        ("these pictures", picture_bytes + BLOCK_BYTES / 2),
        ("the largest", POUCH_BYTES + BLOCK_BYTES),
    ):
        total = POUCHES_A_DAY * (DAYS + 1) * (picture + record_bytes) + budget
        yield f"{POUCHES_A_DAY:,} a day for {DAYS} days, with {name}", f"{total / 1e9:.0f} GB"


def _order(line: History, pouches: int) -> list[str]:
    chance, numbers = random.Random(0), [f"{number:08}" for number in range(pouches)]
    drugs = [[chance.sample(range(ITEMS), ITEMS_A_POUCH) for _ in DOSES] for _ in range(PATIENTS)]
    a_strip = 7 * len(DOSES)
    for first in range(0, pouches, a_strip * PATIENTS_A_FILE):
        changes = {}
        for number in range(first, min(first + a_strip * PATIENTS_A_FILE, pouches)):
            week, patient = divmod(number // a_strip, PATIENTS)
            day, dose = divmod(number % a_strip, len(DOSES))
            changes[numbers[number]] = OrderChange(
                "new",
                {f"{item:06}": 1 for item in drugs[patient][dose]},
                f"Family{patient}, Given{patient % 200}",
                f"Ward {patient // PATIENTS_A_WARD}",
                f"{date(2027, 1, 4) + timedelta(7 * week + day)} {DOSES[dose]}",
                {f"{item:06}": f"L{item}-{week // 2}" for item in drugs[patient][dose]},
            )
        with line.records.database.transaction():
            line.records.orders.files.take(changes, "orders.csv", "pharmacist")
    return numbers


def _scan(line: History, number: str, rng: np.random.Generator) -> None:
    records, part = line.records, f"0123456789ab-{int(number) + 1}"
    order = records.orders.claim(number, part)
    assert not isinstance(order, NoOrder)
    outlines = (tuple(map(tuple, rng.integers(1000, size=(24, 2)).tolist())) for _ in order)
    verdict = Verdict(0.4, sightings=tuple(map(Sighting, order, order.values(), outlines)))
    picture = Path(f"{picture_stem(records.captures.folder, part, 'pouch')}-0.jpg")
    picture.parent.mkdir(parents=True, exist_ok=True)
    picture.touch()
    outcome = Outcome(part, line.activity, clock.now(), "passed", (), verdict, 5, number, order)
    records.parts.record([Seen(part, line.activity), outcome, CapturesSaved(part, (picture,), "pouch", True)])
