"""Notices what has changed, whether or not the broker is there, and keeps it as history."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from edge.config.mqtt import MqttSettings
from edge.mqtt.figures import Live, read_gauges, read_state
from edge.mqtt.sparkplug.metrics import metrics_of
from edge.mqtt.sparkplug.payload import Metric, now_ms
from edge.records.database import CannotRecord
from edge.records.metric_history import Change
from edge.storage.store import Records

log = logging.getLogger(__name__)

SAMPLE_EVERY_S = 1
MOST_UNSENT = 1000  # samples that wait in memory for a connection, which would have failed long before


class Snapshot(NamedTuple):
    metrics: dict[str, Metric]
    last_id: int
    """Of the history that led up to it."""


class Sampler:
    def __init__(self, settings: MqttSettings, records: Records, live: Callable[[], Live]) -> None:
        self._settings, self._records, self._live = settings, records, live
        self._lock = threading.Lock()
        self._gauges, self._gauged_s = read_gauges(records, live(), settings.statistics_s), time.monotonic()
        self._metrics = metrics_of(read_state(records, live()), self._gauges)
        self._last_id = records.metric_history.last_id()
        self.changes: deque[Change] = deque(maxlen=MOST_UNSENT)
        """Since the last snapshot."""

    def run(self, stop: threading.Event) -> None:
        if self._last_id:  # an outage goes on across this start, which may have changed anything
            self._note(self._metrics, since={})
        stopping = False
        while not stopping:
            stopping = stop.wait(min(SAMPLE_EVERY_S, self._settings.statistics_s))
            try:
                self._note(self._read(), since=self._metrics)
            except Exception as error:  # counts are cumulative, so the next sample makes up for it
                log.error("A Sparkplug sample was put off by %s", type(error).__name__)

    def snapshot(self) -> Snapshot:
        with self._lock:
            self.changes.clear()
            return Snapshot(self._metrics, self._last_id)

    def _read(self) -> dict[str, Metric]:
        live, now_s = self._live(), time.monotonic()
        if now_s - self._gauged_s >= self._settings.statistics_s:
            self._gauges, self._gauged_s = read_gauges(self._records, live, now_s - self._gauged_s), now_s
        return metrics_of(read_state(self._records, live), self._gauges)

    def _note(self, metrics: dict[str, Metric], since: dict[str, Metric]) -> None:
        if not (values := {name: metric.value for name, metric in metrics.items() if since.get(name) != metric}):
            return
        at_ms, last_id = now_ms(), self._last_id
        with suppress(CannotRecord):  # the plant should hear of a full disk
            last_id = self._records.metric_history.add(at_ms, values)
        with self._lock:
            self._metrics, self._last_id = metrics, last_id
            self.changes.append(Change(last_id, at_ms, values))
