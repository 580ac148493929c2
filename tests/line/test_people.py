"""What people do at a running station, and what the bins and the records then show."""

import numpy as np
import pytest

from edge.access.roles import Role
from edge.access.users import Users
from edge.services.setup import Setup
from hw.calibration import Calibration, read_calibration
from hw.whole_file import write_whole
from models.refusal import Refusal
from tests.line.plant import Plant
from tests.models import dots
from tests.waiting import wait_until


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    changes = {"station": {"automatic_lot": None}, "pins": {"trigger": {"pin": 25}}}
    with Plant(tmp_path_factory.mktemp("plant"), **changes) as plant, plant.station() as station:
        yield plant, station


@pytest.fixture
def plant(running):
    running[0].landed.clear()
    return running[0]


@pytest.fixture
def station(running):
    yield (station := running[1])
    if station.records.batches.current():
        station.end_batch("operator")


def test_a_stale_clear_does_not_move_a_strip_on_with_its_pouch_unmarked(tmp_path):
    strip = {
        "gate": {"action": "stop", "good_bin_mm": 800},
        "belt": {"encoder_mm": 3, "coast_mm": 0},
        "pins": {"at_speed": None, "encoder": {"pin": 5}},
    }
    with Plant(tmp_path, **strip) as plant, plant.station() as station:
        plant.feed(1000)
        wait_until(lambda: station.mode == "batch" and station.alarms.stops)
        while len(plant.good_bin) < 4:
            second_screen = list(station.alarms.stops.values())
            station.clear_alarms("operator", shown=second_screen)
            wait_until(lambda: station.alarms.stops and plant.belt_stands())
            for stale in second_screen, ["sensor_blocked"]:
                with pytest.raises(Refusal, match="since this was shown"):
                    station.clear_alarms("second operator", shown=stale)
        assert not [part for part in plant.good_bin if part.defective]


def test_after_a_failed_challenge_test_nothing_passes_without_a_reason_and_a_retest(plant, station, monkeypatch):
    station.start_batch("L1", "operator")
    with monkeypatch.context() as patch:
        patch.setattr(station, "operator", None)
        station.start_challenge(1, "operator")
    assert not station.end_challenge("operator")
    with pytest.raises(Refusal, match="only with a reason"):
        station.clear_alarms("operator", " ")
    station.clear_alarms("operator", "The test part was never fed")
    wait_until(lambda: not plant.output("fault"))
    np.save(good := plant.folder / "good.npy", dots.capture())
    plant.send_by_hand(good)
    assert (plant.good_bin, plant.output("ready"), "retest_due" in station.alarms.active) == ([], False, True)
    station.end_batch("operator")
    with pytest.raises(Refusal, match="pass a challenge test first"):
        station.start_batch("L2", "operator")

    station.start_challenge(1, "operator")
    wait_until(lambda: len(plant.landed) == 2)
    assert station.end_challenge("operator")
    station.start_batch("L2", "operator")
    plant.run(4)
    assert len(plant.good_bin) == 3


def test_the_batch_that_follows_a_deployment_is_started_by_whoever_deployed(station):
    station.start_batch("L3", "operator")
    station.deploy(dots.recipe(name="second"), "dots", "engineer")
    station.roll_back("other engineer")
    starts = [entry.user for entry in station.records.audit.page() if entry.action == "start batch"]
    assert starts[:3] == [batch.user for batch in station.records.batches.page(limit=3)]
    assert starts[:3] == ["other engineer", "engineer", "operator"]


@pytest.mark.parametrize("name", ["orders folder", "Orders  Folder", "local user root", "(station)"])
def test_no_user_can_be_named_like_the_station(station, name):
    with pytest.raises(Refusal):
        Users(station.records).add(name, [Role.OPERATOR], "a long password", "engineer")


def test_calibrating_a_new_product_leaves_the_others_alone_and_can_be_undone(plant, station):
    setup, calibrations = Setup(station), station.records.calibrations
    unity = Calibration(np.zeros(dots.SHAPE, np.uint8), np.full(dots.SHAPE, 204, np.uint8), 0.5)
    write_whole(station.records.folder / "calibration" / "product.npz", unity.to_bytes())
    shared, versions = calibrations.version_for("dots"), []
    station.start_setup("new product", "engineer")
    for white in 60, 70:
        for kind, level in {"dark": 0, "white": white}.items():
            np.save(scene := plant.folder / f"{level}.npy", np.full(dots.SHAPE, level, np.uint8))
            plant.line.on_frame = lambda frame, scene=scene: [[frame[0], str(scene), *frame[2:]]]
            setup.take_reference(kind)
        setup.calibrate(None, "engineer")
        versions.append(calibrations.version_for("new product"))
    plant.line.on_frame = lambda frame: [frame]
    assert read_calibration(station.records.folder / "calibration" / "products.new product.npz").mm_per_px == 0.5
    with pytest.raises(Refusal, match="since it was shown"):
        setup.undo_calibration(versions[0], "engineer")
    setup.undo_calibration(versions[1], "engineer")
    assert calibrations.version_for("new product") == versions[0] != shared
    station.end_setup("engineer")

    station.start_batch("L4", "operator")
    plant.run(4)
    assert (len(plant.good_bin), station.records.batches.current().calibration) == (3, shared)
    calibrations.undo("new product", versions[0], "engineer")
    assert calibrations.version_for("new product") == shared


def test_a_calibration_does_not_reach_a_batch_that_another_person_starts_meanwhile(plant, station, monkeypatch):
    def while_another_starts_a_batch(*references):
        station.end_setup("operator")
        station.start_batch("L6", "operator")
        return from_references(*references)

    setup, from_references = Setup(station), Calibration.from_references
    before = station.records.calibrations.version_for("dots")
    monkeypatch.setattr("edge.services.setup.REFERENCE_CAPTURES", 1)
    monkeypatch.setattr(Calibration, "from_references", while_another_starts_a_batch)
    station.start_setup("dots", "engineer")
    for kind in "dark", "white":
        setup.take_reference(kind)
    with pytest.raises(Refusal, match="Set-up has just been ended"):
        setup.calibrate(None, "engineer")
    plant.run(4)
    assert (len(plant.good_bin), station.records.calibrations.version_for("dots")) == (3, before)


def test_a_station_runs_its_own_copy_when_the_configured_recipe_file_is_gone(plant, station):
    (plant.folder / "dots.recipe").unlink()
    station.resume_work()
    station.start_batch("L5", "operator")
    plant.run(4)
    assert (len(plant.good_bin), "recipe_file_missing" in station.alarms.active) == (3, True)
