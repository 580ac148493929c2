"""Finds entries of the audit trail by person, day and action."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timezone, tzinfo

from edge.records import clock
from edge.records.audit import Entry
from edge.records.database import NEWEST, PAGE, Database


@dataclass(frozen=True)
class AuditFilter:
    user: str = ""
    day: date | None = None
    zone: tzinfo = timezone.utc
    """In which the day begins and ends."""

    action: str = ""
    """Any part of an action's words, in any letter case."""

    def page(self, database: Database, before: int | None = None, limit: int = PAGE) -> list[Entry]:
        """Newest first."""
        condition, values = self._condition()
        sql = f"SELECT * FROM audit WHERE id < ? {condition} ORDER BY id DESC LIMIT ?"
        return database.rows(Entry, sql, before or NEWEST, *values, limit)

    def entries(self, database: Database) -> Iterator[Entry]:
        """Oldest first."""
        condition, values = self._condition()
        rows = database.stream(f"SELECT * FROM audit WHERE id > ? {condition} ORDER BY id", 0, *values)
        return (Entry.model_validate(dict(row)) for row in rows)

    def _condition(self) -> tuple[str, list[str]]:
        terms: dict[str, list[str]] = {}
        if self.user:
            terms["user = ? COLLATE NOCASE"] = [self.user]
        if self.day:
            ends = [clock.stamp(datetime.combine(self.day, end, self.zone)) for end in (time.min, time.max)]
            terms["id IN (SELECT id FROM audit WHERE at BETWEEN ? AND ?)"] = ends  # so that it uses the index of times
        if self.action:
            terms["instr(lower(action), lower(?))"] = [self.action]
        return "".join(f" AND {term}" for term in terms), [value for values in terms.values() for value in values]


def audited_users(database: Database) -> list[str]:
    """Everyone who has an entry. It steps through the index, so its time does not grow with the trail."""
    users = [""]
    while user := database.value("SELECT min(user COLLATE NOCASE) FROM audit WHERE user > ? COLLATE NOCASE", users[-1]):
        users.append(user)
    return users[1:]
