"""Recipes for the simulated line's two products."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from hw.images import write_image
from hw.sim.capsules import CapsuleProduct
from hw.sim.pouches import Pharmacy
from models.recipe import Recipe

TEACHING_CAPSULES = 120
CAPTURES_AN_ITEM = 3
EMPTY_POUCHES = 8
TEACHING_SEED = 1  # not the line's, so that it inspects no part that was taught


def teach_both(scratch: Path) -> dict[str, Recipe]:
    print("Teaching simulated capsules and tablets…", flush=True)
    with ProcessPoolExecutor(2, get_context("spawn")) as teachers:  # and the station stays free of their libraries
        jobs = {"capsules": teachers.submit(capsule_recipe, scratch), "pouches": teachers.submit(pouch_recipe)}
        return {name: job.result() for name, job in jobs.items()}


def capsule_recipe(scratch: Path) -> Recipe:
    from tools.teach.part import teach_part
    from tools.teach.weights import WeightsUnavailable, load_filters

    try:
        filters = load_filters()
    except WeightsUnavailable:
        filters = None
        print("The pretrained filters cannot be downloaded, so the demo checks the capsules' print only.", flush=True)
    product, rng = CapsuleProduct(), np.random.default_rng(TEACHING_SEED)
    captures = (product.specimen(rng).captures[0] for _ in range(TEACHING_CAPSULES))
    paths = [write_image(scratch / "good" / f"{number:03}", capture) for number, capture in enumerate(captures)]
    return teach_part(paths, filters).recipe


def pouch_recipe() -> Recipe:
    from tools.teach.tablets import teach_tablets

    pharmacy, rng = Pharmacy(), np.random.default_rng(TEACHING_SEED)
    library = {item: [pharmacy.tablet(rng, item) for _ in range(CAPTURES_AN_ITEM)] for item in pharmacy.names}
    return teach_tablets(library, [pharmacy.empty(rng) for _ in range(EMPTY_POUCHES)], pharmacy.names, quick=True)
