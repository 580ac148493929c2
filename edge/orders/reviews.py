"""People's decisions on pouches. A decision stands beside the station's verdict, never in its place."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from edge.orders.book import OrderBook
from edge.orders.fates import EVENTS, IS_DECISION, Fates, PouchChanged
from edge.orders.pouch import DECISIONS, DISPUTED, HOLDING, STATE_WORDS, Decision, Event, Pouch, State
from edge.records.audit import Audit
from edge.records.batches import open_batch
from edge.records.database import NEWEST, PAGE, Database
from models.refusal import Refusal
from models.wording import in_words

STATE_AFTER: dict[Decision, State] = {"accept": "accepted", "repair": "repair", "discard": "discarded"}
DONE_WITH = ("passed", "accepted", "discarded")


@dataclass(frozen=True)
class Choice:
    """A decision as it stands for one pouch and one person."""

    refusal: str = ""
    """Why it cannot be taken."""

    needs_reason: str = ""
    """Why it cannot be taken without one."""


class Reviews:
    def __init__(self, database: Database, audit: Audit, fates: Fates, book: OrderBook) -> None:
        self._database, self._audit, self._fates, self._book = database, audit, fates, book

    def queue(self, after: int | None = None, limit: int = PAGE) -> list[Pouch]:
        """Longest waiting first. `after` is a revision."""
        return self._fates.where("state = 'review' AND revision > ? ORDER BY revision LIMIT ?", after or 0, limit)

    def waiting(self, batch: str | None = None) -> int:
        queue = "pouches INDEXED BY review_queue WHERE state = 'review'"
        sql = f"SELECT count(*) FROM {queue} AND batch IS coalesce(?, batch)"
        return int(self._database.value(sql, batch))

    def decided(self, before: int | None = None, limit: int = PAGE) -> list[Event]:
        """Every decision, newest first."""
        sql = f"{EVENTS} WHERE {IS_DECISION} AND pouch_events.id < ? ORDER BY pouch_events.id DESC LIMIT ?"
        return self._database.rows(Event, sql, before or NEWEST, limit)

    def of_batch(self, batch: str) -> Iterator[Event]:
        """Its decisions, oldest first."""
        sql = (
            f"{EVENTS} WHERE pouch_events.id > ? AND pouch_events.batch = ? AND {IS_DECISION} ORDER BY pouch_events.id"
        )
        return (Event.model_validate(dict(row)) for row in self._database.stream(sql, 0, batch))

    def pouches_of_batch(self, batch: str) -> Iterator[Pouch]:
        """Those that it scanned or decided, as they are now."""
        sql = "SELECT DISTINCT pouch_id FROM pouch_events WHERE batch = ? ORDER BY pouch_id"
        return filter(None, (self._fates.get(row[0]) for row in self._database.query(sql, batch)))

    def fate_of(self, part: str) -> str | None:
        """In words: the present state of the pouch that this part was a scan of."""
        if not (pouch := self._fates.of_part(part)):
            return None
        decision = deciding(pouch, self._fates.history(pouch.id))
        return f"{STATE_WORDS[pouch.state]}{f' ({decision.user})' if decision else ''}"

    def decisions_in(self, batch: str) -> dict[str, int]:
        sql = f"SELECT kind, count(*) FROM pouch_events WHERE batch = ? AND {IS_DECISION} GROUP BY kind"
        return {row[0]: row[1] for row in self._database.query(sql, batch)}

    def overruled_in(self, batch: str) -> list[Event]:
        """The pouches that were accepted although found wrong, and still are."""
        condition = f"pouch_events.batch = ? AND {IS_DECISION} AND kind = 'accept' AND pouch_events.faults != ''"
        latest = "SELECT max(id) FROM pouch_events AS later WHERE later.pouch_id = pouches.id AND later.kind = 'accept'"
        sql = f"{EVENTS} WHERE {condition} AND standing = 'accepted' AND pouch_events.id = ({latest})"
        return self._database.rows(Event, f"{sql} ORDER BY pouch_events.id", batch)

    def choices(self, pouch: Pouch, pharmacist: bool = True) -> dict[Decision, Choice]:
        return {
            decision: Choice(
                self._why_undecidable(pouch, decision) or _why_not(pouch, decision, pharmacist),
                _why_a_reason(pouch, decision),
            )
            for decision in DECISIONS
        }

    def decide(self, revision: int, decision: Decision, user: str, why: str = "", pharmacist: bool = True) -> bool:
        """Decide the pouch as it was shown, or correct a decision. Returns False for a second tap.

        Anybody but a pharmacist can only send it for repair, and it then needs a pharmacist's sign-off.
        """
        with self._database.transaction():
            try:
                if number := self._fates.as_shown(revision).pouch:
                    self._book.of_number(number)
                pouch = self._fates.as_shown(revision)
            except PouchChanged as changed:
                if not (since := next(iter(changed.since), None)) or since.kind not in DECISIONS:
                    raise
                if (since.kind, since.user, since.why) == (decision, user, why):
                    return False
                raise Refusal(
                    f"{since.user} has already decided this pouch: {since.kind}. Your decision"
                    f"{' and note were' if why else ' was'} not recorded. Open the pouch to correct theirs."
                ) from None
            choice = self.choices(pouch, pharmacist)[decision]
            if choice.refusal:
                raise Refusal(choice.refusal)
            if choice.needs_reason and not why.strip():
                raise Refusal(f"{choice.needs_reason} Give a reason.")
            self._record(pouch, decision, user, why, pharmacist)
        return True

    def _record(self, pouch: Pouch, decision: Decision, user: str, why: str, pharmacist: bool) -> None:
        changes: dict[str, Any] = {"in_review": False, "cause": None, "batch": pouch.batch or self._batch_of(pouch)}
        if decision == "duplicate":
            scans = [event for event in self._fates.history(pouch.id) if event.state == pouch.standing and event.part]
            changes["part"] = scans[-1].part if scans else None
        else:
            changes |= {"standing": STATE_AFTER[decision], "needs_sign_off": not pharmacist}
        if decision == "accept":
            changes |= {"checked": pouch.items, "faults": pouch.against_accepting}
        verb = "decide" if pouch.state in HOLDING else "correct decision on"
        before = ", ".join([pouch.state, *pouch.against_accepting.split(), *filter(None, [pouch.cause, pouch.part])])
        entry = self._audit.append(user, f"{verb} pouch {pouch.pouch or 'unread'}", before, decision, why)
        self._fates.record(pouch, decision, user, why, pouch.part, entry, **changes)

    def _batch_of(self, unseen: Pouch) -> str | None:
        sql = "SELECT batch FROM pouches WHERE strip = ? AND batch IS NOT NULL LIMIT 1"
        batch: str | None = self._database.value(sql, unseen.strip) or open_batch(self._database)
        return batch

    def _why_undecidable(self, pouch: Pouch, decision: Decision) -> str:
        if pouch.state == "claimed":
            return "This pouch is at the camera. Look at it again in a moment."
        disputed = not pouch.strip and any(each.contends for each in self._fates.of_number(pouch.pouch or ""))
        if pouch.state in DISPUTED or (disputed and decision != "discard"):
            return "Two orders have this pouch's number. Settle which of them stands first, under Disputes."
        if pouch.state in ("dropped", "cancelled"):
            return "This order no longer stands, so there is nothing to decide."
        if pouch.state not in HOLDING and self._database.value(
            "SELECT left_at FROM order_files WHERE id = ?", pouch.strip
        ):
            return "This pouch's strip has left, so its decisions can no longer be corrected."
        return ""


def deciding(pouch: Pouch, history: list[Event]) -> Event | None:
    """The decision that the pouch's state rests on, if it rests on one."""
    decisions = [event for event in history if event.kind in STATE_AFTER]
    return decisions[-1] if decisions and decisions[-1].state == pouch.state else None


def _why_not(pouch: Pouch, decision: Decision, pharmacist: bool) -> str:
    if not pharmacist and (decision != "repair" or pouch.state in ("accepted", "discarded")):
        return "Only a pharmacist can decide that."
    if decision == "duplicate":
        again = pouch.in_review and pouch.standing in DONE_WITH
        return "" if again else "No earlier pouch with this number is done with. Accept, repair or discard this one."
    if pouch.state == STATE_AFTER[decision] or (pouch.state, decision) == ("passed", "accept"):
        return f"This pouch is {STATE_WORDS[pouch.state].lower()} already."
    if pouch.cancelled and decision != "discard":
        return "This pouch's order is cancelled. Take the pouch out, and discard it."
    if decision == "repair" and pouch.strip and not pouch.current:
        return "This pouch's number now belongs to a newer order. Accept or discard the pouch."
    return ""


def _why_a_reason(pouch: Pouch, decision: Decision) -> str:
    if pouch.state in DONE_WITH:
        return f"This corrects a pouch that is {pouch.state}."
    if decision != "accept":
        return ""
    if faults := pouch.against_accepting:
        return f"This overrules the station: {', '.join(in_words(fault).lower() for fault in faults.split())}."
    if pouch.standing == "discarded":
        return "This pouch was discarded before."
    return "This pouch's order could not be read." if pouch.problem else ""
