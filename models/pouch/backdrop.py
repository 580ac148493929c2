"""What the rig shows with no tablet in it, and how a capture differs from that."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from models.pouch.arrays import Floats, Mask, Scene
from models.verdict import Capture

MOST_PIXELS = 120_000  # about 5 pixels a millimetre across a pouch; more adds time and no accuracy
LIGHT_CELL = 8  # pixels that are averaged before the light is measured, so that noise does not bias it
PATTERNED = 7  # times the usual unrest
DARK = 0.05  # of white; below it, a camera's own noise outweighs the photons'
BLACK = 0.001  # of white; keeps a ratio finite on a ground that reflects nothing


@dataclass(frozen=True)
class Backdrop:
    white: Floats
    """The counts of a bright tablet in each band."""

    empty: Scene
    whitening: Floats
    """Bands × axes: turns a difference of square roots into standard deviations of the bare ground."""

    unrest: Floats
    """Height × width: how much more than elsewhere the bare ground varies, as on a seam or a barcode."""

    def scene(self, capture: Capture) -> Scene:
        """As it was lit."""
        return _scaled(shrink(capture).astype(np.float32), 1 / self.white)

    def level(self, capture: Capture) -> tuple[Scene, Floats]:
        """The scene as the teaching lamps would have shown it, and each band's light, where teaching had 1."""
        counts = shrink(capture).astype(np.float32)
        ratios = (_cells(counts) / self.white + BLACK) / self._empty_cells
        light = np.partition(ratios, len(ratios) // 2, axis=0)[len(ratios) // 2]
        return _scaled(counts, 1 / (self.white * light)), light

    def contrast(self, roots: Floats) -> Floats:
        """Height × width × axes, from the `root` of a scene."""
        contrast: Floats = (roots.reshape(-1, roots.shape[2]) @ self.whitening).reshape(*roots.shape[:2], -1)
        contrast -= self.ground
        return contrast

    @cached_property
    def ground(self) -> Floats:
        ground: Floats = root(self.empty) @ self.whitening
        return ground

    @cached_property
    def brightness(self) -> Floats:
        return brightness_of(root(self.empty))

    @cached_property
    def patterned(self) -> Mask:
        """On and beside whatever differs wholly from one pouch to the next, as a barcode does."""
        return cv2.dilate((self.unrest > PATTERNED).view(np.uint8), np.ones((15, 15), np.uint8)).view(bool)

    @cached_property
    def _empty_cells(self) -> Floats:
        return _cells(self.empty) + BLACK


def root(scene: Scene) -> Floats:
    """Square roots give photon noise one size at every brightness."""
    roots = scene + np.float32(DARK)
    return np.sqrt(roots, out=roots)


def brightness_of(image: Floats) -> Floats:
    """The mean over the bands, as a product, which numpy does many times faster."""
    bands = image.shape[-1]
    mean: Floats = image.reshape(-1, bands) @ np.full(bands, 1 / bands, np.float32)
    return mean.reshape(image.shape[:-1])


def reduction(height: int, width: int) -> int:
    """The pixels of a capture along one side of a scene's pixel."""
    return math.ceil(math.sqrt(height * width / MOST_PIXELS))


def shrink(capture: Capture) -> Capture:
    return _binned(capture, reduction(*capture.shape[:2]))


def _scaled(image: Floats, gains: Floats) -> Floats:
    """In place, and a row at a time, since numpy is slow along so short an axis as the bands."""
    rows = image.reshape(len(image), -1)
    rows *= np.tile(gains, image.shape[1])
    return rows.reshape(image.shape)


def _cells(scene: Scene) -> Floats:
    return _binned(scene, LIGHT_CELL).reshape(-1, scene.shape[2])


def _binned(image: Floats, side: int) -> Floats:
    """A whole factor is the only one at which OpenCV averages any number of bands."""
    if side == 1:
        return image
    height, width = image.shape[0] // side, image.shape[1] // side
    binned = cv2.resize(image[: height * side, : width * side], (width, height), interpolation=cv2.INTER_AREA)
    return binned.reshape(height, width, -1)
