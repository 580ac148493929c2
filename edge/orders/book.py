"""The order book. An order serves one pouch, which claims it by its number."""

import json
import threading
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from sqlite3 import Row as Columns
from typing import Literal, TypeAlias

from edge.contracts.outcome import NoOrder
from edge.orders.parsing import parse_order_changes
from edge.records import clock
from edge.records.audit import Audit
from edge.records.batches import open_batch
from edge.records.database import CannotRecord, Database
from edge.records.stored_parts import order_json
from models.refusal import Refusal
from models.verdict import Order

State: TypeAlias = Literal[
    "waiting", "claimed", "review", "repair", "conflict", "reused",
    "passed", "accepted", "discarded", "cancelled", "dropped",
]  # fmt: skip
"""The first six put a strip on hold. "conflict" and "reused" are second orders for a known pouch number, and "dropped"
is the order that a person chose not to keep."""

UNSERVED: tuple[State, ...] = ("waiting", "repair")
DISPUTED: tuple[State, ...] = ("conflict", "reused")
NO_ITEMS = "{}"
CHANGES_AT_ONCE = 500  # a few milliseconds of the writer's time
AMENDED_AT_ONCE = 50  # each costs several statements and an audit entry

_DUE = "SELECT order_changes.*, strips.user, strips.source FROM order_changes CROSS JOIN strips ON strip = strips.id"


class OrderBook:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._database, self._audit = database, audit
        self._adding = threading.Lock()

    def add(self, content: bytes, source: str, user: str, identity: str | None = None) -> int:
        """Take a file in as one strip, whose number is returned.

        It is written in short steps and comes into force in one. From then on, whoever asks for a pouch applies its
        change first, so that nobody sees half a file.
        """
        changes = parse_order_changes(content, source)
        if not changes:
            raise Refusal(f"{source}: The file holds no orders. Put a row under the header for each item of a pouch.")
        with self._adding:
            self._apply_all()
            strip = (self._database.value("SELECT max(id) FROM strips") or 0) + 1
            rising = sorted(changes, key=lambda pouch: (len(pouch), pouch))  # so that each step touches few pages
            rows = (
                (pouch, strip, changes[pouch].action, order_json(changes[pouch].order), place)
                for place, pouch in enumerate(rising, 1)
            )
            while chunk := list(islice(rows, CHANGES_AT_ONCE)):
                self._database.insert_many("order_changes", chunk)
                self._database.give_way()
            with self._database.transaction():
                when = {"at": clock.stamp(), "synchronised": clock.synchronised()}
                self._database.insert("strips", id=strip, source=source, user=user, identity=identity, **when)
                self._audit.append(user, "add orders", None, f"strip {strip}: {len(changes)} pouches from {source}")
            with suppress(CannotRecord):  # the file is in force all the same, and `resume` goes on with it
                self._apply_all()
        return strip

    def has_file(self, identity: str) -> bool:
        """Whether `add` has had a file under this identity."""
        return bool(self._database.value("SELECT 1 FROM strips WHERE identity = ?", identity))

    def resume(self) -> None:
        """Finish with a file that a stop or a full disk interrupted."""
        if self._adding.acquire(blocking=False):
            try:
                self._apply_all()
            finally:
                self._adding.release()

    def claim(self, pouch: str, part: str) -> Order | NoOrder:
        """The order, now durably this part's, or the reason why it has none."""
        with self._database.transaction():
            orders = self.of_pouch(pouch)
            if disputes := {order["state"] for order in orders} & set(DISPUTED):
                return NoOrder("order_conflict" if "conflict" in disputes else "pouch_reused")
            if not (order := in_force(orders)):
                return NoOrder("no_order")
            if order["items"] == NO_ITEMS or order["state"] == "cancelled":
                return NoOrder("order_cancelled")
            if order["state"] in UNSERVED:
                sql = "UPDATE orders SET state = 'claimed', part = ?, rescan = ?, changed = NULL WHERE id = ?"
                self._database.execute(sql, part, order["part"] is not None, order["id"])
                if self._database.value("SELECT 1 FROM parts WHERE part = ?", part):  # the gate did not wait for it
                    self.finish(part, passed=False)
            elif (order["state"], order["part"]) != ("claimed", part):
                return NoOrder("pouch_reused")
            return _items(order)

    def peek(self, pouch: str) -> Order | None:
        """What the pouch should hold, without taking its order."""
        with self._database.transaction():
            order = in_force(self.of_pouch(pouch))
            return _items(order) or None if order and order["state"] != "cancelled" else None

    def of_pouch(self, pouch: str) -> list[Columns]:
        """Every order that has had this number. Call it in a transaction."""
        pouch = unicodedata.normalize("NFC", pouch)
        self._apply(self._database.query(f"{_DUE} WHERE pouch = ?", pouch))
        return self._database.query("SELECT * FROM orders WHERE pouch = ?", pouch)

    def claiming_parts(self) -> set[str]:
        return {row[0] for row in self._database.query("SELECT part FROM orders WHERE state = 'claimed'")}

    def finish(self, part: str, passed: bool) -> bool:
        """The part that claimed an order has its outcome. Returns whether it was a repaired pouch."""
        orders = self._database.query("SELECT * FROM orders WHERE state = 'claimed' AND part = ?", part)
        for order in orders:
            if passed and not order["changed"]:
                self.set_state(order["id"], "passed")
            else:
                self._send_to_review(order["id"])
        return any(order["rescan"] for order in orders)

    def review_unclaimed(self, part: str, pouch: str | None) -> None:
        """A pouch that got no order. If its number is known, that number's latest strip waits for the decision."""
        orders = self.of_pouch(pouch) if pouch else []
        order = in_force(orders)
        strip = max((each["strip"] for each in orders), default=None)
        self._open_review(part, pouch=pouch, strip=strip, order=order and order["items"])

    def refresh_reviews(self, pouch: str) -> None:
        """Show the number's present order with the pouches that got none."""
        sql = "SELECT part FROM reviews WHERE pouch = ? AND decision IS NULL AND order_id IS NULL ORDER BY id"
        for (part,) in self._database.query(sql, pouch):
            self.review_unclaimed(part, pouch)

    def set_state(self, order: int, state: State) -> None:
        self._database.execute("UPDATE orders SET state = ? WHERE id = ?", state, order)

    def _send_to_review(self, number: int) -> None:
        self.set_state(number, "review")
        [order] = self._database.query("SELECT * FROM orders WHERE id = ?", number)
        shown = {"pouch": order["pouch"], "strip": order["strip"], "order": order["items"], "changed": order["changed"]}
        self._open_review(order["part"], order_id=number, **shown)

    def _open_review(self, part: str, **shown: object) -> None:
        """A new row, so that a decision on what was shown before cannot apply to this."""
        self._database.execute("DELETE FROM reviews WHERE part = ? AND decision IS NULL", part)
        batch = self._database.value("SELECT batch FROM parts WHERE part = ?", part) or open_batch(self._database)
        self._database.insert("reviews", part=part, batch=batch, **shown)

    def _apply_all(self) -> None:
        while strip := self._database.value("SELECT strip FROM order_changes LIMIT 1"):
            with self._database.transaction():
                if self._database.value("SELECT 1 FROM strips WHERE id = ?", strip):
                    changes = self._database.query(f"{_DUE} ORDER BY pouch LIMIT ?", CHANGES_AT_ONCE)
                    amending = [at for at, change in enumerate(changes) if change["action"] != "new"]
                    self._apply(changes[: amending[AMENDED_AT_ONCE]] if len(amending) > AMENDED_AT_ONCE else changes)
                else:  # the remains of a file that never came into force
                    some = "SELECT pouch FROM order_changes LIMIT ?"
                    self._database.execute(f"DELETE FROM order_changes WHERE pouch IN ({some})", CHANGES_AT_ONCE)
            self._database.give_way()

    def _apply(self, changes: list[Columns]) -> None:
        if not changes:
            return
        pouches = json.dumps([change["pouch"] for change in changes])
        among = "pouch IN (SELECT value FROM json_each(?))"
        known = {
            row["pouch"]: row
            for row in self._database.query(f"SELECT * FROM orders WHERE {among} AND +current", pouches)
        }
        self._database.execute(f"DELETE FROM order_changes WHERE {among}", pouches)
        newcomers = []
        for change in changes:
            order = known.get(change["pouch"])
            if order and change["action"] != "new":
                self._amend_number(order, change)
            elif state := _newcomer_state(order, change):
                newcomers.append((change["pouch"], change["strip"], change["place"], change["items"], state, not order))
        self._database.insert_many("orders (pouch, strip, place, items, state, current)", newcomers)
        came_too_late = f"SELECT DISTINCT pouch FROM reviews WHERE decision IS NULL AND order_id IS NULL AND {among}"
        for (pouch,) in self._database.query(came_too_late, json.dumps([newcomer[0] for newcomer in newcomers])):
            self.refresh_reviews(pouch)

    def _amend_number(self, order: Columns, change: Columns) -> None:
        """While a number is disputed, a served order waits to learn whether the change was meant for it."""
        sql = f"SELECT * FROM orders WHERE pouch = ? AND +state IN {DISPUTED}"
        newcomers = self._database.query(sql, order["pouch"])
        for each in newcomers if newcomers and order["state"] not in UNSERVED else [order, *newcomers]:
            self.amend(each, change["items"], change["user"], change["source"])

    def amend(self, order: Columns, items: str, user: str, why: str) -> None:
        """Replace or cancel. The order stays with its strip, and a pouch that it has served goes to review."""
        cancel = items == NO_ITEMS
        changed = "order_cancelled" if cancel else "order_replaced"
        if items == order["items"] and order["state"] not in ("discarded", *DISPUTED):
            return
        self._database.execute("UPDATE orders SET items = ?, changed = ? WHERE id = ?", items, changed, order["id"])
        action = f"{'cancel' if cancel else 'replace'} order of pouch {order['pouch']}"
        self._audit.append(user, action, order["items"], items, why)
        if order["state"] in ("review", "passed", "accepted") and order["part"]:
            self._send_to_review(order["id"])
        elif order["state"] != "claimed":
            if order["state"] not in DISPUTED:
                self.set_state(order["id"], "cancelled" if cancel and order["state"] != "accepted" else "waiting")
            renumber = "UPDATE orders SET id = (SELECT max(id) + 1 FROM orders) WHERE id = ?"
            self._database.execute(renumber, order["id"])  # a decision on what was shown before no longer fits
        self.refresh_reviews(order["pouch"])


def _newcomer_state(order: Columns | None, change: Columns) -> State | None:
    """None for an order that is merely sent again."""
    if not order:
        return "cancelled" if change["action"] == "cancel" else "waiting"
    if order["state"] == "waiting":
        return None if order["items"] == change["items"] else "conflict"
    return "conflict" if order["state"] == "cancelled" else "reused"


def in_force(orders: Iterable[Columns]) -> Columns | None:
    return next((order for order in orders if order["current"]), None)


def _items(order: Columns) -> Order:
    items: Order = json.loads(order["items"])
    return items
