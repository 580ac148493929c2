"""Follows a capsule's border, and fits the pose to it."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from models.arrays import Plane
from models.part.crop import Crop
from models.part.edges import RAYS, STEPS, find_edges, robust_fit
from models.part.geometry import Pose, Size, composed

REACH = 0.24  # radii searched on each side of the expected border
SETTLED = 0.6  # of the reach: a fit that moves the border further is followed again


@dataclass(frozen=True)
class Border:
    pose: Pose
    size: Size
    offsets: Plane
    """How far each ray's edge lies outside the nominal outline, in radii."""

    softness: tuple[float, float]
    """The width of the edge along the sides and at the ends, in radii."""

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
        self.points, self.normals = outline_points(size, RAYS)
        self._step = 2 * REACH * size.radius / (STEPS - 1)
        points, normals = outline_points(size, 2 * RAYS)
        inward = REACH * size.radius - self._step * np.arange(STEPS)
        self._samples = (points[:, None] + normals[:, None] * inward[:, None]).astype(np.float32)
        (x, y), (nx, ny) = self.points.T, self.normals.T
        # How each ray's edge moves with: x, y, angle, length, radius, and the step from cap to body.
        self._motions = np.column_stack([nx, ny, x * ny - y * nx, np.abs(nx) / 2, np.abs(ny), np.sign(x) * ny**2])
        self._sides_and_ends = np.flatnonzero(np.abs(ny) > 0.9), np.flatnonzero(np.abs(nx) > 0.75)

    def follow(self, crop: Crop, guess: Pose) -> Border:
        steps, widths = find_edges(crop.pixels, cv2.transform(self._samples, composed(crop.from_capture, guess.matrix)))
        offsets = REACH * self._size.radius - self._step * steps
        motion = robust_fit(self._motions, offsets, self._size.radius)
        moved = self._motions[:, :3] @ motion[:3]
        widths *= self._step / self._size.radius
        sides, ends = (np.sort(widths[rays])[len(rays) // 3] for rays in self._sides_and_ends)
        return Border(
            guess.moved(*motion[:3].tolist()),
            Size(self._size.length + float(motion[3]), self._size.radius + float(motion[4])),
            (offsets - moved) / self._size.radius,
            (float(sides), float(ends)),
            step=-2 * float(motion[5]) / self._size.radius,
            settled=bool(np.abs(moved).max() < SETTLED * REACH * self._size.radius),
        )


def outline_points(size: Size, count: int) -> tuple[Plane, Plane]:
    """Evenly spaced points round a capsule and their outward normals. The second half is the first, turned."""
    arc = math.pi * (size.radius + size.dome) / 2
    travelled = (np.arange(count // 2) + 0.5) / (count // 2) * (2 * size.straight + arc)
    angles = np.clip(travelled - size.straight, 0, arc) * (math.pi / arc)
    axis = np.minimum(travelled, size.straight) - np.maximum(travelled - size.straight - arc, 0)
    circle = np.column_stack([np.sin(angles), -np.cos(angles)])
    points = circle * (size.dome, size.radius) + np.column_stack([axis, 0 * axis])
    normals = circle * (size.radius, size.dome)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return np.vstack([points, -points]), np.vstack([normals, -normals])
