"""The parts that batches did not pass, and challenge tests with their parts."""

from starlette.responses import Response

from edge.console.pages.parts import show
from edge.console.web import NotFound, Number, Routes, Visit
from edge.contracts.reasons import explain

routes = Routes()

PARTS_A_PAGE = 12


@routes.get("/rejects")
def rejects_page(
    visit: Visit,
    part: str | None = None,
    view: Number | None = None,
    before: Number | None = None,
    batch: str | None = None,
    challenge: str | None = None,
) -> Response:
    records, stored = visit.records, visit.records.stored
    found = stored.rejects(before, PARTS_A_PAGE + 1, batch, challenge)
    parts, older = found[:PARTS_A_PAGE], found[PARTS_A_PAGE:]
    newer = stored.rejects_from(before, PARTS_A_PAGE, batch, challenge) if before else []
    chosen = stored.get(part) if part else next(iter(parts), None)
    if part and not chosen:
        raise NotFound("The station has no record of this part. Choose one under Rejects.")
    batches = {batch, chosen and chosen.batch, *(each.batch for each in parts)}
    within = {"batch": batch, "challenge": challenge}
    return visit.page(
        "rejects.html",
        parts=parts,
        shown=chosen and show(visit, chosen, chosen.order, view),
        explanations=[why for reason in (chosen.reasons if chosen else ()) if (why := explain(reason))],
        pouch_state=chosen and records.reviews.fate_of(chosen.part),
        lots={identity: records.batches.get(identity).lot for identity in batches if identity},
        within={name: value for name, value in within.items() if value},
        before=before,
        older=older[0].id + 1 if older else None,
        newer=newer[-1] + 1 if newer else None,
    )


@routes.get("/challenges")
def challenges_page(visit: Visit, before: Number | None = None) -> Response:
    tests = visit.records.challenges.page(before)
    lots = {test.batch: visit.records.batches.get(test.batch).lot for test in tests if test.batch}
    return visit.page("challenges.html", tests=tests, lots=lots)
