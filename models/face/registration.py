"""Lays a seen relief over a taught one: by its turn, by the shift of its print, and by its tilt."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from models.arrays import Floats, Mask
from models.face.outline import ANGLES, TURNS, rotation
from models.face.relief import Relief

ROWS, COLUMNS = 80, 128
"""The canvas of a taught face, which lies along it about its middle. A larger face has more than one cell a step."""

MIDDLE = np.array([COLUMNS - 1, ROWS - 1], np.float32) / 2
RADII = np.arange(1.5, 38, 1.5, dtype=np.float32)  # cells; a longer face gets its turn from its outline
OFF_CENTRE = 2.2  # cells: the turn is also sought about six places this far from the centre, since print wanders
NEAR_CELLS, NEAR_WORTH = 1.5, 2  # between those places a thin stroke misses its own, so a mark this near counts too
MOST_SHIFT = 8  # steps, or about a millimetre: how far ink moves between real tablets
SHIFT_COST = 0.25  # the share of its correlation that a match loses at the most shift
STIFFNESS = np.array([3, 3, 4e3, 4e3, 4e3, 4e3], np.float32)  # holds a blank face still; an imprint far outweighs it
REFINEMENTS = 2
STEP_AROUND = np.ones((3, 3), np.uint8)
MATCHED, MATCH_STEPS, FAINT_MARKS = 0.75, 2.5, 0.05  # the share of a mark that must be seen, in so wide a window
LAYER_STEPS, LAYER_GAIN = 4, 0.03  # the window in which a second layer must match better, and by how much

_RINGS = (RADII[:, None] * np.exp(1j * ANGLES)).astype(np.complex64)
_CENTRES = np.append(0, OFF_CENTRE * np.exp(2j * np.pi * np.arange(6) / 6)).astype(np.complex64)
_X, _Y = np.meshgrid(np.arange(COLUMNS, dtype=np.float32) - MIDDLE[0], np.arange(ROWS, dtype=np.float32) - MIDDLE[1])
_REAL = cv2.DFT_REAL_OUTPUT
_SHIFTS = np.arange(-MOST_SHIFT, MOST_SHIFT + 1)
_SHIFT_WORTH = (1 - SHIFT_COST * (_SHIFTS**2 + _SHIFTS[:, None] ** 2) / MOST_SHIFT**2).astype(np.float32)


@dataclass(frozen=True)
class Imprint:
    """A face's relief, on the canvas."""

    mean: Floats
    weights: Floats
    """1 where the face was seen."""

    step: float
    """Cells from one place on the canvas to the next."""

    @cached_property
    def rings(self) -> Floats:
        """Those of its mean, and of that squared."""
        return np.array(
            [_ring_spectra(each, _RINGS / self.step + complex(*MIDDLE)) for each in (self.mean, self.mean**2)]
        )

    @cached_property
    def spectra(self) -> tuple[Floats, Floats]:
        return cv2.dft(self.mean), cv2.dft(self.mean**2)

    @property
    def gradients(self) -> Floats:
        """How the mean changes with each of the six terms of an affine map."""
        x, y = (cv2.Sobel(self.mean, -1, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
        return np.array([x, y, x * _X, x * _Y, y * _X, y * _Y]).reshape(6, -1)


def rings_of(relief: Relief, centre: Floats) -> Floats:
    """For `turn_scores`: the spectra of rings of its values about a centre and near it, and then of its bareness."""
    rings = _RINGS + (_CENTRES[:, None, None] + complex(*(centre - relief.corner)))
    bare = relief.weights * (1 - NEAR_WORTH * cv2.GaussianBlur(relief.values**2, (0, 0), NEAR_CELLS))
    return np.concatenate([_ring_spectra(relief.values, rings), _ring_spectra(bare, rings[:1])])


def turn_scores(seen: Floats, taught: Floats) -> Floats:
    """For each of TURNS, from their rings: how much the imprint, so turned, lessens the squares of the seen relief.

    Its marks count against it only where the face shows and is bare, so a half may lack those of the other half.
    `taught` may be the rings of many imprints, along a first axis.
    """
    imprints = taught.reshape(-1, *taught.shape[-3:])
    by_harmonic = np.ascontiguousarray(imprints[:, 0].transpose(2, 0, 1)) @ np.ascontiguousarray(seen[:-1].T.conj())
    products = by_harmonic.transpose(1, 2, 0)
    showing = (seen[-1].conj() * imprints[:, 1]).sum(axis=1, keepdims=True)
    scores: Floats = np.fft.irfft((2 * products - showing).conj(), TURNS).max(axis=1)
    return scores.reshape(*taught.shape[:-3], TURNS)


def place(relief: Relief, imprint: Imprint, centre: Floats, angles: list[float]) -> Floats:
    """The 2 × 3 map from the canvas to the relief's cells that fits best, starting from each of the angles."""
    starts = [_shifted(relief, imprint, placing(relief, imprint.step, centre, angle)) for angle in angles]
    _, warp = max(starts, key=lambda start: start[0])
    gradients = imprint.gradients * resampled(relief.weights, warp).ravel()
    inverse = np.linalg.inv(gradients @ gradients.T + np.diag(STIFFNESS))
    for _ in range(REFINEMENTS):  # Gauss-Newton steps, as in Lucas and Kanade's method
        x, y, *stretch = inverse @ (gradients @ (imprint.mean - resampled(relief.values, warp)).ravel())
        linear = np.reshape(stretch, (2, 2))
        warp = warp + warp[:, :2] @ np.column_stack([linear, (x, y) - linear @ MIDDLE])
    return warp


def laid(relief: Relief, imprint: Imprint, warp: Floats) -> Imprint:
    """On the imprint's canvas."""
    return Imprint(resampled(relief.values, warp), resampled(relief.weights, warp), imprint.step)


def layers(relief: Relief, imprint: Imprint, warp: Floats, movable: Mask) -> tuple[Imprint, Imprint]:
    """As `laid`, and then with a second shift for those `movable` marks that the first leaves unmatched.

    Print wanders against a score line, and a capsule's cap against its body.
    """
    first = laid(relief, imprint, warp)
    found, taught = (cv2.GaussianBlur(each * imprint.mean, (0, 0), MATCH_STEPS) for each in (first.mean, imprint.mean))
    unmatched = movable * imprint.mean * (1 - found / (MATCHED * (taught + FAINT_MARKS))).clip(0, 1)
    *_, place = cv2.minMaxLoc(_by_shift(first.mean, cv2.dft(unmatched)) * _SHIFT_WORTH)
    second = laid(relief, imprint, _moved(warp, place))
    better = cv2.GaussianBlur((second.mean - first.mean) * imprint.mean, (0, 0), LAYER_STEPS) > LAYER_GAIN
    mean, weights = np.where(better & movable, (second.mean, second.weights), (first.mean, first.weights))
    return first, Imprint(mean, weights, imprint.step)


def beyond(ours: Imprint, theirs: Imprint) -> Floats:
    """The relief that one face shows and the other lacks, even a step aside."""
    explained = ours.mean.clip(cv2.erode(theirs.mean, STEP_AROUND), cv2.dilate(theirs.mean, STEP_AROUND))
    return np.asarray((ours.mean - explained) * theirs.weights)


def placing(relief: Relief, step: float, centre: Floats, angle: float) -> Floats:
    linear = step * rotation(angle)
    return np.column_stack([linear, centre - relief.corner - linear @ MIDDLE])


def resampled(cells: Floats, warp: Floats, size: tuple[int, int] = (COLUMNS, ROWS)) -> Floats:
    return cv2.warpAffine(cells, warp, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def sampled(image: Floats, places: Floats) -> Floats:
    """At rows of places, each x + iy."""
    pairs = places.astype(np.complex64).view(np.float32).reshape(len(places), -1, 2)
    return cv2.remap(image, pairs, None, cv2.INTER_LINEAR)


def _shifted(relief: Relief, imprint: Imprint, warp: Floats) -> tuple[float, Floats]:
    """By the squares that each shift saves. None gains by moving taught marks out of view."""
    products, showing = (
        _by_shift(resampled(seen, warp), taught)
        for seen, taught in zip((relief.values, relief.weights), imprint.spectra, strict=True)
    )
    _, best, _, place = cv2.minMaxLoc(
        2 * products * _SHIFT_WORTH - np.maximum(showing, showing[MOST_SHIFT, MOST_SHIFT])
    )
    return best, _moved(warp, place)


def _by_shift(image: Floats, spectrum: Floats) -> Floats:
    """The sum of its products with the image of that spectrum, at each of the shifts in y and x."""
    return cv2.idft(cv2.mulSpectrums(cv2.dft(image), spectrum, 0, conjB=True), flags=_REAL)[_SHIFTS[:, None], _SHIFTS]


def _moved(warp: Floats, place: Sequence[int]) -> Floats:
    return np.column_stack([warp[:, :2], warp[:, 2] + warp[:, :2] @ _SHIFTS[list(place)]])


def _ring_spectra(image: Floats, places: Floats) -> Floats:
    rings = sampled(image, places.reshape(-1, TURNS))
    areas = RADII * (RADII[1] - RADII[0]) * (2 * np.pi / TURNS)
    return np.fft.rfft(rings.reshape(places.shape) * np.sqrt(areas)[:, None]).astype(np.complex64)
