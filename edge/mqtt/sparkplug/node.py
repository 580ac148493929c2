"""The edge node's connection, death and primary host. A connection has only one last will, so it has its own."""

import logging
from contextlib import suppress

from pydantic import BaseModel, StrictBool, ValidationError

from edge.config.mqtt import MqttSettings
from edge.mqtt.access import Access
from edge.mqtt.connection import Connection, Will
from edge.mqtt.link import FLUSH_S, LOOK_EVERY_S, Link
from edge.mqtt.negotiation import connect
from edge.mqtt.refusals import Unreachable
from edge.mqtt.sparkplug.payload import (
    NAMESPACE,
    SEQUENCE_WRAPS,
    DataType,
    Metric,
    asks_for_rebirth,
    encode,
    now_ms,
    topic_of,
)
from edge.mqtt.sparkplug.sampler import Sampler
from edge.mqtt.sparkplug.session import Session
from edge.records.database import CannotRecord
from edge.storage.store import Records

log = logging.getLogger(__name__)

LAST_BD_SEQ = "sparkplug_bd_seq"


class HostState(BaseModel):
    online: StrictBool
    timestamp: int


def host_topic(settings: MqttSettings) -> str:
    return f"{NAMESPACE}/STATE/{settings.sparkplug_host}"


def host_state(payload: bytes) -> HostState | None:
    try:
        return HostState.model_validate_json(payload)
    except ValidationError:
        return None


class EdgeNode:
    def __init__(self, settings: MqttSettings, access: Access, records: Records, sampler: Sampler) -> None:
        self._settings, self._access, self._records, self._sampler = settings, access, records, sampler
        self._group, self._node = settings.sparkplug_group, settings.sparkplug_node or records.config.station.name
        self.link = Link("Sparkplug", settings.broker, self._serve_one_connection)
        last_bd_seq = records.database.fact(LAST_BD_SEQ)
        self._bd_seq = 0 if last_bd_seq is None else (int(last_bd_seq) + 1) % SEQUENCE_WRAPS
        self._host_online, self._host_timestamp = False, 0

    def _serve_one_connection(self) -> None:
        bd_seq = {"bdSeq": Metric(DataType.INT64, self._bd_seq)}
        death = Will(topic_of(self._group, "NDEATH", self._node), encode(bd_seq, now_ms(), seq=None), retain=False)
        connection = self._connect(death)
        session = Session(self._settings, self._node, connection, self._sampler, self._records.metric_history)
        try:
            self._subscribe(connection, session)
            if self._await_host(connection):
                self._report(connection, session, bd_seq)
                connection.publish(death.topic, death.payload)
                self.link.await_answers(connection, FLUSH_S / 2)  # which confirms all that went before
                if self._host_online:
                    session.forget_all_sent()
            connection.close(with_will=True)
        finally:
            connection.drop()

    def _connect(self, death: Will) -> Connection:
        """Each request that the broker may have seen uses up a birth and death number, across restarts too."""
        used, self._bd_seq = self._bd_seq, (self._bd_seq + 1) % SEQUENCE_WRAPS
        with suppress(CannotRecord):
            if str(self._records.database.fact(LAST_BD_SEQ)) != str(used):
                self._records.database.set_fact(LAST_BD_SEQ, str(used))
        try:
            return connect(self._access, f"pillsight-sparkplug:{self._group}:{self._node}", death)
        except Unreachable:
            self._bd_seq = used
            raise

    def _subscribe(self, connection: Connection, session: Session) -> None:
        commands, host = topic_of(self._group, "NCMD", self._node), self._settings.sparkplug_host

        def receive(topic: str, payload: bytes) -> None:
            if topic == commands:
                session.birth_wanted |= asks_for_rebirth(payload)
            elif (state := host_state(payload)) and state.timestamp >= self._host_timestamp:  # or a will came late
                self._host_online, self._host_timestamp = state.online, state.timestamp

        self._host_online = host is None
        connection.subscribe([commands, host_topic(self._settings)] if host else [commands], receive, qos=1)
        self.link.await_answers(connection, self._settings.keepalive_s)

    def _await_host(self, connection: Connection) -> bool:
        connection.poll(0 if self._host_online else LOOK_EVERY_S)  # for its retained state
        if not self._host_online:
            self.link.working()
            log.info("Sparkplug waits for the primary host %s to come online.", self._settings.sparkplug_host)
        while not (self._host_online or self.link.stopping.is_set()):
            connection.poll(LOOK_EVERY_S)
        return self._host_online

    def _report(self, connection: Connection, session: Session, bd_seq: dict[str, Metric]) -> None:
        """Until the station stops or the host leaves."""
        stopping = False
        while self._host_online and not stopping:
            stopping = self.link.stopping.is_set()
            session.send_what_is_due(bd_seq)
            connection.poll(0 if stopping else LOOK_EVERY_S)
            self.link.working()
