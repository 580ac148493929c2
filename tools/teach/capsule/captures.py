"""Reads a teaching set one capture at a time, and keeps only each capsule's strip."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from joblib import Parallel, delayed

from hw.images import UnreadableImage, read_image
from models.capsule.strip import Finder, Sighted, Unsighted
from models.refusal import Refusal
from models.verdict import Capture
from tools.progress import progress
from tools.teach.capsule.sizing import measure_capsule
from tools.teach.sources import describe_form, form_of, spread_over

FEWEST = 20
SIZING_CAPTURES = 9
READERS = 2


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
        self.form = Counter(map(form_of, sample)).most_common(1)[0][0]
        if (bands := self.form[0][2]) not in (1, 3):
            raise Refusal(f"These captures have {bands} bands. Teach capsules from grey or colour captures.")
        size, self.edge_level = measure_capsule([each for each in sample if form_of(each) == self.form])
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
        if form_of(capture) != self.form:
            return f"it is {describe_form(form_of(capture))}, and the others are {describe_form(self.form)}"
        sighted = self.finder.find(capture)
        return sighted.reason.replace("_", " ") + " in view" if isinstance(sighted, Unsighted) else sighted


def _read(path: Path) -> Capture | str:
    try:
        return read_image(path)
    except UnreadableImage as error:
        return "it" + str(error).removeprefix(str(path)).rstrip(".")
