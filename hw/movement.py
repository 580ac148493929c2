"""Whether anything moved between the frames of a multi-band capture.

Brightness differs from band to band, so only the places of edges are compared. What is dark in one band leaves
edges that the other frame lacks. Only movement leaves such edges in both frames, close together.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from hw.images import Pixels

WORKING_PX = 400  # longer views are shrunk; two of these pixels are the least movement that shows
FAINT, CLEAR = 3, 8  # gradients, in medians of the frame's own, which is its noise
LEAST_NOISE = 2  # the gradient that rounding to eight bits leaves
LEAST_CLEAR = 60  # the gradient of a step that is about a tenth of the frame's range
NEIGHBOURHOOD = 0.2  # of the view: about a large tablet
LEAST_OUTLINE = 0.08  # of the view: about a third of the way round a small tablet
SCRAP = 0.025  # of the view: bits of print this short come and go with the lighting


class _Edges(NamedTuple):
    clear: Pixels
    absent: Pixels
    """Where there is not even a faint one within a pixel."""


def moved_between_bands(capture: Pixels, frames: int) -> bool:
    if frames < 2:
        return False
    planes, depth = cv2.split(capture), capture.shape[2] // frames
    edges = [_edges(planes[frame * depth + depth // 2]) for frame in range(frames)]  # of a colour frame, its green
    pairs = [*pairwise(edges), *((edges[0], later) for later in edges[2:])]  # the first frame shows slow creep
    return any(_displaced(one.clear & other.absent, other.clear & one.absent) for one, other in pairs)


def _edges(plane: Pixels) -> _Edges:
    if (shrink := math.ceil(max(plane.shape) / WORKING_PX)) > 1:
        height, width = (max(side // shrink, 1) for side in plane.shape)
        plane = cv2.resize(plane[: height * shrink, : width * shrink], (width, height), interpolation=cv2.INTER_AREA)
    root = cv2.sqrt(plane.astype(np.float32))  # evens out shot noise
    levels = cv2.convertScaleAbs(root, alpha=255 / max(math.sqrt(plane.max()), 1))
    dx, dy = cv2.spatialGradient(cv2.GaussianBlur(levels, (3, 3), 0))
    gradient = cv2.add(cv2.convertScaleAbs(dx), cv2.convertScaleAbs(dy))
    sample = np.sort(gradient[::7, ::7], axis=None, kind="stable")
    noise = max(int(sample[sample.size // 2]), LEAST_NOISE)
    faint = cv2.Canny(dx, dy, FAINT * noise, FAINT * noise)
    _, clear = cv2.threshold(gradient, max(CLEAR * noise, LEAST_CLEAR), 1, cv2.THRESH_BINARY)
    return _Edges(cv2.bitwise_and(faint, clear), cv2.bitwise_not(cv2.dilate(faint, np.ones((3, 3), np.uint8))))


def _displaced(gone: Pixels, come: Pixels) -> bool:
    """Whether outlines that only one frame has lie near outlines that only the other has."""
    view = max(gone.shape)
    least, side = LEAST_OUTLINE * view, math.ceil(NEIGHBOURHOOD * view)
    if min(np.count_nonzero(gone), np.count_nonzero(come)) < least:
        return False
    lines = (_longer_than(each, SCRAP * view) for each in (gone, come))
    near_gone, near_come = (cv2.boxFilter(each, cv2.CV_32F, (side, side), normalize=False) for each in lines)
    return bool(np.minimum(near_gone, near_come).max() >= least)


def _longer_than(edges: Pixels, length: float) -> Pixels:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(edges)
    return edges & (statistics[:, cv2.CC_STAT_AREA] > length)[np.asarray(labels, np.int32)]
