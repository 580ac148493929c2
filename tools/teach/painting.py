"""Paints faults on captures, for a certificate. Nothing is trained on these: they are drawn in another way."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from models.arrays import Plane
from models.verdict import Capture

FINE = 4  # shapes are drawn this much larger, and averaged down


def smallest_caught(
    sizes: Sequence[float], catches: Callable[[float, int], bool], trials: int, larger_trials: int = 3
) -> tuple[float, int]:
    """The smallest size at which all trials are caught, and a few at each larger one. With how many were.

    `catches` takes a size and a trial's number. If no size will do, the answer is about the largest.
    """
    for rank, size in enumerate(sizes[:-1]):
        larger = ((each, trials + trial) for each in sizes[rank + 1 :] for trial in range(larger_trials))
        if all(catches(size, trial) for trial in range(trials)) and all(catches(*each) for each in larger):
            return size, trials
    return sizes[-1], sum(catches(sizes[-1], trial) for trial in range(trials))


def covered(capture: Capture, polygon: Plane, colours: Plane, opacity: float = 1) -> Capture:
    """A copy with this polygon filled: with one colour, or from an image of the capture's size."""
    first = np.clip(np.floor(polygon.min(axis=0)).astype(int), 0, np.array(capture.shape[1::-1]) - 1)
    last = np.clip(np.ceil(polygon.max(axis=0)).astype(int) + 1, first + 1, capture.shape[1::-1])
    box, fine = np.s_[first[1] : last[1], first[0] : last[0]], np.zeros(FINE * (last - first)[::-1], np.uint8)
    cv2.fillPoly(fine, [np.round(FINE * (polygon - first + 0.5) - 0.5).astype(np.int32)], (255,))
    coverage = cv2.resize(fine, (last - first).tolist(), interpolation=cv2.INTER_AREA)
    cover = coverage[..., None] * np.float32(opacity / 255)
    painted = capture.copy()
    painted[box] = np.rint(capture[box] * (1 - cover) + (colours[box] if colours.ndim == 3 else colours) * cover)
    return painted


def heading(rng: np.random.Generator) -> Plane:
    angle = rng.uniform(0, math.tau)
    return np.array([math.cos(angle), math.sin(angle)])


def grain(centre: Plane, area_px: float, rng: np.random.Generator) -> Plane:
    """An uneven pentagon."""
    angles = (np.arange(5) + rng.uniform(-0.25, 0.25, 5)) * math.tau / 5 + rng.uniform(0, math.tau)
    corners = (np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.8, 1.2, (5, 1))).astype(np.float32)
    return np.asarray(centre + corners * math.sqrt(area_px / cv2.contourArea(corners)))


def segment(outline: Plane, towards: Plane, share: float, margin_px: float) -> Plane:
    """What a straight break takes off one side of a convex outline, to this share of its area, and a margin outside."""
    across, reach = np.array([-towards[1], towards[0]]), float(np.ptp(outline, axis=0).sum())
    hull = cv2.convexHull(outline.astype(np.float32))

    def beyond(shape: Plane, offset: float) -> tuple[float, Plane]:
        foot = outline.mean(axis=0) + offset * towards
        side = foot + reach * np.array([across, -across, towards - across, towards + across])
        return cv2.intersectConvexConvex(shape, side.astype(np.float32))

    near, far = -reach, reach
    for _ in range(14):
        middle = (near + far) / 2
        near, far = (middle, far) if beyond(hull, middle)[0] > share * cv2.contourArea(hull) else (near, middle)
    outwards = hull - hull.mean(axis=0)
    grown = cv2.convexHull(hull + margin_px * outwards / np.linalg.norm(outwards, axis=2, keepdims=True))
    return np.asarray(beyond(grown, near)[1][:, 0])
