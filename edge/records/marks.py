"""People's marks on rejects: good after all, or truly bad. A mark is for learning, and changes no part's fate."""

from typing import Literal, TypeAlias

from edge.records.audit import Audit, Entry
from edge.records.database import Database

Mark: TypeAlias = Literal["good", "bad"]

ACTION = "mark reject"
"""A mark is an entry of the audit trail, with the part as its `old` and the mark as its `new`."""

MOST_KEPT = 500  # of marked parts whose captures outlast the picture budget: a gigabyte at most on a usual rig
LATEST_MARKED = f"SELECT old FROM audit WHERE action = '{ACTION}' ORDER BY id DESC LIMIT {MOST_KEPT}"


class Marks:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._database, self._audit = database, audit

    def set(self, part: str, mark: Mark | None, user: str) -> None:
        """A later mark replaces an earlier one, and None takes it back."""
        with self._database.transaction():
            if ((now := self.of(part)) and now.new) != mark:
                self._audit.append(user, ACTION, part, mark)

    def of(self, part: str) -> Entry | None:
        sql = "SELECT * FROM audit WHERE action = ? AND old = ? ORDER BY id DESC LIMIT 1"
        entry = self._database.row(Entry, sql, ACTION, part)
        return entry if entry and entry.new else None

    def with_captures(self) -> dict[str, Mark]:
        kept = "EXISTS (SELECT 1 FROM captures WHERE part = old AND kind = 'reject')"
        rows = self._database.query(f"SELECT old, new FROM audit WHERE action = ? AND {kept} ORDER BY id", ACTION)
        return {part: mark for part, mark in dict(map(tuple, rows)).items() if mark}
