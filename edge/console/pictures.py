"""Kept captures as people see them: marked, and beside what the recipe expected."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache

import numpy as np

from edge.records.stored_parts import StoredPart
from edge.reports.part_pictures import part_picture
from edge.services.station import Station
from hw.images import UnreadableImage, read_image
from models.inspector import Inspector
from models.pictures import as_jpeg
from models.refusal import Refusal

THUMBNAIL_PX = 240
PICTURES_REMEMBERED = 128


class Pictures:
    """They are drawn one at a time, which a model needs, and which leaves the other cores to the line."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._lock = threading.Lock()
        self.found = lru_cache(PICTURES_REMEMBERED)(self._found)
        self.expected = lru_cache(PICTURES_REMEMBERED)(self._expected)
        self.item_names = lru_cache(PICTURES_REMEMBERED)(self._item_names)

    def _found(self, part: str, view: int, marks: bool, small: bool) -> bytes:
        with self._opened(part, view) as (stored, inspector):
            picture = part_picture(stored, view, inspector, marks)
            return as_jpeg(picture, THUMBNAIL_PX) if small else as_jpeg(picture)

    def _expected(self, part: str, view: int, item: str) -> bytes:
        """The taught look of an item, or without one, of the whole part in its pose."""
        with self._opened(part, view) as (stored, inspector):
            if inspector and (stored.files or item):
                manifest = inspector.recipe.manifest
                capture = read_image(stored.files[view]) if stored.files else np.zeros(manifest.shape, manifest.depth)
                if (capture := inspector.conform(capture)).shape == manifest.shape:
                    expected = inspector.model.expected(capture, {item: 1} if item else None)
                    if item in expected:
                        return as_jpeg(expected[item])
        raise Refusal("The recipe has no picture of this.")

    def _item_names(self, version: str | None) -> Mapping[str, str]:
        inspector = self._inspector(version)
        return inspector.recipe.manifest.item_names if inspector else {}

    @contextmanager
    def _opened(self, part: str, view: int) -> Iterator[tuple[StoredPart, Inspector | None]]:
        stored = self._station.records.stored.get(part)
        if stored is None or view >= len(stored.views):
            raise Refusal("No picture of this part is kept.")
        with self._lock:
            try:
                yield stored, self._inspector(stored.recipe)
            except UnreadableImage as error:
                raise Refusal("The picture of this part is gone or damaged.") from error

    def _inspector(self, version: str | None) -> Inspector | None:
        with suppress(Refusal):
            return self._station.recipe_files.inspector(version) if version else None
        return None
