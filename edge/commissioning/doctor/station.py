"""The station's own side: its records, its recipes and its broker."""

import time
from collections.abc import Iterator
from contextlib import closing

from edge.commissioning.check import remarks
from edge.commissioning.doctor.findings import Finding, advice, change, ok
from edge.commissioning.timing import NO_RECIPE, time_recipes
from edge.config.mqtt import MqttSettings
from edge.config.sections import Config
from edge.contracts.alarms import ALARMS
from edge.mqtt.access import Access
from edge.mqtt.connection import Connection
from edge.mqtt.negotiation import MQTT_5, connect
from edge.mqtt.refusals import ENOUGH_BYTES
from edge.mqtt.sparkplug.node import host_state, host_topic
from edge.records import disk
from edge.records.database import FILE
from edge.storage.store import Records

HOST_PATIENCE_S = 1


def is_running(config: Config) -> bool:
    if not (config.station.data / disk.LOCK).exists():
        return False
    try:
        disk.take(config.station.data, patience_s=0).close()
    except disk.InUse:
        return True
    return False


def records(config: Config | None) -> Iterator[Finding]:
    if config is None:
        return
    if not (config.station.data / FILE).exists():
        yield ok("The station has not run yet.")
        return
    yield ok(f"The station is {'running' if is_running(config) else 'stopped'}.")
    with closing(Records(config, beside=True)) as stored:
        for code in (alarm.code for alarm in stored.alarms.active()):
            alarm = ALARMS[code]
            yield (change if alarm.fault else advice)(f"The alarm {code} is on. {alarm.cause} {alarm.remedy}")
        if config.mqtt:
            yield ok(f"{stored.outbox.waiting()} messages wait for the broker.")


def recipes(config: Config | None) -> Iterator[Finding]:
    if config is None:
        return
    manifests = {}
    for timing in time_recipes(config):
        manifests[timing.name] = timing.manifest
        yield from map(change, timing.problems) if timing.problems else [ok(timing.summary)]
    yield from map(advice, remarks(config, manifests))
    if not manifests:
        yield advice(NO_RECIPE)


def broker(config: Config | None) -> Iterator[Finding]:
    """Publishes nothing, and has a name of its own, so that a running station keeps its connection."""
    if config is None or config.mqtt is None:
        return
    settings, started_s = config.mqtt, time.monotonic()
    name = f"pillsight:{config.station.site}:{config.station.name}:doctor"
    with closing(connect(Access(settings), name)) as connection:
        accepted = f"{settings.broker} let the station in within {(time.monotonic() - started_s) * 1000:.0f} ms"
        if connection.protocol == MQTT_5:
            yield ok(f"{accepted}, with MQTT 5.")
        else:
            yield advice(
                f"{accepted}, with MQTT 3.1.1, which hides a forbidden message. Allow all the station's topics."
            )
        if settings.user and not settings.address.tls:
            yield advice("The password crosses the network in the clear. Use mqtts://.")
        if not connection.retains:
            yield advice("It keeps no retained messages, so a new subscriber waits up to 10 s for the state.")
        if connection.most_bytes < ENOUGH_BYTES:
            yield advice(
                f"It limits packets to {connection.most_bytes} bytes, and longer ones wait. Allow {ENOUGH_BYTES}."
            )
        if settings.sparkplug_host:
            yield _primary_host(connection, settings)


def _primary_host(connection: Connection, settings: MqttSettings) -> Finding:
    heard: list[bytes] = []
    connection.subscribe([host_topic(settings)], lambda _, payload: heard.append(payload))
    give_up_s = time.monotonic() + HOST_PATIENCE_S
    while not heard and time.monotonic() < give_up_s:
        connection.poll(HOST_PATIENCE_S / 10)
    if heard and (state := host_state(heard[-1])) and state.online:
        return ok(f"The Sparkplug host {settings.sparkplug_host} is online.")
    return advice(
        f"The Sparkplug host {settings.sparkplug_host} has not said that it is online, so the node waits. "
        "Check the host, that it speaks Sparkplug 3.0, and the letter case of mqtt.sparkplug_host."
    )
