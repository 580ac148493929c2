"""Learns how the product looks on this rig, and how much good capsules vary in length, colour and shape."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.gauges import GAUGES, measure
from models.capsule.panel import PORTRAIT_ANGLES, PORTRAITS
from models.capsule.settings import Rig, Witness
from models.capsule.strip import Finder, Sighted
from models.capsule.view import View
from models.recipe import array_bytes
from tools.teach.sources import spread_over

SECTORS = 6
BRIGHTEST_SHARE = 0.85  # of full scale, where a strip shows the usual capture's brightest part
LEAST_BLUR = np.array([1.15, 1.3])  # times the usual edge's width: at the sides, and at the ends with their fewer rays
LEAST_SPREADS: dict[
    Witness, float | list[float]
] = {  # what no maker holds a capsule to, however alike the teaching set
    "length": 0.005,
    "colour": [0.012] * 6 + [0.03, 0.05],  # the ground is loosest: it need not follow the lamp as the shell does
    "shape": 0.008,
}


def spread_of(values: Plane) -> Plane:
    """A standard deviation down the first axis that a few wild values do not move."""
    spread: Plane = np.quantile(np.abs(values - np.median(values, axis=0)), 0.8, axis=0) / 1.28
    return spread


def learn_rig(sightings: Sequence[Sighted], finder: Finder, edge_level: float) -> Rig:
    lopsided = np.array([each.lopsidedness for each in sightings])
    directions = lopsided / np.maximum(np.linalg.norm(lopsided, axis=1, keepdims=True), 1e-9)
    axis = np.linalg.eigh(directions.T @ directions)[1][:, -1]
    cap_end = np.median(lopsided * np.sign(lopsided @ axis)[:, None], axis=0)
    softness = np.array([each.border.softness for each in sightings])
    usual_softness = np.median(softness, axis=0)
    return Rig(
        size=finder.size,
        edge_level=edge_level,
        cap_end=tuple((cap_end if cap_end[3] >= 0 else -cap_end).tolist()),
        shell=max(float(np.median([each.colours.mean() for each in sightings])), 1),
        ground=float(np.median([each.ground for each in sightings])),
        white=float(np.median([np.quantile(each.pixels[::3, ::3], 0.98) for each in sightings])) / BRIGHTEST_SHARE,
        softest=tuple(np.maximum(LEAST_BLUR * usual_softness, usual_softness + 8 * spread_of(softness)).tolist()),
    )


def usual_strip(views: Sequence[View]) -> Plane:
    return cv2.convertScaleAbs(np.median([view.strip for view in spread_over(views, 25)], axis=0))


def portraits(views: Sequence[View]) -> dict[str, bytes]:
    """The usual strip for each way that capsules lie, since the lamp does not turn with them."""
    angles = np.array([view.border.pose.radians for view in views])
    sectors = np.round((angles - angles[0]) / math.tau * SECTORS).astype(int) % SECTORS
    groups = [np.flatnonzero(sectors == sector).tolist() for sector in np.unique(sectors)]
    groups = [group for group in groups if len(group) >= len(views) / (2 * SECTORS)]
    return {
        PORTRAITS: array_bytes(np.array([usual_strip([views[index] for index in group]) for group in groups])),
        PORTRAIT_ANGLES: array_bytes(np.array([angles[group[0]] for group in groups])),
    }


class GaugeLessons:
    def __init__(self, views: Sequence[View], finder: Finder) -> None:
        measured = [measure(view, finder) for view in views]
        self._values = {gauge: np.array([each[gauge] for each in measured]) for gauge in GAUGES}

    def fit(self, chosen: Plane) -> dict[str, bytes]:
        """The recipe members that the chosen views give."""
        members = {}
        for gauge, values in self._values.items():
            usual, spread = np.median(values[chosen], axis=0), spread_of(values[chosen])
            spread = np.maximum(spread, LEAST_SPREADS[gauge])
            if gauge == "shape":  # the seam is a step in the outline, and does not always fall on the same ray
                steps = np.abs(np.roll(usual, 1) - np.roll(usual, -1))
                spread = np.maximum(spread, 0.4 * np.max([np.roll(steps, by) for by in range(-4, 5)], axis=0))
            members[f"gauges/{gauge}.npy"] = array_bytes(np.array([usual, spread]))
        return members
