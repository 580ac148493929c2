"""Learns, with nothing to go on, how large the part is and how strong its edge."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from models.arrays import Plane
from models.part.geometry import Size
from models.part.search import SAME_SIZE, Blob, Thumbnail
from models.refusal import Refusal
from models.verdict import Capture

FIRST_THUMBNAIL_PX = 240
SMALLEST_PART = 0.002  # of the frame's area
MOST_SLENDER = 6.0  # length over width: hard capsules are near 2.7
LEVELS = 2.0 ** np.arange(-7, 0, 0.5)  # of the scene's strongest edge
STILL = 0.04  # radii: parts move more than this from one capture to the next, and the rig does not
INSIDE, LIKE_GROUND = 0.75, 0.2  # of the way from a blob's centre to its hull, and of the ground's level
SOLID = 0.9  # of its hull

NO_PART = (
    "No part was found in most captures. Each must show one whole part on a plain ground that contrasts with it, "
    "and clear of any rail or rim."
)


def measure_part(captures: Sequence[Capture]) -> tuple[Size, float]:
    """The part's size in a thumbnail, and the edge level that best parts it from the ground."""
    rough = _rough_size(captures)
    thumbnails = [Thumbnail.for_size(capture, rough) for capture in captures]
    levels = LEVELS * np.median([thumbnail.edges.max() for thumbnail in thumbnails])
    hits = np.array([sum(_fitting(each, rough, level) is not None for each in thumbnails) for level in levels])
    if hits.max() < len(captures) / 2:
        raise Refusal(NO_PART)
    level = float(np.exp(np.log(levels[hits >= 0.9 * hits.max()]).mean()))
    return median_size([blob.size for each in thumbnails for blob in each.parts(rough, level)[:1]] or [rough]), level


def median_size(sizes: Sequence[Size]) -> Size:
    return Size(*np.median([(size.length, size.radius, size.fill) for size in sizes], axis=0).tolist())


def _rough_size(captures: Sequence[Capture]) -> Size:
    """The size of the solid blob that most captures and edge levels agree on."""
    height, width = captures[0].shape[:2]
    thumbnails = [Thumbnail(capture, max(max(height, width) / FIRST_THUMBNAIL_PX, 1)) for capture in captures]
    solids = [
        [
            list(filter(_is_solid, each.blobs(level, SMALLEST_PART * height * width)))
            for level in LEVELS * each.edges.max()
        ]
        for each in thumbnails
    ]
    places = [np.array([_place(blob) for blobs in levels for blob in blobs]).reshape(-1, 4) for levels in solids]
    sizes = []
    for capture, thumbnail, levels in zip(captures, thumbnails, solids, strict=True):
        for blobs in levels:
            parts = (each for each in blobs if not (_stays_put(each, places) and _is_hollow(each, capture, thumbnail)))
            sizes += [blob.size for blob in islice(parts, 1)]
    if len(sizes) < len(captures) / 2:
        raise Refusal(NO_PART)
    logs = np.log([(size.length, size.radius) for size in sizes])
    near = np.abs(logs[:, None] - logs).max(axis=2) < SAME_SIZE / 2
    votes = near.sum(axis=1)
    # A capsule's bright half, or its print, shows at more levels than its whole outline may. The whole is larger.
    candidates = np.flatnonzero(votes >= min(len(captures), votes.max()))
    largest = logs[candidates[logs[candidates].sum(axis=1).argmax()]]
    about = np.flatnonzero(np.abs(logs - largest).max(axis=1) < 2 * SAME_SIZE)
    best = about[votes[about].argmax()]
    return median_size([size for size, agrees in zip(sizes, near[best], strict=True) if agrees])


def _place(blob: Blob) -> tuple[float, ...]:
    return blob.pose.x, blob.pose.y, blob.size.length / 4, blob.size.radius / 2


def _stays_put(blob: Blob, places: Sequence[Plane]) -> bool:
    """`places` has those of each capture's blobs."""
    found = [(np.abs(each - _place(blob)).max(axis=1) < STILL * blob.size.radius).any() for each in places]
    return bool(np.mean(found) > 0.5)


def _is_hollow(blob: Blob, capture: Capture, thumbnail: Thumbnail) -> bool:
    """Whether the ground shows just inside its outline, as in a dish or a pocket."""
    centre = np.array([blob.pose.x, blob.pose.y])
    x, y = (centre + INSIDE * (blob.hull - centre)).astype(int).T
    return bool(
        np.abs(np.median(capture[y, x], axis=0) - thumbnail.ground).max() < LIKE_GROUND * thumbnail.ground.max()
    )


def _is_solid(blob: Blob) -> bool:
    return blob.solidity > SOLID and not blob.at_frame_edge and blob.size.length < 2 * MOST_SLENDER * blob.size.radius


def _fitting(thumbnail: Thumbnail, size: Size, level: float) -> Blob | None:
    return next((blob for blob in thumbnail.blobs(level, size.area / 2) if blob.misfit(size) < SAME_SIZE / 2), None)
