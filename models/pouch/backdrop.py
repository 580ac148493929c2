"""What the rig shows with no tablet in it, and how a capture differs from that."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import cv2
import numpy as np

from models.arrays import Floats, Mask, Polygon
from models.verdict import Capture

MOST_PIXELS = 120_000  # about 5 pixels a millimetre across a pouch: enough to find tablets, though not to read them
LIGHT_CELL = 8  # pixels that are averaged before the light is measured, so that noise does not bias it
DARK = 0.05  # of white; below it, a camera's own noise outweighs the photons'
BLACK = 0.001  # of white; keeps a ratio finite on a ground that reflects nothing
NEIGHBOURS = np.ones((3, 3), np.uint8)
WIDEST_LINE = np.ones((5, 5), np.uint8)  # what does not fit this square is a line or a spot

Scene: TypeAlias = Floats
"""A binned capture under the teaching light: height × width × bands, float32, about 1 for white."""

Box: TypeAlias = tuple[slice, slice]
WHOLE: Box = slice(None), slice(None)


@dataclass(frozen=True)
class Backdrop:
    white: Floats
    """The counts of a bright tablet in each band."""

    empty: Scene
    whitening: Floats
    """Bands × axes: turns a difference of square roots into standard deviations of the bare ground."""

    variability: Floats
    """Height × width: how much more than elsewhere the bare ground varies, as on a seam or a barcode."""

    creased: Mask
    """Whether the empty captures showed creases. Where they did not, as in a dish, none is sought."""

    def scene(self, capture: Capture) -> Scene:
        """As it was lit."""
        return _scaled(shrink(capture).astype(np.float32), 1 / self.white)

    def level(self, capture: Capture) -> tuple[Scene, Floats]:
        """The scene as the teaching lamps would have shown it, and each band's light, where teaching had 1."""
        counts = shrink(capture).astype(np.float32)
        ratios = (_cells(counts) / self.white + BLACK) / self._empty_cells
        light = np.partition(ratios, len(ratios) // 2, axis=0)[len(ratios) // 2]
        return _scaled(counts, 1 / (self.white * light)), light

    def contrast(self, roots: Floats, box: Box = WHOLE) -> Floats:
        """Height × width × axes, from the `root` of a scene, or of a box in it."""
        contrast: Floats = (roots.reshape(-1, roots.shape[2]) @ self.whitening).reshape(*roots.shape[:2], -1)
        contrast -= self.ground[box]
        return contrast

    def variability_under(self, outline: Polygon) -> float:
        """At its middle."""
        x, y = outline.mean(axis=0).astype(int)
        return float(self.variability[y, x])

    @cached_property
    def ground(self) -> Floats:
        ground: Floats = root(self.empty) @ self.whitening
        return ground

    @cached_property
    def brightness(self) -> Floats:
        return brightness_of(root(self.empty))

    @cached_property
    def unmarked(self) -> Floats:
        """The brightness without what the empty captures' print left in it."""
        return cv2.morphologyEx(self.brightness, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))

    @cached_property
    def ridges(self) -> Floats:
        """How high the bright lines are that the rig shows by itself, at each place or beside it."""
        return cv2.dilate(cv2.morphologyEx(self.brightness, cv2.MORPH_TOPHAT, WIDEST_LINE), WIDEST_LINE)

    @cached_property
    def structure(self) -> Floats:
        """How much brighter than its mean the bare ground is."""
        structure: Floats = self.brightness - self.brightness.mean()
        return structure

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
    return binned(capture, reduction(*capture.shape[:2]))


def binned(image: Floats, side: int) -> Floats:
    """A whole factor is the only one at which OpenCV averages any number of bands."""
    if side == 1:
        return image
    height, width = image.shape[0] // side, image.shape[1] // side
    means = cv2.resize(image[: height * side, : width * side], (width, height), interpolation=cv2.INTER_AREA)
    return means.reshape(height, width, -1)


def _scaled(image: Floats, gains: Floats) -> Floats:
    """In place, and a row at a time, since numpy is slow along so short an axis as the bands."""
    rows = image.reshape(len(image), -1)
    rows *= np.tile(gains, image.shape[1])
    return rows.reshape(image.shape)


def _cells(scene: Scene) -> Floats:
    return binned(scene, LIGHT_CELL).reshape(-1, scene.shape[2])
