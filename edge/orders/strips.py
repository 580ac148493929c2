"""Strips, each the orders of one file. One is on hold until its every pouch has passed or been decided."""

from datetime import datetime
from typing import Literal, get_args

from pydantic import Json

from edge.orders.book import DISPUTED, NO_ITEMS, UNSERVED, OrderBook, State, in_force
from edge.orders.reviews import STATE_AFTER
from edge.records.audit import Audit
from edge.records.database import NEWEST, PAGE, Database, Row
from models.refusal import Refusal

HOLDING = (*UNSERVED, *DISPUTED, "claimed", "review")
SETTLED_AT_ONCE = 50  # keeps each transaction short

_ON_HOLD = f"""
    SELECT strip FROM strip_tallies WHERE state IN {HOLDING}
    UNION SELECT strip FROM reviews INDEXED BY open_reviews WHERE decision IS NULL AND strip IS NOT NULL
    UNION SELECT strip FROM (SELECT strip FROM order_changes LIMIT 1)
"""


class Strip(Row):
    id: int
    source: str
    user: str
    at: datetime
    on_hold: bool
    pouches: dict[State, int]
    """Each ordered pouch once, however often it was scanned. "waiting" are those never seen."""


class OrderedPouch(Row):
    id: int
    pouch: str
    strip: int
    place: int
    """Among its file's pouch numbers in rising order, from 1."""

    items: Json[dict[str, float]]
    state: State


class Dispute(Row):
    """Two orders with one number. Pouches with that number are rejected until a person settles it."""

    newer: OrderedPouch
    earlier: OrderedPouch


class Strips:
    def __init__(self, database: Database, audit: Audit, orders: OrderBook) -> None:
        self._database, self._audit, self._orders = database, audit, orders

    def page(self, before: int | None = None, limit: int = PAGE, on_hold: bool = False) -> list[Strip]:
        """Newest first."""
        only = f"AND id IN ({_ON_HOLD})" if on_hold else ""
        return self._where(f"id < ? {only} ORDER BY id DESC LIMIT ?", before or NEWEST, limit)

    def get(self, strip: int) -> Strip | None:
        return next(iter(self._where("id = ?", strip)), None)

    def held(self) -> int:
        return int(self._database.value(f"SELECT count(*) FROM strips WHERE id IN ({_ON_HOLD})"))

    def held_of_batch(self, batch: str) -> list[int]:
        """The strips on hold of which the batch has seen a pouch."""
        seen = "SELECT strip FROM parts CROSS JOIN orders USING (pouch, part) WHERE batch = ?"
        return [row[0] for row in self._database.query(f"SELECT * FROM ({_ON_HOLD}) INTERSECT {seen}", batch)]

    def pouches(self, strip: int, state: State, after: int | None = None, limit: int = PAGE) -> list[OrderedPouch]:
        """By number. `after` is a `place`."""
        sql = "SELECT * FROM orders WHERE state = ? AND strip = ? AND place > ? ORDER BY place LIMIT ?"
        return self._database.rows(OrderedPouch, sql, state, strip, after or 0, limit)

    def decide_unseen(
        self, order: int, pouch: str, decision: Literal["accept", "discard"], user: str, why: str = ""
    ) -> bool:
        """Account for a pouch that never came, or never came back from repair. Returns False for a second tap."""
        if decision not in ("accept", "discard"):
            raise Refusal("That is no decision. Accept or discard the pouch.")
        with self._database.transaction():
            orders = self._orders.of_pouch(pouch)
            shown = next((each for each in orders if each["id"] == order), None)
            if shown and shown["state"] == STATE_AFTER[decision]:
                return False
            if not shown or shown["state"] not in UNSERVED or any(each["state"] in DISPUTED for each in orders):
                raise Refusal("This pouch has been scanned, changed or disputed since it was shown. Look at it again.")
            self._orders.set_state(order, STATE_AFTER[decision])
            self._audit.append(user, f"decide unseen pouch {pouch}", shown["items"], decision, why)
        return True

    def disputes(self, limit: int = PAGE) -> list[Dispute]:
        with self._database.snapshot():
            sql = f"SELECT * FROM orders WHERE state IN {DISPUTED} ORDER BY state, strip, place LIMIT ?"
            earlier = "SELECT * FROM orders WHERE pouch = ? AND current"
            return [
                Dispute(newer=newer, earlier=self._database.rows(OrderedPouch, earlier, newer.pouch)[0])
                for newer in self._database.rows(OrderedPouch, sql, limit)
            ]

    def settle(self, newer: int, pouch: str, keep: Literal["newer", "earlier"], user: str, why: str = "") -> bool:
        """Say which order the number stands for. Returns False if that is already settled."""
        if keep not in ("newer", "earlier"):
            raise Refusal("That settles nothing. Keep the newer or the earlier order.")
        with self._database.transaction():
            orders = self._orders.of_pouch(pouch)
            newcomer = next((each for each in orders if each["id"] == newer and each["state"] in DISPUTED), None)
            if not newcomer or not (earlier := in_force(orders)):
                return False
            if keep == "newer":
                self._database.execute("UPDATE orders SET current = id = ? WHERE pouch = ?", newer, pouch)
                self._orders.set_state(newer, "cancelled" if newcomer["items"] == NO_ITEMS else "waiting")
                if earlier["state"] in UNSERVED:
                    self._orders.set_state(earlier["id"], "dropped")
            else:
                self._orders.set_state(newer, "dropped")
                if newcomer["changed"]:  # so the change was meant for the earlier order
                    self._orders.amend(earlier, newcomer["items"], user, why)
            self._orders.refresh_reviews(pouch)
            action = f"settle pouch {pouch}: keep the {keep} order"
            self._audit.append(user, action, earlier["items"], newcomer["items"], why)
        return True

    def settle_strip(self, strip: int, keep: Literal["newer", "earlier"], user: str, why: str = "") -> None:
        """Settle all the strip's disputes alike, as when a whole file's numbers have been used before."""
        for state in DISPUTED:
            while disputed := self.pouches(strip, state, limit=SETTLED_AT_ONCE):
                with self._database.transaction():
                    for newer in disputed:
                        self.settle(newer.id, newer.pouch, keep, user, why)
                self._database.give_way()

    def _where(self, condition: str, *values: object) -> list[Strip]:
        with self._database.snapshot():
            held = {row[0] for row in self._database.query(_ON_HOLD)}
            tallies = f"SELECT state, orders FROM strip_tallies WHERE state IN {get_args(State)} AND strip = ?"
            return [
                Strip(
                    **dict(row),
                    on_hold=row["id"] in held,
                    pouches={tally[0]: tally[1] for tally in self._database.query(tallies, row["id"])},
                )
                for row in self._database.query(f"SELECT * FROM strips WHERE {condition}", *values)
            ]
