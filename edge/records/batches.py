"""Batches: a lot, a recipe version and who ran it."""

import secrets
from datetime import datetime

from edge.contracts.payloads import BatchEvent
from edge.records import clock
from edge.records.audit import Audit
from edge.records.counts import read_totals
from edge.records.database import NEWEST, PAGE, Database, Row
from edge.records.outbox import Outbox
from models.refusal import Refusal

MAX_LOT_LENGTH = 100
_OPEN = "FROM batches WHERE number = (SELECT max(number) FROM batches) AND ended IS NULL"


class Batch(Row):
    number: int
    id: str
    lot: str
    recipe_name: str
    recipe_version: str
    calibration: str | None
    """Its version. None if there was none, or the batch is from before Pillsight 0.2.0."""

    automatic: bool
    """The station ends it by itself, when its lot number changes."""

    user: str
    started: datetime
    synchronised: bool
    ended: datetime | None
    ended_by: str | None
    first_entry: int
    last_entry: int | None
    """The entries of the audit trail that began and ended it."""


def new_identity() -> str:
    """Random, because a counter would repeat itself after a restore."""
    return f"{clock.now():%Y%m%d}-{secrets.token_hex(4)}"


def open_batch(database: Database) -> str | None:
    batch: str | None = database.value(f"SELECT id {_OPEN}")
    return batch


class Batches:
    def __init__(self, database: Database, outbox: Outbox, audit: Audit) -> None:
        self._database, self._outbox, self._audit = database, outbox, audit

    def start(
        self,
        lot: str,
        recipe_name: str,
        recipe_version: str,
        user: str,
        calibration: str | None = None,
        automatic: bool = False,
    ) -> Batch:
        lot = " ".join(lot.split())
        if not (0 < len(lot) <= MAX_LOT_LENGTH and lot.isprintable()):
            raise Refusal(f"A batch needs a lot number. Give one of 1 to {MAX_LOT_LENGTH} printable characters.")
        identity = new_identity()
        with self._database.transaction():
            if self.current():
                raise Refusal("A batch is already open. End it first.")
            described = f"{identity}, lot {lot}, recipe {recipe_name} {recipe_version}"
            self._database.insert(
                "batches",
                id=identity,
                lot=lot,
                recipe_name=recipe_name,
                recipe_version=recipe_version,
                calibration=calibration,
                automatic=automatic,
                user=user,
                started=clock.stamp(),
                synchronised=clock.synchronised(),
                first_entry=self._audit.append(user, "start batch", None, described),
            )
            self._database.execute("INSERT INTO batch_alarms SELECT ?, id FROM alarms WHERE until IS NULL", identity)
            return self._announce(identity)

    def end(self, user: str) -> Batch:
        with self._database.transaction():
            if not (batch := self.current()):
                raise Refusal("No batch is open. Start one first.")
            entry = self._audit.append(user, "end batch", f"{batch.id}, lot {batch.lot}", None)
            sql = "UPDATE batches SET ended = ?, ended_by = ?, last_entry = ?, synchronised = ? WHERE id = ?"
            synchronised = batch.synchronised and clock.synchronised()
            self._database.execute(sql, clock.stamp(), user, entry, synchronised, batch.id)
            return self._announce(batch.id)

    def _announce(self, identity: str) -> Batch:
        batch = self.get(identity)
        self._outbox.post(
            BatchEvent,
            change="ended" if batch.ended else "started",
            batch=self.summary(batch),
            recipe={"name": batch.recipe_name, "version": batch.recipe_version},
            audit_seal=self._audit.seal(),
        )
        return batch

    def summary(self, batch: Batch) -> dict[str, object]:
        """What the plant is told of a batch."""
        counts = read_totals(self._database, batch.id).batch
        return {"id": batch.id, "lot": batch.lot, "started": batch.started, "counts": counts}

    def current(self) -> Batch | None:
        return self._database.row(Batch, f"SELECT * {_OPEN}")

    def get(self, identity: str) -> Batch:
        if batch := self._database.row(Batch, "SELECT * FROM batches WHERE id = ?", identity):
            return batch
        raise Refusal(f"There is no batch {identity!r}. Give the identity or the lot of one that this station ran.")

    def spelling_of(self, lot: str) -> str:
        """As the lot has been spelt before. Letter case and stray spaces do not make another lot."""
        lot = " ".join(lot.split())
        if self.page(limit=1, lot=lot):
            return lot
        # SQLite knows the cases of ASCII letters alone, so any other letter is left open.
        pattern = "".join(each if each.isascii() and each != "%" else "_" for each in lot)
        alike = self._database.query("SELECT DISTINCT lot FROM batches WHERE lot LIKE ?", pattern)
        return next((str(known) for (known,) in alike if known.casefold() == lot.casefold()), lot)

    def named(self, name: str | None) -> Batch:
        """By its identity or its lot. Without a name, the latest."""
        found = self.page(lot=self.spelling_of(name)) if name else self.page(limit=1)
        if len(found) > 1:
            raise Refusal(f"That lot has several batches. Give one of: {', '.join(each.id for each in found)}")
        if not (found or name):
            raise Refusal("The station has no batch yet. Run one first.")
        return found[0] if found else self.get(name or "")

    def page(self, before: int | None = None, limit: int = PAGE, lot: str | None = None) -> list[Batch]:
        """Newest first. `before` is a batch's `number`."""
        of_lot = "lot = ?" if lot else "? IS NULL"
        sql = f"SELECT * FROM batches WHERE {of_lot} AND number < ? ORDER BY number DESC LIMIT ?"
        return self._database.rows(Batch, sql, lot or None, before or NEWEST, limit)
