"""Every message is decoded by Eclipse Tahu and checked against the specification's rules: see tests/scada.py."""

import time

import pytest

from models.refusal import Refusal
from models.verdict import Finding, Verdict
from tests.edge.desk import BAD, GOOD, Desk
from tests.edge.mqtt.publishing import desk_for, publishing
from tests.mosquitto import Broker, Subscriber
from tests.scada import GROUP, NODE, REBIRTH, Scada
from tests.waiting import wait_until

SEEN = "Totals/Batch/Seen"


@pytest.fixture
def broker(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.mqtt.sparkplug.session.LEAST_BETWEEN_BIRTHS_S", 0.1)
    with Broker(tmp_path) as broker:
        yield broker


@pytest.fixture
def desk(broker, tmp_path):
    with desk_for(broker, tmp_path, sparkplug_group=GROUP) as desk:
        yield desk


def stored(desk, name=SEEN):
    return [each.values[name] for each in desk.records.metric_history.between(0, 2**62, 999) if name in each.values]


def test_a_host_finds_typed_metrics_with_units_then_only_changes_and_then_a_death(broker, desk):
    with Scada(broker, ask_after_reconnecting=False) as scada:
        with publishing(desk):
            wait_until(lambda: scada.online)
            desk.send(GOOD, GOOD, GOOD, Verdict(2.0, (Finding("crack", severity="critical"),)))
            wait_until(lambda: scada.values.get("Totals/Batch/Reasons/crack") == 1)
            desk.records.alarms.begin("cover_open")
            wait_until(lambda: scada.values["Fault"])
        wait_until(lambda: not scada.online)
    born = {metric["name"]: metric for metric in scada.of("NBIRTH")[0]["metrics"]}
    assert [
        (born[name]["type"], born[name]["value"], born[name].get("properties", {}).get("engUnit", {}).get("value"))
        for name in (SEEN, "Batch/Yield", "Batch/Lot", "Alarms/cover_open")
    ] == [("Int64", 0, "parts"), ("Double", None, "%"), ("String", "L1", None), ("Boolean", False, None)]
    assert born["Batch/Started"]["type"] == "DateTime"
    assert born["Batch/Started"]["value"] == pytest.approx(time.time() * 1000, abs=600_000)
    assert [scada.values[name] for name in ("Batch/Yield", "Batch/Defects/Critical", "Alarms/cover_open")] == [75, 1, 1]
    assert set(scada.bd_seqs("NBIRTH")) == set(scada.bd_seqs("NDEATH")) == {0}
    assert stored(desk) == []


def test_the_json_topics_go_on_beside_it_and_without_a_group_there_is_no_sparkplug(broker, desk, tmp_path):
    with Subscriber(broker) as plant, publishing(desk) as publisher:
        desk.send(BAD)
        wait_until(lambda: plant.summed("rejected") == 1 and not publisher.warnings)
    (other := tmp_path / "other").mkdir()
    with Scada(broker) as scada, desk_for(broker, other) as plain, publishing(plain) as publisher:
        plain.send(BAD)
        wait_until(lambda: not publisher.warnings)
    assert scada.messages == stored(plain) == []


def test_it_obeys_rebirth_and_nothing_else(broker, desk):
    with Scada(broker) as scada, publishing(desk):
        wait_until(lambda: scada.online)
        scada.command(REBIRTH, value=False)
        scada.command("Node Control/Reboot")
        scada.command("Mode", "String", "idle")
        scada.command(SEEN, "Int64", 99)
        scada.send(f"spBv1.0/{GROUP}/NCMD/{NODE}", b"\xff\xfe not protobuf")
        for seen in 1, 2, 3:
            desk.send(GOOD)
            wait_until(lambda seen=seen: scada.values[SEEN] == seen)
        assert (len(scada.of("NBIRTH")), scada.of("NDEATH"), scada.values["Mode"]) == (1, [], "batch")
        scada.command(REBIRTH)
        wait_until(lambda: len(scada.of("NBIRTH")) == 2)
        assert (scada.bd_seqs("NBIRTH"), scada.values[SEEN]) == ([0, 0], 3)


def test_what_happened_in_an_outage_and_across_a_restart_follows_as_history_at_its_own_times(broker, desk):
    with Scada(broker) as scada:
        with publishing(desk) as publisher:
            wait_until(lambda: scada.online)
            broker.stop()
            wait_until(lambda: publisher.warnings)
            for seen in 1, 2:
                desk.send(GOOD)
                wait_until(lambda seen=seen: seen in stored(desk))
            desk.see()
        desk.kill_and_restart()
        with publishing(desk):
            wait_until(lambda: stored(desk, "Totals/Batch/Unknown"))
            back_ms = time.time() * 1000
            broker.start()
            wait_until(lambda: ("Totals/Batch/Unknown", 1) in [each[1:] for each in scada.history])
            assert [scada.values[f"Totals/Batch/{name}"] for name in ("Seen", "Passed", "Unknown")] == [3, 2, 1]
    seen = sorted({(at_ms, value) for at_ms, name, value in scada.history if name == SEEN})
    assert list(dict.fromkeys(value for _, value in seen)) == [1, 2, 3]
    assert seen[-1][0] <= back_ms
    assert scada.bd_seqs("NBIRTH")[0] < scada.bd_seqs("NBIRTH")[-1]


def test_changes_sent_into_a_broker_that_had_stalled_are_sent_again(broker, desk):
    with Scada(broker) as scada, publishing(desk) as publisher:
        wait_until(lambda: scada.online)
        broker.stall()
        desk.send(GOOD)
        wait_until(lambda: 1 in stored(desk))
        broker.process.kill()
        broker.restart()
        wait_until(lambda: (SEEN, 1) in [each[1:] for each in scada.history] and not publisher.warnings)


def test_both_sequence_numbers_wrap_and_history_is_forgotten_once_it_is_safe(broker, desk, monkeypatch):
    monkeypatch.setattr("edge.mqtt.sparkplug.session.HOST_KEEPALIVE_S", -1.9)
    monkeypatch.setattr("edge.mqtt.sparkplug.session.FORGET_EVERY_S", 0.05)
    desk.records.database.set_fact("sparkplug_bd_seq", "254")
    with desk.records.database.transaction():
        for number in range(300):
            desk.records.metric_history.add(1000 + number, {"Rate": number, "A metric of another release": 1})
    with Scada(broker) as scada:
        with publishing(desk):
            wait_until(lambda: not stored(desk, "A metric of another release"))
        with publishing(desk):
            wait_until(lambda: scada.bd_seqs("NBIRTH") == [255, 0])
    assert scada.history[:300] == [(1000 + number, "Rate", number) for number in range(300)]


def test_the_node_waits_for_its_primary_host_and_leaves_when_that_does(broker, tmp_path):
    with desk_for(broker, tmp_path, sparkplug_group=GROUP, sparkplug_host="scada") as desk, Scada(broker) as scada:
        scada.say("scada", False, 100)
        scada.say("another", True, 200)
        with publishing(desk) as publisher:
            wait_until(lambda: not publisher.warnings)
            scada.send("spBv1.0/STATE/scada", "ONLINE")
            scada.say("scada", True, 99)
            for seen in 1, 2:
                desk.send(GOOD)
                wait_until(lambda seen=seen: seen in stored(desk))
            assert scada.messages == []
            scada.say("scada", True, 200)
            wait_until(lambda: (SEEN, 1) in [each[1:] for each in scada.history])
            scada.say("scada", False, 100)  # the will of its session before
            desk.send(GOOD)
            wait_until(lambda: scada.values[SEEN] == 3)
            assert scada.of("NDEATH") == []
            scada.say("scada", False, 200)
            wait_until(lambda: not scada.online)
            scada.say("scada", True, 300)
            wait_until(lambda: scada.online)
    assert scada.bd_seqs("NBIRTH") == [0, 1]


def test_a_birth_over_the_broker_s_packet_limit_is_named_and_the_history_kept(tmp_path, caplog):
    with (
        Broker(tmp_path, "allow_anonymous true\nmax_packet_size 3000") as broker,
        desk_for(broker, tmp_path, sparkplug_group=GROUP) as desk,
        publishing(desk) as publisher,
    ):
        desk.send(GOOD)
        wait_until(lambda: publisher.warnings == {"broker_refuses"} and stored(desk))
    assert "to 3000 bytes, and the NBIRTH message has" in caplog.text


def test_the_history_keeps_its_newest_changes_within_the_backlog(tmp_path):
    with Desk(tmp_path, mqtt={"broker": "mqtt://127.0.0.1", "sparkplug_group": GROUP, "backlog_messages": 3}) as desk:
        for number in range(5):
            desk.records.metric_history.add(number, {SEEN: number})
        desk.records.tidy()
        assert stored(desk) == [2, 3, 4]


@pytest.mark.parametrize("keys", [{"sparkplug_group": "a/b"}, {"sparkplug_group": ""}, {"sparkplug_host": "scada"}])
def test_names_that_cannot_be_sparkplug_s_are_refused(tmp_path, keys):
    with pytest.raises(Refusal, match="sparkplug_group"):
        Desk(tmp_path, mqtt={"broker": "mqtt://127.0.0.1"} | keys)
