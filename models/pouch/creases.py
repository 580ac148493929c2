"""The glare of the film's creases: thin, straight, bright lines that pay no heed to where a piece ends."""

from collections.abc import Iterator

import cv2
import numpy as np

from models.arrays import Floats, Indices, Mask
from models.pouch.backdrop import Scene, brightness_of, root

WIDEST_LINE = np.ones((5, 5), np.uint8)
FAINT, BRIGHT = 0.015, 0.04  # in square roots of white
SHORTEST, THICKEST, THICKEST_BAND = 8, 4.5, 8.5  # pixels: of a line, and of one with what is hidden beside it
STRAIGHTNESS = 3  # the least ratio of its spread along to its spread across
ACROSS = 1.3  # half widths of a piece: a longer line may run right across it
RIM = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
GLARE_REACH = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))  # which takes in the line of shade beside it


def with_creases(scene: Scene, cover: Floats, overlay: Floats) -> Floats:
    """The overlay with each crease that lies over a piece.

    Only a line that runs on over the ground is surely glare. Any other must be bright, since a domed face has faint
    ones, and must not cross its piece, since that may be a break.
    """
    brightness, solid = root(brightness_of(scene)), (cover > 0.5).view(np.uint8)
    unprinted = cv2.blur(cv2.morphologyEx(brightness, cv2.MORPH_CLOSE, WIDEST_LINE), (9, 9))  # a gap in ink is no line
    ridges = np.minimum(cv2.morphologyEx(brightness, cv2.MORPH_TOPHAT, WIDEST_LINE), 2 * (brightness - unprinted))
    near, surely, likely = cv2.dilate(solid, RIM), np.zeros_like(solid), np.zeros_like(solid)
    for least in (FAINT, BRIGHT):
        for line, _ in _lines(ridges > least, solid, THICKEST):
            surely[line] |= (near[line] == 0).sum() >= SHORTEST
            likely[line] |= least == BRIGHT
    glare = cv2.dilate(surely, GLARE_REACH)
    overlay = np.maximum(overlay, cv2.dilate(likely, GLARE_REACH))
    depths, breaks = cv2.distanceTransform(solid, cv2.DIST_L2, 3), np.zeros_like(solid)
    for line, length in _lines((overlay > 0.5) & (solid > glare), solid, THICKEST_BAND):
        breaks[line] = length > ACROSS * depths[line].max()
    return np.maximum(overlay * (1 - cv2.dilate(breaks, GLARE_REACH)), glare)


def _lines(marks: Mask, solid: Mask, thickest: float) -> Iterator[tuple[tuple[Indices, Indices], float]]:
    """The rows and columns of each straight one that lies partly on something solid, and its length."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(marks.view(np.uint8))
    lengths = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT])
    thin = (lengths >= SHORTEST) & (boxes[:, cv2.CC_STAT_AREA] < thickest * lengths)
    for label in np.intersect1d(np.flatnonzero(thin), labels[marks & solid.view(bool)]):
        left, top, width, height, _ = boxes[label]
        own = labels[top : top + height, left : left + width] == label
        moments = cv2.moments(own.view(np.uint8))
        total, swing = (
            moments["mu20"] + moments["mu02"],
            np.hypot(moments["mu20"] - moments["mu02"], 2 * moments["mu11"]),
        )
        if total + swing > STRAIGHTNESS**2 * (total - swing):
            rows, columns = np.nonzero(own)
            yield (rows + top, columns + left), float(lengths[label])
