"""Traces the outline of a part of any shape, and measures it against a taught one."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.part.edges import RAYS, STEPS, find_edges, robust_fit
from models.part.search import HALO_PX, THUMBNAIL_RADIUS_PX
from models.verdict import Capture

OUTSIDE, INSIDE = 0.2, 0.36  # radii searched about a thumbnail's hull. Chips and notches lie inside it
SOFT = 1.3  # times the usual width of the edge: a wider one outside the taught outline is that of a shadow
ELONGATED = 1.25  # length over width, for an outline to give its own turn better than an imprint or a score line does
DAMPING = 2  # holds a round outline at the turn that its imprint gave, and keeps an oval's turn from passing as shear
HULL_SMOOTHING = 0.2  # radii: rounds a thumbnail's corners, so that rays turn evenly


def evenly_spaced(polygon: Plane, count: int) -> Plane:
    closed = np.vstack([polygon, polygon[:1]])
    travelled = np.append(0, np.hypot(*np.diff(closed, axis=0).T).cumsum())
    places = np.arange(count) * (travelled[-1] / count)
    return np.column_stack([np.interp(places, travelled, each) for each in closed.T])


def outward_normals(points: Plane) -> Plane:
    """Of an outline that runs as OpenCV's convex hulls do."""
    x, y = (np.concatenate([points[1:], points[:1]]) - np.concatenate([points[-1:], points[:-1]])).T
    normals: Plane = np.column_stack([y, -x]) / np.maximum(np.hypot(x, y), 1e-9)[:, None]
    return normals


def smoothed(points: Plane, spread: float) -> Plane:
    """Round the outline, by a Gaussian of this many points."""
    damping = np.exp(-2 * (math.pi * spread * np.fft.rfftfreq(len(points))) ** 2)
    return np.fft.irfft(np.fft.rfft(points, axis=0) * damping[:, None], len(points), axis=0)


def trace(capture: Capture, hull: Plane, radius: float) -> tuple[Plane, Plane]:
    """RAYS points of the outline that lies just within a thumbnail's hull, and the edge's width at each, in radii."""
    spacing = cv2.arcLength(hull, True) / (2 * RAYS)
    points = smoothed(evenly_spaced(hull, 2 * RAYS), HULL_SMOOTHING * radius / spacing)
    normals = outward_normals(points)
    step = (OUTSIDE + INSIDE) * radius / (STEPS - 1)
    starts = points + normals * ((OUTSIDE - HALO_PX / THUMBNAIL_RADIUS_PX) * radius)
    samples = starts[:, None] - normals[:, None] * (step * np.arange(STEPS))[:, None]
    steps, widths = find_edges(capture, samples.astype(np.float32))
    outline = (starts[::2] + starts[1::2] - (normals[::2] + normals[1::2]) * (step * steps)[:, None]) / 2
    return outline.astype(np.float32), widths * (step / radius)


def usual_width(widths: Plane) -> float:
    return float(np.sort(widths)[len(widths) // 3])


@dataclass(frozen=True)
class OutlineFit:
    affine: Plane
    """2 × 3, from the taught outline to the seen one."""

    offsets: Plane
    """What that leaves unexplained at each taught point, in radii, negative inwards."""

    nearest: Plane
    """Which seen point matches each taught one."""


class OutlineGauge:
    """A taught outline, about its own centre."""

    def __init__(self, points: Plane) -> None:
        self.points, self._normals = points, outward_normals(points)
        (x, y), (nx, ny) = points.T, self._normals.T
        self._radius = radius = float(np.ptp(y)) / 2
        # How each point moves along its normal with: a stretch in length, one in width, x, y, a shear and a turn.
        self._motions = (
            np.column_stack([x * nx, y * ny, radius * nx, radius * ny, x * ny + y * nx, x * ny - y * nx]) / radius
        )
        self._damping = np.full(6, 1e-6)
        self._damping[4 if np.ptp(x) > ELONGATED * np.ptp(y) else 5] = DAMPING

    def fit(self, seen: Plane, widths: Plane) -> OutlineFit:
        """To an outline in nearly the same pose, whose edge has these widths."""
        nearest = (self.points @ (-2 * seen.T) + (seen * seen).sum(axis=1)).argmin(axis=1)
        offsets = ((seen[nearest] - self.points) * self._normals).sum(axis=1) / self._radius
        motion = robust_fit(self._motions, offsets, damping=self._damping)
        offsets -= self._motions @ motion
        offsets[(offsets > 0) & (widths[nearest] > SOFT * usual_width(widths))] = 0
        length, width, x, y, shear, turn = motion
        affine = np.array([[1 + length, shear - turn, x * self._radius], [shear + turn, 1 + width, y * self._radius]])
        return OutlineFit(affine, offsets, nearest)
