"""The facts of a lot that a signature is bound to.

Only what is settled is among them, so later events add facts and never change one. They name their columns and hold
no patient's data, so that neither an upgrade nor an erasure disturbs a signature. Keep the names: signatures hold them.
"""

import hashlib
import json
from collections.abc import Iterator

from edge.orders.fates import IS_DECISION
from edge.quality.lots import Lot, end_of
from edge.records.batches import Batch
from edge.records.database import NEWEST, Database
from edge.records.signatures import Facts, Signature
from edge.records.stored_parts import REJECT
from edge.storage.store import Records

_OF_ANY_BATCH = {
    "the start of batch {}": """
        SELECT id, lot, recipe_name, recipe_version, calibration, user, started, first_entry FROM batches WHERE id = ?
    """,
    "the gap after run {}": "SELECT run, after_part, since, until, unknown FROM gaps WHERE batch = ?",
    "decision {}": f"""
        SELECT id, kind, at, user, why, part, faults, entry FROM pouch_events WHERE {IS_DECISION} AND batch = ?
    """,
}
_OF_AN_ENDED_BATCH = {
    "the end of batch {}": """
        SELECT batches.id, ended, ended_by, batches.synchronised, last_entry, hash
        FROM batches LEFT JOIN audit ON audit.id = last_entry WHERE batches.id = ?
    """,
    "alarm {}": "SELECT id, code, since FROM batch_alarms JOIN alarms ON id = alarm WHERE batch = ?",
    "the end of alarm {}": """
        SELECT id, until, user, why FROM batch_alarms JOIN alarms ON id = alarm WHERE batch = ? AND user IS NOT NULL
    """,
}
_DIGESTED = {
    "the counts of batch {}": "SELECT mode, is_reason, name, parts FROM tallies WHERE batch = ? ORDER BY 1, 2, 3",
    "the trends of batch {}": """
        SELECT minute, parts, rejected, scored, score_sum FROM minutes WHERE batch = ? ORDER BY minute
    """,
    "the parts that each version judged in batch {}": """
        SELECT recipe, first_part, last_part, parts FROM stretches WHERE batch = ? ORDER BY id
    """,
    "the rejects of batch {}": f"""
        SELECT part, at, recipe, fate, reasons, score FROM parts WHERE {REJECT} AND batch = ? ORDER BY id
    """,
}
_TEST = "SELECT id, user, started, ended, expected, seen, caught, passed FROM challenges WHERE id = ?"


def lot_facts(records: Records, lot: Lot) -> Facts:
    database = records.database
    with database.snapshot():
        facts = _before(lot, NEWEST) | {"lot": lot.name}
        for batch in lot.batches:
            facts.update(_of_batch(records, batch))
        for test in lot.tests:
            facts.update(_rows(database, {"challenge test {}": _TEST}, test.id))
        return facts


def changed_since(signature: Signature, signed: Facts, lot: Lot, facts: Facts) -> list[str]:
    """The names of the signed facts that are now different or gone."""
    then = facts | _before(lot, signature.entry)
    return [name for name, value in signed.items() if then.get(name) != value]


def _before(lot: Lot, entry: int) -> Facts:
    """The lists that grow, as they were before this entry."""
    return {
        "the list of batches": [batch.id for batch in lot.batches if batch.first_entry < entry],
        "the earlier signatures": [each.entry for each in lot.signatures if each.entry < entry],
    }


def _of_batch(records: Records, batch: Batch) -> Iterator[tuple[str, object]]:
    database = records.database
    yield from _rows(database, _OF_ANY_BATCH, batch.id)
    for each in records.settings.during(batch.first_entry, end_of(batch)):
        yield f"the settings from entry {each.entry}", hashlib.sha256(json.dumps(each.settings).encode()).hexdigest()
    if batch.ended and not database.value("SELECT 1 FROM in_flight WHERE batch = ?", batch.id):
        yield from _rows(database, _OF_AN_ENDED_BATCH, batch.id)
        for name, sql in _DIGESTED.items():
            yield name.format(batch.id), _digest(database, sql, batch.id)


def _rows(database: Database, queries: dict[str, str], key: str) -> Iterator[tuple[str, object]]:
    """A fact for each row, named after its first column."""
    for name, sql in queries.items():
        yield from ((name.format(row[0]), list(row)[1:]) for row in database.query(sql, key))


def _digest(database: Database, sql: str, key: str) -> str:
    digest = hashlib.sha256()
    with database.snapshot() as reader:
        for row in reader.execute(sql, (key,)):
            digest.update(json.dumps(tuple(row), default=repr).encode())
    return digest.hexdigest()
