"""The order book. An order serves one pouch, which claims it by its number."""

import json
import sys
import unicodedata
from collections.abc import Iterable
from typing import Any

from edge.config.sections import Config
from edge.contracts.outcome import NoOrder, Outcome
from edge.orders.fates import Fates, in_force, unordered
from edge.orders.files import OrderFile, OrderFiles
from edge.orders.parsing import OrderChange, parse_order_changes
from edge.orders.pouch import UNSERVED, Pouch
from edge.records.database import Database
from models.verdict import Order

FOUND_WRONG = ("wrong", "extra", "missing", "broken", "fragment")


class OrderBook:
    def __init__(self, database: Database, fates: Fates, files: OrderFiles, config: Config) -> None:
        self._database, self._fates, self._config = database, fates, config
        self.files = files

    def add(
        self, content: bytes, source: str, user: str, identity: str | None = None, ticket: int | None = None
    ) -> OrderFile:
        ticket = ticket or self.files.ticket()
        return self.files.take(self.read(content, source), source, user, identity, ticket)

    def read(self, content: bytes, source: str) -> dict[str, OrderChange]:
        return parse_order_changes(content, source, self._config.order_files)

    def of_number(self, number: str) -> list[Pouch]:
        """With every file in force applied. Call it in a transaction."""
        self.files.apply_due([unicodedata.normalize("NFC", number)])
        return self._fates.of_number(number)

    def known(self, texts: Iterable[str]) -> set[str]:
        """Those that are the number of an order, whatever has become of it."""
        numbers = {unicodedata.normalize("NFC", text): text for text in texts}
        sql = """
            SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM pouches WHERE pouch = value AND +current)
            OR EXISTS (
                SELECT 1 FROM order_files INDEXED BY unfinished_files CROSS JOIN order_changes ON file = id
                WHERE NOT finished AND turn AND pouch = value
            )
        """
        return {numbers[row[0]] for row in self._database.query(sql, json.dumps(list(numbers)))}

    def could_be_ordered(self, text: str) -> bool:
        """Whether it has the length, and the first half, of an order's number."""
        start = text[: (len(text) + 1) // 2]
        sql = "SELECT 1 FROM pouches WHERE pouch BETWEEN ? AND ? AND length(pouch) = ? AND +strip IS NOT NULL LIMIT 1"
        return bool(self._database.value(sql, start, start + chr(sys.maxunicode), len(text)))

    def items_on_order(self, strip: int | None = None) -> set[str]:
        """Of the pouches that are still to come."""
        strips = f"SELECT strip FROM strip_tallies WHERE state IN {UNSERVED} AND strip = coalesce(?, strip)"
        orders = f"SELECT DISTINCT items FROM pouches WHERE strip IN ({strips}) AND state IN {UNSERVED}"
        return {row[0] for row in self._database.query(f"SELECT DISTINCT key FROM ({orders}), json_each(items)", strip)}

    def claim(self, pouch: str, part: str) -> Order | NoOrder:
        """The order is durably this part's when this returns."""
        with self._database.transaction():
            pouches = self.of_number(pouch)
            if disputes := {each.standing for each in pouches if each.contends}:
                return NoOrder("order_conflict" if "conflict" in disputes else "pouch_reused")
            if not (order := in_force(pouches)):
                return NoOrder("no_order")
            if order.items is None:
                return NoOrder("order_unreadable" if order.problem else "order_cancelled")
            if order.claimed_by != part:
                if order.claimed_by or order.standing not in UNSERVED:
                    return NoOrder("pouch_reused")
                if unread := self._fates.of_part(part):  # the gate did not wait for it
                    joined = self._fates.join(unread, order)
                    self._fates.record(joined, "settled", why="Its label was read after all", standing="held")
                else:
                    self._fates.update(order, claimed_by=part, cause=None)
            return order.items

    def peek(self, pouch: str) -> Order | None:
        """What the pouch should hold, without taking its order."""
        with self._database.transaction():
            order = in_force(self.of_number(pouch))
            return order.items if order else None

    def claiming_parts(self) -> set[str]:
        return {row[0] for row in self._database.query("SELECT claimed_by FROM pouches WHERE claimed_by IS NOT NULL")}

    def finish(self, outcome: Outcome) -> bool:
        """The part that claimed an order has its outcome. Returns whether it was a repaired pouch."""
        [order] = self._fates.where("claimed_by = ?", outcome.part)
        changes: dict[str, Any] = {"claimed_by": None, "part": outcome.part, "batch": outcome.activity.batch}
        if outcome.fate == "passed":
            changes |= {"faults": "", "checked": outcome.order}
        elif (verdict := outcome.verdict) and verdict.score is not None:
            wrong = (each.reason for each in verdict.findings if each.severity or each.reason in FOUND_WRONG)
            changes |= {"faults": " ".join(dict.fromkeys(wrong)), "checked": None}
        if outcome.fate != "passed" or order.cause:
            changes |= {"standing": "held", "in_review": True}
        elif order.needs_sign_off:
            changes |= {"standing": "held", "in_review": True, "cause": "repaired"}
        else:
            changes |= {"standing": "passed"}
        self._fates.record(order, "scanned", None, "", outcome.part, **changes)
        return order.standing == "repair"

    def review_unclaimed(self, outcome: Outcome) -> None:
        """A pouch that got no order. If its number has one, and only one, this scan is part of that order's history."""
        pouches = self.of_number(outcome.pouch) if outcome.pouch else []
        order = None if any(each.contends for each in pouches) else in_force(pouches)
        pouch = order or next(iter(unordered(pouches)), None) or self._fates.add_without_order(outcome.pouch)
        changes: dict[str, Any] = {"in_review": True, "batch": outcome.activity.batch}
        if not (pouch.in_review and pouch.part):  # else the review goes on showing the scan that was inspected
            changes["part"] = outcome.part
        self._fates.record(pouch, "scanned", None, "", outcome.part, **changes)
