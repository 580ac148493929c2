"""Simulated capsules and the recipes taught from them, shared by the capsule tests."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

from hw.images import write_image
from hw.sim.capsules import CapsuleProduct
from tools.teach.capsule import teach_capsule
from tools.teach.capsule.weights import WeightsUnavailable, load_filters

PRODUCT = CapsuleProduct()


def captures(count, defect=None, seed=0):
    rng = np.random.default_rng(seed)
    return [PRODUCT.specimen(rng, defect).captures[0] for _ in range(count)]


def written(folder, images):
    return [write_image(folder / f"{number:03}", image) for number, image in enumerate(images)]


def taught(images, filters=None):
    with TemporaryDirectory() as folder:
        return teach_capsule(written(Path(folder), images), filters)


def filters_or_skip():
    try:
        return load_filters()
    except WeightsUnavailable:
        pytest.skip("ResNet-18's weights are not in the cache, and the model hub cannot be reached")


@cache
def print_only_recipe():
    return taught(captures(60, seed=1)).recipe


@cache
def full_recipe():
    return taught(captures(60, seed=1), filters_or_skip()).recipe
