"""Reads a teaching set one capture at a time, and keeps only each capsule's strip."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias, TypeVar

from joblib import Parallel, delayed

from hw.images import UnreadableImage, read_image
from models.capsule.strip import Finder, Sighted, Unsighted
from models.refusal import Refusal
from models.verdict import Capture
from tools.progress import progress
from tools.teach.capsule.sizing import measure_capsule

FEWEST = 20
SIZING_CAPTURES = 9
READERS = 2

Item = TypeVar("Item")
Format: TypeAlias = tuple[tuple[int, ...], str]


def spread_over(items: Sequence[Item], count: int) -> list[Item]:
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def require_enough(count: int, set_aside: dict[Path, str]) -> None:
    if count < FEWEST:
        causes = "".join(f" {times} set aside: {cause}." for cause, times in Counter(set_aside.values()).most_common(3))
        raise Refusal(
            f"{count} usable captures are too few to teach from.{causes} "
            f"Give at least {FEWEST} captures of good capsules, and better 100 or more."
        )


class Captures:
    """The format and capsule size that most of the captures share. The rest are set aside, each with its cause."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.set_aside: dict[Path, str] = {}
        require_enough(len(paths), {})
        sample: list[Capture] = []
        for path in dict.fromkeys([*spread_over(paths, SIZING_CAPTURES), *paths]):
            if not isinstance(capture := _read(path), str):
                sample.append(capture)
            if len(sample) == SIZING_CAPTURES:
                break
        if len(sample) < SIZING_CAPTURES:
            require_enough(len(sample), {path: cause for path in paths if isinstance(cause := _read(path), str)})
        self.format = Counter(map(_format, sample)).most_common(1)[0][0]
        if (bands := self.format[0][2]) not in (1, 3):
            raise Refusal(f"These captures have {bands} bands. Teach capsules from grey or colour captures.")
        size, self.edge_level = measure_capsule([each for each in sample if _format(each) == self.format])
        self.finder = Finder(size, self.edge_level)

    def sight(self, paths: Sequence[Path], description: str) -> Iterator[tuple[Path, Sighted]]:
        batches = [
            paths[start : start + 32] for start in range(0, len(paths), 32)
        ]  # so that readers never run far ahead
        with Parallel(READERS, prefer="threads") as parallel:
            for batch in progress(batches, description):
                for path, outcome in zip(batch, parallel(delayed(self._sight)(path) for path in batch), strict=True):
                    if isinstance(outcome, str):
                        self.set_aside[path] = outcome
                    else:
                        yield path, outcome

    def _sight(self, path: Path) -> Sighted | str:
        if isinstance(capture := _read(path), str):
            return capture
        if _format(capture) != self.format:
            return f"it is {_described(_format(capture))}, and the others are {_described(self.format)}"
        sighted = self.finder.find(capture)
        return sighted.reason.replace("_", " ") + " in view" if isinstance(sighted, Unsighted) else sighted


def _read(path: Path) -> Capture | str:
    try:
        return read_image(path)
    except UnreadableImage as error:
        return "it" + str(error).removeprefix(str(path)).rstrip(".")


def _format(capture: Capture) -> Format:
    return capture.shape, capture.dtype.name


def _described(format_: Format) -> str:
    (height, width, bands), depth = format_
    return f"{width} × {height} × {bands} at {depth.removeprefix('uint')} bits"
