"""What the plant can rely on, with the station's real processes, a real broker and the line's own bins."""

import random
import time

import numpy as np
import pytest
import zxingcpp

from hw.images import write_image
from hw.whole_file import write_whole
from tests.line.plant import Plant
from tests.models import dots
from tests.mosquitto import Broker, Subscriber
from tests.scada import GROUP, Scada
from tests.waiting import wait_until
from tools.bench.records import A_DAY_OF_REJECTS, queue_rejects

PARTS_PER_S = 10
FATES = ("seen", "passed", "rejected", "unknown", "in_flight")
MQTT = {"statistics_s": 0.3, "keepalive_s": 1, "sparkplug_group": GROUP}


def totals(plant):
    with plant.records() as records:
        return records.parts.totals()


def seen(plant):
    return sum(counts.seen for _, counts in totals(plant))


@pytest.mark.parametrize("kills", [2, pytest.param(50, marks=pytest.mark.slow)])
def test_subscriber_database_and_bins_agree_through_kills_and_broker_faults(tmp_path, kills):
    chance, gap_sizes = random.Random(kills), []
    with (
        Broker(tmp_path) as broker,
        Subscriber(broker) as subscriber,
        Scada(broker) as scada,
        Plant(tmp_path, mqtt=MQTT | {"broker": broker.url}) as plant,
    ):

        def let_through():
            return sum(good or part.taken_back for part, good in plant.landed)

        def fed():
            with plant.line.hands_on() as line:
                return len(plant.landed) + len(line.on_belt)

        def restart():
            plant.start()
            wait_until(lambda: plant.output("fault"))
            plant.press_reset()

        faults = [(broker.stop, broker.start), (broker.stall, broker.resume), (broker.restart, lambda: None)]
        plant.start()
        for kill in range(kills):
            fail, recover = faults[kill % len(faults)]
            plant.wait_for_purge()
            plant.feed(10**6)
            passed = let_through()
            wait_until(lambda passed=passed: let_through() > passed + 2)
            fail()
            wait_until(lambda passed=passed: let_through() > passed + 5)
            time.sleep(chance.random() / 2)
            plant.kill()
            wait_until(plant.belt_stands)
            plant.feed(0)
            gap_sizes.append(fed() - seen(plant) - sum(gap_sizes))
            recover()
            restart()
        wait_until(plant.belt_is_empty)
        with plant.records() as records:
            wait_until(lambda: not records.parts.totals().batch.in_flight and not records.outbox.waiting())
            wait_until(lambda: scada.online)
            plant.stop()
            stored, gaps = records.parts.totals(), records.runs.gaps()
            rejects = {part.part for part in records.stored.rejects(limit=10**6)}
            last = records.database.fact("posted")
        wait_until(lambda: len(subscriber.messages) >= last and not scada.online)

    counts, thrown_off = stored.batch, len(plant.landed) - let_through()
    uncounted = len(plant.landed) - seen(plant)
    print(f"{len(plant.landed)} parts, {counts!r}, {uncounted} in gaps of at most {max(gap_sizes)}")
    assert sorted(payload["sequence"] for _, payload in subscriber.messages.values()) == list(range(1, last + 1))
    assert {fate: subscriber.summed(fate) for fate in FATES} == counts.model_dump(include=set(FATES))
    metrics = {fate: scada.values[f"Totals/Batch/{fate.replace('_', ' ').capitalize()}"] for fate in FATES}
    assert metrics == counts.model_dump(include=set(FATES))
    assert scada.history
    assert {event["part"] for event in subscriber.of("events/reject")} == rejects
    assert len(gaps) == len(subscriber.of("events/gap")) == kills
    assert counts.reconciled
    assert counts.unknown == sum(gap.unknown for gap in gaps)
    assert counts.passed <= let_through() <= counts.passed + counts.unknown + uncounted
    assert counts.rejected <= thrown_off <= counts.rejected + counts.unknown + uncounted + stored.idle.seen
    assert 0 <= uncounted <= sum(gap_sizes)
    assert max(gap_sizes) <= PARTS_PER_S
    assert not [part for part in plant.good_bin if part.defective]


@pytest.mark.slow
def test_a_days_backlog_drains_in_order_and_in_bounded_memory_while_the_line_holds_its_rate(tmp_path):
    with (
        Broker(tmp_path) as broker,
        Subscriber(broker) as subscriber,
        Plant(tmp_path, mqtt={"broker": broker.url}) as plant,
    ):
        with plant.records(beside=False) as records:
            queue_rejects(records, A_DAY_OF_REJECTS)
        with plant.records() as records, subscriber.away():  # or it would hold up the line, which shares its process
            broker.stall()
            plant.start()
            plant.run(40)
            services = plant.processes()["services"]
            memory = [services.memory_info().rss]
            plant.feed(10**6)
            broker.resume()
            wait_until(lambda: memory.append(services.memory_info().rss) or records.outbox.waiting() < 10, 900)
            plant.feed(0)
            wait_until(plant.belt_is_empty)
            plant.stop()
        wait_until(lambda: len(subscriber.messages) > A_DAY_OF_REJECTS, 900)
    counts = totals(plant).batch
    print(f"{counts!r}, memory from {memory[0] / 1e6:.0f} to {max(memory) / 1e6:.0f} MB")
    sequence = [payload["sequence"] for _, payload in subscriber.messages.values()]
    assert sequence == list(range(1, len(sequence) + 1))
    assert max(memory) - memory[0] < 20e6
    assert (counts.passed, set(counts.reasons)) == (len(plant.good_bin), {"spot"})


def test_nothing_about_a_patient_reaches_mqtt_or_the_log(tmp_path):
    shape, private = (96, 128, 3), ["Lovelace", "PATIENT", "warfarin"]
    write_whole(tmp_path / "pouches.recipe", dots.recipe(needs_order=True, shape=shape, name="warfarin").to_bytes())
    for number in range(3):  # right, wrong, and without an order
        capture = dots.capture(shape=shape)
        barcode = np.array(zxingcpp.create_barcode(f"PATIENT{number}", zxingcpp.BarcodeFormat.DataMatrix).to_image(4))
        capture[10 : 10 + barcode.shape[0], 10 : 10 + barcode.shape[1]] = barcode[..., None]
        write_image(tmp_path / "pouches" / str(number), capture)
    (orders := tmp_path / "orders").mkdir()
    header = "pouch,item,quantity,patient\n"
    (orders / "Lovelace.csv").write_text(f"{header}PATIENT0,dot,1,Lovelace\nPATIENT1,warfarin,1,x\n")
    (orders / "Lovelace 2.csv").write_text(f"{header}PATIENT9,warfarin,Lovelace,x\n")
    with (
        Broker(tmp_path) as broker,
        Subscriber(broker) as subscriber,
        Plant(
            tmp_path,
            station={"recipe": "pouches.recipe", "orders": "orders"},
            simulation={"feed": {"photographs": "pouches", "parts_per_s": 5}},
            mqtt={"broker": broker.url},
        ) as plant,
    ):
        plant.start()
        with plant.records() as records:
            wait_until(lambda: records.strips.page() and "orders_refused" in plant.log.read_text())
            plant.run(6)
            plant.stop()
            assert {review.pouch for review in records.reviews.queue()} >= {"PATIENT1", "PATIENT2"}
        wait_until(lambda: subscriber.summed("seen") == 6)
    reasons = {reason for event in subscriber.of("events/reject") for reason in event["reasons"]}
    assert reasons >= {"missing", "no_order", "pouch_reused"}
    public = (
        repr(subscriber.received) + plant.log.read_text() + repr(list(tmp_path.glob("data/captures/*/*")))
    ).lower()
    assert [word for word in private if word.lower() in public.replace(str(tmp_path).lower(), "")] == []
