"""Results for the pharmacy system: a CSV file for each strip, from its release on."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from edge.contracts.formulas import guarded
from edge.orders.fates import Fates
from edge.orders.reviews import deciding
from edge.orders.strips import ON_HOLD, Strip, Strips
from edge.orders.taken import STAMP
from edge.records import clock
from edge.records.database import STREAMED, Database
from hw.whole_file import write_whole

COLUMNS = ("strip", "strip_state", "pouch", "state", "findings", "decided_by", "reason", "time_utc", "batch")
STRIPS_AT_ONCE = 10
FOLDER_MODE, FILE_MODE = 0o770, 0o660  # the pharmacy system is in the station's group


class Results:
    def __init__(self, database: Database, fates: Fates, strips: Strips, folder: Path | None) -> None:
        self._database, self._fates, self._strips, self._folder = database, fates, strips, folder

    def as_csv(self, strip: int) -> bytes:
        text = io.StringIO()
        with self._database.snapshot():
            if found := self._strips.get(strip):
                csv.writer(text).writerows([COLUMNS, *self._rows(found)])
        return text.getvalue().encode()

    def publish(self) -> None:
        """Write the file of each strip that is newly released, and again whenever it changes. Raises OSError."""
        if not self._folder or self._database.value("SELECT 1 FROM order_files WHERE NOT finished AND turn"):
            return
        sql = f"""
            SELECT id, changes FROM order_files INDEXED BY unpublished_strips
            WHERE changes IS NOT published AND finished AND (published IS NOT NULL OR id NOT IN ({ON_HOLD})) LIMIT ?
        """
        for number, changes in self._database.query(sql, STRIPS_AT_ONCE):
            if strip := self._strips.get(number):
                with suppress(FileExistsError):
                    self._folder.mkdir(parents=True)
                    self._folder.chmod(FOLDER_MODE)
                write_whole(self._folder / name_of(strip), self.as_csv(number), mode=FILE_MODE)
            self._database.execute("UPDATE order_files SET published = ? WHERE id = ?", changes, number)

    def erase(self, number: int) -> None:
        if self._folder and (strip := self._strips.get(number)):
            (self._folder / name_of(strip)).unlink(missing_ok=True)

    def _rows(self, strip: Strip) -> Iterator[list[object]]:
        place: int | None = 0
        while pouches := self._strips.pouches(strip.id, after=place, limit=STREAMED):
            place = pouches[-1].place
            for pouch in pouches:
                history = self._fates.history(pouch.id)
                last = deciding(pouch, history)
                texts = pouch.pouch, pouch.state, pouch.faults, last and last.user, last and last.why
                cells = (guarded(text or "") for text in texts)
                yield [strip.id, strip.state, *cells, clock.stamp((last or history[-1]).at), pouch.batch]


def name_of(strip: Strip) -> str:
    """With the time of its orders, because a restore makes strip numbers come again."""
    return f"strip-{strip.id}-{strip.at:{STAMP}}.csv"
