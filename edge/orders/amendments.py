"""What a row of an orders file does to the pouches that have its number."""

import json
import re
from collections import Counter, defaultdict
from functools import lru_cache
from typing import Any, Literal, TypeAlias

from pydantic import Json

from edge.orders.fates import Fates, OrderRow, in_force, unordered
from edge.orders.pouch import UNSERVED, Cause, EventKind, Items, Pouch, State
from edge.orders.search import Search, terms_of, terms_of_pouch
from edge.records.audit import Audit
from edge.records.database import Database, Row

Effect: TypeAlias = Literal["ordered", "unreadable", "disputed", "repeated", "replaced", "cancelled"]


class Content(Row):
    """What an order says. With no items and no problem, it is cancelled."""

    items: Items | None = None
    problem: str = ""
    lots: Json[dict[str, str]] = {}
    patient: str = ""
    ward: str = ""
    dose_time: str = ""

    def repeats(self, pouch: Pouch) -> bool:
        """Once a pouch has been scanned, the same drugs may be another dose's, unless patient and day say otherwise."""
        if self.differs_from(pouch) or pouch.standing == "discarded":
            return False
        same_dose = (self.patient, self.dose_time) == (pouch.patient, pouch.dose_time)
        unscanned = pouch.standing == "waiting" and not pouch.claimed_by
        return unscanned or bool(same_dose and self.patient and re.match(r"\d{4}-\d\d-\d\d", self.dose_time))

    def differs_from(self, pouch: Pouch) -> bool:
        """In what the pouch must hold, or in whom and when it is for. A field that is left empty says nothing."""
        labels = (self.patient, pouch.patient), (self.dose_time, pouch.dose_time)
        relabelled = any(new and old and new != old for new, old in labels)
        return relabelled or (self.items, bool(self.problem)) != (pouch.items, bool(pouch.problem))


class Change(OrderRow):
    """Most are new orders, which go into `pouches` without being parsed."""

    @property
    def content(self) -> Content:
        return Content.model_validate(self._asdict())

    @property
    def terms(self) -> set[str]:
        details = self.patient, self.ward, self.dose_time, _lots_in(self.lots)
        return terms_of(*details) if any(details) else set()

    def effect(self, if_sound: Effect) -> Effect:
        return "unreadable" if self.problem else "cancelled" if self.items is None else if_sound


@lru_cache(maxsize=4096)
def _lots_in(stored: str) -> tuple[str, ...]:
    return tuple(json.loads(stored).values())


def standing_of(order: Content | Change | Pouch) -> State:
    """Of a pouch that has this order, and has not been scanned."""
    return "unreadable" if order.problem else "cancelled" if order.items is None else "waiting"


class Amendments:
    def __init__(self, database: Database, audit: Audit, fates: Fates, search: Search) -> None:
        self._database, self._audit, self._fates, self._search = database, audit, fates, search

    def apply(self, changes: list[Change], file: int, overtakers: set[int]) -> Counter[tuple[int, Effect]]:
        """Returns how many pouches of each strip the changes affected, and how.

        `overtakers` are files that arrived later and came into force sooner. This one does not overrule them.
        """
        known: dict[str, list[Pouch]] = defaultdict(list)
        numbers = json.dumps([change.pouch for change in changes])
        for pouch in self._fates.where("pouch IN (SELECT value FROM json_each(?)) ORDER BY id", numbers):
            known[pouch.pouch or ""].append(pouch)
        effects, new = Counter[tuple[int, Effect]](), list[tuple[Change, State]]()
        for change in changes:
            order = in_force(known.get(change.pouch, ()))
            if order is None:
                new.append((change, standing_of(change)))
                effects[file, change.effect("ordered")] += 1
            elif (change.action != "new" or order.problem) and order.file not in overtakers:
                changed = self._amend_number(order, known[change.pouch], change.content, file)
                effects[order.strip or file, change.effect("replaced") if changed else "repeated"] += 1
            elif (content := change.content).repeats(order):
                self._add_details(order, content, file)
                effects[order.strip or file, "repeated"] += 1
            else:
                new.append((change, "conflict" if order.standing in ("waiting", "cancelled") else "reused"))
                effects[file, "disputed"] += 1
        self._add(new, file, known)
        return effects

    def amend(self, pouch: Pouch, content: Content, file: int, cause: Cause | None = None) -> bool:
        """Replace or cancel an order, in its own strip. A pouch that it has served goes to review."""
        packed_anew = pouch.standing == "discarded" and content.items is not None
        if not (content.differs_from(pouch) or pouch.contends or packed_anew):
            self._add_details(pouch, content, file)
            return False
        standing = standing_of(content)
        cancel = standing == "cancelled"
        cause = cause or ("order_cancelled" if cancel else "order_replaced")
        changes: dict[str, Any] = {"items": content.items, "problem": content.problem, "file": file, "cause": cause}
        if pouch.in_review or pouch.standing in ("passed", "accepted") or (pouch.standing == "repair" and cancel):
            changes |= {"standing": "held", "in_review": True}
        elif not (pouch.contends or pouch.claimed_by):
            still_in_repair = (pouch.standing, standing) == ("repair", "waiting")
            changes |= {"standing": "repair" if still_in_repair else standing, "cause": None}
            if pouch.standing == "discarded":  # it will be packed anew
                changes |= {"faults": "", "checked": None, "part": None, "needs_sign_off": False}
        user = self._sender(file)
        kind: EventKind = "doubted" if cause == "file_changed" else "cancelled" if cancel else "replaced"
        self._fates.record(self._add_details(pouch, content, file), kind, user, content.problem, **changes)
        action = f"{'cancel' if cancel else 'hold' if content.problem else 'replace'} order of pouch {pouch.pouch}"
        self._audit.append(user, action, pouch.items, content.items, f"Orders file {file}")
        return True

    def _amend_number(self, order: Pouch, pouches: list[Pouch], change: Content, file: int) -> bool:
        """While a number is disputed, a served order waits to learn whether the change was meant for it."""
        rivals = [pouch for pouch in pouches if pouch.contends]
        for rival in rivals:
            self.amend(rival, change, file)
        if rivals and order.standing not in (*UNSERVED, "unreadable"):
            self._fates.record(order, "disputed", self._sender(file), "A change has come for one of its two orders")
            return True
        return self.amend(order, change, file) or bool(rivals)

    def _add(self, new: list[tuple[Change, State]], file: int, known: dict[str, list[Pouch]]) -> None:
        user = self._sender(file)
        added = dict(zip(self._fates.add_orders(new, file, user), (change for change, _ in new), strict=True))
        self._search.add({identity: change.terms for identity, change in added.items()})
        for identity, change in added.items():
            if not (others := known.get(change.pouch)):
                continue
            if earlier := in_force(others):
                self._fates.record(earlier, "disputed", user, f"Strip {file} has another order for its number")
            elif (scans := unordered(others)) and (order := self._fates.get(identity)):
                for scanned in scans:
                    order = self._fates.join(scanned, order)
                self._fates.record(order, "settled", user, "Its order came after its scan")

    def _add_details(self, pouch: Pouch, content: Content, file: int) -> Pouch:
        """The order's age, for erasing them, is then that of this file."""
        given = {name: value for name in ("lots", "patient", "ward", "dose_time") if (value := getattr(content, name))}
        if all(getattr(pouch, name) == value for name, value in given.items()):
            return pouch
        self._search.remove({pouch.id: terms_of_pouch(pouch)})
        pouch = self._fates.update(pouch, **given, file=file)
        self._search.add({pouch.id: terms_of_pouch(pouch)})
        return pouch

    def _sender(self, file: int) -> str:
        return str(self._database.value("SELECT user FROM order_files WHERE id = ?", file))
