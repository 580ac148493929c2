"""From a capture to the strip: the capsule level, cap to the left, at a fixed scale and brightness."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.border import Border, BorderFollower
from models.capsule.geometry import Pose, Size
from models.capsule.search import SAME_SIZE, THUMBNAIL_RADIUS_PX, Thumbnail
from models.verdict import Capture, Outline

RADIUS_PX = 42  # a print's strokes are 3 px wide or more, and a finer strip finds no more
HEIGHT = 96
CELL_PX = 8
MAX_SUPERSAMPLING = 4
STEP_WEIGHT = 3  # makes the cap's extra width outweigh uneven light on a capsule of one colour


@dataclass(frozen=True)
class Sighted:
    """A capsule as it was found: either end first, in the capture's own levels."""

    border: Border
    pixels: Plane
    """float32: rounding would add more noise than is left after averaging."""

    colours: Plane
    """Of the left and the right half's shell: 2 × 3."""

    ground: float

    @property
    def lopsidedness(self) -> Plane:
        """How the left half differs from the right in colour and width. It changes sign when the capsule turns."""
        difference = (self.colours[0] - self.colours[1]) / max(self.colours.sum() / 3, 1e-6)
        return np.array([*difference, STEP_WEIGHT * self.border.step])

    def turned(self) -> "Sighted":
        return Sighted(self.border.turned(), cv2.flip(self.pixels, -1), self.colours[::-1], self.ground)


@dataclass(frozen=True)
class Unsighted:
    reason: Literal["no_capsule", "two_parts"]
    ground: float


class Finder:
    def __init__(self, size: Size, edge_level: float) -> None:
        self.size = size
        self.follower = BorderFollower(size)
        self._edge_level = edge_level
        self._scale = size.radius / RADIUS_PX
        self.width = CELL_PX * math.ceil((size.length / self._scale + CELL_PX) / CELL_PX)
        self._supersampling = min(math.ceil(self._scale / 1.7), MAX_SUPERSAMPLING)
        self._centre = np.array([self.width - 1, HEIGHT - 1]) / 2

    def find(self, capture: Capture) -> Sighted | Unsighted:
        thumbnail = Thumbnail(capture, self.size.radius / THUMBNAIL_RADIUS_PX)
        parts = thumbnail.parts(self.size, self._edge_level)
        if len(parts) != 1:
            return Unsighted("two_parts" if parts else "no_capsule", thumbnail.ground)
        border = self.follower.follow(capture, parts[0].pose)
        if not border.settled:
            border = self.follower.follow(capture, border.pose)
        if abs(parts[0].size.length / self.size.length - 1) > SAME_SIZE:  # its ends are beyond the rays' reach
            border = replace(border, pose=parts[0].pose, size=parts[0].size)
        pixels = self._level(capture, border.pose)
        return Sighted(border, pixels, _shell_colours(pixels), thumbnail.ground)

    def depth(self) -> Plane:
        """How far inside the outline each pixel of the strip lies, in radii."""
        y, x = np.mgrid[:HEIGHT, : self.width]
        return self.size.depth((x - self._centre[0]) * self._scale, (y - self._centre[1]) * self._scale)

    def cell_depth(self) -> Plane:
        return cv2.resize(self.depth(), (self.width // CELL_PX, HEIGHT // CELL_PX), interpolation=cv2.INTER_AREA)

    def rim_around(self, rays: Plane, border: Border) -> Plane:
        """A polygon in the strip round the stretches of border that the chosen rays cross."""
        points, normals = self.follower.points[rays], self.follower.normals[rays] * self.size.radius
        offsets = border.offsets[rays, None]
        sides = [points + normals * (np.maximum(offsets, 0) + 0.08), points + normals * (np.minimum(offsets, 0) - 0.08)]
        in_strip: Plane = (np.vstack(sides) / self._scale + self._centre).astype(np.float32)
        return cv2.convexHull(in_strip).reshape(-1, 2)

    def to_capture(self, pose: Pose) -> Plane:
        """2 × 3, from the strip's pixels to the capture's."""
        matrix: Plane = pose.matrix * (self._scale, self._scale, 1)
        matrix[:, 2] -= matrix[:, :2] @ self._centre
        return matrix

    def outline(self, pose: Pose, strip_points: Plane) -> Outline:
        return as_outline(cv2.transform(strip_points.reshape(-1, 1, 2).astype(np.float32), self.to_capture(pose)))

    def _level(self, capture: Capture, pose: Pose) -> Plane:
        fine = self._supersampling
        matrix = self.to_capture(pose) @ [[1 / fine, 0, 0.5 / fine - 0.5], [0, 1 / fine, 0.5 / fine - 0.5], [0, 0, 1]]
        flags, shape = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (fine * self.width, fine * HEIGHT)
        pixels = cv2.warpAffine(capture, matrix, shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        averaging = cv2.INTER_LINEAR if fine == 2 else cv2.INTER_AREA  # the same when halving, and faster
        pixels = cv2.resize(pixels.astype(np.float32), (self.width, HEIGHT), interpolation=averaging)
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def as_outline(points: Plane) -> Outline:
    return tuple((x, y) for x, y in points.reshape(-1, 2).round().astype(int).tolist())


def _shell_colours(pixels: Plane) -> Plane:
    """A median along each line of the capsule ignores print. Their mean is the same whichever side the lamp is."""
    middle, reach = pixels.shape[1] // 2, pixels.shape[1] // 2 - RADIUS_PX // 2
    lines = pixels[HEIGHT // 2 - 26 : HEIGHT // 2 + 27 : 4]
    halves = np.sort([lines[:, middle - reach : middle : 3], lines[:, middle + reach - 1 : middle - 1 : -3]], axis=2)
    colours: Plane = halves[:, :, halves.shape[2] // 2].sum(axis=1, dtype=np.float64) / len(lines)
    return colours
