"""Paints made-up damage on good aligned images, so that the classifier can learn what damage does to their features."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import cv2
import numpy as np

from models.arrays import Plane
from models.part.surface import CELL_PX, REASONS

PATCH = 96  # holds the largest blemish
FINE = 2  # shapes are drawn this much larger, for lines thinner than a pixel
AREA_PER_BLEMISH_PX = 5000
FLECKS_PER_BLEMISH = 1.5
DUSTY_BELTS, GRAINS = 0.2, 40  # the share of copies, and the grains in each, most of which the part hides
PLAIN_LEVELS = 2.5  # a cell that changed by this much, as a root mean square, is damaged
UNTOUCHED_LEVELS = 0.15
UNSURE = -1
SEAM_LEVELS = 30  # a step in colour this large is the cap's edge
SEAM_BREAKS, SEAM_FRAYS = 0.25, 0.25  # the shares of copies in which that edge is broken, and only roughly cut
PRINT_TRIES = 6  # places, of which a misprint takes the one that is most like print
SHADOW_LEVELS = 32  # in a shell, a dot as dark as this may be a hole

_Mark: TypeAlias = tuple[Plane, Plane]
"""How far each pixel of a patch goes towards the paint, and that paint: one colour, or another patch."""


@cache
def _noise(across: int, down: int) -> Plane:
    """A sheet of grain, blurred by these numbers of half pixels."""
    white = np.random.default_rng((across, down)).standard_normal((3 * PATCH,) * 2, np.float32)
    noise = cv2.GaussianBlur(white, (9, 9), across / 2, sigmaY=down / 2)
    return noise / float(noise.std())


@dataclass(frozen=True)
class _Brush:
    """Makes one blemish in the middle of a patch. Lengths are in aligned pixels."""

    patch: Plane
    rng: np.random.Generator
    hollow: bool

    @property
    def brightness(self) -> float:
        return float(self.patch[PATCH // 2, PATCH // 2].sum()) / 3

    def between(self, low: float, high: float) -> float:
        return low * math.exp(self.rng.random() * math.log(high / low))

    def tinted(self, levels: float) -> Plane:
        """Damage scatters light, so it is mostly paler than the shell, unless the shell is near white."""
        paler = self.rng.random() < 0.8 - 0.5 * (self.brightness > 150)
        tint = self.rng.uniform(0.7, 1.1, 3) * (levels if paler else -levels)
        return cv2.transform(self.patch, np.column_stack([np.eye(3), tint]))

    def opening(self) -> Plane:
        """The colour of a break: powder or shadow, whichever shows against the shell."""
        powder = self.rng.random() < np.interp(self.brightness, (60, 130, 200), (1, 0.7, 0.1))
        return self.rng.uniform(0.85, 1.05, 3) * (self.rng.uniform(200, 255) if powder else self.rng.uniform(10, 60))

    def grain(self) -> Plane:
        top, left = self.rng.integers(2 * PATCH, size=2)
        return _noise(round(self.between(1, 4)), round(self.between(1, 4)))[top : top + PATCH, left : left + PATCH]

    def lines(self, count: int, length: float, wander: float, thickness: int) -> Plane:
        canvas, heading = _canvas(), self.rng.uniform(0, math.pi)
        if self.rng.random() < 0.25:
            heading = 0  # shells split along their axis
        for _ in range(count):
            turns = self.rng.normal(self.rng.normal(0, 0.05), wander, 10).cumsum()
            headings = heading + self.rng.normal(0, 0.15) + turns - turns.sum() / 10
            path = np.column_stack([np.cos(headings), np.sin(headings)]).cumsum(axis=0) * length / 10
            path += PATCH / 2 - path[4] + self.rng.normal(0, 4 * (count > 1), 2)
            strength = (self.rng.uniform(150, 255) if count > 1 else 255,)
            cv2.polylines(canvas, [(FINE * path).astype(np.int32)], False, strength, thickness, cv2.LINE_AA)
        return _coverage(canvas)

    def oval(self, radius: float, longest: float = 1.8) -> Plane:
        axes = 2 * FINE * radius * self.rng.uniform(1, longest), 2 * FINE * radius * self.rng.uniform(0.6, 1)
        return _coverage(cv2.ellipse(_canvas(), ((FINE * PATCH / 2,) * 2, axes, self.rng.uniform(0, 180)), (255,), -1))

    def scratch(self) -> _Mark:
        if self.rng.random() < 0.2:
            scuff = cv2.blur(self.oval(self.between(7, 15)), (3, 3)) * (self.grain() + 0.5)
            return scuff, self.tinted(self.between(5, 14))
        count, thickness = self.rng.choice([1, 1, 2, 3, 6]), self.rng.choice([1, 1, 2, 3])
        lines = self.lines(count, self.between(15, 75), 0.08, int(thickness)) * (1 + 0.4 * self.grain())
        return lines, self.tinted(self.between(9, 36))

    def crack(self) -> _Mark:
        lines = self.lines(1, self.between(14, 55), self.between(0.1, 0.6), int(self.rng.choice([1, 2, 2, 3, 5, 8])))
        crumbly = np.clip(lines * (1 + self.rng.uniform(0, 1) * self.grain()), 0, 1)
        lit_edge = np.roll(lines, self.rng.choice([-2, -1, 1, 2]), 0) * self.rng.uniform(0, 0.3)
        return (crumbly - lit_edge) * self.between(0.3, 1), self.opening()

    def hole(self) -> _Mark:
        """Ragged, and mottled with powder and shadow."""
        opening = self.opening()
        dark = opening.mean() < self.brightness  # a small, dark one is a pinhole or a speck
        oval = cv2.blur(self.oval(self.between(6 if dark else 3.5, 11), 2.5), (3, 3))
        ragged = np.clip(3 * oval * (1 + self.rng.uniform(0.2, 0.7) * self.grain()) - 1, 0, 1)
        mottle = np.clip(0.7 + self.rng.uniform(0.5 if dark else 0.1, 0.7) * self.grain(), -0.3, 1)
        return ragged * mottle * self.between(0.18, 1), opening

    def puncture(self) -> _Mark:
        """Where a point went in, the shell is crazed, and short fractures run outwards."""
        canvas, reach = _canvas(), self.between(4, 12)
        for heading in self.rng.uniform(0, math.tau, self.rng.integers(3, 7)):
            ends = np.outer(self.rng.uniform((-0.3, 0.6), (0.3, 1)) * reach, (math.cos(heading), math.sin(heading)))
            ends = FINE * (PATCH / 2 + ends + self.rng.normal(0, 0.15 * reach, 2))
            cv2.polylines(canvas, [ends.astype(np.int32)], False, (255,), int(self.rng.integers(1, 4)), cv2.LINE_AA)
        crazed = self.oval(0.5 * reach) * (0.5 + 0.5 * self.grain())
        pit = self.oval(self.between(1, 0.4 * reach)) * self.rng.choice([0, 1.5])
        return (np.maximum(_coverage(canvas), crazed) - pit) * self.between(0.15, 0.7), self.opening()

    def pinhole(self) -> _Mark:
        """Shadow, perhaps within a ring of powder."""
        hole = self.oval(radius := self.between(2.5, 6), 1.4)
        ring = self.oval(radius * self.rng.uniform(1.4, 2.2), 1.3) * self.rng.choice([0, self.rng.uniform(0.4, 1)])
        shadow, powder = self.rng.uniform(0.2, 1) * SHADOW_LEVELS, self.rng.uniform(180, 255)
        return np.maximum(hole, ring), cv2.cvtColor(powder + hole * (shadow - powder), cv2.COLOR_GRAY2RGB)

    def spot(self) -> _Mark:
        oval = cv2.GaussianBlur(self.oval(self.between(2, 6), 1.4), (5, 5), self.between(0.3, 1.1))
        darker = self.rng.random() < np.interp(self.brightness, (40, 90), (0, 0.95))
        darkest = 1.25 * SHADOW_LEVELS * self.hollow
        level = darkest + self.between(10, 90) - 10 if darker else self.rng.uniform(130, 255)
        return oval * min(self.rng.uniform(0.35, 1.3), 1), self.rng.uniform(0.5, 1.1, 3) * level

    def dent(self) -> _Mark:
        hollow = cv2.GaussianBlur(self.oval(self.between(4, 15)), (0, 0), self.between(1, 4))
        relief = hollow - np.roll(hollow, self.rng.choice([-2, -1, 1, 2], 2), (0, 1))
        return relief * (self.rng.uniform(0.12, 0.45) / float(np.abs(relief).max())), np.zeros(3)

    def smear(self) -> _Mark:
        """Moves a piece of the surface, which on bare shell changes next to nothing, and on print breaks it."""
        torn = cv2.blur(self.oval(self.between(4, 13)) * (self.grain() > self.rng.uniform(-3, 0.3)), (2, 2))
        columns = np.arange(PATCH)[:: -1 if self.rng.random() < 0.3 else 1]  # mirrored, as another character
        columns = np.roll(columns, int(self.rng.choice([-1, 1]) * self.rng.integers(3, 14)))
        shell = _middle(self.patch[::4])
        # Moved across the cap's edge, it would be a break and not print.
        return torn * (np.abs(shell[columns] - shell).mean(axis=1) < SEAM_LEVELS), self.patch.take(columns, axis=1)

    def misprint(self) -> _Mark:
        """Fades, blurs or tints whatever stands out from the shell."""
        ink, way = self.patch - _middle(self.patch[:, ::3].swapaxes(0, 1))[:, None], self.rng.integers(3)
        if way == 0:
            paint = self.patch - ink * self.rng.uniform(0.3, 1)
        elif way == 1:
            paint = cv2.GaussianBlur(self.patch, (0, 0), self.between(1.2, 3))
        else:
            paint = self.patch - ink * self.rng.permutation([self.rng.uniform(0.4, 0.8), 0, 0])
        # Where the patch holds the cap's edge, that would be taken for print.
        same_shell = np.abs(_middle(ink[::4])).mean(axis=1) < SEAM_LEVELS / 2
        return self.oval(self.between(10, 40), 1.2) * cv2.erode(same_shell[None].view(np.uint8), np.ones((1, 9))), paint

    def broken_cap(self) -> _Mark:
        """A wedge out of the cap's edge, through which the body shows."""
        depth, width, middle = self.between(6, 40), self.between(3, 22), PATCH / 2
        tip = (middle - depth, middle + self.rng.normal(0, width))
        corners = FINE * np.array([tip, (middle + 3, middle - width), (middle + 3, middle + width)])
        wedge = _coverage(cv2.fillPoly(_canvas(), [corners.astype(np.int32)], (255,)))
        return wedge, self.patch[:, PATCH // 2 + 7, None]


_Painter: TypeAlias = Callable[[_Brush], _Mark]
# Each one's reason, and its share on a solid part and on a shell.
PAINTERS: dict[_Painter, tuple[str, float, float]] = {
    _Brush.scratch: ("scratch", 0.36, 0.34),
    _Brush.crack: ("crack_or_hole", 0.16, 0.11),
    _Brush.hole: ("crack_or_hole", 0.07, 0.07),
    _Brush.puncture: ("crack_or_hole", 0, 0.08),
    _Brush.pinhole: ("spot", 0, 0.04),  # the filters cannot tell it from one, so the detector measures if it is black
    _Brush.broken_cap: ("crack_or_hole", 0, 0),
    _Brush.spot: ("spot", 0.2, 0.15),
    _Brush.dent: ("dent", 0.06, 0.06),
    _Brush.smear: ("print_damaged", 0.08, 0.07),
    _Brush.misprint: ("print_damaged", 0.07, 0.07),
}


class Blemisher:
    """For one face of a product. `depth_px` is each pixel's distance inside its outline, and a shell is `hollow`."""

    def __init__(self, depth_px: Plane, hollow: bool) -> None:
        self._depth_px, self._hollow = depth_px, hollow
        self._on_part = np.pad(np.clip(depth_px, 0, 1).astype(np.float32), PATCH // 2)
        self._places = np.argwhere(depth_px.T > 2.5)
        self._strips = np.array_split(self._places, max(round(len(self._places) / AREA_PER_BLEMISH_PX), 1))
        # More of the surface lies behind a pixel at the rim.
        self._areas = [np.cumsum((depth_px[each[:, 1], each[:, 0]] + 1) ** -0.5) for each in self._strips]
        self._shares = np.cumsum([each[1 + hollow] for each in PAINTERS.values()])

    def blemished(self, aligned: Plane, rng: np.random.Generator) -> tuple[Plane, Plane]:
        """A damaged copy, and for each cell: 0 if it is sound, UNSURE, or its reason's place in REASONS plus 1."""
        margin, (height, width) = PATCH // 2, self._depth_px.shape
        padded: Plane = cv2.copyMakeBorder(aligned, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
        damaged, inside = padded.copy(), np.s_[margin:-margin, margin:-margin]
        energies = np.zeros((len(REASONS) + 1, height // CELL_PX, width // CELL_PX), np.float32)
        seam = _seam(aligned, self._depth_px) if rng.random() < SEAM_BREAKS + SEAM_FRAYS else None
        if seam is not None and rng.random() * (SEAM_BREAKS + SEAM_FRAYS) < SEAM_FRAYS:
            self._fray(damaged[inside], seam, rng)
            seam = None
        for strip, areas in zip(self._strips, self._areas, strict=True):
            painter = list(PAINTERS)[_drawn(self._shares, rng)]
            tries = PRINT_TRIES if PAINTERS[painter][0] == "print_damaged" else 1
            x, y = max((strip[_drawn(areas, rng)] for _ in range(tries)), key=lambda at: _strokes(aligned, *at))
            if seam is not None and strip[0, 0] <= seam < strip[-1, 0]:
                painter, x = _Brush.broken_cap, seam
            box, energy = np.s_[y : y + PATCH, x : x + PATCH], np.zeros_like(self._on_part)
            cover, paint = painter(_Brush(padded[box], rng, self._hollow))
            cover = cover * self._on_part[box]
            left, top, across, down = cv2.boundingRect((cover != 0).view(np.uint8))
            mark = np.s_[top : top + down, left : left + across]
            change = cover[mark][..., None] * (np.broadcast_to(paint, (PATCH, PATCH, 3))[mark] - padded[box][mark])
            damaged[box][mark] += change
            energy[box][mark] = np.square(change) @ np.full(3, 1 / 3)
            energies[REASONS.index(PAINTERS[painter][0]) + 1] += cv2.resize(
                cv2.blur(energy[inside], (7, 7)), energies.shape[:0:-1], interpolation=cv2.INTER_AREA
            )
        return self._dusted(np.clip(damaged[inside], 0, 255), rng), _labels(energies)

    def _fray(self, aligned: Plane, seam: int, rng: np.random.Generator) -> None:
        """A roughly cut edge is no defect."""
        edge = aligned[:, seam - 1 : seam + 1]
        glints = _noise(2, 2)[: len(edge), rng.integers(PATCH), None] * (self._depth_px[:, seam - 1 : seam + 1] > 1)
        edge += np.maximum(glints, 0)[..., None] * rng.uniform(5, 25)

    def _dusted(self, aligned: Plane, rng: np.random.Generator) -> Plane:
        """Flecks on the part, and larger grains on the belt, are no defect."""
        for x, y in self._places[rng.integers(len(self._places), size=round(FLECKS_PER_BLEMISH * len(self._strips)))]:
            height, width = (rng.integers(1, 3), rng.integers(1, 4))[:: -1 if rng.random() < 0.5 else 1]
            fleck = aligned[y : y + height, x : x + width]
            fleck += rng.uniform(0.1, 0.5) * ((20 if rng.random() < 0.5 else 200) - fleck)
        if rng.random() >= DUSTY_BELTS:
            return aligned
        grains, (height, width) = np.zeros(self._depth_px.shape, np.uint8), self._depth_px.shape
        for x, y, radius, level in rng.integers((0, 0, 2, 60), (8 * width, 8 * height, 12, 255), (GRAINS, 4)).tolist():
            cv2.circle(grains, (x, y), radius, (level,), -1, cv2.LINE_AA, 3)
        cover = (grains * np.clip(-self._depth_px, 0, 1) / 255).astype(np.float32)
        return cv2.blendLinear(np.full_like(aligned, rng.choice([50, 255])), aligned, cover, 1 - cover)


def _drawn(cumulative_odds: Plane, rng: np.random.Generator) -> int:
    return int(cumulative_odds.searchsorted(rng.random() * cumulative_odds[-1]))


def _strokes(aligned: Plane, x: int, y: int) -> float:
    """High on print: the third largest step along the line, since the cap's edge or the outline makes up to two."""
    line = aligned[y, max(x - 12, 0) : x + 13 : 3, 1]
    return float(np.sort(np.abs(line[1:] - line[:-1]))[-3:][0])


def _middle(lines: Plane) -> Plane:
    """The median down the first axis."""
    middle: Plane = np.sort(lines, axis=0)[len(lines) // 2]
    return middle


def _seam(aligned: Plane, depth_px: Plane) -> int | None:
    profile = _middle(aligned[::4])
    steps = np.abs(profile[4:] - profile[:-4]).mean(axis=1) * (depth_px.max(axis=0)[2:-2] > 0.9 * depth_px.max())
    return int(steps.argmax()) + 2 if steps.max() > SEAM_LEVELS else None


def _labels(energies: Plane) -> Plane:
    change = np.sqrt(np.abs(energies.sum(axis=0)))
    near_change = cv2.dilate(change, np.ones((3, 3), np.uint8))
    untouched = (change < UNTOUCHED_LEVELS) & (near_change < PLAIN_LEVELS)
    return np.where(change > PLAIN_LEVELS, energies.argmax(axis=0), np.where(untouched, 0, UNSURE))


def _canvas() -> Plane:
    return np.zeros((FINE * PATCH,) * 2, np.uint8)


def _coverage(canvas: Plane) -> Plane:
    return cv2.resize(canvas, (PATCH, PATCH), interpolation=cv2.INTER_AREA) * np.float32(1 / 255)
