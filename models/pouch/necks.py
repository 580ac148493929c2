"""Parts a clump of pieces. Tablets are convex, so where two touch there is a neck, and often a seam across it."""

from collections.abc import Iterator

import cv2
import numpy as np

from models.arrays import Floats, Mask
from models.pouch.backdrop import NEIGHBOURS

WEDGE_REACH, LEAST_WEDGE = 5, 10  # pixels: half the widest gap that counts, and the area at a seam's ends
WEDGE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * WEDGE_REACH + 1,) * 2)
_UNPADDED = slice(WEDGE_REACH, -WEDGE_REACH)
SEAM = 0.3  # the chance from which a seam is taken for a gap
NECK_DEPTHS = np.geomspace(1.5, 40, 20)  # pixels
BULGE, LEAST_BULGE = 1.2, 1.2  # a piece is deeper than its neck by this factor, and by so many pixels


def parted(cover: Floats, seams: Floats) -> Iterator[Floats]:
    """Each piece's own cover."""
    return _parted(cover, _between_wedges(cover, seams))


def _between_wedges(cover: Floats, seams: Floats) -> Mask:
    """Two convex pieces leave wedges of ground where they meet. A capsule's joint or a score line leaves none."""
    solid = (cover > 0.5).view(np.uint8)
    if not (likely := (seams > SEAM) & (cv2.erode(solid, NEIGHBOURS) > 0)).any():
        return likely
    wedges = cv2.morphologyEx(np.pad(solid, WEDGE_REACH), cv2.MORPH_CLOSE, WEDGE)[_UNPADDED, _UNPADDED] > solid
    count, labels = cv2.connectedComponents(cv2.dilate((likely | wedges).view(np.uint8), NEIGHBOURS))
    return np.asarray(likely & (np.bincount(labels[wedges], minlength=count) >= LEAST_WEDGE).take(labels.astype(int)))


def _parted(cover: Floats, seams: Mask) -> Iterator[Floats]:
    """Erodes a clump until it falls apart. Each pixel then goes to the nearest core, and each part is tried again."""
    solid = ((cover > 0.5) > seams).view(np.uint8)
    left, top, width, height = cv2.boundingRect(cv2.dilate(solid, NEIGHBOURS))
    box = np.s_[top : top + height, left : left + width]
    depths = cv2.distanceTransform(solid[box], cv2.DIST_L2, 5)
    for neck in NECK_DEPTHS[depths.max() > BULGE * NECK_DEPTHS + LEAST_BULGE]:
        count, boxed = cv2.connectedComponents((depths > neck).view(np.uint8))
        if count > 2 and len(deep := np.flatnonzero(np.bincount(boxed[depths > BULGE * neck + LEAST_BULGE]))) > 1:
            cores = np.zeros(cover.shape, np.int32)
            cores[box] = boxed
            masks = (cores != deep[0]), ~np.isin(cores, deep[1:])
            first, rest = (cv2.distanceTransform(each.view(np.uint8), cv2.DIST_L2, 5) for each in masks)
            for lead in (rest - first, first - rest):
                yield from _parted(np.minimum(cover, (0.5 + lead / 3).clip(0)), seams)
            return
    yield cover
