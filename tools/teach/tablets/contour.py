"""Moves a rough outline onto the edges near it, by dynamic programming along rays from its centre."""

import cv2
import numpy as np

from models.pouch.arrays import Floats, Indices, Polygon

RAYS = 56
WIDE = np.linspace(0.55, 1.65, 37)  # along each ray, in radii of the outline's ellipse
NARROW = np.linspace(-3, 1, 13)  # pixels outside the outline
STIFFNESS = 20  # the cost of a step between neighbouring rays, where a clear edge gains about 1
AREA_WEIGHT = 0.09  # the gain from enclosing a pixel that stands out, on the same scale
GROUND_EDGES = 0.7  # the share of the bare ground's own edges that is taken off
ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)


def snapped(outline: Polygon, brightness: Floats, ground: Floats, evidence: Floats) -> Polygon:
    """`evidence` runs from −1 for ground to 1 for tablet.

    Wide searches find the tablet by faint edges too, and so may take in its shadow. A narrow one then takes the
    sharpest edge just inside.
    """
    for _ in range(3):
        moments = cv2.moments(outline)
        size = max(moments["m00"], 1)
        spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / size
        variances, axes = np.linalg.eigh(spread + np.eye(2) / 4)
        rays = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]) * 2 * np.sqrt(np.abs(variances)) @ axes.T
        radii = np.linalg.norm(rays, axis=1, keepdims=True)
        outwards = (rays / radii)[:, None]
        places = np.array([moments["m10"], moments["m01"]]) / size + rays[:, None] * WIDE[:, None]
        # An edge with more tablet beyond it is print, a score line or where a capsule changes colour.
        edges = _edges(brightness, ground, places, outwards) * (2 - _sampled(evidence, places + 3 * outwards))
        enclosed = np.cumsum(_sampled(evidence, places), axis=1) * radii * (WIDE[1] - WIDE[0])
        gain = 1.5 * np.sqrt(_relative(edges)) + AREA_WEIGHT * enclosed
        outline = _best_loop(places, gain, STIFFNESS * np.subtract.outer(WIDE, WIDE) ** 2 * radii.mean())
    places = outline[:, None] + outwards * NARROW[:, None]
    gain = _relative(_edges(brightness, ground, places, outwards)) - 0.04 * (NARROW + 0.5) ** 2
    return _best_loop(places, gain, 0.8 * np.subtract.outer(NARROW, NARROW) ** 2)


def sharpness(outline: Polygon, brightness: Floats) -> float:
    """The step in brightness across the fainter part of an outline."""
    outwards = outline - outline.mean(axis=0)
    outwards /= np.linalg.norm(outwards, axis=1, keepdims=True) + 1e-6
    edges = _edges(brightness, np.zeros_like(brightness), outline[:, None], outwards[:, None])
    return float(np.exp(np.log(edges + 0.002).mean()))


def _edges(brightness: Floats, ground: Floats, places: Floats, outwards: Floats) -> Floats:
    seen, bare = (
        np.abs(_sampled(image, places + 0.6 * outwards) - _sampled(image, places - 0.6 * outwards))
        for image in (brightness, ground)
    )
    return np.asarray(np.maximum(seen - GROUND_EDGES * bare, 0))


def _relative(edges: Floats) -> Floats:
    """To each ray's strongest, unless that is only noise."""
    strongest = edges.max(axis=1, keepdims=True)
    return np.asarray(edges / (np.maximum(strongest, np.median(strongest) / 2) + 1e-6))


def _sampled(image: Floats, places: Floats) -> Floats:
    x, y = np.moveaxis(places, 2, 0).astype(np.float32)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _best_loop(places: Floats, gain: Floats, jumps: Floats) -> Polygon:
    """Viterbi's path across the rays, smoothed. It runs on past both ends, so that the loop closes."""
    lead = RAYS // 5
    total = np.zeros(len(jumps))
    origins: list[Indices] = []
    for ray in range(-lead, RAYS + lead):
        options = total - jumps
        origins.append(options.argmax(axis=1))
        total = options.max(axis=1) + gain[ray % RAYS]
    path = [total.argmax()]
    for origin in origins[:0:-1]:
        path.append(origin[path[-1]])
    loop = places[np.arange(RAYS), path[::-1][lead:-lead]]
    return np.asarray((np.roll(loop, 1, axis=0) + 2 * loop + np.roll(loop, -1, axis=0)) / 4, np.float32)
