"""What is measured of a capture, and of each piece in it, before anything is known of what it is."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from models.arrays import Floats, Mask, Polygon
from models.face.outline import Shape, shape_of, sizes
from models.face.relief import Relief, relief_of
from models.pouch.backdrop import Backdrop, Box, Scene, binned, reduction
from models.pouch.colour import body, clean_spectra, cleft, colour_of, log_spectra, sample, tones_of
from models.pouch.creases import with_creases
from models.pouch.necks import SEAM
from models.pouch.regions import Region, area
from models.pouch.runtime import Graph
from models.pouch.segmentation import Segments, segment
from models.pouch.slant import Slant
from models.pouch.svms import VOTING_PIXELS
from models.verdict import Capture

HUE_STRIDE = 6  # among the voters
AROUND = 2 * np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)], np.float32)  # pixels from an outline
MARGIN = 3  # pixels of a scene around a piece, for the relief's resampling


@dataclass(frozen=True)
class Grain:
    coarsest: Floats
    """On this rig, a face that seems rougher than this is filled by its imprint."""

    fineness: Floats
    """Below 1, cells are coarser than usual, and real faces differ less, in about that proportion."""


@dataclass(frozen=True)
class Frame:
    capture: Capture
    scene: Scene
    empty: Scene
    counts_to_brightness: Floats
    """For each band: turns the capture's counts into the mean of the scene's bands."""

    light: Floats
    """In each band, where teaching had 1."""

    segments: Segments

    @classmethod
    def of(cls, capture: Capture, backdrop: Backdrop, network: Graph) -> "Frame":
        scene, light = backdrop.level(capture)
        gains = 1 / (backdrop.white * light * len(light))
        found = segment(network, backdrop, scene)
        if backdrop.creased:
            found = replace(found, overlay=with_creases(scene, backdrop, found.cover, found.overlay))
        return cls(capture, scene, backdrop.empty, gains, light, found)


@dataclass(frozen=True)
class Piece:
    outline: Polygon
    """In the scene."""

    to_cells: Floats
    shape: Shape
    notch: float
    """The area that its dents take from its convex hull, over that hull's width, in cells."""

    contact: float
    """The length along which other pieces touch it, in cells."""

    seamless: float
    """The part of that length where no seam shows, as when a guess has cut one tablet in two."""

    veiled: float
    """The share of its outline that lies under print or glare."""

    box: Box
    spectra: Floats
    """The log spectra of that box."""

    ground: Floats
    """The log spectrum of the empty rig there."""

    body: Mask
    inside: Mask
    """The pixels of its body that print and glare leave bare."""

    @classmethod
    def of(cls, frame: Frame, slant: Slant, region: Region) -> "Piece":
        to_cells = slant.at(region.outline.mean(axis=0))
        outline = region.restored() @ to_cells.T
        box, *masks = body(region.outline, frame.segments.overlay)
        contact = region.contact * _scale(to_cells)
        spectra = log_spectra(frame.scene[box])
        ground = log_spectra(frame.empty[box][::4, ::4].mean(axis=(0, 1)))
        veiled = float(cv2.remap(frame.segments.overlay, region.outline[None], None, cv2.INTER_NEAREST).mean())
        seamless = contact and contact * (1 - _seam_share(frame.segments, region))
        shape, notch = shape_of(outline), _concavity(outline)
        return cls(region.outline, to_cells, shape, notch, contact, seamless, veiled, box, spectra, ground, *masks)

    @cached_property
    def sizes(self) -> Floats:
        return sizes(self.shape.harmonics)

    @property
    def area(self) -> float:
        """In cells, without what is restored where a neighbour touches it."""
        return area(self.outline) * _scale(self.to_cells) ** 2

    @cached_property
    def clean_spectra(self) -> Floats:
        return clean_spectra(self.spectra, self.body, self.inside)

    @cached_property
    def voters(self) -> Floats:
        return sample(self.clean_spectra, VOTING_PIXELS)

    @cached_property
    def tones(self) -> Floats:
        return tones_of(self.clean_spectra)

    @property
    def colour(self) -> Floats:
        return colour_of(self.tones)

    @cached_property
    def cleft(self) -> float:
        return cleft(self.spectra, self.inside, self.body, self.voters[HUE_STRIDE // 2 :: HUE_STRIDE], self.ground)

    def relief(self, frame: Frame, grain: Grain) -> Relief:
        """From the capture's own pixels, binned only where several fall in one cell."""
        per_pixel = reduction(*frame.capture.shape[:2])
        side = max(1, int(per_pixel / _scale(self.to_cells)))
        left, top = (np.floor(self.outline.min(axis=0)).astype(int) - MARGIN).clip(0)
        right, bottom = np.ceil(self.outline.max(axis=0)).astype(int) + MARGIN + 1
        counts = binned(frame.capture[top * per_pixel : bottom * per_pixel, left * per_pixel : right * per_pixel], side)
        brightness = counts.reshape(-1, counts.shape[2]).astype(np.float32) @ frame.counts_to_brightness
        brightness = brightness.reshape(counts.shape[:2])
        hidden = cv2.resize(frame.segments.overlay[top:bottom, left:right], brightness.shape[::-1])
        zoom = np.float32(per_pixel / side)
        origin = np.array([left, top], np.float32) - 0.5 + 0.5 / zoom
        relief = relief_of(
            brightness,
            (self.outline - origin) * zoom,
            self.to_cells / zoom,
            (4 * hidden - 1.3).clip(0, 1),
            float(grain.coarsest[0]),
        )
        return replace(relief, corner=relief.corner + self.to_cells @ origin)


def _seam_share(segments: Segments, region: Region) -> float:
    near = region.outline[region.touching][:, None] + AROUND
    return float((cv2.remap(segments.seams, near, None, cv2.INTER_NEAREST).max(axis=1) > SEAM).mean())


def _concavity(outline: Polygon) -> float:
    hull = area(cv2.convexHull(outline))
    return (hull - area(outline)) / math.sqrt(max(hull, 1))


def _scale(to_cells: Floats) -> float:
    return float(np.sqrt(to_cells[0, 0] * to_cells[1, 1] - to_cells[0, 1] * to_cells[1, 0]))
