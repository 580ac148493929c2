"""A recipe of an older format never runs as it is. The station makes a new version of it, once, and says so."""

from edge.records.audit import STATION_USER
from edge.records.recipes import Recipes
from edge.storage.recipe_files import RecipeFiles
from models.inspector import migrated
from models.recipe import FORMAT, Recipe, read_recipe


def runnable(recipe: Recipe, name: str, files: RecipeFiles, recipes: Recipes) -> Recipe:
    """The recipe itself, or its migrated version, which is then stored beside it."""
    if recipe.manifest.format == FORMAT:
        return recipe
    known = recipes.migrations(name).get(recipe.version)
    if known and files.path(known).exists():
        return read_recipe(files.path(known))
    if (current := migrated(recipe)) is not recipe:
        if not files.path(recipe.version).exists():
            files.put(recipe)
        files.put(current)
        if current.version != known:
            recipes.note_migration(name, recipe.version, current.version, STATION_USER)
    return current
