"""Finds the part in a thumbnail by its edges alone, so that no colour is assumed."""

import math
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from models.arrays import Plane
from models.part.geometry import Pose, Size
from models.verdict import Capture

THUMBNAIL_RADIUS_PX = 10  # enough to tell a part from lint, and small enough to cost little
SMALLEST_PART, LARGEST_PART = 0.3, 5.0  # in the taught part's areas: below is dirt, above is the machine
SMALLEST_AT_FRAME_EDGE = 0.7  # less is left to the check for foreign objects
TWO_TOUCHING = 1.6  # areas
CLOSED = 0.55  # of its hull, which two capsules that touch in a V still enclose
SAME_SIZE = 0.12  # how far a thumbnail's measure of a good part may be from the taught one
LEAST_AREA = 0.85  # of the taught one, for a blob of the right length and width
FALLBACK_LEVELS = (1, 2, 0.5, 0.25)  # of the taught edge level: for shadows and dirt, then for dim or blurred captures
HALO_PX = 1  # of the thumbnail: how far outside a thing its edge shows
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Blob:
    """The convex hull of connected edges, in capture pixels."""

    hull: Plane
    pose: Pose
    size: Size
    at_frame_edge: bool
    solidity: float
    """The share of its hull that its edges enclose: low for a rail or a seam in the belt."""

    def misfit(self, size: Size) -> float:
        return max(abs(self.size.length / size.length - 1), abs(self.size.radius / size.radius - 1) / 2)

    def fits(self, size: Size) -> bool:
        return self.misfit(size) < SAME_SIZE and self.size.fill > LEAST_AREA * size.fill


class Thumbnail:
    def __init__(self, capture: Capture, shrink: float) -> None:
        height, width, bands = capture.shape
        columns, rows = max(round(width / shrink), 4), max(round(height / shrink), 4)
        self.shrink = np.array([width / columns, height / rows], np.float32)
        without_dust = cv2.medianBlur(cv2.resize(capture, (columns, rows)), 3)
        small = cv2.blur(without_dust, (2, 2))
        self.edges: Plane = reduce(cv2.max, cv2.split(cv2.morphologyEx(small, cv2.MORPH_GRADIENT, _NEIGHBOURS)))
        levels = np.sort(small[::6, ::6].reshape(-1, bands), axis=0)
        middle = levels[len(levels) * 9 // 20 : len(levels) * 11 // 20 + 1]  # their mean is finer than one median
        self.ground: Plane = np.array(cv2.mean(middle[:, None])[:bands] * (3 // bands))
        """The colour of the scene's commonest surface."""

    @classmethod
    def for_size(cls, capture: Capture, size: Size) -> "Thumbnail":
        return cls(capture, size.radius / THUMBNAIL_RADIUS_PX)

    def blobs(self, level: float, smallest_area: float) -> list[Blob]:
        """Largest first."""
        contours, _ = cv2.findContours((self.edges > level).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        pixel_area, blobs = float(self.shrink.prod()), []
        for contour in contours:
            left, top, width, height = cv2.boundingRect(contour)
            if width * height * pixel_area < smallest_area:
                continue
            if (enclosed := -cv2.contourArea(contour, oriented=True) * pixel_area) < 0:
                continue  # the inside of a ring of edges
            hull = cv2.convexHull(contour).reshape(-1, 2).astype(np.float32) * self.shrink
            (x, y), sides, degrees = cv2.minAreaRect(hull)
            halo, hull_area = 2 * HALO_PX * math.sqrt(pixel_area), cv2.contourArea(hull)
            fill = hull_area / Size(max(*sides, 1), max(min(sides), 1) / 2).area
            size = Size(max(max(sides) - halo, 1), max(min(sides) - halo, 1) / 2, fill)
            pose = Pose(x, y, math.radians(degrees + 90 * (sides[0] < sides[1])))
            cut = min(left, top, self.edges.shape[1] - left - width, self.edges.shape[0] - top - height) == 0
            if size.area >= smallest_area:
                blobs.append(Blob(hull, pose, size, cut, enclosed / max(hull_area, 1)))
        return sorted(blobs, key=lambda blob: -blob.size.area)

    def parts(self, size: Size, level: float) -> list[Blob]:
        """A blob for each part in view. Two that touch give the same blob twice."""
        odd: list[Blob] = []
        for factor in FALLBACK_LEVELS:
            found = _distinct_parts(self.blobs(level * factor, SMALLEST_PART * size.area), size)
            if found and not odd and found[0].size.area > TWO_TOUCHING * size.area:
                return found * 2
            # Noise swells a blob at a low level, so a second opinion must fit well to overrule the first.
            if any(blob.misfit(size) < SAME_SIZE / (2 if odd else 1) for blob in found):
                return found
            odd = odd or found
        return odd


def _distinct_parts(blobs: list[Blob], size: Size) -> list[Blob]:
    """The likeliest blob, and any others of the taught size. Print inside a part is none, nor is a pocket round it."""
    parts: list[Blob] = []
    for blob in sorted(blobs, key=lambda blob: not blob.fits(size)):
        smallest = SMALLEST_AT_FRAME_EDGE if blob.at_frame_edge else SMALLEST_PART
        share = blob.size.area / size.area
        solid = blob.solidity > CLOSED and smallest < share < LARGEST_PART and blob.size.radius > size.radius / 2
        apart = not any(_holds(part, blob) or _holds(blob, part) for part in parts)
        if apart and (blob.fits(size) or (solid and not parts)):
            parts.append(blob)
    return parts


def _holds(outer: Blob, inner: Blob) -> bool:
    along, across = outer.pose.from_capture(inner.pose.x, inner.pose.y)
    return abs(along) < outer.size.length / 2 and abs(across) < outer.size.radius
