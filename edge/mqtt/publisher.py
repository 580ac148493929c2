"""Publishes the state, the statistics and the outbox, in threads of its own, so that a slow broker delays nothing."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from edge.config.sections import Config
from edge.contracts.payloads import STATE_REPEATS_S, Status, topic_of
from edge.mqtt.connection import Access, BrokerAway, Connection, connect
from edge.mqtt.figures import Live, post_statistics, read_state
from edge.records.database import CannotRecord
from edge.records.outbox import Waiting
from edge.storage.store import Records

log = logging.getLogger(__name__)

FIRST_RETRY_S = 0.25
LONGEST_RETRY_S = 5
LOOK_EVERY_S = 0.05
STATE_EVERY_S = 0.5
FORGET_EVERY_S = 1  # each deletion is a write to the SD card; a kill repeats at most this much
FLUSH_S = 2  # how long a stopping station waits for the broker
READ_AHEAD = 500  # messages read from the outbox in one query


class Publisher:
    def __init__(self, config: Config, records: Records, live: Callable[[], Live]) -> None:
        if config.mqtt is None:
            raise ValueError("A publisher needs an [mqtt] section")
        self.connected = False
        self._settings, self._station, self._records, self._live = config.mqtt, config.station, records, live
        self._access = Access(config.mqtt)
        self._stop_reporting, self._stop_delivering = threading.Event(), threading.Event()
        self._reporter = threading.Thread(target=self._report, name="statistics", daemon=True)
        self._deliverer = threading.Thread(target=self._deliver, name="mqtt", daemon=True)
        self._delivered = self._forgotten = 0
        self._problem: str | None = None

    def start(self) -> None:
        self._reporter.start()
        self._deliverer.start()

    def stop(self) -> None:
        """Report the last interval, and give the broker a moment to take it. The rest waits for the next start."""
        for stop, thread in ((self._stop_reporting, self._reporter), (self._stop_delivering, self._deliverer)):
            stop.set()
            if thread.is_alive():
                thread.join(FLUSH_S + 1)

    def _report(self) -> None:
        since, stopping = time.monotonic(), False
        while not stopping:
            stopping = self._stop_reporting.wait(self._settings.statistics_s)
            now = time.monotonic()
            try:
                post_statistics(self._records, self._live(), now - since)
                since = now
            except Exception as error:  # the next interval covers this one's parts
                log.error("Statistics were put off by %s", type(error).__name__)

    def _deliver(self) -> None:
        retry_s = FIRST_RETRY_S
        while True:
            began = time.monotonic()
            try:
                self._serve_one_connection()
                return
            except Exception as error:  # whatever it was, the outbox still holds what the broker has not taken
                problem = str(error) if isinstance(error, BrokerAway) else f"MQTT failed with {type(error).__name__}."
                if problem != self._problem:
                    log.warning("%s Messages wait.", problem)
                self._problem = problem
            retry_s = FIRST_RETRY_S if time.monotonic() - began > LONGEST_RETRY_S else min(2 * retry_s, LONGEST_RETRY_S)
            if self._stop_delivering.wait(retry_s):
                return

    def _serve_one_connection(self) -> None:
        status = self._topic(Status.topic)
        name = f"pillsight:{self._station.site}:{self._station.name}"  # access lists may distrust a slash in it
        connection = connect(self._access, name, will=(status, self._status(online=False)))
        try:
            self._send_status(connection, online=True)
            self._send_until_stopped(connection)
            self._send_status(connection, online=False)
            connection.close()
        finally:
            self.connected = False
            connection.drop()
            self._forget_delivered()

    def _send_until_stopped(self, connection: Connection) -> None:
        unsent: deque[Waiting] = deque()
        sent: deque[tuple[int, int]] = deque()
        read_up_to, state = self._delivered, ""
        next_state = next_send = next_forget = 0.0
        give_up = None
        while True:
            now = time.monotonic()
            if give_up is None and self._stop_delivering.is_set():
                give_up, next_state = now + FLUSH_S, now
            if now >= next_state and len(connection.unacknowledged) < connection.window:
                state, next_state = self._send_state(connection, state), now + STATE_EVERY_S
            if not unsent:
                unsent.extend(self._records.outbox.after(read_up_to, READ_AHEAD))
                read_up_to = unsent[-1].sequence if unsent else read_up_to
            if give_up and (now > give_up or not (unsent or connection.unacknowledged)):
                return
            next_send = max(next_send, now - LOOK_EVERY_S)
            while unsent and next_send <= now and len(connection.unacknowledged) < connection.window:
                message = unsent.popleft()
                sent.append((connection.publish(self._topic(message.topic), message.payload), message.sequence))
                next_send += 1 / self._settings.messages_per_s
            connection.poll(LOOK_EVERY_S / 5 if unsent else LOOK_EVERY_S)
            while sent and sent[0][0] not in connection.unacknowledged:
                self._delivered = sent.popleft()[1]
            if not self.connected and (self._delivered > self._forgotten or not (unsent or connection.unacknowledged)):
                self.connected, self._problem = True, None  # not before: a broker may let us in and refuse our topics
                log.info("Connected to the broker %s", self._settings.broker)
            if now >= next_forget:
                self._forget_delivered()
                next_forget = now + FORGET_EVERY_S

    def _send_state(self, connection: Connection, last: str) -> str:
        state = read_state(self._records, self._live())
        content = f"{time.monotonic() // STATE_REPEATS_S} {state.model_dump_json(exclude={'at'})}"
        if content != last:
            connection.publish(self._topic(state.topic), state.payload(), retain=True)
        return content

    def _send_status(self, connection: Connection, online: bool) -> None:
        message_id = connection.publish(self._topic(Status.topic), self._status(online), retain=True)
        give_up = time.monotonic() + (self._settings.keepalive_s if online else FLUSH_S / 4)
        while message_id in connection.unacknowledged:
            if time.monotonic() > give_up:
                raise BrokerAway(f"The broker {self._settings.broker} does not answer.")
            connection.poll(LOOK_EVERY_S)

    def _forget_delivered(self) -> None:
        if self._delivered > self._forgotten:
            with suppress(CannotRecord):  # go on delivering: the plant should hear of a full disk
                self._records.outbox.delivered_up_to(self._delivered)
                self._forgotten = self._delivered

    def _status(self, online: bool) -> str:
        return Status(site=self._station.site, station=self._station.name, online=online).payload()

    def _topic(self, topic: str) -> str:
        return topic_of(self._station.site, self._station.name, topic)
