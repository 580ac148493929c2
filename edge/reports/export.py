"""Records for other programs: CSV tables, and captures laid out for evaluating and teaching."""

import csv
import io
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, islice
from pathlib import Path

from edge.contracts.formulas import guarded
from edge.orders.pouch import Event, Pouch
from edge.records import clock
from edge.records.audit import Entry
from edge.records.challenges import Challenge
from edge.records.stored_parts import StoredPart, order_json
from edge.reports.batch_record import BatchRecord, read_batch_record
from edge.storage.store import Records
from models.verdict import Order

BATCH_COLUMNS = (
    "batch", "lot", "record", "name", "parts", "time_utc", "clock_synchronised", "until_utc", "mode", "result",
    "reasons", "score", "recipe_version", "pouch", "order", "user", "note",
)  # fmt: skip
AUDIT_COLUMNS = ("entry", "time_utc", "clock_synchronised", "user", "action", "old", "new", "why", "hash")
ROWS_AT_ONCE = 500
OTHER_VIEWS = ".other-views"  # of a reject, which show no defect: hidden, so that `evaluate` counts them as no miss

Cells = dict[str, object]


def batch_csv(records: Records, identity: str) -> Iterator[str]:
    return batch_table(batch_rows(records, read_batch_record(records, identity)))


def batch_table(rows: Iterable[Cells]) -> Iterator[str]:
    """One table, whose `record` column says what each row is."""
    return csv_table(BATCH_COLUMNS, (list(map(row.get, BATCH_COLUMNS)) for row in rows))


def batch_rows(records: Records, record: BatchRecord) -> Iterator[Cells]:
    batch = record.batch
    entries = map(audit_cells, records.audit.entries(batch.first_entry, batch.last_entry))
    rows = chain(_summary(record), _events(record), _parts(records, batch.id), entries)
    return ({"batch": batch.id, "lot": batch.lot} | row for row in rows)


def audit_cells(entry: Entry) -> Cells:
    cells: Cells = {"record": "audit", "name": entry.action, "user": entry.user, "result": entry.new}
    return cells | {"reasons": entry.why, "note": entry.old} | time_cells(entry.at, entry.synchronised)


def challenge_cells(test: Challenge) -> Cells:
    return {
        "record": "challenge",
        "name": test.id,
        "parts": test.seen,
        "result": test.result,
        "user": test.user,
        "note": f"{test.expected} expected, {test.caught} caught",
    } | time_cells(test.started, test.synchronised, test.ended)


def audit_csv(entries: Iterable[Entry]) -> Iterator[str]:
    return csv_table(AUDIT_COLUMNS, ([value for _, value in entry] for entry in entries))


def capture_layout(records: Records, identity: str) -> tuple[dict[str, Path], str]:
    """A batch's files by their new names, passes under `good` and rejects under a reason, and their `orders.csv`."""
    files, orders = {}, dict[str, Order]()
    for part in records.stored.pictured(identity):
        for view, file in enumerate(part.files):
            files[f"{_folder_of(part, view)}/{part.part}-{view}{file.suffix}"] = file
            orders |= {} if part.order is None else {f"{part.part}-{view}": part.order}
    return files, orders_csv(orders)


def _folder_of(part: StoredPart, view: int) -> str:
    if part.fate == "passed":
        return "good"
    if defects := [each for each in (part.verdict.findings if part.verdict else ()) if each.severity]:
        return next((each.reason for each in defects if each.view == view), OTHER_VIEWS)
    return next(iter((part.verdict.reasons if part.verdict else ()) or part.reasons), part.fate)


def orders_csv(orders: Mapping[str, Order]) -> str:
    rows = [(pouch, *line) for pouch, order in orders.items() for line in (order or {"": 0}).items()]
    return csv_text(("pouch", "item", "quantity"), rows)


def csv_text(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Nothing, if there are no rows."""
    return "".join(csv_table(columns, rows)) if rows else ""


def export_captures(records: Records, identity: str, folder: Path) -> int:
    """Returns the number of captures copied."""
    files, orders = capture_layout(records, identity)
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # the station has just dropped it
            shutil.copyfile(file, folder / name)
    if orders:
        (folder / "orders.csv").write_bytes(orders.encode())
    return sum((folder / name).exists() for name in files)


def _summary(record: BatchRecord) -> Iterator[Cells]:
    batch = record.batch
    yield {
        "record": "batch",
        "name": batch.recipe_name,
        "recipe_version": batch.recipe_version,
        "result": "reconciled" if record.reconciled else "not reconciled",
        "user": batch.user,
        "note": record.audit.problem,
    } | time_cells(batch.started, batch.synchronised, batch.ended)
    for mode, counts in record.totals:
        if counts.seen or mode == "batch":
            figures = counts.model_dump(exclude={"reasons", "severities"})
            for kind, numbers in (("count", figures), ("severity", counts.severities), ("reason", counts.reasons)):
                yield from ({"record": kind, "mode": mode, "name": name, "parts": n} for name, n in numbers.items())
    for stretch in record.stretches:
        name = f"{stretch.first_part} to {stretch.last_part}"
        yield {"record": "recipe", "name": name, "parts": stretch.parts, "recipe_version": stretch.recipe}


def _events(record: BatchRecord) -> Iterator[Cells]:
    for gap in record.gaps:
        when = time_cells(gap.since, gap.synchronised, gap.until)
        yield {"record": "gap", "name": gap.after_part, "parts": gap.unknown} | when
    for alarm in record.alarms:
        when = time_cells(alarm.since, alarm.synchronised, alarm.until)
        yield {"record": "alarm", "name": alarm.code, "user": alarm.user, "note": alarm.why} | when
    yield from map(challenge_cells, record.challenges)


def _parts(records: Records, identity: str) -> Iterator[Cells]:
    for part in records.stored.columns_of_batch(identity):
        yield {
            "record": "part",
            "name": part["part"],
            "time_utc": part["at"],
            "clock_synchronised": bool(part["synchronised"]),
            "result": part["fate"],
            "reasons": " ".join(json.loads(part["reasons"])),
            "recipe_version": part["recipe"],
        } | {column: part[column] for column in ("mode", "score", "pouch", "order")}
    for decision in records.reviews.of_batch(identity):
        yield {"record": "review", "name": decision.part, "result": decision.kind, "reasons": decision.faults} | {
            **time_cells(decision.at, decision.synchronised),
            **_pouch_cells(decision),
            "user": decision.user,
            "note": decision.why,
        }
    for pouch in records.reviews.pouches_of_batch(identity):
        cells = _pouch_cells(pouch) | {"name": pouch.part}
        if pouch.state == "review":
            yield cells | {"record": "review", "result": "awaited", "reasons": pouch.cause}
        yield cells | {"record": "pouch", "result": pouch.state, "reasons": pouch.faults}


def _pouch_cells(pouch: Pouch | Event) -> Cells:
    return {"pouch": pouch.pouch, "order": None if pouch.items is None else order_json(pouch.items)}


def time_cells(at: datetime, synchronised: bool, until: datetime | None = None) -> Cells:
    return {"time_utc": at, "clock_synchronised": synchronised, "until_utc": until}


def csv_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield "\ufeff"  # without it, Excel does not read UTF-8
    remaining = chain([columns], rows)
    while some := list(islice(remaining, ROWS_AT_ONCE)):
        text = io.StringIO()
        csv.writer(text).writerows([_cell(value) for value in row] for row in some)
        yield text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return guarded(value)
    return clock.stamp(value) if isinstance(value, datetime) else value
