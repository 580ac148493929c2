"""Everything that is known of one lot, read at one moment: what its page, its report, its CSV and its JSON all show."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

from pydantic import Field

from edge.contracts.counts import Counts
from edge.quality import approvals
from edge.quality.dossier import LIMITS, Dossier, changes, dossier
from edge.quality.limits import LOT_LIMITS
from edge.quality.lot_facts import lot_facts
from edge.quality.lots import Lot, LotSummary, LotTest, end_of, idle_since, read_lot, summary_of
from edge.quality.policy import approval_was_required
from edge.quality.verification import lot_problems
from edge.records import clock
from edge.records.alarms import StoredAlarm
from edge.records.audit import Entry
from edge.records.batches import Batch
from edge.records.database import Row
from edge.records.runs import Gap
from edge.records.settings import SOFTWARE, Values, product_setting
from edge.records.signatures import Signature, hash_of
from edge.reports.batch_record import BatchRecord, read_batch_record
from edge.storage.store import Records
from models.refusal import Refusal
from models.verdict import Severity

ROUTINE_ACTIONS = ("log in", "log out")  # they say nothing about a lot


class CountedBatch(Batch):
    counts: Counts


class RecipeUse(Row):
    """One version, for batches in a row."""

    name: str
    version: str
    batches: list[str]
    put_in_use: Entry | None = Field(description="Who chose it, when and why.")
    signatures: list[Signature]
    unapproved: bool = Field(description="It ran without approval although that was required, or was rejected later.")
    missing: bool = Field(description="Its file is damaged or gone, so its limits are not known.")
    limits: dict[str, str]
    changes: dict[str, tuple[str | None, str | None]] = Field(description="From the lot's version before it.")


class DefectClass(Row):
    severity: Severity
    parts: int = Field(description="Those whose gravest defect is of this class.")
    percent: float = Field(description="Of the parts seen.")
    limit_percent: float | None
    over_limit: bool


class Override(Row):
    """A person overruled the station."""

    at: datetime
    synchronised: bool
    user: str
    what: str
    why: str


class LotRecord(LotSummary):
    station: str
    read_at: datetime
    hash: str = Field(description="Of the lot's facts as they are now: what a signature would be bound to.")
    signatures: list[Signature]
    damage: list[str] = Field(description="Signs that the records were damaged or tampered with.")
    batch_details: list[CountedBatch]
    recipes: list[RecipeUse]
    classes: list[DefectClass]
    challenge_tests: list[LotTest]
    overrides: list[Override] = Field(description="Cleared alarms, and then accepted pouches.")
    overruled: list[str] = Field(description="In words, each pouch that stands accepted although it was found wrong.")
    alarms: list[StoredAlarm]
    most_taken_back: int | None = Field(
        description="The most passed parts that clearing faults can have moved to the reject bin, if that is known."
    )
    gaps: list[Gap]
    decisions: dict[str, int]
    awaiting_review: int
    strips_on_hold: list[int]
    software: list[str]
    settings: Values = Field(description="At the lot's start. Empty for a lot from before Pillsight 0.2.0.")
    changes: list[Entry] = Field(description="Of the settings or the calibration, between its start and its end.")
    audit: list[Entry] = Field(description="Of its batches, and of the pause before each.")
    audit_seal: str


def read_lot_record(records: Records, name: str) -> LotRecord:
    with records.database.snapshot():
        lot = read_lot(records, name)
        summary, facts = summary_of(records, lot), lot_facts(records, lot)
        batches = [read_batch_record(records, batch.id) for batch in lot.batches]
        settings = [
            (batch.recipe_name, each.settings)
            for batch in lot.batches
            for each in records.settings.during(batch.first_entry, end_of(batch))
        ]
        entries = list(_entries(records, lot))
        since_start = [entry for entry in entries if entry.id > lot.batches[0].first_entry]
        station, taken_back = records.config.station, [each.most_taken_back for each in batches]
        return LotRecord(
            **dict(summary),
            station=f"{station.site} / {station.name}",
            read_at=clock.now(),
            hash=hash_of(facts),
            signatures=lot.signatures,
            damage=[*lot_problems(records, lot, facts), *dict.fromkeys(_damage(batches))],
            batch_details=[CountedBatch(**dict(each.batch), counts=each.totals.batch) for each in batches],
            recipes=list(_recipe_uses(records, lot)),
            classes=list(_classes(summary.counts, settings)),
            challenge_tests=lot.tests,
            overrides=list(_overrides(records, lot, since_start)),
            overruled=[event.overruling for each in batches for event in each.overruled],
            alarms=list({alarm.id: alarm for each in batches for alarm in each.alarms}.values()),
            most_taken_back=None if None in taken_back else sum(filter(None, taken_back)),
            gaps=[gap for each in batches for gap in each.gaps],
            decisions=sum((Counter(each.decisions) for each in batches), Counter[str]()),
            awaiting_review=sum(each.awaiting_review for each in batches),
            strips_on_hold=sorted({strip for each in batches for strip in each.strips_on_hold}),
            software=list(dict.fromkeys(values[SOFTWARE] for _, values in settings)),
            settings=settings[0][1] if settings else {},
            changes=[entry for entry in since_start if "change setting" in entry.action or "calibrat" in entry.action],
            audit=entries,
            audit_seal=records.audit.seal(),
        )


def _entries(records: Records, lot: Lot) -> Iterator[Entry]:
    for batch in lot.batches:
        entries = records.audit.entries(idle_since(records, batch) + 1, batch.last_entry)
        yield from (entry for entry in entries if entry.action not in ROUTINE_ACTIONS)


def _overrides(records: Records, lot: Lot, entries: list[Entry]) -> Iterator[Override]:
    shared = {"at", "synchronised", "user", "why"}
    for entry in entries:
        if entry.action == "clear alarm":
            yield Override(what=f"Cleared the alarm {entry.old}", **entry.model_dump(include=shared))
    for batch in lot.batches:
        for event in records.reviews.of_batch(batch.id):
            if event.kind == "accept":
                found = f", found {', '.join(event.faults.split())}" if event.faults else ""
                what = f"Accepted pouch {event.pouch or 'unread'}{found if event.part else ', never scanned'}"
                yield Override(what=what, **event.model_dump(include=shared))


def _damage(batches: list[BatchRecord]) -> Iterator[str]:
    for each in batches:
        if not each.reconciled:
            yield f"The counts of batch {each.batch.id} do not reconcile."
        if each.audit.problem:
            yield f"The audit trail has been tampered with. {each.audit.problem}"


def _recipe_uses(records: Records, lot: Lot) -> Iterator[RecipeUse]:
    earlier: Dossier | None = None
    for (name, version), group in groupby(lot.batches, lambda batch: (batch.recipe_name, batch.recipe_version)):
        batches = list(group)
        try:
            present = dossier(approvals.Approvals(records).recipe(version))
        except Refusal:
            present = None
        signatures = approvals.Approvals(records).signatures(name, version)
        required = approval_was_required(records, end_of(batches[-1]))
        yield RecipeUse(
            name=name,
            version=version,
            batches=[batch.id for batch in batches],
            put_in_use=records.recipes.last_change(batches[0].first_entry),
            signatures=signatures,
            unapproved=not approvals.approves(signatures[-1]) if signatures else required,
            missing=present is None,
            limits=(present or {}).get(LIMITS, {}),
            changes=changes(earlier, present) if earlier and present else {},
        )
        earlier = present


def _classes(counts: Counts, settings: list[tuple[str, Values]]) -> Iterator[DefectClass]:
    """Against the strictest limit that held at any time in the lot."""
    for severity, key in LOT_LIMITS.items():
        limits = [product_setting(values, product, key) for product, values in settings]
        limit = min((each for each in limits if each is not None), default=None)
        parts = counts.severities.get(severity, 0)
        percent = 100 * parts / max(counts.seen, 1)
        over = limit is not None and percent > limit
        yield DefectClass(severity=severity, parts=parts, percent=percent, limit_percent=limit, over_limit=over)
