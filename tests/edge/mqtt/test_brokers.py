"""Mosquitto as plants really set it up, and behind a relay that makes it slow or old."""

import select
import socket
import socketserver
import threading
import time
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import pytest
from paho.mqtt.enums import MQTTProtocolVersion

from edge.config.mqtt import BrokerSettings
from edge.mqtt.access import Access
from edge.mqtt.negotiation import connect
from edge.mqtt.refusals import BrokerAway
from tests.edge.desk import BAD, GOOD
from tests.edge.mqtt.publishing import desk_for, publishing
from tests.mosquitto import Broker, Subscriber
from tests.waiting import wait_until

OPEN = "allow_anonymous true\n"
PUBACK = 0x40


@contextmanager
def relay(broker, admit=lambda version: True, rewrite=lambda reply: reply):
    """`admit` gets each connection's protocol level, and may take its time, or return False to hang up."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            request = self.request.recv(2**16)
            if not request or not admit(request[request.index(b"MQTT") + 4]):
                return
            with socket.create_connection(("127.0.0.1", broker.port)) as far, suppress(OSError):
                far.sendall(request)
                while source := select.select([far, self.request], [], [])[0][0]:
                    if not (chunk := source.recv(2**16)):
                        return
                    self.request.sendall(rewrite(chunk)) if source is far else far.sendall(chunk)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield SimpleNamespace(url=f"mqtt://127.0.0.1:{server.server_address[1]}")
        finally:
            server.shutdown()


def protocol_agreed_with(broker, **settings):
    with closing(connect(Access(BrokerSettings(broker=broker.url, keepalive_s=1, **settings)))) as connection:
        return connection.protocol


def test_without_retained_messages_all_arrives_and_a_latecomer_still_learns_the_status(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("edge.mqtt.delivery.STATE_REPEATS_S", 0.5)
    with (
        Broker(tmp_path, OPEN + "retain_available false") as broker,
        desk_for(broker, tmp_path) as desk,
        Subscriber(broker) as plant,
        publishing(desk) as publisher,
    ):
        desk.send(GOOD, BAD)
        wait_until(lambda: plant.summed("seen") == 2 and plant.of("events/reject") and not publisher.warnings)
        with Subscriber(broker) as latecomer:
            wait_until(lambda: latecomer.retained.keys() == {"status", "state"})
    assert "keeps no retained messages" in caplog.text
    assert "password" not in caplog.text


@pytest.mark.parametrize("limit", ["max_packet_size", "message_size_limit"])
def test_messages_over_a_size_limit_wait_until_it_is_raised_and_the_rest_go_on(tmp_path, caplog, limit):
    with (
        Broker(tmp_path, f"{OPEN}{limit} 700") as broker,
        desk_for(broker, tmp_path) as desk,
        Subscriber(broker) as plant,
        publishing(desk) as publisher,
    ):
        desk.send(GOOD)
        wait_until(lambda: "broker_refuses" in publisher.warnings)
        wait_until(lambda: any(each.topic == "statistics" for each in desk.records.outbox.after(0, 99)))
        rejects = desk.send(BAD, BAD)
        wait_until(lambda: len(plant.of("events/reject")) == 2)
        assert (publisher.warnings, plant.of("statistics")) == ({"broker_refuses"}, [])
        settings = tmp_path / "mosquitto.conf"
        settings.write_text(settings.read_text().replace(f"{limit} 700", ""))
        broker.restart()
        wait_until(lambda: plant.summed("seen") == 3 and not publisher.warnings)
    assert limit in caplog.text
    assert [event["part"] for event in plant.of("events/reject")] == rejects
    assert sorted(each["sequence"] for _, each in plant.messages.values()) == [*range(1, len(plant.messages) + 1)]


def test_a_packet_limit_too_small_to_connect_through_is_named(tmp_path, caplog):
    with Broker(tmp_path, OPEN + "max_packet_size 100") as broker, desk_for(broker, tmp_path) as desk:
        with publishing(desk):
            wait_until(lambda: "packets to 100 bytes, and the request to connect has" in caplog.text)
        assert desk.records.outbox.after(0, 1)[0].sequence == 1


@pytest.mark.parametrize("slow", ["every answer", "the first answer", "MQTT 5 alone"])
def test_a_broker_that_is_slow_to_answer_keeps_mqtt_5(tmp_path, monkeypatch, slow):
    monkeypatch.setattr("edge.mqtt.negotiation.PROBE_AFTER_S", 0.1)
    seen = []

    def admit(version):
        seen.append(version)
        late = {"every answer": True, "the first answer": len(seen) == 1, "MQTT 5 alone": version == 5}[slow]
        time.sleep(1.2 * late)  # which is longer than the keep-alive
        return True

    with Broker(tmp_path) as broker, relay(broker, admit) as slow_broker:
        assert protocol_agreed_with(slow_broker) == MQTTProtocolVersion.MQTTv5


def test_a_forbidden_message_is_not_lost_to_a_late_answer(tmp_path, caplog):
    (tmp_path / "acl").write_text("topic readwrite pillsight/+/+/status\ntopic readwrite pillsight/+/+/state\n")
    delays_s = iter([2])
    with (
        Broker(tmp_path, f"{OPEN}acl_file {tmp_path}/acl") as broker,
        relay(broker, lambda version: not time.sleep(next(delays_s, 0))) as slow_broker,
        desk_for(slow_broker, tmp_path) as desk,
    ):
        with publishing(desk):
            wait_until(lambda: "Not authorized" in caplog.text)
        assert desk.records.outbox.after(0, 1)[0].sequence == 1


def test_hanging_up_means_an_old_broker_only_if_it_goes_on_after_answering_3_1_1(tmp_path):
    with Broker(tmp_path) as broker:
        with relay(broker, lambda version: version == 4) as old:
            assert protocol_agreed_with(old) == MQTTProtocolVersion.MQTTv311
        hang_ups = iter([False, False])
        with relay(broker, lambda version: next(hang_ups, True)) as restarting:
            with pytest.raises(BrokerAway, match="closed the connection"):
                protocol_agreed_with(restarting)
            assert protocol_agreed_with(restarting) == MQTTProtocolVersion.MQTTv5


def test_a_broker_that_ignores_mqtt_5_altogether_needs_the_setting_that_the_message_names(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.mqtt.negotiation.PROBE_AFTER_S", 0.05)
    done = threading.Event()
    with Broker(tmp_path) as broker, relay(broker, lambda version: version == 4 or not done.wait(30)) as deaf:
        assert protocol_agreed_with(deaf, version="3.1.1") == MQTTProtocolVersion.MQTTv311
        monkeypatch.setattr("edge.mqtt.negotiation.ANSWER_S", 0.3)
        with pytest.raises(BrokerAway, match=r'did not answer .* mqtt\.version = "3\.1\.1"'):
            protocol_agreed_with(deaf)
        done.set()


def test_a_quota_is_called_a_quota_and_the_messages_wait_for_it(tmp_path, caplog):
    over_quota = True

    def rewrite(reply):
        return bytes([PUBACK, 3, *reply[2:4], 0x97]) if over_quota and reply[0] == PUBACK else reply

    with (
        Broker(tmp_path) as broker,
        relay(broker, rewrite=rewrite) as mean,
        desk_for(mean, tmp_path) as desk,
        Subscriber(broker) as plant,
        publishing(desk),
    ):
        desk.send(BAD)
        wait_until(lambda: "(Quota exceeded). Raise the broker's limits" in caplog.text)
        over_quota = False
        wait_until(lambda: plant.summed("rejected") == 1)
    assert "access" not in caplog.text


def test_a_broker_that_allows_only_qos_0_is_named_for_it(tmp_path, caplog):
    with Broker(tmp_path, OPEN + "max_qos 0") as broker, desk_for(broker, tmp_path) as desk:
        with publishing(desk):
            wait_until(lambda: "Let the broker use QoS 1" in caplog.text)
        assert desk.records.outbox.after(0, 1)[0].sequence == 1


def test_the_broker_s_shorter_keep_alive_is_obeyed(tmp_path):
    with (
        Broker(tmp_path, OPEN + "max_keepalive 10") as broker,
        closing(connect(Access(BrokerSettings(broker=broker.url, keepalive_s=600)))) as connection,
    ):
        assert connection._client.keepalive == 10
