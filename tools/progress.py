"""Progress for long work, on standard error and only at a terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Step = TypeVar("Step")


def progress(steps: Iterable[Step], description: str, total: int | None = None) -> Iterable[Step]:
    if not sys.stderr.isatty():
        return steps
    from rich.console import Console
    from rich.progress import track

    return track(steps, description, total, console=Console(stderr=True), transient=True)
