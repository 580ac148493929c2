"""Learns what the ground shows by itself: where it is printed, in how large letters, and what other marks it has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Floats, Mask, Polygon
from models.pouch.backdrop import NEIGHBOURS, Backdrop, Scene
from models.pouch.ground import (
    INK,
    RIM,
    SHADOW_REACH,
    Ground,
    between,
    clipped,
    ink_marks,
    mark_depths,
    solid_ink,
    stains,
    tints,
)
from models.pouch.svms import Svms
from tools.teach.sources import spread_over

PRINT_REACH = 0.04  # of the frame's long side: how far print may lie from where teaching saw any
EXTENT_REACH = 0.06  # and how far away a mark's size vouches for another's
HEADROOM = 1.3  # over the worst mark of each kind that teaching saw
SHALLOWEST = 0.027  # in square roots of white
SMALLEST_STAIN, FEWEST_SOLID, FEWEST_CLIPPED = 5, 5, 30  # cells, pixels and pixels
CLEAN_SHARE = 0.995  # of the library: the rest may show dirt, or a tablet's reflection
SMALLEST_BARCODE = 0.09  # of the frame's short side: no letter is both so wide and so high
FIXED_SAMPLES = 30
TINTS = 150  # the pixels that the ground's SVM learns from


@dataclass(frozen=True)
class Sample:
    item: str
    scene: Scene
    cover: Floats
    tablet: Polygon | None


def usual_tints(samples: Sequence[Sample], backdrop: Backdrop, whitening: Floats) -> Floats:
    """Changes of the ground in standard coordinates, chosen by farthest point, so that the rare ones are among them."""
    rng, extremes = np.random.default_rng(0), []
    for scene, bare in _scenes(samples):
        changes = tints(scene, backdrop, bare)[0] @ whitening
        chances = np.linalg.norm(changes, axis=1) ** 2 + 1e-6
        extremes.append(rng.choice(changes, TINTS, p=chances / chances.sum()) if len(changes) else changes)
    pool = np.concatenate([np.zeros((1, len(whitening))), *extremes])
    chosen, distances = [], np.full(len(pool), np.inf)
    for _ in range(TINTS):
        chosen.append(pool[distances.argmax()])
        distances = np.minimum(distances, np.linalg.norm(pool - chosen[-1], axis=1))
    return np.array(chosen)


def teach_ground(samples: Sequence[Sample], backdrop: Backdrop, svms: Svms) -> Ground:
    shape, fixed = backdrop.variability.shape, _fixed_depths(samples, backdrop)
    deepest, squares, counts = (np.zeros(shape, np.float32) for _ in range(3))
    inked, extents, stain_sizes, most_clipped = np.zeros(shape, np.uint8), np.zeros((*shape, 2), np.int16), [], 0
    for scene, bare in _scenes(samples):
        depths = mark_depths(scene, backdrop, bare, fixed)
        inked[depths > INK] = 1
        for left, top, width, height in ink_marks(depths)[1]:
            box = extents[top : top + height, left : left + width]
            np.maximum(box, np.array([width, height], np.int16), out=box)
        depths = cv2.blur(depths, (2, 2))
        deepest, squares, counts = np.maximum(deepest, depths), squares + depths**2, counts + bare
        stain_sizes.append(stains(scene, backdrop, bare, svms).sum())
        most_clipped = max(most_clipped, int((clipped(scene) & bare).sum()))
    printed = _spread(inked, PRINT_REACH) > 0
    others = np.sqrt((squares - deepest**2).clip(0) / (counts - 1).clip(1))  # or a crease would excuse only itself
    usual = cv2.blur(cv2.dilate(others, NEIGHBOURS), (3, 3))
    usual += np.median(usual) + 1e-4
    limits = np.clip(HEADROOM * (deepest / usual)[~printed].max(initial=0) * usual, SHALLOWEST, INK)
    barcodes, deepest_shadow, solids = extents.min(axis=2) > SMALLEST_BARCODE * min(shape), 0.0, []
    for sample, (scene, beside) in zip(samples, _scenes(samples, RIM), strict=True):
        depths = mark_depths(scene, backdrop, beside, fixed)
        deepest_shadow = max(deepest_shadow, cv2.blur(depths, (2, 2))[~printed].max(initial=0))
        solids.append(solid_ink(depths, sample.cover.astype(np.float32), beside, barcodes).max())
    return Ground(
        fixed,
        np.where(printed, np.inf, limits).astype(np.float32),
        (HEADROOM * _spread(extents, EXTENT_REACH) + 2).astype(np.int16),
        np.array([max(INK, HEADROOM * deepest_shadow)], np.float32),
        np.array([HEADROOM * np.quantile(solids, CLEAN_SHARE) + FEWEST_SOLID]),
        barcodes,
        np.array([HEADROOM * np.quantile(stain_sizes, CLEAN_SHARE) + SMALLEST_STAIN]),
        np.array([HEADROOM * most_clipped + FEWEST_CLIPPED]),
    )


def _fixed_depths(samples: Sequence[Sample], backdrop: Backdrop) -> Floats:
    """Twice the depth that every scene has about each place, which covers how the rig's own marks vary."""
    scenes = _scenes(spread_over(samples, FIXED_SAMPLES))
    least = np.min(
        [
            cv2.dilate(np.where(bare, mark_depths(scene, backdrop, bare), 1).astype(np.float32), NEIGHBOURS)
            for scene, bare in scenes
        ],
        axis=0,
    )
    return np.asarray(2 * cv2.dilate(least, NEIGHBOURS))


def _scenes(samples: Sequence[Sample], reach: int = SHADOW_REACH) -> Iterator[tuple[Scene, Mask]]:
    for each in samples:
        yield each.scene.astype(np.float32), between(each.scene, [] if each.tablet is None else [each.tablet], reach)


def _spread(image: Floats, reach: float) -> Floats:
    return cv2.dilate(image, np.ones((2 * round(reach * max(image.shape)) + 1,) * 2, np.uint8))
