"""A lot: the batches that share a lot number, the challenge tests around them, and whether QA has released it.

Events are put in order by their entries in the audit trail, because a station's clock can jump.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

from pydantic import Field

from edge.contracts.counts import Counts
from edge.orders.fates import IS_DECISION
from edge.records.batches import Batch
from edge.records.challenges import Challenge
from edge.records.database import NEWEST, PAGE, Row
from edge.records.signatures import Signature
from edge.storage.store import Records
from models.refusal import Refusal

Status: TypeAlias = Literal["running", "awaiting", "released", "held", "reopened"]

_BY_ACTION = "FROM audit INDEXED BY audit_by_action WHERE action"
_TESTS = f"{_BY_ACTION} IN ('end challenge test', 'cancel challenge test')"
_GOOD_TESTS = f"{_BY_ACTION} = 'end challenge test' AND new GLOB 'passed*'"


class LotTest(Challenge):
    when: Literal["before", "during", "after"]
    entry: int = Field(description="The entry of the audit trail that ended or cancelled it.")
    ended_by: str
    recipe: str = Field(description="The name and version of the recipe that was tested.")
    last_good: datetime | None = Field(description="When the last good test before it ended.")
    flags: list[str] = Field(description="If it failed, the lot's batches that ran between the good tests around it.")


class LotSummary(Row):
    lot: str
    status: Status = Field(description="`reopened`: it was released, but more has happened to it since.")
    number: int = Field(description="Of its latest batch.")
    products: list[str]
    batches: list[str]
    started: datetime
    synchronised: bool
    ended: datetime | None
    counts: Counts
    signature: Signature | None = Field(description="The latest.")


@dataclass(frozen=True)
class Lot:
    name: str
    batches: list[Batch]
    """Oldest first, as are the other lists."""

    tests: list[LotTest]
    signatures: list[Signature]
    last_decision: int
    """The entry of the latest decision on one of its pouches."""

    @property
    def subject(self) -> str:
        return subject_of(self.name)

    @property
    def status(self) -> Status:
        signature = self.signatures[-1] if self.signatures else None
        if signature and signature.meaning == "hold lot":
            return "held"
        if self.batches[-1].ended is None:
            return "running"
        if signature is None:
            return "awaiting"
        flagged = [test.entry for test in self.tests if test.flags]
        return (
            "reopened" if max(end_of(self.batches[-1]), self.last_decision, *flagged) > signature.entry else "released"
        )


def subject_of(lot: str) -> str:
    return f"lot {lot}"


def end_of(batch: Batch) -> int:
    return batch.last_entry or NEWEST


def read_lot(records: Records, name: str) -> Lot:
    name = records.batches.spelling_of(name)
    with records.database.snapshot():
        batches = records.database.rows(Batch, "SELECT * FROM batches WHERE lot = ? ORDER BY number", name)
        if not batches:
            raise Refusal(f"There is no lot {name!r}. Give the lot number of a batch that this station ran.")
        signatures = records.signatures.of(subject_of(name))
        return Lot(name, batches, _tests_around(records, batches), signatures, _last_decision(records, batches))


def summary_of(records: Records, lot: Lot) -> LotSummary:
    first, last = lot.batches[0], lot.batches[-1]
    return LotSummary(
        lot=lot.name,
        status=lot.status,
        number=last.number,
        products=list(dict.fromkeys(batch.recipe_name for batch in lot.batches)),
        batches=[batch.id for batch in lot.batches],
        started=first.started,
        synchronised=all(batch.synchronised for batch in lot.batches),
        ended=last.ended,
        counts=Counts.total(records.parts.totals(batch.id).batch for batch in lot.batches),
        signature=lot.signatures[-1] if lot.signatures else None,
    )


def lots_page(records: Records, before: int | None = None, limit: int = PAGE, find: str = "") -> list[LotSummary]:
    """Newest first, by their latest batches. `find` is any part of a lot number, in any letter case."""
    sql = """
        SELECT lot FROM batches AS latest WHERE number < ? AND instr(lower(lot), lower(?))
        AND number = (SELECT max(number) FROM batches WHERE lot = latest.lot) ORDER BY number DESC LIMIT ?
    """
    with records.database.snapshot():
        names = [row[0] for row in records.database.query(sql, before or NEWEST, find, limit)]
        return [summary_of(records, read_lot(records, name)) for name in names]


def idle_since(records: Records, batch: Batch) -> int:
    """The entry that ended the station's batch before this one."""
    sql = "SELECT last_entry FROM batches WHERE number < ? ORDER BY number DESC LIMIT 1"
    return int(records.database.value(sql, batch.number) or 0)


def _last_decision(records: Records, batches: list[Batch]) -> int:
    sql = f"SELECT max(entry) FROM pouch_events WHERE {IS_DECISION} AND batch = ?"
    return max(records.database.value(sql, batch.id) or 0 for batch in batches)


def _tests_around(records: Records, batches: list[Batch]) -> list[LotTest]:
    """From the last good test before the lot to the first good one after it, and all in the pauses on either side."""
    database, first, last = records.database, batches[0].first_entry, end_of(batches[-1])
    following = database.value("SELECT first_entry FROM batches WHERE number = ?", batches[-1].number + 1)
    since = min(_good_test_before(records, first)[0], idle_since(records, batches[0]))
    until = max(_good_test_after(records, last), following or NEWEST)
    sql = f"""
        SELECT challenges.*, entry, ended_by FROM (
            SELECT id AS entry, user AS ended_by, old {_TESTS} AND id BETWEEN ? AND ?
        ) CROSS JOIN challenges ON challenges.id = old ORDER BY entry
    """
    tests = []
    for row in database.query(sql, since, until):
        entry = row["entry"]
        (good_before, last_good), good_after = _good_test_before(records, entry), _good_test_after(records, entry)
        unproved = [batch.id for batch in batches if good_before < end_of(batch) and batch.first_entry < good_after]
        chosen = records.recipes.last_change(entry)
        tests.append(
            LotTest(
                **dict(row),
                when="before" if entry < first else "during" if entry < last else "after",
                recipe=chosen.new.partition("\n")[0] if chosen else "",
                last_good=last_good,
                flags=unproved if row["passed"] == 0 else [],
            )
        )
    return tests


def _good_test_before(records: Records, entry: int) -> tuple[int, datetime | None]:
    rows = records.database.query(f"SELECT id, at {_GOOD_TESTS} AND id < ? ORDER BY id DESC LIMIT 1", entry)
    return (rows[0]["id"], datetime.fromisoformat(rows[0]["at"])) if rows else (0, None)


def _good_test_after(records: Records, entry: int) -> int:
    return int(records.database.value(f"SELECT id {_GOOD_TESTS} AND id > ? ORDER BY id LIMIT 1", entry) or NEWEST)
