"""Challenge tests: known bad parts, each of which the station must catch."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

from edge.contracts.activity import Fate
from edge.contracts.payloads import ChallengeEvent
from edge.records import clock
from edge.records.audit import Audit
from edge.records.batches import new_identity, open_batch
from edge.records.database import NEWEST, PAGE, Database, Row
from edge.records.outbox import Outbox
from models.refusal import Refusal
from models.verdict import Verdict

MAX_PARTS = 1000


class Challenge(Row):
    number: int
    id: str
    batch: str | None
    user: str
    started: datetime
    synchronised: bool
    expected: int
    seen: int
    caught: int
    ended: datetime | None
    passed: bool | None
    """None while it runs, and once it is cancelled."""

    @property
    def result(self) -> Literal["running", "cancelled", "passed", "failed"]:
        if self.passed is None:
            return "cancelled" if self.ended else "running"
        return "passed" if self.passed else "failed"


def is_caught(verdict: Verdict | None, fate: Fate, reasons: Collection[str]) -> bool:
    """A challenge rejects every part, so only a timely verdict that finds a defect in the part proves anything."""
    if verdict is None or verdict.score is None or verdict.passed or verdict.rig_at_fault:
        return False
    return fate == "rejected" and "late" not in reasons


class Challenges:
    def __init__(self, database: Database, outbox: Outbox, audit: Audit) -> None:
        self._database, self._outbox, self._audit = database, outbox, audit

    def start(self, parts_expected: int, user: str) -> str:
        if not 1 <= parts_expected <= MAX_PARTS:
            raise Refusal(f"A challenge test takes 1 to {MAX_PARTS} parts. Give the number that you will feed.")
        identity = new_identity()
        with self._database.transaction():
            if self.current():
                raise Refusal("A challenge test is already running. End it first.")
            self._database.insert(
                "challenges",
                id=identity,
                batch=open_batch(self._database),
                user=user,
                started=clock.stamp(),
                synchronised=clock.synchronised(),
                expected=parts_expected,
            )
            self._audit.append(user, "start challenge test", None, f"{identity}, {parts_expected} parts")
        return identity

    def end(self, user: str) -> bool:
        with self._database.transaction():
            test = self._running()
            passed = test.expected == test.seen == test.caught
            sql = "UPDATE challenges SET ended = ?, passed = ? WHERE id = ?"
            self._database.execute(sql, clock.stamp(), passed, test.id)
            result = f"{'passed' if passed else 'failed'}: {_figures(test)}"
            self._audit.append(user, "end challenge test", test.id, result)
            figures = test.model_dump(include={"batch", "expected", "seen", "caught"})
            self._outbox.post(ChallengeEvent, challenge=test.id, passed=passed, **figures)
        return passed

    def cancel(self, user: str, why: str) -> None:
        """A test that was started by mistake is neither passed nor failed. One that has missed a part has failed."""
        with self._database.transaction():
            test = self._running()
            if test.caught < test.seen:
                raise Refusal("A part of this test has not been caught, so it cannot be cancelled. End it.")
            self._database.execute("UPDATE challenges SET ended = ? WHERE id = ?", clock.stamp(), test.id)
            self._audit.append(user, "cancel challenge test", test.id, _figures(test), why)

    def count(self, challenge: str, seen: int = 0, caught: int = 0) -> None:
        sql = "UPDATE challenges SET seen = seen + ?, caught = caught + ? WHERE id = ? AND ended IS NULL"
        self._database.execute(sql, seen, caught, challenge)

    def latest(self) -> Challenge | None:
        return self._database.row(Challenge, "SELECT * FROM challenges ORDER BY number DESC LIMIT 1")

    def last_decided(self) -> Challenge | None:
        """The latest that was passed or failed."""
        sql = "SELECT * FROM challenges WHERE passed IS NOT NULL ORDER BY number DESC LIMIT 1"
        return self._database.row(Challenge, sql)

    def page(self, before: int | None = None, limit: int = PAGE) -> list[Challenge]:
        sql = "SELECT * FROM challenges WHERE number < ? ORDER BY number DESC LIMIT ?"
        return self._database.rows(Challenge, sql, before or NEWEST, limit)

    def current(self) -> Challenge | None:
        latest = self.latest()
        return latest if latest and not latest.ended else None

    def retest_due(self) -> bool:
        """After a failed test, nothing shows that the station catches bad parts until another is passed."""
        last = self.last_decided()
        return last is not None and not last.passed

    def of_batch(self, batch: str) -> list[Challenge]:
        return self._database.rows(Challenge, "SELECT * FROM challenges WHERE batch = ? ORDER BY number", batch)

    def _running(self) -> Challenge:
        if test := self.current():
            return test
        raise Refusal("No challenge test is running. Start one first.")


def _figures(test: Challenge) -> str:
    return f"{test.expected} expected, {test.seen} seen, {test.caught} caught"
