"""Made-up pouches with exact masks: library tablets moved, cut and recoloured, under made-up print and glare."""

import string
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.pouch.arrays import Floats, Mask, Scene
from models.pouch.backdrop import DARK, Backdrop, brightness_of, root
from tools.teach.tablets.tracing import SMALLEST_TABLET, strengths

SHADOW_REACH = 9  # pixels
PIECES = 10
CUT, RECOLOURED, TINTED, IN_PLACE, ON_EDGE = 0.5, 0.2, 0.6, 0.15, 0.15  # how often, for a piece
PRINTED, CREASED, BLED = 0.2, 0.4, 0.4  # and for a collage
MOST_HIDDEN = 0.05
THINNEST = np.ones((4, 4), np.uint8)  # a thinner sliver would teach that a crease is a tablet
LEAST_CONTRAST = 5  # standard deviations; a made-up colour nearer the ground's would teach that ground is tablet


@dataclass(frozen=True)
class Cutout:
    """A tablet, and the shadow around it."""

    colours: Scene
    shadow: Floats
    cover: Floats
    centre: Floats
    contrast: float
    """Of its palest quarter, in standard deviations of the ground."""

    @classmethod
    def of(cls, backdrop: Backdrop, scene: Scene, mask: Mask) -> "Cutout":
        left, top, width, height = cv2.boundingRect(mask)
        left, top = max(0, left - SHADOW_REACH), max(0, top - SHADOW_REACH)
        box = np.s_[top : top + height + 2 * SHADOW_REACH, left : left + width + 2 * SHADOW_REACH]
        outside = cv2.distanceTransform(1 - mask[box], cv2.DIST_L2, 3)[..., None]
        change = (scene[box] + DARK) / (backdrop.empty[box] + DARK) - 1
        shadow = change * np.clip((SHADOW_REACH - outside) / 3, 0, 1)
        return cls(
            scene[box].copy(),
            shadow,
            mask[box].astype(np.float32),
            (left, top) + (np.array(outside.shape[1::-1]) - 1) / 2,
            float(np.quantile(strengths(backdrop, scene, mask), 0.25)),
        )


def collage(
    rng: np.random.Generator, backdrop: Backdrop, scene: Scene, mask: Mask, cutouts: Sequence[Cutout]
) -> tuple[Scene, Floats]:
    """The scene with more pieces in it, and how much of each pixel they cover."""
    scene, cover = scene.copy(), mask.astype(np.float32)
    for chosen, neighbour in rng.integers(len(cutouts), size=(PIECES, 2)):
        pose = _pose(rng, cutouts[chosen].centre, cutouts[neighbour].centre, np.array(mask.shape[::-1]))
        _paste(rng, backdrop, scene, cover, cutouts[chosen], *pose)
    if rng.random() < PRINTED:
        scene *= 1 - rng.uniform(0.3, 0.9) * (_print(rng, mask.shape) * cover)[..., None]
    if rng.random() < CREASED:
        scene += rng.uniform(0.1, 0.7) * _creases(rng, mask.shape)[..., None] * (1 - backdrop.empty).clip(0.1)
    if rng.random() < BLED:  # colour filters and JPEG keep less detail in hue than in brightness
        brightness = brightness_of(scene)[..., None]
        hue = cv2.GaussianBlur(scene - brightness, (0, 0), rng.uniform(0.5, 1.5)).reshape(scene.shape)
        scene = np.maximum(brightness + hue, 0)
    return scene, cover


def _paste(
    rng: np.random.Generator,
    backdrop: Backdrop,
    scene: Scene,
    cover: Floats,
    cutout: Cutout,
    place: Floats,
    turn: Floats,
) -> None:
    reach = max(cutout.cover.shape) * 0.55 + 4
    (left, top), (right, bottom) = np.maximum(place - reach, 0).astype(int), (place + reach + 1).astype(int)
    box = np.s_[top:bottom, left:right]
    height, width = cover[box].shape
    middle = (np.array(cutout.cover.shape[::-1]) - 1) / 2
    move = np.column_stack([turn, place - (left, top) - turn @ middle])

    def moved(image: Floats) -> Floats:
        return cv2.warpAffine(image, move, (width, height)).reshape(height, width, -1)

    inside = moved(cutout.cover)
    if (body := inside[..., 0] > 0.5).sum() < SMALLEST_TABLET:
        return
    kept = np.ones_like(inside)
    if rng.random() < CUT:
        angle = rng.uniform(0, 2 * np.pi)
        along = np.arange(width) * np.cos(angle) + np.arange(height)[:, None] * np.sin(angle)
        edge = np.sort(along[body])[int(rng.uniform(0.25, 0.6) * body.sum())]
        kept[..., 0] = np.clip(edge - along + 0.5, 0, 1)
    inside *= kept
    if (inside[..., 0] * cover[box]).sum() > MOST_HIDDEN * inside.sum() or cv2.erode(inside, THINNEST).max() < 0.5:
        return
    colours, shadow = moved(cutout.colours), moved(cutout.shadow) * kept
    colour = colours[body].mean(axis=0)
    if rng.random() < RECOLOURED:
        usual, colour = colour, _any_colour(rng, len(colour))
        contrast = root(colour) @ backdrop.whitening - backdrop.ground[box][body].mean(axis=0)
        if np.linalg.norm(contrast) < LEAST_CONTRAST:
            return
        colours = (colours + DARK) * ((colour + DARK) / (usual + DARK)) - DARK
        shadow = np.minimum(brightness_of(shadow), 0)[..., None]
    if rng.random() < TINTED:
        shadow = shadow + _tint(rng, inside, colour, backdrop.empty[box][body].mean(axis=0), backdrop.unrest[box])
    shaded = (scene[box] + DARK) * (1 + shadow * (1 - cover[box][..., None])) - DARK
    scene[box] = np.maximum(shaded + inside * (colours - shaded), 0)
    cover[box] = np.maximum(cover[box], inside[..., 0])


def _pose(rng: np.random.Generator, own: Floats, usual: Floats, frame: Floats) -> tuple[Floats, Floats]:
    """Where a cutout goes, and the matrix that turns, shrinks and narrows it."""
    if rng.random() < IN_PLACE:  # only there does its light match the ground's exactly
        return own + rng.normal(0, 1, 2), np.eye(2)
    place = usual + rng.normal(0, 0.06, 2) * frame if rng.random() < 0.8 else rng.random(2) * frame
    scale = np.diag([1, rng.uniform(0.4, 0.7) if rng.random() < ON_EDGE else 1]) * min(rng.uniform(0.55, 1.5), 1.05)
    first, second = (cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1)[:, :2] for _ in range(2))
    return np.clip(place, 0, frame - 1), first @ scale @ second


def _any_colour(rng: np.random.Generator, bands: int) -> Floats:
    hue = np.exp(rng.normal(0, rng.uniform(0, 0.6), bands)).clip(max=1.3)
    return np.asarray(rng.uniform(0.25, 1) ** 2 * hue, np.float32)


def _tint(rng: np.random.Generator, inside: Floats, colour: Floats, ground: Floats, unrest: Floats) -> Floats:
    """A tablet's soft shadow and the colour that it throws on the ground, most of all on a shiny wall or seam."""
    shift = np.column_stack([np.eye(2), rng.normal(0, 4, 2)])
    glow = cv2.GaussianBlur(cv2.warpAffine(inside, shift, inside.shape[1::-1]), (0, 0), rng.uniform(1, 3))
    glow = glow * np.minimum(unrest, 3) ** rng.uniform(0, 0.8)
    hue = np.log((colour + DARK) / (ground + DARK))
    depth = rng.uniform(0, 0.95) ** 3  # mostly faint; a tablet on edge casts a deep one, lit only by its own colour
    change = rng.uniform(0, 0.25 + depth / 2) * (hue - hue.mean()).clip(-1, 1) - depth
    return np.asarray(np.expm1(glow[..., None] * change), np.float32)


def _print(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    ink = np.zeros(shape, np.uint8)
    for _ in range(5):
        text = "".join(rng.choice(list(string.ascii_letters + string.digits + "    "), 20))
        corner = int(rng.integers(shape[1] // 2)), int(rng.integers(shape[0]))
        cv2.putText(ink, text, corner, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.3, 0.55), 255, 1, cv2.LINE_AA)
    return cv2.GaussianBlur(ink.astype(np.float32) / 255, (3, 3), rng.uniform(0.3, 0.7))


def _creases(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    glare = np.zeros(shape, np.float32)
    for _ in range(10):
        start = rng.random(2) * shape[::-1]
        ends = np.array([start, start + rng.normal(0, 30, 2)], np.int32)
        cv2.polylines(glare, [ends], False, rng.uniform(0.4, 1))
    return cv2.GaussianBlur(glare, (0, 0), rng.uniform(0.5, 1))
