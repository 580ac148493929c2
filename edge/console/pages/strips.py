"""Orders files and their strips: what holds each, its disputes, and its results."""

from typing import Annotated, Literal

from fastapi import Query
from starlette.responses import Response

from edge.access.roles import PHARMACISTS, PHARMACY
from edge.console.answers import Limit, Page, page_of
from edge.console.pouches import for_user, item_names, unnamed
from edge.console.rendering import counted
from edge.console.web import NotFound, Number, Routes, Visit, done, download
from edge.orders.disputes import Dispute, Keep
from edge.orders.files import OrderFile
from edge.orders.pouch import HOLDING, STATE_WORDS, Pouch, State
from edge.orders.results import name_of
from edge.orders.strips import Strip
from edge.orders.table import MAX_BYTES
from edge.orders.unknown_items import unknown_items
from edge.records.database import PAGE
from models.refusal import Refusal

routes = Routes()


@routes.get("/strips")
def strips_page(visit: Visit, before: Number | None = None, on_hold: bool = False) -> Response:
    records, folder = visit.records, visit.station.order_folder
    return visit.page(
        "strips.html",
        strips=unnamed(visit, records.strips.page(before, on_hold=on_hold)),
        on_hold=on_hold,
        held=records.strips.held(),
        disputes=records.disputes.count(),
        refusals=folder.refusals if folder else [],
        unknown=_unknown_items(visit, None),
        upload_bytes=MAX_BYTES,
    )


@routes.get("/strips/{number}")
def strip_page(
    visit: Visit, number: Number, state: State | Literal["all"] | None = None, after: Number | None = None
) -> Response:
    records = visit.records
    with records.database.snapshot():
        found = _strip(visit, number)
        if state != "all" and state not in found.pouches:  # as when its last pouch has just been decided
            state, after = (
                next((each for each in STATE_WORDS if each in HOLDING and each in found.pouches), "all"),
                None,
            )
        return visit.page(
            "strip.html",
            strip=found,
            state=state,
            pouches=for_user(visit, records.strips.pouches(number, None if state == "all" else state, after)),
            disputes=records.disputes.count(number),
            files=unnamed(visit, records.orders.files.affecting(number)),
            unknown=_unknown_items(visit, number),
            names=item_names(visit),
        )


@routes.get("/orders")
def files_page(visit: Visit, before: Number | None = None) -> Response:
    return visit.page("order_files.html", files=unnamed(visit, visit.records.orders.files.page(before)))


@routes.get("/disputes", PHARMACISTS)
def disputes_page(visit: Visit, after: Number | None = None, pouch: str | None = None) -> Response:
    records = visit.records
    with records.database.snapshot():
        page = records.disputes.page(after, pouch=pouch) or records.disputes.page()
        numbers = {side.strip or 0 for dispute in page for side in (dispute.earlier, dispute.newer)}
        strips = {number: records.strips.get(number) for number in numbers}
        return visit.page(
            "disputes.html", disputes=page, count=records.disputes.count(), strips=strips, names=item_names(visit)
        )


@routes.get("/api/strips")
def strips(visit: Visit, before: Number | None = None, limit: Limit = PAGE, on_hold: bool = False) -> Page[Strip]:
    return page_of(unnamed(visit, visit.records.strips.page(before, limit + 1, on_hold)), limit, lambda each: each.id)


@routes.get("/api/strips/{number}")
def strip(visit: Visit, number: Number) -> Strip:
    return _strip(visit, number)


@routes.get("/api/strips/{number}/pouches")
def pouches(
    visit: Visit, number: Number, state: State | None = None, after: Number | None = None, limit: Limit = PAGE
) -> Page[Pouch]:
    found = visit.records.strips.pouches(_strip(visit, number).id, state, after, limit + 1)
    return page_of(for_user(visit, found), limit, lambda pouch: pouch.place or 0)


@routes.get("/api/strips/{number}/results.csv")
def results(visit: Visit, number: Number) -> Response:
    """The same as the strip's results file, as it would be now."""
    return download(name_of(_strip(visit, number)), [visit.records.pharmacy.results.as_csv(number).decode()])


@routes.get("/api/orders")
def order_files(visit: Visit, before: Number | None = None, limit: Limit = PAGE) -> Page[OrderFile]:
    """Each orders file, with what it changed."""
    return page_of(unnamed(visit, visit.records.orders.files.page(before, limit + 1)), limit, lambda file: file.id)


@routes.get("/api/disputes", PHARMACISTS)
def disputes(visit: Visit, after: Number | None = None, limit: Limit = PAGE) -> Page[Dispute]:
    return page_of(visit.records.disputes.page(after, limit + 1), limit, lambda dispute: dispute.id)


@routes.post("/api/orders", PHARMACISTS, upload_bytes=MAX_BYTES)
def upload_orders(visit: Visit, file: str) -> Response:
    """`strip` is the file's own, or if it has no new orders, the first that it changed."""
    taken = visit.records.orders.add(visit.upload, file, visit.user.name)
    number = taken.strip or next((each.strip for each in taken.effects if visit.records.strips.get(each.strip)), None)
    message = f"{file} is taken. {taken.summary} {_unknown_items(visit, number)}".strip()
    return done(message, strip=number, file=taken, next=f"/strips/{number}" if number else "/orders")


@routes.post("/api/strips/{number}/decide", PHARMACISTS)
def decide_several(
    visit: Visit,
    number: Number,
    decision: Literal["accept", "discard"],
    revisions: Annotated[list[Number], Query(max_length=PAGE)] = [],  # noqa: B006  FastAPI copies it
    why: str = "",
) -> Response:
    """Pouches that were never seen, or did not come back from repair. All are decided, or none."""
    records = visit.records
    if not revisions:
        raise Refusal("No pouch is ticked. Tick those that you have checked.")
    with records.database.transaction():
        for revision in revisions:
            if not (pouch := records.pharmacy.fates.of_event(revision)) or pouch.strip != number:
                raise NotFound("That is no pouch of this strip. Look at it again.")
            try:
                records.reviews.decide(revision, decision, visit.user.name, why)
            except Refusal as refusal:
                raise Refusal(f"Nothing was decided. Pouch {pouch.pouch}: {refusal}") from refusal
    return done(f"{counted(len(revisions), 'pouch', 'pouches')} {decision}ed.")


@routes.post("/api/strips/{number}/leave", PHARMACY)
def leave(visit: Visit, number: Number) -> Response:
    """Note that a released strip has left the pharmacy. Its decisions are then final."""
    with visit.records.database.transaction():
        visit.require_unchanged("A pouch of this strip", _strip(visit, number).pouches)
        changed = visit.records.strips.leave(number, visit.user.name)
    return done(f"Strip {number} has left.", changed=changed, strip=_strip(visit, number))


@routes.post("/api/orders/{revision}/settle", PHARMACISTS)
def settle(visit: Visit, revision: Number, pouch: str, keep: Keep, why: str = "") -> Response:
    changed = visit.records.disputes.settle(revision, pouch, keep, visit.user.name, why)
    return done(f"Pouch {pouch} has its {keep} order.", changed=changed)


@routes.post("/api/strips/{number}/settle", PHARMACISTS)
def settle_strip(visit: Visit, number: Number, keep: Keep, why: str = "") -> Response:
    """With "newer", the strip's own orders stand."""
    visit.require_unchanged("This strip's list of disputes", visit.records.disputes.count(number))
    settled = visit.records.disputes.settle_strip(number, keep, visit.user.name, why)
    return done(f"{counted(settled, 'dispute')} settled.", settled=settled)


def _strip(visit: Visit, number: int) -> Strip:
    if (found := visit.records.strips.get(number)) is None:
        raise NotFound("There is no such strip. Choose one under Strips.")
    return unnamed(visit, [found])[0]


def _unknown_items(visit: Visit, number: int | None) -> str:
    return unknown_items(visit.records.orders.items_on_order(number), visit.station.orderable)
