import io
from contextlib import closing

import pytest
from rich.console import Console
from typer.testing import CliRunner

from edge.config.mqtt import BrokerSettings
from edge.contracts.payloads import Status, topic_of
from edge.mqtt.access import Access
from edge.mqtt.connection import Will
from edge.mqtt.figures import Live, read_state
from edge.mqtt.negotiation import connect
from models.refusal import Refusal
from tests.edge.desk import BAD, GOOD, Desk
from tests.mosquitto import Broker
from tests.waiting import wait_until
from tools.commands.watch import app
from tools.remote import watch
from tools.remote.watch import Plant, Subscription


@pytest.fixture
def state(tmp_path):
    with Desk(tmp_path) as desk:
        desk.send(GOOD, GOOD, GOOD, BAD)
        return read_state(desk.records, Live("batch")).payload()


def status(online):
    return Status(site="plant", station="any", online=online).payload()


def shown(plant, lines=None):
    console = Console(file=io.StringIO(), width=120)
    console.print(plant.view(120, lines))
    return console.file.getvalue().splitlines()


def test_a_hundred_stations_are_followed_and_the_lost_one_comes_first(tmp_path, state, monkeypatch):
    monkeypatch.setattr(watch, "SILENCE_S", 600)
    with Broker(tmp_path) as broker:
        settings, stations = BrokerSettings(broker=broker.url, keepalive_s=600), []
        for number in range(100):
            topic = topic_of("plant", f"line-{number:02}", "")
            stations.append(connect(Access(settings), will=Will(topic + "status", status(False), True)))
            stations[-1].publish(topic + "status", status(True), retain=True)
            stations[-1].publish(topic + "state", state, retain=True)
        with closing(Subscription(settings)) as subscription:

            def wait_for(**expected):
                def holds():
                    subscription.listen(0.05)
                    conditions = [station.condition for station in subscription.plant.stations.values()]
                    return all(conditions.count(condition) == count for condition, count in expected.items())

                wait_until(holds)

            wait_for(running=100)
            stations.pop(42).drop()
            wait_for(running=99, OFFLINE=1)
            summary, _, first, second, *_ = shown(subscription.plant)
            assert "100 (1 offline, 99 running)" in summary
            assert first.split()[:2] == ["plant/line-42", "OFFLINE"]
            assert second.split()[:7] == ["plant/line-00", "running", "dots", "L1", "4", "1", "75.00%"]
            assert len(shown(subscription.plant, lines=24)) <= 24
            for station in stations:
                station.close()
            broker.stop()
            wait_for(unknown=100)
            broker.start()
            wait_for(unknown=0)
            monkeypatch.setattr(watch, "SILENCE_S", 0)
            wait_for(OFFLINE=100)


def test_whatever_is_published_stays_text(state):
    plant = Plant()
    plant.receive("pillsight/[red]/\x1b[2J/status", status(True).encode())
    plant.receive("pillsight/[red]/\x1b[2J/state", state.replace('"L1"', '"[/bold]\\u001b]0;"').encode())
    for payload in (b"\xff", b"[" * 50_000, state.replace('"version":1', '"version":2').encode(), b"1" * 10**6):
        plant.receive("pillsight/a/b/state", payload)
    plant.receive("pillsight/a/cleared/state", b"")
    _, _, unreadable, odd, _ = shown(plant)
    assert unreadable.split() == ["a/b", "unknown"]
    assert odd.split()[:4] == ["[red]/?[2J", "running", "dots", "[/bold]?]0;"]


def test_the_command_prints_the_table_or_says_why_it_cannot(tmp_path):
    with Broker(tmp_path) as broker:
        assert "No station" in CliRunner().invoke(app, ["--broker", broker.url, "--seconds", "0.1"]).output
    for url, cause in (broker.url, "cannot be reached"), ("http://127.0.0.1", "mqtt://HOST:PORT"):
        with pytest.raises(Refusal, match=cause):
            CliRunner().invoke(app, ["--broker", url], catch_exceptions=False)
