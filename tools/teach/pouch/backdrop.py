"""Measures the bare ground: how it looks, and where and how it varies."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from models.arrays import Floats
from models.pouch.backdrop import Backdrop, root
from models.pouch.creases import shows_crease
from models.verdict import Capture

MOST_AXES = 4  # a tablet that differs from the ground at all differs along the four strongest
SHADOW = 0.06  # standard deviation of the ground's square-rooted brightness, beside a tablet
CREASED_SHARE = 0.3  # of the empty captures: in fewer, a line may be a reflection
LEAST_NOISE = 0.002  # in square roots of white: about what 8 bits resolve


def measure_backdrop(empties: Sequence[Capture], captures: Sequence[Capture]) -> Backdrop:
    """The ground's look comes from the empty captures, and how it varies also from around the library's tablets.

    All come binned to the size of a scene.
    """
    bands = empties[0].shape[2]
    brightest = [cv2.blur(each.astype(np.float32), (5, 5)).reshape(-1, bands).max(0) for each in captures]
    white = np.maximum(np.quantile(brightest, 0.9, axis=0), 1).astype(np.float32)
    empty = np.median(empties, axis=0).astype(np.float32) / white
    even = np.ones(empty.shape[:2], np.float32)
    backdrop = Backdrop(white, empty, np.eye(bands, dtype=np.float32), even, np.array([False]))
    backdrop = replace(backdrop, empty=np.median([backdrop.level(each)[0] for each in empties], axis=0))
    changes = [backdrop.contrast(root(backdrop.level(each)[0])) for each in (*captures, *empties)]
    pixels = np.concatenate([change[::4, ::4].reshape(-1, bands) for change in changes])
    whitening = _whitening(pixels, root(backdrop.empty).mean(axis=(0, 1)))
    strengths = np.array([cv2.blur(np.linalg.norm(change @ whitening, axis=2), (3, 3)) for change in changes])
    # Tablets may have been laid in one place every time, so the library alone cannot make that place variable.
    variability = np.minimum(np.quantile(strengths, 0.75, axis=0), 4 * strengths[len(captures) :].max(axis=0))
    variability = cv2.blur(cv2.dilate(variability, np.ones((3, 3))), (5, 5)) / max(1, np.median(variability))
    creased = np.array([np.mean([shows_crease(backdrop.level(each)[0], backdrop) for each in empties]) > CREASED_SHARE])
    return Backdrop(white, backdrop.empty, whitening, np.maximum(variability, 1).astype(np.float32), creased)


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
