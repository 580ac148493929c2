"""Messages that wait for the broker. Each is written in the transaction of the record that it tells of."""

import json
import secrets
from collections.abc import Iterable
from typing import NamedTuple

from edge.config.sections import Config
from edge.contracts.payloads import Queued
from edge.records import clock
from edge.records.database import Database

MOST_DROPPED_AT_ONCE = 2000  # keeps the write short


class Waiting(NamedTuple):
    sequence: int
    topic: str
    payload: str


class Outbox:
    def __init__(self, database: Database, config: Config) -> None:
        self._database = database
        self._config = config
        self._opening = secrets.token_hex(8)  # never stored, so no restart or restore can repeat it

    def header(self) -> dict[str, object]:
        station = self._config.station
        return {
            "site": station.site,
            "station": station.name,
            "history": self._database.fact("history"),
            "at": clock.now(),
            "clock_synchronised": clock.synchronised(),
        }

    def post(self, kind: type[Queued], **fields: object) -> None:
        if not self._config.mqtt:
            return
        with self._database.transaction():
            self._database.add_to_fact("posted", 1)
            sequence = self._database.fact("posted")
            identity = {"id": f"{self._opening}-{sequence}", "sequence": sequence}
            payload = kind.model_validate(self.header() | identity | fields).payload()
            self._database.execute("INSERT INTO outbox VALUES (?, ?, ?)", sequence, kind.topic, payload)

    def after(self, sequence: int, limit: int) -> list[Waiting]:
        sql = "SELECT * FROM outbox WHERE sequence > ? ORDER BY sequence LIMIT ?"
        return [Waiting(*row) for row in self._database.query(sql, sequence, limit)]

    def delivered(self, sequences: Iterable[int]) -> None:
        with self._database.transaction():
            sql = "DELETE FROM outbox WHERE sequence IN (SELECT value FROM json_each(?))"
            delivered = self._database.execute(sql, json.dumps(sorted(sequences)))
            self._database.add_to_fact("delivered", delivered)

    def waiting(self) -> int:
        with self._database.snapshot():
            return int(self._database.fact("posted") or 0) - int(self._database.fact("delivered") or 0) - self.dropped()

    def dropped(self) -> int:
        return int(self._database.fact("dropped") or 0)

    def trim(self, limit: int) -> None:
        """Reject events go first, oldest first, because the statistics still count them."""
        if (excess := min(self.waiting() - limit, MOST_DROPPED_AT_ONCE)) > 0:
            with self._database.transaction():
                least_missed = "SELECT sequence FROM outbox ORDER BY topic != 'events/reject', sequence LIMIT ?"
                dropped = self._database.execute(f"DELETE FROM outbox WHERE sequence IN ({least_missed})", excess)
                self._database.add_to_fact("dropped", dropped)
