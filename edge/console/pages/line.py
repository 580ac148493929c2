"""The line: its state, and what an operator does with it."""

from starlette.responses import JSONResponse, Response

from edge.console.fragments import current_versions
from edge.console.web import Number, Routes, Visit, done

routes = Routes()


@routes.get("/")
def line_page(visit: Visit) -> Response:
    return visit.page("line.html")


@routes.get("/api/status")
def status(visit: Visit) -> Response:
    records = visit.records
    recipe, batch = records.recipes.active(), records.batches.current()
    return JSONResponse(
        {
            "station": visit.station.config.station.name,
            "answering": visit.station.control.answering,
            "mode": visit.station.mode,
            "alarms": list(visit.station.alarms.active),
            "recipe": recipe and {"name": recipe.name, "version": recipe.version},
            "batch": batch and {"id": batch.id, "lot": batch.lot},
            "counts": batch and records.parts.totals(batch.id).batch.model_dump(),
        }
    )


@routes.post("/api/batch/start")
def start_batch(visit: Visit, lot: str) -> Response:
    visit.require_line_unchanged()
    visit.station.start_batch(lot, visit.user.name)
    return done("The batch has started.")


@routes.post("/api/batch/end")
def end_batch(visit: Visit) -> Response:
    visit.require_line_unchanged()
    visit.station.end_batch(visit.user.name)
    return done("The batch has ended. Its report is under Records.")


@routes.post("/api/product")
def choose_product(visit: Visit, name: str) -> Response:
    """Any user may change the product. Which version of its recipe runs is an engineer's choice."""
    visit.require_line_unchanged()
    versions = {recipe.name: recipe.version for recipe in current_versions(visit.records.recipes.all())}
    visit.station.choose_recipe(name, versions.get(name, ""), visit.user.name)
    return done(f"The recipe is now {name}.")


@routes.post("/api/challenge/start")
def start_challenge(visit: Visit, parts: Number) -> Response:
    visit.require_line_unchanged()
    visit.station.start_challenge(parts, visit.user.name)
    return done()


@routes.post("/api/challenge/end")
def end_challenge(visit: Visit) -> Response:
    visit.require_line_unchanged()
    passed = visit.station.end_challenge(visit.user.name)
    return done("The challenge test was passed." if passed else "", passed=passed)


@routes.post("/api/alarms/clear")
def clear_alarms(visit: Visit, shown: str, why: str = "") -> Response:
    """`shown` names every fault, and a stopped strip."""
    visit.station.clear_alarms(visit.user.name, why, shown.split())
    return done("Cleared. A fault whose cause remains will come back.")
