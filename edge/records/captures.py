"""The files that show parts: full captures and compact pictures. Dropping one never drops a record."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from sqlite3 import Row as Columns

from edge.contracts.outcome import COMPACT, PictureKind, picture_stem
from edge.records import clock
from edge.records.database import Database
from edge.records.marks import LATEST_MARKED

FILES_AT_ONCE = 500  # keeps each write short, and outruns any line
SWEEP_EVERY_S = 3600
SETTLED_S = 60  # a younger file may still be announced by inspection
SHARES: dict[PictureKind, float] = {"pass": 0.25, "reject": 0.5, "small": 0.25}  # of the budget, once it is full
RATE_DAYS = 7  # a pharmacy's week

_AWAITED = """
    part IN (SELECT part FROM in_flight)
    OR part IN (SELECT claimed_by FROM pouches WHERE claimed_by IS NOT NULL)
    OR EXISTS (
        SELECT 1 FROM pouch_events CROSS JOIN pouches ON pouches.id = pouch_id
        WHERE pouch_events.part = captures.part AND pouches.state = 'review'
    )
"""


class Captures:
    def __init__(self, database: Database, folder: Path) -> None:
        self.folder = folder
        self._database = database
        self._sweep: Iterator[Path] = iter(())
        self._next_sweep_s = 0.0
        self._opened_s = time.time()

    def add(self, part: str, file: Path, kind: PictureKind, of_pouch: bool) -> None:
        with self._database.transaction(), suppress(OSError):
            latest = self._database.value("SELECT day FROM captures WHERE day IS NOT NULL ORDER BY day DESC LIMIT 1")
            name, day = file.relative_to(self.folder).as_posix(), clock.day_not_before(latest) if of_pouch else None
            sql = "INSERT OR IGNORE INTO captures VALUES (NULL, ?, ?, ?, ?, ?)"
            self._database.execute(sql, part, name, file.stat().st_size, kind, day)

    def of(self, part: str, compact: bool = False) -> tuple[Path, ...]:
        """One file a view. Empty if none was kept, or they have been dropped."""
        sql = f"SELECT file FROM captures WHERE part = ? AND (kind IN {COMPACT}) = ? ORDER BY length(file), file"
        return tuple(self.folder / row[0] for row in self._database.query(sql, part, compact))

    def among(self, parts: list[str]) -> set[str]:
        """Those of the parts that have captures."""
        sql = "SELECT part FROM captures WHERE part IN (SELECT value FROM json_each(?))"
        return {row[0] for row in self._database.query(sql, json.dumps(parts))}

    def bytes_used(self) -> int:
        return sum(self._bytes_by_kind().values())

    def bytes_in_budget(self) -> int:
        """Pouches' pictures are kept by their age, and so are outside it."""
        return sum(size for kind, size in self._bytes_by_kind().items() if kind in SHARES)

    def prune(self, budget_bytes: float) -> None:
        """Drop the oldest files of whichever kind is furthest over its share."""
        used = {kind: size for kind, size in self._bytes_by_kind().items() if kind in SHARES}
        excess = sum(used.values()) - budget_bytes
        for kind in sorted(used, key=lambda kind: -used[kind] / SHARES[kind]):
            excess -= self.drop_oldest(kind, min(excess, used[kind] - SHARES[kind] * budget_bytes))

    def drop_oldest(self, kind: PictureKind, excess_bytes: float) -> int:
        """Whole parts, but none that awaits review or was lately marked. Returns the bytes freed."""
        if excess_bytes <= 0:
            return 0
        needed = f"{_AWAITED} OR part IN ({LATEST_MARKED})"
        sql = f"SELECT * FROM captures WHERE kind = ? AND NOT ({needed}) ORDER BY id LIMIT ?"
        dropped, freed = list[Columns](), 0
        for row in self._database.query(sql, kind, FILES_AT_ONCE):
            if freed >= excess_bytes and row["part"] != dropped[-1]["part"]:
                break
            dropped.append(row)
            freed += row["bytes"]
        self._drop(dropped)
        return freed

    def expire(self, before_day: int, with_inherited: bool) -> None:
        """Drop all that shows a pouch of an earlier day. What an older Pillsight stored goes only if that is asked."""
        after = 0 if with_inherited else self._database.fact("inherited_captures") or 0
        sql = f"SELECT * FROM captures INDEXED BY captures_by_day WHERE day < ? AND id > ? AND NOT ({_AWAITED}) LIMIT ?"
        self._drop(self._database.query(sql, before_day, after, FILES_AT_ONCE))

    def bytes_to_come(self, days: int) -> int:
        """How much more pouches' pictures will take, if every day is like the last week's average."""
        sql = "SELECT day, bytes FROM picture_bytes WHERE kind = 'pouch' AND day > ? AND bytes > 0 ORDER BY day"
        if not (week := self._database.query(sql, (today := clock.day()) - RATE_DAYS)):
            return 0
        daily = sum(row["bytes"] for row in week) / max(today - week[0]["day"] + 1, 1)
        return max(round(daily * (days + 1)) - self._bytes_by_kind()["pouch"], 0)

    def adopt_orphans(self) -> None:
        """A stop between a file and its record leaves the file unknown. It rejoins its part, and the budget."""
        if time.monotonic() >= self._next_sweep_s:
            self._sweep, self._next_sweep_s = self._files(), time.monotonic() + SWEEP_EVERY_S
        for file in list(islice(self._sweep, FILES_AT_ONCE)):
            run, *within = file.relative_to(self.folder).parts
            part, compact = f"{run}-{file.name.partition('-')[0]}", len(within) > 1
            with suppress(FileNotFoundError):
                settled = file.stat().st_mtime < max(self._opened_s, time.time() - SETTLED_S)
                if settled and file not in self.of(part, compact):
                    of_pouch = picture_stem(self.folder, part, "pouch").parent.exists()
                    self.add(part, file, ("pouch" if of_pouch else "small") if compact else "reject", of_pouch)

    def _bytes_by_kind(self) -> dict[PictureKind, int]:
        return dict(map(tuple, self._database.query("SELECT kind, sum(bytes) FROM picture_bytes GROUP BY kind")))

    def _drop(self, rows: list[Columns]) -> None:
        for row in rows:
            (self.folder / row["file"]).unlink(missing_ok=True)  # before the row: a full disk takes no write
        if rows:
            self._database.execute_many("DELETE FROM captures WHERE id = ?", [(row["id"],) for row in rows])

    def _files(self) -> Iterator[Path]:
        """The latest runs first, since a review may be waiting for their pictures.

        Of a run's many folders of compact pictures, only the last two can have been in use at a stop.
        """
        for run in sorted(self.folder.iterdir(), key=os.path.getmtime, reverse=True):
            with suppress(OSError):
                entries = list(run.iterdir())
                folders = sorted((path for path in entries if not path.suffix), key=lambda path: path.name[-9:])
                yield from (path for path in entries if path.suffix)
                for folder in folders[-2:]:
                    yield from folder.iterdir()
                for folder in (*folders, run):
                    if folder.stat().st_mtime < max(self._opened_s, time.time() - SWEEP_EVERY_S):
                        with suppress(OSError):  # it is not empty
                            folder.rmdir()
