"""Everything that is known of one batch, read at one moment: what its report and its CSV both show."""

from dataclasses import dataclass
from datetime import datetime

from edge.contracts.alarms import ALARMS
from edge.contracts.counts import Totals
from edge.orders.pouch import Event
from edge.records import clock
from edge.records.alarms import StoredAlarm
from edge.records.audit import Verification
from edge.records.batches import Batch
from edge.records.challenges import Challenge
from edge.records.database import NEWEST, Row
from edge.records.runs import Gap
from edge.records.settings import product_setting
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
    most_taken_back: int | None
    """Passed parts that clearing its faults can have moved to the reject bin. None if its settings are not known."""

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
        batch, totals = records.batches.get(identity), records.parts.totals(identity)
        alarms = records.alarms.of_batch(identity)
        return BatchRecord(
            batch=batch,
            others_of_lot=[each.id for each in records.batches.page(lot=batch.lot) if each.id != identity],
            read_at=clock.now(),
            totals=totals,
            rejects_stored=records.stored.count_rejects(identity),
            rejects_unpictured=records.stored.count_unpictured_rejects(identity),
            stretches=database.rows(Stretch, "SELECT * FROM stretches WHERE batch = ? ORDER BY id", identity),
            minutes=minutes_of(records, identity),
            gaps=records.runs.gaps(identity),
            alarms=alarms,
            most_taken_back=_most_taken_back(records, batch, _faults(alarms), totals.batch.passed),
            challenges=records.challenges.of_batch(identity),
            decisions=records.reviews.decisions_in(identity),
            overruled=records.reviews.overruled_in(identity),
            awaiting_review=records.reviews.waiting(identity),
            strips_on_hold=records.strips.held_of_batch(identity),
            audit=records.audit.verify(first=batch.first_entry, last=batch.last_entry),
            audit_seal=records.audit.seal(),
        )


def faults_in_words(alarms: list[StoredAlarm], most_taken_back: int | None) -> str:
    """With what QA needs to hold the counts against the bins. Empty if there was no fault."""
    if not (faults := _faults(alarms)):
        return ""
    some = "some" if most_taken_back is None else f"up to {most_taken_back:,}"
    return (
        f"Faults that stopped the line: {faults}. After a fault, the parts still on the belt are put in the reject "
        f"bin, so {some} of the passed parts may lie there."
    )


def _faults(alarms: list[StoredAlarm]) -> int:
    return sum(ALARMS[alarm.code].fault for alarm in alarms)


def _most_taken_back(records: Records, batch: Batch, faults: int, passed: int) -> int | None:
    """Passed parts lie at least a pulse apart, so the belt between the actuator and the good bin holds only so many."""
    if not faults:
        return 0
    room = [
        (values["gate.good_bin_mm"] - values["gate.distance_mm"])
        // product_setting(values, batch.recipe_name, "pulse_mm")
        for values in (each.settings for each in records.settings.during(batch.first_entry, batch.last_entry or NEWEST))
    ]
    return min(faults * (int(max(room)) + 1), passed) if room else None
