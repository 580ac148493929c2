"""Made-up pouches with exact masks: library tablets moved, cut and recoloured, under made-up print and glare."""

import string
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.pouch.arrays import Floats, Mask, Scene
from models.pouch.backdrop import DARK, Backdrop, root

SHADOW_REACH = 5  # pixels
PIECES = 7
CUT, RECOLOURED, PRINTED, CREASED = 0.5, 0.25, 0.3, 0.3  # how often
LEAST_CONTRAST = 5  # standard deviations; a made-up colour nearer the ground's would teach that ground is tablet


@dataclass(frozen=True)
class Cutout:
    """A tablet, and the shadow around it."""

    colours: Scene
    shadow: Floats
    cover: Floats
    centre: Floats

    @classmethod
    def of(cls, backdrop: Backdrop, scene: Scene, mask: Mask) -> "Cutout":
        left, top, width, height = cv2.boundingRect(mask)
        left, top = max(0, left - SHADOW_REACH), max(0, top - SHADOW_REACH)
        box = np.s_[top : top + height + 2 * SHADOW_REACH, left : left + width + 2 * SHADOW_REACH]
        outside = cv2.distanceTransform(1 - mask[box], cv2.DIST_L2, 3)[..., None]
        change = (scene[box] + DARK) / (backdrop.empty[box] + DARK) - 1
        shadow = change * np.clip((SHADOW_REACH - outside) / 3, 0, 1)
        return cls(scene[box].copy(), shadow, mask[box].astype(np.float32), np.argwhere(mask).mean(axis=0)[::-1])


def collage(
    rng: np.random.Generator, backdrop: Backdrop, scene: Scene, mask: Mask, cutouts: Sequence[Cutout]
) -> tuple[Scene, Floats]:
    """The scene with more pieces in it, and how much of each pixel they cover."""
    scene, cover = scene.copy(), mask.astype(np.float32)
    frame = np.array(scene.shape[1::-1])
    for _ in range(PIECES):
        usual = cutouts[rng.integers(len(cutouts))].centre + rng.normal(0, 0.05, 2) * frame
        place = usual if rng.random() < 0.8 else rng.random(2) * frame
        _paste(rng, backdrop, scene, cover, cutouts[rng.integers(len(cutouts))], np.clip(place, 0, frame - 1))
    if rng.random() < PRINTED:
        scene *= 1 - rng.uniform(0.3, 0.9) * _print(rng, mask.shape)[..., None]
    if rng.random() < CREASED:
        scene += rng.uniform(0.1, 0.5) * _creases(rng, mask.shape)[..., None]
    return scene, cover


def _paste(
    rng: np.random.Generator, backdrop: Backdrop, scene: Scene, cover: Floats, cutout: Cutout, place: Floats
) -> None:
    reach = max(cutout.cover.shape) * 0.6
    (left, top), (right, bottom) = np.maximum(place - reach, 0).astype(int), (place + reach + 1).astype(int)
    box = np.s_[top:bottom, left:right]
    height, width = cover[box].shape
    middle = (np.array(cutout.cover.shape[::-1]) - 1) / 2
    move = cv2.getRotationMatrix2D(middle.tolist(), rng.uniform(0, 360), rng.uniform(0.75, 1.1))
    move[:, 2] += place - (left, top) - middle

    def moved(image: Floats) -> Floats:
        planes = [cv2.warpAffine(plane, move, (width, height)) for plane in cv2.split(image)]
        return np.dstack(planes)

    colours, shadow, inside = moved(cutout.colours), moved(cutout.shadow), moved(cutout.cover)
    if (body := inside[..., 0] > 0.5).sum() < 8:
        return
    if rng.random() < CUT:
        turn = rng.uniform(0, 2 * np.pi)
        along = np.arange(width) * np.cos(turn) + np.arange(height)[:, None] * np.sin(turn)
        kept = np.clip(np.quantile(along[body], rng.uniform(0.25, 0.6)) - along + 0.5, 0, 1)[..., None]
        shadow, inside = shadow * kept, inside * kept
    if (inside[..., 0] * cover[box]).sum() > 0.05 * inside.sum():
        return
    if rng.random() < RECOLOURED:
        usual = colours[body].mean(axis=0)
        colour = rng.uniform(0.05, 1) * np.exp(rng.normal(0, rng.uniform(0, 0.6), len(usual))).clip(max=1.3)
        contrast = root(colour) @ backdrop.whitening - backdrop.ground[box][body]
        if np.median(np.linalg.norm(contrast, axis=1)) < LEAST_CONTRAST:
            return
        ground = backdrop.empty[box]
        colours = (colours + DARK) * (colour + DARK) / (usual + DARK) - DARK
        shadow = np.minimum(shadow.mean(axis=2, keepdims=True), 0) * np.ones_like(ground)
    shaded = (scene[box] + DARK) * (1 + shadow * (1 - cover[box][..., None])) - DARK
    scene[box] = np.maximum(shaded + inside * (colours - shaded), 0)
    cover[box] = np.maximum(cover[box], inside[..., 0])


def _print(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    ink = np.zeros(shape, np.uint8)
    for _ in range(5):
        text = "".join(rng.choice(list(string.ascii_letters + string.digits + "    "), 20))
        corner = int(rng.integers(shape[1] // 2)), int(rng.integers(shape[0]))
        cv2.putText(ink, text, corner, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.3, 0.55), 255, 1, cv2.LINE_AA)
    return cv2.GaussianBlur(ink.astype(np.float32) / 255, (3, 3), rng.uniform(0.3, 0.7))


def _creases(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    glare = np.zeros(shape, np.float32)
    for _ in range(8):
        start = rng.random(2) * shape[::-1]
        ends = np.array([start, start + rng.normal(0, 30, 2)], np.int32)
        cv2.polylines(glare, [ends], False, rng.uniform(0.4, 1))
    return cv2.GaussianBlur(glare, (0, 0), rng.uniform(0.5, 1))
