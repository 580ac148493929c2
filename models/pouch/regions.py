"""From what is solid to the outline of each piece."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Floats, Mask, Polygon
from models.pouch.backdrop import NEIGHBOURS, Scene, root
from models.pouch.necks import parted

ZOOM = 3  # outlines are followed this much finer than the pixels
SMOOTHING = 0.7  # pixels
EVEN_ODDS = 0.45  # an outline runs through the last points inside it, so it is drawn a little lower than 0.5
SURE, UNSURE_AREAS = 0.85, 2.5  # a region that is nowhere this likely to be solid must be so much larger to count
GLINT, GLINT_HUE = 40, 0.04  # pixels, and in log spectrum: so small a spot of the ground's own hue is a reflection
MARGIN = 2  # pixels around a clump
POSSIBLE, LIKELY, SURELY_GROUND = 0.22, 0.8, 0.06  # chances
INNER = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))
ROUND_HOLE = 0.8  # the solidity of a hole in a pale tablet; a gap between tablets has cusps
SPUR = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))  # what is thinner is a crease that ends at a piece
LARGE_PIECE = 400  # pixels; a smaller one would lose its corners with its spurs
FAINTEST_EDGE = 0.015  # in square roots of white, or 3% of a pale ground: any solid thing casts a deeper shadow
NOISE_EDGE = 5  # times the median step between neighbouring pixels: noise alone reaches that
EDGELESS_SHARE = 0.4  # of an outline: with more, it is a patch of ground
EDGE_PLACES, ACROSS_EDGE = 40, np.arange(-2.5, 3)  # along an outline, and pixels outwards at each
_BEFORE, _AFTER = (np.roll(np.arange(EDGE_PLACES), shift) for shift in (1, -1))
TOUCHING = 1.2  # pixels between two outlines
BLURRED, TANGENT = 2, 4  # points beside a contact that it still bends, and over which a direction is taken
FLATTER = 0.8  # a direction taken so far back points too far outwards
MOST_RESTORED = 0.4  # of an outline


@dataclass(frozen=True)
class Region:
    outline: Polygon
    touching: Mask | None = None
    """For each point, whether another piece lies against it. The points are then about a pixel apart."""

    @classmethod
    def among(cls, outline: Polygon, others: Sequence[Polygon]) -> "Region":
        points = _evenly(outline, round(cv2.arcLength(outline, closed=True)))
        theirs = np.concatenate([np.empty((0, 2), np.float32), *others]) @ np.array([1, 1j])
        gaps = np.abs(points[:, None] - theirs).min(axis=1, initial=np.inf)
        return cls(np.column_stack([points.real, points.imag]).astype(np.float32), gaps < TOUCHING)

    @property
    def contact(self) -> float:
        return 0 if self.touching is None else float(self.touching.sum())

    def restored(self) -> Polygon:
        """The outline as it would run on where a neighbour touches it, and may hide some of it: a Hermite curve."""
        if self.touching is None or not 0 < self.contact < MOST_RESTORED * len(self.outline):
            return self.outline
        points, count = self.outline.copy(), len(self.outline)
        hidden = self.touching[(np.arange(count)[:, None] + np.arange(-BLURRED, BLURRED + 1)) % count].any(axis=1)
        twice = np.concatenate([hidden, hidden])
        for first in np.flatnonzero(twice[1 : count + 1] > hidden):
            steps = int(twice[first + 1 : first + 1 + count].argmin()) + 1
            before, start, end, after = self.outline[(first + np.array([-TANGENT, 0, steps, steps + TANGENT])) % count]
            chord, t = np.hypot(*(end - start)) + 1e-6, np.arange(steps)[:, None] / steps
            leaving, arriving = (each / (np.hypot(*each) + 1e-6) for each in (start - before, after - end))
            straightness = np.clip((leaving + arriving) @ (end - start) / (2 * chord), 0, 1)
            reach = FLATTER * 2 * chord / (1 + straightness)  # as for an arc of a circle
            bend = reach * t * (1 - t) * ((1 - t) * leaving - t * arriving)
            points[(first + np.arange(steps)) % count] = start + (end - start) * t * t * (3 - 2 * t) + bend
        return points


def find_regions(scene: Scene, cover: Floats, least_area: float, seams: Floats | None = None) -> list[Region]:
    """What has an edge and is likelier solid than not, largest first. Without `seams`, no clump is parted."""
    smooth, regions = _solid(cv2.GaussianBlur(cover, (5, 5), SMOOTHING)), list[Region]()
    _, labels, boxes, _ = cv2.connectedComponentsWithStats((smooth > 0.5).view(np.uint8))
    for label, (left, top, width, height, size) in enumerate(boxes[1:], 1):
        if size >= least_area:
            corner = np.maximum([left - MARGIN, top - MARGIN], 0)
            box = np.s_[corner[1] : top + height + MARGIN, corner[0] : left + width + MARGIN]
            own = smooth[box] * cv2.dilate((labels[box] == label).view(np.uint8), NEIGHBOURS)
            for piece in [own] if seams is None else parted(own, 1 - cover[box] * (1 - seams[box])):
                others = cv2.dilate(((own > 0.5) & (piece < 0.4)).view(np.uint8), NEIGHBOURS)
                regions += _outlined(piece, others, corner.astype(np.float32), least_area)
    least_step = faintest_edge(scene)
    edged = (each for each in regions if (edge_steps(scene, each.outline) < least_step).mean() <= EDGELESS_SHARE)
    pieces = (each for each in edged if not _is_glint(scene, each.outline, UNSURE_AREAS * least_area))
    return sorted(pieces, key=lambda region: -area(region.outline))


def _is_glint(scene: Scene, outline: Polygon, largest: float) -> bool:
    if area(outline) >= min(GLINT, largest):
        return False
    middle = outline.mean(axis=0)
    inside, around = (_pixels(scene, middle + reach * (outline - middle)).mean(axis=0) for reach in (0.4, 2))
    return bool(np.log(root(inside) / root(around)).std() < GLINT_HUE / 2)


def _pixels(scene: Scene, places: Floats) -> Floats:
    """The nearest to each x and y, along the last axis."""
    nearest = np.rint(places).astype(int).clip(0, np.subtract(scene.shape[1::-1], 1))
    return np.asarray(scene[nearest[..., 1], nearest[..., 0]])


def _solid(cover: Floats) -> Floats:
    """The middle of a pale tablet looks like the ground, but its rim encloses it."""
    possible = (cover > POSSIBLE).view(np.uint8)
    for hole in cv2.findContours(possible, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if cv2.contourArea(hole, oriented=True) > 0:  # a hole runs the other way round
            left, top, width, height = cv2.boundingRect(hole)
            box = np.s_[top : top + height, left : left + width]
            inside = cv2.drawContours(np.zeros((height, width), np.uint8), [hole - (left, top)], 0, 1, cv2.FILLED)
            inside = cv2.erode(inside, NEIGHBOURS, borderValue=0)
            unsure = inside.any() and np.median(cover[box][inside > 0]) > SURELY_GROUND
            if unsure or area(hole) > ROUND_HOLE * area(cv2.convexHull(hole)) > LARGE_PIECE / 4:
                possible[box][inside > 0] = 1
    inner = cv2.erode(possible, INNER)
    return np.maximum(cover, cv2.blur(inner * np.float32(LIKELY), (3, 3)))


def _outlined(cover: Floats, others: Mask, corner: Floats, least_area: float) -> Iterator[Region]:
    left, top, width, height = cv2.boundingRect(cv2.dilate((cover > EVEN_ODDS).view(np.uint8), NEIGHBOURS))
    cover, others = (each[top : top + height, left : left + width] for each in (cover, others))
    if cover.sum() > LARGE_PIECE:
        cover = cv2.morphologyEx(cover, cv2.MORPH_OPEN, SPUR, borderType=cv2.BORDER_REPLICATE)
    fine = (cv2.resize(cover, None, fx=ZOOM, fy=ZOOM) > EVEN_ODDS).view(np.uint8)
    least_area *= 1 if cover.max() > SURE else UNSURE_AREAS
    for contour in cv2.findContours(fine, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        x, y = (contour[::ZOOM, 0] // ZOOM).T
        outline = (contour[::ZOOM, 0].astype(np.float32) + 0.5) / ZOOM - 0.5
        if area(outline) >= least_area:
            yield Region(outline + corner + np.array([left, top], np.float32), others[y, x] > 0)


def faintest_edge(scene: Scene) -> float:
    steps = np.abs(root(scene[::8, 1::4]) - root(scene[::8, :-1:4]))
    return max(FAINTEST_EDGE, NOISE_EDGE * float(np.median(steps)))


def edge_steps(scene: Scene, outline: Polygon) -> Floats:
    """How much the scene changes across the outline, at even distances along it."""
    points = _evenly(outline, EDGE_PLACES)
    places = points[:, None] + np.exp(1j * np.angle(points[_BEFORE] - points[_AFTER]))[:, None] * 1j * ACROSS_EDGE
    return np.asarray(np.ptp(root(_pixels(scene, np.stack([places.real, places.imag], axis=-1))), axis=1).max(axis=1))


def _evenly(outline: Polygon, count: int) -> Floats:
    """So many points along it, as x + iy."""
    points = np.append(outline, outline[:1], axis=0) @ np.array([1, 1j])
    walked = np.append(0, np.cumsum(np.abs(np.diff(points))))
    return np.asarray(np.interp(np.linspace(0, walked[-1], count, endpoint=False), walked, points))


def area(polygon: Polygon) -> float:
    return float(cv2.contourArea(polygon))


def filled(polygon: Polygon, shape: tuple[int, ...]) -> Mask:
    """The pixels whose centres lie inside. OpenCV alone would add every pixel that the outline touches."""
    fine = np.zeros((ZOOM * shape[0], ZOOM * shape[1]), np.uint8)
    cv2.fillPoly(fine, [((ZOOM * polygon + ZOOM // 2) * 16).astype(np.int32)], 1, shift=4)
    return np.ascontiguousarray(fine[ZOOM // 2 :: ZOOM, ZOOM // 2 :: ZOOM])


def dents(polygon: Polygon) -> Floats:
    """How far inside the convex hull each point lies."""
    hull = cv2.convexHull(polygon).view(np.complex64).ravel()
    sides = np.concatenate([hull[1:], hull[:1]]) - hull
    normals = 1j * sides / np.maximum(np.abs(sides), 1e-6)
    distances = polygon @ normals.view(np.float32).reshape(-1, 2).T - (hull * normals.conj()).real
    depths: Floats = np.abs(distances).min(axis=1)
    return depths
