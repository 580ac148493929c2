"""The births and the data of one connection."""

import math
import time
from collections import deque
from contextlib import suppress

from edge.config.mqtt import MqttSettings
from edge.mqtt.connection import Connection
from edge.mqtt.link import LOOK_EVERY_S
from edge.mqtt.refusals import TooLarge
from edge.mqtt.sparkplug.payload import REBIRTH, SEQUENCE_WRAPS, DataType, Metric, encode, now_ms, topic_of
from edge.mqtt.sparkplug.sampler import Sampler
from edge.records.database import CannotRecord
from edge.records.metric_history import Change, MetricHistory

LEAST_BETWEEN_BIRTHS_S = 1  # so that a storm of requests costs no more than one a second
HOST_KEEPALIVE_S = 90  # how long a broker may take to notice that the host has gone
FORGET_EVERY_S = 10


class Session:
    """Sparkplug sends data at QoS 0, which nothing confirms. So a change stays in the history until the connection has
    outlived it by long enough to show any loss, and a birth is followed by all that is still there."""

    def __init__(
        self, settings: MqttSettings, node: str, connection: Connection, sampler: Sampler, history: MetricHistory
    ) -> None:
        self._settings, self._node, self._connection = settings, node, connection
        self._sampler, self._history = sampler, history
        self.birth_wanted = True
        self._born: dict[str, Metric] = {}
        self._seq = 0
        self._born_s = self._next_replay_s = -math.inf
        self._replayed = self._replay_until = self._latest = 0  # ids of changes
        self._marks: deque[tuple[float, int]] = deque()  # when all up to an id had been sent

    def send_what_is_due(self, bd_seq: dict[str, Metric]) -> None:
        now_s, changes = time.monotonic(), self._sampler.changes
        if self.birth_wanted and now_s - self._born_s >= LEAST_BETWEEN_BIRTHS_S:
            self.birth_wanted, self._born_s = False, now_s
            self._send_birth(bd_seq)
            self._replayed, self._replay_until = 0, self._latest
        if self.birth_wanted:
            return  # the specification allows no data between the request and the birth
        while changes:
            if (change := changes.popleft()).values.keys() <= self._born.keys():
                self._send_data(change, historical=False)
                self._latest = change.id
            else:  # the first part with some reason, whose count only a birth can declare
                self._send_birth(bd_seq)
        if self._replayed < self._replay_until and now_s >= self._next_replay_s:
            self._next_replay_s = now_s + self._replay() / self._settings.messages_per_s
        self._forget_what_is_safe(now_s)

    def forget_all_sent(self) -> None:
        self._forget(self._sent_up_to)

    @property
    def _sent_up_to(self) -> int:
        return self._replayed if self._replayed < self._replay_until else self._latest

    def _send_birth(self, bd_seq: dict[str, Metric]) -> None:
        self._born, self._latest = self._sampler.snapshot()
        self._seq, metrics = 0, bd_seq | {REBIRTH: Metric(DataType.BOOLEAN, False)} | self._born
        self._send("NBIRTH", encode(metrics, now_ms(), self._seq, units=True))

    def _replay(self) -> int:
        """Returns how many changes it sent."""
        most = math.ceil(self._settings.messages_per_s * LOOK_EVERY_S)
        page = self._history.between(self._replayed, self._replay_until, most)
        for change in page:
            self._send_data(change, historical=True)
        self._replayed = page[-1].id if page else self._replay_until
        return len(page)

    def _send_data(self, change: Change, historical: bool) -> None:
        born = self._born  # which may lack what an earlier release stored
        if metrics := {name: born[name]._replace(value=value) for name, value in change.values.items() if name in born}:
            self._seq = (self._seq + 1) % SEQUENCE_WRAPS
            self._send("NDATA", encode(metrics, change.at_ms, self._seq, historical=historical))

    def _send(self, kind: str, payload: bytes) -> None:
        topic = topic_of(self._settings.sparkplug_group, kind, self._node)
        if (size := self._connection.size_of(topic, payload)) > self._connection.most_bytes:
            raise TooLarge(self._settings.broker, f"the {kind} message", size, self._connection.most_bytes)
        self._connection.publish(topic, payload, qos=0)

    def _forget_what_is_safe(self, now_s: float) -> None:
        if not self._marks or now_s - self._marks[-1][0] >= FORGET_EVERY_S:
            self._marks.append((now_s, self._sent_up_to))
            while now_s - self._marks[0][0] > 2 * self._settings.keepalive_s + HOST_KEEPALIVE_S:
                self._forget(self._marks.popleft()[1])

    def _forget(self, up_to: int) -> None:
        with suppress(CannotRecord):
            self._history.forget_up_to(min(up_to, self._sent_up_to))  # a rebirth may have begun the replay again
