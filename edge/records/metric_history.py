"""Changes of the Sparkplug metrics, kept until the plant must have had them."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from edge.records.database import Database

MOST_DROPPED_AT_ONCE = 2000  # keeps the write short


class Change(NamedTuple):
    id: int
    at_ms: int
    values: Mapping[str, bool | int | float | str | None]


class MetricHistory:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, at_ms: int, values: Mapping[str, object]) -> int:
        return self._database.insert("metric_history", at_ms=at_ms, changes=json.dumps(values, separators=(",", ":")))

    def last_id(self) -> int:
        """0 if there is none."""
        return int(self._database.value("SELECT max(id) FROM metric_history") or 0)

    def between(self, after: int, up_to: int, limit: int) -> list[Change]:
        sql = "SELECT * FROM metric_history WHERE id > ? AND id <= ? ORDER BY id LIMIT ?"
        return [Change(row[0], row[1], json.loads(row[2])) for row in self._database.query(sql, after, up_to, limit)]

    def forget_up_to(self, last: int) -> None:
        if self.between(0, last, 1):
            self._database.execute("DELETE FROM metric_history WHERE id <= ?", last)

    def trim(self, limit: int) -> None:
        """The oldest go first."""
        if (last_excess := self.last_id() - limit) > 0 and (oldest := self.between(0, last_excess, 1)):
            self.forget_up_to(min(last_excess, oldest[0].id + MOST_DROPPED_AT_ONCE))
