import sqlite3
from contextlib import closing

import pytest

from edge.records.database import CannotRecord


def tamper(desk, *statements):
    with closing(sqlite3.connect(desk.records.database.path)) as connection:
        connection.executescript(
            ";".join(["DROP TRIGGER audit_is_not_changed; DROP TRIGGER audit_is_not_cut", *statements])
        )


@pytest.fixture
def audit(desk):
    for number in range(3):
        desk.records.audit.append("åse", "set", {"limit": number}, number + 1, "a reason")
    return desk.records.audit


def test_an_entry_says_who_changed_what_and_why_and_cannot_be_changed(desk, audit):
    entry = audit.page(limit=1)[0]
    assert (entry.user, entry.old, entry.new, entry.why) == ("åse", '{"limit": 2}', "3", "a reason")
    assert [each.id for each in audit.page(before=entry.id, limit=2)] == [4, 3]
    for statement in ("UPDATE audit SET user = 'eve'", "DELETE FROM audit"):
        with pytest.raises(CannotRecord, match="append-only"):
            desk.records.database.execute(statement)
    assert (audit.verify().entries, audit.verify().problem) == (5, None)


@pytest.mark.parametrize(
    "statement",
    [
        *(
            f"UPDATE audit SET {column} = 2 WHERE id = 3"
            for column in ("at", "synchronised", "user", "action", "old", "new", "why", "hash")
        ),
        *(f"DELETE FROM audit WHERE id = {number}" for number in (1, 3, 5)),
        "DELETE FROM audit",
        "DELETE FROM facts WHERE name = 'audit_seal'",
        "UPDATE facts SET value = 'x' WHERE name = 'audit_seal'",
        *(
            f"INSERT INTO audit SELECT {number}, at, 1, 'eve', '', '', '', '', hash FROM audit LIMIT 1"
            for number in (0, 6)
        ),
    ],
)
def test_tampering_shows(desk, audit, statement):
    tamper(desk, statement)
    assert audit.verify().problem


def test_an_earlier_seal_exposes_a_trail_that_was_rewritten_with_fresh_hashes(desk, audit):
    seal = audit.seal()
    audit.append("åse", "later", None, None)
    assert audit.verify(seal).problem is None
    tamper(desk, "DELETE FROM audit", "DELETE FROM facts WHERE name = 'audit_seal'")
    for _ in range(6):
        audit.append("eve", "forged", None, None)
    assert (audit.verify().problem, "rewritten" in audit.verify(seal).problem) == (None, True)
