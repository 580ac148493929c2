"""One view of a part, made comparable with every other."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.part.checks import Defect
from models.part.geometry import extent, transformed
from models.part.lighting import Lighting
from models.part.search import Thumbnail


@dataclass(frozen=True)
class View:
    aligned: Plane
    """The part in its standard pose, as the taught lamp would have lit it: float32 red, green and blue, 255 white."""

    seam: int
    """The column of `aligned` at which its two halves meet."""

    to_capture: Plane
    """2 × 3, from the aligned image's pixels to the capture's."""

    outline: Plane
    """In the capture."""

    measures: dict[str, Plane]
    """What the gauges compare."""

    lighting: Lighting

    softness: tuple[float, float]
    """The width of its edge along the sides and at the ends, in radii. Motion may blur only one of them."""

    thumbnail: Thumbnail
    face: int = 0

    def defect(self, reason: str, points: Plane | None = None, size: float | None = None) -> Defect:
        """One that lies within these points of the aligned image, or without them, of the whole part."""
        outline = self.outline[::3] if points is None else transformed(points, self.to_capture)
        return Defect(reason, outline, extent(outline) if size is None else size * math.hypot(*self.to_capture[:, 0]))


@dataclass(frozen=True)
class NotFound:
    reason: str
    thumbnail: Thumbnail


def regions_above(evidence: Plane, level: float) -> list[Plane]:
    """The outlines, as (column, row), of the regions that reach `level`, strongest first, with their fringes."""
    near = cv2.dilate((evidence >= 0.8 * level).view(np.uint8), np.ones((5, 5), np.uint8))
    outlines = []
    for contour in cv2.findContours(near, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        if (peak := evidence[top : top + height, left : left + width].max()) >= level:
            outlines.append((peak, cv2.approxPolyDP(cv2.convexHull(contour), 0.7, True).reshape(-1, 2)))
    return [outline for _, outline in sorted(outlines, key=lambda each: -each[0])]
