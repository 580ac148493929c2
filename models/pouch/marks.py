"""Small dark marks on a pale, unprinted ground: a witness to crumbs too small or too pale to be outlined."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from models.pouch.arrays import Floats, Polygon, Scene
from models.pouch.backdrop import brightness_of, root

SHADOW_REACH = 8  # pixels around a piece, where marks are its own
WIDEST_MARK = np.ones((5, 5), np.uint8)
BOX = np.array([(-6, -6), (6, -6), (6, 6), (-6, 6)], np.float32)


@dataclass(frozen=True)
class Marks:
    limits: Floats
    """Height × width: the deepest mark allowed there, and infinity where marks say nothing."""

    def crumb(self, scene: Scene, pieces: Iterable[Polygon]) -> tuple[float, Polygon] | None:
        """The deepest mark clear of the pieces, if it is over the limit: how many times over, and a box around it."""
        if not self._watching:
            return None
        _, depth, _, place = cv2.minMaxLoc(mark_depths(scene, pieces) / self.limits)
        return (depth, BOX + np.array(place, np.float32)) if depth >= 1 else None

    @cached_property
    def _watching(self) -> bool:
        return bool(np.isfinite(self.limits).any())


def mark_depths(scene: Scene, pieces: Iterable[Polygon]) -> Floats:
    """How much darker each pixel is than those on all sides of it."""
    brightness = cv2.GaussianBlur(brightness_of(root(scene)), (3, 3), 0.7)
    depths: Floats = cv2.blur(cv2.morphologyEx(brightness, cv2.MORPH_BLACKHAT, WIDEST_MARK), (3, 3))
    for piece in pieces:
        corners = cv2.approxPolyDP(piece, 1, closed=True).round().astype(np.int32)
        cv2.fillPoly(depths, [corners], 0)
        cv2.polylines(depths, [corners], True, 0, 2 * SHADOW_REACH + 1)
    return depths
