"""The lot record as one printable HTML file, and as one CSV table."""

from collections.abc import Iterator
from itertools import chain, islice

from edge.quality.lot_exceptions import exceptions_of
from edge.quality.lot_record import LotRecord
from edge.records.settings import shown
from edge.reports.batch_record import minutes_of, read_batch_record
from edge.reports.batch_report import MOST_PICTURES, marked_pictures
from edge.reports.export import Cells, audit_cells, batch_rows, batch_table, challenge_cells, time_cells
from edge.reports.paper import render_report
from edge.reports.trend import bars
from edge.storage.store import Records

MOST_ROWS = 2000  # of each list; the CSV has them all
STATUS_WORDS = {
    "running": "Running",
    "awaiting": "Awaits QA",
    "released": "Released",
    "held": "On hold",
    "reopened": "Changed since release",
}


def lot_report(records: Records, record: LotRecord) -> str:
    each_batch = max(1, MOST_PICTURES // len(record.batches))
    examples = chain.from_iterable(records.stored.examples(batch, each_batch) for batch in record.batches)
    return render_report(
        "lot.html",
        MOST_ROWS,
        record=record,
        status=STATUS_WORDS[record.status],
        exceptions=exceptions_of(record),
        settings={key: shown(value) for key, value in record.settings.items() if value not in (None, [])},
        bars=bars([minute for batch in record.batches for minute in minutes_of(records, batch)]),
        pictures=list(marked_pictures(records, list(islice(examples, MOST_PICTURES)))),
    )


def lot_csv(records: Records, record: LotRecord) -> Iterator[str]:
    """The columns of a batch's CSV. The lot's own rows come first, and have no batch."""
    own = ({"lot": record.lot} | row for row in chain(_heading(record), _conditions(record), _events(record)))
    of_batches = (
        row
        for batch in record.batches
        for row in batch_rows(records, read_batch_record(records, batch))
        if row["record"] not in ("challenge", "audit")  # the lot's rows have these, and more
    )
    return batch_table(chain(own, of_batches))


def _heading(record: LotRecord) -> Iterator[Cells]:
    lot: Cells = {"record": "lot", "name": record.station, "parts": record.counts.seen, "result": record.status}
    yield lot | {"note": record.hash} | time_cells(record.started, record.synchronised, record.ended)
    for exception in exceptions_of(record):
        yield {"record": "exception", "name": exception.code, "note": exception.text}
    for each in [*record.signatures, *(signature for use in record.recipes for signature in use.signatures)]:
        signed: Cells = {"record": "signature", "name": each.subject, "result": each.meaning, "user": each.user}
        yield signed | {"reasons": each.why, "note": each.hash} | time_cells(each.at, each.synchronised)
    for defects in record.classes:
        limit = "no limit" if defects.limit_percent is None else f"limit {defects.limit_percent:g}%"
        yield {
            "record": "class",
            "name": defects.severity,
            "parts": defects.parts,
            "result": "over limit" if defects.over_limit else "" if defects.limit_percent is None else "within limit",
            "note": f"{defects.percent:.3g}%, {limit}",
        }


def _conditions(record: LotRecord) -> Iterator[Cells]:
    for use in record.recipes:
        version: Cells = {"recipe_version": use.version}
        chosen = audit_cells(use.put_in_use) if use.put_in_use else {}
        yield chosen | version | {"record": "version", "name": use.name}
        for name, value in use.limits.items():
            yield {"record": "limit", "name": name, "result": value, **version}
    for batch in record.batch_details:
        yield {"record": "calibration", "batch": batch.id, "name": batch.calibration or "none"}
    for key, value in record.settings.items():
        yield {"record": "setting", "name": key, "result": shown(value)}


def _events(record: LotRecord) -> Iterator[Cells]:
    for test in record.challenge_tests:
        yield challenge_cells(test) | {"batch": test.batch, "mode": test.when, "reasons": " ".join(test.flags)}
    for each in record.overrides:
        yield {
            "record": "override",
            "name": each.what,
            "user": each.user,
            "reasons": each.why,
            **time_cells(each.at, each.synchronised),
        }
    yield from map(audit_cells, record.audit)
