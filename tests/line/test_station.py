"""The station's three processes, judged by the simulated line's bins."""

import os
import resource
import signal
from contextlib import suppress

import psutil
import pytest
from typer.testing import CliRunner

from edge.cli import app
from edge.records.counts import read_totals
from edge.services.setup import Setup
from models.refusal import Refusal
from tests.line.plant import Plant
from tests.models import dots
from tests.waiting import wait_until


def counts(plant, mode="batch"):
    with plant.records() as records:
        return getattr(read_totals(records.database, None), mode)


def alarms(plant):
    with plant.records() as records:
        return {alarm.code for alarm in records.alarms.active()}


def escapes(plant):
    return [part for part in plant.good_bin if part.defective]


def keep_passing(plant):
    """Feeds, and returns once three more parts are in the good bin."""
    enough = len(plant.good_bin) + 3
    plant.feed(1000)
    wait_until(lambda: len(plant.good_bin) >= enough)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("wiring", ["accept", "reject"])
def test_parts_fall_in_their_bins_and_the_records_agree(tmp_path, wiring):
    with Plant(tmp_path, gate={"wiring": wiring}, pins={"actuator": {"pin": 20, "active": "low"}}) as plant:
        plant.start()
        plant.run(12)
        assert plant.stop() == 0
        recorded = counts(plant)
    assert (len(plant.good_bin), len(plant.reject_bin), escapes(plant)) == (9, 3, [])
    assert (recorded.seen, recorded.passed, recorded.rejected, recorded.reasons) == (12, 9, 3, {"spot": 3})
    with plant.records() as records:
        assert [(len(part.files), len(part.pictures)) for part in records.stored.rejects()] == [(1, 1)] * 3


def test_a_lost_a_stale_or_a_repeated_frame_rejects_its_part_alone(tmp_path):
    frames = []

    def camera(frame):
        frames.append(frame)
        stale = [frame[0] - 30_000_000, *frame[1:]]
        return {2: [], 4: [stale], 6: frames[-2:-1]}.get(len(frames), [frame])

    with Plant(tmp_path, simulation={"feed": {"photographs": "photographs/good", "parts_per_s": 10}}) as plant:
        plant.line.on_frame = camera
        with plant.station():
            plant.run(7)
        assert counts(plant).reasons == {"no_frame": 3}
    in_order = sorted(plant.landed, key=lambda landing: landing[0].lead_mm)
    assert [good for _, good in in_order] == [True, False, True, False, True, False, True]


def test_each_killed_process_stops_the_line_until_a_person_resets_it(tmp_path):
    with Plant(tmp_path, gate={"wiring": "reject"}) as plant:
        plant.start()
        for victim in "gate", "inspection", "services":
            keep_passing(plant)
            processes = plant.processes()
            processes[victim].kill()
            assert plant.process.wait(60) != 0
            wait_until(lambda all_three=processes: not any(map(is_alive, all_three.values())))
            plant.feed(0)

            plant.start()
            wait_until(lambda: plant.output("fault"))
            assert alarms(plant) & {"process_stopped", "unchecked_stop"}, victim
            plant.press_reset()
        keep_passing(plant)
        plant.stop()
        assert counts(plant).reconciled
    assert not escapes(plant)


def test_nothing_passes_while_services_is_frozen_and_a_disk_that_takes_no_more_is_a_fault_that_loses_no_count(tmp_path):
    with Plant(tmp_path) as plant:
        plant.start()
        keep_passing(plant)
        plant.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: not plant.output("ready"))
        plant.feed(0)
        wait_until(plant.belt_is_empty)
        plant.process.send_signal(signal.SIGCONT)
        plant.run(4)
        wait_until(lambda: (recorded := counts(plant)).seen == len(plant.landed) and not recorded.in_flight)
        recorded = counts(plant)
        assert recorded.reasons["not_recording"]
        assert (recorded.passed, recorded.rejected) == (len(plant.good_bin), len(plant.reject_bin))

        keep_passing(plant)
        services = plant.processes()["services"]
        limits = services.rlimit(resource.RLIMIT_FSIZE)
        services.rlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
        wait_until(lambda: plant.output("fault"))
        plant.feed(0)
        services.rlimit(resource.RLIMIT_FSIZE, limits)
        wait_until(lambda: "cannot_record" in alarms(plant))
        plant.press_reset()
        wait_until(lambda: plant.output("ready") and plant.belt_is_empty())
        plant.stop()
        assert counts(plant).seen == len(plant.landed)
    assert not escapes(plant)


def test_people_can_set_up_challenge_deploy_and_roll_back(tmp_path):
    with Plant(tmp_path, station={"automatic_lot": None}) as plant, plant.station() as station:
        setup = Setup(station)
        station.start_setup("new product", "engineer")
        setup.collect("good")
        plant.run(3)
        wait_until(lambda: setup.counts() == {"good": 3})
        assert setup.live_view().preview.jpeg.startswith(b"\xff\xd8")
        with pytest.raises(Refusal, match="Only parts trigger this camera"):
            setup.take_reference("dark")
        with pytest.raises(Refusal, match="in set-up"):
            station.start_batch("L1", "operator")
        station.end_setup("engineer")

        station.start_batch("L1", "operator")
        station.start_challenge(2, "operator")
        wait_until(lambda: len(plant.landed) == 5)
        assert station.end_challenge("operator")
        assert not plant.good_bin

        first, second = station.records.recipes.active().version, dots.recipe(name="second")
        with pytest.raises(Refusal, match=r"taught on captures of 9 × 9"):
            station.deploy(dots.recipe(shape=(9, 9, 3)), "dots", "engineer")
        with pytest.raises(Refusal, match="A batch of dots is running"):
            station.deploy(second, "another product", "engineer")
        plant.run(4)
        station.deploy(second, "dots", "engineer")
        plant.run(4)
        station.roll_back("engineer")
        batches = station.records.batches.page()
        assert [(batch.lot, batch.recipe_version) for batch in batches] == [
            ("L1", version) for version in (first, second.version, first)
        ]
        assert [read_totals(station.records.database, batch.id).batch.passed for batch in batches] == [0, 3, 3]

        station.start_challenge(2, "operator")
        wait_until(lambda: len(plant.landed) == 15)
        with plant.line.hands_on() as line:
            line.by_hand.append(plant.good_bin[0])
        wait_until(lambda: len(plant.landed) == 16)
        assert not station.end_challenge("operator")
        wait_until(lambda: plant.output("fault"))


def test_a_station_with_no_screen_and_no_button_is_cleared_from_its_own_terminal(tmp_path):
    with Plant(tmp_path) as plant:
        with plant.records(beside=False) as records:
            records.alarms.begin("sensor_blocked")
        assert CliRunner().invoke(app, ["clear", str(plant.file)]).output == "Cleared: sensor_blocked.\n"
        assert not alarms(plant)


def test_a_refused_priority_shows_as_a_warning(tmp_path, monkeypatch):
    refuse = "import os\ndef refuse(*_): raise PermissionError\nos.sched_setscheduler = refuse\n"
    (tmp_path / "sitecustomize.py").write_text(f"{refuse}import tests.models.dots\n")
    monkeypatch.setitem(dots.ENVIRONMENT, "PYTHONPATH", f"{tmp_path}{os.pathsep}{dots.ENVIRONMENT['PYTHONPATH']}")
    with Plant(tmp_path) as plant, plant.station():
        wait_until(lambda: "no_priority" in alarms(plant))
