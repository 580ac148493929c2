"""Which pixels show a tablet of any kind, and which only ground, shadow, glare, seam or print."""

import cv2
import numpy as np

from models.pouch.arrays import Floats, Scene
from models.pouch.backdrop import Backdrop, brightness_of, root
from models.pouch.runtime import Graph

GRAPH = "foreground.onnx"
STRIDE = 4  # the network's coarsest cell, in pixels
BORDER = 2  # pixels at the edge of the frame, where a glint cannot be seen to be thin
BARS = 1 / 18  # of the frame: on a barcode, nothing narrower counts


def tablet_chance(network: Graph, backdrop: Backdrop, scene: Scene) -> Floats:
    """Height × width, from 0 to 1."""
    chance: Floats = network(planes=planes(backdrop, scene)[None])[0, 0]
    chance[:BORDER] = chance[-BORDER:] = chance[:, :BORDER] = chance[:, -BORDER:] = 0
    if (patterned := backdrop.patterned[: chance.shape[0], : chance.shape[1]]).any():
        bars = np.ones((round(BARS * min(chance.shape)) | 1,) * 2, np.uint8)
        np.copyto(chance, cv2.morphologyEx(chance, cv2.MORPH_OPEN, bars), where=patterned)
    return chance


def planes(backdrop: Backdrop, scene: Scene) -> Floats:
    """What the network sees: planes × height × width, each of about unit size, cut to whole cells.

    Colour says what is a tablet, but cameras blur it. The detail in brightness says where the tablet ends.
    """
    roots = root(scene)
    contrast = np.moveaxis(backdrop.contrast(roots), 2, 0)
    brightness = brightness_of(roots)
    detail = 100 * (brightness - cv2.blur(brightness, (5, 5)))
    stack = np.stack(
        [
            *contrast,
            detail,
            40 * (brightness - backdrop.brightness),
            10 * (backdrop.brightness - backdrop.brightness.mean()),
            backdrop.unrest - 1,
        ]
    )
    stack /= np.sqrt(4 * np.abs(stack) + 8)  # a pale tablet must not be lost beside a vivid one
    return stack[:, : len(scene) // STRIDE * STRIDE, : scene.shape[1] // STRIDE * STRIDE]
