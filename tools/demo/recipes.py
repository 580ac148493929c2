"""Recipes for the simulated line's products."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from multiprocessing.pool import AsyncResult
from pathlib import Path

import numpy as np
import psutil

from hw.sim.belt import MM_PER_PX
from hw.sim.capsules import CapsuleProduct
from hw.sim.pouches import Pharmacy
from hw.sim.tablets import TabletProduct
from models.recipe import Recipe

CAPTURES_AN_ITEM = 4
EMPTY_POUCHES = 8
TEACHING_PARTS = {"capsules": 100, "tablets": 60}
FALSE_REJECT_RATE = 0.01  # of views, of which the line takes three of each capsule
TEACHING_SEED = 1  # not the line's, so that it inspects no part that was taught

if sys.platform == "win32":
    LOWEST_PRIORITY = psutil.IDLE_PRIORITY_CLASS
else:
    LOWEST_PRIORITY = 19


@contextmanager
def teaching(first: str, scratch: Path) -> Iterator[dict[str, AsyncResult[Recipe]]]:
    """Every product's coming recipe. The others are taught with the time that the first, and then the line, leave."""
    print(f"Teaching simulated {first}…", flush=True)
    # In processes, so that the station stays free of their libraries. Ctrl+C is for the station alone.
    with get_context("spawn").Pool(2, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as teachers:
        names = sorted([*TEACHING_PARTS, "pouches"], key=first.__ne__)
        jobs = {name: teachers.apply_async(_recipe, (name, scratch, name != first)) for name in names}
        teachers.close()
        yield jobs


def teach_all(scratch: Path) -> dict[str, Recipe]:
    with teaching("capsules", scratch) as jobs:
        return {name: job.get() for name, job in jobs.items()}


def _recipe(name: str, scratch: Path, in_background: bool) -> Recipe:
    from tools.teach.authorship import with_step

    if in_background:
        psutil.Process().nice(LOWEST_PRIORITY)
    return with_step(pouch_recipe() if name == "pouches" else part_recipe(name, scratch), "teach")


def part_recipe(name: str, scratch: Path) -> Recipe:
    from tools.teach.part import teach_part
    from tools.teach.part.limits import limits_of, with_limits
    from tools.teach.sources import scratch_files
    from tools.teach.weights import WeightsUnavailable, load_filters

    try:
        filters = load_filters()
    except WeightsUnavailable:
        filters = None
        print(f"The pretrained filters cannot be downloaded, so the demo checks the {name}' print only.", flush=True)
    product, rng = CapsuleProduct() if name == "capsules" else TabletProduct(), np.random.default_rng(TEACHING_SEED)
    captures = (product.specimen(rng).captures[0] for _ in range(TEACHING_PARTS[name]))
    recipe = teach_part(scratch_files(scratch / name, captures), filters, FALSE_REJECT_RATE).recipe
    return with_limits(recipe, limits_of(recipe), MM_PER_PX)


def pouch_recipe() -> Recipe:
    from tools.teach.pouch import teach_tablets

    pharmacy, rng = Pharmacy(), np.random.default_rng(TEACHING_SEED)
    library = {item: list(pharmacy.library(rng, drug, CAPTURES_AN_ITEM)) for item, drug in pharmacy.drugs.items()}
    return teach_tablets(library, [pharmacy.empty(rng) for _ in range(EMPTY_POUCHES)], pharmacy.names, quick=True)
