import subprocess
import sys

import pytest
import tomli_w

from edge.commissioning.check import read_safe_config, remarks, timing_problems
from models.refusal import Refusal
from tests.line.plant import settings
from tests.models import dots

ENCODER = {"belt": {"encoder_mm": 1}, "pins": {"at_speed": None, "encoder": {"pin": 5}}}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "photographs").mkdir()

    def read(change=lambda text: text.encode(), **changes):
        (tmp_path / "station.toml").write_bytes(change(tomli_w.dumps(settings(**changes))))
        return read_safe_config(tmp_path / "station.toml")

    return read


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gate": {"wiring": None}}, "gate.wiring is missing"),
        ({"gate": {"Wiring": "accept"}}, "gate.Wiring is not a setting"),
        ({"gate": {"distance_mm": "200"}}, "gate.distance_mm: Input should be a valid number"),
        ({"belt": {"speed_mm_s": float("nan")}}, "belt.speed_mm_s"),
        ({"station": {"name": "a/#"}}, "station.name is not a usable name"),
        ({"pins": {"fault": {"pin": 4}}}, "sensor and fault share pin 4"),
        ({"pins": {"at_speed": None}}, "exactly one of pins.encoder and pins.at_speed"),
        ({"pins": {"exit_sensor": {"pin": 9}}}, "pins.exit_sensor and gate.exit_mm go together"),
        ({"pins": {"hold": {"pin": 9}}}, "loses its place without an encoder"),
        ({"lamps": {"uv": {"pin": 9}}}, "UV lamps need a cover interlock"),
        ({"product": {"lamps": ["uv"]}}, r"there is no \[lamps.uv\]"),
        ({"product": {"window_ms": 0.5}}, "may hold no whole frame"),
        ({"gate": {"distance_mm": 50}}, "Move the actuator beyond 60 mm"),
        ({"gate": {"good_bin_mm": 460}}, "may travel to 460 mm"),
        ({"products": {"long": {"part_mm": 150}}}, "too near the sensor and the camera for products.long"),
        (ENCODER | {"belt": {"encoder_mm": 10}}, "Use a finer one"),
        ({"product": {"views": 6}, "pins": {"trigger": {"pin": 9}}}, "the camera could see its neighbour"),
        ({"camera": {"driver": "picamera2"}, "product": {"window_ms": 80}, "simulation": None}, "see its neighbour"),
        ({"simulation": None}, "go together"),
        ({"simulation": {"feed": {"photographs": "fotos"}}}, "fotos, are not a folder"),
        ({"simulation": {"feed": {"parts": "capsules", "parts_per_s": 40}}}, "Stay below 33.3"),
    ],
)
def test_a_setting_that_is_wrong_or_unsafe_is_named(read, changes, message):
    with pytest.raises(Refusal, match=message):
        read(**changes)


def test_a_file_from_notepad_means_the_same(read):
    assert read(lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")) == read()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.encode("utf-16"), "Save it as UTF-8"),
        (lambda text: text.replace("500", "500,5").encode(), r"not valid TOML.*line \d"),
        (lambda text: b"a = " + b"[" * 5000, "not valid TOML"),
        (lambda text: b"#" * 2**21, "over 1 MiB"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(read, change, message):
    with pytest.raises(Refusal, match=message):
        read(change)


def test_paths_start_beside_the_file_and_products_start_from_the_default(read, tmp_path):
    config = read(products={"Blåbær 5": {"exposure_us": 300}})
    assert config.station.data == tmp_path / "data"
    assert (config.product_named("Blåbær 5").exposure_us, config.product_named("Blåbær 5").pulse_mm) == (300, 40)
    assert config.product_named("another").exposure_us == 1000


def test_a_refusal_never_repeats_a_password(read):
    with pytest.raises(Refusal) as refusal:
        read(mqtt={"broker": "mqtt://me:s3cret@host", "password": 12345})
    assert "s3cret" not in str(refusal.value)
    assert "12345" not in str(refusal.value)


def test_the_advice_for_a_slow_recipe_is_enough_and_no_more(read):
    (problem,) = timing_problems(read(), "slow", 300)
    assert "leaves 249 ms" in problem
    assert "to 226 mm" in problem
    assert not list(timing_problems(read(gate={"distance_mm": 226}), "slow", 300))
    assert list(timing_problems(read(gate={"distance_mm": 225}), "slow", 300))


def test_a_section_without_its_recipe_and_a_view_too_few_are_remarked(read):
    rolling = dots.recipe().manifest.model_copy(update={"unverified_share": 0.25})
    misspelt, one_view = remarks(read(products={"capsule": {"waive_unseen_print": True}}), {"capsules": rolling})
    assert "[products.capsule] has no effect" in misspelt
    assert "25% of good capsules" in one_view
    assert not list(remarks(read(products={"capsules": {"waive_unseen_print": True}}), {"capsules": rolling}))


def test_a_real_line_that_could_not_notice_a_stuck_actuator_is_remarked(read):
    real = read().model_copy(update={"simulation": None})
    [remark] = remarks(real, {})
    assert "stuck actuator" in remark
    sensed = read(pins={"exit_sensor": {"pin": 9}}, gate={"exit_mm": 240}).model_copy(update={"simulation": None})
    assert not list(remarks(sensed, {}))


def test_the_gate_process_loads_no_array_library():
    code = "import sys, edge.cli, edge.gate.process, hw.sim.pins; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
