"""Simulated capsules and tablets, and the recipes taught from them, shared by their tests."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

from hw.sim.capsules import CapsuleProduct
from hw.sim.tablets import TabletProduct
from tests.once import taught_once
from tools.teach.part import teach_part
from tools.teach.part.limits import HeldOut, limits_of, shared_between_classes, tunable, with_limits
from tools.teach.sources import scratch_files
from tools.teach.weights import WeightsUnavailable, load_filters

PRODUCT = CapsuleProduct()
TABLET = TabletProduct(1)  # oval, with a score line on its back


def captures(count, defect=None, seed=0, product=PRODUCT):
    rng = np.random.default_rng(seed)
    return [product.specimen(rng, defect).captures[0] for _ in range(count)]


def taught(images, filters=None):
    with TemporaryDirectory() as folder:
        return teach_part(scratch_files(Path(folder), images), filters)


def at_rate(recipe, rate):
    recipe = tunable(recipe)
    return with_limits(recipe, HeldOut.of(recipe).at_rates(limits_of(recipe), shared_between_classes(rate)))


def filters_or_skip():
    try:
        return load_filters()
    except WeightsUnavailable:
        pytest.skip("ResNet-18's weights are not in the cache, and the model hub cannot be reached")


@taught_once
def print_only_recipe():
    return taught(captures(60, seed=1)).recipe


@taught_once
def full_recipe():
    return taught(captures(60, seed=1), filters_or_skip()).recipe


@taught_once
def tablet_recipe():
    return taught(captures(60, seed=1, product=TABLET), filters_or_skip()).recipe
