"""Writes a part's views to disk in a thread, with a bounded share of the memory and the processor."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

from models.verdict import Capture

log = logging.getLogger(__name__)

MAX_WAITING_BYTES = 48 * 2**20  # three six-band pouches, or some seconds of capsules

WriteView: TypeAlias = Callable[[Path, Capture], Path]
"""Given a file's name without its ending, writes the file and returns it."""

Done: TypeAlias = Callable[[tuple[Path, ...]], None]
"""Is told the files: none if they were dropped."""


class CaptureWriter:
    def __init__(self, rest_ratio: float) -> None:
        """After each write the thread sleeps `rest_ratio` times as long.

        A low priority would not do, because a starved thread can hold the GIL.
        """
        self._rest_ratio = rest_ratio
        self._waiting: queue.SimpleQueue[tuple[WriteView, Path, Sequence[Capture], Done] | None] = queue.SimpleQueue()
        self._waiting_bytes = 0
        self._room, self._hurry = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="capture writer", daemon=True)
        self._thread.start()

    def write(self, write_view: WriteView, stem: Path, captures: Sequence[Capture], done: Done, needed: bool) -> None:
        """When the disk is behind, captures are dropped, unless they are needed: those make the caller wait."""
        self._hurry.set() if needed else self._hurry.clear()
        with self._room:
            if self._room.wait_for(lambda: self._waiting_bytes < MAX_WAITING_BYTES, None if needed else 0):
                self._waiting_bytes += sum(capture.nbytes for capture in captures)
                self._waiting.put((write_view, stem, captures, done))
                return
        done(())

    def close(self) -> None:
        self._hurry.set()
        self._waiting.put(None)
        self._thread.join()

    def _run(self) -> None:
        while task := self._waiting.get():
            write_view, stem, captures, done = task
            started_s = time.thread_time()
            try:
                done(tuple(write_view(Path(f"{stem}-{view}"), capture) for view, capture in enumerate(captures)))
            except OSError as error:
                log.warning("A capture could not be kept: %s", error.strerror)
                done(())
            with self._room:
                self._waiting_bytes -= sum(capture.nbytes for capture in captures)
                self._room.notify_all()
            self._hurry.wait(self._rest_ratio * (time.thread_time() - started_s))
