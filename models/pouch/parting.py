"""Joins regions, or cuts one that has no neck, where that fits the stock better."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice

import cv2
import numpy as np

from models.arrays import Indices
from models.face.relief import Relief
from models.pouch.pieces import Piece
from models.pouch.poses import WHOLE
from models.pouch.regions import Region, area, dents
from models.pouch.shortlist import Reading

CUTS_TRIED = 4  # of one outline
MOST_CUTS = 12  # of one region, which bounds the time that a heap takes
PIECE_COST, CONTACT_COST = 0.5, 0.3  # of two explanations that fit alike, fewer pieces, halves and cuts win
WORST_MISFIT = 1.5  # a foreign tablet is no worse for being very foreign, or it would be cut to pieces
CLEAR_FIT = 0.7  # ends the search
LEAST_NOTCH = 1.0  # pixels; a shallower dent is noise
CLUMP_NOTCH = 2.0  # pixels: with no deeper dent, an imprint that does not fit is no sign of a clump
LEAST_SOLIDITY = 0.82  # the share of their joint hull that regions must fill to be taken for one piece


@dataclass(frozen=True, eq=False)
class Part:
    region: Region
    piece: Piece
    shortlist: list[Reading]
    relief: Callable[[], Relief]
    compare: Callable[[Relief], list[Reading]]

    @cached_property
    def readings(self) -> list[Reading]:
        """With their imprints compared, which takes the longest."""
        return self.compare(self.relief())

    @property
    def misfit(self) -> float:
        """A clump can have the outline of some larger tablet's half, but not its imprint too."""
        if self.shortlist[0].misfit >= WORST_MISFIT:
            return WORST_MISFIT
        return min(max(self.readings[0].misfit, self.readings[0].imprint_misfit), WORST_MISFIT)

    @property
    def whole(self) -> bool:
        """Whether it is a tablet that lies flat, with its imprint."""
        return any(each.kind == WHOLE for each in self.shortlist) and self.misfit < 1 and self.readings[0].kind == WHOLE

    @property
    def plainly_whole(self) -> bool:
        return self.whole and self.misfit < CLEAR_FIT

    @property
    def share(self) -> float:
        return (self.readings if self.misfit < WORST_MISFIT else self.shortlist)[0].share


def part(regions: Sequence[Region], read: Callable[[Region], Part], least_area: float) -> list[Part]:
    parts = [read(region) for region in regions]
    for first, second in combinations(list(parts), 2):
        if first in parts and second in parts and not (first.plainly_whole or second.plainly_whole):
            parts = _joined(parts, first, second, read)
    return [piece for each in parts for piece in _cut(each, read, least_area)]


def _joined(parts: list[Part], first: Part, second: Part, read: Callable[[Region], Part]) -> list[Part]:
    """With two parts and those between them as one, if that is a whole tablet: a joint can look like a gap."""
    hull = cv2.convexHull(np.concatenate([first.region.outline, second.region.outline]))[:, 0]
    within = [each for each in parts if cv2.pointPolygonTest(hull, each.region.outline.mean(axis=0), False) > 0]
    if not LEAST_SOLIDITY < sum(area(each.region.outline) for each in within) / area(hull) < 1 / LEAST_SOLIDITY:
        return parts
    if any(each.plainly_whole for each in within):
        return parts
    others = [each for each in parts if each not in within]
    joint = read(Region.among(hull, [each.region.outline for each in others]))
    fits_better = joint.whole and joint.misfit < max(each.misfit if each.whole else 1 for each in within)
    # Where nothing fits, the one that is a tablet in outline gets a second look, and the truer reason.
    shaped = joint.shortlist[0].kind == WHOLE and joint.shortlist[0].outline_misfit < CLEAR_FIT
    hopeless = shaped and joint.shortlist[0].misfit < WORST_MISFIT and max(each.misfit for each in within) >= 1
    return [*others, joint] if fits_better or hopeless else parts


def _cut(whole: Part, read: Callable[[Region], Part], least_area: float) -> list[Part]:
    if whole.misfit < 1 or (whole.shortlist[0].misfit < 1 and dents(whole.region.outline).max() < CLUMP_NOTCH):
        return [whole]
    return _explained(whole, read, least_area, iter(range(MOST_CUTS)))


def _explained(part: Part, read: Callable[[Region], Part], least_area: float, tries: Iterator[int]) -> list[Part]:
    """Each cut uses up one of the `tries`."""
    best = [part]
    if part.misfit < CLEAR_FIT:
        return best
    for halves, _ in zip(islice(cuts(part.region, least_area), CUTS_TRIED), tries, strict=False):
        pieces = [piece for half in halves for piece in _explained(read(half), read, least_area, tries)]
        if len(best := min(best, pieces, key=_cost)) > 1 and _clear(best):
            break
    return best


def cuts(region: Region, least_area: float) -> Iterator[list[Region]]:
    """Ways to part a clump along a straight line from one of its notches, the narrowest neck first."""
    polygon = region.outline
    depths, count = dents(polygon), len(polygon)
    window = (np.arange(count)[:, None] + np.arange(-3, 4)) % count
    # A notch's tip is where the outline turns inwards hardest. Depth alone misplaces it in a lopsided pocket.
    behind, ahead = polygon - polygon[window[:, 0]], polygon[window[:, -1]] - polygon
    turn = np.arctan2(behind[:, 0] * ahead[:, 1] - behind[:, 1] * ahead[:, 0], (behind * ahead).sum(axis=1))
    turn *= -np.sign(cv2.contourArea(polygon, oriented=True))
    tips = np.flatnonzero((depths > LEAST_NOTCH) & (turn >= turn[window].max(axis=1)) & (turn > 0.1))
    walked = np.cumsum(np.hypot(*(polygon - polygon[window[:, 2]]).T))
    around = np.abs(walked[tips, None] - walked)
    around = np.minimum(around, walked[-1] - around)
    across = np.linalg.norm(polygon[tips, None] - polygon, axis=2)
    necks = (
        (across + 2)
        / np.minimum(around + 1e-3, 3 * across + 12)
        / (1 + turn.clip(0, 1.2) + turn[tips, None].clip(0, 1.2))
    )
    necks[around < 1.25 * across + 2] = np.inf
    starts, ends = np.nonzero((necks <= necks[:, window].min(axis=2)) & np.isfinite(necks))
    tried: list[tuple[int, int]] = []
    for choice in np.argsort(necks[starts, ends]):
        first, last = sorted((int(tips[starts[choice]]), int(ends[choice])))
        if any(abs(first - a) + abs(last - b) <= 4 for a, b in tried):
            continue
        tried.append((first, last))
        # The points at the notches' very tips would be left as spurs on one part or the other.
        sides = np.arange(first + 1, last), np.arange(last + 1, count + first) % count
        areas = [area(polygon[side]) for side in sides]
        if min(areas) >= least_area and sum(areas) < area(polygon) + 1:  # a cut outside the clump would add area
            yield [_closed(region, side) for side in sides]


def _closed(region: Region, side: Indices) -> Region:
    """Those points of its outline, and a straight cut from the last to the first."""
    points = region.outline[side]
    cut = np.linspace(points[-1], points[0], round(float(np.hypot(*(points[0] - points[-1])))) + 2)[1:-1]
    touching = np.zeros(len(side), bool) if region.touching is None else region.touching[side]
    return Region(np.concatenate([points, cut], dtype=np.float32), np.append(touching, np.ones(len(cut), bool)))


def _clear(parts: list[Part]) -> bool:
    """A tablet cut in two fits as two halves, so those are not taken at their word."""
    return all(each.misfit < CLEAR_FIT for each in parts) and sum(each.share < 1 for each in parts) < 2


def _cost(parts: list[Part]) -> float:
    total = 0.0
    for each in parts:
        diameter = 2 * float(each.piece.shape.harmonics[0].real)
        total += PIECE_COST / each.share + CONTACT_COST * (each.piece.contact / diameter) ** 2 + each.misfit**2
        if each.misfit >= 1:  # a deep notch says that there is more to part
            total += max(0.0, dents(each.region.outline).max() - LEAST_NOTCH)
    return total
