"""One contract for every pin driver, and then each driver's own pitfalls."""

import select
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from types import ModuleType

import pytest

from hw.errors import HardwareError
from hw.pins.chips import PI_HEADERS, find_chip
from hw.pins.seam import Input, Output
from tests.hw.headers import HEADER_CHIP, HEADERS, JETSON_LABEL, FakeGpiod, FakeLgpio, GpioSim, GpioSimUnderLgpio
from tests.hw.virtual import on_those_present
from tests.waiting import PATIENCE_S, wait_until

INPUTS = {"sensor": Input(pin=5), "encoder": Input(pin=6, active="low"), "exit_sensor": Input(pin=7, pull="active")}
OUTPUTS = {"actuator": Output(pin=17), "lamp": Output(pin=27, active="low")}


def on(*headers):
    return on_those_present("header", headers, HEADERS)


@pytest.fixture(params=HEADERS)
def header(request, monkeypatch):
    with ExitStack() as stack:
        yield request.param(monkeypatch, stack)


@pytest.fixture
def pins(header):
    with closing(header.open(INPUTS, OUTPUTS)) as pins:
        yield pins


def collect(pins, count):
    edges = []
    while len(edges) < count:
        assert select.select([pins], [], [], PATIENCE_S)[0]
        edges += pins.edges()
    return edges


def test_outputs_start_inactive_and_never_pass_through_the_active_level(header, pins):
    assert set(wait_until(lambda: header.driven(17))) == {False}
    assert set(wait_until(lambda: header.driven(27))) == {True}


def test_outputs_follow_their_polarity_read_back_and_end_inactive(header, pins):
    for name in OUTPUTS:
        pins.write(name, True)
        assert pins.read(name)
    wait_until(lambda: (header.level(17), header.level(27)) == (True, False))
    pins.close()
    wait_until(lambda: (header.level(17), header.level(27)) == (False, True))


def test_a_loose_input_rests_where_its_pull_says(pins):
    assert {name: pins.read(name) for name in INPUTS} == {"sensor": False, "encoder": False, "exit_sensor": True}


def test_edges_come_once_in_order_with_logical_levels_and_monotonic_times(header, pins):
    before_ns = time.monotonic_ns()
    for pin, high in (5, True), (6, False), (5, False):
        header.drive(pin, high)
    after_ns = time.monotonic_ns()
    edges = collect(pins, 3)
    assert [edge[1:] for edge in edges] == [("sensor", True), ("encoder", True), ("sensor", False)]
    times_ns = [before_ns - 1000, *(edge.time_ns for edge in edges), after_ns + 1000]
    assert times_ns == sorted(times_ns)
    assert pins.read("encoder")
    assert pins.edges() == []
    assert not select.select([pins], [], [], 0)[0]


def test_no_pulse_of_a_fast_encoder_is_lost(header, pins):
    for _ in range(200):
        header.drive(6, False)
        header.drive(6, True)
    assert [edge.active for edge in collect(pins, 400)] == [True, False] * 200


@on(FakeLgpio, FakeGpiod)
@pytest.mark.parametrize("reports", [1, 2])
def test_a_pulse_that_was_over_before_the_kernel_looked_counts_once(header, pins, reports):
    for high in True, False, *[False] * reports, True:
        header.report(5, high)
    assert [edge.active for edge in pins.edges()] == [True, False, True, False, True]


@on(FakeLgpio, FakeGpiod, GpioSim, GpioSimUnderLgpio)
def test_edges_that_overflow_are_an_error_and_later_ones_are_not(header, pins):
    for step in range(1100):
        header.drive(5, step % 2 == 0)
    with pytest.raises(HardwareError, match="faster than they were read"):
        pins.edges()
    header.drive(5, True)
    assert [edge[1:] for edge in collect(pins, 1)] == [("sensor", True)]


@on(FakeLgpio, FakeGpiod)
def test_outputs_are_pulled_inactive_for_when_the_process_is_killed(header, pins):
    assert (header.pulled_high[17], header.pulled_high[27]) == (False, True)


@on(FakeLgpio)
def test_a_pin_that_the_pi_lacks_is_named(header):
    with pytest.raises(HardwareError, match=r"Pin 99 \(lamp\)"):
        header.open(INPUTS, {"lamp": Output(pin=99)})


@on(FakeLgpio)
def test_an_empty_lgpio_stub_is_explained(header):
    header.use(ModuleType("lgpio"))
    with pytest.raises(HardwareError, match="python3-lgpio"):
        header.open(INPUTS, OUTPUTS)


@on(FakeLgpio)
def test_lgpio_is_imported_in_a_folder_that_it_can_write_to(header, tmp_path, monkeypatch):
    (tmp_path / "lgpio.py").write_text("open('.lgd-nfy0', 'w').close()\nraise ImportError('made its pipe')")
    monkeypatch.delitem(sys.modules, "lgpio")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HardwareError, match="made its pipe"):
        header.open(INPUTS, OUTPUTS)
    assert Path.cwd() == tmp_path
    assert not (tmp_path / ".lgd-nfy0").exists()


@on(FakeGpiod, GpioSim)
def test_a_chip_is_found_by_its_label_and_a_wrong_label_lists_what_there_is(header):
    assert find_chip(PI_HEADERS).number == HEADER_CHIP
    with pytest.raises(HardwareError, match=r"labelled tegra\. Found: gpiochip0 .*, gpiochip15 pinctrl-rp1\."):
        find_chip(["tegra"])


@on(FakeGpiod)
def test_a_jetson_is_refused_a_pull_that_it_would_ignore_until_resistors_are_fitted(header):
    header.labels[HEADER_CHIP] = JETSON_LABEL
    inputs = {"cover_closed": Input(pin=5, active="low"), "encoder": Input(pin=6, pull="none")}
    with pytest.raises(HardwareError, match=r"loose wire at cover_closed could .*external_pulls"):
        header.open(inputs, OUTPUTS)
    with closing(header.open(inputs, OUTPUTS, external_pulls=True)) as pins:
        assert pins.read("cover_closed"), "with no resistor, a loose wire reads as a closed cover"


@on(GpioSim, GpioSimUnderLgpio)
def test_pins_that_another_station_holds_are_refused_and_left_alone(header):
    with closing(GpioSim.open(header, INPUTS, OUTPUTS)) as other:
        other.write("actuator", True)
        with pytest.raises(HardwareError, match="any other station"):
            header.open(INPUTS, OUTPUTS)
        assert header.level(17)


def test_the_gate_gets_its_pins_and_settings_without_numpy():
    pytest.importorskip("gpiod")
    program = "import sys, hw.pins.gpiozero, hw.cameras.settings; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
