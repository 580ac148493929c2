"""The state and the statistics, as the records and the line give them."""

from dataclasses import dataclass
from typing import NamedTuple

from edge.contracts.activity import Mode
from edge.contracts.alarms import ALARMS
from edge.contracts.counts import Latency, Totals
from edge.contracts.payloads import State, Statistics
from edge.records import disk
from edge.storage.store import Records
from hw.board import temperature_c


@dataclass(frozen=True)
class Live:
    """What only the running station knows."""

    mode: Mode
    score_drift: float | None = None
    light: float | None = None


class Gauges(NamedTuple):
    """The fields of the statistics that are not counts."""

    parts_per_s: float
    latency: Latency | None
    score_drift: float | None
    light: float | None
    temperature_c: float | None
    disk_free_mb: float
    pictures_mb: float
    messages_waiting: int


def read_state(records: Records, live: Live) -> State:
    with records.database.snapshot():
        recipe, batch = records.recipes.active(), records.batches.current()
        fields = {
            "mode": live.mode,
            "recipe": recipe and {"name": recipe.name, "version": recipe.version},
            "batch": batch and records.batches.summary(batch),
            "alarms": [
                {"code": alarm.code, "fault": ALARMS[alarm.code].fault, "since": alarm.since}
                for alarm in records.alarms.active()
            ],
            "totals": records.parts.totals(),
            "parts_per_s": records.recent.parts_per_s(),
            "messages_dropped": records.outbox.dropped(),
            "audit_seal": records.audit.seal(),
        }
        return State.model_validate(records.outbox.header() | fields)


def read_gauges(records: Records, live: Live, interval_s: float) -> Gauges:
    return Gauges(
        parts_per_s=records.recent.parts_per_s(interval_s),
        latency=records.recent.latency(interval_s),
        score_drift=live.score_drift,
        light=live.light,
        temperature_c=temperature_c(),
        disk_free_mb=round(disk.free_mb(records.folder)),
        pictures_mb=records.captures.bytes_used() / disk.MB,
        messages_waiting=records.outbox.waiting(),
    )


def post_statistics(records: Records, live: Live, interval_s: float) -> None:
    """What has been reported is stored with the message, so that each part is in exactly one interval."""
    gauges = read_gauges(records, live, interval_s)
    with records.database.transaction():
        totals, batch = records.parts.totals(), records.batches.current()
        counts = totals.since(Totals.model_validate_json(records.database.fact("reported")))
        records.outbox.post(
            Statistics,
            interval_s=round(interval_s, 3),
            batch=batch and batch.id,
            counts=counts,
            totals=totals,
            yield_=counts.batch.yield_,
            **gauges._asdict(),
        )
        records.database.set_fact("reported", totals.model_dump_json())
