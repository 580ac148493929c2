"""Connects by MQTT 5 unless the broker shows that it lacks it: under 3.1.1, a forbidden message counts as delivered."""

import time
from contextlib import ExitStack

from paho.mqtt.enums import MQTTProtocolVersion

from edge.mqtt.access import Access
from edge.mqtt.connection import Connection, Will
from edge.mqtt.refusals import (
    NO_RETAIN,
    QOS_NOT_SUPPORTED,
    REMEDIES,
    UNSUPPORTED_VERSION,
    BrokerAway,
    BrokerRefuses,
    TooLarge,
    refusal,
)

MQTT_5, MQTT_3 = MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311
ANSWER_S = 20
PROBE_AFTER_S = 1.5
LISTEN_S = 0.05


def connect(access: Access, name: str = "", will: Will | None = None) -> Connection:
    with ExitStack() as on_failure:
        connection = _answered(access, name, will, on_failure)
        if will and will.retain and connection.answer is not None and connection.answer.value == NO_RETAIN:
            connection.drop()
            connection = _answered(access, name, will._replace(retain=False), on_failure)
        _require_acceptance(access, connection)
        on_failure.pop_all()
    return connection


def _answered(access: Access, name: str, will: Will | None, on_failure: ExitStack) -> Connection:
    protocol = MQTT_3 if access.settings.version == "3.1.1" else MQTT_5
    connection = Connection(access, protocol, name, will)
    on_failure.callback(connection.drop)
    give_up_s = time.monotonic() + ANSWER_S
    if protocol == MQTT_5 and not access.has_mqtt_5 and _lacks_mqtt_5(access, connection, give_up_s):
        connection.drop()
        connection, give_up_s = Connection(access, MQTT_3, name, will), time.monotonic() + ANSWER_S
        on_failure.callback(connection.drop)
    _listen([connection], give_up_s)
    access.has_mqtt_5 |= connection.protocol == MQTT_5 and connection.answer is not None
    return connection


def _lacks_mqtt_5(access: Access, first: Connection, give_up_s: float) -> bool:
    """Silence is no evidence, as a busy broker is silent too.

    An older broker that misreads a will or a password waits for more, but does answer a request with neither. Others
    hang up, as a restarting one also does, so those must hang up again just after answering 3.1.1.
    """

    def probe(protocol: MQTTProtocolVersion) -> Connection:
        bare = Connection(access, protocol, "", None, anonymous=True)
        _listen([bare, first] if first.awaited else [bare], give_up_s)
        bare.close()
        if not first.alive and first.request_bytes > bare.most_bytes:
            raise TooLarge(access.settings.broker, "the request to connect", first.request_bytes, bare.most_bytes)
        return bare

    _listen([first], time.monotonic() + PROBE_AFTER_S)
    attempt = first if first.answer is not None else probe(MQTT_5)
    if attempt.answer is None and not attempt.alive and first.answer is None and probe(MQTT_3).answer is not None:
        attempt = probe(MQTT_5)
        if attempt.answer is None:
            return not attempt.alive
    return attempt.answer is not None and attempt.answer.value == UNSUPPORTED_VERSION


def _listen(connections: list[Connection], give_up_s: float) -> None:
    """Until one of them is answered or closed."""
    while all(each.awaited for each in connections) and time.monotonic() < give_up_s:
        for connection in connections:
            connection.listen_for_answer(LISTEN_S)


def _require_acceptance(access: Access, connection: Connection) -> None:
    broker, answer = access.settings.broker, connection.answer
    if answer is None and connection.alive:
        raise BrokerAway(
            f"The broker {broker} did not answer within {ANSWER_S} s. Check its load, and whether it needs TLS. "
            'If it ignores MQTT 5, set mqtt.version = "3.1.1".'
        )
    if answer is None:
        raise BrokerAway(
            f"The broker {broker} closed the connection without a reason. See its log, and check whether it needs "
            "TLS or a certificate, or limits packets to a few hundred bytes."
        )
    if answer.is_failure:
        raise refusal(broker, "refused the connection", answer, "Check the user and the password")
    if not connection.confirms:
        raise BrokerRefuses(f"The broker {broker} allows only QoS 0. {REMEDIES[QOS_NOT_SUPPORTED]}.")
