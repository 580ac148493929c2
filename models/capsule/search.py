"""Finds what could be a capsule in a thumbnail, by its edges alone, so that no colour is assumed."""

import math
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.geometry import Pose, Size
from models.verdict import Capture

THUMBNAIL_RADIUS_PX = 10  # enough to tell a capsule from lint, and small enough to cost nothing
SMALLEST_PART, LARGEST_PART = 0.3, 5.0  # in capsule areas: below is dirt, above is the machine
SMALLEST_AT_FRAME_EDGE = 0.7  # less is the next part on its way in, or a fixture
TWO_TOUCHING = 1.6
CLOSED = 0.55  # of its hull, which two capsules that touch in a V still enclose
SAME_SIZE = 0.12  # how far a thumbnail's measure of a good capsule may be from the taught one
FALLBACK_LEVELS = (1, 2, 0.5, 0.25)  # of the taught edge level: for shadows and dirt, then for dim or blurred captures


@dataclass(frozen=True)
class Blob:
    """The convex hull of connected edges, in capture pixels."""

    pose: Pose
    size: Size
    area: float
    at_frame_edge: bool
    closed: bool
    """Its edges go all the way round, as those of a rail or a seam in the belt do not."""

    def misfit(self, size: Size) -> float:
        return max(abs(self.size.length / size.length - 1), abs(self.size.radius / size.radius - 1) / 2)

    def fits(self, size: Size) -> bool:
        return self.misfit(size) < SAME_SIZE and self.area > 0.85 * self.size.area


class Thumbnail:
    def __init__(self, capture: Capture, shrink: float) -> None:
        height, width = capture.shape[:2]
        columns, rows = max(round(width / shrink), 4), max(round(height / shrink), 4)
        self._shrink = np.array([width / columns, height / rows], np.float32)
        small = cv2.blur(cv2.resize(capture, (columns, rows)).astype(np.float32), (2, 2))
        spread = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        self.edges: Plane = reduce(cv2.max, cv2.split(spread))
        levels = np.sort(small[::6, ::6].reshape(-1, capture.shape[2]), axis=0)
        self.ground = float(levels[len(levels) // 2].sum()) / capture.shape[2]
        """The brightness of the scene's commonest surface."""

    def blobs(self, level: float, smallest_area: float) -> list[Blob]:
        """Largest first."""
        contours, _ = cv2.findContours((self.edges > level).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        pixel_area, blobs = float(self._shrink.prod()), []
        for contour in contours:
            left, top, width, height = cv2.boundingRect(contour)
            if width * height * pixel_area < smallest_area:
                continue
            if (enclosed := -cv2.contourArea(contour, oriented=True) * pixel_area) < 0:
                continue  # the inside of a ring of edges
            hull = cv2.convexHull(contour).astype(np.float32) * self._shrink
            (x, y), sides, degrees = cv2.minAreaRect(hull)
            halo = 2 * math.sqrt(pixel_area)  # an edge is this much wider than the thing
            size = Size(length=max(max(sides) - halo, 1), radius=max(min(sides) - halo, 1) / 2)
            pose = Pose(x, y, math.radians(degrees + 90 * (sides[0] < sides[1])))
            cut = min(left, top, self.edges.shape[1] - left - width, self.edges.shape[0] - top - height) == 0
            hull_area = cv2.contourArea(hull)
            area = hull_area * 2 * size.radius * size.length / max(sides[0] * sides[1], 1)
            if area >= smallest_area:
                blobs.append(Blob(pose, size, area, cut, enclosed > CLOSED * hull_area))
        return sorted(blobs, key=lambda blob: -blob.area)

    def parts(self, size: Size, level: float) -> list[Blob]:
        """A blob for each part in view. Two that touch give the same blob twice."""
        odd: list[Blob] = []
        for factor in FALLBACK_LEVELS:
            found = _distinct_parts(self.blobs(level * factor, SMALLEST_PART * size.area), size)
            if found and not odd and found[0].area > TWO_TOUCHING * size.area:
                return found * 2
            # Noise swells a blob at a low level, so a second opinion must fit well to overrule the first.
            if any(blob.misfit(size) < SAME_SIZE / (2 if odd else 1) for blob in found):
                return found
            odd = odd or found
        return odd


def _distinct_parts(blobs: list[Blob], size: Size) -> list[Blob]:
    """Print inside a capsule is not another part, and nor is a pocket round it."""
    parts: list[Blob] = []
    for blob in sorted(blobs, key=lambda blob: not blob.fits(size)):
        smallest = SMALLEST_AT_FRAME_EDGE if blob.at_frame_edge else SMALLEST_PART
        solid = blob.closed and smallest < blob.area / size.area < LARGEST_PART and blob.size.radius > size.radius / 2
        if (solid or blob.fits(size)) and not any(_holds(part, blob) or _holds(blob, part) for part in parts):
            parts.append(blob)
    return parts


def _holds(outer: Blob, inner: Blob) -> bool:
    along, across = outer.pose.from_capture(inner.pose.x, inner.pose.y)
    return abs(along) < outer.size.length / 2 and abs(across) < outer.size.radius
