"""Measures the smallest speck, chip, crack, changed character and excess length that a part's recipe catches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from hw.images import read_image
from models.arrays import Plane
from models.certificate import Claim, Fault
from models.inspector import Inspector
from models.part.geometry import transformed
from models.part.view import View
from models.recipe import Recipe
from models.tablet.strokes import STROKE_PX, SURROUND_PX, blurred
from models.verdict import Capture
from tools.progress import progress
from tools.teach.painting import covered, grain, heading, segment, smallest_caught
from tools.teach.parallel import one_thread
from tools.teach.part.studied import model_of
from tools.teach.sources import spread_over

SAMPLES, SAMPLE_BYTES = 10, 60 * 2**20  # good captures that the recipe keeps, so that each later version is certified
TRIALS = 30
OPACITY = 0.6  # of a speck or crack, towards black or white: plain to the eye, but no ink
CRACK_WIDTH = 0.012  # of the part's width
STEPS = 2 ** (np.arange(9) / 2)
CHARACTER_PX, WIDEST_STROKE_PX, SOFT_EDGE_PX = (9, 45), 11, 1.5  # in the aligned image
FAINTEST_INK = 30  # levels: an imprint that stands out less is debossed
MAIN_PRINT = 0.4  # of the largest character's area: less is small print, or a piece of the seam
_CORNERS = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])


def sample_members(paths: Sequence[Path]) -> dict[str, bytes]:
    """The samples of a recipe. Eight bits are kept as JPEG, at a quality that changes no reading."""
    captures = [read_image(path) for path in spread_over(paths, SAMPLES)]
    captures = captures[: max(SAMPLE_BYTES // captures[0].nbytes, 1)]
    exact = [cv2.IMWRITE_JPEG_QUALITY, 98, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    files = [
        cv2.imencode(".jpg", each, exact) if each.dtype == np.uint8 else cv2.imencode(".png", each) for each in captures
    ]
    return {f"certificate/{number}": file.tobytes() for number, (_, file) in enumerate(files)}


def sample_captures(recipe: Recipe) -> list[Capture]:
    """A recipe from Pillsight 0.1.0 has only its reference frames."""
    files = [file for name, file in sorted(recipe.members.items()) if name.startswith("certificate/")]
    captures = [cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED) for file in files]
    return [np.atleast_3d(np.asarray(each)) for each in captures] or [
        recipe.array(each.member) for each in recipe.manifest.references
    ]


@dataclass(frozen=True)
class _Sample:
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
        beside = outline[(outline @ towards).argmax()] + 2 * margin * towards
        return covered(self.capture, segment(outline, towards, share, margin), self._colour_at(beside))

    def length(self, share: float, rng: np.random.Generator) -> Capture:
        """The middle third is stretched, so that the ends keep their shape."""
        axis = self.view.to_capture[:, 0] / np.linalg.norm(self.view.to_capture[:, 0])
        along, centre = self.view.outline @ axis, self.view.outline.mean(axis=0)
        half, extra = np.ptp(along) / 2, share * np.ptp(along) / 2
        left, top, width, height = cv2.boundingRect(
            np.clip(centre + 1.5 * (self.view.outline - centre), 0, np.array(self.capture.shape[1::-1]) - 1).astype(
                np.float32
            )
        )
        places = np.dstack(np.meshgrid(np.arange(left, left + width), np.arange(top, top + height))).astype(np.float32)
        knees = np.array([-1.5, -1.2, -1 / 3, 1 / 3, 1.2, 1.5]) * half + (along.min() + along.max()) / 2
        shifts = np.interp(places @ axis, knees, np.array([0, 1, 1, -1, -1, 0]) * extra)
        painted, sources = self.capture.copy(), (places + shifts[..., None] * axis).astype(np.float32)
        moved = cv2.remap(
            self.capture, sources[..., 0], sources[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        painted[top : top + height, left : left + width] = np.atleast_3d(moved)
        return painted

    def character(self, share: float, rng: np.random.Generator) -> Capture:
        """This share of one character's strokes is gone, as a quarter is from an 8 that reads 3."""
        strokes, kind = self.characters[rng.integers(len(self.characters))]
        along = strokes @ heading(rng)
        gone = strokes[along >= np.quantile(along, 1 - share)]
        hull = cv2.convexHull((gone[:, None] + SOFT_EDGE_PX * _CORNERS).reshape(-1, 2).astype(np.float32))[:, 0]
        return covered(self.capture, transformed(hull, self.view.to_capture), np.atleast_3d(self._bare[kind]))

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
            short, long = np.sort(boxes[:, 2:4], axis=1).T
            fits = (CHARACTER_PX[0] <= long) & (long <= CHARACTER_PX[1]) & (long < 3 * short)
            found += [(np.argwhere(labels == each)[:, ::-1], kind) for each in range(1, count) if fits[each]]
        largest = max((len(strokes) for strokes, _ in found), default=0)
        return [each for each in found if len(each[0]) >= MAIN_PRINT * largest]

    @cached_property
    def _bare(self) -> dict[str, Capture]:
        """The capture without each kind of stroke."""
        side = round(WIDEST_STROKE_PX * float(np.hypot(*self.view.to_capture[:, 0]))) | 1
        return {
            "pale": cv2.morphologyEx(self.capture, cv2.MORPH_OPEN, np.ones((side, side))),
            "dark": cv2.morphologyEx(self.capture, cv2.MORPH_CLOSE, np.ones((side, side))),
            "debossed": cv2.blur(cv2.blur(self.capture, (side, side)), (side, side)),
        }

    def _somewhere(self, rng: np.random.Generator) -> Plane:
        places = np.argwhere(self.depth_px > 0.15 * self.depth_px.max())[:, ::-1]
        return transformed(places[rng.integers(len(places))], self.view.to_capture)

    def _colour_at(self, place: Plane) -> Plane:
        x, y = np.clip(place, 2, np.array(self.capture.shape[1::-1]) - 3).astype(int)
        return np.asarray(np.median(self.capture[y - 2 : y + 3, x - 2 : x + 3], axis=(0, 1)))

    def _contrasting(self, place: Plane) -> Plane:
        pale = self._colour_at(place).mean() > 0.35 * self.white
        return np.array([0.08 * self.white if pale else min(0.85 * self.white, np.iinfo(self.capture.dtype).max)])


_Painter = Callable[[_Sample, float, np.random.Generator], Capture]
_FAULTS: dict[Fault, tuple[_Painter, Plane]] = {
    "speck": (_Sample.speck, 0.02 * STEPS),
    "chip": (_Sample.chip, 0.005 * STEPS),
    "crack": (_Sample.crack, 0.08 * STEPS[:-1]),
    "character": (_Sample.character, np.array([0.15, 0.25, 0.35, 0.5, 0.7, 1])),
    "length": (_Sample.length, np.array([0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1])),
}


def certified(recipe: Recipe) -> Recipe:
    """The recipe with a certificate for its present limits."""
    inspector = Inspector(recipe)
    with one_thread():
        samples = _samples(inspector)
        claims = [_claim(inspector, fault, samples) for fault in progress(_FAULTS, "Certifying")]
    return Recipe(recipe.manifest.model_copy(update={"certificate": tuple(filter(None, claims))}), recipe.members)


def _samples(inspector: Inspector) -> list[_Sample]:
    recipe, model = inspector.recipe, model_of(inspector)
    rig, samples = model.detectors.settings.rig, []
    for capture in sample_captures(recipe):
        if (verdict := inspector.inspect([capture])).passed and isinstance(view := model.detectors.view(capture), View):
            ideal, depth_px = model.detectors.ideal(view)
            samples.append(
                _Sample(capture, view, ideal, depth_px, rig.white, 2 * rig.size.radius, bool(verdict.prints_shown))
            )
    return samples


def _claim(inspector: Inspector, fault: Fault, samples: Sequence[_Sample]) -> Claim | None:
    paint, sizes = _FAULTS[fault]
    if not (samples := [each for each in samples if fault != "character" or each.characters]):
        return None

    def catches(size: float, trial: int) -> bool:
        return not inspector.inspect([paint(samples[trial % len(samples)], size, np.random.default_rng(trial))]).passed

    size, caught = smallest_caught(sizes.tolist(), catches, TRIALS)
    if fault in ("speck", "crack"):
        return Claim(fault=fault, caught=caught, painted=TRIALS, size_px=round(size * samples[0].width_px, 1))
    return Claim(fault=fault, caught=caught, painted=TRIALS, share=round(size, 4))
