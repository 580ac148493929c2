"""Electronic signatures. Each is an entry of the audit trail that holds the hash of the facts that were signed."""

import hashlib
import json
from datetime import datetime
from typing import Literal, TypeAlias

from edge.records.audit import Audit
from edge.records.database import Database, Row
from models.refusal import Refusal

Meaning: TypeAlias = Literal[
    "release lot", "hold lot", "approve recipe", "reject recipe", "approve limits", "switch approval off"
]
Facts: TypeAlias = dict[str, object]
"""What a signature is bound to: JSON values, by names that a person can read."""

STATEMENTS: dict[Meaning, str] = {
    "release lot": "I have reviewed this record, and release the lot.",
    "hold lot": "I have reviewed this record, and hold the lot.",
    "approve recipe": "I neither taught nor uploaded this version. I have reviewed its dossier, and approve it.",
    "reject recipe": "I have reviewed the dossier of this version, and it must not be used.",
    "approve limits": "I did not make these changes. I have reviewed them, and approve the looser limits.",
    "switch approval off": "From now on, recipes and looser limits may run on this station without approval.",
}
ACTION = "sign: "  # and then the meaning
_SELECT = f"""
    SELECT id AS entry, at, synchronised, user, substr(action, {len(ACTION) + 1}) AS meaning, old AS subject,
        new AS hash, why
    FROM audit INDEXED BY signatures WHERE action GLOB '{ACTION}*'
"""


class Signature(Row):
    entry: int
    at: datetime
    synchronised: bool
    user: str
    meaning: Meaning
    subject: str
    hash: str
    why: str

    @property
    def statement(self) -> str:
        return STATEMENTS[self.meaning]


class Signatures:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._database, self._audit = database, audit

    def add(self, user: str, meaning: Meaning, subject: str, facts: Facts, shown_hash: str, why: str) -> Signature:
        """The caller has checked the user's password. Only what the user was shown can be signed."""
        if hash_of(facts) != shown_hash:
            raise Refusal("This has changed since it was shown, so nothing was signed. Open it again, and review it.")
        with self._database.transaction():
            self._database.execute("REPLACE INTO signed_facts VALUES (?, ?)", shown_hash, _canonical(facts))
            self._audit.append(user, ACTION + meaning, subject, shown_hash, why)
            return self.of(subject)[-1]

    def of(self, subject: str) -> list[Signature]:
        """Oldest first."""
        return self._database.rows(Signature, f"{_SELECT} AND old = ? ORDER BY id", subject)

    def all(self) -> list[Signature]:
        return self._database.rows(Signature, f"{_SELECT} ORDER BY old, id")

    def facts_of(self, signature: Signature) -> Facts | None:
        """None if the signature, or the copy of what it signed, has been tampered with."""
        stored = self._database.value("SELECT facts FROM signed_facts WHERE hash = ?", signature.hash)
        if (
            _sha256(str(stored)) != signature.hash
            or self._audit.verify(first=signature.entry, last=signature.entry).problem
        ):
            return None
        facts: Facts = json.loads(stored)
        return facts


def hash_of(facts: Facts) -> str:
    return _sha256(_canonical(facts))


def _canonical(facts: Facts) -> str:
    return json.dumps(facts, sort_keys=True, separators=(",", ":"))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
