"""First outlines of the library's tablets, from nothing but the knowledge that each capture holds one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import cv2
import numpy as np

from models.pouch.arrays import Floats, Mask, Polygon, Scene
from models.pouch.backdrop import Backdrop, brightness_of, root, shrink
from models.pouch.silhouette import AREA, ASYMMETRY, ELONGATION, area, filled, shape_of
from models.verdict import Capture
from tools.teach.tablets.contour import sharpness, snapped

MOST_AXES = 4  # a tablet that differs from the ground at all differs along the four strongest
SHADOW = 0.06  # standard deviation of the ground's square-rooted brightness, beside a tablet
LEAST_NOISE = 0.002  # in square roots of white: about what 8 bits resolve
STANDS_OUT = 3.5  # standard deviations
BLEED = 0.25  # of a vivid pixel's contrast, which may spill onto the ground near it
TAIL = 0.4  # of a tablet's width
SMALLEST_TABLET = 20  # pixels of a scene


def measure_backdrop(empties: Sequence[Capture], captures: Sequence[Capture]) -> Backdrop:
    """The ground's look comes from the empty captures, and how it varies also from around the library's tablets."""
    bands = empties[0].shape[2]
    brightest = [cv2.blur(shrink(each).astype(np.float32), (5, 5)).reshape(-1, bands).max(0) for each in captures]
    white = np.maximum(np.quantile(brightest, 0.9, axis=0), 1).astype(np.float32)
    empty = np.median([shrink(each) for each in empties], axis=0).astype(np.float32) / white
    backdrop = Backdrop(white, empty, np.eye(bands, dtype=np.float32), np.ones(empty.shape[:2], np.float32))
    backdrop = replace(backdrop, empty=np.median([backdrop.level(each)[0] for each in empties], axis=0))
    changes = [backdrop.contrast(root(backdrop.level(each)[0])) for each in (*captures, *empties)]
    pixels = np.concatenate([change[::4, ::4].reshape(-1, bands) for change in changes])
    whitening = _whitening(pixels, root(backdrop.empty).mean(axis=(0, 1)))
    strengths = np.array([cv2.blur(np.linalg.norm(change @ whitening, axis=2), (3, 3)) for change in changes])
    # Tablets may have been laid in one place every time, so the library alone cannot make that place restless.
    unrest = np.minimum(np.quantile(strengths, 0.75, axis=0), 4 * strengths[len(captures) :].max(axis=0))
    unrest = cv2.blur(cv2.dilate(unrest, np.ones((3, 3))), (5, 5)) / max(1, np.median(unrest))
    return replace(backdrop, whitening=whitening, unrest=np.maximum(unrest, 1).astype(np.float32))


def _whitening(changes: Floats, ground: Floats) -> Floats:
    floor = LEAST_NOISE**2 * np.eye(len(ground))
    covariance = changes.T @ changes / len(changes) + floor
    for _ in range(8):  # each round leaves out more of the tablets
        distances = ((changes @ np.linalg.inv(covariance)) * changes).sum(axis=1)
        bare = changes[distances < (np.sqrt(len(ground)) + 3) ** 2]
        covariance = bare.T @ bare / len(bare) + floor
    whitening = np.linalg.inv(np.linalg.cholesky(covariance + SHADOW**2 * np.outer(ground, ground))).T
    whitened = changes @ whitening
    whitened /= np.maximum(np.linalg.norm(whitened, axis=1, keepdims=True), 10)  # pale tablets count as much as vivid
    strongest = np.linalg.eigh(whitened.T @ whitened)[1][:, ::-1][:, :MOST_AXES]
    return np.asarray(whitening @ strongest, np.float32)


@dataclass(frozen=True)
class Traced:
    item: str
    scene: Scene
    outline: Polygon

    @cached_property
    def mask(self) -> Mask:
        return filled(self.outline, self.scene.shape)


def trace(backdrop: Backdrop, scene: Scene) -> Polygon | None:
    """The tablet in a scene, or None where nothing stands out."""
    contrast = cv2.medianBlur(backdrop.contrast(root(scene)), 5).reshape(*scene.shape[:2], -1)
    strength = np.sqrt(brightness_of(contrast**2) * contrast.shape[2])
    prominence = cv2.GaussianBlur(cv2.erode(strength / backdrop.unrest, _square(3)), (0, 0), 2)
    _, peak, _, (x, y) = cv2.minMaxLoc(prominence)
    if peak < STANDS_OUT / 2:
        return None
    least = min(STANDS_OUT, 0.5 * float(strength[y, x])) * np.sqrt(backdrop.unrest)
    evidence = np.maximum(2 * (strength / least - 1), -1)
    evidence[(evidence > 0) & (strength < BLEED * cv2.dilate(strength, _square(7)))] = 0
    rough = cv2.morphologyEx((evidence > 0).view(np.uint8), cv2.MORPH_OPEN, _square(3))
    return retrace(backdrop, scene, cv2.morphologyEx(rough, cv2.MORPH_CLOSE, _square(5)), evidence, prominence**2)


def retrace(backdrop: Backdrop, scene: Scene, rough: Mask, evidence: Floats, worth: Floats) -> Polygon | None:
    """The region of `rough` that is worth most, moved onto the edges near it. `evidence` is negative for ground."""
    count, labels = cv2.connectedComponents(rough)
    if count == 1:
        return None
    region = (labels == 1 + np.bincount(labels[rough > 0], worth[rough > 0])[1:].argmax()).view(np.uint8)
    depth = cv2.distanceTransform(region, cv2.DIST_L2, 3)
    core = (depth > TAIL * depth.max()).view(np.uint8)  # without a crease or a reflection that hangs on it
    region &= cv2.distanceTransform(1 - core, cv2.DIST_L2, 3) <= TAIL * depth.max() + 1
    hull = cv2.convexHull(cv2.findNonZero(region)).reshape(-1, 2).astype(np.float32)
    if area(hull) < SMALLEST_TABLET:
        return None
    surely = cv2.erode(filled(hull, region.shape), _square(7))
    evidence = np.where(surely, 1, np.minimum(evidence / backdrop.unrest**2, 1)).astype(np.float32)
    outline = snapped(hull, brightness_of(root(scene)), backdrop.brightness, evidence)
    if area(outline) < SMALLEST_TABLET:
        return None
    palest, strongest = np.quantile(strengths(backdrop, scene, filled(outline, region.shape)), [0.15, 0.85])
    return outline if palest > min(STANDS_OUT, strongest / 12) else None  # or it encloses bare ground


def strengths(backdrop: Backdrop, scene: Scene, mask: Mask) -> Floats:
    """How far each pixel in the mask is from the ground, in its standard deviations."""
    contrast = root(scene[mask > 0]) @ backdrop.whitening - backdrop.ground[mask > 0]
    return np.asarray(np.linalg.norm(contrast, axis=1))


def credible(tracings: Sequence[Traced]) -> list[Traced]:
    """Without those that, beside the same item's others, have taken in a shadow or a reflection, or lost an end."""
    kept = []
    for _, group in groupby(tracings, key=lambda traced: traced.item):
        peers = list(group)
        shapes = np.array([shape_of(each.outline) for each in peers])
        areas, asymmetries = shapes[:, AREA], shapes[:, ASYMMETRY]
        lengths = (areas + shapes[:, ELONGATION]) / 2
        sharpnesses = np.log([sharpness(each.outline, brightness_of(root(each.scene))) for each in peers])
        flaws = np.max(
            [
                (areas - np.quantile(areas, 0.55)) / 0.15,
                (np.quantile(lengths, 0.6) - lengths) / 0.15,
                (asymmetries - np.median(asymmetries)) / 0.2,
                (np.median(sharpnesses) - sharpnesses) / 0.6,
            ],
            axis=0,
        )
        kept += [each for each, flaw in zip(peers, flaws, strict=True) if flaw <= max(1, flaws.min())]
    return kept


def _square(side: int) -> Mask:
    return np.ones((side, side), np.uint8)
