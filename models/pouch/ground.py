"""Accounts for all that lies between the pieces: it must be film, the film's print, shadow or glare."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from models.arrays import Floats, Indices, Mask, Polygon
from models.pouch.backdrop import NEIGHBOURS, WIDEST_LINE, Backdrop, Scene, binned, brightness_of, root
from models.pouch.colour import log_spectra
from models.pouch.regions import area
from models.pouch.segmentation import BORDER
from models.pouch.svms import Svms, largest_patch

RIM, SHADOW_REACH = 1, 8  # pixels around a piece: where its own edge may lie, and its shadow and tint
INK = 0.09  # the depth of a mark, in square roots of white, that ink and hair reach and a crease's shade does not
UNEVEN_LIGHT = 1.03  # in square roots: how much brighter than when empty the ground may be in places
GROUND_SVM = 0  # it knows the colours of the film, its print and its glare
STAIN_CELL = 2  # pixels
FAINTEST_STAIN = 0.04  # in log spectrum: the SVM is spared what differs less in every band from the empty rig
WIDEST_BAR = 1 / 18  # of the frame's short side
SCRAP = 15, 15  # pixels: about the largest scrap that can hide among letters
OUTLINE_MARGIN = 4  # pixels around what is found


@dataclass(frozen=True)
class Ground:
    """The limits of what teaching saw there."""

    fixed_depths: Floats
    """Height × width: how much of a mark's depth is the rig's own, as at the wall of a dish."""

    depths: Floats
    """Height × width: the deepest dark mark allowed, and infinity where the film is printed."""

    extents: Indices
    """Height × width × 2: the width and height that one mark of ink may have there, as a letter or a barcode has."""

    shadow_depth: Floats
    """The deepest dark mark allowed in a piece's shadow."""

    solid_pixels: Floats
    """How much of the print in one place may seem solid."""

    barcodes: Mask
    stain_cells: Floats
    """The largest patch that the ground's SVM may refuse."""

    clipped_pixels: Floats

    @cached_property
    def printed(self) -> Mask:
        return np.isinf(self.depths)

    def is_module(self, outline: Polygon) -> bool:
        """Whether a region is small and lies on a barcode, whose modules no network can tell from crumbs."""
        x, y = outline.mean(axis=0).astype(int)
        return bool(self.barcodes[y, x]) and area(outline) < (WIDEST_BAR * min(self.barcodes.shape)) ** 2

    def foreign(
        self, scene: Scene, cover: Floats, backdrop: Backdrop, svms: Svms, pieces: Sequence[Polygon]
    ) -> Iterator[tuple[float, Polygon]]:
        """The worst mark of each kind that is over its limit: how many times over, and its outline."""
        bare, beside = between(scene, pieces), between(scene, pieces, RIM)
        depths = mark_depths(scene, backdrop, beside, self.fixed_depths)
        solid = solid_ink(depths, cover, beside, self.barcodes)
        if (size := float(solid.max() / self.solid_pixels[0])) >= 1:
            yield size, _around(largest_patch((solid >= self.solid_pixels[0]).view(np.uint8)))
        depths *= np.where(bare, 1, INK / self.shadow_depth)
        excess = cv2.blur(depths, (2, 2)) / np.where(bare, self.depths, np.maximum(self.depths, INK))
        if (worst := float(excess.max())) >= 1:
            yield worst, _around(largest_patch((excess >= 1).view(np.uint8)))
        labels, boxes = ink_marks(depths)
        if len(boxes):
            x, y = (boxes[:, :2] + boxes[:, 2:] // 2).T
            ratios = (boxes[:, 2:] / self.extents[y, x]).max(axis=1)
            if ratios.max() >= 1:
                yield float(ratios.max()), _around((labels == 1 + ratios.argmax()).view(np.uint8))
        stain = stains(scene, backdrop, bare, svms)
        if (size := float(stain.sum() / self.stain_cells[0])) >= 1:
            yield size, _around(stain.repeat(STAIN_CELL, 0).repeat(STAIN_CELL, 1))


def between(scene: Scene, pieces: Iterable[Polygon], reach: int = SHADOW_REACH) -> Mask:
    """The pixels that lie so far from the pieces."""
    bare = np.pad(np.ones(np.subtract(scene.shape[:2], 2 * BORDER), np.uint8), BORDER)
    for piece in pieces:
        corners = cv2.approxPolyDP(piece, 0.5, closed=True).round().astype(np.int32)
        cv2.fillPoly(bare, [corners], 0)
        cv2.polylines(bare, [corners], True, 0, 2 * reach)
    return bare


def mark_depths(scene: Scene, backdrop: Backdrop, bare: Mask, fixed: Floats | float = 0) -> Floats:
    """How much darker each bare pixel is than those on all sides of it. The gap between two glints is no mark.

    Nor is a shadow: the pieces count as black, so that it only deepens towards them.
    """
    brightness = root(brightness_of(scene)) * bare
    around = np.minimum(cv2.morphologyEx(brightness, cv2.MORPH_CLOSE, WIDEST_LINE), backdrop.unmarked * UNEVEN_LIGHT)
    return np.asarray(np.maximum(around - brightness - fixed, 0) * bare)


def ink_marks(depths: Floats) -> tuple[Indices, Indices]:
    """Their labels from 1, and each one's left, top, width and height."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats((depths > INK).view(np.uint8))
    return labels, boxes[1:, : cv2.CC_STAT_AREA]


def solid_ink(depths: Floats, cover: Floats, bare: Mask, barcodes: Mask) -> Floats:
    """How many pixels of dark marks seem solid about each place. Foil among print has no outline, but many of those."""
    marked = cv2.dilate((depths > INK).view(np.uint8), WIDEST_LINE) > cv2.dilate(barcodes.view(np.uint8), WIDEST_LINE)
    return np.asarray(cv2.boxFilter(cover * marked * cv2.erode(bare, NEIGHBOURS), -1, SCRAP, normalize=False))


def tints(scene: Scene, backdrop: Backdrop, bare: Mask) -> tuple[Floats, Mask]:
    """How the log spectrum of each bare cell that has changed differs from the empty rig's, and which those are."""
    changes = log_spectra(binned(scene, STAIN_CELL)) - log_spectra(binned(backdrop.empty, STAIN_CELL))
    cells = brightness_of((np.abs(changes) > FAINTEST_STAIN).astype(np.float32)) > 0
    cells &= binned(bare * np.uint8(255), STAIN_CELL)[..., 0] == 255
    return changes[cells], cells


def stains(scene: Scene, backdrop: Backdrop, bare: Mask, svms: Svms) -> Mask:
    """The largest patch of cells that is made of nothing that the ground is."""
    changes, cells = tints(scene, backdrop, bare)
    refused = np.zeros(cells.shape, np.uint8)
    refused[cells] = svms.decide(changes + svms.centre, [GROUND_SVM])[0] < 0
    return largest_patch(refused)


def clipped(scene: Scene) -> Mask:
    """Where a band lies flat at its highest value. Noise allows that only where the sensor is full."""
    flat = np.zeros(scene.shape[:2], np.uint8)
    for band in cv2.split(scene):
        flat[cv2.erode((band == band.max()).view(np.uint8), NEIGHBOURS) > 0] = 1
    return flat


def _around(mask: Mask) -> Polygon:
    grown = cv2.dilate(mask, NEIGHBOURS, iterations=OUTLINE_MARGIN)
    return np.asarray(cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0][:, 0], np.float32)
