"""Compares a face's fine detail with that of good ones at the same turn, pixel by pixel, in standard deviations."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.part.checks import Defect
from models.part.geometry import transformed
from models.part.lighting import clipped, squared_size
from models.part.surface import mark_size
from models.part.view import View, regions_above
from models.recipe import Recipe

MEANS = "marks/means.npy"
MARK_ARRAYS = tuple(f"marks/{name}.npy" for name in ("details", "covariances", "precisions"))
SHADING_PX = (17, 17)  # what changes more slowly than this is light, which does not turn with the tablet
RIM_PX = 2.5  # the outline gauge and the surface detector judge what is nearer the edge
BOLD = 0.35  # of the strongest evidence
POOLING_PX = 1.5  # one pixel is brittle: evidence is pooled over about a stroke's width
MOST_LEVERAGE = 1  # at a turn that teaching never saw, the variance is no more than doubled


def detail_of(aligned: Plane, inside: Plane) -> Plane:
    """The aligned image less its shading, which is taken from the pixels where `inside` is 1."""
    aligned = clipped(aligned)
    shading = cv2.blur(aligned * inside, SHADING_PX) / (cv2.blur(inside, SHADING_PX) + np.float32(1e-6))
    detail: Plane = (aligned - shading) * inside
    return detail


def turn_terms(view: View) -> Plane:
    """What the detail is regressed on. The lamp does not turn with the tablet, so a stroke's lit side changes."""
    return np.array([1, *(view.to_capture[:, 0] / math.hypot(*view.to_capture[:, 0]))], np.float32)


def inside_of(depth_px: Plane) -> Plane:
    return np.dstack([depth_px > RIM_PX] * 3).astype(np.float32)


@dataclass(frozen=True)
class MarksReading:
    evidence: Plane
    """In variances."""

    view: View
    depth_px: Plane

    @property
    def readings(self) -> dict[str, float]:
        return {"marks": math.sqrt(self.evidence.max())}

    def boldest(self) -> Plane:
        """The outline, in the capture, of the largest piece of the boldest marks."""
        bold = cv2.dilate((self.evidence >= BOLD**2 * self.evidence.max()).view(np.uint8), np.ones((2, 2), np.uint8))
        pieces, _ = cv2.findContours(bold, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return transformed(max(pieces, key=cv2.contourArea)[:, 0], self.view.to_capture).astype(np.float32)

    def defects(self, limit: float) -> list[Defect]:
        regions = regions_above(np.sqrt(self.evidence), limit)
        return [self.view.defect("spot", each, mark_size(self.view.aligned, each, self.depth_px)) for each in regions]


class MarksDetector:
    def __init__(self, recipe: Recipe, depths_px: list[Plane]) -> None:
        self._details, self._covariances, self._precisions = map(recipe.array, MARK_ARRAYS)
        self._depths, self._insides = depths_px, [inside_of(depth) for depth in depths_px]

    def read(self, view: View, trust: Plane) -> MarksReading:
        terms = turn_terms(view)
        expected = np.tensordot(terms, self._details[view.face], 1)
        errors = squared_size(detail_of(view.aligned, self._insides[view.face]) - expected)
        evidence = cv2.GaussianBlur(errors * trust * self._precisions[view.face], (7, 7), POOLING_PX)
        # A scored face looks the same turned half round, so teaching sees half the turns, and is unsure at their ends.
        evidence /= 1 + min(terms @ self._covariances[view.face] @ terms, MOST_LEVERAGE)
        return MarksReading(evidence, view, self._depths[view.face])
