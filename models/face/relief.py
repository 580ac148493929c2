"""A face's relief: its imprint, score line and print, without its colour, its shading or the depth of its ink.

Lengths are in cells, which are about an eighth of a millimetre, or a pixel where the camera resolves less.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Floats, Mask, Polygon

CELLS_ACROSS = 58  # the width of a usual tablet, of about 7.5 mm
STROKE, SURROUND = 0.65, 1.7  # the band that holds an imprint's strokes, as standard deviations of blur
CONTRAST_REACH = 2.5  # over this standard deviation, strong marks are evened out to about 1
RIM = 3.5  # inside the outline, where bevel and ground still show
GRAIN_QUANTILE, GRAIN_FLOOR = 0.3, 2.5  # marks fainter than this many times the face's own grain stay faint
FINEST_GRAIN = 0.0003  # in square roots of white: about what is left of 8 bits' rounding
DARK = 0.3  # of white, added before the square root: it evens out both a camera's noise and the photons'
MARGIN = 2


@dataclass(frozen=True)
class Relief:
    values: Floats
    """Rows × columns, about ±1 on a mark, and 0 where nothing is known."""

    weights: Floats
    """1 where the face shows, and 0 on its rim, beyond it and where it is hidden."""

    corner: Floats
    """The place (x, y) of the first cell."""

    grain: float = 0
    """How rough the face is between its marks, in square roots of white."""


def cell_size(usual_width_px: float) -> float:
    """In pixels."""
    return max(1.0, usual_width_px / CELLS_ACROSS)


def relief_of(
    brightness: Floats, outline: Polygon, to_cells: Floats, hidden: Mask | None = None, coarsest_grain: float = np.inf
) -> Relief:
    """From a picture's brightness, where white is 1, and a face's outline in it.

    `to_cells` is the 2 × 2 map from its pixels to cells, of which a cell should span no more than two.
    `hidden` is like `brightness`, and 1 where print or glare lies over the face.
    On a small face that its imprint fills, the imprint is taken for grain, unless `coarsest_grain` bounds that.
    """
    outline = outline @ to_cells.T
    corner = np.floor(outline.min(axis=0)) - MARGIN
    size = tuple((np.ceil(outline.max(axis=0)) - corner + MARGIN + 1).astype(int))
    warp = np.column_stack([to_cells, -corner])
    inside = cv2.fillPoly(np.zeros(size[::-1], np.uint8), [(16 * (outline - corner)).astype(np.int32)], 1, shift=4)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 3)
    weights = np.clip(depth - min(RIM, depth.max() / 2), 0, 1)
    if hidden is not None:
        weights *= 1 - cv2.warpAffine(hidden, warp, size)
    roots = np.sqrt(brightness + np.float32(DARK))
    roots = cv2.warpAffine(roots, warp, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    # The band-pass twice over: once leaves the curve of a domed face, and a slope at its rim.
    band = _blurred(roots, weights, STROKE) - _blurred(roots, weights, SURROUND)
    band -= _blurred(band, weights, SURROUND)
    power = _blurred(band * band, weights, CONTRAST_REACH)
    shown = np.sort(power[weights > 0.5])
    grain = float(shown[: int(GRAIN_QUANTILE * len(shown))].max(initial=FINEST_GRAIN**2))
    values = weights * band / np.sqrt(power + GRAIN_FLOOR**2 * min(grain, coarsest_grain**2))
    return Relief(values, weights, corner.astype(np.float32), grain**0.5)


def _blurred(image: Floats, weights: Floats, spread: float) -> Floats:
    """Normalised convolution: cells of no weight have no say."""
    side = (2 * round(2.5 * spread) + 1,) * 2
    blurred: Floats = cv2.GaussianBlur(image * weights, side, spread) / (cv2.GaussianBlur(weights, side, spread) + 1e-6)
    return blurred
