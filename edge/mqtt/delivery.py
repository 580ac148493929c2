"""Delivers the JSON topics: the status, the state and the outbox."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from edge.config.mqtt import MqttSettings
from edge.contracts.payloads import STATE_REPEATS_S, Status, topic_of
from edge.mqtt.access import Access
from edge.mqtt.connection import Connection, Will
from edge.mqtt.figures import Live, read_state
from edge.mqtt.link import FLUSH_S, LOOK_EVERY_S, Link
from edge.mqtt.negotiation import connect
from edge.mqtt.refusals import TooLarge
from edge.records.database import CannotRecord
from edge.records.outbox import Waiting
from edge.storage.store import Records

log = logging.getLogger(__name__)

STATE_EVERY_S = 0.5
FORGET_EVERY_S = 1  # each deletion is a write to the SD card; a kill repeats at most this much
READ_AHEAD = 500  # messages read from the outbox in one query


class Delivery:
    def __init__(self, settings: MqttSettings, access: Access, records: Records, live: Callable[[], Live]) -> None:
        self._settings, self._access, self._records, self._live = settings, access, records, live
        self._station = records.config.station
        self.link = Link("MQTT", settings.broker, self._serve_one_connection)
        self._delivered: set[int] = set()
        """Sequence numbers that the broker has acknowledged, and the outbox still holds."""

        self._refused_bytes = math.inf
        """The size of a message that ended the last connection, to a broker that does not announce its limit."""

        self._held_back = self._said_unretained = False

    def _serve_one_connection(self) -> None:
        name = f"pillsight:{self._station.site}:{self._station.name}"  # access lists may distrust a slash in it
        connection = connect(self._access, name, Will(self._topic(Status.topic), self._status(False), retain=True))
        self._held_back, refused_bytes = False, math.inf
        try:
            if not connection.retains and not self._said_unretained:
                self._said_unretained = True
                log.warning("The broker keeps no retained messages, so a new subscriber waits for the next state.")
            self._send(connection, Status.topic, self._status(True), retain=True)
            self.link.await_answers(connection, self._settings.keepalive_s)
            self._send_until_stopped(connection)
            self._send(connection, Status.topic, self._status(False), retain=True)
            self.link.await_answers(connection, FLUSH_S / 4)
            connection.close()
        except TooLarge as refusal:
            refused_bytes = refusal.size
            raise
        finally:
            self._refused_bytes = refused_bytes
            connection.drop()
            self._forget_delivered()

    def _send_until_stopped(self, connection: Connection) -> None:
        unsent: deque[Waiting] = deque()
        sent: deque[tuple[int, int]] = deque()
        read_up_to, state = 0, ""
        # The first goes alone: a broker that refuses it may hang up, and the reason be lost among those behind it.
        most_sent = 1
        next_state = next_send = next_forget = 0.0
        give_up = None
        while True:
            now = time.monotonic()
            if give_up is None and self.link.stopping.is_set():
                give_up, next_state = now + FLUSH_S, now
            if now >= next_state and connection.has_room:
                state, next_state = self._send_state(connection, state), now + STATE_EVERY_S
            if not unsent:
                unsent.extend(self._records.outbox.after(read_up_to, READ_AHEAD))
                read_up_to = unsent[-1].sequence if unsent else read_up_to
            if give_up and (now > give_up or not (unsent or connection.unacknowledged)):
                return
            next_send = max(next_send, now - LOOK_EVERY_S)
            while unsent and next_send <= now and len(sent) < most_sent and connection.has_room:
                sequence, topic, payload = unsent.popleft()
                if sequence not in self._delivered and (message_id := self._send(connection, topic, payload.encode())):
                    sent.append((message_id, sequence))
                    next_send += 1 / self._settings.messages_per_s
            connection.poll(LOOK_EVERY_S / 5 if unsent else LOOK_EVERY_S)
            taken = False
            while sent and sent[0][0] not in connection.unacknowledged:
                self._delivered.add(sent.popleft()[1])
                taken, most_sent = True, connection.window
            if not self._held_back and (taken or not (unsent or connection.unacknowledged)):
                self.link.working()  # not before: a broker may let us in and refuse our topics
            if now >= next_forget:
                self._forget_delivered()
                next_forget = now + FORGET_EVERY_S

    def _send_state(self, connection: Connection, last: str) -> str:
        state = read_state(self._records, self._live())
        period = f"{time.monotonic() // STATE_REPEATS_S} "
        content = period + state.model_dump_json(exclude={"at"})
        if content != last:
            self._send(connection, state.topic, state.payload().encode(), retain=True)
        if not (connection.retains or last.startswith(period)) and connection.has_room:
            self._send(connection, Status.topic, self._status(True))
        return content

    def _send(self, connection: Connection, topic: str, payload: bytes, retain: bool = False) -> int | None:
        """One that is too long for this broker is left in the outbox for the next connection, and the rest go on."""
        size, limit = connection.size_of(self._topic(topic), payload), connection.most_bytes
        if size <= limit and size < self._refused_bytes:
            return connection.publish(self._topic(topic), payload, retain)
        if not self._held_back:
            self._held_back = True
            known_limit = limit if size > limit else None
            self.link.failing(TooLarge(self._settings.broker, f"a message for {topic}", size, known_limit))
        return None

    def _forget_delivered(self) -> None:
        if self._delivered:
            with suppress(CannotRecord):  # go on delivering: the plant should hear of a full disk
                self._records.outbox.delivered(self._delivered)
                self._delivered.clear()

    def _status(self, online: bool) -> bytes:
        return Status(site=self._station.site, station=self._station.name, online=online).payload().encode()

    def _topic(self, topic: str) -> str:
        return topic_of(self._station.site, self._station.name, topic)
