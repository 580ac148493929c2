"""Finding pouches, as a complaint or a recall needs, and one pouch's history."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Annotated, TypeAlias

from fastapi import Depends
from starlette.responses import Response

from edge.access.roles import PHARMACY
from edge.console.answers import Limit, Page, page_of
from edge.console.guards import Forbidden
from edge.console.pages.parts import show
from edge.console.pouches import find_scanned, for_user, item_names, show_pouch
from edge.console.web import NotFound, Number, Routes, Visit, download
from edge.orders.pouch import Event, Pouch
from edge.orders.search import Query
from edge.records.database import PAGE, STREAMED, Row
from edge.reports.export import csv_table

routes = Routes()

CSV_COLUMNS = ("pouch", "state", "strip", "patient", "ward", "dose_time", "item", "quantity", "lot")

Asked: TypeAlias = Annotated[Query, Depends()]


class PouchRecord(Row):
    pouch: Pouch
    history: list[Event]


@routes.get("/pouches")
def find_page(visit: Visit, query: Asked, before: Number | None = None) -> Response:
    asked = {name: text for name, text in asdict(query).items() if text.strip()}
    found = _find(visit, query, before)
    if not found and set(asked) == {"pouch"} and not before:
        found = for_user(visit, find_scanned(visit, query.pouch))
    return visit.page("pouches.html", asked=asked, pouches=found, names=item_names(visit))


@routes.get("/pouches/{identity}")
def pouch_page(visit: Visit, identity: Number) -> Response:
    records = visit.records
    with records.database.snapshot():
        shown = show_pouch(visit, pouch := _pouch(visit, identity))
        parts = (records.stored.get(event.part or "") for event in shown.history if event.kind == "scanned")
        scans = {part.part: show(visit, part, part.order, None) for part in parts if part}
        others = [each for each in records.pharmacy.fates.of_number(pouch.pouch or "") if each.id != identity]
    return visit.page("pouch.html", shown=shown, scans=scans, others=others)


@routes.get("/api/pouches")
def find(visit: Visit, query: Asked, before: Number | None = None, limit: Limit = PAGE) -> Page[Pouch]:
    """Patients, wards and dose times need a pharmacy role."""
    return page_of(_find(visit, query, before, limit + 1), limit, lambda pouch: pouch.id)


@routes.get("/api/pouches.csv", PHARMACY)
def find_all(visit: Visit, query: Asked) -> Response:
    """Every pouch that the search finds, as for a recall."""
    return download("pouches.csv", csv_table(CSV_COLUMNS, _rows(visit, query)))


@routes.get("/api/pouches/{identity}")
def pouch_record(visit: Visit, identity: Number) -> PouchRecord:
    with visit.records.database.snapshot():
        [pouch] = for_user(visit, [_pouch(visit, identity)])
        return PouchRecord.model_construct(pouch=pouch, history=visit.records.pharmacy.fates.history(identity))


def _pouch(visit: Visit, identity: int) -> Pouch:
    """A pouch that came before its order keeps its address."""
    fates = visit.records.pharmacy.fates
    if pouch := fates.get(identity) or fates.of_event(identity):
        return pouch
    raise NotFound("There is no such pouch. Search for it under Find.")


def _find(visit: Visit, query: Query, before: int | None, limit: int = PAGE) -> list[Pouch]:
    if replace(query, pouch="", lot="") != Query() and not visit.user.may(PHARMACY):
        raise Forbidden("Only pharmacists and technicians can search by patient, ward or dose time. Log in as one.")
    return for_user(visit, visit.records.pharmacy.search.find(query, before, limit))


def _rows(visit: Visit, query: Query) -> Iterator[tuple[object, ...]]:
    before = None
    while pouches := _find(visit, query, before, STREAMED):
        before = pouches[-1].id
        for each in pouches:
            about = each.pouch, each.state, each.strip, each.patient, each.ward, each.dose_time
            for item, quantity in (each.items or {"": 0}).items():
                yield *about, item, f"{quantity:g}", each.lots.get(item)
