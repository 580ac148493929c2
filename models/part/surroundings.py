"""Looks for anything in view that is neither the part, nor the rig, nor dust."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import cv2
import numpy as np

from models.arrays import Plane
from models.part.checks import Defect
from models.part.geometry import extent
from models.part.search import Thumbnail
from models.part.settings import Rig
from models.part.view import View, regions_above
from models.recipe import Recipe

FIXTURES = "surroundings/fixtures.npy"
MARGIN_PX = 4  # of the thumbnail, round the part: its own edge and the darkest of its shadow
FIXTURE_ALLOWANCE = 1.5  # times the usual edges of rails and shading, which the lamp may strengthen
RUN_PX = 7  # an edge this long needs an object of about half the part's radius. Dust and lint make shorter ones
PLAIN_EDGE = 0.1  # of white. A bold part must not raise the bar further: a stranger may be as pale as the belt
_MARGIN = np.ones((2 * MARGIN_PX + 1,) * 2, np.uint8)
_SLANT = np.eye(round(RUN_PX / 2**0.5), dtype=np.uint8)
_RUNS = (np.ones((1, RUN_PX), np.uint8), np.ones((RUN_PX, 1), np.uint8), _SLANT, _SLANT[::-1].copy())


def under_part(view: View) -> Plane:
    """1 where the thumbnail shows the part or its margin."""
    mask = np.zeros(view.thumbnail.edges.shape, np.uint8)
    outline = (view.outline[::2] / view.thumbnail.shrink + 0.5).astype(np.int32)
    return cv2.dilate(cv2.fillPoly(mask, [outline], (1,)), _MARGIN)


def usual_edges(views: Sequence[View]) -> Plane:
    """The median edges of the rig, wherever some view shows it bare."""
    edges = np.sort([np.where(under_part(view), np.inf, view.thumbnail.edges) for view in views], axis=0)
    medians = np.take_along_axis(edges, np.isfinite(edges).sum(axis=0, keepdims=True) // 2, axis=0)[0]
    return cv2.dilate(np.where(np.isfinite(medians), medians, 0).astype(np.float32), np.ones((3, 3), np.uint8))


@dataclass(frozen=True)
class SurroundingsReading:
    edges: Plane
    """Each long, new edge of the thumbnail, as a share of the level that finds the part, or of PLAIN_EDGE if less."""

    thumbnail: Thumbnail

    @cached_property
    def readings(self) -> dict[str, float]:
        return {"foreign": max(float(self.edges.max()), 0)}

    def defects(self, limit: float) -> list[Defect]:
        if self.readings["foreign"] < limit:
            return []
        whole = cv2.morphologyEx(self.edges, cv2.MORPH_CLOSE, np.ones((4 * RUN_PX + 1,) * 2, np.uint8))
        outlines = [region * self.thumbnail.shrink for region in regions_above(whole, limit)]
        return [Defect("foreign_object", outline, extent(outline)) for outline in outlines]


class Surroundings:
    def __init__(self, recipe: Recipe, rig: Rig) -> None:
        self._per_level = np.float32(1 / min(rig.edge_level, PLAIN_EDGE * rig.white))
        self._allowance = FIXTURE_ALLOWANCE * recipe.array(FIXTURES) * self._per_level

    def read(self, view: View) -> SurroundingsReading:
        edges = view.thumbnail.edges * self._per_level - self._allowance
        edges[under_part(view).view(bool)] = 0
        runs = (cv2.erode(edges, run, borderValue=(0,)) for run in _RUNS)
        return SurroundingsReading(reduce(cv2.max, runs), view.thumbnail)


def with_foreign_objects(of_part: list[Defect], foreign: list[Defect], view: View) -> list[Defect]:
    """All the defects, but a part that is out of shape is not also foreign to its own outline."""
    if foreign and any(defect.reason == "misshapen" for defect in of_part):
        outline, reach = view.outline.astype(np.float32), 2 * MARGIN_PX * float(view.thumbnail.shrink[0])
        foreign = [
            each for each in foreign if cv2.pointPolygonTest(outline, each.outline.mean(axis=0).tolist(), True) < -reach
        ]
    return foreign + of_part
