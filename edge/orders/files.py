"""Takes orders files in. Each is written in short steps and comes into force in one, so nobody sees half of it."""

import json
import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import count, islice

from pydantic import Field

from edge.orders.amendments import Amendments, Change, Content, Effect
from edge.orders.fates import Fates
from edge.orders.parsing import OrderChange
from edge.orders.pouch import UNSERVED
from edge.orders.taken import TakenFiles
from edge.records import clock
from edge.records.audit import Audit
from edge.records.database import NEWEST, PAGE, CannotRecord, Database, Row
from edge.records.stored_parts import order_json
from models.refusal import Refusal

CHANGES_AT_ONCE = 250  # some milliseconds of the writer's time
AMENDED_AT_ONCE = 40  # each takes several statements
CHANGED_AFTER_READING = "Its file changed after the station had read it."

# Cancelling pouches that were never ordered makes no strip.
IS_STRIP = f"""(
    EXISTS (SELECT 1 FROM file_effects WHERE strip = order_files.id AND effect NOT IN ('cancelled', 'repeated'))
    OR EXISTS (SELECT 1 FROM strip_tallies WHERE strip = order_files.id AND state IN {UNSERVED})
)"""
_AMONG = "pouch IN (SELECT value FROM json_each(?))"
_CHANGES_AMONG = f"SELECT {', '.join(Change._fields)} FROM order_changes WHERE file = ? AND {_AMONG}"


class FileEffect(Row):
    strip: int
    effect: Effect
    pouches: int


class OrderFile(Row):
    """Its new orders, if it has any, are the strip with its number."""

    id: int
    source: str = Field(description="The file's name, which only pharmacy staff are shown.")
    user: str
    at: datetime
    strip: int | None
    effects: list[FileEffect]

    @property
    def summary(self) -> str:
        """What it changed, and where."""
        words = {"ordered": "new", "disputed": "with a number in use", "repeated": "unchanged"}
        by_strip: dict[int, list[str]] = {}
        for each in self.effects:
            by_strip.setdefault(each.strip, []).append(f"{each.pouches:,} {words.get(each.effect, each.effect)}")
        places = {
            strip: "Not ordered here" if strip == self.id != self.strip else f"Strip {strip}" for strip in by_strip
        }
        return " ".join(f"{places[strip]}: {', '.join(said)}." for strip, said in by_strip.items()) or "No new orders."


class OrderFiles:
    """Several files may be on their way in at once, so that a huge one holds up no other."""

    def __init__(
        self, database: Database, audit: Audit, fates: Fates, amendments: Amendments, taken: TakenFiles
    ) -> None:
        self._database, self._audit, self._fates, self._amendments = database, audit, fates, amendments
        self._taken = taken
        self._tickets = count(int(database.value("SELECT coalesce(max(ticket), 0) + 1 FROM order_files")))
        self._in_hand: set[int] = set()
        self._resuming = threading.Lock()

    def ticket(self) -> int:
        """Draw one when a file arrives, if it may be read only after later ones."""
        return next(self._tickets)

    def take(
        self,
        changes: Mapping[str, OrderChange],
        source: str,
        user: str,
        identity: str | None = None,
        ticket: int | None = None,
        copy: str | None = None,
    ) -> OrderFile:
        """`copy` is the file's name in `taken`, if it is there already."""
        if not changes:
            raise Refusal(f"{source}: The file holds no orders. Put a row under the header for each item of a pouch.")
        with self._database.transaction():
            day = clock.day_not_before(self._database.value("SELECT day FROM order_files ORDER BY id DESC LIMIT 1"))
            when = {"at": clock.stamp(), "synchronised": clock.synchronised(), "day": day}
            name, ticket = copy or self._taken.name_for(source), ticket or self.ticket()
            file = self._database.insert("order_files", source=source, user=user, copy=name, ticket=ticket, **when)
            self._in_hand.add(file)
        try:
            self._write(file, changes)
            if not copy:
                self._taken.keep(name, changes)
            with self._database.transaction():
                turn = self._database.value("SELECT coalesce(max(turn), 0) + 1 FROM order_files")
                self._database.execute(
                    "UPDATE order_files SET turn = ?, identity = ? WHERE id = ?", turn, identity, file
                )
                self._audit.append(user, "add orders", None, f"orders file {file}: {len(changes)} pouches")
            with suppress(CannotRecord):  # the file is in force all the same, and `resume` goes on with it
                self._finish(file)
        finally:
            self._in_hand.discard(file)
        return self._where("id = ?", file)[0]

    def with_identity(self, identity: str) -> int | None:
        file: int | None = self._database.value("SELECT id FROM order_files WHERE identity = ?", identity)
        return file

    def page(self, before: int | None = None, limit: int = PAGE) -> list[OrderFile]:
        """Newest first."""
        return self._where("id < ? AND turn IS NOT NULL ORDER BY id DESC LIMIT ?", before or NEWEST, limit)

    def affecting(self, strip: int) -> list[OrderFile]:
        """Its own file, and those that repeated or changed its orders. Oldest first."""
        return self._where("id IN (SELECT file FROM file_effects WHERE strip = ?) ORDER BY id LIMIT ?", strip, PAGE)

    def doubt(self, file: int) -> None:
        """The file was not whole. Its orders serve no pouch until they come again, and what passed is reviewed."""
        self._finish(file)
        condition = "file = ? AND items IS NOT NULL AND standing NOT IN ('discarded', 'dropped') LIMIT ?"
        while True:
            with self._database.transaction():
                if not (pouches := self._fates.where(condition, file, AMENDED_AT_ONCE)):
                    return
                for pouch in pouches:
                    self._amendments.amend(pouch, Content(problem=CHANGED_AFTER_READING), file, "file_changed")
            self._database.give_way()

    def resume(self) -> None:
        """Finish with the files that a stop or a full disk interrupted."""
        if unfinished := self._database.query("SELECT id FROM order_files WHERE NOT finished"):
            with self._resuming:
                for (file,) in unfinished:
                    if file not in self._in_hand:
                        self._finish(file)

    def apply_due(self, numbers: Collection[str]) -> None:
        """Bring these numbers up to date with every file in force. Call it in a transaction."""
        among = json.dumps(list(numbers))
        sql = "SELECT id, ticket, turn FROM order_files INDEXED BY unfinished_files WHERE NOT finished AND turn"
        for file, ticket, turn in sorted(self._database.query(sql), key=lambda row: row["turn"]):
            if changes := [*map(Change._make, self._database.query(_CHANGES_AMONG, file, among))]:
                self._database.execute(f"DELETE FROM order_changes WHERE file = ? AND {_AMONG}", file, among)
                later = "SELECT id FROM order_files WHERE ticket > ? AND +turn < ?"
                overtakers = {row[0] for row in self._database.query(later, ticket, turn)}
                effects = self._amendments.apply(changes, file, overtakers)
                self._database.execute_many(
                    "INSERT INTO file_effects VALUES (?, ?, ?, ?) "
                    "ON CONFLICT DO UPDATE SET pouches = pouches + excluded.pouches",
                    [(file, *where, pouches) for where, pouches in effects.items()],
                )

    def _write(self, file: int, changes: Mapping[str, OrderChange]) -> None:
        rising = sorted(changes, key=lambda pouch: (len(pouch), pouch))  # so that each step touches few pages
        rows = ((file, pouch, place, *_columns(changes[pouch])) for place, pouch in enumerate(rising, 1))
        while chunk := list(islice(rows, CHANGES_AT_ONCE)):
            self._database.insert_many("order_changes", chunk)
            self._database.give_way()

    def _finish(self, file: int) -> None:
        """Apply what is left of a file in force, or remove one that never came into force."""
        while True:
            with self._database.transaction():
                if not (found := self._database.query("SELECT turn, copy FROM order_files WHERE id = ?", file)):
                    return
                [(turn, copy)], numbers = found, self._next_step(file)
                if numbers and turn:
                    self.apply_due(numbers)
                elif numbers:
                    self._database.execute(
                        f"DELETE FROM order_changes WHERE file = ? AND {_AMONG}", file, json.dumps(numbers)
                    )
                elif turn:
                    self._database.execute("UPDATE order_files SET finished = 1 WHERE id = ?", file)
                    return
                else:
                    self._taken.erase(copy)
                    self._database.execute("DELETE FROM order_files WHERE id = ?", file)
            self._database.give_way()

    def _next_step(self, file: int) -> list[str]:
        known = "EXISTS (SELECT 1 FROM pouches WHERE pouches.pouch = order_changes.pouch)"
        rows = self._database.query(
            f"SELECT pouch, {known} FROM order_changes WHERE file = ? LIMIT ?", file, CHANGES_AT_ONCE
        )
        amending = [at for at, row in enumerate(rows) if row[1]]
        return [row[0] for row in (rows[: amending[AMENDED_AT_ONCE]] if len(amending) > AMENDED_AT_ONCE else rows)]

    def _where(self, condition: str, *values: object) -> list[OrderFile]:
        files = f"SELECT id, source, user, at, iif({IS_STRIP}, id, NULL) AS strip FROM order_files WHERE {condition}"
        effects = "SELECT * FROM file_effects WHERE file = ? ORDER BY strip != file, strip"
        with self._database.snapshot():
            return [
                OrderFile(**dict(row), effects=self._database.rows(FileEffect, effects, row["id"]))
                for row in self._database.query(files, *values)
            ]


def _columns(change: OrderChange) -> tuple[object, ...]:
    items = None if change.problem or change.action == "cancel" else order_json(change.order)
    lots = json.dumps(dict(change.lots)) if change.lots else "{}"
    return change.action, items, change.problem, lots, change.patient, change.ward, change.dose_time
