"""Learns, with nothing to go on, how large the capsule is and how strong its edge."""

from collections.abc import Sequence

import numpy as np

from models.capsule.border import BorderFollower
from models.capsule.geometry import Size
from models.capsule.search import SAME_SIZE, THUMBNAIL_RADIUS_PX, Blob, Thumbnail
from models.refusal import Refusal
from models.verdict import Capture

FIRST_THUMBNAIL_PX = 240
SMALLEST_CAPSULE = 0.002  # of the frame's area
SLENDERNESS = (1.4, 6.0)  # length over width: hard capsules are near 2.7
LEVELS = 2.0 ** np.arange(-7, 0, 0.5)  # of the scene's strongest edge

NO_CAPSULE = (
    "No capsule was found in most captures. Each must show one whole capsule on a plain ground that contrasts with it."
)


def measure_capsule(captures: Sequence[Capture]) -> tuple[Size, float]:
    """The capsule's size, and the edge level that best parts it from the ground."""
    rough = _rough_size(captures)
    thumbnails = [Thumbnail(capture, rough.radius / THUMBNAIL_RADIUS_PX) for capture in captures]
    levels = LEVELS * np.median([thumbnail.edges.max() for thumbnail in thumbnails])
    hits = np.array([sum(_fitting(each, rough, level) is not None for each in thumbnails) for level in levels])
    if hits.max() < len(captures) / 2:
        raise Refusal(NO_CAPSULE)
    level = float(np.exp(np.log(levels[hits >= 0.9 * hits.max()]).mean()))
    follower = BorderFollower(rough)
    blobs = [thumbnail.parts(rough, level) for thumbnail in thumbnails]
    sizes = [
        follower.follow(capture, found[0].pose).size for capture, found in zip(captures, blobs, strict=True) if found
    ]
    return _median(sizes), level


def _rough_size(captures: Sequence[Capture]) -> Size:
    """The size of the capsule-shaped blob that most captures and edge levels agree on."""
    height, width = captures[0].shape[:2]
    sizes = []
    for capture in captures:
        thumbnail = Thumbnail(capture, max(height, width) / FIRST_THUMBNAIL_PX)
        for level in LEVELS * thumbnail.edges.max():
            blobs = thumbnail.blobs(level, SMALLEST_CAPSULE * height * width)
            sizes += [blob.size for blob in blobs if _is_capsule_shaped(blob)][:1]
    if len(sizes) < len(captures) / 2:
        raise Refusal(NO_CAPSULE)
    logs = np.log([(size.length, size.radius) for size in sizes])
    near = np.abs(logs[:, None] - logs).max(axis=2) < SAME_SIZE / 2
    votes = near.sum(axis=1)
    # A capsule's bright half, or its print, shows at more levels than its whole outline may. The whole is larger.
    candidates = np.flatnonzero(votes >= min(len(captures), votes.max()))
    largest = near[candidates[logs[candidates].sum(axis=1).argmax()]]
    best = np.flatnonzero(largest)[votes[largest].argmax()]
    return _median([size for size, agrees in zip(sizes, near[best], strict=True) if agrees])


def _is_capsule_shaped(blob: Blob) -> bool:
    slenderness = blob.size.length / (2 * blob.size.radius)
    return SLENDERNESS[0] < slenderness < SLENDERNESS[1] and abs(blob.area / blob.size.area - 1) < 0.04


def _fitting(thumbnail: Thumbnail, size: Size, level: float) -> Blob | None:
    return next((blob for blob in thumbnail.blobs(level, size.area / 2) if blob.misfit(size) < SAME_SIZE / 3), None)


def _median(sizes: Sequence[Size]) -> Size:
    length, radius = np.median([(size.length, size.radius) for size in sizes], axis=0)
    return Size(float(length), float(radius))
