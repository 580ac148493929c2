"""Outlines: finding them, measuring their shape, and cutting them where tablets touch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from models.pouch.arrays import Floats, Mask, Polygon

AREA, ELONGATION, ASYMMETRY, NOTCH = range(4)
ZOOM = 3  # outlines are followed this much finer than the pixels
SMOOTHING = 0.85  # pixels
LEAST_NOTCH = 0.6  # pixels; a shallower dent is noise
EVEN_ODDS = 0.45  # an outline runs through the last points inside it, so it is drawn a little lower than 0.5
SURE, UNSURE_AREAS = 0.85, 2.5  # a region that is nowhere this likely to be a tablet must be so much larger to count
LEAST_GAP = 1.5  # pixels
LEAST_CUT = 2.0  # pixels between neighbouring points of a polygon


@dataclass(frozen=True)
class Clump:
    """One tablet or several that touch, and the gaps that they enclose."""

    outline: Polygon
    gaps: list[Polygon]


def find_clumps(chance: Floats, least_area: float) -> list[Clump]:
    """The regions that are likelier tablet than not, largest first."""
    smooth = cv2.GaussianBlur(chance, (5, 5), SMOOTHING)
    clumps = []
    for rough in cv2.findContours((smooth > 0.5).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(rough)
        if width * height < least_area or cv2.contourArea(rough, oriented=True) > 0:  # a gap runs the other way round
            continue
        own = np.zeros((height + 4, width + 4), np.uint8)
        cv2.drawContours(own, [rough], 0, 1, cv2.FILLED, offset=(2 - left, 2 - top))
        patch = cv2.getRectSubPix(smooth, own.shape[::-1], (left + (width - 1) / 2, top + (height - 1) / 2))
        patch = patch * cv2.dilate(own, np.ones((3, 3), np.uint8))
        fine = (cv2.resize(patch, None, fx=ZOOM, fy=ZOOM) > EVEN_ODDS).view(np.uint8)
        corner = np.array([left, top], np.float32) + np.float32(0.5 / ZOOM - 2.5)
        contours = cv2.findContours(fine, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        *gaps, outline = sorted((each[::ZOOM, 0].astype(np.float32) / ZOOM + corner for each in contours), key=area)
        if area(outline) >= least_area * (1 if patch.max() > SURE else UNSURE_AREAS):
            clumps.append(Clump(outline, [gap for gap in gaps if area(gap) >= LEAST_GAP]))
    return sorted(clumps, key=lambda clump: -area(clump.outline))


def area(polygon: Polygon) -> float:
    return float(cv2.contourArea(polygon))


def shape_of(polygon: Polygon) -> Floats:
    """Log area, log elongation, asymmetry, and the deepest notch in pixels.

    Asymmetry is the third harmonic of the moments once the outline is stretched round. It is 0 for a disc, an oval or a
    tablet on edge, and about 1.2 for half of one, however it is cut or the camera is tilted.
    """
    moments = cv2.moments(polygon)
    size = max(moments["m00"], 1)
    xx, xy, yy = max(moments["mu20"] / size, 0.01), moments["mu11"] / size, max(moments["mu02"] / size, 0.01)
    middle, swing = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    narrow = math.sqrt(max(yy - xy * xy / xx, 0.01))
    a, b = 1 / math.sqrt(xx) - 1j * xy / xx / narrow, 1j / narrow
    third = a**3 * moments["mu30"] + 3 * a * b * (a * moments["mu21"] + b * moments["mu12"]) + b**3 * moments["mu03"]
    elongation = math.log((middle + swing) / max(middle - swing, 0.01)) / 2
    return np.array([math.log(size), elongation, abs(third) / size, _depths(polygon).max()], np.float32)


def cut_sides(polygon: Polygon) -> list[Floats]:
    """The two ends of each side along which a piece was cut from a neighbour."""
    ends = np.concatenate([polygon, polygon[:1]])
    steps = np.diff(ends.view(np.complex64).ravel())
    return [ends[side : side + 2] for side in np.flatnonzero(np.abs(steps) > LEAST_CUT)]


def contact(polygon: Polygon) -> float:
    """The length of those sides, in the piece's own diameters."""
    return sum(math.dist(*side) for side in cut_sides(polygon)) / math.sqrt(4 / math.pi * max(area(polygon), 1))


def cuts(polygon: Polygon, least_area: float) -> Iterator[tuple[Polygon, Polygon]]:
    """Ways to part a clump along a straight line from one of its notches, the narrowest neck first."""
    depths, count = _depths(polygon), len(polygon)
    window = (np.arange(count)[:, None] + np.arange(-3, 4)) % count
    # A notch's tip is where the outline turns inwards hardest. Depth alone misplaces it in a lopsided pocket.
    behind, ahead = polygon - polygon[window[:, 0]], polygon[window[:, -1]] - polygon
    turn = np.arctan2(behind[:, 0] * ahead[:, 1] - behind[:, 1] * ahead[:, 0], (behind * ahead).sum(axis=1))
    turn *= -np.sign(cv2.contourArea(polygon, oriented=True))
    tips = np.flatnonzero((depths > LEAST_NOTCH) & (turn >= turn[window].max(axis=1)) & (turn > 0.1))
    walked = np.cumsum(np.hypot(*(polygon - polygon[window[:, 2]]).T))
    around = np.abs(walked[tips, None] - walked)
    around = np.minimum(around, walked[-1] - around)
    across = np.linalg.norm(polygon[tips, None] - polygon, axis=2)
    necks = (
        (across + 2)
        / np.minimum(around + 1e-3, 3 * across + 12)
        / (1 + turn.clip(0, 1.2) + turn[tips, None].clip(0, 1.2))
    )
    necks[around < 1.25 * across + 2] = np.inf
    starts, ends = np.nonzero((necks <= necks[:, window].min(axis=2)) & np.isfinite(necks))
    tried: list[tuple[int, int]] = []
    for choice in np.argsort(necks[starts, ends]):
        first, last = sorted((int(tips[starts[choice]]), int(ends[choice])))
        if any(abs(first - a) + abs(last - b) <= 4 for a, b in tried):
            continue
        tried.append((first, last))
        # The points at the notches' very tips would be left as spurs on one part or the other.
        parts = polygon[first + 1 : last], np.roll(polygon, -last, axis=0)[1 : count - last + first]
        areas = [area(part) for part in parts]
        if min(areas) >= least_area and sum(areas) < area(polygon) + 1:  # a cut outside the clump would add area
            yield parts


def opened(outline: Polygon, gaps: list[Polygon]) -> Polygon:
    """The outline led in and around each gap, through the narrowest neck, so that cuts can end on the gaps."""
    for gap in gaps:
        outer, inner = divmod(int(np.linalg.norm(outline[:, None] - gap, axis=2).argmin()), len(gap))
        outline = np.concatenate([outline[:outer], np.roll(gap, -inner, axis=0)[1:], outline[outer + 1 :]])
    return outline


def filled(polygon: Polygon, shape: tuple[int, ...]) -> Mask:
    """The pixels whose centres lie inside. OpenCV alone would add every pixel that the outline touches."""
    fine = np.zeros((ZOOM * shape[0], ZOOM * shape[1]), np.uint8)
    cv2.fillPoly(fine, [((ZOOM * polygon + ZOOM // 2) * 16).astype(np.int32)], 1, shift=4)
    return np.ascontiguousarray(fine[ZOOM // 2 :: ZOOM, ZOOM // 2 :: ZOOM])


def _depths(polygon: Polygon) -> Floats:
    """How far inside the convex hull each point lies."""
    hull = cv2.convexHull(polygon).view(np.complex64).ravel()
    sides = np.concatenate([hull[1:], hull[:1]]) - hull
    normals = 1j * sides / np.maximum(np.abs(sides), 1e-6)
    distances = polygon @ normals.view(np.float32).reshape(-1, 2).T - (hull * normals.conj()).real
    depths: Floats = np.abs(distances).min(axis=1)
    return depths
