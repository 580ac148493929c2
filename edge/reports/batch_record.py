"""Everything that is known of one batch, read at one moment: what its report and its CSV both show."""

from dataclasses import dataclass
from datetime import datetime

from edge.contracts.counts import Totals
from edge.orders.pouch import Event
from edge.records import clock
from edge.records.alarms import StoredAlarm
from edge.records.audit import Verification
from edge.records.batches import Batch
from edge.records.challenges import Challenge
from edge.records.database import Row
from edge.records.runs import Gap
from edge.storage.store import Records


class Stretch(Row):
    """Parts in a row that one version of a recipe judged."""

    recipe: str | None
    first_part: str
    last_part: str
    parts: int


class Minute(Row):
    minute: int
    """Since 1970."""

    parts: int
    rejected: int
    scored: int
    score_sum: float


@dataclass(frozen=True)
class BatchRecord:
    batch: Batch
    others_of_lot: list[str]
    read_at: datetime
    totals: Totals
    rejects_stored: int
    rejects_unpictured: int
    stretches: list[Stretch]
    minutes: list[Minute]
    gaps: list[Gap]
    alarms: list[StoredAlarm]
    challenges: list[Challenge]
    decisions: dict[str, int]
    overruled: list[Event]
    awaiting_review: int
    strips_on_hold: list[int]
    audit: Verification
    audit_seal: str

    @property
    def reconciled(self) -> bool:
        """The counts agree with each other, with the rejects' own rows and with the recipes' stretches."""
        counts = self.totals.batch
        return (
            all(each.reconciled for _, each in self.totals)
            and counts.rejected + counts.unknown == self.rejects_stored
            and counts.seen == sum(stretch.parts for stretch in self.stretches)
        )


def minutes_of(records: Records, identity: str) -> list[Minute]:
    return records.database.rows(Minute, "SELECT * FROM minutes WHERE batch = ? ORDER BY minute", identity)


def read_batch_record(records: Records, identity: str) -> BatchRecord:
    database = records.database
    with database.snapshot():
        batch = records.batches.get(identity)
        return BatchRecord(
            batch=batch,
            others_of_lot=[each.id for each in records.batches.page(lot=batch.lot) if each.id != identity],
            read_at=clock.now(),
            totals=records.parts.totals(identity),
            rejects_stored=records.stored.count_rejects(identity),
            rejects_unpictured=records.stored.count_unpictured_rejects(identity),
            stretches=database.rows(Stretch, "SELECT * FROM stretches WHERE batch = ? ORDER BY id", identity),
            minutes=minutes_of(records, identity),
            gaps=records.runs.gaps(identity),
            alarms=records.alarms.of_batch(identity),
            challenges=records.challenges.of_batch(identity),
            decisions=records.reviews.decisions_in(identity),
            overruled=records.reviews.overruled_in(identity),
            awaiting_review=records.reviews.waiting(identity),
            strips_on_hold=records.strips.held_of_batch(identity),
            audit=records.audit.verify(first=batch.first_entry, last=batch.last_entry),
            audit_seal=records.audit.seal(),
        )
