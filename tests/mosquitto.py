"""A real Mosquitto that a test can stop, restart and stall, and a plant system that listens to it."""

import json
import secrets
import signal
import threading
from contextlib import contextmanager

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from tests.waiting import PATIENCE_S
from tools.bench import mosquitto


class Broker(mosquitto.Mosquitto):
    """`with Broker(folder) as broker:` starts it, or skips the test."""

    def __enter__(self):
        if not mosquitto.PROGRAM:
            pytest.skip("Mosquitto is not installed")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stall(self):
        """Its sockets stay open, and nothing is answered."""
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def stop(self):
        if self.process:
            self.resume()
        super().stop()

    def restart(self):
        self.stop()
        self.start()


class Subscriber:
    """What the manual asks of a consumer: a lasting session, QoS 1, and repeats dropped by their id."""

    def __init__(self, broker):
        self.received = []
        """(topic, payload as text), repeats included."""

        self.retained = {}
        self.messages = {}
        """(topic below the station's, payload) by id, in the order of first arrival."""

        self._port, self._name = broker.port, secrets.token_hex(8)
        self._connect()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._disconnect()

    @contextmanager
    def away(self):
        """The broker keeps its messages meanwhile."""
        self._disconnect()
        try:
            yield
        finally:
            self._connect()

    def of(self, topic):
        return [payload for under, payload in list(self.messages.values()) if under == topic]

    def summed(self, name, mode="batch"):
        return sum(interval["counts"][mode][name] for interval in self.of("statistics"))

    def _connect(self):
        subscribed = threading.Event()
        self._client = Client(CallbackAPIVersion.VERSION2, self._name, clean_session=False)
        self._client.on_connect = lambda client, *_: client.subscribe("pillsight/#", qos=1)
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.on_message = self._receive
        self._client.reconnect_delay_set(0.1, 0.1)
        self._client.connect("127.0.0.1", self._port)
        self._client.loop_start()
        assert subscribed.wait(PATIENCE_S)

    def _disconnect(self):
        self._client.disconnect()
        self._client.loop_stop()
        self._client = None  # paho closes its last sockets only when it is dropped

    def _receive(self, _, __, message):
        self.received.append((message.topic, message.payload.decode()))
        topic, payload = message.topic.split("/", 3)[3], json.loads(message.payload)
        if "id" in payload:
            self.messages.setdefault(payload["id"], (topic, payload))
        else:
            self.retained[topic] = payload
