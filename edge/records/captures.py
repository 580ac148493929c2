"""The capture files, and their disk budget. Dropping a picture never drops a record."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from edge.records.database import Database

FILES_AT_ONCE = 500  # keeps each write short, and outruns any line
SWEEP_EVERY_S = 3600
SETTLED_S = 60  # a younger file may still be announced by inspection

_AWAITED = """
    part IN (SELECT part FROM in_flight)
    OR EXISTS (SELECT 1 FROM reviews WHERE reviews.part = captures.part AND decision IS NULL)
    OR part IN (SELECT part FROM orders WHERE state = 'claimed')
"""


class Captures:
    def __init__(self, database: Database, folder: Path) -> None:
        self.folder = folder
        self._database = database
        self._sweep: Iterator[Path] = iter(())
        self._next_sweep_s = 0.0
        self._opened_s = time.time()

    def add(self, part: str, file: Path) -> None:
        with self._database.transaction(), suppress(OSError):
            size = file.stat().st_size
            name = f"{file.parent.name}/{file.name}"
            if self._database.execute("INSERT OR IGNORE INTO captures VALUES (NULL, ?, ?, ?)", part, name, size):
                self._database.add_to_fact("picture_bytes", size)

    def of(self, part: str) -> tuple[Path, ...]:
        """One file a view. Empty if none was kept, or they have been dropped."""
        rows = self._database.query("SELECT file FROM captures WHERE part = ? ORDER BY length(file), file", part)
        return tuple(self.folder / row[0] for row in rows)

    def among(self, parts: list[str]) -> set[str]:
        """Those of the parts that have captures."""
        sql = "SELECT part FROM captures WHERE part IN (SELECT value FROM json_each(?))"
        return {row[0] for row in self._database.query(sql, json.dumps(parts))}

    def bytes_used(self) -> int:
        return int(self._database.fact("picture_bytes") or 0)

    def prune(self, budget_bytes: float) -> None:
        """Drop the oldest parts' pictures, but none that awaits review."""
        if (excess := self.bytes_used() - budget_bytes) <= 0:
            return
        oldest = f"SELECT part FROM captures WHERE NOT ({_AWAITED}) ORDER BY id LIMIT ?"
        dropped: list[tuple[int, int]] = []
        for part in dict.fromkeys(row[0] for row in self._database.query(oldest, FILES_AT_ONCE)):
            if excess <= 0:
                break
            for row in self._database.query(f"SELECT * FROM captures WHERE part = ? AND NOT ({_AWAITED})", part):
                (self.folder / row["file"]).unlink(missing_ok=True)  # before the row: a full disk takes no write
                dropped.append((row["id"], row["bytes"]))
                excess -= row["bytes"]
        if dropped:
            with self._database.transaction():
                self._database.execute_many("DELETE FROM captures WHERE id = ?", [(row,) for row, _ in dropped])
                self._database.add_to_fact("picture_bytes", -sum(size for _, size in dropped))

    def adopt_orphans(self) -> None:
        """A stop between a file and its record leaves the file unknown. It rejoins its part, and the budget."""
        if time.monotonic() >= self._next_sweep_s:
            self._sweep, self._next_sweep_s = self._files(), time.monotonic() + SWEEP_EVERY_S
        for file in list(islice(self._sweep, FILES_AT_ONCE)):
            part = f"{file.parent.name}-{file.name.partition('-')[0]}"
            with suppress(FileNotFoundError):
                if file not in self.of(part) and file.stat().st_mtime < max(self._opened_s, time.time() - SETTLED_S):
                    self.add(part, file)

    def _files(self) -> Iterator[Path]:
        """The latest runs first, since a review may be waiting for their pictures."""
        for run in sorted(self.folder.iterdir(), key=os.path.getmtime, reverse=True):
            with suppress(OSError):
                if run.stat().st_mtime < self._opened_s and not any(run.iterdir()):
                    run.rmdir()
                yield from run.iterdir()
