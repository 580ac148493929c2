"""The only code that changes a pouch. It derives the state, and writes the history with it."""

import json
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from edge.config.order_files import Action
from edge.orders.pouch import DECISIONS, DISPUTED, UNSERVED, Event, EventKind, Pouch, State
from edge.records import clock
from edge.records.database import Database
from edge.records.stored_parts import order_json
from models.refusal import Refusal

EVENTS = """
    SELECT pouch_events.*, pouches.pouch, pouches.state AS state_now
    FROM pouch_events CROSS JOIN pouches ON pouches.id = pouch_id
"""
IS_DECISION = f"kind IN {DECISIONS}"


class PouchChanged(Refusal):
    """Something has happened to the pouch since it was shown."""

    def __init__(self, since: list[Event]) -> None:
        super().__init__("This pouch or its order has changed since it was shown. Look at it again.")
        self.since = since


class OrderRow(NamedTuple):
    """A row of `order_changes`, in the columns' own forms. All but the last are columns of `pouches` too."""

    pouch: str
    place: int
    items: str | None
    problem: str
    lots: str
    patient: str
    ward: str
    dose_time: str
    action: Action


class Fates:
    """Call what changes a pouch inside a transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def where(self, condition: str, *values: object) -> list[Pouch]:
        return self._database.rows(Pouch, f"SELECT * FROM pouches WHERE {condition}", *values)

    def get(self, pouch_id: int) -> Pouch | None:
        return next(iter(self.where("id = ?", pouch_id)), None)

    def of_number(self, number: str) -> list[Pouch]:
        """Oldest first."""
        return self.where("pouch = ? ORDER BY id", unicodedata.normalize("NFC", number))

    def of_part(self, part: str) -> Pouch | None:
        return next(iter(self.where("id = (SELECT pouch_id FROM pouch_events WHERE part = ?)", part)), None)

    def of_event(self, event: int) -> Pouch | None:
        return next(iter(self.where("id = (SELECT pouch_id FROM pouch_events WHERE id = ?)", event)), None)

    def history(self, pouch_id: int) -> list[Event]:
        """Oldest first."""
        return self._database.rows(Event, f"{EVENTS} WHERE pouch_id = ? ORDER BY pouch_events.id", pouch_id)

    def as_shown(self, revision: int) -> Pouch:
        """The pouch, if this is still its revision."""
        pouch = self.of_event(revision)
        if pouch and pouch.revision == revision:
            return pouch
        raise PouchChanged([event for event in self.history(pouch.id) if event.id > revision] if pouch else [])

    def add_orders(self, orders: Sequence[tuple[OrderRow, State]], file: int, user: str) -> range:
        """Returns their identities. A pouch's identity is its first event's."""
        first = self._next_event()
        columns = ", ".join(OrderRow._fields[:-1])
        self._database.insert_many(
            f"pouches (id, revision, strip, file, standing, state, current, {columns})",
            [
                (at, at, file, file, state, state, state not in DISPUTED, *order[:-1])
                for at, (order, state) in enumerate(orders, first)
            ],
        )
        self._database.execute(
            "INSERT INTO pouch_events (id, pouch_id, at, synchronised, kind, state, user, items, file) "
            "SELECT id, id, ?, ?, 'ordered', state, ?, items, file FROM pouches WHERE id >= ?",
            *(clock.stamp(), clock.synchronised(), user, first),
        )
        return range(first, first + len(orders))

    def add_without_order(self, number: str | None) -> Pouch:
        """Record its scan next."""
        first = self._next_event()
        self._database.insert("pouches", id=first, revision=first, pouch=number, state="review", standing="held")
        return self.where("id = ?", first)[0]

    def record(
        self,
        pouch: Pouch,
        kind: EventKind,
        user: str | None = None,
        why: str = "",
        scan: str | None = None,
        entry: int | None = None,
        **changes: Any,
    ) -> Pouch:
        """Change the pouch, and add the event to its history. `scan` is its part, and `entry` its audit entry."""
        faults = pouch.against_accepting if user else changes.get("faults", "")
        pouch = self.update(pouch, revision=self._next_event(), **changes)
        self._database.insert(
            "pouch_events",
            id=pouch.revision,
            pouch_id=pouch.id,
            at=clock.stamp(),
            synchronised=clock.synchronised(),
            kind=kind,
            state=pouch.state,
            user=user,
            why=why,
            part=scan,
            batch=pouch.batch,
            items=_stored(pouch.items),
            faults=faults,
            entry=entry,
            file=changes.get("file"),
        )
        return pouch

    def update(self, pouch: Pouch, **changes: Any) -> Pouch:
        """Without an event, which suits only the moment for which a pouch is at the camera."""
        changes["state"] = self._state_of(pouch.model_copy(update=changes))
        assignments = ", ".join(f"{column} = ?" for column in changes)
        values = (json.dumps(value) if column == "lots" else _stored(value) for column, value in changes.items())
        self._database.execute(f"UPDATE pouches SET {assignments} WHERE id = ?", *values, pouch.id)
        return pouch.model_copy(update=changes)

    def join(self, scanned: Pouch, order: Pouch) -> Pouch:
        """A pouch that had no order turns out to have this one. Record an event of the result next."""
        self._database.execute("UPDATE pouch_events SET pouch_id = ? WHERE pouch_id = ?", order.id, scanned.id)
        self._database.execute("DELETE FROM pouches WHERE id = ?", scanned.id)
        shown = order if order.in_review else scanned
        changes = {"in_review": order.in_review or scanned.in_review, "part": shown.part, "batch": shown.batch}
        return self.update(order, **changes, needs_sign_off=order.needs_sign_off or scanned.needs_sign_off)

    def forget_patients(self, pouches: Sequence[Pouch]) -> None:
        sql = "UPDATE pouches SET patient = '', ward = '', dose_time = '' WHERE id IN (SELECT value FROM json_each(?))"
        self._database.execute(sql, json.dumps([pouch.id for pouch in pouches]))

    def _state_of(self, pouch: Pouch) -> State:
        if pouch.claimed_by:
            return "claimed"
        if pouch.in_review or pouch.standing == "held":
            return "review"
        return "conflict" if pouch.current and self._waits_for_dispute(pouch) else pouch.standing

    def _waits_for_dispute(self, pouch: Pouch) -> bool:
        """A pouch that is done with waits only if a change has come that may be meant for it."""
        sql = f"SELECT cause FROM pouches WHERE pouch = ? AND +standing IN {DISPUTED}"
        rivals = self._database.query(sql, pouch.pouch)
        return any(cause or pouch.standing in (*UNSERVED, "unreadable") for (cause,) in rivals)

    def _next_event(self) -> int:
        return int(self._database.value("SELECT coalesce(max(id), 0) + 1 FROM pouch_events"))


def in_force(pouches: Sequence[Pouch]) -> Pouch | None:
    return next((pouch for pouch in pouches if pouch.current), None)


def unordered(pouches: Sequence[Pouch]) -> list[Pouch]:
    """Those that were scanned without an order, and are not yet done with."""
    return [pouch for pouch in pouches if pouch.strip is None and pouch.state in ("review", "repair")]


def _stored(value: object) -> object:
    return order_json(value) if isinstance(value, dict) else value
