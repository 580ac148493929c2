"""Which pixels show a tablet of any kind, and which only ground, shadow, glare, seam or print."""

import cv2
import numpy as np

from models.pouch.arrays import Floats, Indices, Scene
from models.pouch.backdrop import Backdrop, root
from models.pouch.runtime import Graph

GRAPH = "foreground.onnx"
WORTH_ASKING = 2.2  # standard deviations from the bare ground; the network is spared the rest
PROBES = np.array([0, -4, -2, -1, 1, 2, 4, 2.5j, -2.5j], np.complex64)  # pixels across the nearest edge, and along it
SQUARE = np.ones((3, 3), np.uint8)


def tablet_chance(network: Graph, backdrop: Backdrop, scene: Scene) -> Floats:
    """Height × width, from 0 to 1."""
    places, features = pixel_features(backdrop, scene)
    chance = np.zeros(scene.shape[:2], np.float32)
    if len(places):
        chance.ravel()[places] = network(features=features)[:, 0]
    return chance


def pixel_features(backdrop: Backdrop, scene: Scene) -> tuple[Indices, Floats]:
    """The pixels that differ from the ground, as flat indices, and a row of features for each.

    The profile across the nearest edge places an outline more sharply than colour can, which cameras blur.
    """
    height, width, bands = scene.shape
    roots = root(scene)
    contrast = backdrop.contrast(roots)
    axes = contrast.shape[2]
    near = cv2.blur(contrast, (3, 3)).reshape(contrast.shape)
    power = _summed(near * near)
    places = np.flatnonzero(cv2.dilate((power > WORTH_ASKING**2).view(np.uint8), SQUARE).view(bool))
    if not len(places):
        return places, np.empty((0, 0), np.float32)

    strength = np.log1p(_summed(contrast * contrast))
    brightness = _summed(roots) / bands
    broad = cv2.GaussianBlur(np.log1p(power), (7, 7), 2)
    slope = _at(cv2.Sobel(broad, -1, 1, 0), places) + 1j * _at(cv2.Sobel(broad, -1, 0, 1), places)
    inward = (slope + 1e-6) / np.abs(slope + 1e-6)
    y, x = np.divmod(places.astype(np.int32), width)
    probes = (x.astype(np.float32) + 1j * y.astype(np.float32))[:, None] + inward[:, None] * PROBES
    profiles = _sampled(cv2.merge([brightness, strength]), probes.astype(np.complex64, copy=False))
    profiles[:, 2:] -= np.tile(profiles[:, :2], len(PROBES) - 1)
    planes = (broad, cv2.medianBlur(strength, 5), cv2.erode(broad, SQUARE), backdrop.unrest, backdrop.brightness)
    colours = (contrast, near, cv2.blur(near, (7, 7)), backdrop.ground)
    return places, np.column_stack(
        [
            profiles,
            np.abs(slope),
            *(_at(plane, places) for plane in planes),
            *(colour.reshape(height * width, axes).take(places, axis=0) for colour in colours),
        ]
    )


def _summed(image: Floats) -> Floats:
    """Over the last axis, as a product, which numpy does many times faster."""
    return (image.reshape(-1, image.shape[2]) @ np.ones(image.shape[2], np.float32)).reshape(image.shape[:2])


def _at(plane: Floats, places: Indices) -> Floats:
    return plane.ravel().take(places)


def _sampled(image: Floats, points: Floats) -> Floats:
    """A row for each row of complex points. OpenCV's maps hold fewer than 32,768 rows."""
    maps = points.view(np.float32).reshape(*points.shape, 2)
    rows = [
        cv2.remap(image, maps[start : start + 30_000], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for start in range(0, len(maps), 30_000)
    ]
    return np.concatenate(rows).reshape(len(points), -1)
