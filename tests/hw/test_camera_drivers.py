"""One contract for every camera driver, and then each driver's own pitfalls."""

import json
import os
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from hw.calibration import Calibration, Optics
from hw.cameras.drivers import open_driver
from hw.cameras.frames import BAYER, FrameFormat, dated
from hw.cameras.settings import CameraSettings
from hw.errors import HardwareError
from tests.hw import lenses
from tests.hw.lenses import EXPOSURE_US, GREY_10_BITS, HEIGHT, LENSES, WIDTH, FakePicamera2, FakeV4l2
from tests.hw.virtual import on_those_present
from tests.waiting import wait_until


def on(*chosen):
    return on_those_present("lens", chosen, LENSES)


pytestmark = pytest.mark.filterwarnings("ignore:setDaemon:DeprecationWarning")  # picamera2 calls it

REAL_DRIVERS = [each for each in LENSES if each.driver]


@pytest.fixture(params=LENSES)
def lens(request, monkeypatch, tmp_path):
    with ExitStack() as stack:
        yield request.param(monkeypatch, stack, tmp_path)


def take(lens, driver):
    lens.expose()
    return wait_until(lambda: driver.next_frame(0.1))


def test_frames_are_red_green_blue_in_the_shape_that_was_promised(lens):
    driver = lens.open()
    pixels = take(lens, driver).pixels
    assert pixels.shape == driver.shape == (HEIGHT, WIDTH, 3)
    red, green, blue = np.median(pixels, axis=(0, 1)) * 255 / np.iinfo(pixels.dtype).max
    assert red > 180 > 70 > max(green, blue)


@on(*(each for each in LENSES if each is not lenses.VirtualPipeline))  # which has no raw stream
def test_monochrome_frames_have_one_band(lens):
    driver = lens.open(colour=False)
    pixels = take(lens, driver).pixels
    assert pixels.shape == driver.shape == (HEIGHT, WIDTH, 1)
    assert 0.1 < np.median(pixels) / np.iinfo(pixels.dtype).max < 0.9


def test_frames_are_dated_by_the_monotonic_clock_in_rising_order(lens):
    opened_ns = time.monotonic_ns()
    driver = lens.open()
    frames = [take(lens, driver) for _ in range(5)]
    assert all(earlier.start_ns < later.start_ns for earlier, later in pairwise(frames))
    for frame in frames:
        assert opened_ns - 10**9 < frame.start_ns <= frame.end_ns - EXPOSURE_US * 1000
        assert frame.end_ns <= time.monotonic_ns()


def test_pixels_are_the_callers_own_and_more_can_be_held_than_the_driver_has_buffers(lens):
    driver = lens.open()
    frames = [take(lens, driver) for _ in range(20)]
    for frame in frames:
        assert frame.pixels.any()
        frame.pixels[:] = 0


def test_a_camera_that_was_not_read_closes_and_opens_again(lens):
    driver = lens.open()
    for _ in range(20):
        lens.expose()
    driver.close()
    assert take(lens, lens.open()).pixels.any()


@on(*REAL_DRIVERS)
def test_a_size_that_the_camera_would_quietly_change_is_refused(lens):
    with pytest.raises(HardwareError, match=r"no frames of camera\.size = \[322, 182\]"):
        lens.open(size=[322, 182])


@on(*REAL_DRIVERS)
def test_a_missing_camera_is_explained(lens, tmp_path):
    absent = {"device": str(tmp_path / "absent")} if lens.driver == "v4l2" else {"device": 7}
    with pytest.raises(HardwareError, match=r"cannot be opened|nvarguscamerasrc"):
        lens.open(**absent, pipeline=None)


@on(FakePicamera2)
def test_picamera2_leaves_nothing_automatic(lens):
    lens.open(gain=2.5, white_balance=[2.0, 1.5], frames_per_s=50)
    assert lens.controls == {
        "AeEnable": False, "ExposureTime": EXPOSURE_US, "AnalogueGain": 2.5, "FrameDurationLimits": (20_000, 20_000),
        "AwbEnable": False, "ColourGains": (2.0, 1.5), "NoiseReductionMode": 0, "Sharpness": 0,
    }  # fmt: skip
    assert (lens.tuning["rpi.contrast"]["ce_enable"], lens.tuning["rpi.alsc"]["n_iter"]) == (0, 0)


@on(FakePicamera2)
@pytest.mark.parametrize("pi_5", [False, True])
def test_a_grey_in_a_pi_s_colour_frames_corrects_to_one_level_in_any_light(lens, pi_5):
    lens.pi_5 = pi_5
    driver = lens.open()

    def frame(light):
        lens.show_grey(light)
        return take(lens, driver).pixels

    def corrected(light):
        calibration = Calibration.from_references([frame(0)], [frame(light)], None)
        return int(Optics(calibration, driver.shape, None, None).correct(frame(0.2 * light))[0, 0, 0])

    assert np.ptp([corrected(0.8 * share) for share in (1, 0.7, 0.5)]) <= 1


@on(FakePicamera2)
def test_picamera2_frames_from_before_the_controls_took_effect_are_dropped(lens):
    driver = lens.open()
    lens.expose(AnalogueGain=4.0)
    lens.expose(ExposureTime=30_000)
    assert driver.next_frame(0) is None


@on(FakePicamera2)
def test_picamera2_stamps_the_start_of_readout(lens):
    frame = take(lens, lens.open(readout_ms=0))
    assert (frame.start_ns, frame.end_ns) == (lens.stamps[-1] - EXPOSURE_US * 1000, lens.stamps[-1])


@on(FakePicamera2)
@pytest.mark.parametrize("pi_5", [False, True])
def test_raw_frames_lose_their_padding_and_have_one_full_scale_on_every_pi(lens, pi_5):
    lens.pi_5 = pi_5
    assert np.all(take(lens, lens.open(colour=False)).pixels == GREY_10_BITS << 6)


@on(FakePicamera2)
def test_a_triggered_pi_camera_may_idle_for_days(lens):
    lens.pi_5 = True
    assert not lens.open(triggered=True).free_running
    told = json.loads(Path(os.environ["LIBCAMERA_RPI_CONFIG_FILE"]).read_text())
    assert told["target"] == "pisp"
    assert 7 * 86_400_000 < told["pipeline_handler"]["camera_timeout_value_ms"] < 2**31


@on(FakePicamera2)
def test_a_bad_frame_fails_the_reader_and_not_the_thread_of_picamera2(lens):
    driver = lens.open()
    lens.expose(SensorTimestamp=None)
    with pytest.raises(HardwareError, match="could not be read"):
        driver.next_frame(0)


@on(FakePicamera2)
def test_a_pi_camera_that_cannot_do_as_asked_is_refused_and_released(lens):
    with pytest.raises(HardwareError, match="at most 60 frames/s"):
        lens.open(frames_per_s=120)
    with pytest.raises(HardwareError, match="longer than a frame"):
        lens.open(exposure_us=40_000)
    del lens.camera_controls["ColourGains"]
    with pytest.raises(HardwareError, match="cannot fix its ColourGains"):
        lens.open()
    assert not lens.is_open


@on(FakeV4l2)
def test_v4l2_leaves_nothing_automatic_or_as_another_program_set_it(lens):
    lens.open()
    assert [control[-1] for control in lens.controls.values()] == [0, 10, 1, EXPOSURE_US // 100]
    lens.open(controls={"gain": 33})
    assert lens.controls[lens.v4l2.V4L2_CID_GAIN][-1] == 33


@on(FakeV4l2)
def test_a_usb_camera_whose_defaults_are_out_of_range_opens_and_is_always_set_alike(lens):
    brightness, gain = lens.v4l2.V4L2_CID_BRIGHTNESS, lens.v4l2.V4L2_CID_GAIN
    lens.controls |= {brightness: ["Brightness", 0, 255, -8193, 7], gain: ["Gain", 0, 255, 57343, 99]}
    lens.open()
    assert (lens.controls[brightness][-1], lens.controls[gain][-1]) == (128, 0)


@pytest.fixture
def jetson(lens, monkeypatch, tmp_path):
    """A CSI camera there. Its stamps are 29 s ahead of the raw clock, and its samples at the top of 16 bits."""
    lens.kernel_driver, lens.formats, lens.grey = b"tegra-video", ["Y10 "], GREY_10_BITS << 6
    lens.controls |= {0x9A2064: ["Bypass Mode", 0, 1, 0, 1], 0x9A2065: ["Override Enable", 0, 1, 0, 0]}
    monkeypatch.setattr("hw.cameras.clocks.TEGRA_OFFSET", tmp_path / "offset_ns")
    monkeypatch.setattr("time.clock_gettime_ns", lambda clock: time.monotonic_ns() - 3 * 10**9)
    return lens


@on(FakeV4l2)
def test_a_jetson_s_csi_frames_are_dated_through_the_kernel_s_offset(jetson, tmp_path):
    (tmp_path / "offset_ns").write_text(f"{29 * 10**9}\n")
    driver, readout_ns = jetson.open(colour=False, triggered=True), time.monotonic_ns() - 10**9
    jetson.expose(stamp_ns=readout_ns + 26 * 10**9)
    frame = driver.next_frame(0)
    assert frame.start_ns == pytest.approx(readout_ns - EXPOSURE_US * 1000, abs=100_000)
    assert np.all(frame.pixels == GREY_10_BITS << 6)
    assert [jetson.controls[number][-1] for number in (0x9A2064, 0x9A2065)] == [0, 1]


def arrive(lens, driver, stamp_ns):
    """A frame, and the times between which it arrived."""
    before_ns = time.monotonic_ns()
    assert driver.next_frame(0) is None
    lens.expose(stamp_ns=stamp_ns)
    return before_ns, driver.next_frame(0), time.monotonic_ns()


@on(FakeV4l2)
def test_a_jetson_whose_kernel_gives_no_offset_has_its_frames_dated_by_arrival(jetson):
    driver = jetson.open(colour=False, triggered=True)
    before_ns, frame, after_ns = arrive(jetson, driver, time.monotonic_ns() + 26 * 10**9)
    assert before_ns <= frame.start_ns + EXPOSURE_US * 1000 <= frame.end_ns <= after_ns


@on(FakeV4l2)
def test_a_triggered_usb_frame_that_was_stamped_as_the_last_one_ended_is_dated_by_arrival(lens):
    driver = lens.open(triggered=True, readout_ms=0)
    idle_from_ns = arrive(lens, driver, None)[0] + 4_000_000  # soon after that frame, however busy this machine is
    time.sleep(0.02)
    before_ns, frame, after_ns = arrive(lens, driver, idle_from_ns)
    assert before_ns <= frame.start_ns + EXPOSURE_US * 1000 <= frame.end_ns <= after_ns
    time.sleep(0.02)
    lens.expose(stamp_ns=(honest_ns := time.monotonic_ns() // 1000 * 1000))
    assert driver.next_frame(0).end_ns == honest_ns


@on(FakeV4l2)
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"controls": {"gian": 1}}, "no control named 'gian'. It has: white_balance_automatic, gain"),
        ({"controls": {"gain": 101}}, "gain runs from 0 to 100"),
        ({"exposure_us": 20_000}, "exposure_absolute runs from 1 to 100"),
        ({"frames_per_s": 60}, "gives 30 uncompressed frames/s"),
    ],
)
def test_v4l2_settings_that_the_kernel_would_quietly_change_are_refused(lens, keys, cause):
    with pytest.raises(HardwareError, match=cause):
        lens.open(**keys)


@on(FakeV4l2)
def test_a_usb_camera_with_only_compressed_frames_or_no_exposure_control_is_refused(lens):
    del lens.controls[lens.v4l2.V4L2_CID_EXPOSURE_ABSOLUTE]
    with pytest.raises(HardwareError, match="no standard exposure control"):
        lens.open()
    lens.formats = ["MJPG"]
    with pytest.raises(HardwareError, match="gives MJPG frames"):
        lens.open()


@on(FakeV4l2)
def test_v4l2_takes_the_deepest_monochrome(lens):
    lens.formats = ["YUYV", "GREY", "Y10 "]
    assert np.all(take(lens, lens.open(colour=False)).pixels == GREY_10_BITS << 6)


@on(FakeV4l2)
def test_damaged_and_short_usb_frames_are_dropped(lens):
    driver = lens.open()
    lens.expose(flags=lens.v4l2.V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC | lens.v4l2.V4L2_BUF_FLAG_ERROR)
    lens.expose(missing_bytes=1000)
    assert [driver.next_frame(0) for _ in range(3)] == [None] * 3


@on(FakeV4l2)
def test_an_unplugged_camera_and_one_on_another_clock_are_errors(lens):
    driver = lens.open()
    lens.expose(flags=0)
    with pytest.raises(HardwareError, match="monotonic"):
        driver.next_frame(0)
    lens.unplugged = True
    with pytest.raises(HardwareError, match="No such device"):
        driver.next_frame(0)


@on(lenses.VideoSource)
def test_a_gstreamer_stream_that_ends_is_an_error(lens):
    driver = lens.open(pipeline="videotestsrc is-live=true num-buffers=3", size=None)
    with pytest.raises(HardwareError, match="has ended"):
        wait_until(lambda: driver.next_frame(0.1) and False)


@on(lenses.VideoSource)
def test_gstreamer_rows_lose_their_padding(lens):
    source = "videotestsrc is-live=true pattern=white ! video/x-raw,format=GRAY8,width=34,height=16"
    assert take(lens, lens.open(pipeline=source, size=[34, 16], colour=False)).pixels.min() > 200


@pytest.mark.parametrize(
    ("code", "conversion"),
    [
        ("BGR3", cv2.COLOR_RGB2BGR),
        ("XR24", cv2.COLOR_RGB2BGRA),
        ("YUYV", cv2.COLOR_RGB2YUV_YUY2),
        ("UYVY", cv2.COLOR_RGB2YUV_UYVY),
    ],
)
def test_padded_colour_layouts_give_the_same_picture(code, conversion):
    picture = np.random.default_rng(0).integers(40, 200, (4, 3, 3), np.uint8).repeat(2, axis=1)
    rows = np.pad(cv2.cvtColor(picture, conversion).reshape(4, -1), ((0, 0), (0, 8)))
    assert np.abs(FrameFormat(code, 6, 4, rows.shape[1], True).pixels(rows.ravel()) - picture.astype(int)).max() <= 3


@pytest.mark.parametrize("code", BAYER)
def test_every_bayer_layout_gives_the_colour_that_the_sensor_saw(code):
    pattern, bits = BAYER[code]
    levels = {"R": 200, "G": 100, "B": 40}
    cell = np.array([levels[colour] << bits - 8 for colour in pattern], np.uint8 if bits == 8 else np.uint16)
    rows = np.pad(np.tile(cell.reshape(2, 2), (3, 4)).view(np.uint8), ((0, 0), (0, 4)))
    pixels = FrameFormat(code, 8, 6, rows.shape[1], True).pixels(rows.ravel())
    assert np.all(pixels == np.array([200, 100, 40]) << (0 if bits == 8 else 8))


def test_a_gain_or_exposure_that_argus_would_ignore_is_refused():
    with pytest.raises(ValidationError, match="ignores a gain over 16"):
        CameraSettings(driver="gstreamer", gain=17)
    for exposure_us in 33, 360_000:
        with pytest.raises(HardwareError, match="left automatic"):
            open_driver(CameraSettings(driver="gstreamer", frames_per_s=2), exposure_us)
    assert not CameraSettings(driver="gstreamer", pipeline="videotestsrc").exposure_problem(33)


@given(
    driver=st.sampled_from(["picamera2", "v4l2", "gstreamer", "genicam"]),
    exposure_us=st.integers(50, 20_000),
    late=st.floats(0, 1),
    at_start=st.booleans(),
    triggered=st.booleans(),
)
def test_the_least_window_holds_a_frame_and_its_dates_hold_its_exposure(driver, exposure_us, late, at_start, triggered):
    at_start, triggered = at_start and driver in ("v4l2", "genicam"), triggered and driver != "gstreamer"
    settings = CameraSettings(driver=driver, triggered=triggered)
    start_ns = time.monotonic_ns() - 10**9
    first_row_ns = start_ns + exposure_us * 1000
    stamp_ns = start_ns if at_start and late == 0 else first_row_ns + int(late * settings.lag_ms * 1e6)
    frame = dated(np.zeros((1, 1, 1)), stamp_ns, exposure_us, settings, at_start)
    least_ns = settings.least_window_ms(exposure_us) * 1e6 + 2
    assert frame.end_ns >= first_row_ns + int(settings.rows_ms * 1e6)
    if triggered:  # its window opens with the trigger
        assert start_ns <= frame.start_ns <= frame.end_ns <= start_ns + least_ns
    else:
        assert frame.start_ns <= start_ns
        assert frame.end_ns - frame.start_ns + settings.frame_ms * 1e6 <= least_ns


@pytest.mark.parametrize("keys", [{"driver": "v4l2", "gain": 2}, {"driver": "gstreamer", "triggered": True}])
def test_a_setting_that_the_driver_would_ignore_is_refused(keys):
    with pytest.raises(ValidationError, match="has no effect"):
        CameraSettings(**keys)
