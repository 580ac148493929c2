"""A few of each item's tablets, which a recipe keeps so that every later version of it can be certified."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from urllib.parse import quote

import cv2
import numpy as np

from models.arrays import Floats, Polygon, read_array
from models.inspector import Inspector
from models.recipe import Recipe, array_bytes
from models.verdict import Capture, Outline
from tools.teach.parallel import in_threads
from tools.teach.pouch.library import Library, Source, Unusable, load

SAMPLES = "certificate/"
EMPTY = f"{SAMPLES}empty.npy"
MOST_SAMPLES, SAMPLES_IN_ALL, CAPTURES_TRIED = 2, 60, 4
SURROUNDINGS = 0.03  # of the capture's short side: holds a tablet's shadow
QUALITY = 97


@dataclass(frozen=True)
class Sample:
    capture: Capture
    outline: Polygon


def sample_members(inspector: Callable[[], Inspector], library: Library, empties: Sequence[Source]) -> dict[str, bytes]:
    """Of tablets that pass. `inspector` gives each thread its own."""
    empty = next(_usable(empties, inspector()), None)
    wanted = min(max(SAMPLES_IN_ALL // max(len(library), 1), 1), MOST_SAMPLES)

    def samples(item: str) -> list[bytes]:
        tried = islice(_usable(library[item], inspector()), CAPTURES_TRIED + wanted - 1)
        judged = ((capture, inspector().inspect([capture], {item: 1})) for capture in tried)
        passed = (_packed(capture, verdict.sightings[0].outline) for capture, verdict in judged if verdict.passed)
        return list(islice(passed, wanted))

    members = {} if empty is None else {EMPTY: array_bytes(empty)}
    for item, kept in zip(library, in_threads(samples, list(library), "Keeping samples"), strict=True):
        members |= {f"{folder_of(item)}{number}": member for number, member in enumerate(kept)}
    return members


def _packed(capture: Capture, corners: Outline) -> bytes:
    """A tablet with its surroundings, its bands one below another in a JPEG."""
    outline, margin = np.array(corners, np.float32), round(SURROUNDINGS * min(capture.shape[:2]))
    left, top = (outline.min(axis=0).astype(int) - margin).clip(0)
    right, bottom = outline.max(axis=0).astype(int) + margin
    bands = np.moveaxis(capture[top:bottom, left:right], 2, 0)
    peaks = bands.max(axis=(1, 2), keepdims=True).clip(1)
    stacked = np.vstack(list(np.rint(255 * np.sqrt(bands / peaks)).astype(np.uint8)))
    jpeg = cv2.imencode(".jpg", stacked, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1]
    return b"".join(map(array_bytes, (jpeg, peaks, np.array([left, top]), outline)))


def folder_of(item: str) -> str:
    return f"{SAMPLES}items/{quote(item, safe='')}/"


def samples_of(recipe: Recipe, item: str, empty: Capture) -> Iterator[Sample]:
    """Each tablet where it lay, blended into the empty capture."""
    for number in range(MOST_SAMPLES):
        if member := recipe.members.get(f"{folder_of(item)}{number}"):
            stored = io.BytesIO(member)
            jpeg, peaks, (left, top), outline = (read_array(stored) for _ in range(4))
            stacked = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), np.float32)
            patch = np.moveaxis((stacked.reshape(len(peaks), -1, stacked.shape[1]) / 255) ** 2 * peaks, 0, 2)
            capture = empty.copy()
            ground = capture[top : top + len(patch), left : left + patch.shape[1]]
            ground[...] = _blended(patch, ground, outline - (left, top), SURROUNDINGS * min(empty.shape[:2]))
            yield Sample(capture, outline)


def _blended(patch: Floats, ground: Capture, outline: Polygon, margin_px: float) -> Floats:
    """Under the ground's light, and fading into it."""
    outside = cv2.fillPoly(np.ones(patch.shape[:2], np.uint8), [outline.astype(np.int32)], (0,))
    away = cv2.distanceTransform(outside, cv2.DIST_L2, 3) / margin_px
    gains = (
        (np.median(ground[away > 0.8], axis=0) + 1) / (np.median(patch[away > 0.8], axis=0) + 1)
        if away.max() > 0.8
        else 1
    )
    cover = np.clip(2.5 * (1 - away), 0, 1)[..., None]
    return np.asarray(np.rint(ground * (1 - cover) + patch * gains * cover).clip(0, np.iinfo(ground.dtype).max))


def _usable(sources: Sequence[Source], inspector: Inspector) -> Iterator[Capture]:
    for source in sources:
        with suppress(Unusable):
            yield load(source, (inspector.recipe.manifest.shape, inspector.recipe.manifest.depth))
