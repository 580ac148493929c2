"""First outlines of the library's tablets, from nothing but the knowledge that each capture holds one."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from models.pouch.arrays import Floats, Mask, Scene
from models.pouch.backdrop import Backdrop, root, shrink
from models.verdict import Capture

MOST_AXES = 4  # a tablet that differs from the ground at all differs along the four strongest
SHADOW = 0.06  # standard deviation of the ground's square-rooted brightness, beside a tablet
LEAST_NOISE = 0.002  # in square roots of white: about what 8 bits resolve
STANDS_OUT = 3.5  # standard deviations
RAYS, STEPS = 64, 41
REACH = np.linspace(0.5, 1.5, STEPS, dtype=np.float32)  # along each ray, in radii of the tablet's ellipse
STIFFNESS = 0.12  # the cost of a pixel's step between neighbouring rays, squared, where a clear edge gains 1
AREA_WEIGHT = 0.12  # the gain from a pixel that stands out, on the same scale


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


def trace(backdrop: Backdrop, scene: Scene) -> Mask | None:
    """The tablet in a scene, or None where nothing stands out."""
    contrast = cv2.medianBlur(backdrop.contrast(root(scene)), 5).reshape(*scene.shape[:2], -1)
    strength = np.linalg.norm(contrast, axis=2)
    prominence = cv2.GaussianBlur(cv2.erode(strength / backdrop.unrest, np.ones((3, 3))), (0, 0), 2)
    _, _, _, (x, y) = cv2.minMaxLoc(prominence)
    if prominence[y, x] < STANDS_OUT / 2:
        return None
    nearby = cv2.dilate(strength, np.ones((7, 7)))
    least = min(STANDS_OUT, 0.6 * strength[y, x])
    evidence = np.clip(2 * (strength / np.maximum(least * np.sqrt(backdrop.unrest), 0.3 * nearby) - 1), -1, 1)
    rough = cv2.morphologyEx((evidence > 0).astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
    count, labels = cv2.connectedComponents(cv2.morphologyEx(rough, cv2.MORPH_CLOSE, np.ones((5, 5))))
    if count == 1:
        return None
    mask = (labels == 1 + np.bincount(labels.ravel(), prominence.ravel() ** 2)[1:].argmax()).astype(np.uint8)
    return retrace(backdrop, scene, mask, evidence.astype(np.float32))


def retrace(backdrop: Backdrop, scene: Scene, mask: Mask, evidence: Floats) -> Mask | None:
    """A rough mask moved onto the edges near it. `evidence` runs from −1 for ground to 1 for tablet."""
    for _ in range(2):
        mask = _snapped(mask, root(scene), root(backdrop.empty), evidence)
    return mask if mask.any() else None


def _snapped(mask: Mask, roots: Floats, ground: Floats, evidence: Floats) -> Mask:
    """The smooth closed line near the mask's ellipse that best follows edges and encloses what stands out."""
    points = np.argwhere(mask)[:, ::-1]
    if len(points) < 4:
        return np.zeros_like(mask)
    variances, axes = np.linalg.eigh(np.cov(points.T) + np.eye(2) / 12)
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    rays = np.column_stack([np.cos(angles), np.sin(angles)]) * 2 * np.sqrt(variances) @ axes.T
    places = (points.mean(axis=0) + rays[:, None] * REACH[:, None]).astype(np.float32)
    step = np.linalg.norm(rays, axis=1, keepdims=True) * (REACH[1] - REACH[0])

    def sampled(image: Floats) -> Floats:
        return cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).reshape(
            RAYS, STEPS, -1
        )  # type: ignore

    def edges(image: Floats) -> Floats:
        return np.linalg.norm(np.gradient(sampled(image), axis=1), axis=2) / step

    edge = np.maximum(edges(roots) - 0.7 * edges(ground), 0)
    strongest = edge.max(axis=1, keepdims=True)
    gain = edge / (strongest + np.median(strongest) + 1e-6) * 2
    gain += AREA_WEIGHT * np.cumsum(sampled(evidence)[..., 0], axis=1) * step
    jumps = (
        STIFFNESS
        * 10
        * (np.subtract.outer(np.arange(STEPS), np.arange(STEPS)) * step.mean()) ** 2
        / (1 + points.std(axis=0).mean() / 4)
    )
    path = _best_loop(gain, jumps)
    outline = places[np.arange(RAYS), path]
    outline = (np.roll(outline, 1, 0) + 2 * outline + np.roll(outline, -1, 0)) / 4
    return filled(outline, mask.shape)


def filled(outline: Floats, shape: tuple[int, ...]) -> Mask:
    """The pixels whose centres lie inside a polygon of (x, y) points."""
    fine = np.zeros((3 * shape[0], 3 * shape[1]), np.uint8)
    cv2.fillPoly(fine, [np.rint((3 * outline + 1) * 16).astype(np.int32)], 1, shift=4)
    return np.ascontiguousarray(fine[1::3, 1::3])


def _best_loop(gain: Floats, jumps: Floats) -> Floats:
    """Viterbi's path across the rays. It runs on past both ends, so that the loop closes."""
    lead = RAYS // 4
    total, origins = np.zeros(STEPS), []
    for ray in range(-lead, RAYS + lead):
        options = total - jumps
        origins.append(options.argmax(axis=1))
        total = options.max(axis=1) + gain[ray % RAYS]
    path = [total.argmax()]
    for origin in origins[:0:-1]:
        path.append(origin[path[-1]])
    return np.array(path[::-1][lead:-lead])
