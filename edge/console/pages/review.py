"""The pharmacist's queue of pouches that the station would not pass."""

from starlette.responses import Response

from edge.access.roles import PHARMACISTS
from edge.console.pages.parts import show
from edge.console.web import Number, Routes, Visit, done
from edge.orders.reviews import Decision

routes = Routes()

QUEUE_SHOWN = 12
DONE = {"accept": "is accepted", "repair": "is to be repaired, and scanned again", "discard": "is to be discarded"}


@routes.get("/review", PHARMACISTS)
def review_page(visit: Visit, after: Number | None = None, view: Number | None = None) -> Response:
    reviews = visit.records.reviews
    queue = reviews.queue(after, QUEUE_SHOWN) or reviews.queue(None, QUEUE_SHOWN)
    shown = show(visit, queue[0].part, queue[0].order, view) if queue else None
    return visit.page("review.html", queue=queue, shown=shown)


@routes.get("/decisions", PHARMACISTS)
def decisions_page(visit: Visit, before: Number | None = None) -> Response:
    return visit.page("decisions.html", reviews=visit.records.reviews.decided(before))


@routes.post("/api/reviews/{review}", PHARMACISTS)
def decide(
    visit: Visit, review: Number, part: str, decision: Decision, pouch: str | None = None, why: str = ""
) -> Response:
    """The part and the pouch are those that were shown."""
    changed = visit.records.reviews.decide(review, part, pouch, decision, visit.user.name, why)
    subject = f"Pouch {pouch}" if pouch else "The unread pouch"
    return done(f"{subject} {DONE[decision]}.", changed=changed, next=f"/review?after={review}")
