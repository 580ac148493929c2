"""Challenge tests: known bad parts, each of which the station must catch."""

from datetime import datetime

from edge.contracts.outcome import Outcome
from edge.contracts.payloads import ChallengeEvent
from edge.records import clock
from edge.records.audit import Audit
from edge.records.batches import new_identity, open_batch
from edge.records.database import Database, Row
from edge.records.outbox import Outbox
from models.refusal import Refusal

MAX_PARTS = 1000


class Challenge(Row):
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


def caught(outcome: Outcome) -> bool:
    """A challenge rejects every part, so only a timely verdict that finds a defect in the part proves anything."""
    verdict = outcome.verdict
    if verdict is None or verdict.score is None or verdict.passed or verdict.rig_at_fault:
        return False
    return outcome.fate == "rejected" and "late" not in outcome.reasons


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
            if not (test := self.current()):
                raise Refusal("No challenge test is running. Start one first.")
            passed = test.expected == test.seen == test.caught
            sql = "UPDATE challenges SET ended = ?, passed = ? WHERE id = ?"
            self._database.execute(sql, clock.stamp(), passed, test.id)
            result = (
                f"{'passed' if passed else 'failed'}: {test.expected} expected, {test.seen} seen, {test.caught} caught"
            )
            self._audit.append(user, "end challenge test", test.id, result)
            figures = test.model_dump(include={"batch", "expected", "seen", "caught"})
            self._outbox.post(ChallengeEvent, challenge=test.id, passed=passed, **figures)
        return passed

    def count(self, challenge: str, seen: int = 0, caught: int = 0) -> None:
        sql = "UPDATE challenges SET seen = seen + ?, caught = caught + ? WHERE id = ? AND ended IS NULL"
        self._database.execute(sql, seen, caught, challenge)

    def latest(self) -> Challenge | None:
        return self._database.row(Challenge, "SELECT * FROM challenges ORDER BY number DESC LIMIT 1")

    def current(self) -> Challenge | None:
        latest = self.latest()
        return latest if latest and not latest.ended else None

    def retest_due(self) -> bool:
        """After a failed test, nothing shows that the station catches bad parts until another is passed."""
        sql = "SELECT NOT passed FROM challenges WHERE ended IS NOT NULL ORDER BY number DESC LIMIT 1"
        return bool(self._database.value(sql))

    def of_batch(self, batch: str) -> list[Challenge]:
        return self._database.rows(Challenge, "SELECT * FROM challenges WHERE batch = ? ORDER BY number", batch)
