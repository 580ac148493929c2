import queue
import threading
import time
from contextlib import closing

import numpy as np
import pytest

from hw.cameras.camera import Camera
from hw.cameras.seam import Frame
from hw.errors import HardwareError
from tests.waiting import wait_until

MS = 1_000_000
SHAPE = (96, 128, 1)


class Sensor:
    """Delivers what the test gives it. Times are milliseconds from a moment a minute ago."""

    def __init__(self):
        self.shape, self.free_running, self.plugged_in = SHAPE, False, True
        self.opened = self.closed = 0
        self._zero_ns, self._queue, self._rng = (
            time.monotonic_ns() - 60_000 * MS,
            queue.Queue(),
            np.random.default_rng(0),
        )

    def open(self):
        if not self.plugged_in:
            raise HardwareError("Unplugged.")
        self.opened += 1
        return self

    def next_frame(self, timeout_s):
        try:
            arrival = self._queue.get(timeout=0.005)
        except queue.Empty:
            return None
        return arrival() if callable(arrival) else arrival

    def close(self):
        self.closed += 1

    def window(self, start_ms, end_ms):
        return self._zero_ns + start_ms * MS, self._zero_ns + end_ms * MS

    def deliver(self, start_ms, pixels=None):
        pixels = self._rng.integers(256, size=SHAPE, dtype=np.uint8) if pixels is None else pixels
        self._queue.put(frame := Frame(pixels, *self.window(start_ms, start_ms + 2)))
        read = threading.Event()
        self.then(read.set)
        assert read.wait(30)
        return frame

    def then(self, action):
        self._queue.put(action)


def fail():
    raise OSError("No such device")


@pytest.fixture
def sensor(monkeypatch):
    monkeypatch.setattr("hw.cameras.camera.REOPEN_PAUSE_S", 0.01)
    return Sensor()


@pytest.fixture
def camera(sensor):
    with closing(Camera(sensor.open, delivery_ms=1)) as camera:
        yield camera


def test_only_a_frame_that_lies_wholly_in_the_window_is_given_and_only_once(sensor, camera):
    _, inside, _ = (sensor.deliver(start_ms) for start_ms in (9, 14, 19))
    assert camera.frame_exposed_between(*sensor.window(10, 20)) is inside
    assert camera.frame_exposed_between(*sensor.window(10, 20)) is None


def test_a_lost_frame_is_not_replaced_by_the_next_part_s(sensor, camera):
    first, third = sensor.deliver(1), sensor.deliver(21)
    found = [camera.frame_exposed_between(*sensor.window(start_ms, start_ms + 10)) for start_ms in (0, 10, 20)]
    assert [id(frame) for frame in found] == [id(first), id(None), id(third)]


def test_a_frame_is_awaited_while_it_could_still_come(sensor, camera):
    threading.Timer(0.02, sensor.deliver, [5]).start()
    assert camera.frame_exposed_between(*sensor.window(0, 600_000))


def test_repeated_stale_and_future_frames_never_stand_in(sensor, camera):
    first = sensor.deliver(10)
    sensor.deliver(20, first.pixels.copy())
    sensor.deliver(10)
    sensor.deliver(5)
    sensor.deliver(600_000)
    last = sensor.deliver(40)
    assert camera.frame_exposed_between(*sensor.window(0, 30)) is first
    assert camera.frame_exposed_between(*sensor.window(0, 30)) is None
    assert camera.frame_exposed_between(*sensor.window(30, 50)) is last


def test_frames_that_differ_in_their_first_pixel_or_are_wholly_black_are_not_repeats(sensor, camera):
    changed = sensor.deliver(0).pixels.copy()
    changed[0, 0] ^= 1
    for start_ms, pixels in (10, changed), (20, np.zeros(SHAPE, np.uint8)), (30, np.zeros(SHAPE, np.uint8)):
        sensor.deliver(start_ms, pixels)
        assert camera.frame_exposed_between(*sensor.window(start_ms, start_ms + 5))


def test_the_buffer_holds_a_whole_sequence_and_forgets_the_oldest_beyond_its_size(sensor, camera, monkeypatch):
    monkeypatch.setattr("hw.cameras.camera.BUFFER_BYTES", 6 * np.prod(SHAPE))
    for band in range(7):
        sensor.deliver(10 * band)
    found = [camera.frame_exposed_between(*sensor.window(10 * band, 10 * band + 5)) for band in range(7)]
    assert [bool(frame) for frame in found] == [False] + [True] * 6


def test_an_unplugged_camera_is_away_until_the_same_kind_is_back(sensor, camera):
    sensor.plugged_in = False
    sensor.then(fail)
    wait_until(lambda: camera.away)
    assert camera.frame_exposed_between(*sensor.window(0, 600_000)) is None
    sensor.shape, sensor.plugged_in = (48, 64, 1), True
    wait_until(lambda: sensor.opened > 2)
    assert camera.away
    sensor.shape = SHAPE
    wait_until(lambda: not camera.away)
    assert sensor.deliver(5) is camera.frame_exposed_between(*sensor.window(0, 10))
    camera.close()
    assert sensor.closed == sensor.opened


def test_a_triggered_camera_is_reopened_after_three_silent_windows_but_not_two(sensor, camera):
    def miss():
        now_ns = time.monotonic_ns()
        assert camera.frame_exposed_between(now_ns, now_ns) is None

    sensor.deliver(0)
    miss()
    miss()
    assert not camera.away
    miss()
    wait_until(lambda: sensor.opened == 2 and not camera.away)


def test_a_frozen_free_running_camera_is_away_until_its_picture_changes(sensor, monkeypatch):
    monkeypatch.setattr("hw.cameras.camera.STALL_S", 0.05)
    sensor.free_running = True
    with closing(Camera(sensor.open, delivery_ms=1)) as camera:
        frozen, times_ms = sensor.deliver(0).pixels, iter(range(1, 50_000))
        wait_until(lambda: sensor.deliver(next(times_ms), frozen) and sensor.opened > 1)
        wait_until(lambda: sensor.deliver(next(times_ms)) and not camera.away)


def test_frames_on_another_clock_are_not_blamed_on_the_cable(sensor, monkeypatch, caplog):
    monkeypatch.setattr("hw.cameras.camera.STALL_S", 0.05)
    sensor.free_running = True
    with closing(Camera(sensor.open, delivery_ms=1)):
        wait_until(lambda: sensor.deliver(600_000) and "not dated by this computer's clock" in caplog.text)


def test_a_driver_that_hangs_is_away(sensor, monkeypatch):
    monkeypatch.setattr("hw.cameras.camera.STALL_S", 0.05)
    with closing(Camera(sensor.open, delivery_ms=1)) as camera:
        release = threading.Event()
        sensor.then(lambda: None if release.wait(30) else fail())
        wait_until(lambda: camera.away)
        release.set()


def test_a_camera_that_is_missing_at_the_start_is_an_error(sensor):
    sensor.plugged_in = False
    with pytest.raises(HardwareError, match="Unplugged"):
        Camera(sensor.open, delivery_ms=1)
