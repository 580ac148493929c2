"""Where a taught face has characters or a logo, as against grain, gloss, a score line or a seam."""

import cv2
import numpy as np

from models.arrays import Plane
from models.face.registration import Imprint

CHARACTER_STEPS = 3.0  # the standard deviation of a window about as large as a character
RIM_SHARE = 0.2  # of a face's half width, where the bevel and gloss show
MARKED = 0.085  # of the strength below: it tells blank from imprinted in about 9 of 10 among 180 faces of 90 products


def character_strength(imprint: Imprint) -> Plane:
    """The relief's mean square about each place, as far as its strokes run in more than one direction."""
    shown, strength = (imprint.weights > 0.5).view(np.uint8), np.zeros_like(imprint.mean)
    left, top, width, height = cv2.boundingRect(shown)
    box = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
    depth, mean = cv2.distanceTransform(shown[box], cv2.DIST_L2, 3), imprint.mean[box]
    inner = depth > RIM_SHARE * depth.max()
    unlined = mean * inner
    for axis in (0, 1):  # seams, bands and gloss run right along or across the canvas, and may cross each other
        unlined -= inner * unlined.sum(axis, keepdims=True) / np.maximum(inner.sum(axis, keepdims=True), 1)
    # That leaves scraps of a score line that lies askew, so the whole relief must agree.
    strength[box] = np.minimum(_crossing(unlined, np.ones_like(inner)), _crossing(mean, inner))
    return strength


def _crossing(relief: Plane, counted: Plane) -> Plane:
    def local(plane: Plane) -> Plane:
        return cv2.GaussianBlur(plane * counted, (0, 0), CHARACTER_STEPS, borderType=cv2.BORDER_CONSTANT)

    x, y = (cv2.Sobel(relief, -1, *order) for order in ((1, 0), (0, 1)))
    xx, xy, yy = local(x * x), local(x * y), local(y * y)
    coherence = np.hypot(xx - yy, 2 * xy) / (xx + yy + 1e-6)  # of the structure tensor
    strength: Plane = local(np.square(np.square(relief))) * (1 - coherence)
    return strength


def has_characters(imprint: Imprint) -> Plane:
    """For each place of the canvas."""
    return character_strength(imprint) > MARKED
