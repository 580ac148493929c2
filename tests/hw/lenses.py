"""Every camera driver, looking at something red. A stand-in has the habits of the library that it replaces."""

import errno
import json
import os
import sys
import time
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

from hw.cameras.drivers import open_driver
from hw.cameras.settings import CameraSettings
from hw.sim.camera import SimulatedCamera
from hw.sim.server import LineProduct, LineServer
from tests.hw.genicam import FakeGenicam
from tests.hw.virtual import STILL_LINE, VIRTUAL_DEVICES

WIDTH, HEIGHT, EXPOSURE_US = 320, 180, 2000
RED, GREY_10_BITS = (220, 30, 30), 700


class Lens:
    driver, keys = "", ()

    def __init__(self, monkeypatch, stack, folder):
        self._monkeypatch, self._stack, self._folder = monkeypatch, stack, folder
        self.set_up()

    def set_up(self):
        pass

    def open(self, exposure_us=EXPOSURE_US, **keys):
        settings = CameraSettings(**{"driver": self.driver, "size": [WIDTH, HEIGHT], **dict(self.keys), **keys})
        return self._stack.enter_context(closing(open_driver(settings, exposure_us)))

    def expose(self):
        """Cause a frame, if none comes by itself."""


class FakePicamera2(Lens):
    """Controls are late, rows are padded, a Pi 5 gives raw frames in the top of 16 bits, and a tuning is read once."""

    driver = "picamera2"
    LATE_FRAMES, STRIDE = 3, 1024
    S_CURVE = (0, 0, 1024, 5040, 4096, 15312, 8192, 25744, 16384, 40642, 32768, 54876, 49152, 61183, 65535, 65535)

    def set_up(self):
        names = ("AeEnable", "AwbEnable", "ColourGains", "ExposureTime", "AnalogueGain", "NoiseReductionMode")
        self.camera_controls = dict.fromkeys((*names, "Sharpness")) | {"FrameDurationLimits": (16_600, 10**6, None)}
        self.sensor_resolution, self.pi_5, self.stamps, self.is_open = (WIDTH, HEIGHT), False, [], False
        module = ModuleType("picamera2")
        vars(module).update(
            Picamera2=partial(self._acquire),
            MappedArray=lambda request, stream, reshape, write: nullcontext(SimpleNamespace(array=self._buffer)),
            Platform=SimpleNamespace(PISP="pisp"),
            get_platform=lambda: "pisp" if self.pi_5 else "vc4",
        )
        module.Picamera2.global_camera_info = self._start_libcamera
        algorithms = [{"rpi.alsc": {"n_iter": 100}}, {"rpi.contrast": {"ce_enable": 1, "gamma_curve": self.S_CURVE}}]
        for processor in "vc4", "pisp":
            (folder := self._folder / "rpi" / processor).mkdir(parents=True)
            (folder / "imx296.json").write_text(json.dumps({"version": 2.0, "algorithms": algorithms}))
        self.tuning = None
        self._monkeypatch.setattr("hw.cameras.tuning.INSTALLED", [self._folder])
        self._monkeypatch.setenv("LIBCAMERA_IPA_CONFIG_PATH", str(self._folder))
        self._monkeypatch.setitem(sys.modules, "picamera2", module)
        self._monkeypatch.setenv("LIBCAMERA_RPI_CONFIG_FILE", "")
        self._stack.callback(sys.modules.pop, "hw.cameras.picamera2", None)

    def open(self, exposure_us=EXPOSURE_US, **keys):
        self.sensor_format = "SBGGR10_CSI2P" if keys.get("colour", True) else "R10_CSI2P"
        return super().open(exposure_us, **keys)

    def expose(self, **metadata):
        self.stamps.append(time.monotonic_ns())
        metadata = self.controls | {"SensorTimestamp": self.stamps[-1]} | metadata
        self.post_callback(SimpleNamespace(get_metadata=lambda: metadata))

    def show_grey(self, light):
        """A share of full scale, as the image processor gives it."""
        curve = np.reshape(self.tuning["rpi.contrast"]["gamma_curve"], (-1, 2)).T
        self._buffer[:] = round(np.interp(light * 65535, *curve) / 257)

    def _start_libcamera(self):
        path = Path(os.environ["LIBCAMERA_IPA_CONFIG_PATH"], "rpi", "pisp" if self.pi_5 else "vc4", "imx296.json")
        algorithms = json.loads(path.read_text())["algorithms"]
        self.tuning = self.tuning or {name: own for each in algorithms for name, own in each.items()}
        return [{"Model": "imx296"}]

    def _acquire(self, number):
        assert number == 0, "picamera2 leaks a pipe each time that it is asked for an absent camera"
        if self.is_open:
            raise RuntimeError("Camera __init__ sequence did not complete.")
        self.is_open = True
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.is_open = False

    def create_video_configuration(self, buffer_count, queue, **streams):
        return streams

    def configure(self, streams):
        rows = np.zeros((HEIGHT, self.STRIDE), np.uint8)
        if raw := streams.get("raw"):
            if self.pi_5:
                raw["format"] = "MONO_PISP_COMP1" if "CSI2P" in raw["format"] else "R16"
            rows.view(np.uint16)[:, :WIDTH] = GREY_10_BITS << 6 * self.pi_5
        else:
            rows[:, : 3 * WIDTH] = np.tile({"BGR888": RED, "RGB888": RED[::-1]}[streams["main"]["format"]], WIDTH)
        self._buffer = rows.ravel()
        self._granted = {name: own | {"size": (WIDTH, HEIGHT), "stride": self.STRIDE} for name, own in streams.items()}

    def camera_configuration(self):
        return self._granted

    def set_controls(self, controls):
        self.controls = controls

    def start(self):
        for _ in range(self.LATE_FRAMES):
            self.expose(ExposureTime=20_000)
        self.expose()


class FakeV4l2(Lens):
    """A USB camera. Its device is a plain file, which can be mapped as the real one's buffers are."""

    driver = "v4l2"
    STRIDE, BUFFER_BYTES = 2 * WIDTH + 64, 2**17

    def set_up(self):
        self.v4l2 = v4l2 = pytest.importorskip("videodev2")
        self.formats, self.most_frames_per_s, self.unplugged = ["MJPG", "YUYV"], 30, False
        self.kernel_driver, self.grey = b"uvcvideo", GREY_10_BITS
        self.controls = {  # name, least, most, default, value
            v4l2.V4L2_CID_AUTO_WHITE_BALANCE: ["White Balance, Automatic", 0, 1, 1, 1],
            v4l2.V4L2_CID_GAIN: ["Gain", 0, 100, 10, 77],
            v4l2.V4L2_CID_EXPOSURE_AUTO: ["Exposure, Auto", 0, 3, 3, 3],
            v4l2.V4L2_CID_EXPOSURE_ABSOLUTE: ["Exposure (Absolute)", 1, 100, 50, 50],
        }
        self._device, self._done = self._folder / "video0", []
        self._device.touch()
        self.keys = {"device": str(self._device)}
        names = {value: name for name, value in vars(v4l2).items() if name.startswith("VIDIOC_")}
        self._monkeypatch.setattr("fcntl.ioctl", lambda device, code, data: self._ioctl(names[code][7:], data))

    def expose(self, flags=None, missing_bytes=0, stamp_ns=None):
        flags = self.v4l2.V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC if flags is None else flags
        self._done.append(((stamp_ns or time.monotonic_ns()) // 1000, flags, self.STRIDE * HEIGHT - missing_bytes))

    def _ioctl(self, name, data):
        v4l2 = self.v4l2
        if self.unplugged:
            raise OSError(errno.ENODEV, "No such device")
        match name:
            case "QUERYCAP":
                data.driver[: len(self.kernel_driver)] = self.kernel_driver
            case "ENUM_FMT" if data.index < len(self.formats):
                data.pixelformat = v4l2.v4l2_fourcc(*self.formats[data.index])
            case "G_FMT":
                data.fmt.pix.pixelformat = v4l2.v4l2_fourcc(*self.formats[0])
            case "S_FMT":
                data.fmt.pix.width, data.fmt.pix.height, data.fmt.pix.bytesperline = WIDTH, HEIGHT, self.STRIDE
                red = [91, 100, 91, 211]
                pair = (
                    red if data.fmt.pix.pixelformat == v4l2.V4L2_PIX_FMT_YUYV else [*divmod(self.grey, 256)][::-1] * 2
                )
                self._device.write_bytes(bytes(pair) * (self.BUFFER_BYTES // 4))
            case "S_PARM":
                period = data.parm.capture.timeperframe
                period.denominator = min(period.denominator, period.numerator * self.most_frames_per_s)
            case "QUERY_EXT_CTRL" if later := [n for n in self.controls if n > data.id & 0xFFFFFFF]:
                data.id = min(later)
                label, data.minimum, data.maximum, data.default_value, _ = self.controls[data.id]
                data.name = label.encode()
            case "S_EXT_CTRLS":
                self.controls[data.controls[0].id][-1] = data.controls[0].value
            case "QUERYBUF":
                data.length = self.BUFFER_BYTES
            case "DQBUF":
                if not self._done:
                    raise BlockingIOError
                stamp_us, data.flags, data.bytesused = self._done.pop(0)
                data.timestamp.tv_sec, data.timestamp.tv_usec = divmod(stamp_us, 10**6)
            case "ENUM_FMT" | "QUERY_EXT_CTRL":
                raise OSError(errno.EINVAL, "Invalid argument")


class Simulated(Lens):
    def open(self, colour=True):
        np.save(
            empty := self._folder / "empty.npy",
            np.full((HEIGHT, WIDTH, 3 if colour else 1), RED[: 1 + 2 * colour], np.uint8),
        )
        load = LineProduct(SimpleNamespace(empty=empty), 10, 20, ())
        self._server = self._stack.enter_context(closing(LineServer(STILL_LINE, {}, {}, lambda name: load)))
        return self._stack.enter_context(closing(SimulatedCamera(self._server.port, None, EXPOSURE_US)))

    def expose(self):
        with self._server.hands_on() as line:
            line.advance(time.monotonic_ns())
            line.set_output("trigger", True)
            line.set_output("trigger", False)
        time.sleep(EXPOSURE_US / 1e6)


class Vivid(Lens):
    """The kernel's own test camera, which has no exposure control. Its pattern 7 is plain red."""

    driver = "v4l2"
    keys = (("exposure_control", "none"), ("controls", {"test_pattern": 7}))


class VideoSource(Lens):
    driver = "gstreamer"
    keys = (("pipeline", f"videotestsrc is-live=true pattern=red ! video/x-raw,width={WIDTH},height={HEIGHT}"),)


class FakeAravis(Lens):
    """Real Aravis and its own fake camera, which is given a scene and the features of a current camera."""

    driver = "genicam"
    keys = (("device", "Fake_1"),)

    def set_up(self):
        self.camera = FakeGenicam(self._monkeypatch, self._folder, RED)


class VirtualPipeline(Lens):
    """Real picamera2 and libcamera. scripts/platforms/virtual_camera.py supplies what that pipeline lacks."""

    driver = "picamera2"

    def set_up(self):
        __import__("virtual_camera")


LENSES = [Vivid, VideoSource, VirtualPipeline] if VIRTUAL_DEVICES else [FakePicamera2, FakeV4l2, Simulated]
LENSES.append(FakeAravis)
