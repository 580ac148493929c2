"""Learns how a capsule or tablet looks on its rig, and how much good ones vary in size, colour and outline."""

from collections.abc import Sequence

import numpy as np

from models.arrays import Plane
from models.part.gauges import GAUGES, norms_member
from models.part.geometry import Size
from models.part.search import Thumbnail
from models.part.settings import Rig
from models.part.view import View
from models.recipe import array_bytes

BRIGHTEST_SHARE = 0.85  # of full scale, where an aligned image shows the usual capture's brightest part
LEAST_BLUR = np.array([1.15, 1.3])  # times the usual edge's width: at the sides, and at the ends with their fewer rays
BLUR_DEVIATIONS = 8
STEP_RAYS, STEP_SHARE = 4, 0.4  # a step or corner in the outline does not always fall on the same ray
# The standard deviations of the measurements themselves, below which a teaching set is alike by chance.
FINEST: dict[str, Plane | float] = {
    "size": 0.001,
    "colour": np.array([0.004] * 6 + [0.01, 0.04]),  # the last is against the belt, which dust and wear change
    "outline": 0.006,
}


def spread_of(values: Plane) -> Plane:
    """A standard deviation down the first axis that a fifth of wild values do not blow up."""
    spread: Plane = np.quantile(np.abs(values - np.median(values, axis=0)), 0.75, axis=0) / 1.15
    return spread


def white_level(pictures: Sequence[Plane]) -> float:
    """From pictures of the parts, in the captures' own levels."""
    return max(float(np.median([np.quantile(each[::3, ::3], 0.98) for each in pictures])), 1) / BRIGHTEST_SHARE


def learn_rig(size: Size, edge_level: float, thumbnails: Sequence[Thumbnail], white: float, softness: Plane) -> Rig:
    usual = np.maximum(np.median(softness, axis=0), 1e-3)
    return Rig(
        size=size,
        edge_level=edge_level,
        ground=tuple(np.median([each.ground for each in thumbnails], axis=0).tolist()),
        white=white,
        softest=tuple(np.maximum(LEAST_BLUR * usual, usual + BLUR_DEVIATIONS * spread_of(softness)).tolist()),
    )


def fit_gauges(faces: Sequence[Sequence[View]]) -> dict[str, bytes]:
    """The recipe members that each face's views give."""
    return {norms_member(gauge): array_bytes(np.array([_norms(gauge, views) for views in faces])) for gauge in GAUGES}


def _norms(gauge: str, views: Sequence[View]) -> tuple[Plane, Plane]:
    values = np.array([view.measures[gauge] for view in views])
    usual, spread = np.median(values, axis=0), spread_of(values)
    # Print and gloss move a measure only now and then, which a quartile does not show.
    spread = np.maximum(spread, np.quantile(np.abs(values - usual), 0.96, axis=0) / 2.05)
    if gauge == "outline":
        steps = np.abs(np.roll(usual, 1) - 2 * usual + np.roll(usual, -1))
        near = range(-STEP_RAYS, STEP_RAYS + 1)
        spread = np.sqrt(np.mean([np.roll(spread, by) ** 2 for by in near], axis=0))  # one ray's own is too noisy
        spread = np.maximum(spread, 2 * STEP_SHARE * np.max([np.roll(steps, by) for by in near], axis=0))
        spread = np.maximum(spread, np.median(spread))
    return usual, np.maximum(spread, FINEST[gauge])
