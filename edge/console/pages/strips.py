"""Orders and their strips: what holds each, and the pouches that never came."""

from typing import Literal

from starlette.responses import Response

from edge.access.roles import PHARMACISTS
from edge.console.web import NotFound, Number, Routes, Visit, done
from edge.orders.book import DISPUTED, State
from edge.orders.strips import HOLDING
from edge.orders.table import MAX_BYTES

routes = Routes()


@routes.get("/strips")
def strips_page(visit: Visit, before: Number | None = None, on_hold: bool = False) -> Response:
    strips, folder = visit.records.strips, visit.station.order_folder
    return visit.page(
        "strips.html",
        strips=strips.page(before, on_hold=on_hold),
        on_hold=on_hold,
        held=strips.held(),
        disputed=bool(strips.disputes(limit=1)),
        refusals=folder.refusals if folder else [],
        upload_bytes=MAX_BYTES,
    )


@routes.get("/strips/{number}")
def strip_page(visit: Visit, number: Number, state: State | None = None, after: Number | None = None) -> Response:
    if (strip := visit.records.strips.get(number)) is None:
        raise NotFound("There is no such strip. Choose one under Strips.")
    state = state or next((each for each in (*HOLDING, *strip.pouches) if each in strip.pouches), "waiting")
    return visit.page(
        "strip.html",
        strip=strip,
        state=state,
        pouches=visit.records.strips.pouches(number, state, after),
        disputed=any(each in strip.pouches for each in DISPUTED),
        names=_item_names(visit),
    )


@routes.get("/disputes", PHARMACISTS)
def disputes_page(visit: Visit) -> Response:
    return visit.page("disputes.html", disputes=visit.records.strips.disputes(), names=_item_names(visit))


@routes.post("/api/orders", PHARMACISTS, upload_bytes=MAX_BYTES)
def upload_orders(visit: Visit, file: str) -> Response:
    strip = visit.records.orders.add(visit.upload, file, visit.user.name)
    return done(f"{file} is now strip {strip}.", strip=strip, next=f"/strips/{strip}")


@routes.post("/api/orders/{order}/decide", PHARMACISTS)
def decide_unseen(
    visit: Visit, order: Number, pouch: str, decision: Literal["accept", "discard"], why: str = ""
) -> Response:
    changed = visit.records.strips.decide_unseen(order, pouch, decision, visit.user.name, why)
    return done(f"Pouch {pouch} is {decision}ed.", changed=changed)


@routes.post("/api/orders/{order}/settle", PHARMACISTS)
def settle(visit: Visit, order: Number, pouch: str, keep: Literal["newer", "earlier"], why: str = "") -> Response:
    changed = visit.records.strips.settle(order, pouch, keep, visit.user.name, why)
    return done(f"Pouch {pouch} has its {keep} order." if changed else "This was settled already.", changed=changed)


@routes.post("/api/strips/{strip}/settle", PHARMACISTS)
def settle_strip(visit: Visit, strip: Number, keep: Literal["newer", "earlier"], why: str = "") -> Response:
    visit.records.strips.settle_strip(strip, keep, visit.user.name, why)
    return done(f"The disputed pouches have their {keep} orders.")


def _item_names(visit: Visit) -> dict[str, str]:
    manifest = visit.station.manifest
    return manifest.item_names if manifest else {}
