"""The line: its state, and what an operator does with it."""

from pydantic import BaseModel
from starlette.responses import Response

from edge.console.answers import Done
from edge.console.bad_values import BadValue
from edge.console.fragments import current_versions
from edge.console.web import Number, Routes, Visit, done
from edge.contracts.activity import Mode
from edge.contracts.counts import Counts
from edge.contracts.payloads import RecipeInUse
from edge.records.batches import Batch
from edge.records.challenges import Challenge

routes = Routes()


class Status(BaseModel):
    station: str
    answering: bool
    mode: Mode
    alarms: list[str]
    recipe: RecipeInUse | None
    batch: Batch | None
    counts: Counts | None


class BatchDone(Done):
    batch: Batch


class ChallengeDone(Done):
    challenge: Challenge | None
    passed: bool | None = None


@routes.get("/")
def line_page(visit: Visit) -> Response:
    return visit.page("line.html")


@routes.get("/api/status")
def status(visit: Visit) -> Status:
    records = visit.records
    recipe, batch = records.recipes.active(), records.batches.current()
    return Status(
        station=visit.station.config.station.name,
        answering=visit.station.control.answering,
        mode=visit.station.mode,
        alarms=list(visit.station.alarms.active),
        recipe=RecipeInUse(name=recipe.name, version=recipe.version) if recipe else None,
        batch=batch,
        counts=records.parts.totals(batch.id).batch if batch else None,
    )


@routes.post("/api/batch/start")
def start_batch(visit: Visit, lot: str, resume: bool = False) -> BatchDone:
    """A lot that has run before gains a batch. Only the console's own form must confirm that, with `resume`."""
    visit.require_line_unchanged()
    if lot != visit.station.automatic_lot:
        lot = visit.records.batches.spelling_of(lot)
    earlier = visit.records.batches.page(limit=1, lot=lot) if lot else []
    if earlier and visit.basis and not resume and lot != visit.station.automatic_lot:
        raise BadValue("lot", f"Lot {lot} has run before, with {earlier[0].recipe_name}. Check the number.")
    batch = visit.station.start_batch(lot, visit.user.name)
    return BatchDone(message=f"Lot {lot} goes on in a new batch." if earlier else "The batch has started.", batch=batch)


@routes.post("/api/batch/end")
def end_batch(visit: Visit) -> BatchDone:
    visit.require_line_unchanged()
    batch = visit.station.end_batch(visit.user.name)
    return BatchDone(message="The batch has ended. Its report is under Records.", batch=batch)


@routes.post("/api/product", audited_as="change recipe")
def choose_product(visit: Visit, name: str) -> Response:
    """Any user may change the product. Which version of its recipe runs is an engineer's choice."""
    visit.require_line_unchanged()
    versions = {recipe.name: recipe.version for recipe in current_versions(visit.records.recipes.all())}
    visit.station.choose_recipe(name, versions.get(name, ""), visit.user.name)
    return done(f"The recipe is now {name}.")


@routes.post("/api/challenge/start")
def start_challenge(visit: Visit, parts: Number) -> ChallengeDone:
    visit.require_line_unchanged()
    visit.station.start_challenge(parts, visit.user.name)
    return ChallengeDone(challenge=visit.records.challenges.latest())


@routes.post("/api/challenge/end")
def end_challenge(visit: Visit) -> ChallengeDone:
    visit.require_line_unchanged()
    passed = visit.station.end_challenge(visit.user.name)
    return ChallengeDone(
        message="The challenge test was passed." if passed else "The challenge test failed.",
        passed=passed,
        challenge=visit.records.challenges.latest(),
    )


@routes.post("/api/challenge/cancel")
def cancel_challenge(visit: Visit, why: str) -> ChallengeDone:
    """For a test that was started by mistake, and has missed no part."""
    visit.require_line_unchanged()
    visit.station.cancel_challenge(visit.user.name, why)
    return ChallengeDone(message="The challenge test is cancelled.", challenge=visit.records.challenges.latest())


@routes.post("/api/alarms/clear")
def clear_alarms(visit: Visit, shown: str, why: str = "") -> Response:
    """`shown` names every fault, and a stopped strip."""
    visit.station.clear_alarms(visit.user.name, why, shown.split())
    return done("Cleared. A fault whose cause remains will come back.")
