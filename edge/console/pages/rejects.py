"""The parts that batches did not pass, and challenge tests with their parts."""

from typing import Literal

from starlette.responses import Response

from edge.access.roles import PHARMACISTS, STAFF
from edge.console.answers import Done
from edge.console.pages.parts import show
from edge.console.web import NotFound, Number, Routes, Visit
from edge.contracts.reasons import explain
from edge.records.stored_parts import StoredPart
from models.refusal import Refusal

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
        mark=chosen and records.marks.of(chosen.part),
        may_mark=chosen and not _why_unmarkable(visit, chosen),
        lots={identity: records.batches.get(identity).lot for identity in batches if identity},
        within={name: value for name, value in within.items() if value},
        before=before,
        older=older[0].id + 1 if older else None,
        newer=newer[-1] + 1 if newer else None,
    )


@routes.post("/api/parts/{part}/mark")
def mark_reject(visit: Visit, part: str, mark: Literal["good", "bad", "none"]) -> Done:
    """Say what a reject really was, for `pillsight learn`. It stays rejected."""
    if (stored := visit.records.stored.get(part)) is None:
        raise NotFound("The station has no record of this part. Choose one under Rejects.")
    if why := _why_unmarkable(visit, stored):
        raise Refusal(why)
    visit.records.marks.set(part, None if mark == "none" else mark, visit.user.name)
    told = f"Marked as {mark}, for the next recipe to learn from. It stays rejected."
    return Done(message="The mark is taken back." if mark == "none" else told)


def _why_unmarkable(visit: Visit, part: StoredPart) -> str:
    if part.mode != "batch" or part.verdict is None or part.verdict.score is None or part.verdict.passed:
        return "The recipe found no fault with this part, so there is nothing to learn from it."
    if not part.files:
        return "This part's captures were not kept, so nothing can be learned from it."
    if not visit.user.may(STAFF if part.order is None else PHARMACISTS):
        return "Only a pharmacist can say what a pouch really held."
    return ""


@routes.get("/challenges")
def challenges_page(visit: Visit, before: Number | None = None) -> Response:
    tests = visit.records.challenges.page(before)
    lots = {test.batch: visit.records.batches.get(test.batch).lot for test in tests if test.batch}
    return visit.page("challenges.html", tests=tests, lots=lots)
