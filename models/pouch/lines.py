"""Untaught lines that show no colour of their own, as on white tablets: a break, or the rim of a tablet on top.

The structure tensor of the untaught relief is summed along each path that such a line may take, where grain cancels.
"""

from functools import cache, partial

import cv2
import numpy as np

from models.arrays import Floats
from models.face.comparison import Comparison
from models.face.registration import MIDDLE, beyond, sampled
from models.pouch.backdrop import NEIGHBOURS

NORMALS = np.exp(1j * np.linspace(0, np.pi, 24, endpoint=False))[:, None, None]
OFF_MIDDLE, CHORDS_APART = 0.3, 2  # of a face's length, and in steps. Nearer an end, a break changes the outline
ALONG = np.linspace(-0.6, 0.6, 24)  # of its width
WANDER = 1.8  # steps: the window in which a line may leave its chord
CLEAR_LINE = 0.03  # the squared gradient from which a place counts in full, so that one strong mark is no line
SHORTEST_CHORD, LEAST_CHORD = 28, 0.7  # steps, and of the width: grain or gloss can line up over less
LEAST_SHOWN = 0.5  # of a half chord
LINED_SHARE = 0.6  # of each half of the chord: a crease that ends part way fills only one
USUAL_GAP = 1.0  # cells: whole tablets are seldom longer by more, so beyond it less of a line will do
RADII, RING_SPREAD = np.geomspace(9, 30, 9).tolist(), 1.2  # steps
RINGED = 1.6  # the lined share of a ring, times its radius's root, since characters can line much of a small one


def break_misfit(found: Comparison, gap: float) -> float:
    """1 at its limit, for a straight line from rim to rim of a tablet that is longer than taught by `gap` cells."""
    if gap <= 0:
        return 0
    seen, taught = found.seen, found.face.imprint
    planes = np.dstack([_tensor(found), cv2.erode(seen.weights * taught.weights, NEIGHBOURS), taught.weights])
    *_, length, width = cv2.boundingRect((taught.weights > 0.5).view(np.uint8))
    offsets = np.arange(-OFF_MIDDLE * length, OFF_MIDDLE * length + 1, CHORDS_APART)[:, None]
    chords = complex(*MIDDLE) + NORMALS * (offsets + 1j * width * ALONG)
    cosines, sines, shown, inside = np.moveaxis(sampled(planes, chords).reshape(len(NORMALS), -1, len(ALONG), 4), 3, 0)
    lined = ((cosines * (NORMALS**2).real + sines * (NORMALS**2).imag) / CLEAR_LINE).clip(-1, 1) * shown
    lined, shown, inside = (each.reshape(-1, 2, len(ALONG) // 2).mean(axis=2) for each in (lined, shown, inside))
    least = max(SHORTEST_CHORD / max(width, 1), LEAST_CHORD) / np.ptp(ALONG)
    share = (lined / np.maximum(shown, LEAST_SHOWN * inside).clip(least)).min(axis=1).max()
    return float(share / LINED_SHARE * max(gap / USUAL_GAP, 1))


def rim_misfit(found: Comparison) -> float:
    """1 at its limit, for a ring or a long arc."""
    tensor = _tensor(found)
    shown = cv2.erode(found.seen.weights * found.face.imprint.weights, NEIGHBOURS, iterations=2)
    lined = np.moveaxis(tensor, 2, 0) * shown / np.linalg.norm(tensor, axis=2).clip(CLEAR_LINE)
    along = partial(cv2.filter2D, ddepth=-1, borderType=cv2.BORDER_CONSTANT)
    rings = (along(lined[0], kernel=ring[0]) + along(lined[1], kernel=ring[1]) for ring in map(_ring, RADII))
    return float(max(each.max() for each in rings) / RINGED)


def _tensor(found: Comparison) -> Floats:
    """The squared gradient at each place, times the cosine and the sine of twice its angle."""
    untaught = beyond(found.seen, found.face.imprint)
    x, y = (cv2.Sobel(untaught, -1, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
    return np.asarray(cv2.GaussianBlur(cv2.merge([x * x - y * y, 2 * x * y]), (0, 0), WANDER))


@cache
def _ring(radius: float) -> Floats:
    reach = int(radius + 2 * RING_SPREAD)
    places = np.arange(-reach, reach + 1) + 1j * np.arange(-reach, reach + 1)[:, None]
    weights = np.exp(-(((np.abs(places) - radius) / RING_SPREAD) ** 2) / 2)
    tensor = np.sqrt(radius) * weights / weights.sum() * np.exp(2j * np.angle(places))
    return np.array([tensor.real, tensor.imag], np.float32)
