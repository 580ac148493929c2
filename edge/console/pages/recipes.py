"""Recipes and their history: deploying, choosing a version, rolling back."""

from pathlib import PurePath

from pydantic import Field
from starlette.responses import FileResponse, Response

from edge.access.roles import ENGINEERS, TEACHERS
from edge.console.answers import Done
from edge.console.fragments import current_versions
from edge.console.web import NotFound, Number, Routes, Visit
from edge.orders.unknown_items import unknown_items
from edge.quality.policy import approval_required
from models.inspector import Inspector
from models.recipe import MAX_BYTES, Recipe, parse_recipe
from models.refusal import Refusal

routes = Routes()


class Deployed(Done):
    name: str
    version: str
    in_use: bool = Field(description="False if it waits for approval.")


@routes.get("/recipes", ENGINEERS)
def recipes_page(visit: Visit, before: Number | None = None) -> Response:
    recipes = visit.records.recipes
    used = {(each.name, each.version) for each in recipes.all()}
    return visit.page(
        "recipes.html",
        active=recipes.active(),
        previous=recipes.previous(),
        history=recipes.history(before),
        migrated_from={new: old for name, _ in used for old, new in recipes.migrations(name).items()},
        batch=visit.records.batches.current(),
        approval_required=approval_required(visit.records),
        waiting=[
            each
            for each in visit.station.approvals.versions()
            if (each.name, each.version) not in used and (each.approved or not each.signature)
        ],
        may_run=visit.station.approvals.may_run,
        upload_bytes=MAX_BYTES,
    )


@routes.get("/api/recipes/{name}.recipe", TEACHERS)
def recipe_file(visit: Visit, name: str) -> Response:
    """The product's version that was used last."""
    for recipe in current_versions(visit.records.recipes.all()):
        if recipe.name == name and (path := visit.station.recipe_files.path(recipe.version)).exists():
            return FileResponse(path, filename=f"{name}.recipe")
    raise NotFound("The station has no recipe of this product.")


@routes.post("/api/recipes", ENGINEERS, upload_bytes=MAX_BYTES, audited_as="deploy recipe")
def deploy(visit: Visit, name: str = "", file: str = "", why: str = "", anyway: bool = False) -> Deployed:
    """The product is `name`, or else the stem of `file`. Where approval is required, a new version waits for it."""
    visit.require_line_unchanged()
    in_setup = bool(visit.station.setup_product)
    recipe, name = parse_recipe(visit.upload), name.strip() or PurePath(file).stem
    if recipe.manifest.needs_order and not anyway:
        _require_items_on_order(visit, recipe)
    version = visit.station.deploy(recipe, name, visit.user.name, why)
    if visit.station.approvals.may_run(name, version):
        return _in_use(visit, in_setup)
    message = f"{name}, version {version}, is not in use: QA must approve it first, under Records, Approvals."
    return Deployed(message=message, name=name, version=version, in_use=False)


@routes.post("/api/recipes/choose", ENGINEERS, audited_as="change recipe")
def choose_version(visit: Visit, name: str, version: str, why: str = "") -> Deployed:
    visit.require_line_unchanged()
    in_setup = bool(visit.station.setup_product)
    visit.station.choose_recipe(name, version, visit.user.name, why)
    return _in_use(visit, in_setup)


@routes.post("/api/recipes/rollback", ENGINEERS, audited_as="roll back recipe")
def roll_back(visit: Visit, why: str = "") -> Deployed:
    visit.require_line_unchanged()
    in_setup = bool(visit.station.setup_product)
    visit.station.roll_back(visit.user.name, why)
    return _in_use(visit, in_setup)


def _require_items_on_order(visit: Visit, recipe: Recipe) -> None:
    if warning := unknown_items(visit.records.orders.items_on_order(), Inspector(recipe).orderable):
        raise Refusal(f"Nothing was deployed. {warning} To deploy all the same, choose anyway (--anyway).")


def _in_use(visit: Visit, was_in_setup: bool) -> Deployed:
    recipe = visit.records.recipes.active()
    assert recipe
    message = f"{visit.station.config.station.name} now runs {recipe.name}, version {recipe.version}."
    if was_in_setup:
        message += " Set-up has ended."
    return Deployed(message=message, name=recipe.name, version=recipe.version, in_use=True)
