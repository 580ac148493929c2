"""The surface detector: pretrained filters, a coreset of good cells, and a classifier of the difference."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import cv2
import numpy as np

from models.arrays import Plane
from models.litert import Graph
from models.part.checks import Defect
from models.part.geometry import extent, transformed
from models.part.lighting import clipped
from models.part.view import View
from models.recipe import Recipe

FILTERS, CLASSIFIER, COUNTED = "surface/filters.tflite", "surface/classifier.tflite", "surface/counted.npy"
REASONS = ("scratch", "crack_or_hole", "spot", "dent", "print_damaged")  # the classifier's classes, after "sound"
CHECKS = ("surface", "blemish", "breach")
"""Any defect, a major one, and a critical one. COUNTED is REASONS × CHECKS: how far each counts in each."""

STAKES = np.array([1, 12, 5, 3, 2], np.float32)
"""For each reason, the cost of naming it as another. So a mark is a crack unless a scratch is 12 times as likely."""

CELL_PX = 8
RIM_PX = 0.8  # cells whose middle is nearer the outline than this are mostly ground
ODDS_GAIN = float(np.exp(2))  # lets doubtful cells add up along a faint scratch
LIKELY = 0.25  # of the leading class's votes, for a mark to be a possible crack or hole, which no size limit passes
NEIGHBOURS = np.array([0.6, 1, 0.6], np.float32)
BLACK = 0.2  # of the shell's brightest channel: a spot that is this dark in every channel may be the shadow in a hole
WIDEST_DOT = np.ones((2 * CELL_PX + 1,) * 2, np.uint8)

_HOLE, _SPOT = REASONS.index("crack_or_hole"), REASONS.index("spot")
_GAINS = np.full(len(REASONS), ODDS_GAIN, np.float32)
_BOX = np.full(5, 1 / 5, np.float32)
DETAIL_GAIN, DETAIL_KNEE = 5, 4  # the knee is in levels
MID_GREY, SPREAD = 115, 58  # ImageNet's, which the filters were trained on
BACKGROUND_STEP = 4  # a median of 5 × 5 pixels this far apart removes a defect, so that its size can be measured
EDGE_OF_DEFECT = 0.4  # of its peak contrast
CELL_OVERSHOOT_PX = 5 * CELL_PX  # the most by which the doubtful cells reach beyond a defect


def filter_input(aligned: Plane) -> Plane:
    """Faint detail is amplified and strong detail is not, so that a hairline counts beside bold print."""
    aligned = clipped(aligned)
    detail: Plane = cv2.sepFilter2D(aligned, -1, _BOX, _BOX)
    size = np.abs(np.subtract(aligned, detail, out=detail))
    size += DETAIL_KNEE
    detail /= size
    return cv2.addWeighted(aligned, 1 / SPREAD, detail, DETAIL_GAIN * DETAIL_KNEE / SPREAD, -MID_GREY / SPREAD, size)


def cell_means(pixels: Plane) -> Plane:
    return cv2.resize(pixels, (pixels.shape[1] // CELL_PX, len(pixels) // CELL_PX), interpolation=cv2.INTER_AREA)


def cells_on_part(depth_px: Plane) -> Plane:
    """From each pixel's distance inside the outline."""
    return cell_means(depth_px) > RIM_PX


@dataclass(frozen=True)
class SurfaceReading:
    evidence: Plane
    """For each cell and check."""

    votes: Plane
    """For each cell and reason: the cell's doubt, shared among the reasons by their odds and stakes."""

    hidden: Plane | None
    """The classifier's hidden layer, for each column and row. A recipe from Pillsight 0.1.0 does not give it."""

    view: View
    depth_px: Plane

    @cached_property
    def cells(self) -> Plane:
        """The row and column of each cell on the part. Its place here is its number."""
        return np.argwhere(cells_on_part(self.depth_px))

    @cached_property
    def descriptors(self) -> Plane:
        """What lies at each of `cells`, much the same wherever on the part that is."""
        assert self.hidden is not None
        return _descriptors(self.hidden, self.cells)

    def worst_cell(self, defect: Defect | None = None) -> int:
        """The most doubtful one, or that among a defect's."""
        evidence = self.evidence[self.cells[:, 0], self.cells[:, 1], 0]
        if defect is None:
            return int(evidence.argmax())
        corners = transformed(defect.outline, cv2.invertAffineTransform(self.view.to_capture))[:, ::-1] / CELL_PX
        beyond = np.maximum(corners.min(axis=0) - self.cells - 1, self.cells - corners.max(axis=0)).max(axis=1).clip(0)
        return int(np.lexsort((-evidence, beyond))[0])

    def defect_at(self, cell: int, reason: str) -> Defect:
        outline = (self.cells[cell, ::-1] + np.array([(-1, -1), (2, -1), (2, 2), (-1, 2)])) * CELL_PX
        return self.view.defect(reason, outline, mark_size(self.view.aligned, outline.astype(np.int32), self.depth_px))

    @property
    def readings(self) -> dict[str, float]:
        return {check: float(self.evidence[..., number].max()) for number, check in enumerate(CHECKS)}

    def defects(self, limits: Mapping[str, float]) -> list[Defect]:
        """One for each patch of doubtful cells, the strongest first."""
        failed = self.evidence >= np.array([limits[check] for check in CHECKS])
        count, patches = cv2.connectedComponents(np.asarray(failed.any(axis=2), np.uint8))
        masks = sorted((patches == patch for patch in range(1, count)), key=lambda at: -self.evidence[at].max())
        return [self._defect(cells, *(cells & failed[..., check] for check in (1, 2))) for cells in masks]

    def _defect(self, cells: Plane, blemished: Plane, breached: Plane) -> Defect:
        """It is named where its gravest check fails. Only the critical check may name a critical defect."""
        gravest = next(each for each in (breached, blemished, cells) if each.any())
        votes = dict(zip(REASONS, _pooled(self.votes)[gravest].sum(axis=0).tolist(), strict=True))
        leading, broken = max(votes.values()), votes.pop("crack_or_hole")
        if gravest is breached:
            reason = "crack_or_hole" if broken > LIKELY * leading else "damaged"
        else:
            reason = max(("spot", "dent") if gravest is blemished else votes, key=votes.__getitem__)
        corners = (np.argwhere(cells)[:, None, ::-1] + [(0, 0), (0, 1), (1, 0), (1, 1)]).reshape(-1, 2) * CELL_PX
        outline = cv2.convexHull(corners.astype(np.int32)).reshape(-1, 2)
        size = mark_size(self.view.aligned, outline, self.depth_px)
        return replace(self.view.defect(reason, outline, size), excusable=broken < LIKELY * leading)


def mark_size(aligned: Plane, outline: Plane, depth_px: Plane) -> float:
    """The extent of what stands out within this outline of an aligned image. Print beside a mark adds to it."""
    left, top, width, height = cv2.boundingRect(outline)
    left, top = max(left - CELL_PX, 0), max(top - CELL_PX, 0)
    box = np.s_[top : top + height + 2 * CELL_PX, left : left + width + 2 * CELL_PX]
    patch = cv2.convertScaleAbs(aligned[box])
    coarse = cv2.medianBlur(np.ascontiguousarray(patch[::BACKGROUND_STEP, ::BACKGROUND_STEP]), 5)
    contrast = reduce(cv2.max, cv2.split(cv2.absdiff(patch, cv2.resize(coarse, patch.shape[1::-1]))))
    corners = [(outline - (left, top)).astype(np.int32)]
    within = cv2.polylines(cv2.fillPoly(np.zeros_like(contrast), corners, (1,)), corners, True, (1,), CELL_PX)
    contrast[(within == 0) | (depth_px[box] < CELL_PX / 2)] = 0
    marked = cv2.findNonZero((contrast >= EDGE_OF_DEFECT * cv2.minMaxLoc(contrast)[1]).view(np.uint8))
    return max(extent(marked) + 1, extent(outline) - CELL_OVERSHOOT_PX)


class SurfaceDetector:
    def __init__(self, recipe: Recipe, depths_px: list[Plane], hollow: bool) -> None:
        """`depths_px` has, for each face, every aligned pixel's distance inside the outline. A shell is `hollow`."""
        self._filters = Graph(recipe.members[FILTERS])
        self._classifier = Graph(recipe.members[CLASSIFIER])
        self._counted = recipe.array(COUNTED)
        self.depths_px, self.hollow = depths_px, hollow
        self._on_part = [cells_on_part(depth).astype(np.float32) for depth in depths_px]
        self._shares = [on_part / np.maximum(_pooled(on_part), 1e-3) for on_part in self._on_part]

    def read(self, view: View, trust: Plane) -> SurfaceReading:
        """`trust` scales each cell's doubt."""
        return SurfaceReading(*self._read(view.aligned, view.face, trust), view, self.depths_px[view.face])

    def describe(self, aligned: Plane, face: int) -> tuple[Plane, Plane]:
        """For each cell on the part: its descriptor, and the evidence of any defect."""
        evidence, _, hidden = self._read(aligned, face, 1)
        assert hidden is not None
        on_part = cells_on_part(self.depths_px[face])
        return _descriptors(hidden, np.argwhere(on_part)), evidence[on_part, 0]

    def _read(self, aligned: Plane, face: int, trust: Plane | float) -> tuple[Plane, Plane, Plane | None]:
        """A check takes the evidence in full where its own reasons have most of the votes."""
        log_odds, *hidden = self._classifier(*self._filters(filter_input(aligned)))
        odds = np.exp(np.minimum(np.maximum(log_odds, -50), 70))  # within float32
        doubt = np.log1p(odds @ _GAINS) * self._on_part[face] * trust
        if self.hollow and (spotted := odds[..., _SPOT] * self._on_part[face] > 1).any():
            pierced = spotted & _near_black_dot(aligned, self.depths_px[face])
            odds[pierced, _HOLE] += odds[pierced, _SPOT]
            odds[pierced, _SPOT] = 0
        votes = odds * STAKES * (doubt / (odds @ STAKES))[..., None]
        counted = _pooled(votes @ self._counted)
        shares = np.minimum(2 * counted / (counted[..., :1] + 1e-9), 1)
        return shares * np.sqrt(counted[..., 0] * self._shares[face])[..., None], votes, hidden[0] if hidden else None


def _near_black_dot(aligned: Plane, depth_px: Plane) -> Plane:
    """For each cell. The filters respond to contrast, and so hardly tell a black dot from a brown one."""
    brightest = reduce(cv2.max, cv2.split(cv2.convertScaleAbs(aligned)))
    black = (brightest < BLACK * cv2.morphologyEx(brightest, cv2.MORPH_CLOSE, WIDEST_DOT)) & (depth_px > 0)
    return _pooled(cell_means(black.astype(np.float32))) > 0


def _descriptors(hidden: Plane, cells: Plane) -> Plane:
    """Pooled, so that it matters little where the cells' grid cuts a mark."""
    descriptors: Plane = cv2.sepFilter2D(hidden, -1, NEIGHBOURS, NEIGHBOURS)[cells[:, 1], cells[:, 0]]
    return descriptors


def _pooled(cells: Plane) -> Plane:
    return cv2.sepFilter2D(cells, -1, NEIGHBOURS, NEIGHBOURS, borderType=cv2.BORDER_CONSTANT)
