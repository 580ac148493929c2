"""Which taught face a piece shows, and which other comes nearest. The order has no say, so it can suggest nothing.

A cost is twice a negative log likelihood, but for a constant. A misfit is 1 at its limit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np

from models.arrays import Floats
from models.face import comparison
from models.face.comparison import FaceComparer
from models.face.outline import FORM, WIDTH, Shape, lowest_turn, rotation, sizes, turn_costs, turned
from models.face.registration import rings_of, turn_scores
from models.face.relief import Relief
from models.pouch.pieces import Piece
from models.pouch.poses import HALF, KINDS, ON_EDGE, SHARES, spread_cost
from models.pouch.stock import Faces, Stock, Twins
from models.recipe import Recipe
from models.tables import stored

MARGIN = 6.0  # in cost: the best reading must be 20 times as likely as its rival
REACH = 36.0  # in cost: no imprint can make up for so much worse a colour and outline
MOST_POSES, MOST_LOOKED_AT, MOST_COMPARISONS = 150, 40, 7  # of one piece, the likeliest first
PLAIN_FIT, ROUGH_MARGIN = 0.5, 15  # once an imprint fits so well, what is roughly so much costlier is not compared
FACES_KEPT_READY = 300  # about 200 kB each
CONTACT_SPREADS = np.array([0.05, 0.05, 0.04, 0.12], np.float32)  # length, width, form and notch: see `_hidden_depth`
LONGEST_CONTACT = 1.2  # radii: a longer one is a side against a side, which hides nothing more
HALF_LENIENCE = 1.25  # a break runs along the score line, and spoils the face beside it
USUAL_MISFIT = 0.25  # of a tablet to its own imprint: a better fit is no further evidence
LIKENESS_WEIGHT, ENOUGH_CELLS = 35, 900  # about the independent places of a face, and of how large a face
UNEXPLAINED = 0.15  # the share of a relief that differs between any two tablets
IMPRINT_WEIGHTS = 4.0, 4.0  # of a misfit's logarithm and its square: one past its limit rules a face out
LEAST_SHOWN = 0.15  # of a face: under more print and glare than that leaves, it is not confirmed
JOINT_LIMIT = 1.1  # what is odd in colour and in outline at once is likelier an untaught tablet
THICKEST_EDGE = 0.88  # of the width when flat
# An edge that no capture showed must fit the more closely, the rarer edges are: narrow strangers fit it too.
EDGE_ODDNESS, MOST_EDGE_ODDNESS = 0.08, 0.75


@dataclass(frozen=True)
class Reading:
    """One thing that a piece might be."""

    item: str
    appearance: int
    face: int
    pose: int
    angle: float
    cost: float
    colour_misfit: float
    outline_misfit: float
    imprint_misfit: float = 0
    correlation: float = 0
    shown: float = 1

    @property
    def kind(self) -> int:
        return int(KINDS[self.pose])

    @property
    def share(self) -> float:
        return SHARES[self.kind]

    @property
    def misfit(self) -> float:
        return math.hypot(self.colour_misfit, self.outline_misfit)


class Identifier:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.stock, self.faces = stored(Stock, recipe), stored(Faces, recipe)
        pairs = stored(Twins, recipe).pairs.tolist()
        self._twins = {face: twin for pair in pairs for face, twin in (pair, pair[::-1])}
        self._face = lru_cache(FACES_KEPT_READY)(self.faces.face)
        self._pose_costs = (self.faces.rarity + spread_cost(self.faces.spreads))[:, KINDS]

    def shortlist(self, piece: Piece) -> list[Reading]:
        """By colour and outline alone, the likeliest first: each face's best pose of each kind."""
        stock, faces = self.stock, self.faces
        distances = stock.colour_distances(piece.colour)
        near = np.flatnonzero((distances <= distances.min() + stock.colour_limit)[faces.appearances])
        hidden = CONTACT_SPREADS * _hidden_depth(piece)
        spreads = np.hypot(faces.spreads[near][:, KINDS], hidden[:-1])
        notches = (piece.notch - faces.notches[near, 0]).clip(0) / np.hypot(faces.notches[near, 1], hidden[-1])
        priors = (distances**2 + stock.colour_spread_costs)[faces.appearances[near], None] + self._pose_costs[near]
        errors = (sizes(piece.shape.harmonics) - faces.sizes[near]) / spreads[..., :FORM]
        flat = sizes(piece.shape.harmonics)[WIDTH] > THICKEST_EDGE * faces.sizes[near, 0, WIDTH]
        priors[flat[:, None] & (KINDS == ON_EDGE)] = np.inf
        rough = (priors + errors[..., 0] ** 2 + errors[..., 1] ** 2).ravel()
        rows, poses = np.divmod(
            np.argsort(rough)[: min(MOST_POSES, (rough < rough.min() + 3 * REACH).sum())], len(KINDS)
        )
        by_turn = turn_costs(piece.shape.harmonics, faces.harmonics[near[rows], poses], spreads[rows, poses])
        squares = by_turn.min(axis=1)
        costs = priors[rows, poses] + squares  # a notch says that an outline is wrong, but not what is right
        readings: dict[tuple[int, int], Reading] = {}
        for index in np.argsort(costs)[: (costs < costs.min() + REACH).sum()]:
            face, pose = int(near[rows[index]]), int(poses[index])
            if (face, KINDS[pose]) not in readings:
                appearance = int(faces.appearances[face])
                readings[face, KINDS[pose]] = Reading(
                    item=str(stock.items[appearance]),
                    appearance=appearance,
                    face=face,
                    pose=pose,
                    angle=lowest_turn(by_turn[index]),
                    cost=float(costs[index]),
                    colour_misfit=float(distances[appearance] / stock.colour_limit[appearance]),
                    outline_misfit=math.sqrt(squares[index] + notches[rows[index]] ** 2) / faces.outline_limits[face],
                )
        return list(readings.values())

    def read(self, piece: Piece, relief: Relief, shortlist: list[Reading]) -> list[Reading]:
        """Those of the shortlist that could be the best or its rival, with their imprints compared, the best first.

        A rough look at each imprint spares most of the close ones, where dozens of white tablets are alike.
        """
        about = cache(lambda *offset: rings_of(relief, piece.shape.centre + offset))
        squares, weight = float(np.vdot(relief.values, relief.values)) + 1, min(1, relief.weights.sum() / ENOUGH_CELLS)

        def rings(shape: Shape) -> Floats:
            """The halves of like tablets have nearly one centre, and share theirs."""
            return np.asarray(about(*2 * ((shape.centre - piece.shape.centre) / 2).round()))

        def rough_cost(reading: Reading) -> float:
            if not self._comparable(reading):
                return reading.cost
            seen = rings(self._whole_shape(piece, reading))
            explained = turn_scores(seen, self._face(reading.face).imprint.rings).max() / squares
            return reading.cost + weight * _likeness_cost(min(explained, 1))

        def compared(reading: Reading) -> Reading:
            if not self._comparable(reading):
                return reading
            shape, limit = self._whole_shape(piece, reading), float(self.faces.imprint_limits[reading.face])
            found = self._comparer.compare(relief, rings(shape), shape, self._face(reading.face))
            misfit = found.mismatch / limit / (HALF_LENIENCE if reading.kind == HALF else 1)
            cost = reading.cost + _misfit_cost(misfit) + weight * _likeness_cost(max(found.correlation, 0) ** 2) / limit
            shown = found.shown / reading.share
            return replace(reading, cost=cost, imprint_misfit=misfit, correlation=found.correlation, shown=shown)

        ranked = sorted((rough_cost(each), index) for index, each in enumerate(shortlist[:MOST_LOOKED_AT]))
        readings: list[Reading] = []
        for cost, index in ranked[:MOST_COMPARISONS]:
            if readings and readings[0].imprint_misfit < PLAIN_FIT and cost > ranked[0][0] + ROUGH_MARGIN:
                break
            readings = sorted([*readings, compared(shortlist[index])], key=lambda each: each.cost)
        return readings

    def doubt(self, readings: Sequence[Reading]) -> tuple[float, tuple[str, float]]:
        """How unsure the best reading is, where 1 is too unsure, and what else the piece may be."""
        best = readings[0]
        guessed = self.faces.rarity[best.face, ON_EDGE] * EDGE_ODDNESS if best.kind == ON_EDGE else 0
        oddness = math.sqrt(best.misfit**2 + min(guessed, MOST_EDGE_ODDNESS)) / JOINT_LIMIT
        doubts = [(max(oddness, float(best.shown < LEAST_SHOWN)), (best.item, best.share))]
        if best.face in self._twins:
            doubts.append((1, (str(self.stock.items[self.faces.appearances[self._twins[best.face]]]), best.share)))
        for rival in readings[1:]:
            if faults := (rival.item != best.item) + (rival.share != best.share):
                lead = (rival.cost - best.cost) / MARGIN + faults - 1  # to pack another item and share takes two faults
                doubts.append((2 ** (1 - lead), (rival.item, rival.share)))
        return max(doubts)

    def _whole_shape(self, piece: Piece, reading: Reading) -> Shape:
        if reading.kind != HALF:
            return piece.shape
        centre = piece.shape.centre + rotation(reading.angle) @ self.faces.origins[reading.face, reading.pose]
        return Shape(centre, turned(self.faces.harmonics[reading.face, 0], reading.angle))

    def _comparable(self, reading: Reading) -> bool:
        return reading.kind != ON_EDGE and bool(self.faces.imprinted[reading.face])

    @cached_property
    def _comparer(self) -> FaceComparer:
        return FaceComparer(self._recipe.members[comparison.GRAPH])


def _hidden_depth(piece: Piece) -> float:
    """How deep a neighbour may lie over a piece: the sagitta of a chord as long as their contact."""
    radius = float(sizes(piece.shape.harmonics)[WIDTH])
    return min(piece.contact, LONGEST_CONTACT * radius) ** 2 / (4 * radius)


def _likeness_cost(explained: float) -> float:
    """From the share of a relief's squares that a taught imprint explains."""
    return LIKENESS_WEIGHT * math.log(1 - (1 - UNEXPLAINED) * explained)


def _misfit_cost(misfit: float) -> float:
    by_ratio, by_square = IMPRINT_WEIGHTS
    misfit = max(misfit, USUAL_MISFIT)
    return by_ratio * math.log(misfit / USUAL_MISFIT) + by_square * (misfit**2 - USUAL_MISFIT**2)
