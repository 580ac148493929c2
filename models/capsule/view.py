"""One view of a capsule, made comparable with every other."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.border import Border
from models.capsule.settings import Rig
from models.capsule.strip import Sighted


@dataclass(frozen=True)
class View:
    border: Border
    strip: Plane
    """From 0 to 255, cap to the left, as the taught lamp would have lit it."""

    colours: Plane
    """Of the cap and the body, in the strip's levels."""

    light: float
    """The shell's brightness, where teaching had 1."""

    ground: float
    """The ground's brightness, in the strip's levels."""

    @classmethod
    def of(cls, sighted: Sighted, rig: Rig) -> "View":
        if np.dot(sighted.lopsidedness, rig.cap_end) < 0:
            sighted = sighted.turned()
        light = max(float(sighted.colours.sum()) / (6 * rig.shell), 1e-3)
        gain = 255 / (rig.white * light)
        strip = cv2.threshold(sighted.pixels * np.float32(gain), 255, 0, cv2.THRESH_TRUNC)[1]
        return cls(sighted.border, strip, sighted.colours * gain, light, sighted.ground * gain)


@dataclass(frozen=True)
class Fault:
    """What a witness holds against a view."""

    reason: str
    points: Plane | None = None
    """A polygon in the strip's pixels. None is the whole capsule."""


def regions_above(evidence: Plane, level: float) -> list[Plane]:
    """The outlines, as (column, row), of the regions that reach `level`. Each takes in its weaker surroundings."""
    near = cv2.dilate((evidence >= 0.8 * level).view(np.uint8), np.ones((5, 5), np.uint8))
    outlines = []
    for contour in cv2.findContours(near, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        if (peak := evidence[top : top + height, left : left + width].max()) >= level:
            outlines.append((peak, cv2.approxPolyDP(cv2.convexHull(contour), 0.7, True).reshape(-1, 2)))
    return [outline for _, outline in sorted(outlines, key=lambda each: -each[0])]
