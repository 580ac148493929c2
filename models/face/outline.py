"""Outlines as Fourier descriptors of their support function: how far they reach in each direction.

Turning an outline only shifts the phases, and moving it changes only the first harmonic.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Floats, Polygon

TURNS = 128
ANGLES = np.linspace(0, 2 * np.pi, TURNS, endpoint=False)
HARMONICS = 11  # enough for the corners of a half, and for a chip of a twentieth of a tablet
LENGTH, WIDTH, FORM = range(3)
FIRST_OF_FORM = 3  # the harmonics below it are size, place and elongation

_DIRECTIONS = np.array([np.cos(ANGLES), np.sin(ANGLES)], np.float32)
_LONG_AND_SHORT = np.array([1, -1], np.float32)
_PHASES = np.exp(1j * np.outer(np.arange(HARMONICS), ANGLES)).astype(np.complex64)


@dataclass(frozen=True)
class Shape:
    centre: Floats
    """The Steiner point: (x, y)."""

    harmonics: Floats
    """Complex amplitudes about that centre, in the outline's own units."""


def shape_of(outline: Polygon) -> Shape:
    harmonics = 2 / TURNS * np.fft.rfft((outline @ _DIRECTIONS).max(axis=0))[:HARMONICS].astype(np.complex64)
    centre = np.array([harmonics[1].real, -harmonics[1].imag], np.float32)
    harmonics[:2] = harmonics[0] / 2, 0
    return Shape(centre, harmonics)


def outline_of(harmonics: Floats) -> Polygon:
    """The convex outline with these harmonics, about its centre. Sharp corners come back rounded."""
    orders = np.arange(HARMONICS)
    reach, slope = (
        (each * (1 - (orders / HARMONICS) ** 4) @ _PHASES).real for each in (harmonics, 1j * orders * harmonics)
    )
    points = (reach + 1j * slope) * _PHASES[1]
    return np.asarray(cv2.convexHull(np.column_stack([points.real, points.imag]).astype(np.float32))[:, 0])


def turned(harmonics: Floats, angle: float) -> Floats:
    return np.asarray(harmonics * np.exp(-1j * angle * np.arange(HARMONICS)), np.complex64)


def rotation(angle: float) -> Floats:
    cosine, sine = np.cos(angle), np.sin(angle)
    return np.array([[cosine, -sine], [sine, cosine]], np.float32)


def sizes(harmonics: Floats) -> Floats:
    """... × (half the length, half the width), smoothed to the second harmonic."""
    return np.asarray(harmonics[..., :1].real + np.abs(harmonics[..., 2:3]) * _LONG_AND_SHORT)


def area_of(harmonics: Floats) -> Floats:
    """Of the convex outline with them, by Hurwitz's formula."""
    weights = np.pi * np.append(1, (1 - np.arange(1, HARMONICS) ** 2) / 2)
    return np.asarray(np.abs(harmonics) ** 2 @ weights)


def asymmetry(harmonics: Floats) -> float:
    """The size of its odd harmonics, which is 0 if it is the same when turned half round."""
    return float(np.linalg.norm(harmonics[FIRST_OF_FORM::2]))


def turn_costs(seen: Floats, taught: Floats, spreads: Floats) -> Floats:
    """Taught outlines × TURNS: the squared standard deviations by which each, so turned, differs from the seen one.

    `spreads` are outlines × (LENGTH, WIDTH, FORM). Higher harmonics vary less, in inverse proportion to their order.
    """
    errors = (sizes(seen) - sizes(taught)) / spreads[:, :FORM]
    weights = (np.arange(HARMONICS, dtype=np.float32) / FIRST_OF_FORM / spreads[:, FORM:]) ** 2
    weights[:, :FIRST_OF_FORM] = 0
    apart = (weights * (np.abs(seen) ** 2 + np.abs(taught) ** 2)).sum(axis=1)
    # The second harmonic's size is in the length and width already. Its phase says which way the length lies.
    weights[:, 2] = 1 / (spreads[:, :FORM] ** 2).sum(axis=1)
    apart += 2 * weights[:, 2] * np.abs(seen[2] * taught[:, 2]) + (errors**2).sum(axis=1)
    costs: Floats = apart[:, None] - 2 * ((weights * seen * taught.conj()) @ _PHASES).real
    return costs.clip(0)


def lowest_turn(costs: Floats) -> float:
    """The angle of the lowest of TURNS costs, between the steps."""
    step = int(costs.argmin())
    before, lowest, after = costs[step - 1], costs[step], costs[(step + 1) % TURNS]
    curvature = before - 2 * lowest + after
    between = (before - after) / (2 * curvature) if 0 < curvature < np.inf else 0
    return float(2 * np.pi * (step + between) / TURNS)


def cut(outline: Polygon, normal: Floats, offset: float) -> Polygon:
    """The part of the outline's convex hull that lies within `offset` of the origin, along a unit `normal`."""
    reach, along = 2 * float(np.abs(outline).max()), np.array([-normal[1], normal[0]])
    corners = np.array([(offset, reach), (-reach, reach), (-reach, -reach), (offset, -reach)]) @ [normal, along]
    kept = cv2.intersectConvexConvex(cv2.convexHull(outline), corners.astype(np.float32))[1]
    return outline if kept is None else kept[:, 0]
