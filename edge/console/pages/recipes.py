"""Recipes and their history: deploying, choosing a version, rolling back."""

from pathlib import PurePath

from starlette.responses import Response

from edge.console.roles import ENGINEERS
from edge.console.web import Number, Routes, Visit, done
from models.recipe import MAX_BYTES, parse_recipe

routes = Routes()


@routes.get("/recipes", ENGINEERS)
def recipes_page(visit: Visit, before: Number | None = None) -> Response:
    recipes = visit.records.recipes
    return visit.page(
        "recipes.html",
        active=recipes.active(),
        previous=recipes.previous(),
        history=recipes.history(before),
        upload_bytes=MAX_BYTES,
    )


@routes.post("/api/recipes", ENGINEERS, upload_bytes=MAX_BYTES)
def deploy(visit: Visit, name: str = "", file: str = "", why: str = "") -> Response:
    visit.station.deploy(parse_recipe(visit.upload), name.strip() or PurePath(file).stem, visit.user.name, why)
    return _in_use(visit)


@routes.post("/api/recipes/choose", ENGINEERS)
def choose(visit: Visit, name: str, version: str, why: str = "") -> Response:
    visit.station.choose_recipe(name, version, visit.user.name, why)
    return _in_use(visit)


@routes.post("/api/recipes/rollback", ENGINEERS)
def roll_back(visit: Visit, why: str = "") -> Response:
    visit.station.roll_back(visit.user.name, why)
    return _in_use(visit)


def _in_use(visit: Visit) -> Response:
    recipe = visit.records.recipes.active()
    assert recipe
    message = f"{visit.station.config.station.name} now runs {recipe.name}, version {recipe.version}."
    return done(message, name=recipe.name, version=recipe.version)
