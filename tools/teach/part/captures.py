"""Reads a teaching set one capture at a time, and keeps only what was found in each."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from joblib import Parallel, delayed

from hw.images import UnreadableImage, read_image
from models.part.view import NotFound
from models.refusal import Refusal
from models.verdict import Capture
from tools.progress import progress
from tools.teach.part.sizing import measure_part
from tools.teach.sources import describe_form, form_of, spread_over

FEWEST = 20
SIZING_CAPTURES = 9
READERS = 2
BATCH = 32  # so that the readers never run far ahead

Found = TypeVar("Found")


def commonest(causes: Iterable[str]) -> str:
    """A sentence for each of the main causes for which captures were set aside, each after a space."""
    return "".join(f" {times} set aside: {cause}." for cause, times in Counter(causes).most_common(3))


def require_enough(count: int, set_aside: dict[Path, str]) -> None:
    if count < FEWEST:
        raise Refusal(
            f"{count} usable captures are too few to teach from.{commonest(set_aside.values())} "
            f"Give at least {FEWEST} captures of good parts, and better 100 or more."
        )


class Captures:
    """The format and part size that most of the captures share. The rest are set aside, each with its cause."""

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
        self.form = Counter(map(form_of, sample)).most_common(1)[0][0]
        if (bands := self.form[0][2]) not in (1, 3):
            raise Refusal(f"These captures have {bands} bands. Teach parts from grey or colour captures.")
        self.sample = [each for each in sample if form_of(each) == self.form]
        self.size, self.edge_level = measure_part(self.sample)

    def found(
        self, paths: Sequence[Path], find: Callable[[Capture], Found | NotFound], description: str
    ) -> Iterator[tuple[Path, Found]]:
        """What `find` makes of each capture that it can use."""

        def attempt(path: Path) -> Found | str:
            if isinstance(capture := _read(path), str):
                return capture
            if form_of(capture) != self.form:
                return f"it is {describe_form(form_of(capture))}, and the others are {describe_form(self.form)}"
            found = find(capture)
            return found.reason.replace("_", " ") + " in view" if isinstance(found, NotFound) else found

        with Parallel(READERS, prefer="threads") as parallel:
            for batch in progress([paths[start : start + BATCH] for start in range(0, len(paths), BATCH)], description):
                for path, outcome in zip(batch, parallel(map(delayed(attempt), batch)), strict=True):
                    if isinstance(outcome, str):
                        self.set_aside[path] = outcome
                    else:
                        yield path, outcome


def _read(path: Path) -> Capture | str:
    try:
        return read_image(path)
    except UnreadableImage as error:
        return "it" + str(error).removeprefix(str(path)).rstrip(".")
