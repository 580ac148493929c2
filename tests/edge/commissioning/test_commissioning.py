import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from edge.cli import app
from edge.commissioning.attendant import Attendant, Person, SimulatedAttendant
from edge.commissioning.calibrate import calibrate
from edge.commissioning.check import read_safe_config
from edge.commissioning.selftest import selftest
from edge.config.devices import calibration_path
from edge.simulation.line import serve_line, with_port
from edge.storage.store import Records
from hw.calibration import read_calibration
from models.refusal import Refusal
from tests.waiting import wait_until

EXAMPLES = Path(__file__).parents[3] / "examples"
PATIENT = {  # so that a busy machine changes nothing
    r"relay_ms = \d+": "relay_ms = 300",
    r"longest_on_ms = \d+": "longest_on_ms = 500",
    r"\[camera\]": "[camera]\ndelivery_ms = 1000",
    r"lamps = \[.*\]": 'lamps = ["uv255", "uv365"]',
    r"\[products\.[^[]*": "",
}


def simulated(folder, example, parts):
    text = (EXAMPLES / f"{example}.toml").read_text(encoding="utf-8").replace("/var/lib/pillsight", "data")
    for pattern, replacement in {r'driver = ".*"': 'driver = "simulated"', r"\nchip = .*": "", **PATIENT}.items():
        text = re.sub(pattern, replacement, text)
    feed = f'[simulation.feed]\nparts = "{parts}"\nparts_per_s = 2'
    (path := folder / "station.toml").write_text(f"{text}\n{feed}\n", encoding="utf-8")
    return path


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr("edge.commissioning.selftest.PULSE_S", 0.01)
    monkeypatch.setattr("edge.commissioning.pin_tester.PICK_UP_BEATS", 1)
    monkeypatch.setattr("signal.signal", lambda *_: None)


class Bench:
    """The pouch station on a line that the test can tamper with, and which notes every change of an output."""

    def __init__(self, config, server):
        self.config, self.server, self.hands = (with_port(config, server.port), server, SimulatedAttendant(server))
        self.changes, self.on_change = [], lambda line, name, active: None
        with server.hands_on() as line:
            self.line, set_output = line, line.set_output

            def noted(name, active):
                if line.outputs.get(name, False) != active:
                    self.changes.append((name, active))
                set_output(name, active)
                self.on_change(line, name, active)

            line.set_output = noted

    def selftest(self, attendant=None):
        results = {
            subject: (state, detail) for state, subject, detail in selftest(self.config, attendant or self.hands)
        }
        wait_until(lambda: not any(self.line.outputs.values()))
        self.failed = {subject: detail for subject, (state, detail) in results.items() if state == "FAILED"}
        return results

    @property
    def lamps_lit(self):
        return [name for name, active in self.changes if active and name.startswith("lamps.")]


@pytest.fixture
def bench(tmp_path):
    config = read_safe_config(simulated(tmp_path, "pouch-station", "pouches"))
    with serve_line(config) as server:
        server.parts_left = 0
        yield Bench(config, server)


def test_a_simulated_capsule_line_passes_with_nobody_there(tmp_path):
    result = CliRunner().invoke(app, ["selftest", str(simulated(tmp_path, "capsule-line", "capsules"))])
    assert result.exit_code == 0, result.output
    assert len(re.findall("^ok ", result.output, re.MULTILINE)) == 11


def test_pins_that_cannot_be_opened_fail_the_command(tmp_path):
    pytest.importorskip("gpiod")
    path = tmp_path / "station.toml"
    path.write_text((EXAMPLES / "pouch-station.toml").read_text().replace("tegra234-gpio", "no such chip"))
    result = CliRunner().invoke(app, ["selftest", str(path)])
    assert result.exit_code == 1
    assert "FAILED   pins: No GPIO chip" in result.output


def test_each_output_and_each_lamp_in_use_is_switched_and_a_dead_lamp_is_named(bench):
    bench.server.on_frame = lambda frame: [[*frame[:3], frame[3] and frame[2] == 0]]
    results = bench.selftest()
    assert list(bench.failed) == ["lamps.uv365"]
    assert (results["lamps.uv255"][0], results["lamps.uv280"][0]) == ("ok", "untested")
    switched = {"actuator", "heartbeat", "ready", "fault", "hold", "trigger", "lamps.uv255", "lamps.uv365"}
    assert {name for name, _ in bench.changes} == switched


def test_no_relay_closes_and_no_lamp_lights_under_an_open_cover(bench):
    bench.line.inputs["cover_closed"] = False
    bench.selftest()
    assert list(bench.failed) == ["cover_closed", "stopped"]
    assert bench.changes == []


def test_opening_the_cover_on_a_lit_lamp_ends_the_test_in_the_dark(bench):
    bench.on_change = lambda line, name, on: on and name == "lamps.uv255" and line.set_input("cover_closed", False)
    bench.selftest()
    assert bench.failed == {"stopped": "The cover is open. Close it."}
    assert bench.lamps_lit == ["lamps.uv255"]


def test_a_belt_that_starts_ends_the_test_before_the_actuator_passes_anything(bench):
    bench.on_change = lambda line, name, on: name == "heartbeat" and on and line.set_input("sensor", True)
    results = bench.selftest(Attendant())
    assert "Empty the belt" in bench.failed["stopped"]
    assert results["sensor"][0] == "untested"
    assert ("actuator", True) not in bench.changes


def test_a_dead_input_a_silent_camera_and_an_output_that_nobody_saw_all_fail(bench, monkeypatch):
    monkeypatch.setattr("edge.commissioning.selftest.PATIENCE_S", 0.5)
    monkeypatch.setattr("edge.commissioning.selftest.FIRST_FRAME_TRIES", 0)
    monkeypatch.setattr("typer.confirm", lambda question, **_: "ready" not in question)
    bench.config = bench.config.model_copy(update={"camera": bench.config.camera.model_copy(update={"delivery_ms": 1})})
    bench.server.on_frame = lambda frame: []
    bench.hands.secure_line()
    person = Person()
    person.operate = lambda name: name == "reset" or bench.hands.operate(name)
    person.loosen = bench.hands.operate
    bench.selftest(person)
    assert list(bench.failed) == ["reset", "ready", "camera", "lamps.uv255", "lamps.uv365"]


def test_on_a_jetson_a_missing_resistor_fails_and_an_output_that_nobody_watched_is_untested(bench, monkeypatch):
    monkeypatch.setattr("edge.commissioning.selftest.PATIENCE_S", 0.5)
    pins = bench.config.pins.model_copy(update={"chip": "tegra234-gpio"})
    bench.config = bench.config.model_copy(update={"pins": pins})
    bench.hands.loosen = lambda name: name == "cover_closed" or bench.hands.operate(name)
    results = bench.selftest()
    assert list(bench.failed) == ["cover_closed wire"]
    assert (results["sensor wire"][0], results["actuator"][0]) == ("ok", "untested")


def test_calibrate_keeps_each_band_s_references_and_the_scale_although_the_cover_was_opened(bench, monkeypatch):
    def show(reference):
        bench.hands.operate("cover_closed")
        wait_until(lambda: bench.line.outputs["fault"])

    monkeypatch.setattr("edge.services.setup.REFERENCE_CAPTURES", 2)
    bench.hands.show = show
    calibrate(bench.config, bench.hands, None, 80, "ada")
    calibration = read_calibration(calibration_path(bench.config, None))
    assert calibration.mm_per_px == 0.25
    assert (np.median(calibration.dark), np.median(calibration.white)) == (0, round(0.8 * 65535))


def test_calibrate_runs_unattended_on_a_simulated_line_that_has_no_trigger(tmp_path):
    path = simulated(tmp_path, "capsule-line", "capsules")
    result = CliRunner().invoke(app, ["calibrate", str(path), "--width-mm", "60"], catch_exceptions=False)
    assert result.exit_code == 0
    assert read_calibration(calibration_path(read_safe_config(path), None)).mm_per_px == 0.125


def test_calibrate_does_not_clear_a_fault_that_was_there_before(bench):
    with closing(Records(bench.config)) as records:
        records.alarms.begin("unpassed_at_exit")
    with pytest.raises(Refusal, match="without a pass"):
        calibrate(bench.config, bench.hands, None, None, "ada")
    assert bench.lamps_lit == []


@pytest.mark.parametrize(
    ("options", "cause"), [(["--product", "../x"], "not a usable name"), (["--width-mm", "nan"], "than 0")]
)
def test_calibrate_refuses_bad_options_before_it_touches_anything(tmp_path, options, cause):
    with pytest.raises(Refusal, match=cause):
        CliRunner().invoke(
            app, ["calibrate", str(simulated(tmp_path, "capsule-line", "capsules")), *options], catch_exceptions=False
        )
    assert not (tmp_path / "data").exists()
