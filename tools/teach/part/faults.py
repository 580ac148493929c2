"""Paints a speck, chip, crack, changed character or excess length on the capture of a good part."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from models.arrays import Plane
from models.certificate import Fault
from models.part.crop import HALVED_FROM
from models.part.geometry import transformed
from models.part.view import View
from models.tablet.strokes import STROKE_PX, SURROUND_PX, blurred
from models.verdict import Capture
from tools.teach.painting import covered, grain, heading, segment

OPACITY = 0.6  # of a speck or crack, towards black or white: plain to the eye, but no ink
CRACK_WIDTH = 0.012  # of the part's width
SLIVERS = 1 / 3  # of the chips come off a long side, where they are thinnest and hardest to see
STEPS = 2 ** (np.arange(9) / 2)
CHARACTER_PX, WIDEST_STROKE_PX, SOFT_EDGE_PX = (9, 45), 11, 1.5  # in the aligned image
FAINTEST_INK = 30  # levels: an imprint that stands out less is debossed
MAIN_PRINT = 0.4  # of the largest character's area: less is small print, or a piece of the seam
_CORNERS = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])


@dataclass(frozen=True)
class Sample:
    """A capture that passes, on which faults are painted. A length is a share of the part's width."""

    capture: Capture
    view: View
    ideal: Plane
    depth_px: Plane
    white: float
    width_px: float
    printed: bool

    def speck(self, size: float, rng: np.random.Generator) -> Capture:
        centre = self._somewhere(rng)
        corners = grain(centre, math.pi / 4 * (size * self.width_px) ** 2, rng)
        return covered(self.capture, corners, self._contrasting(centre), OPACITY)

    def crack(self, size: float, rng: np.random.Generator) -> Capture:
        """A zigzag that runs inwards from where it starts."""
        start, length = self._somewhere(rng), size * self.width_px
        inwards = self.view.outline.mean(axis=0) - start
        along = inwards / (np.linalg.norm(inwards) + 1e-6) + 0.5 * heading(rng)
        across = np.array([-along[1], along[0]]) / np.linalg.norm(along)
        path = start + np.outer(np.linspace(0, length, 7), along / np.linalg.norm(along))
        path += np.outer(rng.normal(0, 0.04 * length, 7), across)
        side = across * max(CRACK_WIDTH * self.width_px, 1) / 2
        return covered(self.capture, np.vstack([path + side, (path - side)[::-1]]), self._contrasting(path[3]), OPACITY)

    def chip(self, share: float, rng: np.random.Generator) -> Capture:
        outline, towards, margin = self.view.outline, heading(rng), 0.03 * self.width_px + 1
        if rng.random() < SLIVERS:
            towards = self.view.to_capture[:, 1] / self._scale * rng.choice([-1, 1])
        beside = outline[(outline @ towards).argmax()] + 2 * margin * towards
        return covered(self.capture, segment(outline, towards, share, margin), self._colour_at(beside))

    def length(self, share: float, rng: np.random.Generator) -> Capture:
        """The middle third is stretched, so that the ends keep their shape."""
        axis = self.view.to_capture[:, 0] / self._scale
        along, centre = self.view.outline @ axis, self.view.outline.mean(axis=0)
        half, extra = np.ptp(along) / 2, share * np.ptp(along) / 2
        box = self._box_round(centre + 1.5 * (self.view.outline - centre))
        rows, columns = (each.astype(np.float32) for each in np.ogrid[box])
        x, y = axis.astype(np.float32)
        places = (columns * x + rows * y - np.float32((along.min() + along.max()) / 2)) / np.float32(half)
        # The ground is squeezed between 1.2 and 1.5 half lengths from the middle, and stays put beyond.
        shifts = np.clip(-3 * places, -1, 1) * np.clip((1.5 - np.abs(places)) / 0.3, 0, 1) * np.float32(extra)
        sampling = cv2.INTER_CUBIC if self._scale < HALVED_FROM else cv2.INTER_LINEAR  # the edges must stay sharp
        moved = cv2.remap(self.capture, columns + shifts * x, rows + shifts * y, sampling, None, cv2.BORDER_REPLICATE)
        return self._with(box, np.atleast_3d(moved))

    def character(self, share: float, rng: np.random.Generator) -> Capture:
        """This share of one character's strokes is gone, as a quarter is from an 8 that reads 3."""
        strokes, kind = self.characters[rng.integers(len(self.characters))]
        along = strokes @ heading(rng)
        gone = strokes[along >= np.quantile(along, 1 - share)]
        hull = cv2.convexHull((gone[:, None] + SOFT_EDGE_PX * _CORNERS).reshape(-1, 2).astype(np.float32))[:, 0]
        hull, side = transformed(hull, self.view.to_capture), round(WIDEST_STROKE_PX * self._scale) | 1
        box = self._box_round(np.vstack([hull - 2 * side, hull + 2 * side]))
        patch, corner = self.capture[box], (box[1].start, box[0].start)
        if kind == "debossed":
            bare = cv2.blur(cv2.blur(patch, (side, side)), (side, side))
        else:
            reach = np.ones((3 * side // 2,) * 2)  # where bold strokes meet, ink is wider than any of them
            bare = cv2.morphologyEx(patch, cv2.MORPH_OPEN if kind == "pale" else cv2.MORPH_CLOSE, reach)
        return self._with(box, covered(patch, hull - corner, np.atleast_3d(bare)))

    @cached_property
    def characters(self) -> list[tuple[Plane, str]]:
        """The pixels of each in the aligned image, and whether it is pale, dark or debossed.

        Gloss runs along the part or lies near its rim, so only what is short and well inside counts.
        """
        grey, along = cv2.convertScaleAbs(self.ideal.mean(axis=2)), np.ones((1, 2 * WIDEST_STROKE_PX + 1), np.uint8)
        paler, darker = (cv2.morphologyEx(grey, each, along) for each in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT))
        beyond_ground = grey.astype(int) - cv2.medianBlur(grey, CHARACTER_PX[1])
        inside = self.printed & (self.depth_px > 0.45 * self.depth_px.max())
        details = {
            "pale": np.minimum(paler, beyond_ground) * inside,
            "dark": np.minimum(darker, -beyond_ground) * inside,
        }
        if max(each.max() for each in details.values()) < FAINTEST_INK:
            relief = np.subtract(*(blurred(self.ideal.mean(axis=2), spread) for spread in (STROKE_PX, SURROUND_PX)))
            clear = cv2.erode((self.depth_px > 0).view(np.uint8), along * along.T)
            details = {"debossed": np.sqrt(blurred(relief * relief * clear, SOFT_EDGE_PX)) * inside}
        found, level = [], 0.4 * max(each.max() for each in details.values())
        for kind, detail in details.items():
            count, labels, boxes, _ = cv2.connectedComponentsWithStats((detail > level).view(np.uint8))
            for number in range(1, count):
                short, long = sorted(boxes[number, 2:4].tolist())
                if CHARACTER_PX[0] <= long < 3 * short:
                    strokes = np.argwhere(labels == number)[:, ::-1]
                    in_order = strokes[np.argsort(strokes[:, boxes[number, 2:4].argmax()], kind="stable")]
                    # Characters that touch are cut apart.
                    found += [(each, kind) for each in np.array_split(in_order, math.ceil(long / CHARACTER_PX[1]))]
        largest = max((len(strokes) for strokes, _ in found), default=0)
        return [each for each in found if len(each[0]) >= MAIN_PRINT * largest]

    @property
    def _scale(self) -> float:
        return math.hypot(*self.view.to_capture[:, 0])

    def _box_round(self, points: Plane) -> tuple[slice, slice]:
        within = np.clip(points, 0, np.array(self.capture.shape[1::-1]) - 1).astype(np.float32)
        left, top, width, height = cv2.boundingRect(within)
        return np.s_[top : top + height, left : left + width]

    def _with(self, box: tuple[slice, slice], patch: Plane) -> Capture:
        painted = self.capture.copy()
        painted[box] = patch
        return painted

    def _somewhere(self, rng: np.random.Generator) -> Plane:
        places = np.argwhere(self.depth_px > 0.15 * self.depth_px.max())[:, ::-1]
        return transformed(places[rng.integers(len(places))], self.view.to_capture)

    def _colour_at(self, place: Plane) -> Plane:
        x, y = np.clip(place, 2, np.array(self.capture.shape[1::-1]) - 3).astype(int)
        return np.asarray(np.median(self.capture[y - 2 : y + 3, x - 2 : x + 3], axis=(0, 1)))

    def _contrasting(self, place: Plane) -> Plane:
        pale = self._colour_at(place).mean() > 0.35 * self.white
        return np.array([0.08 * self.white if pale else min(0.85 * self.white, np.iinfo(self.capture.dtype).max)])


_Painter = Callable[[Sample, float, np.random.Generator], Capture]
# Each one's painter, and the sizes that are tried.
FAULTS: dict[Fault, tuple[_Painter, Plane]] = {
    "speck": (Sample.speck, 0.02 * STEPS),
    "chip": (Sample.chip, 0.005 * STEPS),
    "crack": (Sample.crack, 0.08 * STEPS[:-1]),
    "character": (Sample.character, np.array([0.15, 0.25, 0.35, 0.5, 0.7, 1])),
    "length": (Sample.length, np.array([0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1])),
}
