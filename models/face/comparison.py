"""The appearance model: how far a seen face is from a taught one, once they are registered.

This is the comparison of Možina et al., on a tablet's relief. What differs by no more than the grain does not count,
and each place may be a step out of line.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from models.arrays import Floats
from models.face.outline import TURNS, Shape, lowest_turn, sizes, turn_costs
from models.face.registration import Imprint, place, resampled, turn_scores
from models.face.relief import Relief
from models.litert import Graph

GRAPH = "faces.tflite"
MAP_STEP = 2  # places of the canvas to one of the graph's maps
OUTLINE_SPREADS = (0.02, 0.2, 0.25)  # of a size, and cells on a size and on the form: how firmly an outline sets a turn
OUTLINE_WORTH = 6  # the squares of relief that a turn must gain for each variance by which its outline fits worse
TURNS_TRIED, TURNS_APART = 2, 8
CLEAR_GAIN, CLEAR_TURN = 50, 0.3  # a turn that gains so many squares, and the next so small a share, is tried alone
LEAST_MARKS = 0.05  # a face has at least this mean square to explain, so that a blank one is not judged by a speck
RIM_SHARE = 0.55  # of the half width: towards the rim a difference counts ever less, since gloss sparkles there

# The mismatch that real tablets need, over all and in one place. Together they admit 93% of 108 faces of 54
# products, each set against another tablet of its product that was photographed apart.
OVERALL_LIMIT, LOCAL_LIMIT = 0.22, 0.42


@dataclass(frozen=True)
class Face:
    harmonics: Floats
    """Of its outline, in cells, lying as on the canvas."""

    imprint: Imprint

    @cached_property
    def inwardness(self) -> Floats:
        depth = cv2.distanceTransform((self.imprint.weights > 0.5).view(np.uint8), cv2.DIST_L2, 3)
        return np.asarray(depth[::MAP_STEP, ::MAP_STEP] / max(RIM_SHARE * float(depth.max()), 1)).clip(max=1)


@dataclass(frozen=True)
class Comparison:
    mismatch: float
    """The share of the marks that differ, over all and in the worst place, taken together. 1 is the usual limit."""

    differences: Floats
    """Over the canvas, at MAP_STEP: the share of the marks that differ, within about a character's width."""

    correlation: float
    """Of the two reliefs. It is noticed sooner than a mismatch where an imprint is barely deeper than the grain."""

    shown: float
    """The share of the taught face that was compared."""

    warp: Floats
    """The 2 × 3 map from the canvas to the relief's cells."""


class FaceComparer:
    def __init__(self, graph: bytes) -> None:
        self._graph = Graph(graph)

    def compare(
        self, relief: Relief, rings: Floats, shape: Shape, face: Face, turns: list[float] | None = None
    ) -> Comparison:
        """`shape` is that of the whole face, also where only a part shows, and `rings` lie about its centre.

        `turns` are the angles to try, in place of the likeliest.
        """
        imprint = face.imprint
        warp = place(relief, imprint, shape.centre, turns or _likeliest_turns(rings, shape, face))
        values, weights = resampled(relief.values, warp), resampled(relief.weights, warp)
        maps = self._graph(values, weights, imprint.mean, imprint.weights)
        differing, marked, compared, differences = (each[..., 0] for each in maps)
        overall = differing.sum() / (marked.sum() + LEAST_MARKS * compared.sum() + 1e-6)
        shown = cv2.sumElems(weights * imprint.weights)[0] / max(cv2.sumElems(imprint.weights)[0], 1)
        mismatch = math.hypot(overall / OVERALL_LIMIT, (differences * face.inwardness).max() / LOCAL_LIMIT)
        seen, taught = values * imprint.weights, imprint.mean * weights
        correlation = np.vdot(seen, taught) / (np.linalg.norm(seen) * np.linalg.norm(taught) + 1e-6)
        return Comparison(mismatch, differences, float(correlation), shown, warp)


def _likeliest_turns(rings: Floats, shape: Shape, face: Face) -> list[float]:
    share, size, form = OUTLINE_SPREADS
    spreads = np.array([[*(share * sizes(face.harmonics) + size), form]], np.float32)
    costs = OUTLINE_WORTH * turn_costs(shape.harmonics, face.harmonics[None], spreads)[0]
    costs -= turn_scores(rings, face.imprint.rings)
    turns, lowest = list[float](), costs.min()
    while len(turns) < TURNS_TRIED and not (turns and lowest < -CLEAR_GAIN and costs.min() > CLEAR_TURN * lowest):
        turns.append(lowest_turn(costs))
        costs[(costs.argmin() + np.arange(-TURNS_APART, TURNS_APART + 1)) % TURNS] = np.inf
    return turns
