"""Where a capsule lies. Its own frame has the origin at its centre and x along its axis, in capture pixels."""

import math
from dataclasses import dataclass

import numpy as np

from models.arrays import Plane


@dataclass(frozen=True)
class Size:
    length: float
    radius: float

    @property
    def straight(self) -> float:
        """Half the length of the cylinder between the two domes."""
        return max(self.length / 2 - self.radius, 0)

    @property
    def area(self) -> float:
        return self.radius * (4 * self.straight + math.pi * self.radius)

    def depth(self, along: Plane, across: Plane) -> Plane:
        """How far inside the outline points are, in radii."""
        depth: Plane = 1 - np.hypot(np.maximum(np.abs(along) - self.straight, 0), across) / self.radius
        return depth


@dataclass(frozen=True)
class Pose:
    x: float
    y: float
    radians: float

    @property
    def matrix(self) -> Plane:
        """2 × 3, from the capsule's frame to the capture's."""
        cos, sin = math.cos(self.radians), math.sin(self.radians)
        return np.array([[cos, -sin, self.x], [sin, cos, self.y]])

    def to_capture(self, points: Plane) -> Plane:
        matrix = self.matrix
        placed: Plane = points @ matrix[:, :2].T + matrix[:, 2]
        return placed

    def from_capture(self, x: float, y: float) -> tuple[float, float]:
        along, across = np.array([x - self.x, y - self.y]) @ self.matrix[:, :2]
        return along, across

    def moved(self, along: float, across: float, radians: float) -> "Pose":
        x, y = self.matrix @ (along, across, 1)
        return Pose(float(x), float(y), self.radians + float(radians))
