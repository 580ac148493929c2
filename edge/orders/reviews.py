"""The pouches that wait for a pharmacist. A decision stands beside the station's verdict, never in its place."""

from collections.abc import Iterator
from datetime import datetime
from sqlite3 import Row as Columns
from typing import Literal, TypeAlias

from pydantic import Json

from edge.orders.book import DISPUTED, UNSERVED, OrderBook, State, in_force
from edge.records import clock
from edge.records.audit import Audit
from edge.records.database import NEWEST, PAGE, Database, Row
from edge.records.stored_parts import StoredPart, StoredParts
from models.refusal import Refusal

Decision: TypeAlias = Literal["accept", "repair", "discard"]

STATE_AFTER: dict[str, State] = {"accept": "accepted", "repair": "repair", "discard": "discarded"}


class Review(Row):
    id: int
    part: StoredPart
    pouch: str | None
    """None if its barcode was not read."""

    strip: int | None
    order: Json[dict[str, float]] | None
    """What it must hold now. Empty if the order is cancelled, and None if there is none."""

    changed: Literal["order_replaced", "order_cancelled"] | None
    """The order changed after the station judged the pouch."""

    decision: Decision | None
    user: str | None
    why: str | None
    decided: datetime | None


class Reviews:
    def __init__(self, database: Database, audit: Audit, orders: OrderBook, stored: StoredParts) -> None:
        self._database, self._audit, self._orders, self._stored = database, audit, orders, stored

    def queue(self, after: int | None = None, limit: int = PAGE) -> list[Review]:
        """Undecided, oldest first."""
        return self._where("decision IS NULL AND id > ? ORDER BY id LIMIT ?", after or 0, limit)

    def waiting(self, batch: str | None = None) -> int:
        of_batch = "+batch = ?" if batch else "? IS NULL"
        return int(self._database.value(f"SELECT count(*) FROM reviews WHERE decision IS NULL AND {of_batch}", batch))

    def decided(self, before: int | None = None, limit: int = PAGE) -> list[Review]:
        return self._where("decision IS NOT NULL AND id < ? ORDER BY id DESC LIMIT ?", before or NEWEST, limit)

    def get(self, review: int) -> Review | None:
        return next(iter(self._where("id = ?", review)), None)

    def of_batch(self, batch: str) -> Iterator[Review]:
        sql = "SELECT * FROM reviews WHERE id > ? AND batch = ? ORDER BY id"
        return map(self._review, self._database.stream(sql, 0, batch))

    def decision_on(self, part: str) -> str | None:
        """In words, if the part's latest review has one."""
        sql = "SELECT decision || ' (' || user || ')' FROM reviews WHERE part = ? ORDER BY id DESC LIMIT 1"
        words: str | None = self._database.value(sql, part)
        return words

    def decisions_in(self, batch: str) -> dict[str, int]:
        sql = "SELECT decision, count(*) FROM reviews WHERE batch = ? AND decision IS NOT NULL GROUP BY decision"
        return {row[0]: row[1] for row in self._database.query(sql, batch)}

    def decide(self, review: int, part: str, pouch: str | None, decision: Decision, user: str, why: str = "") -> bool:
        """Decide the pouch that was shown. Returns False for a second tap, which changes nothing."""
        if decision not in STATE_AFTER:
            raise Refusal("That is no decision. Accept, repair or discard the pouch.")
        with self._database.transaction():
            orders = self._orders.of_pouch(pouch) if pouch else []
            shown = self.get(review)
            if not shown or (shown.part.part, shown.pouch) != (part, pouch or None):
                raise Refusal("This pouch or its order has changed since it was shown. Look at it again.")
            if shown.decision == decision:
                return False
            if shown.decision:
                raise Refusal(f"{shown.user} has already decided to {shown.decision} this pouch. Go on to the next.")
            if decision != "discard" and shown.order == {}:
                raise Refusal("This pouch's order is cancelled. Take the pouch out, and discard it.")
            if order := self._order_decided(review, orders, decision):
                self._orders.set_state(order["id"], STATE_AFTER[decision])
                self._database.execute("UPDATE orders SET part = ? WHERE id = ?", part, order["id"])
            sql = "UPDATE reviews SET decision = ?, user = ?, why = ?, decided = ? WHERE id = ?"
            self._database.execute(sql, decision, user, why, clock.stamp(), review)
            verdict = ", ".join([shown.part.fate, *shown.part.reasons, *filter(None, [shown.changed])])
            self._audit.append(user, f"review part {part}, pouch {pouch or 'unread'}", verdict, decision, why)
        return True

    def _order_decided(self, review: int, orders: list[Columns], decision: Decision) -> Columns | None:
        """The order that the decision also settles, if any."""
        [(claimed, shown_items)] = self._database.query('SELECT order_id, "order" FROM reviews WHERE id = ?', review)
        if own := next((order for order in orders if order["id"] == claimed), None):
            if decision == "repair" and not own["current"]:
                raise Refusal("This pouch's number now belongs to a newer order. Accept or discard the pouch.")
            return own
        if any(order["state"] in DISPUTED for order in orders):
            if decision != "discard":
                raise Refusal("Two orders have this pouch's number. Settle which of them stands first.")
            return None
        order = in_force(orders)
        if not order or order["items"] != shown_items:
            return None
        if decision == "repair" and order["state"] in ("claimed", "review"):
            raise Refusal("Another scan of this number is not yet decided. Decide that one first.")
        return order if decision == "repair" or order["state"] in UNSERVED else None

    def _where(self, condition: str, *values: object) -> list[Review]:
        with self._database.snapshot():
            rows = self._database.query(f"SELECT * FROM reviews WHERE {condition}", *values)
            return [self._review(row) for row in rows]

    def _review(self, row: Columns) -> Review:
        return Review.model_validate(dict(row) | {"part": self._stored.get(row["part"])})
