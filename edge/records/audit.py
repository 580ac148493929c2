"""The audit trail. Each entry's hash covers the one before it, so that a change shows."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from edge.records import clock
from edge.records.audit_filter import EVERY_ENTRY, AuditFilter
from edge.records.database import NEWEST, PAGE, Database, Row
from models.refusal import Refusal

STATION_USER = "(station)"  # no person's name can hold brackets
_SEAL = "0:|[0-9]{1,18}:[0-9a-f]{64}"
_COLUMNS = "id, at, synchronised, user, action, old, new, why"


class Entry(Row):
    id: int
    at: datetime
    synchronised: bool
    user: str
    action: str
    old: str
    new: str
    why: str
    hash: str


@dataclass(frozen=True)
class Verification:
    entries: int
    problem: str | None
    """None if the trail is intact."""


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, user: str, action: str, old: object, new: object, why: str = "") -> int:
        """Returns the entry's number. A value that is not text is kept as JSON."""
        with self._database.transaction():
            number, previous = self._head()
            entry = (number + 1, clock.stamp(), int(clock.synchronised()), user, action, _text(old), _text(new), why)
            digest = _hash(previous, entry)
            self._database.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *entry, digest)
            self._database.set_fact("audit_seal", f"{number + 1}:{digest}")
        return number + 1

    def seal(self) -> str:
        """The newest entry's number and hash. Kept elsewhere, it exposes even a trail that was rewritten whole."""
        return str(self._database.fact("audit_seal") or "0:")

    def page(self, before: int | None = None, limit: int = PAGE, only: AuditFilter = EVERY_ENTRY) -> list[Entry]:
        """Newest first."""
        condition, values = only.condition()
        sql = f"SELECT * FROM audit WHERE id < ? {condition} ORDER BY id DESC LIMIT ?"
        return self._database.rows(Entry, sql, before or NEWEST, *values, limit)

    def entries(self, first: int = 1, last: int | None = None, only: AuditFilter = EVERY_ENTRY) -> Iterator[Entry]:
        """Oldest first."""
        condition, values = only.condition()
        sql = f"SELECT * FROM audit WHERE id > ? AND id <= ? {condition} ORDER BY id"
        rows = self._database.stream(sql, first - 1, last or NEWEST, *values)
        return (Entry.model_validate(dict(row)) for row in rows)

    def users(self) -> list[str]:
        """Everyone who has an entry. It steps through the index, so its time does not grow with the trail."""
        users, sql = [""], "SELECT min(user COLLATE NOCASE) FROM audit WHERE user > ? COLLATE NOCASE"
        while user := self._database.value(sql, users[-1]):
            users.append(user)
        return users[1:]

    def verify(self, seal: str | None = None, first: int = 1, last: int | None = None) -> Verification:
        """Check the whole trail or a run of its entries, and that `seal`, taken earlier, is part of it."""
        if seal and not re.fullmatch(_SEAL, seal.strip()):
            raise Refusal("That is not a seal. Copy it whole: a number, a colon and 64 hex digits.")
        with self._database.snapshot() as reader:
            last = last or self._head()[0]
            previous, number = self._hash_of(first - 1), first - 1
            sql = f"SELECT {_COLUMNS}, hash FROM audit WHERE id BETWEEN ? AND ? ORDER BY id"
            for *entry, digest in reader.execute(sql, (first, last)):
                if entry[0] != number + 1 or digest != _hash(previous, tuple(entry)):
                    break
                previous, number = digest, number + 1
            return Verification(number - first + 1, self._problem(number, last, seal))

    def _problem(self, sound_up_to: int, last: int, seal: str | None) -> str | None:
        if sound_up_to < last:
            return f"Entry {sound_up_to + 1} was changed or removed."
        number, digest = self._head()
        newest, oldest = (self._database.value(f"SELECT {end}(id) FROM audit") for end in ("max", "min"))
        if (newest or 0) != number or oldest not in (None, 1) or self._hash_of(number) != digest:
            return "Entries were added, changed or removed at an end of the trail."
        if seal:
            sealed, _, digest = seal.strip().partition(":")
            if self._hash_of(int(sealed)) != digest:
                return "The trail does not hold that seal: it was rewritten, or restored from an earlier backup."
        return None

    def _head(self) -> tuple[int, str]:
        number, _, digest = self.seal().partition(":")
        return int(number) if number.isdecimal() else 0, digest

    def _hash_of(self, number: int) -> str:
        return str(self._database.value("SELECT hash FROM audit WHERE id = ?", number) or "")


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str)


def _hash(previous: str, entry: tuple[object, ...]) -> str:
    return hashlib.sha256(json.dumps([previous, *entry], default=repr).encode()).hexdigest()
