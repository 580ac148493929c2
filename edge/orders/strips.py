"""Strips, each the new orders of one file. One is on hold until its every pouch has passed or been decided."""

from datetime import datetime
from typing import Literal, get_args

from pydantic import Field, computed_field

from edge.orders.fates import Fates
from edge.orders.files import IS_STRIP
from edge.orders.pouch import HOLDING, Pouch, State
from edge.records import clock
from edge.records.audit import Audit
from edge.records.database import NEWEST, PAGE, Database, Row
from models.refusal import Refusal

_HELD_BY_OWN = f"""
    SELECT strip FROM strip_tallies WHERE state IN {HOLDING}
    UNION SELECT id FROM order_files INDEXED BY unfinished_files WHERE NOT finished
"""
# A file that was sent again with more pouches is one strip in the pharmacy, and two here.
_SHARES = "strip != file AND effect != 'cancelled'"
ON_HOLD = f"{_HELD_BY_OWN} UNION SELECT file FROM file_effects WHERE {_SHARES} AND strip IN ({_HELD_BY_OWN})"


class Strip(Row):
    id: int
    source: str = Field(description="Its file's name, which only pharmacy staff are shown.")
    user: str
    at: datetime
    on_hold: bool
    waits_for: list[int] = Field(description="Strips on hold that have pouches which its file named too.")
    left_at: datetime | None
    left_by: str | None
    pouches: dict[State, int] = Field(description="How many are in each state.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def state(self) -> Literal["on_hold", "released", "left"]:
        """A strip that has left is on hold again if one of its pouches must be called back."""
        return "on_hold" if self.on_hold else "left" if self.left_at else "released"


class Strips:
    def __init__(self, database: Database, audit: Audit, fates: Fates) -> None:
        self._database, self._audit, self._fates = database, audit, fates

    def page(self, before: int | None = None, limit: int = PAGE, on_hold: bool = False) -> list[Strip]:
        """Newest first."""
        only = f"AND id IN ({ON_HOLD})" if on_hold else ""
        return self._where(f"id < ? {only} ORDER BY id DESC LIMIT ?", before or NEWEST, limit)

    def get(self, strip: int) -> Strip | None:
        return next(iter(self._where("id = ?", strip)), None)

    def held(self) -> int:
        return int(self._database.value(f"SELECT count(*) FROM order_files WHERE id IN ({ON_HOLD}) AND {IS_STRIP}"))

    def held_of_batch(self, batch: str) -> list[int]:
        """The strips on hold of which the batch has seen a pouch."""
        seen = "SELECT strip FROM pouch_events CROSS JOIN pouches ON pouches.id = pouch_id WHERE pouch_events.batch = ?"
        return [row[0] for row in self._database.query(f"SELECT * FROM ({ON_HOLD}) INTERSECT {seen}", batch)]

    def pouches(
        self, strip: int, state: State | None = None, after: int | None = None, limit: int = PAGE
    ) -> list[Pouch]:
        """By number. `after` is a `place`."""
        in_state = "state = ?" if state else "? IS NULL"
        return self._fates.where(
            f"strip = ? AND {in_state} AND place > ? ORDER BY place LIMIT ?", strip, state, after or 0, limit
        )

    def leave(self, number: int, user: str) -> bool:
        """Note that the strip has left the pharmacy, which makes its decisions final. Returns False if it had."""
        with self._database.transaction():
            if not (strip := self.get(number)):
                raise Refusal("There is no such strip. Choose one under Strips.")
            if strip.on_hold:
                raise Refusal("This strip is on hold. Settle each of its pouches first.")
            if self._database.value("SELECT 1 FROM order_files WHERE NOT finished"):
                raise Refusal("An orders file is being taken in, and may change this strip. Try again in a moment.")
            if strip.left_at:
                return False
            sql = "UPDATE order_files SET left_at = ?, left_by = ?, changes = changes + 1 WHERE id = ?"
            self._database.execute(sql, clock.stamp(), user, number)
            self._audit.append(user, f"send out strip {number}", None, strip.pouches)
        return True

    def _where(self, condition: str, *values: object) -> list[Strip]:
        tallies = f"SELECT state, orders FROM strip_tallies WHERE state IN {get_args(State)} AND strip = ?"
        shared = f"SELECT DISTINCT strip FROM file_effects WHERE file = ? AND {_SHARES}"
        with self._database.snapshot():
            held, strips = {row[0] for row in self._database.query(_HELD_BY_OWN)}, []
            for row in self._database.query(f"SELECT * FROM order_files WHERE {IS_STRIP} AND {condition}", *values):
                waits_for = [strip for (strip,) in self._database.query(shared, row["id"]) if strip in held]
                pouches = {tally[0]: tally[1] for tally in self._database.query(tallies, row["id"])}
                on_hold = row["id"] in held or bool(waits_for)
                strips.append(Strip(**dict(row), on_hold=on_hold, waits_for=waits_for, pouches=pouches))
            return strips
