"""Tells how each file came into a folder, as far as the kernel reports it."""

import sys
from pathlib import Path
from typing import Literal, TypeAlias

Arrival: TypeAlias = Literal["renamed", "open", "unknown"]
""""open": a program has written to it and not closed it. "unknown": it was written in place, or nobody saw."""

if sys.platform == "linux":
    from inotify_simple import INotify, flags

    class Writers:
        """inotify sees local programs and file servers on this computer, but not the far side of a network mount."""

        def __init__(self, folder: Path) -> None:
            self._folder, self._inotify = folder, INotify()
            self._arrivals: dict[str, Arrival] = {}

        def look(self) -> None:
            """Call it after listing the folder, and before asking about those files."""
            changes = flags.MODIFY | flags.CLOSE_WRITE | flags.MOVED_FROM | flags.MOVED_TO | flags.DELETE | flags.CREATE
            self._inotify.add_watch(self._folder, changes | flags.EXCL_UNLINK)  # the folder may have been made anew
            moving: dict[int, Arrival | None] = {}
            for event in self._inotify.read(timeout=0):
                before = self._arrivals.pop(event.name, None)
                if event.mask & flags.Q_OVERFLOW:
                    self._arrivals.clear()
                elif event.mask & flags.MODIFY:
                    self._arrivals[event.name] = "open"
                elif event.mask & flags.MOVED_FROM:
                    moving[event.cookie] = before
                elif event.mask & flags.MOVED_TO:
                    self._arrivals[event.name] = "open" if moving.get(event.cookie) == "open" else "renamed"

        def arrival_of(self, name: str) -> Arrival:
            return self._arrivals.get(name, "unknown")

        def close(self) -> None:
            self._inotify.close()

else:

    class Writers:
        """Only the demo runs here, and its pharmacy renames each file into place."""

        def __init__(self, folder: Path) -> None: ...

        def look(self) -> None: ...

        def arrival_of(self, name: str) -> Arrival:
            return "renamed"

        def close(self) -> None: ...
