"""Pieces for collages: the library's tablets cut out with their shadows, and made-up tablets and crumbs."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from models.arrays import Floats, Polygon
from models.pouch.backdrop import DARK, Backdrop, Scene, brightness_of
from models.pouch.regions import filled
from tools.teach.pouch.tracing import Traced

SHADOW_REACH = 9  # pixels
CORNERS = 32  # of a made-up outline
TWO_TONED, BANDED, IMPRINTED, GLOSSY = 0.6, 0.15, 0.6, 0.2  # how often, for a made-up tablet that is long enough
CRINKLED = 0.3  # of crumbs: foil, whose facets mirror the lamps or the dark
IMPRINT_DEPTHS = (0.04, 0.1, 0.2, 0.5, 0.85)  # from a shallow deboss to black ink


@dataclass(frozen=True)
class Sprite:
    colours: Scene
    outline: Polygon
    """About the middle of `colours`."""

    shadow: Floats | None = None
    """How it changes the ground around it, as a share. None for a piece that is made up."""

    @cached_property
    def colour(self) -> Floats:
        """Of a pale place halfway to its rim: for a two-toned capsule, one of its two colours."""
        columns, rows = (0.5 * self.outline + (np.array(self.colours.shape[1::-1]) - 1) / 2).round().astype(int).T
        spectra = self.colours[rows, columns]
        return np.asarray(spectra[np.argsort(brightness_of(spectra))[2 * len(spectra) // 3]])

    def recoloured(self, colour: Floats) -> "Sprite":
        colours = (self.colours + DARK) * ((colour + DARK) / (self.colour + DARK)) - DARK
        shadow = None if self.shadow is None else np.minimum(brightness_of(self.shadow), 0)[..., None]
        return replace(self, colours=colours, shadow=shadow)


def cut_out(backdrop: Backdrop, traced: Traced) -> Sprite:
    left, top, width, height = cv2.boundingRect(traced.outline)
    rows = np.arange(top - SHADOW_REACH, top + height + SHADOW_REACH).clip(0, len(traced.scene) - 1)
    columns = np.arange(left - SHADOW_REACH, left + width + SHADOW_REACH).clip(0, traced.scene.shape[1] - 1)
    colours, ground = (image[rows[:, None], columns].astype(np.float32) for image in (traced.scene, backdrop.empty))
    outline = traced.outline - np.array([left - SHADOW_REACH, top - SHADOW_REACH], np.float32)
    outside = cv2.distanceTransform(1 - filled(outline, colours.shape), cv2.DIST_L2, 3)[..., None]
    shadow = ((colours + DARK) / (ground + DARK) - 1) * np.clip((SHADOW_REACH - outside) / 3, 0, 1)
    return Sprite(colours, outline - (np.array(colours.shape[1::-1], np.float32) - 1) / 2, shadow)


def made_up_tablet(rng: np.random.Generator, width: float, colour: Floats, other: Floats) -> Sprite:
    """Round, oblong or a rounded polygon, domed, and sometimes two-toned, imprinted or glossy."""
    length = width * rng.choice([1, rng.uniform(1.3, 2.3), rng.uniform(2.3, 3.1)])
    width, length = np.multiply((width, length), (width / length) ** 0.2)
    angles = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
    power = 2 if length == width else rng.uniform(2, 4.5)
    radii = (np.abs(np.cos(angles)) ** power + np.abs(np.sin(angles)) ** power) ** (-1 / power)
    if length == width and rng.random() < 0.2:
        radii = 1 + 0.8 / (sides := rng.integers(3, 7)) ** 2 * np.cos(sides * angles)
    outline = np.column_stack([length * np.cos(angles), width * np.sin(angles)]) * radii[:, None] / 2
    x, y = (
        np.linspace(-1.2, 1.2, round(1.2 * side) + 3, dtype=np.float32) * (1 + 2 / side) for side in (length, width)
    )
    reach = np.minimum((x**2 + y[:, None] ** 2) / 1.2, 1)
    shade = 1 - rng.uniform(-0.03, 0.35) * reach ** rng.uniform(1, 4) + rng.normal(0, 0.03) * y[:, None]
    if rng.random() < IMPRINTED:
        strokes = np.zeros(shade.shape, np.uint8)
        for place in (rng.uniform((0.15, 0.4), (0.6, 0.75), (rng.integers(1, 4), 2)) * shade.shape[::-1]).astype(int):
            text = "".join(map(chr, rng.integers(ord("0"), ord("Z"), rng.integers(1, 5))))
            cv2.putText(
                strokes,
                text,
                place.tolist(),
                cv2.FONT_HERSHEY_DUPLEX,
                width / rng.uniform(60, 130),
                255,
                1,
                cv2.LINE_AA,
            )
        strokes[:, len(x) // 2] = 255 * rng.integers(2)  # a score line
        shade *= 1 - rng.choice(IMPRINT_DEPTHS) / 255 * strokes
    colours = shade[..., None] * colour
    if length > 2 * width and rng.random() < TWO_TONED:
        colours[:, : len(x) // 2] = shade[:, : len(x) // 2, None] * other
    if length > 2 * width and rng.random() < BANDED:
        bands = np.abs(np.abs(x) - rng.uniform(0.2, 0.6)) < rng.uniform(0.05, 0.18)
        colours[:, bands] = shade[:, bands, None] * other
    if rng.random() < GLOSSY:
        colours += (
            rng.uniform(0.1, 0.5) * np.exp(-(((y[:, None] - rng.uniform(-0.6, 0.6)) / 0.12) ** 2) - x**4)[..., None]
        )
    return Sprite(colours.astype(np.float32), outline.astype(np.float32))


def crumb(rng: np.random.Generator, width: float, colour: Floats) -> Sprite:
    """A fragment of a tablet, or a scrap of foil or packing."""
    angles = np.sort(rng.uniform(0, 1, 6) + np.arange(6)) * np.pi / 3
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.45, 0.7, (6, 1)) * width
    side = round(1.4 * width) + 3
    facets = round(side * rng.uniform(0.3, 0.8))
    roughness = rng.uniform(0, 0.06)
    if rng.random() < CRINKLED:
        colour, roughness = np.full_like(colour, rng.uniform(0.3, 0.9)), rng.uniform(0.15, 0.6)
    grain = cv2.resize(rng.normal(1, roughness, (facets, facets)), (side, side), interpolation=cv2.INTER_CUBIC)
    return Sprite((grain.clip(0.1)[..., None] * colour).astype(np.float32), outline.astype(np.float32))


def any_colour(rng: np.random.Generator, bands: int) -> Floats:
    hue = np.exp(rng.normal(0, rng.uniform(0, 0.6), bands)).clip(max=1.3)
    return np.asarray(rng.uniform(0.2, 1) ** 2 * hue, np.float32)
