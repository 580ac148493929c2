"""Where a part lies. Its own frame has the origin at its centre and x along its length, in capture pixels."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.verdict import Outline


@dataclass(frozen=True)
class Size:
    """Of a stadium: a rectangle between two half discs. Other shapes are measured against the stadium round them."""

    length: float
    radius: float
    """Half the width."""

    fill: float = 1
    """The part's area, as a share of that stadium's."""

    @classmethod
    def of(cls, outline: Plane) -> "Size":
        sides = np.maximum(cv2.minAreaRect(outline)[1], 1).tolist()
        length, radius = max(sides), min(sides) / 2
        return cls(length, radius, cv2.contourArea(outline) / cls(length, radius).area)

    @property
    def area(self) -> float:
        return self.fill * self.radius * (2 * max(self.length - 2 * self.radius, 0) + math.pi * self.radius)

    @property
    def dome(self) -> float:
        """The length of each end, as half an ellipse that gives this area. For a stadium it is the radius."""
        return min(max((2 * self.length - self.area / self.radius) / (4 - math.pi), self.radius), self.length / 2)

    @property
    def straight(self) -> float:
        """Half the length between the two ends."""
        return self.length / 2 - self.dome

    def depth(self, along: Plane, across: Plane) -> Plane:
        """How far inside that outline points are, as a share of the way to its axis."""
        depth: Plane = 1 - np.hypot(np.maximum(np.abs(along) - self.straight, 0) / self.dome, across / self.radius)
        return depth


@dataclass(frozen=True)
class Pose:
    x: float
    y: float
    radians: float

    @property
    def matrix(self) -> Plane:
        """2 × 3, from the part's frame to the capture's."""
        cos, sin = math.cos(self.radians), math.sin(self.radians)
        return np.array([[cos, -sin, self.x], [sin, cos, self.y]])

    def from_capture(self, x: float, y: float) -> tuple[float, float]:
        along, across = np.array([x - self.x, y - self.y]) @ self.matrix[:, :2]
        return along, across

    def moved(self, along: float, across: float, radians: float) -> "Pose":
        cos, sin = math.cos(self.radians), math.sin(self.radians)
        x, y = self.x + cos * along - sin * across, self.y + sin * along + cos * across
        return Pose(float(x), float(y), self.radians + float(radians))


def transformed(points: Plane, matrix: Plane) -> Plane:
    """Rows of (x, y), through a 2 × 3 matrix."""
    moved: Plane = points @ matrix[:, :2].T + matrix[:, 2]
    return moved


def composed(second: Plane, first: Plane) -> Plane:
    """The 2 × 3 matrix that does what `first` does, and then what `second` does."""
    both: Plane = second[:, :2] @ first
    both[:, 2] += second[:, 2]
    return both


def extent(points: Plane) -> float:
    """The longer side of the smallest rectangle round the points."""
    return float(max(cv2.minAreaRect(points.astype(np.float32))[1]))


def as_outline(points: Plane) -> Outline:
    return tuple((x, y) for x, y in points.round().astype(int).tolist())
