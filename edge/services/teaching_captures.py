"""The teaching captures on the station's disk, filed as `pillsight teach` reads them."""

from functools import lru_cache
from pathlib import Path

from edge.config.sections import require_name
from hw.images import find_images

MAX_CAPTURES = 5000  # under one label
PLAIN_LABELS = ("good", "empty")
COUNTS_REMEMBERED = 4096  # a pharmacy's items, several times over


class TeachingCaptures:
    """Those of one product: in good, empty and library/ITEM. A part's views are PART-0, PART-1 and so on."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def counts(self) -> dict[str, int]:
        """How many parts each label has. The label that was added to last comes first."""
        changed = {folder: folder.stat().st_mtime_ns for folder in self._folders()}
        latest_first = sorted(changed, key=changed.__getitem__, reverse=True)
        counts = {folder.name: _count_parts(folder, changed[folder]) for folder in latest_first}
        return {label: count for label, count in counts.items() if count}

    def folder_of(self, label: str) -> Path:
        """Letter case does not make another label."""
        require_name(label)
        if label.casefold() in PLAIN_LABELS:
            return self._root / label.casefold()
        alike = (folder for folder in self._folders() if folder.name.casefold() == label.casefold())
        return next(alike, self._root / "library" / label)

    def files_of(self, label: str) -> list[Path]:
        """A folder of exactly this name goes first, so that whatever `counts` lists can be discarded."""
        exact = (folder for folder in self._folders() if folder.name == label)
        return find_images(next(exact, None) or self.folder_of(label))

    def _folders(self) -> list[Path]:
        plain = (self._root / label for label in PLAIN_LABELS)
        return [*filter(Path.is_dir, plain), *sorted(self._root.glob("library/*/"))]


def is_full(folder: Path) -> bool:
    return folder.is_dir() and sum(1 for _ in folder.iterdir()) >= MAX_CAPTURES


def parts_among(files: list[Path]) -> int:
    return len({file.stem.rsplit("-", 1)[0] for file in files})


@lru_cache(COUNTS_REMEMBERED)
def _count_parts(folder: Path, changed_ns: int) -> int:
    return parts_among(find_images(folder))
