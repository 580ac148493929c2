"""The queue of pouches that the station would not pass, and the decisions on them."""

from urllib.parse import urlencode

from starlette.responses import RedirectResponse, Response

from edge.access.roles import PHARMACISTS, PHARMACY
from edge.console.answers import Limit, Page, page_of
from edge.console.pouches import ShownPouch, find_scanned, for_user, show_pouch
from edge.console.web import Number, Routes, Visit, done
from edge.orders.fates import PouchChanged
from edge.orders.pouch import Decision, Event, Pouch
from edge.records.database import PAGE

routes = Routes()

QUEUE_SHOWN = 12
DONE = {
    "accept": "is accepted",
    "repair": "is to be repaired, and scanned again",
    "discard": "is to be discarded",
    "duplicate": "keeps its state. Take the second pouch out",
}


@routes.get("/review", PHARMACY)
def review_page(
    visit: Visit, pouch: Number | None = None, after: Number | None = None, scan: str = "", view: Number | None = None
) -> Response:
    """`pouch` is an identity, and `scan` what a barcode reader typed."""
    pharmacy = visit.records.pharmacy
    if scan:
        return RedirectResponse(_address_of_scan(visit, scan), 303)
    with visit.records.database.snapshot():
        chosen = pharmacy.fates.get(pouch) if pouch else None
        after = chosen.revision - 1 if chosen else after
        queue = pharmacy.reviews.queue(after, QUEUE_SHOWN)
        queue += [each for each in pharmacy.reviews.queue(None, QUEUE_SHOWN - len(queue)) if each not in queue]
        chosen = chosen or next(iter(queue), None)
        shown: ShownPouch | None = show_pouch(visit, chosen, view) if chosen else None
        scans = {each.id: each.part and visit.records.stored.get(each.part) for each in queue}
    return visit.page("review.html", queue=queue, shown=shown, scans=scans)


@routes.get("/decisions", PHARMACY)
def decisions_page(visit: Visit, before: Number | None = None) -> Response:
    return visit.page("decisions.html", decisions=visit.records.reviews.decided(before))


@routes.get("/api/reviews")
def reviews(visit: Visit, after: Number | None = None, limit: Limit = PAGE) -> Page[Pouch]:
    """The pouches in review, longest waiting first."""
    return page_of(for_user(visit, visit.records.reviews.queue(after, limit + 1)), limit, lambda pouch: pouch.revision)


@routes.get("/api/decisions")
def decisions(visit: Visit, before: Number | None = None, limit: Limit = PAGE) -> Page[Event]:
    return page_of(visit.records.reviews.decided(before, limit + 1), limit, lambda decision: decision.id)


@routes.post("/api/reviews/{revision}", PHARMACY)
def decide(
    visit: Visit, revision: Number, decision: Decision, part: str | None = None, pouch: str | None = None, why: str = ""
) -> Response:
    """The part and the pouch are those that were shown."""
    shown, changed = _decide(visit, revision, pouch, part, decision, why)
    return done(_said(shown, decision), changed=changed, pouch=shown, next=f"/review?after={revision}")


@routes.post("/api/orders/{revision}/decide", PHARMACY)
def decide_any(visit: Visit, revision: Number, decision: Decision, pouch: str | None = None, why: str = "") -> Response:
    """Decide a pouch in any state, such as one that was never seen, or correct its decision."""
    shown, changed = _decide(visit, revision, pouch, None, decision, why)
    return done(_said(shown, decision), changed=changed, pouch=shown)


def _decide(
    visit: Visit, revision: int, number: str | None, part: str | None, decision: Decision, why: str
) -> tuple[Pouch, bool]:
    records = visit.records
    with records.database.transaction():
        pouch = records.pharmacy.fates.of_event(revision)
        if not pouch or pouch.pouch != number or (pouch.revision == revision and part not in (None, pouch.part)):
            raise PouchChanged([])
        changed = records.reviews.decide(revision, decision, visit.user.name, why, visit.user.may(PHARMACISTS))
        return records.pharmacy.fates.get(pouch.id) or pouch, changed


def _said(pouch: Pouch, decision: Decision) -> str:
    return f"{f'Pouch {pouch.pouch}' if pouch.pouch else 'The unread pouch'} {DONE[decision]}."


def _address_of_scan(visit: Visit, text: str) -> str:
    found = find_scanned(visit, text)
    if in_review := [pouch for pouch in found if pouch.state == "review"]:
        return f"/review?pouch={in_review[0].id}"
    return f"/pouches/{found[0].id}" if len(found) == 1 else f"/pouches?{urlencode({'pouch': text})}"
