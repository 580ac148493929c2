"""Starting and ending the station's child processes."""

import logging
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import Path

from edge.process.memory import ONE_HEAP

TIME_SLICE_S = 0.0005  # how long one thread may keep the interpreter from another; the default is 5 ms


@dataclass(frozen=True)
class Failed:
    """Why a child is exiting, with cause and remedy."""

    message: str


def start_child(name: str, target: Callable[..., None], *arguments: object) -> BaseProcess:
    """A fresh interpreter, so that a child inherits no threads, locks or memory."""
    os.environ.update(ONE_HEAP)
    child = multiprocessing.get_context("spawn").Process(target=target, args=arguments, name=name)
    child.start()
    return child


def python_command(package: str, *arguments: str | Path) -> list[str | Path]:
    """As `python -m package`, but with this process's import path.

    `-m` looks in the working directory first, where a user's own `models` or `tools` would take the place of ours.
    """
    start = f"import sys; sys.path[:] = {sys.path!r}; import runpy; runpy.run_module({package!r}, run_name='__main__')"
    return [sys.executable, "-c", start, *arguments]


def become_child() -> None:
    """A child ends when its parent says so or is gone, so that the line is drained first."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    start_logging()


def end_child(child: BaseProcess, patience_s: float) -> None:
    child.join(patience_s)
    child.kill()
    child.join()


def start_logging(level: int = logging.INFO) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(message)s")
    logging.getLogger("edge").setLevel(level)
