"""A piece's spectra, and their summary. Once the pixels are chosen, nothing depends on where they lay."""

import cv2
import numpy as np

from models.arrays import Floats, Mask, Polygon
from models.pouch.backdrop import Box, Scene, brightness_of
from models.pouch.regions import filled

FLOOR = 0.04  # of white; keeps the logarithm of a dark band from being all noise
RIM = 2.8  # pixels inside the outline that still mix with the ground
CLEAN_SHARE = 0.7  # the smoothest pixels: the rest may hold glare, print, a score line or an imprint
LEAST_BARE = 0.15  # of a piece: if print and glare leave less, its colour is read through them
THIN = np.ones((5, 5), np.uint8)  # what does not fit this square is a line or a spot
TONES = (0.15, 0.85)  # quantiles that fall one in each colour of a capsule


def log_spectra(scene: Scene) -> Floats:
    return np.log(scene + np.float32(FLOOR))


def body(outline: Polygon, overlay: Floats) -> tuple[Box, Mask]:
    """A piece's bounding box, and the pixels in it that lie clear of its rim and of print and glare."""
    left, top, width, height = cv2.boundingRect(outline)
    left, top = max(0, left - 1), max(0, top - 1)
    box = np.s_[top : top + height + 3, left : left + width + 3]
    inside = filled(outline - np.array([left, top], np.float32), overlay[box].shape)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 3)
    inside = depth >= min(RIM, 0.6 * depth.max())
    bare = inside & (overlay[box] < 0.5)
    return box, bare if bare.sum() > LEAST_BARE * inside.sum() else inside


def clean_spectra(spectra: Floats, inside: Mask) -> Floats:
    """Pixels × bands, from the log spectra of a piece's box and its `body`."""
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
