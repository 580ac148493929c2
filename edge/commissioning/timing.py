"""How long each of a station's recipes needs on this computer, against the time that the line leaves it."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from edge.commissioning.check import time_left_ms, timing_problems
from edge.config.sections import Config
from edge.records.database import FILE
from edge.storage.recipe_files import RecipeFiles
from edge.storage.store import Records
from models.inspector import Inspector
from models.recipe import Manifest, read_recipe

TIMED_ROUNDS = 15  # of the reference frames: enough for a ninth decile
LATENCY_MARGIN = 1.5  # on the ninth decile of an idle station, which will not be idle
NO_RECIPE = "There is no recipe yet, so the timing is unchecked. Check again once there is one."


class Timing(NamedTuple):
    name: str
    manifest: Manifest
    summary: str
    problems: list[str]


def time_recipes(config: Config) -> Iterator[Timing]:
    for name, path in _recipe_files(config).items():
        product, recipe = config.product_named(name), read_recipe(path)
        latency_ms, left_ms = measure_latency_ms(Inspector(recipe), product.views), time_left_ms(config, product)
        section = f"products.{name}" if name in config.products else "product"
        summary = f"{name} needs {latency_ms:.1f} ms a part here, and has {left_ms:.1f} ms under [{section}]."
        yield Timing(name, recipe.manifest, summary, list(timing_problems(config, name, latency_ms)))


def measure_latency_ms(inspector: Inspector, views: int) -> float:
    """How long this computer needs for one part, from the recipe's reference frames."""
    inspector.prove()
    recipe, times_ms = inspector.recipe, []
    parts = [([recipe.array(reference.member)] * views, reference.order) for reference in recipe.manifest.references]
    for captures, order in parts * TIMED_ROUNDS:
        started_s = time.perf_counter()
        inspector.inspect(captures, order)
        times_ms.append((time.perf_counter() - started_s) * 1000)
    return sorted(times_ms)[len(times_ms) * 9 // 10] * LATENCY_MARGIN


def _recipe_files(config: Config) -> dict[str, Path]:
    recipes = {path.stem: path for path in [config.station.recipe] if path}
    if (config.station.data / FILE).exists():
        with closing(Records(config, beside=True)) as records:
            recipe_files = RecipeFiles(config.station.data)
            if records.recipes.active():  # the station then runs on, whatever became of the configured file
                recipes = {name: path for name, path in recipes.items() if path.exists()}
            recipes |= {known.name: recipe_files.path(known.version) for known in reversed(records.recipes.all())}
    return recipes
