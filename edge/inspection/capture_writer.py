"""Writes captures to disk, with a bounded share of the processor."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from edge.contracts.outcome import CapturesSaved
from hw.images import write_image
from models.verdict import Capture

log = logging.getLogger(__name__)

MAX_WAITING_BYTES = 48 * 2**20  # three six-band pouches, or some seconds of capsules
# After each write the thread sleeps this many times as long, which holds it to a quarter of a core.
# A low priority would not do, because a starved thread can hold the GIL.
REST_RATIO = 3


class CaptureWriter:
    def __init__(self, report: Callable[[CapturesSaved], None]) -> None:
        self._report = report
        self._waiting: queue.SimpleQueue[tuple[Path, Sequence[Capture], str | None] | None] = queue.SimpleQueue()
        self._waiting_bytes = 0
        self._room, self._hurry = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="capture writer", daemon=True)
        self._thread.start()

    def write(self, stem: Path, captures: Sequence[Capture], part: str | None, needed: bool) -> None:
        """When the disk is behind, captures are dropped, unless they are needed: those make inspection wait."""
        self._hurry.set() if needed else self._hurry.clear()
        with self._room:
            if self._room.wait_for(lambda: self._waiting_bytes < MAX_WAITING_BYTES, None if needed else 0):
                self._waiting_bytes += sum(capture.nbytes for capture in captures)
                self._waiting.put((stem, captures, part))

    def close(self) -> None:
        self._hurry.set()
        self._waiting.put(None)
        self._thread.join()

    def _run(self) -> None:
        while task := self._waiting.get():
            stem, captures, part = task
            started_s = time.thread_time()
            try:
                files = tuple(write_image(Path(f"{stem}-{view}"), capture) for view, capture in enumerate(captures))
                if part:
                    self._report(CapturesSaved(part, files))
            except OSError as error:
                log.warning("A capture could not be kept: %s", error.strerror)
            with self._room:
                self._waiting_bytes -= sum(capture.nbytes for capture in captures)
                self._room.notify()
            self._hurry.wait(REST_RATIO * (time.thread_time() - started_s))
