"""What is solid in a scene. A U-Net tells pieces of any kind from ground, shadow, glare and print."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Floats
from models.pouch.backdrop import WHOLE, Backdrop, Box, Scene, brightness_of, root
from models.pouch.runtime import Graph

GRAPH = "foreground.onnx"
COVER, OVERLAY, SEAMS = range(OUTPUTS := 3)
DETAIL = -4  # among the planes
STRIDE = 8  # the network's coarsest cell, in pixels
BORDER = 2  # pixels at the edge of the frame, where a glint cannot be seen to be thin


@dataclass(frozen=True)
class Segments:
    """Each is height × width, a chance from 0 to 1."""

    cover: Floats
    """That something solid lies there."""

    overlay: Floats
    """That the film's print or glare lies over a piece there."""

    seams: Floats
    """That one piece ends there, against another or on top of it."""


def segment(network: Graph, backdrop: Backdrop, scene: Scene) -> Segments:
    height, width = scene.shape[:2]
    padded = np.pad(planes(backdrop, scene), ((0, 0), (0, -height % STRIDE), (0, -width % STRIDE)))
    chances = np.zeros((OUTPUTS, height, width), np.float32)
    found = network(planes=padded[None])[0, :, BORDER : height - BORDER, BORDER : width - BORDER]
    chances[: len(found), BORDER:-BORDER, BORDER:-BORDER] = found
    return Segments(*chances)


def planes(backdrop: Backdrop, scene: Scene, box: Box = WHOLE) -> Floats:
    """What the network sees of a scene, or of a box cut from one: planes × height × width, each of about unit size.

    Colour says what is a tablet, but cameras blur it. The detail in brightness says where the tablet ends.
    """
    roots = root(scene)
    brightness = brightness_of(roots)
    stack = np.stack(
        [
            *np.moveaxis(backdrop.contrast(roots, box), 2, 0),
            100 * (brightness - cv2.blur(brightness, (5, 5))),
            40 * (brightness - backdrop.brightness[box]),
            10 * backdrop.structure[box],
            backdrop.variability[box] - 1,
        ]
    )
    scales = np.abs(stack)
    scales *= 4
    scales += 8
    stack /= np.sqrt(scales, out=scales)  # a pale tablet must not be lost beside a vivid one
    return stack
