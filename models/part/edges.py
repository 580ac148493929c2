"""Finds a part's edge on rays across its outline, to a fraction of a pixel."""

import cv2
import numpy as np

from models.arrays import Plane
from models.verdict import Capture

RAYS = 128
STEPS = 33  # samples along each ray
EDGE_STEPS = 7  # each side of an edge, over which its whole height is measured
CLEAR = 0.6  # of a ray's strongest gradient, or of that of the weakest fifth of the rays if that is less
DUST_RAYS = 15  # an edge that stands out from the median of this many rays is dust on the belt
DUST_STEPS = 2
FIT_TOLERANCES = (np.inf, 0.12, 0.05, 0.025)  # radii: rays that lie further from the fit count for less in each round
BITE_RAYS = np.ones((1, 7), np.uint8)  # ink of the ground's colour at the rim takes bites out of the outline
LINT_RAYS = np.ones((1, 5), np.uint8)
WRAP_RAYS = 12
_DERIVATIVE, _ONE = np.array([-1.0, -2, 0, 2, 1]), np.ones(1)
_RAYS = np.arange(RAYS)
_NEIGHBOURS = (_RAYS[:, None] + np.arange(DUST_RAYS) - DUST_RAYS // 2) % RAYS
_INNER_STEPS = np.arange(1, STEPS - 1)


def find_edges(capture: Capture, samples: Plane) -> tuple[Plane, Plane]:
    """The step at which each ray meets the part, and the width of that edge in steps.

    `samples` is 2·RAYS × STEPS × (x, y), from the outside in. Neighbouring rays are averaged, against noise.
    """
    rays = cv2.remap(capture, samples, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    rays = cv2.add(rays[::2], rays[1::2], dtype=cv2.CV_32F)
    gradients = cv2.sepFilter2D(rays, -1, _DERIVATIVE, _ONE, borderType=cv2.BORDER_REPLICATE)
    gradients = np.sqrt(cv2.transform(gradients * gradients, np.ones((1, capture.shape[2]))))
    at = _outermost_clear_edges(gradients)
    before, peak, after = gradients[_RAYS, at - 1], gradients[_RAYS, at], gradients[_RAYS, at + 1]
    fraction = (after - before) / (2 * np.maximum(2 * peak - before - after, np.abs(after - before)) + 1e-6)
    heights = cv2.boxFilter(gradients, -1, (2 * EDGE_STEPS + 1, 1), normalize=False)[_RAYS, at]
    return at + fraction, heights / np.maximum(peak, 1e-6)


def robust_fit(motions: Plane, offsets: Plane, radius: float = 1, damping: Plane | float = 1e-6) -> Plane:
    """The mix of `motions` (rays × terms) that explains most of the rays' offsets, by reweighted least squares."""
    fit: Plane = np.zeros(motions.shape[1])
    ridge = np.eye(len(fit)) * damping
    for tolerance in FIT_TOLERANCES:
        misses = (offsets - motions @ fit) / (tolerance * radius)
        weighted = motions.T / np.square(1 + misses * misses)
        fit = cv2.solve(weighted @ motions + ridge, (weighted @ offsets)[:, None], flags=cv2.DECOMP_CHOLESKY)[1][:, 0]
    return fit


def without_lint(offsets: Plane) -> Plane:
    """The rays' offsets, without notches and bumps of only a few rays."""
    ring = np.concatenate([offsets[-WRAP_RAYS:], offsets, offsets[:WRAP_RAYS]])[None]
    ring = cv2.morphologyEx(cv2.morphologyEx(ring, cv2.MORPH_CLOSE, BITE_RAYS), cv2.MORPH_OPEN, LINT_RAYS)
    return ring[0, WRAP_RAYS:-WRAP_RAYS]


def _outermost_clear_edges(gradients: Plane) -> Plane:
    """The strongest edge could be print near the rim, so the first clear one counts, unless it is dust."""
    strongest = gradients.max(axis=1)
    clear = CLEAR * np.minimum(strongest, np.sort(strongest)[RAYS // 5])
    peaks = (gradients[:, 1:-1] >= clear[:, None]) & (gradients[:, 1:-1] >= gradients[:, 2:])
    peaks[:, -1] = True
    first: Plane = peaks.argmax(axis=1) + 1
    usual = np.sort(first[_NEIGHBOURS], axis=1)[:, DUST_RAYS // 2]
    if len(dusty := np.flatnonzero(first < usual - DUST_STEPS)):
        near = np.abs(_INNER_STEPS - usual[dusty, None]) <= DUST_STEPS
        first[dusty] = (gradients[dusty, 1:-1] * near).argmax(axis=1) + 1
    return first
