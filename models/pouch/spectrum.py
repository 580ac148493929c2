"""A piece's spectra, and their summary. Once the pixels are chosen, nothing depends on where they lay."""

import cv2
import numpy as np

from models.pouch.arrays import Floats, Polygon, Scene
from models.pouch.backdrop import brightness_of
from models.pouch.silhouette import cut_sides, filled

FLOOR = 0.04  # of white; keeps the logarithm of a dark band from being all noise
RIM = 2.8  # pixels inside the outline that still mix with the ground
LENS = 0.7  # the width of two tablets' overlap, as a share of its length
CLEAN_SHARE = 0.7  # the smoothest pixels: the rest may hold glare, print, a score line or an imprint
THIN = np.ones((5, 5), np.uint8)  # what does not fit this square is a line or a spot
TONES = (0.15, 0.85)  # quantiles that fall one in each colour of a capsule


def body(scene: Scene, polygon: Polygon) -> tuple[Floats, Floats]:
    """The log spectra of a piece's bounding box, and which of them lie clear of its rim."""
    left, top, width, height = cv2.boundingRect(polygon)
    left, top = max(0, left - 1), max(0, top - 1)
    spectra = np.log(scene[top : top + height + 3, left : left + width + 3] + np.float32(FLOOR))
    outline = polygon - np.array([left, top], np.float32)
    depth = cv2.distanceTransform(filled(outline, spectra.shape), cv2.DIST_L2, 3)
    inside = depth >= min(RIM, 0.6 * depth.max())
    for start, end in cut_sides(outline):  # the neighbour may lie on top, and reach across the cut
        step = end - start
        lens = (
            ((start + end) / 2).tolist(),
            np.multiply((1, LENS), np.hypot(*step)).tolist(),
            np.angle(complex(*step), deg=True),
        )
        clear = cv2.ellipse(inside.astype(np.uint8), lens, 0, cv2.FILLED).view(bool)
        inside = clear if 3 * clear.sum() > inside.sum() else inside
    return spectra, inside


def clean_spectra(spectra: Floats, inside: Floats) -> Floats:
    """Pixels × bands, from the `body` of a piece."""
    brightness = brightness_of(spectra)
    thin = cv2.morphologyEx(brightness, cv2.MORPH_CLOSE, THIN) - cv2.morphologyEx(brightness, cv2.MORPH_OPEN, THIN)
    roughness = cv2.blur(thin, (3, 3))[inside]
    rank = int(CLEAN_SHARE * len(roughness))
    clean: Floats = spectra[inside][roughness <= np.partition(roughness, rank)[rank]]
    return clean


def colour_of(spectra: Floats) -> Floats:
    """The middle, and then the span, of the brightness and of each band relative to it."""
    brightness = brightness_of(spectra)[:, None]
    ranked = np.sort(np.concatenate([brightness, spectra - brightness], axis=1).T)
    low, high = (ranked[:, round(tone * (len(spectra) - 1))] for tone in TONES)
    return np.concatenate([(low + high) / 2, high - low])


def sample(spectra: Floats, count: int) -> Floats:
    """`count` pixels, evenly through the order of their brightness, so the same ones however they were shuffled."""
    ranked = np.lexsort((*spectra.T[:2], spectra.sum(axis=1)))
    chosen: Floats = spectra[ranked[(np.arange(count) * 2 + 1) * len(spectra) // (2 * count)]]
    return chosen
