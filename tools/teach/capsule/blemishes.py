"""Paints made-up damage on good strips, so that the surface witness can learn what damage does to its features."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.strip import CELL_PX, HEIGHT, RADIUS_PX

PATCH = HEIGHT
FINE = 2  # shapes are drawn this much larger, for lines thinner than a pixel
BLEMISHES_PER_STRIP = 4
SPECKS_PER_STRIP = 6
PLAIN_LEVELS = 3.5  # a cell that changed by this much, as a root mean square, is damaged
UNTOUCHED_LEVELS = 0.15
UNSURE = -1


@dataclass(frozen=True)
class _Brush:
    """Makes the change that one blemish brings to a patch, in levels."""

    patch: Plane
    at: tuple[float, float]
    rng: np.random.Generator

    def between(self, low: float, high: float) -> float:
        return low * math.exp(self.rng.random() * math.log(high / low))

    def tint(self) -> Plane:
        """Damage scatters light, so it is mostly paler than the shell, unless the shell is near white."""
        paler = self.rng.random() < 0.8 - 0.5 * (self.patch[int(self.at[1]), int(self.at[0])].mean() > 150)
        return self.rng.uniform(0.7, 1.1, 3).astype(np.float32) * (1 if paler else -1)

    def grain(self) -> Plane:
        white = self.rng.standard_normal((PATCH, PATCH), np.float32)
        grain = cv2.GaussianBlur(white, (9, 9), self.between(0.5, 2), sigmaY=self.between(0.5, 2))
        return grain / float(grain.std())

    def lines(self, count: int, radii: float, wander: float, thickness: int) -> Plane:
        canvas, heading = np.zeros((FINE * PATCH,) * 2, np.uint8), self.rng.uniform(0, math.pi)
        if self.rng.random() < 0.25:
            heading = 0  # shells split along their axis
        for _ in range(count):
            turns = self.rng.normal(self.rng.normal(0, 0.05), wander, 10).cumsum()
            headings = heading + self.rng.normal(0, 0.15) + turns - turns.mean()
            path = np.column_stack([np.cos(headings), np.sin(headings)]).cumsum(axis=0) * radii * RADIUS_PX / 10
            path += self.at - path.mean(axis=0) + self.rng.normal(0, 0.09 * RADIUS_PX * (count > 1), 2)
            strength = (self.rng.uniform(150, 255),)
            cv2.polylines(canvas, [(FINE * path).astype(np.int32)], False, strength, thickness, cv2.LINE_AA)
        return _coverage(canvas)

    def oval(self, radii: float) -> Plane:
        canvas = np.zeros((FINE * PATCH,) * 2, np.uint8)
        axes = 2 * FINE * RADIUS_PX * radii * self.rng.uniform((1, 0.6), (1.8, 1))
        centre = FINE * self.at[0], FINE * self.at[1]
        cv2.ellipse(canvas, (centre, tuple(axes), self.rng.uniform(0, 180)), (255,), -1)
        return _coverage(canvas)

    def scratch(self) -> Plane:
        if self.rng.random() < 0.3:
            tint = self.tint()
            scuff = cv2.blur(self.oval(self.between(0.1, 0.3)), (3, 3)) * (self.grain() + 0.5)
            return scuff[..., None] * tint * self.between(6, 36)
        count, thickness = self.rng.choice([1, 1, 2, 3, 6]), self.rng.choice([1, 1, 2, 3])
        lines = self.lines(count, self.between(0.35, 1.8), 0.08, int(thickness)) * (1 + 0.4 * self.grain())
        return lines[..., None] * self.tint() * self.between(10, 60)

    def crack(self) -> Plane:
        lines = self.lines(1, self.between(0.25, 1.2), self.between(0.1, 0.6), int(self.rng.integers(2, 7)))
        lit_edge = (lines - np.roll(lines, self.rng.choice([-2, -1, 1, 2]), 0) * self.rng.random())[..., None]
        return lit_edge * (1 + 0.6 * self.grain()[..., None]) * self.tint() * self.between(25, 140)

    def spot(self) -> Plane:
        oval = cv2.blur(self.oval(self.between(0.045, 0.28)), (3, 3))
        ragged = np.clip(3 * oval * (1 + self.rng.uniform(0, 0.7) * self.grain()) - 1, 0, 1)
        colour = np.abs(self.tint()) * self.rng.uniform(0, 255)
        return np.asarray(ragged[..., None] * (colour - self.patch) * self.rng.uniform(0.35, 1))

    def dent(self) -> Plane:
        hollow = cv2.GaussianBlur(self.oval(self.between(0.1, 0.35)), (0, 0), self.between(1, 4))
        slope = hollow - np.roll(hollow, self.rng.choice([-2, -1, 1, 2], 2), (0, 1))
        return np.asarray(self.patch * (slope / np.abs(slope).max() * self.rng.uniform(0.12, 0.45))[..., None])

    def smear(self) -> Plane:
        """Moves a piece of the surface, which on bare shell changes next to nothing, and on print breaks it."""
        torn = cv2.blur(self.oval(self.between(0.1, 0.3)) * (self.grain() > self.rng.uniform(-2, 0.3)), (2, 2))
        shift = int(self.rng.choice([-1, 1]) * self.rng.integers(3, RADIUS_PX // 3))
        return np.asarray(torn[..., None] * (np.roll(self.patch, shift, 1) - self.patch))


PAINTERS: dict[str, tuple[float, Callable[[_Brush], Plane]]] = {  # by reason, with its share of the blemishes
    "scratch": (0.42, _Brush.scratch),
    "crack": (0.13, _Brush.crack),
    "spot": (0.17, _Brush.spot),
    "dent": (0.08, _Brush.dent),
    "print_damaged": (0.2, _Brush.smear),
}


def blemished(strip: Plane, depth: Plane, rng: np.random.Generator) -> tuple[Plane, Plane]:
    """A damaged copy, and for each cell 0 if it is sound, UNSURE, or one more than its kind's place in PAINTERS."""
    shares, painters = zip(*PAINTERS.values(), strict=True)
    width = strip.shape[1]
    damaged = strip.copy()
    energy = np.zeros((len(painters) + 1, HEIGHT, width), np.float32)
    on_capsule = np.clip(depth * RADIUS_PX, 0, 1).astype(np.float32)
    places = np.argwhere(depth.T > 0.06)
    for share in np.array_split(places, BLEMISHES_PER_STRIP):
        foreshortening = (depth[share[:, 1], share[:, 0]] + 0.02) ** -0.5  # more of the shell lies behind a rim pixel
        x, y = share[rng.choice(len(share), p=foreshortening / foreshortening.sum())]
        left = min(max(x - PATCH // 2, 0), width - PATCH)
        columns, kind = slice(left, left + PATCH), rng.choice(len(painters), p=shares)
        brush = _Brush(strip[:, columns], (float(x - left), float(y)), rng)
        change = (painters[kind](brush) * on_capsule[:, columns, None]).astype(np.float32)
        damaged[:, columns] += change
        energy[kind + 1, :, columns] += cv2.transform(change * change, np.full((1, 3), 1 / 3))
    for x, y in places[rng.integers(len(places), size=SPECKS_PER_STRIP)]:  # dust is no defect
        speck = damaged[y : y + rng.integers(1, 3), x : x + rng.integers(1, 3)]
        speck += rng.uniform(0.1, 0.5) * (rng.choice([20, 200]) - speck)
    return np.clip(damaged, 0, 255), _labels(energy)


def _labels(energy: Plane) -> Plane:
    cells = (energy.shape[2] // CELL_PX, HEIGHT // CELL_PX)
    by_kind = np.array([cv2.resize(cv2.blur(each, (7, 7)), cells, interpolation=cv2.INTER_AREA) for each in energy])
    change = np.sqrt(np.abs(by_kind.sum(axis=0)))
    near_change = cv2.dilate(change, np.ones((3, 3), np.uint8))
    untouched = (change < UNTOUCHED_LEVELS) & (near_change < PLAIN_LEVELS)
    return np.where(change > PLAIN_LEVELS, by_kind.argmax(axis=0), np.where(untouched, 0, UNSURE))


def _coverage(canvas: Plane) -> Plane:
    return cv2.resize(canvas, (PATCH, PATCH), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
