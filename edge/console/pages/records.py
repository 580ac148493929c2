"""Batches with their parts and reports, and past alarms."""

from starlette.responses import Response

from edge.console.answers import Limit, Page, page_of
from edge.console.web import Number, Routes, Visit, download, printable_report
from edge.quality.lot_record import CountedBatch
from edge.records.batches import Batch
from edge.records.database import PAGE
from edge.records.listings import PartSummary, find_batches, part_summaries
from edge.reports.batch_report import batch_report
from edge.reports.export import batch_csv

routes = Routes()


@routes.get("/batches")
def batches_page(visit: Visit, before: Number | None = None, lot: str = "") -> Response:
    batches = find_batches(visit.records.database, lot.strip(), before)
    return visit.page("batches.html", batches=[counted(visit, batch) for batch in batches], lot=lot)


@routes.get("/batches/{batch}")
def batch_page(visit: Visit, batch: str) -> Response:
    """The report in a frame, because a touch screen has no way back from a page without the console's own."""
    decisions = sum(visit.records.reviews.decisions_in(batch).values())
    return visit.page("batch.html", batch=visit.records.batches.get(batch), decisions=decisions)


@routes.get("/alarms")
def alarms_page(visit: Visit, before: Number | None = None) -> Response:
    return visit.page("alarms.html", alarms=visit.records.alarms.page(before))


@routes.get("/api/batches")
def list_batches(visit: Visit, before: Number | None = None, limit: Limit = PAGE, lot: str = "") -> Page[CountedBatch]:
    found = visit.records.batches.page(before, limit + 1, visit.records.batches.spelling_of(lot))
    batches = [counted(visit, batch) for batch in found]
    return page_of(batches, limit, lambda batch: batch.number)


@routes.get("/api/batches/{batch}")
def get_batch(visit: Visit, batch: str) -> CountedBatch:
    """By its `id`. Ask again to follow its counts."""
    return counted(visit, visit.records.batches.get(batch))


@routes.get("/api/batches/{batch}/report.html")
def batch_report_to_print(visit: Visit, batch: str) -> Response:
    return printable_report(batch_report(visit.records, batch))


@routes.get("/api/batches/{batch}/report.csv")
def batch_report_as_csv(visit: Visit, batch: str) -> Response:
    return download(f"batch-{batch}.csv", batch_csv(visit.records, batch))


@routes.get("/api/parts")
def list_parts(
    visit: Visit, before: Number | None = None, limit: Limit = PAGE, batch: str = "", rejects_only: bool = False
) -> Page[PartSummary]:
    """The parts that have a row of their own: rejects, pouches, challenge parts and sampled passes."""
    parts = part_summaries(visit.records.database, before, limit + 1, batch, rejects_only)
    return page_of(parts, limit, lambda part: part.id)


def counted(visit: Visit, batch: Batch) -> CountedBatch:
    return CountedBatch(**dict(batch), counts=visit.records.parts.totals(batch.id).batch)
