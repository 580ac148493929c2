"""Paints made-up damage on good aligned images, so that the classifier can learn what damage does to their features."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.part.surface import CELL_PX, REASONS

PATCH = 96  # holds the largest blemish
FINE = 2  # shapes are drawn this much larger, for lines thinner than a pixel
AREA_PER_BLEMISH_PX = 5000
FLECKS_PER_BLEMISH = 1.5
DUSTY_BELTS, GRAINS = 0.2, 40  # the share of copies, and the grains in each, most of which the part hides
PLAIN_LEVELS = 3.5  # a cell that changed by this much, as a root mean square, is damaged
UNTOUCHED_LEVELS = 0.15
UNSURE = -1
SEAM_LEVELS, SEAM_BREAKS = 30, 0.25  # a step in colour this large is the cap's edge; this share of copies break it


@dataclass(frozen=True)
class _Brush:
    """Makes the change that one blemish brings to the middle of a patch, in levels. Lengths are in aligned pixels."""

    patch: Plane
    rng: np.random.Generator

    @property
    def brightness(self) -> float:
        return float(self.patch[PATCH // 2, PATCH // 2].mean())

    def between(self, low: float, high: float) -> float:
        return low * math.exp(self.rng.random() * math.log(high / low))

    def tint(self) -> Plane:
        """Damage scatters light, so it is mostly paler than the shell, unless the shell is near white."""
        paler = self.rng.random() < 0.8 - 0.5 * (self.brightness > 150)
        return self.rng.uniform(0.7, 1.1, 3).astype(np.float32) * (1 if paler else -1)

    def opening(self) -> Plane:
        """The colour of a break: powder or shadow, whichever shows against the shell."""
        powder = self.rng.random() < np.interp(self.brightness, (60, 130, 200), (1, 0.7, 0.1))
        return self.rng.uniform(0.85, 1.05, 3) * (self.rng.uniform(200, 255) if powder else self.rng.uniform(10, 60))

    def grain(self) -> Plane:
        white = self.rng.standard_normal((PATCH, PATCH), np.float32)
        grain = cv2.GaussianBlur(white, (9, 9), self.between(0.5, 2), sigmaY=self.between(0.5, 2))
        return grain / float(grain.std())

    def lines(self, count: int, length: float, wander: float, thickness: int) -> Plane:
        canvas, heading = np.zeros((FINE * PATCH,) * 2, np.uint8), self.rng.uniform(0, math.pi)
        if self.rng.random() < 0.25:
            heading = 0  # shells split along their axis
        for _ in range(count):
            turns = self.rng.normal(self.rng.normal(0, 0.05), wander, 10).cumsum()
            headings = heading + self.rng.normal(0, 0.15) + turns - turns.mean()
            path = np.column_stack([np.cos(headings), np.sin(headings)]).cumsum(axis=0) * length / 10
            path += PATCH / 2 - path.mean(axis=0) + self.rng.normal(0, 4 * (count > 1), 2)
            strength = (self.rng.uniform(150, 255) if count > 1 else 255,)
            cv2.polylines(canvas, [(FINE * path).astype(np.int32)], False, strength, thickness, cv2.LINE_AA)
        return _coverage(canvas)

    def oval(self, radius: float, longest: float = 1.8) -> Plane:
        canvas = np.zeros((FINE * PATCH,) * 2, np.uint8)
        axes = 2 * FINE * radius * self.rng.uniform((1, 0.6), (longest, 1))
        cv2.ellipse(canvas, ((FINE * PATCH / 2,) * 2, tuple(axes), self.rng.uniform(0, 180)), (255,), -1)
        return _coverage(canvas)

    def scratch(self) -> Plane:
        if self.rng.random() < 0.25:
            scuff = cv2.blur(self.oval(self.between(4, 13)), (3, 3)) * (self.grain() + 0.5)
            return scuff[..., None] * self.tint() * self.between(5, 16)
        count, thickness = self.rng.choice([1, 1, 2, 3, 6]), self.rng.choice([1, 1, 2, 3])
        lines = self.lines(count, self.between(15, 75), 0.08, int(thickness)) * (1 + 0.4 * self.grain())
        return lines[..., None] * self.tint() * self.between(9, 36)

    def crack(self) -> Plane:
        lines = self.lines(1, self.between(14, 55), self.between(0.1, 0.6), int(self.rng.choice([1, 2, 2, 3, 5, 8])))
        crumbly = np.clip(lines * (1 + self.rng.uniform(0, 1) * self.grain()), 0, 1)
        lit_edge = np.roll(lines, self.rng.choice([-2, -1, 1, 2]), 0) * self.rng.uniform(0, 0.3)
        return np.asarray((crumbly - lit_edge)[..., None] * (self.opening() - self.patch) * self.between(0.3, 1))

    def hole(self) -> Plane:
        """Ragged, and mottled with powder and shadow."""
        opening = self.opening()
        dark = opening.mean() < self.brightness  # a small, even, dark one cannot be told from a speck
        oval = cv2.blur(self.oval(self.between(6 if dark else 3.5, 11), 2.5), (3, 3))
        ragged = np.clip(3 * oval * (1 + self.rng.uniform(0.2, 0.7) * self.grain()) - 1, 0, 1)
        mottle = np.clip(0.7 + self.rng.uniform(0.5 if dark else 0.1, 0.7) * self.grain(), -0.3, 1)
        if not dark and self.rng.random() < 0.3:  # a puncture, dark within its powder
            mottle = mottle - 1.5 * self.oval(self.between(1.5, 4))
        return np.asarray((ragged * mottle)[..., None] * (opening - self.patch) * self.between(0.18, 1))

    def spot(self) -> Plane:
        oval = cv2.GaussianBlur(self.oval(self.between(2, 6), 1.4), (5, 5), self.between(0.3, 1.1))
        darker = self.rng.random() < np.interp(self.brightness, (40, 90), (0, 0.95))
        colour = self.rng.uniform(0.5, 1.1, 3) * (self.rng.uniform(0, 80) if darker else self.rng.uniform(130, 255))
        return np.asarray(oval[..., None] * (colour - self.patch) * min(self.rng.uniform(0.35, 1.3), 1))

    def dent(self) -> Plane:
        hollow = cv2.GaussianBlur(self.oval(self.between(4, 15)), (0, 0), self.between(1, 4))
        relief = hollow - np.roll(hollow, self.rng.choice([-2, -1, 1, 2], 2), (0, 1))
        return np.asarray(self.patch * (relief / np.abs(relief).max() * self.rng.uniform(0.12, 0.45))[..., None])

    def smear(self) -> Plane:
        """Moves a piece of the surface, which on bare shell changes next to nothing, and on print breaks it."""
        torn = cv2.blur(self.oval(self.between(4, 13)) * (self.grain() > self.rng.uniform(-3, 0.3)), (2, 2))
        source = self.patch[:, ::-1] if self.rng.random() < 0.3 else self.patch  # mirrored, as another character
        moved = np.roll(source, int(self.rng.choice([-1, 1]) * self.rng.integers(3, 14)), 1)
        # Moved across the cap's edge, it would be a break and not print.
        same_shell = (
            np.abs(np.median(moved[::4], axis=0) - np.median(self.patch[::4], axis=0)).mean(axis=1) < SEAM_LEVELS
        )
        return np.asarray((torn * same_shell)[..., None] * (moved - self.patch))

    def misprint(self) -> Plane:
        """Fades, blurs or tints whatever stands out from the shell."""
        ink, way = self.patch - np.median(self.patch[:, ::3], axis=1, keepdims=True), self.rng.integers(3)
        if way == 0:
            change = -ink * self.rng.uniform(0.3, 1)
        elif way == 1:
            change = cv2.GaussianBlur(self.patch, (0, 0), self.between(1.2, 3)) - self.patch
        else:
            change = -ink * self.rng.permutation([self.rng.uniform(0.4, 0.8), 0, 0])
        # Where the patch holds the cap's edge, that would be taken for print.
        same_shell = np.abs(np.median(ink[::4], axis=0)).mean(axis=1) < SEAM_LEVELS / 2
        return np.asarray(
            (self.oval(self.between(10, 24)) * cv2.erode(same_shell[None].view(np.uint8), np.ones((1, 9))))[..., None]
            * change
        )

    def broken_cap(self) -> Plane:
        """A wedge out of the cap's edge, through which the body shows."""
        depth, width, middle = self.between(6, 40), self.between(3, 22), PATCH / 2
        tip = (middle - depth, middle + self.rng.normal(0, width))
        corners = FINE * np.array([tip, (middle + 3, middle - width), (middle + 3, middle + width)])
        wedge = _coverage(cv2.fillPoly(np.zeros((FINE * PATCH,) * 2, np.uint8), [corners.astype(np.int32)], (255,)))
        return np.asarray(wedge[..., None] * (self.patch[:, PATCH // 2 + 7, None] - self.patch))


PAINTERS: tuple[tuple[Callable[[_Brush], Plane], str, float], ...] = (  # each with its reason, and its share
    (_Brush.scratch, "scratch", 0.4),
    (_Brush.crack, "crack_or_hole", 0.14),
    (_Brush.hole, "crack_or_hole", 0.13),
    (_Brush.spot, "spot", 0.12),
    (_Brush.dent, "dent", 0.05),
    (_Brush.smear, "print_damaged", 0.11),
    (_Brush.misprint, "print_damaged", 0.05),
)


def blemished(aligned: Plane, depth_px: Plane, rng: np.random.Generator) -> tuple[Plane, Plane]:
    """A damaged copy, and for each cell 0 if it is sound, UNSURE, or one more than its reason's place in REASONS."""
    margin = PATCH // 2
    padded: Plane = cv2.copyMakeBorder(aligned, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    on_part = np.pad(np.clip(depth_px, 0, 1).astype(np.float32), margin)
    damaged, energy = padded.copy(), np.zeros((len(REASONS) + 1, *padded.shape[:2]), np.float32)
    places = np.argwhere(depth_px.T > 2.5)
    count = max(round(len(places) / AREA_PER_BLEMISH_PX), 1)
    seam = _seam(aligned, depth_px) if rng.random() < SEAM_BREAKS else None
    for share in np.array_split(places, count):
        foreshortening = (depth_px[share[:, 1], share[:, 0]] + 1) ** -0.5  # more of the surface lies behind a rim pixel
        x, y = share[rng.choice(len(share), p=foreshortening / foreshortening.sum())]
        painter, reason, _ = PAINTERS[rng.choice(len(PAINTERS), p=[each[2] for each in PAINTERS])]
        if seam is not None and share[0, 0] <= seam < share[-1, 0]:
            painter, reason, x = _Brush.broken_cap, "crack_or_hole", seam
        box = np.s_[y : y + PATCH, x : x + PATCH]
        change = (painter(_Brush(padded[box], rng)) * on_part[box][..., None]).astype(np.float32)
        damaged[box] += change
        energy[REASONS.index(reason) + 1][box] += cv2.transform(change * change, np.full((1, 3), 1 / 3))
    damaged = damaged[margin:-margin, margin:-margin]
    _add_dust(damaged, depth_px, places[rng.integers(len(places), size=round(FLECKS_PER_BLEMISH * count))], rng)
    return np.clip(damaged, 0, 255), _labels(energy[:, margin:-margin, margin:-margin])


def _seam(aligned: Plane, depth_px: Plane) -> int | None:
    profile = np.median(aligned[::4], axis=0)
    steps = np.abs(profile[4:] - profile[:-4]).mean(axis=1) * (depth_px.max(axis=0)[2:-2] > 0.9 * depth_px.max())
    return int(steps.argmax()) + 2 if steps.max() > SEAM_LEVELS else None


def _add_dust(aligned: Plane, depth_px: Plane, flecks: Plane, rng: np.random.Generator) -> None:
    """Flecks on the part, and larger grains on the belt, are no defect."""
    for x, y in flecks:
        height, width = rng.permutation([rng.integers(1, 3), rng.integers(1, 4)])
        fleck = aligned[y : y + height, x : x + width]
        fleck += rng.uniform(0.1, 0.5) * (rng.choice([20, 200]) - fleck)
    if rng.random() >= DUSTY_BELTS:
        return
    grains = np.zeros(depth_px.shape, np.uint8)
    for x, y in rng.uniform(0, depth_px.shape[::-1], (GRAINS, 2)):
        centre = round(8 * x), round(8 * y)
        cv2.circle(grains, centre, int(rng.integers(2, 12)), (rng.uniform(60, 255),), -1, cv2.LINE_AA, 3)
    aligned += (grains * np.clip(-depth_px, 0, 1) / 255)[..., None] * (rng.choice([50, 255]) - aligned)


def _labels(energy: Plane) -> Plane:
    cells = (energy.shape[2] // CELL_PX, energy.shape[1] // CELL_PX)
    by_kind = np.array([cv2.resize(cv2.blur(each, (7, 7)), cells, interpolation=cv2.INTER_AREA) for each in energy])
    change = np.sqrt(np.abs(by_kind.sum(axis=0)))
    near_change = cv2.dilate(change, np.ones((3, 3), np.uint8))
    untouched = (change < UNTOUCHED_LEVELS) & (near_change < PLAIN_LEVELS)
    return np.where(change > PLAIN_LEVELS, by_kind.argmax(axis=0), np.where(untouched, 0, UNSURE))


def _coverage(canvas: Plane) -> Plane:
    return cv2.resize(canvas, (PATCH, PATCH), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
