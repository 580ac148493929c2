"""The state and the statistics, as the records and the line give them."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge.contracts.activity import Mode
from edge.contracts.alarms import ALARMS
from edge.contracts.counts import Totals
from edge.contracts.payloads import State, Statistics
from edge.records import disk
from edge.storage.store import Records

PROCESSOR_TEMPERATURE = Path("/sys/class/thermal/thermal_zone0/temp")  # thousandths of a degree


@dataclass(frozen=True)
class Live:
    """What only the running station knows."""

    mode: Mode
    score_drift: float | None = None
    light: float | None = None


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


def post_statistics(records: Records, live: Live, interval_s: float) -> None:
    """What has been reported is stored with the message, so that each part is in exactly one interval."""
    gauges = {
        "parts_per_s": records.recent.parts_per_s(interval_s),
        "latency": records.recent.latency(interval_s),
        "score_drift": live.score_drift,
        "light": live.light,
        "temperature_c": _temperature_c(),
        "disk_free_mb": round(disk.free_mb(records.folder)),
        "pictures_mb": records.captures.bytes_used() / disk.MB,
        "messages_waiting": records.outbox.waiting(),
    }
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
            **gauges,
        )
        records.database.set_fact("reported", totals.model_dump_json())


def _temperature_c() -> float | None:
    with suppress(OSError, ValueError):
        return int(PROCESSOR_TEMPERATURE.read_bytes()) / 1000
    return None
