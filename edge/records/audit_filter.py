"""Which entries of the audit trail are wanted, by person, day and action."""

from dataclasses import dataclass
from datetime import date, datetime, time, timezone, tzinfo

from edge.records import clock


@dataclass(frozen=True)
class AuditFilter:
    user: str = ""
    day: date | None = None
    zone: tzinfo = timezone.utc
    """In which the day begins and ends."""

    action: str = ""
    """Any part of an action's words, in any letter case."""

    def condition(self) -> tuple[str, list[str]]:
        """SQL that goes on a WHERE clause, and its values."""
        terms: dict[str, list[str]] = {}
        if self.user:
            terms["user = ? COLLATE NOCASE"] = [self.user]
        if self.day:
            ends = [clock.stamp(datetime.combine(self.day, end, self.zone)) for end in (time.min, time.max)]
            terms["id IN (SELECT id FROM audit WHERE at BETWEEN ? AND ?)"] = ends  # so that it uses the index of times
        if self.action:
            terms["instr(lower(action), lower(?))"] = [self.action]
        return "".join(f" AND {term}" for term in terms), [value for values in terms.values() for value in values]


EVERY_ENTRY = AuditFilter()
