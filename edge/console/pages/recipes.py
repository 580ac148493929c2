"""Recipes and their history: deploying, choosing a version, rolling back."""

from pathlib import PurePath

from starlette.responses import FileResponse, Response

from edge.access.roles import ENGINEERS, TEACHERS
from edge.console.fragments import current_versions
from edge.console.web import NotFound, Number, Routes, Visit, done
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


@routes.get("/api/recipes/{name}.recipe", TEACHERS)
def recipe_file(visit: Visit, name: str) -> Response:
    """The product's version that was used last."""
    for recipe in current_versions(visit.records.recipes.all()):
        if recipe.name == name and (path := visit.station.recipe_files.path(recipe.version)).exists():
            return FileResponse(path, filename=f"{name}.recipe")
    raise NotFound("The station has no recipe of this product.")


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
