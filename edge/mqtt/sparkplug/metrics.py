"""The node's metrics. Like the JSON topics, they hold nothing about a pouch, a drug or a person."""

from collections.abc import Iterator
from importlib.metadata import version

from edge.contracts.alarms import ALARMS
from edge.contracts.counts import Counts
from edge.contracts.payloads import State
from edge.mqtt.figures import Gauges
from edge.mqtt.sparkplug.payload import DataType, Metric
from models.verdict import SEVERITIES

SOFTWARE = version("pillsight")

Named = Iterator[tuple[str, Metric]]


def metrics_of(state: State, gauges: Gauges) -> dict[str, Metric]:
    return dict([*_station(state), *_batch(state), *_totals(state), *_alarms(state), *_gauges(gauges)])


def _station(state: State) -> Named:
    yield "Properties/Site", _text(state.site)
    yield "Properties/Software", _text(f"Pillsight {SOFTWARE}")
    yield "Mode", _text(state.mode)
    yield "Recipe/Name", _text(state.recipe.name if state.recipe else None)
    yield "Recipe/Version", _text(state.recipe.version if state.recipe else None)
    yield "Health/Clock synchronised", Metric(DataType.BOOLEAN, state.clock_synchronised)


def _batch(state: State) -> Named:
    batch = state.batch
    counts = batch.counts if batch else Counts()
    yield "Batch/Id", _text(batch.id if batch else None)
    yield "Batch/Lot", _text(batch.lot if batch else None)
    yield "Batch/Started", Metric(DataType.DATETIME, int(batch.started.timestamp() * 1000) if batch else None)
    yield "Batch/Yield", _number(None if counts.yield_ is None else 100 * counts.yield_, "%", digits=None)
    yield from _fates("Batch", counts)
    yield from _classes("Batch", counts)


def _totals(state: State) -> Named:
    yield "Totals/History", _text(state.history)
    for mode, counts in state.totals:
        yield from _fates(f"Totals/{mode.capitalize()}", counts)
    yield from _classes("Totals/Batch", state.totals.batch)
    for reason, parts in state.totals.batch.reasons.items():
        yield f"Totals/Batch/Reasons/{reason}", _parts(parts)


def _fates(folder: str, counts: Counts) -> Named:
    for name in "seen", "passed", "rejected", "unknown", "in_flight":
        yield f"{folder}/{name.replace('_', ' ').capitalize()}", _parts(getattr(counts, name))


def _classes(folder: str, counts: Counts) -> Named:
    yield f"{folder}/Waived", _parts(counts.waived)
    yield f"{folder}/Rescans", _parts(counts.rescans)
    for severity in SEVERITIES:
        yield f"{folder}/Defects/{severity.capitalize()}", _parts(counts.severities.get(severity, 0))


def _alarms(state: State) -> Named:
    active = {alarm.code for alarm in state.alarms}
    yield "Fault", Metric(DataType.BOOLEAN, any(alarm.fault for alarm in state.alarms))
    for code in ALARMS:
        yield f"Alarms/{code}", Metric(DataType.BOOLEAN, code in active)


def _gauges(gauges: Gauges) -> Named:
    """Rounded, so that noise is not a change."""
    latency = gauges.latency
    yield "Rate", _number(gauges.parts_per_s, "parts/s", 1)
    yield "Health/Latency median", _number(latency.median_ms if latency else None, "ms", 1)
    yield "Health/Latency p99", _number(latency.p99_ms if latency else None, "ms", 1)
    yield "Health/Score drift", _number(gauges.score_drift, "", 2)
    yield "Health/Light", _number(gauges.light, "", 2)
    yield "Health/Temperature", _number(gauges.temperature_c, "°C", 0)
    yield "Health/Disk free", _number(gauges.disk_free_mb / 1000, "GB", 1)


def _text(value: str | None) -> Metric:
    return Metric(DataType.STRING, value)


def _parts(count: int) -> Metric:
    return Metric(DataType.INT64, count, "parts")


def _number(value: float | None, unit: str, digits: int | None) -> Metric:
    return Metric(DataType.DOUBLE, value if value is None or digits is None else round(value, digits), unit)
