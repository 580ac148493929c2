"""What is particular to GenICam cameras. test_camera_drivers.py has the contract."""

import time
from contextlib import ExitStack, closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hw.cameras.camera import Camera
from hw.cameras.clocks import MOST_DRIFT, CameraClock
from hw.errors import HardwareError
from tests.hw.lenses import EXPOSURE_US, HEIGHT, RED, WIDTH, FakeAravis
from tests.waiting import wait_until

MS = 10**6
HEIGHT_REGISTER = 0x104


@pytest.fixture
def lens(monkeypatch, tmp_path):
    with ExitStack() as stack:
        yield FakeAravis(monkeypatch, stack, tmp_path)


def features(lens, *names):
    return [lens.camera.opened.get_device().get_feature(name).get_value_as_string() for name in names]


def take(driver):
    return wait_until(lambda: driver.next_frame(0.1))


def test_nothing_is_left_automatic_and_the_view_is_the_middle_of_the_sensor(lens):
    assert lens.open(gain=10, frames_per_s=50).free_running
    assert features(lens, "ExposureAuto", "GainAuto", "GammaEnable", "TriggerMode") == ["Off", "Off", "false", "Off"]
    numbers = map(float, features(lens, "ExposureTimeAbs", "Gain", "AcquisitionFrameRate", "OffsetX", "OffsetY"))
    assert list(numbers) == [EXPOSURE_US, 20, 50, (2048 - WIDTH) // 2, (2048 - HEIGHT) // 8 * 4]


def test_a_triggered_camera_waits_for_a_rising_edge_on_its_first_line(lens):
    assert not lens.open(triggered=True).free_running
    wanted = {"TriggerSelector": "FrameStart", "TriggerMode": "On", "TriggerSource": "Line0"}
    assert features(lens, *wanted, "TriggerActivation") == [*wanted.values(), "RisingEdge"]


@pytest.mark.parametrize(
    ("pixel_format", "colour", "depth"),
    [
        (None, False, np.uint16),
        ("Mono12", False, np.uint16),
        ("Mono8", False, np.uint8),
        (None, True, np.uint16),
        ("BayerRG8", True, np.uint8),
    ],
)
def test_the_deepest_format_is_taken_unless_another_is_named_and_all_have_one_scale(lens, pixel_format, colour, depth):
    pixels = take(lens.open(colour=colour, controls={"PixelFormat": pixel_format} if pixel_format else {})).pixels
    assert pixels.dtype == depth
    assert pixels.mean(axis=(0, 1)) / 256 ** (pixels.itemsize - 1) == pytest.approx(RED if colour else [128], abs=1)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"controls": {"Gian": 1}}, "no feature named 'Gian'"),
        ({"controls": {"Gain": 25.5}}, "refuses Gain = 25.5"),
        ({"controls": {"TriggerSource": "Line9"}}, "refuses TriggerSource = Line9"),
        ({"controls": {"ExposureTimeAbs": 9000}}, "exposes for 9000 µs, not 2000"),
        ({"controls": {"PixelFormat": "Mono8"}}, "gives Mono8 frames"),
        ({"gain": 16}, "gain is at most 15.8"),
        ({"exposure_us": 5}, "exposes for 10 to"),
        ({"frames_per_s": 200}, "gives 120 frames/s"),
    ],
)
def test_what_the_camera_cannot_do_is_refused(lens, keys, cause):
    with pytest.raises(HardwareError, match=cause):
        lens.open(**keys)


def test_the_fake_camera_just_as_aravis_has_it_gives_its_own_ramp_at_its_least_gain(lens, monkeypatch):
    lens.camera.describe(lens.camera.plain)
    monkeypatch.setattr("gi.repository.Aravis.Buffer.get_data", lens.camera.own_picture)
    pixels = take(lens.open(colour=False, exposure_us=10_000, controls={"PixelFormat": "Mono8"})).pixels[..., 0]
    assert np.array_equal(pixels[1:, :-1], pixels[:-1, 1:])  # its stripes are diagonal
    assert np.ptp(pixels) > 200
    with pytest.raises(HardwareError, match="no standard unit"):
        lens.open(gain=2)


def test_incomplete_frames_are_dropped_and_their_buffers_are_used_again(lens):
    driver = lens.open(frames_per_s=100)
    lens.camera.sensor.write_register(HEIGHT_REGISTER, 2 * HEIGHT)  # no buffer now holds a whole frame
    since_ns = time.monotonic_ns()
    frames = [driver.next_frame(1) for _ in range(30)]
    assert all(frame.start_ns < since_ns for frame in frames if frame)
    assert frames.count(None) > 20
    lens.camera.sensor.write_register(HEIGHT_REGISTER, HEIGHT)
    assert take(driver).start_ns > since_ns - 100 * MS


def test_a_frame_that_is_read_late_keeps_the_time_of_its_exposure(lens):
    driver = lens.open(readout_ms=0, frames_per_s=100)
    stream = driver._stream
    wait_until(lambda: stream.get_n_buffers()[1] > 3)
    waiting_ns = time.monotonic_ns()
    assert driver.next_frame(0.1).end_ns < waiting_ns


def test_setting_the_wall_clock_forward_dates_no_frame_early(lens, monkeypatch):
    opened_ns = time.monotonic_ns()
    driver = lens.open(frames_per_s=100)
    wait_until(lambda: driver._stream.get_n_buffers()[1] > 1)
    wall_ns = time.time_ns
    monkeypatch.setattr("time.time_ns", lambda: wall_ns() + 3600 * 10**9)
    assert driver.next_frame(0.1).end_ns > opened_ns


def test_a_camera_that_falls_silent_or_is_unplugged_is_opened_again(lens, monkeypatch):
    monkeypatch.setattr("hw.cameras.camera.REOPEN_PAUSE_S", 0.01)
    monkeypatch.setattr("hw.cameras.camera.STALL_S", 0.2)
    with closing(Camera(lens.open, delivery_ms=100)) as camera:
        lens.camera.plugged_in = False
        lens.camera.sensor.write_register(HEIGHT_REGISTER, 2 * HEIGHT)
        wait_until(lambda: camera.away)
        lens.camera.plugged_in = True
        wait_until(lambda: lens.camera.openings > 1 and not camera.away)
        now_ns = time.monotonic_ns()
        assert camera.frame_exposed_between(now_ns, now_ns + 30_000 * MS)


def test_an_idle_camera_that_stops_answering_is_an_error(lens, monkeypatch):
    from hw.cameras.aravis import GLib

    def time_out(name):
        raise GLib.Error("USB3Vision read_memory timeout")

    driver = lens.open(triggered=True)
    lens.camera.opened.stop_acquisition()
    monkeypatch.setattr(driver._stream, "timeout_pop_buffer", lambda timeout_us: None)
    monkeypatch.setattr("hw.cameras.genicam.PRESENCE_EVERY_S", 0)
    assert driver.next_frame(0) is None
    monkeypatch.setattr(lens.camera.opened, "get_integer", time_out)
    with pytest.raises(HardwareError, match="does not answer: USB3Vision"):
        driver.next_frame(0)


@given(
    drift=st.floats(-MOST_DRIFT / 2, MOST_DRIFT / 2),
    frames=st.lists(st.tuples(st.integers(MS, 3_600_000 * MS), st.integers(0, 50 * MS), st.booleans()), max_size=30),
)
def test_a_camera_s_time_lies_between_the_true_one_and_the_arrival_through_drift_idling_and_resets(drift, frames):
    clock, true_ns, zero_ns, stamp_ns = CameraClock(), 10**12, 0, 0
    for pause_ns, delay_ns, reset in frames:
        true_ns += pause_ns
        zero_ns = true_ns if reset and stamp_ns else zero_ns
        stamp_ns = round((true_ns - zero_ns) * (1 + drift))
        assert true_ns - 100 <= clock.monotonic_ns(stamp_ns, true_ns + delay_ns) <= true_ns + delay_ns


def test_a_frame_that_was_held_up_is_dated_by_the_quicker_ones_before_it():
    clock = CameraClock()
    clock.monotonic_ns(0, 1000 * MS)
    assert clock.monotonic_ns(25 * MS, 1025 * MS + 80 * MS) == pytest.approx(1025 * MS, abs=0.01 * MS)
