"""The glare of the film's creases: thin, straight, bright lines that pay no heed to where a piece ends."""

from collections.abc import Iterator

import cv2
import numpy as np

from models.arrays import Floats, Mask, Polygon
from models.face.registration import sampled
from models.pouch.backdrop import WIDEST_LINE, Backdrop, Scene, brightness_of, root
from models.pouch.regions import filled

FAINT, BRIGHT = 0.005, 0.04  # in square roots of white
OVER_NOISE = 2  # times the height of the upper third of all peaks
SHORTEST, SHORTEST_ON_GROUND, THICKEST = 8, 6, 5  # pixels
STRAIGHTNESS = 2.5  # the least ratio of a line's spread along to its spread across
RIM_TO_RIM, PART_WAY = 0.8, 0.7  # of the way across a piece: so long a line may be a break, and so short a one not
HALO, SHADOW = 4, 12  # pixels outside a piece: where it may ring, and where a line may fade before it reaches it
HIDDEN_WIDTH = 7  # pixels: the glare, and the line of shade beside it

# Where a line may run on: turns from its direction, pixels along it, and pixels across.
TURNS, ALONG, ACROSS = np.exp(1j * np.linspace(-0.28, 0.28, 15)), np.arange(64), np.arange(-3, 4)
FAINTEST_PROFILE = 0.006  # in square roots of white, averaged along a line
OVERRUN = 3  # pixels
FADING = 8  # pixels: how far short of the rim a line in a relief may end
RUN_ON, UNBROKEN = np.arange(3, 9), 0.8  # pixels beyond the rim, and the share of them that must be glare


def with_creases(scene: Scene, backdrop: Backdrop, cover: Floats, overlay: Floats) -> Floats:
    """The overlay with each crease that lies over a piece, and without any line that may be a break.

    A line that comes in from the ground is surely glare. Any other must be bright, since a domed face has faint ones,
    and must not run from rim to rim.
    """
    brightness, solid = root(brightness_of(scene)), (cover > 0.5).view(np.uint8)
    depths, gaps = (cv2.distanceTransform(each, cv2.DIST_L2, 3) for each in (solid, 1 - solid))
    ridges, raised = _ridges(brightness, backdrop, gaps)
    detail = (brightness - cv2.blur(brightness, (7, 7))).clip(-BRIGHT / 2, BRIGHT / 2)
    glare, breaks, inner = np.zeros_like(solid), np.zeros_like(solid), (depths > 2).astype(np.float32)
    faces = cv2.merge([detail * inner, inner])
    for ends in thin_lines(raised & (gaps > 1) & (gaps < 2 * SHADOW), SHORTEST_ON_GROUND):
        for start, end in (ends, ends[::-1]):
            far, near = sampled(gaps, np.array([[start, end]]))[0]
            if far > HALO and near < min(SHADOW, far + 1):
                _draw(glare, end, _followed(faces, end, (end - start) / abs(end - start)))
    near_ridges = cv2.dilate((ridges > BRIGHT / 2).view(np.uint8), WIDEST_LINE)
    for start, end in thin_lines((ridges > BRIGHT) & (depths > 1), SHORTEST):
        first, *_, last = along = sampled(depths, np.linspace(start, end, SHORTEST)[None])[0]
        ends_shallow = max(first, last) < along.max() / 2  # also where another piece touches it
        across = ends_shallow or _share_of_chord(near_ridges, inner, start, end) > RIM_TO_RIM
        _draw(breaks if across else glare, start, end)
    return np.maximum(overlay * (1 - breaks), glare)


def creases_among(marks: Mask, scene: Scene, backdrop: Backdrop, cover: Floats, outline: Polygon) -> Mask:
    """The lines among a piece's marks that come in from its rim, and can be no break or score line.

    They run on beyond the piece as glare, or are bright and end well short of the other rim.
    """
    gaps = cv2.distanceTransform((cover <= 0.5).view(np.uint8), cv2.DIST_L2, 3)
    _, raised = _ridges(root(brightness_of(scene)), backdrop, gaps)
    glare, inside = np.zeros(marks.shape, np.uint8), filled(outline, marks.shape)
    inner, marked = cv2.erode(inside, WIDEST_LINE, iterations=2), cv2.dilate(marks.view(np.uint8), WIDEST_LINE)
    bright = list(thin_lines(raised & marks, SHORTEST_ON_GROUND))
    # On a white tablet, the shade beside a crease shows more than its glare.
    for ends in (*bright, *thin_lines(marks, SHORTEST, HIDDEN_WIDTH + 1)):
        for near, far in (ends, ends[::-1]):
            heading, middle = (near - far) / abs(near - far), (near + far) / 2
            rim = middle + heading * sampled(inside, middle + heading * ALONG[None]).argmin()
            part_way = ends in bright and 0 < _share_of_chord(marked, inner, near, far) < PART_WAY
            if abs(rim - near) < FADING and (part_way or _runs_on(raised, rim, heading)):
                _draw(glare, rim, far - heading * OVERRUN)
    return glare


def _runs_on(raised: Mask, rim: complex, heading: complex) -> bool:
    places = rim + heading * (TURNS[:, None, None] * RUN_ON + 1j * ACROSS[:, None])
    return bool(sampled(raised.astype(np.float32), places.reshape(-1, len(RUN_ON))).mean(axis=1).max() > UNBROKEN)


def shows_crease(empty: Scene, backdrop: Backdrop) -> bool:
    _, raised = _ridges(root(brightness_of(empty)), backdrop, np.full(empty.shape[:2], np.inf))
    return any(thin_lines(raised, 2 * SHORTEST))


def _ridges(brightness: Floats, backdrop: Backdrop, gaps: Floats) -> tuple[Floats, Mask]:
    """How high thin bright lines are, and where they are higher than noise and the rig's own."""
    peaks = cv2.morphologyEx(brightness, cv2.MORPH_TOPHAT, WIDEST_LINE)
    # A gap in ink, or between ink and a dark piece, is no brighter than what lies around it.
    unprinted = cv2.morphologyEx(brightness, cv2.MORPH_CLOSE, WIDEST_LINE)
    ground = cv2.blur(np.where(gaps > HALO, unprinted, backdrop.unmarked), (15, 15))
    ridges = np.minimum(peaks, 2 * (brightness - np.where(gaps > 0, ground, cv2.blur(unprinted, (9, 9)))))
    return ridges, ridges > max(FAINT, OVER_NOISE * float(np.quantile(peaks[::5, ::5], 0.7))) + backdrop.ridges


def thin_lines(marks: Mask, shortest: float, thickest: float = THICKEST) -> Iterator[tuple[complex, complex]]:
    """The ends of each thin and straight one, as x + iy."""
    for contour in cv2.findContours(marks.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        if len(contour) >= 1.4 * shortest and cv2.contourArea(contour) < (thickest - 1) * len(contour) / 2:
            points = contour[:, 0] @ np.array([1, 1j])
            offsets = points - (middle := points.mean())
            total, swing = np.vdot(offsets, offsets).real, (offsets**2).sum()
            direction = np.exp(0.5j * np.angle(swing))
            along = (offsets / direction).real
            if np.ptp(along) + 1 >= shortest and total + abs(swing) > STRAIGHTNESS**2 * (total - abs(swing)):
                yield middle + direction * along.min(), middle + direction * along.max()


def _followed(faces: Floats, start: complex, direction: complex) -> complex:
    """The end of the line from there that keeps one profile the longest, in the faces' detail and weights."""
    headings = direction * TURNS
    places = start + headings[:, None, None] * (ALONG[:, None] + 1j * ACROSS)
    sums, counts = np.moveaxis(sampled(faces, places).reshape(*places.shape, 2).cumsum(axis=1), 3, 0)
    sums -= counts * sums.sum(axis=2, keepdims=True) / (counts.sum(axis=2, keepdims=True) + 1e-6)  # a dome is no line
    energies = (sums**2 / (counts + 2)).mean(axis=2)
    turn, steps = np.unravel_index(energies.argmax(), energies.shape)
    marked = energies[turn, steps] > FAINTEST_PROFILE**2 * counts[turn, steps].mean()
    return complex(start + marked * headings[turn] * (steps + OVERRUN))


def _share_of_chord(marks: Mask, inner: Floats, start: complex, end: complex) -> float:
    """How much of the line through two points is marked, from one rim of their piece to the other."""
    middle, steps = (start + end) / 2, np.outer([1, -1], ALONG) * (end - start) / abs(end - start)
    within = np.minimum.accumulate(sampled(inner, middle + steps), axis=1)
    return float((sampled(marks, middle + steps) * within).sum() / (within.sum() + 1e-6))


def _draw(mask: Mask, start: complex, end: complex) -> None:
    if start != end:
        first, last = ((round(each.real), round(each.imag)) for each in (start, end))
        cv2.line(mask, first, last, 1, HIDDEN_WIDTH - 1)
