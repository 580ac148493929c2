"""Recipes for the simulated line's products."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from hw.images import write_image
from hw.sim.belt import MM_PER_PX
from hw.sim.capsules import CapsuleProduct
from hw.sim.pouches import Pharmacy
from hw.sim.tablets import TabletProduct
from models.recipe import Recipe

CAPTURES_AN_ITEM = 4
EMPTY_POUCHES = 8
TEACHING_PARTS = {"capsules": 100, "tablets": 60}
TEACHING_SEED = 1  # not the line's, so that it inspects no part that was taught


def teach_all(scratch: Path) -> dict[str, Recipe]:
    print("Teaching simulated capsules, tablets and pouches…", flush=True)
    with ProcessPoolExecutor(2, get_context("spawn")) as teachers:  # and the station stays free of their libraries
        jobs = {
            "capsules": teachers.submit(part_recipe, "capsules", scratch),
            "pouches": teachers.submit(pouch_recipe),
            "tablets": teachers.submit(part_recipe, "tablets", scratch),
        }
        return {name: job.result() for name, job in jobs.items()}


def part_recipe(name: str, scratch: Path) -> Recipe:
    from tools.teach.part import teach_part
    from tools.teach.part.limits import limits_of, with_limits
    from tools.teach.weights import WeightsUnavailable, load_filters

    try:
        filters = load_filters()
    except WeightsUnavailable:
        filters = None
        print(f"The pretrained filters cannot be downloaded, so the demo checks the {name}' print only.", flush=True)
    product, rng = CapsuleProduct() if name == "capsules" else TabletProduct(), np.random.default_rng(TEACHING_SEED)
    captures = (product.specimen(rng).captures[0] for _ in range(TEACHING_PARTS[name]))
    paths = [write_image(scratch / name / f"{number:03}", capture) for number, capture in enumerate(captures)]
    recipe = teach_part(paths, filters).recipe
    return with_limits(recipe, limits_of(recipe), MM_PER_PX)


def pouch_recipe() -> Recipe:
    from tools.teach.pouch import teach_tablets

    pharmacy, rng = Pharmacy(), np.random.default_rng(TEACHING_SEED)
    library = {item: list(pharmacy.library(rng, drug, CAPTURES_AN_ITEM)) for item, drug in pharmacy.drugs.items()}
    return teach_tablets(library, [pharmacy.empty(rng) for _ in range(EMPTY_POUCHES)], pharmacy.names, quick=True)
