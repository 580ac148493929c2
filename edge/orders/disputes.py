"""Two orders with one number. Pouches with that number are rejected until a person says which order stands."""

from typing import Literal, TypeAlias

from edge.orders.amendments import Amendments, Content, standing_of
from edge.orders.book import OrderBook
from edge.orders.fates import Fates, PouchChanged, in_force, unordered
from edge.orders.pouch import DISPUTED, UNSERVED, Pouch
from edge.records.audit import Audit
from edge.records.database import PAGE, Database, Row
from models.refusal import Refusal

Keep: TypeAlias = Literal["newer", "earlier"]

SETTLED_AT_ONCE = 25  # keeps each write short

_CONTENDS = f"standing IN {DISPUTED}"


class Dispute(Row):
    id: int
    revision: int
    """Those of the order that is not in force."""

    earlier: Pouch
    newer: Pouch


class Disputes:
    def __init__(self, database: Database, audit: Audit, fates: Fates, book: OrderBook, amendments: Amendments) -> None:
        self._database, self._audit, self._fates = database, audit, fates
        self._book, self._amendments = book, amendments

    def count(self, strip: int | None = None) -> int:
        """In all, or of the orders that this strip brought."""
        sql = f"SELECT count(*) FROM pouches INDEXED BY disputes WHERE {_CONTENDS} AND strip = coalesce(?, strip)"
        return int(self._database.value(sql, strip))

    def page(self, after: int | None = None, limit: int = PAGE, pouch: str | None = None) -> list[Dispute]:
        with self._database.snapshot():
            condition = f"{_CONTENDS} AND id > ? AND pouch = coalesce(?, pouch) ORDER BY id LIMIT ?"
            rivals = self._fates.where(condition, after or 0, pouch, limit)
            return [_dispute(rival, self._fates.of_number(rival.pouch or "")) for rival in rivals]

    def settle(self, revision: int, pouch: str, keep: Keep, user: str, why: str = "") -> bool:
        """Say which order the number stands for. Returns False for a second tap."""
        with self._database.transaction():
            pouches = self._book.of_number(pouch)
            try:
                rival = self._fates.as_shown(revision)
            except PouchChanged as changed:
                if not (since := next((event for event in changed.since if event.kind == "settled"), None)):
                    raise
                if (since.user, since.why) == (user, _settled(keep, why)):
                    return False
                raise Refusal(f"{since.user} has already settled this. {since.why}. Yours was not recorded.") from None
            if not rival.contends or rival not in pouches:
                raise Refusal("This pouch has no two orders to settle. Look at it again.")
            self._settle(rival, pouches, keep, user, why)
        return True

    def settle_strip(self, strip: int, keep: Keep, user: str, why: str = "") -> int:
        """Keep or drop all the strip's disputed orders, as when a file's numbers were used before. Returns how many."""
        settled = 0
        while True:
            with self._database.transaction():
                condition = f"strip = ? AND state IN {DISPUTED} AND {_CONTENDS} LIMIT ?"
                if not (rivals := self._fates.where(condition, strip, SETTLED_AT_ONCE)):
                    break
                for each in rivals:
                    pouches = self._book.of_number(each.pouch or "")
                    rival = next(pouch for pouch in pouches if pouch.id == each.id)
                    ours: Keep = "newer" if _dispute(rival, pouches).newer == rival else "earlier"
                    theirs: Keep = "earlier" if ours == "newer" else "newer"
                    self._settle(rival, pouches, ours if keep == "newer" else theirs, user, why)
            settled += len(rivals)
            self._database.give_way()
        if not settled:
            raise Refusal("This strip's disputes have been settled already. Your choice was not recorded.")
        return settled

    def _settle(self, rival: Pouch, pouches: list[Pouch], keep: Keep, user: str, why: str) -> None:
        dispute, order, note = _dispute(rival, pouches), in_force(pouches), _settled(keep, why)
        assert order
        if (dispute.newer if keep == "newer" else dispute.earlier) == rival:
            kept = self._fates.update(rival, standing=standing_of(rival), current=True, cause=None)
            unserved = order.standing in (*UNSERVED, "unreadable") and not order.claimed_by
            lost = "dropped" if unserved and not order.in_review else "held" if unserved else order.standing
            self._fates.record(order, "settled", user, note, current=False, standing=lost)
        else:
            kept = order
            self._fates.record(rival, "settled", user, note, standing="dropped")
        others = [each for each in pouches if each.contends and each != rival]
        for scanned in () if others else unordered(pouches):
            kept = self._fates.join(scanned, kept)
        kept = self._fates.record(kept, "settled", user, note)
        for other in others:
            self._fates.record(other, "disputed", user, "One of its number's other orders was dropped")
        self._audit.append(user, f"settle pouch {rival.pouch}: keep the {keep} order", order.items, kept.items, why)
        if kept.id == order.id and rival.cause not in (None, "file_changed") and rival.file:
            # The change that came during the dispute was meant for the order in force.
            content = Content.model_construct(**{name: getattr(rival, name) for name in Content.model_fields})
            self._amendments.amend(kept, content, rival.file)


def _dispute(rival: Pouch, pouches: list[Pouch]) -> Dispute:
    earlier, newer = sorted([rival, *(each for each in pouches if each.current)], key=lambda pouch: pouch.id)
    return Dispute(id=rival.id, revision=rival.revision, earlier=earlier, newer=newer)


def _settled(keep: Keep, why: str) -> str:
    return f"The {keep} order was kept{why and ': '}{why}"
