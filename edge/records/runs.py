"""Runs of the gate. One that did not end cleanly leaves a gap, never an invented count."""

from datetime import datetime

from edge.contracts.payloads import GapEvent
from edge.records import clock
from edge.records.batches import open_batch
from edge.records.database import Database, Row
from edge.records.outbox import Outbox
from edge.records.parts import Parts

STOPPED = "station_stopped"


class Gap(Row):
    """Parts that reached the sensor after `after_part`, until the next run, are in no count."""

    run: str
    batch: str | None
    after_part: str | None
    since: datetime
    until: datetime
    synchronised: bool
    unknown: int
    """The parts that were in flight. They are counted, as unknown."""


class Runs:
    def __init__(self, database: Database, outbox: Outbox, parts: Parts) -> None:
        self._database, self._outbox, self._parts = database, outbox, parts

    def begin(self, run: str) -> bool:
        """Returns whether the run before it ended uncleanly."""
        with self._database.transaction():
            unended = self._database.query("SELECT * FROM runs WHERE id = (SELECT max(id) FROM runs) AND NOT ended")
            unknown = self._parts.abandon(STOPPED)
            for last in unended:
                gap = {
                    "run": last["run"],
                    "batch": open_batch(self._database),
                    "after_part": last["last_part"],
                    "since": last["checkpoint"],
                    "until": clock.stamp(),
                    "unknown": unknown,
                }
                self._database.insert("gaps", **gap, synchronised=clock.synchronised())
                self._outbox.post(GapEvent, **gap)
            self._database.insert("runs", run=run, checkpoint=clock.stamp())
        return bool(unended)

    def end(self) -> None:
        with self._database.transaction():
            self._parts.abandon(STOPPED)
            self._database.execute("UPDATE runs SET ended = 1 WHERE id = (SELECT max(id) FROM runs)")

    def gaps(self, batch: str | None = None) -> list[Gap]:
        of_batch = "batch = ?" if batch else "? IS NULL"
        return self._database.rows(Gap, f"SELECT * FROM gaps WHERE {of_batch} ORDER BY id", batch)
