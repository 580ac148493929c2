"""Whether anything moved between the frames of a multi-band capture.

Brightness differs from band to band, so only the places of edges are compared. A tablet that is dark in one band
leaves edges that the other frame lacks. Only movement leaves such edges in both frames, close together.
"""

import math
from itertools import pairwise

import cv2
import numpy as np

from hw.images import Pixels

WORKING_PX = 400  # longer views are shrunk; two of these pixels are the least movement that shows
FAINT, CLEAR = 3, 8  # gradients, in medians of the frame's own, which is its noise
LEAST_CLEAR = 60  # gradient, of a step that is 6% of the frame's range
NEIGHBOURHOOD = 0.2  # of the view: about a large tablet
LEAST_OUTLINE = 0.05  # of the view: about a quarter of the way round a small tablet
_SQUARE = np.ones((3, 3), np.uint8)


def moved_between_bands(capture: Pixels, frames: int) -> bool:
    if frames < 2:
        return False
    edges = [_edges(frame) for frame in np.split(capture, frames, axis=2)]
    pairs = [*pairwise(edges), *((edges[0], later) for later in edges[2:])]  # the first frame shows slow creep
    return any(_displaced(*pair) for pair in pairs)


def _edges(frame: Pixels) -> tuple[Pixels, Pixels]:
    """Where there clearly is an edge, and where there clearly is none."""
    grey = frame[..., 0].astype(np.float32) if frame.shape[2] == 1 else frame.sum(axis=2, dtype=np.float32)
    if (shrink := math.ceil(max(grey.shape) / WORKING_PX)) > 1:
        grey = cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    root = cv2.sqrt(cv2.GaussianBlur(grey, (3, 3), 0))  # evens out shot noise
    levels = cv2.convertScaleAbs(root, alpha=255 / max(float(root.max()), 1))
    dx, dy = cv2.spatialGradient(levels)
    noise = max(float(np.median(np.abs(dx[::7, ::7]) + np.abs(dy[::7, ::7]))), 2)
    clear = max(CLEAR * noise, LEAST_CLEAR)
    faint = cv2.Canny(dx, dy, FAINT * noise, FAINT * noise)
    strong = cv2.compare(cv2.add(np.abs(dx), np.abs(dy)), np.array([clear]), cv2.CMP_GT)
    return faint & strong, ~cv2.dilate(faint, _SQUARE)


def _displaced(one: tuple[Pixels, Pixels], other: tuple[Pixels, Pixels]) -> bool:
    orphans = one[0] & other[1], other[0] & one[1]
    view = max(one[0].shape)
    least, side = LEAST_OUTLINE * view, max(round(NEIGHBOURHOOD * view), 1)
    if min(map(cv2.countNonZero, orphans)) < least:
        return False
    near_one, near_other = (cv2.boxFilter(each & 1, cv2.CV_32F, (side, side), normalize=False) for each in orphans)
    return bool(np.minimum(near_one, near_other).max() >= least)
