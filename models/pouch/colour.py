"""A piece's spectra, and their summary. Once the pixels are chosen, nothing depends on where they lay."""

import cv2
import numpy as np

from models.arrays import Floats, Mask, Polygon
from models.pouch.backdrop import WIDEST_LINE, Box, Scene, brightness_of
from models.pouch.regions import filled

FLOOR = 0.04  # of white; keeps the logarithm of a dark band from being all noise
RIM = 2.8  # pixels inside the outline that still mix with the ground
CLEAN_SHARE = 0.7  # the smoothest pixels: the rest may hold glare, print, a score line or an imprint
LEAST_BARE = 0.15  # of a piece: if print and glare leave less, its colour is read through them
FAINTEST_HUE, FAINTEST_GLARE = 0.03, 0.04  # in log spectrum
DARK_GROUND = 0.4  # in log brightness, below a piece
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))  # closes the chinks in a thin line
# The means between these quantiles. The outer two fall one in each colour of a capsule, and none jumps when a narrow
# band shows a little more or less.
TONES = (0.03, 0.3), (0.45, 0.55), (0.7, 0.97)


def log_spectra(scene: Scene) -> Floats:
    return np.log(scene + np.float32(FLOOR))


def body(outline: Polygon, overlay: Floats) -> tuple[Box, Mask, Mask]:
    """A piece's bounding box, the pixels in it that lie clear of its rim, and those clear of print and glare too."""
    left, top, width, height = cv2.boundingRect(outline)
    left, top = max(0, left - 1), max(0, top - 1)
    box = np.s_[top : top + height + 3, left : left + width + 3]
    inside = filled(outline - np.array([left, top], np.float32), overlay[box].shape)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 3)
    inside = depth >= min(RIM, 0.6 * depth.max())
    bare = inside & (overlay[box] < 0.5)
    return box, inside, bare if bare.sum() > LEAST_BARE * inside.sum() else inside


def clean_spectra(spectra: Floats, body: Mask, bare: Mask) -> Floats:
    """Pixels × bands, from the log spectra of a piece's box.

    A rough or hidden pixel takes the nearest smooth one's spectrum, so each of a capsule's colours keeps its share.
    """
    brightness = brightness_of(spectra)
    closed, opened = (cv2.morphologyEx(brightness, each, WIDEST_LINE) for each in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN))
    roughness = cv2.blur(closed - opened, (3, 3))
    rank = int(CLEAN_SHARE * bare.sum())
    clean = bare & (roughness <= np.partition(roughness[bare], rank)[rank])
    _, nearest = cv2.distanceTransformWithLabels(
        (~clean).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    filled_in: Floats = spectra[clean][nearest[body] - 1]
    return filled_in


def glare(spectra: Floats) -> Mask:
    """The thin, bright lines and spots in a piece's box. They have the lamp's colour, whatever they lie on."""
    return cv2.morphologyEx(brightness_of(spectra), cv2.MORPH_TOPHAT, WIDEST_LINE) > FAINTEST_GLARE


def cleft(spectra: Floats, bare: Mask, body: Mask, own: Floats, ground: Floats) -> float:
    """The share of a piece that a line of ground cuts off, as where a tablet has snapped.

    `own` are a few of its clean spectra. A score line is darker than those, but has their hue.
    """
    known, gap = np.vstack([ground, own]), np.zeros(body.shape, np.uint8)
    hues, known_hues = (each - brightness_of(each)[:, None] for each in (spectra[bare], known))
    if np.linalg.norm(known_hues[1:] - known_hues[0], axis=1).min() > 2 * FAINTEST_HUE:
        squares = _squared_distances(known_hues, hues)
        gap[bare] = squares[1:].min(axis=0) > np.maximum(squares[0], FAINTEST_HUE**2)
    if brightness_of(own).min() > ground.mean() + DARK_GROUND:  # no glare is so dark, so what seems hidden counts too
        squares = _squared_distances(known, spectra[body])
        gap[body] |= squares[1:].min(axis=0) > 2 * squares[0]
    if not gap.any():
        return 0
    boxes = cv2.connectedComponentsWithStats((body > cv2.dilate(gap, CROSS)).view(np.uint8), connectivity=4)[2]
    return float(np.sort(boxes[1:, cv2.CC_STAT_AREA])[-2:-1].sum() / body.sum())


def _squared_distances(few: Floats, many: Floats) -> Floats:
    return np.asarray((many**2).sum(axis=1) - 2 * few @ many.T + (few**2).sum(axis=1)[:, None])


def tones_of(spectra: Floats) -> Floats:
    """The low, median and high of the brightness and of each band relative to it."""
    brightness = brightness_of(spectra)[:, None]
    ranked = np.sort(np.concatenate([brightness, spectra - brightness], axis=1).T)
    ranks = np.multiply(TONES, len(spectra)).astype(int)
    return np.array([ranked[:, first : last + 1].mean(axis=1) for first, last in ranks])


def colour_of(tones: Floats) -> Floats:
    """Their middle, and then their span."""
    low, _, high = tones
    return np.concatenate([(low + high) / 2, high - low])


def sample(spectra: Floats, count: int) -> Floats:
    """`count` pixels, evenly through the order of their brightness, so the same ones however they were shuffled."""
    ranked = np.lexsort((*spectra.T[:2], spectra.sum(axis=1)))
    chosen: Floats = spectra[ranked[(np.arange(count) * 2 + 1) * len(spectra) // (2 * count)]]
    return chosen
