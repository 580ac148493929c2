"""The recipe files that a station holds, one for each version."""

import threading
from pathlib import Path

from hw.whole_file import write_whole
from models.inspector import Inspector
from models.recipe import Recipe, read_recipe


class RecipeFiles:
    def __init__(self, data: Path) -> None:
        self._folder = data / "recipes"
        self._lock = threading.Lock()
        self._inspector: Inspector | None = None

    def path(self, version: str) -> Path:
        return self._folder / f"{version}.recipe"

    def put(self, recipe: Recipe) -> None:
        write_whole(self.path(recipe.version), recipe.to_bytes())

    def inspector(self, version: str) -> Inspector:
        """For pictures. Only the last one asked for stays in memory."""
        with self._lock:
            if self._inspector is None or self._inspector.recipe.version != version:
                self._inspector = None
                self._inspector = Inspector(read_recipe(self.path(version)))
            return self._inspector
