"""Follows a capsule's border on rays across it, to a fraction of a pixel, and fits the pose to it."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.geometry import Pose, Size
from models.verdict import Capture

RAYS = 128
REACH = 0.24  # radii searched on each side of the expected border
STEPS = 33
EDGE_STEPS = 7  # each side of an edge, over which its whole height is measured
FIT_TOLERANCES = (0.1, 0.04, 0.02)  # radii: rays that lie further from the fit count for less in each round


@dataclass(frozen=True)
class Border:
    pose: Pose
    size: Size
    offsets: Plane
    """How far each ray's edge lies outside the nominal outline, in radii."""

    softness: tuple[float, float]
    """The width of the edge along the sides and at the ends, in radii. Motion may blur only one of them."""

    step: float
    """How much wider the left half is than the right, in radii."""

    settled: bool
    """The guess was close enough for every ray to cross the border squarely."""

    def turned(self) -> "Border":
        """The same capsule, described from its other end."""
        offsets = np.roll(self.offsets, RAYS // 2)
        return replace(self, pose=self.pose.moved(0, 0, math.pi), offsets=offsets, step=-self.step)


class BorderFollower:
    def __init__(self, size: Size) -> None:
        self._size = size
        self.points, self.normals = stadium(size, RAYS)
        self._step = 2 * REACH * size.radius / (STEPS - 1)
        points, normals = stadium(size, 2 * RAYS)  # neighbours are averaged, against noise
        inward = REACH * size.radius - self._step * np.arange(STEPS)
        self._samples = (points[:, None] + normals[:, None] * inward[:, None]).astype(np.float32)
        (x, y), (nx, ny) = self.points.T, self.normals.T
        # How each ray's edge moves with: x, y, angle, length, radius, and the step from cap to body.
        self._motions = np.column_stack([nx, ny, x * ny - y * nx, np.abs(nx) / 2, np.abs(ny), np.sign(x) * ny**2])
        self._sides_and_ends = np.flatnonzero(np.abs(ny) > 0.9), np.flatnonzero(np.abs(nx) > 0.75)
        self._least_squares = np.linalg.pinv(self._motions)

    def follow(self, capture: Capture, guess: Pose) -> Border:
        where = cv2.transform(self._samples, guess.matrix)
        rays = cv2.remap(capture, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        rays = cv2.add(rays[::2], rays[1::2], dtype=cv2.CV_32F)
        slopes = cv2.sepFilter2D(rays, -1, np.array([-1.0, -2, 0, 2, 1]), np.ones(1), borderType=cv2.BORDER_REPLICATE)
        slopes = np.sqrt(cv2.transform(slopes * slopes, np.ones((1, capture.shape[2]))))
        steps, widths = _outermost_edges(slopes)
        offsets = REACH * self._size.radius - self._step * steps
        motion = self._least_squares @ offsets
        for tolerance in FIT_TOLERANCES:
            misses = (offsets - self._motions @ motion) / (tolerance * self._size.radius)
            weighted = self._motions.T / (1 + misses * misses)
            motion = cv2.solve(weighted @ self._motions, (weighted @ offsets)[:, None], flags=cv2.DECOMP_CHOLESKY)[1][
                :, 0
            ]
        moved = self._motions[:, :3] @ motion[:3]
        widths *= self._step / self._size.radius
        sides, ends = (np.sort(widths[rays])[len(rays) // 3] for rays in self._sides_and_ends)
        return Border(
            guess.moved(*motion[:3]),
            Size(self._size.length + float(motion[3]), self._size.radius + float(motion[4])),
            (offsets - moved) / self._size.radius,
            (float(sides), float(ends)),
            step=-2 * float(motion[5]) / self._size.radius,
            settled=bool(np.abs(moved).max() < 0.6 * REACH * self._size.radius),
        )


def stadium(size: Size, count: int) -> tuple[Plane, Plane]:
    """Evenly spaced points round a capsule and their outward normals. The second half is the first, turned."""
    dome = math.pi * size.radius
    travelled = (np.arange(count // 2) + 0.5) / (count // 2) * (2 * size.straight + dome)
    angles = np.clip(travelled - size.straight, 0, dome) / size.radius
    axis = np.minimum(travelled, size.straight) - np.maximum(travelled - size.straight - dome, 0)
    normals = np.column_stack([np.sin(angles), -np.cos(angles)])
    points = size.radius * normals + np.column_stack([axis, 0 * axis])
    return np.vstack([points, -points]), np.vstack([normals, -normals])


def _outermost_edges(slopes: Plane) -> tuple[Plane, Plane]:
    """The step and width of each ray's first clear edge. The strongest could be print near the rim."""
    strongest = slopes.max(axis=1)
    clear = 0.6 * np.minimum(strongest, np.sort(strongest)[RAYS // 5])
    peaks = (slopes[:, 1:-1] >= clear[:, None]) & (slopes[:, 1:-1] >= slopes[:, 2:])
    peaks[:, -1] = True
    rays, at = np.arange(RAYS), peaks.argmax(axis=1) + 1
    before, peak, after = slopes[rays, at - 1], slopes[rays, at], slopes[rays, at + 1]
    fraction = (after - before) / (2 * np.maximum(2 * peak - before - after, np.abs(after - before)) + 1e-6)
    heights = cv2.blur(slopes, (2 * EDGE_STEPS + 1, 1))[rays, at] * (2 * EDGE_STEPS + 1)
    return at + fraction, heights / np.maximum(peak, 1e-6)
