"""Keeps the counts, for each batch and since the records began."""

from collections import Counter
from typing import get_args

from edge.contracts.activity import Activity, Mode
from edge.contracts.counts import Totals
from edge.records.database import Database
from models.verdict import SEVERITIES

STATION = ""  # in place of a batch: the counts since the records began


class Tally:
    """What one transaction adds to the counts."""

    def __init__(self) -> None:
        self._parts: Counter[tuple[str, Mode, bool, str]] = Counter()

    def add(self, activity: Activity, name: str, parts: int = 1, is_reason: bool = False) -> None:
        for batch in {STATION, activity.batch or STATION}:
            self._parts[batch, activity.mode, is_reason, name] += parts

    def write(self, database: Database) -> None:
        database.execute_many(
            "INSERT INTO tallies VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET parts = parts + excluded.parts",
            [(*key, parts) for key, parts in self._parts.items()],
        )


def read_totals(database: Database, batch: str | None) -> Totals:
    with database.snapshot():
        tallies = database.query("SELECT * FROM tallies WHERE batch = ? ORDER BY parts DESC", batch or STATION)
        sql = "SELECT mode, count(*) FROM in_flight WHERE ? IS NULL OR batch = ? GROUP BY mode"
        in_flight = {row[0]: row[1] for row in database.query(sql, batch, batch)}

    def named(mode: Mode, is_reason: bool) -> dict[str, int]:
        return {row["name"]: row["parts"] for row in tallies if (row["mode"], row["is_reason"]) == (mode, is_reason)}

    def counts(mode: Mode) -> dict[str, object]:
        figures = named(mode, False)
        severities = {severity: figures.pop(severity) for severity in SEVERITIES if severity in figures}
        return {**figures, "in_flight": in_flight.get(mode, 0), "reasons": named(mode, True), "severities": severities}

    return Totals.model_validate({mode: counts(mode) for mode in get_args(Mode)})
