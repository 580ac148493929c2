"""Which taught face a piece shows, and which other comes nearest. The order has no say, so it can suggest nothing."""

import cmath
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from models.arrays import Floats
from models.face import comparison
from models.face.characters import MARKED, character_strength
from models.face.comparison import Comparison, FaceComparer
from models.face.outline import LENGTH, Shape, area_of, rotation, turned
from models.face.registration import Imprint, rings_of, turn_scores
from models.face.relief import Relief
from models.pouch.lines import break_misfit, rim_misfit
from models.pouch.pieces import Piece
from models.pouch.poses import HALF, ON_EDGE, WHOLE
from models.pouch.shortlist import Reading
from models.pouch.stock import Faces, Stock, Twins
from models.recipe import Recipe
from models.tables import shared, stored

MARGIN = 6.0  # in cost: the best reading must be 20 times as likely as its rival
TWIN_MARGIN, PLAIN_IMPRINT = 24.0, 0.6  # the same beside a twin, which is ruled out only by such a correlation
MOST_COMPARISONS = 7  # of one piece, the likeliest first
PLAIN_FIT, ROUGH_MARGIN = 0.4, 15  # once an imprint fits so well, what is roughly so much costlier is not compared
VERIFIED_LENIENCE, SAME_AREA = 1.3, 0.05  # for an outline that print or a neighbour has bent, if all else is sure
HALF_LENIENCE = 1.25  # a break runs along the score line, and spoils the face beside it
USUAL_MISFIT = 0.25  # of a tablet to its own imprint: a better fit is no further evidence
LIKENESS_WEIGHT, ENOUGH_CELLS = 35, 900  # about the independent places of a face, and of how large a face
UNEXPLAINED = 0.15  # the share of a relief that differs between any two tablets
IMPRINT_WEIGHTS = 4.0, 4.0  # of a misfit's logarithm and its square: one past its limit rules a face out
LEAST_SHOWN = 0.15  # of a face: under more print and glare than that leaves, it is not confirmed
WELL_SHOWN = 0.8  # the less than this shows, the better it must fit
JOINT_LIMIT = 1.1  # what is odd in colour, outline and imprint at once is likelier an untaught tablet
JOINT_IMPRINT = 0.95  # how much the imprint counts in that: real tablets vary most in it
SEEN_IMPRINT = 0.5  # the correlation from which a piece surely shows a face
LETTERED = 6 * MARKED  # a taught face is a mean of several; in one capture, grain alone can reach nearly this
PLAINLY_MARKED = 2 * MARKED
# An edge that no capture showed must fit the more closely, the rarer edges are: narrow strangers fit it too.
EDGE_ODDNESS, MOST_EDGE_ODDNESS = 0.08, 0.75


class _Seen:
    """One piece's face, while it is read."""

    def __init__(self, piece: Piece, relief: Relief, thorough: bool) -> None:
        self.piece, self.relief, self.thorough = piece, relief, thorough
        self.weight = min(1.0, float(relief.weights.sum()) / ENOUGH_CELLS)
        self.rings = cache(lambda offset: rings_of(relief, piece.shape.centre + offset))

    @cached_property
    def lettering(self) -> float:
        """1 if it surely shows characters, which no edge does."""
        return float(character_strength(Imprint(self.relief.values, self.relief.weights, 1)).max() / LETTERED)


class Identifier:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.stock, self.faces = shared(Stock, recipe), shared(Faces, recipe)
        self._twins: dict[int, list[int]] = {}
        for face, twin in np.concatenate([pairs := stored(Twins, recipe).pairs, pairs[:, ::-1]]).tolist():
            self._twins.setdefault(face, []).append(twin)

    def read(self, piece: Piece, relief: Relief, shortlist: list[Reading], thorough: bool = False) -> list[Reading]:
        """Those of the shortlist that could be the best or its rival, with their imprints compared, the best first."""
        seen, readings = _Seen(piece, relief, thorough), list[Reading]()
        for behind, reading in self._likeliest(seen, shortlist):
            if readings and (best := readings[0]).imprint_misfit < PLAIN_FIT:
                if behind > ROUGH_MARGIN + TWIN_MARGIN * (best.face in self._twins):
                    break
                if (reading.item, reading.share) == (best.item, best.share):
                    continue
            readings = sorted([*readings, self._compared(seen, reading)], key=lambda each: each.cost)
        return [self._checked_for_damage(seen, readings[0]), *readings[1:]]

    def doubt(self, readings: Sequence[Reading]) -> tuple[float, tuple[str, float]]:
        """How unsure the best reading is, where 1 is too unsure, and what else the piece may be."""
        best = readings[0]
        guessed = self.faces.rarity[best.face, ON_EDGE] * EDGE_ODDNESS if best.kind == ON_EDGE else 0
        imprint = (JOINT_IMPRINT * best.imprint_misfit) ** 2 / np.clip(best.shown / WELL_SHOWN, LEAST_SHOWN, 1)
        squares = best.misfit**2 + imprint + min(guessed, MOST_EDGE_ODDNESS)
        oddness = math.sqrt(squares) / JOINT_LIMIT
        doubts = [(max(oddness, float(best.shown < LEAST_SHOWN)), (best.item, best.share))]
        twins = self._twins.get(best.face, [])
        if twins and best.correlation < PLAIN_IMPRINT:
            doubts.append((1, (str(self.stock.items[self.faces.appearances[twins[0]]]), best.share)))
        for rival in readings[1:]:
            if faults := (rival.item != best.item) + (rival.share != best.share):
                margin = TWIN_MARGIN if rival.face in twins else MARGIN
                lead = (rival.cost - best.cost) / margin + faults - 1  # to pack another item and share takes two faults
                doubts.append((2 ** (1 - lead), (rival.item, rival.share)))
        return max(doubts)

    def _likeliest(self, seen: _Seen, shortlist: list[Reading]) -> list[tuple[float, Reading]]:
        """Each with how far it is behind the first, by a rough look at its imprint: dozens of white ones are alike."""
        rough, groups = np.array([each.cost for each in shortlist]), defaultdict(list)
        for index, each in enumerate(shortlist):
            if self._comparable(each):
                groups[self._offset(each)].append(index)
        squares = float(np.vdot(seen.relief.values, seen.relief.values)) + 1
        for offset, indices in groups.items():
            taught = np.array([self.faces.rings(shortlist[index].face) for index in indices])
            explained = turn_scores(seen.rings(offset), taught).max(axis=1) / squares
            rough[indices] += seen.weight * _likeness_cost(explained.clip(max=1))
        ranked = np.argsort(rough, kind="stable")
        imprinted = np.isin(ranked, [index for indices in groups.values() for index in indices])
        # Dozens of round tablets on edge can look like one oval, and must not crowd out its own face.
        ranked = ranked[np.where(imprinted, imprinted.cumsum(), (~imprinted).cumsum()) <= MOST_COMPARISONS]
        return [(rough[index] - rough[ranked[0]], shortlist[index]) for index in ranked]

    def _compared(self, seen: _Seen, reading: Reading) -> Reading:
        limit = float(self.faces.imprint_limits[reading.face])
        if reading.kind == ON_EDGE:
            misfit = seen.lettering / min(limit, 1) ** 2  # coarse cells blur characters
            return replace(reading, cost=reading.cost + _misfit_cost(misfit * comparison.ROOM), imprint_misfit=misfit)
        if not self._comparable(reading):
            return reading
        face = self.faces.ready_face(reading.face)
        thorough = seen.thorough and face.characters.any()
        compare = self._comparer.compare_thoroughly if thorough else self._comparer.compare
        found = compare(seen.relief, seen.rings(self._offset(reading)), self._whole_shape(seen.piece, reading), face)
        misfit = found.misfit(limit * (HALF_LENIENCE if reading.kind == HALF else 1))
        evidence = seen.weight / max(1, limit)  # a face that varies says less
        explained = max(found.correlation, 0) ** 2 * min(1, found.taught / WELL_SHOWN)
        cost = _misfit_cost(misfit * comparison.ROOM) + evidence * float(_likeness_cost(explained))
        verified = misfit < PLAIN_FIT and _verified(seen.piece, reading, found, self.faces)
        return replace(
            reading,
            cost=reading.cost + cost,
            outline_misfit=reading.outline_misfit / (VERIFIED_LENIENCE if verified else 1),
            imprint_misfit=misfit,
            correlation=found.correlation,
            shown=min(found.shown / reading.share, _characters_taught(found)),
            comparison=found,
        )

    def _checked_for_damage(self, seen: _Seen, best: Reading) -> Reading:
        """Damage says nothing of which tablet it is, so it has no part in the ranking and gets no lenience."""
        if best.kind == ON_EDGE:  # a tablet that has lost a side is as narrow, but shows its imprint
            likeness = math.sqrt(seen.weight) * self._compared(seen, replace(best, pose=WHOLE)).correlation
            return replace(best, imprint_misfit=max(best.imprint_misfit, likeness / SEEN_IMPRINT))
        if best.unseen >= 1:
            return replace(best, outline_misfit=max(best.outline_misfit, best.unseen))
        if best.kind != WHOLE or not best.comparison:
            return best
        if PLAIN_FIT < best.imprint_misfit < 1 and (rim := rim_misfit(best.comparison)) >= 1:
            return replace(best, imprint_misfit=rim)
        gap = float(seen.piece.sizes[LENGTH] - self.faces.sizes[best.face, WHOLE, LENGTH])
        return replace(best, break_misfit=break_misfit(best.comparison, gap))

    def _whole_shape(self, piece: Piece, reading: Reading) -> Shape:
        if reading.kind != HALF:
            return piece.shape
        centre = piece.shape.centre + rotation(reading.angle) @ self.faces.origins[reading.face, reading.pose]
        return Shape(centre, turned(self.faces.harmonics[reading.face, 0], reading.angle))

    def _offset(self, reading: Reading) -> tuple[int, int]:
        """Of the whole face's centre from the piece's, to two cells, so that the halves of like tablets share rings."""
        x, y = self.faces.origins[reading.face, reading.pose].tolist()
        offset = complex(x, y) * cmath.exp(1j * reading.angle) / 2
        return 2 * round(offset.real), 2 * round(offset.imag)

    def _comparable(self, reading: Reading) -> bool:
        return reading.kind != ON_EDGE and bool(self.faces.imprinted[reading.face])

    @cached_property
    def _comparer(self) -> FaceComparer:
        return FaceComparer(self._recipe.members[comparison.GRAPH])


def _verified(piece: Piece, reading: Reading, found: Comparison, faces: Faces) -> bool:
    """Whether its characters say which tablet it is, and its area that it is one, and whole."""
    if reading.kind != WHOLE or found.correlation < PLAIN_IMPRINT:
        return False
    share = area_of(piece.shape.harmonics) / faces.areas[reading.face, WHOLE]
    return bool(abs(share - 1) < SAME_AREA and found.face.characters.any())


def _characters_taught(found: Comparison) -> float:
    """The share of the seen characters that lie where teaching saw the face. Anywhere else, any imprint would fit."""
    if found.taught > WELL_SHOWN:
        return 1
    excess = (character_strength(found.seen) - PLAINLY_MARKED).clip(0)
    return float(np.vdot(excess, found.face.imprint.weights) / excess.sum()) if excess.any() else 1


def _likeness_cost(explained: Floats | float) -> Floats:
    """From the share of a relief's squares that a taught imprint explains."""
    return np.asarray(LIKENESS_WEIGHT * np.log(1 - (1 - UNEXPLAINED) * explained))


def _misfit_cost(misfit: float) -> float:
    by_ratio, by_square = IMPRINT_WEIGHTS
    misfit = max(misfit, USUAL_MISFIT)
    return by_ratio * math.log(misfit / USUAL_MISFIT) + by_square * (misfit**2 - USUAL_MISFIT**2)
