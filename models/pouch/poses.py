"""The outlines that one taught face implies: whole, halved in any direction, and standing on edge."""

import numpy as np

from models.arrays import Floats
from models.face.outline import ANGLES, Shape, cut, outline_of, shape_of, sizes

CUTS = np.radians([0, 20, 50, 90, 130, 160, 180, 200, 230, 270, 310, 340])  # closest around a cut across the length
LONGEST_CUT = 1.25  # of the width: nobody halves an oblong tablet along its length
BLUNTNESS, BLUNTEST = 0.22, 7  # the radius to which tracing rounds a half's corners: of the half width, and in cells
THICKNESSES = np.array([0.34, 0.42, 0.52])  # of a round tablet's width
OBLONG_THICKNESS = 0.4  # an oblong one is thicker for its width, by this power of its elongation
EDGE_SQUARENESS = 2.2, 3.5  # the exponent of its superellipse: with domed faces, and with flat ones
WHOLE, HALF, ON_EDGE = range(3)
KINDS = np.repeat([WHOLE, HALF, ON_EDGE], [1, len(CUTS), len(THICKNESSES) * len(EDGE_SQUARENESS)])
SHARES = (1.0, 0.5, 1.0)

# What is added to a face's own spreads of length, width and form, as shares of its half length. Tablets do not
# break evenly, and the thin ends of a domed tablet on edge are lost in its shadow.
ADDED_SPREADS = np.array([(0, 0, 0), (0.025, 0.025, 0.025), (0.025, 0.03, 0.018)], np.float32)
FORM_FREEDOM = 4  # an outline's harmonics do not vary independently, so their spread is scaled to cost about this


def poses_of(harmonics: Floats) -> tuple[Floats, Floats]:
    """For each of KINDS: its harmonics, and where the whole face's centre lies from its own."""
    outline = outline_of(harmonics)
    length, width = np.ptp(outline, axis=0) / 2
    directions = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
    edges = [directions / np.linalg.norm(directions, power, axis=1, keepdims=True) for power in EDGE_SQUARENESS]
    shapes = [_half(harmonics, angle, min(BLUNTNESS * width, BLUNTEST)) for angle in _likely_cuts(length, width)]
    shapes += [
        shape_of((edge * (length, thickness * width * (length / width) ** OBLONG_THICKNESS)).astype(np.float32))
        for thickness in THICKNESSES
        for edge in edges
    ]
    origins = np.array([(0, 0), *(-shape.centre for shape in shapes)], np.float32)
    return np.array([harmonics, *(shape.harmonics for shape in shapes)], np.complex64), origins


def _likely_cuts(length: float, width: float) -> Floats:
    """CUTS, with a cut across the length in place of each that is too long."""
    chords = 1 / np.hypot(np.cos(CUTS) / width, np.sin(CUTS) / length)
    return np.where(chords < LONGEST_CUT * width, CUTS, np.pi * np.rint(CUTS / np.pi))


def _half(harmonics: Floats, angle: float, corner_radius: float) -> Shape:
    """Cut from a shrunken outline and grown again, which rounds its corners."""
    growth = np.pad([corner_radius], (0, len(harmonics) - 1)).astype(np.float32)
    core = shape_of(cut(outline_of(harmonics - growth), np.array([np.cos(angle), np.sin(angle)]), -corner_radius))
    return Shape(core.centre, core.harmonics + growth)


def pose_spreads(harmonics: Floats, spreads: Floats) -> Floats:
    """WHOLE, HALF and ON_EDGE × (length, width, form), from those of the whole face."""
    return np.asarray(np.hypot(spreads, ADDED_SPREADS * sizes(harmonics)[0]), np.float32)


def spread_cost(spreads: Floats) -> Floats:
    """Twice the log of how widely an outline with these spreads may vary: a vague pose explains less."""
    return np.asarray(np.log(spreads) @ np.array([2, 2, 2 * FORM_FREEDOM], np.float32))
