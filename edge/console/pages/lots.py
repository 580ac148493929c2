"""Lots: each one's record, and its release or hold by QA."""

from typing import Literal

from pydantic import Field
from starlette.responses import Response

from edge.access.roles import QUALITY
from edge.console.answers import Done, Limit, Page, page_of
from edge.console.web import NotFound, Number, Routes, Visit, download, printable_report
from edge.quality.lot_exceptions import LotException, exceptions_of
from edge.quality.lot_record import LotRecord, read_lot_record
from edge.quality.lot_report import STATUS_WORDS, lot_csv, lot_report
from edge.quality.lots import LotSummary, lots_page, read_lot, summary_of
from edge.quality.release import sign_lot
from edge.records.database import PAGE
from edge.records.signatures import STATEMENTS, Signature

routes = Routes()


class LotWithExceptions(LotRecord):
    exceptions: list[LotException] = Field(description="What QA must look at before release, gravest first.")


class Signed(Done):
    signature: Signature


@routes.get("/lots")
def lots(visit: Visit, before: Number | None = None, find: str = "") -> Response:
    found = lots_page(visit.records, before, find=find.strip())
    return visit.page("lots.html", lots=found, find=find, words=STATUS_WORDS)


@routes.get("/lot")
def lot_page(visit: Visit, lot: str) -> Response:
    summary = summary_of(visit.records, read_lot(visit.records, _known(visit, lot)))
    shown_hash = visit.console.signing.lot_hash(summary)
    return visit.page("lot.html", lot=summary, hash=shown_hash, words=STATUS_WORDS, statements=STATEMENTS)


@routes.get("/api/lots")
def list_lots(visit: Visit, before: Number | None = None, limit: Limit = PAGE, find: str = "") -> Page[LotSummary]:
    """`find` is any part of a lot number."""
    return page_of(lots_page(visit.records, before, limit + 1, find), limit, lambda lot: lot.number)


@routes.get("/api/lot")
def lot_record(visit: Visit, lot: str) -> LotWithExceptions:
    """The lot's whole record. Its number is a field, not part of the path, because it may hold any character."""
    record = read_lot_record(visit.records, _known(visit, lot))
    return LotWithExceptions(**dict(record), exceptions=exceptions_of(record))


@routes.get("/api/lot/report.html")
def lot_record_to_print(visit: Visit, lot: str) -> Response:
    return printable_report(lot_report(visit.records, read_lot_record(visit.records, _known(visit, lot))))


@routes.get("/api/lot/report.csv")
def lot_record_as_csv(visit: Visit, lot: str) -> Response:
    return download(f"lot-{lot}.csv", lot_csv(visit.records, read_lot_record(visit.records, _known(visit, lot))))


@routes.post("/api/lot/sign", QUALITY)
def release_or_hold_lot(
    visit: Visit, lot: str, decision: Literal["release", "hold"], hash: str, password: str = "", why: str = ""
) -> Signed:
    """`hash` is that of the record which was reviewed."""
    visit.confirm_password(password)
    visit.console.signing.clear()
    signature = sign_lot(visit.records, _known(visit, lot), decision, visit.user.name, hash, why)
    return Signed(message=f"Lot {lot} is {'released' if decision == 'release' else 'on hold'}.", signature=signature)


def _known(visit: Visit, lot: str) -> str:
    if not (lot := visit.records.batches.spelling_of(lot)) or not visit.records.batches.page(limit=1, lot=lot):
        raise NotFound(f"There is no lot {lot!r}. Choose one under Records.")
    return lot
