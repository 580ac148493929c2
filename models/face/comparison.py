"""The appearance model: how far a seen face is from a taught one, once they are registered.

This is the comparison of Možina et al., on a tablet's relief. What differs by no more than the grain does not count,
and each place may be a step out of line.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from models.arrays import Floats, Mask
from models.face.characters import MARKED, character_strength
from models.face.outline import TURNS, WIDTH, Shape, area_of, lowest_turn, sizes, turn_costs
from models.face.registration import Imprint, laid, layers, place, turn_scores
from models.face.relief import RIM, Relief
from models.face.strokes import stroke_mismatch
from models.litert import Graph

GRAPH = "faces.tflite"
MAP_STEP = 2  # places of the canvas to one of the graph's maps
OUTLINE_SPREADS = (0.02, 0.2, 0.25)  # of a size, and cells on a size and on the form: how firmly an outline sets a turn
OUTLINE_WORTH = 6  # the squares of relief that a turn must gain for each variance by which its outline fits worse
TURNS_TRIED, TURNS_TRIED_THOROUGHLY, TURNS_APART = 2, 3, 8
LEAST_MARKS = 0.05  # a face has at least this mean square to explain, so that a blank one is not judged by a speck
RIM_SHARE = 0.55  # of the half width: towards the rim a difference counts ever less, since gloss sparkles there

# The mismatch that real tablets need, over all and in one place. They were chosen on 108 faces of 54
# products, each set against another tablet of its product that was photographed apart.
OVERALL_LIMIT, LOCAL_LIMIT = 0.22, 0.42
ROOM = 1.3  # what those limits are widened by where each stroke is checked too
PLAIN_MISFIT, WORST_STROKE = 1.3, 2  # beyond the first, no stroke need be sought; beyond the second, none is worse
AROUND_CHARACTERS = np.ones((9, 9), np.uint8)  # only these may move apart, or a snapped tablet would fit


@dataclass(frozen=True)
class Face:
    harmonics: Floats
    """Of its outline, in cells, lying as on the canvas."""

    imprint: Imprint

    @cached_property
    def area(self) -> float:
        """Of the canvas within its rim, with what no capture showed."""
        inset = np.pad([min(RIM, sizes(self.harmonics)[WIDTH] / 2)], (0, len(self.harmonics) - 1))
        return max(float(area_of(self.harmonics - inset)) / self.imprint.step**2, 1)

    @cached_property
    def inwardness(self) -> Floats:
        depth = cv2.distanceTransform((self.imprint.weights > 0.5).view(np.uint8), cv2.DIST_L2, 3)
        return np.asarray(depth / max(RIM_SHARE * float(depth.max()), 1)).clip(max=1)

    @cached_property
    def character_strength(self) -> Floats:
        return character_strength(self.imprint)

    @cached_property
    def characters(self) -> Mask:
        return self.character_strength > MARKED


@dataclass(frozen=True)
class Comparison:
    mismatch: float
    """The share of the marks that differ, over all and in the worst place, taken together. 1 is the usual limit."""

    differences: Floats
    """Over the canvas, at MAP_STEP: the share of the marks that differ, within about a character's width."""

    correlation: float
    """Of the two reliefs. It is noticed sooner than a mismatch where an imprint is barely deeper than the grain."""

    shown: float
    """The share of the face that both showed, and so was compared."""

    warp: Floats
    """The 2 × 3 map from the canvas to the relief's cells."""

    relief: Relief
    seen: Imprint
    face: Face

    @property
    def taught(self) -> float:
        """The share of what was seen that teaching saw too."""
        return self.shown * self.face.area / max(float(self.seen.weights.sum()), 1)

    @property
    def to_cells(self) -> Floats:
        """The warp, to the cells that outlines are measured in."""
        return np.column_stack([self.warp[:, :2], self.warp[:, 2] + self.relief.corner])

    def misfit(self, limit: float = 1) -> float:
        """With the worst single stroke, and 1 at so many times the usual limit. Two near misses add up to one."""
        if (coarse := self.mismatch / (ROOM * limit)) > PLAIN_MISFIT:
            return coarse
        characters = self.face.character_strength > MARKED * min(limit, 1) ** 3  # coarse cells blur them too
        strokes = stroke_mismatch(self.seen, self.face.imprint, characters, self.face.inwardness**2, limit)
        return float(np.cbrt(coarse**3 + min(strokes, WORST_STROKE) ** 3))


class FaceComparer:
    def __init__(self, graph: bytes) -> None:
        self._graph = Graph(graph)

    def compare(self, relief: Relief, rings: Floats, shape: Shape, face: Face) -> Comparison:
        """`shape` is that of the whole face, also where only a part shows, and `rings` lie about its centre."""
        warp = place(relief, face.imprint, shape.centre, _likeliest_turns(rings, shape, face, TURNS_TRIED))
        return self._compared(laid(relief, face.imprint, warp), face, warp, relief)

    def compare_thoroughly(self, relief: Relief, rings: Floats, shape: Shape, face: Face) -> Comparison:
        """The best of each likely turn, in one layer and in two. It takes about five times as long."""
        movable, found = cv2.dilate(face.characters.view(np.uint8), AROUND_CHARACTERS) > 0, []
        for turn in _likeliest_turns(rings, shape, face, TURNS_TRIED_THOROUGHLY):
            warp = place(relief, face.imprint, shape.centre, [turn])
            found += [self._compared(each, face, warp, relief) for each in layers(relief, face.imprint, warp, movable)]
        return min(found, key=lambda each: each.misfit())

    def _compared(self, seen: Imprint, face: Face, warp: Floats, relief: Relief) -> Comparison:
        taught = face.imprint
        maps = self._graph(seen.mean, seen.weights, taught.mean, taught.weights)
        differing, marked, compared, differences = (each[..., 0] for each in maps)
        overall = differing.sum() / (marked.sum() + LEAST_MARKS * compared.sum() + 1e-6)
        worst = (differences * face.inwardness[::MAP_STEP, ::MAP_STEP]).max()
        shown = float(np.vdot(seen.weights, taught.weights)) / face.area
        ours, theirs = seen.mean * taught.weights, taught.mean * seen.weights
        correlation = np.vdot(ours, theirs) / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-6)
        mismatch = math.hypot(overall / OVERALL_LIMIT, worst / LOCAL_LIMIT)
        return Comparison(mismatch, differences, float(correlation), shown, warp, relief, seen, face)


def _likeliest_turns(rings: Floats, shape: Shape, face: Face, count: int) -> list[float]:
    share, size, form = OUTLINE_SPREADS
    spreads = np.array([[*(share * sizes(face.harmonics) + size), form]], np.float32)
    costs = OUTLINE_WORTH * turn_costs(shape.harmonics, face.harmonics[None], spreads)[0]
    costs -= turn_scores(rings, face.imprint.rings)
    turns = []
    for _ in range(count):
        turns.append(lowest_turn(costs))
        costs[(costs.argmin() + np.arange(-TURNS_APART, TURNS_APART + 1)) % TURNS] = np.inf
    return turns
