"""A Raspberry Pi's CSI camera, with nothing left automatic."""

import json
import math
import os
import queue
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import picamera2

from hw.cameras.frames import FrameFormat, dated
from hw.cameras.seam import Frame
from hw.cameras.settings import CameraSettings
from hw.cameras.tuning import write_fixed_tunings
from hw.errors import HardwareError

BUFFERS = 8
FIRST_FRAME_S = 5
IDLE_TIMEOUT_MS = 2_000_000_000  # libcamera's cannot be turned off, and would end a triggered camera's wait
TOLERANCE, ROW_US = 0.05, 40  # a sensor rounds its gain to a step, and its exposure to whole rows
SMALL_PICTURE = (320, 240)  # libcamera makes a processed picture even when only the raw one is wanted
CODES = {  # libcamera names packed colours from the last byte to the first
    "BGR888": "RGB3", "RGB888": "BGR3", "XRGB8888": "XR24",
    "R8": "GREY", "R10": "Y10 ", "R12": "Y12 ", "R14": "Y14 ", "R16": "Y16 ",
}  # fmt: skip


class PiCamera:
    """Frames are copied out as they complete. So no buffer is ever held, and no capture is left to block `stop`."""

    def __init__(self, settings: CameraSettings, exposure_us: int) -> None:
        self.free_running = not settings.triggered
        self._settings, self._exposure_us = settings, exposure_us
        self._stream = "main" if settings.colour else "raw"
        self._arrived: queue.Queue[Frame | Exception] = queue.Queue(BUFFERS)
        self._trouble = "It gives no frames. Check its cable, and whether it waits for a trigger."
        with ExitStack() as stack:
            try:
                self._start(stack)
            except (RuntimeError, IndexError, OSError) as error:
                raise HardwareError(
                    f"Camera {settings.device} cannot be opened: {error.__cause__ or error}. "
                    "Check that `rpicam-hello --list-cameras` shows it, and that no other program uses it."
                ) from error
            if self.free_running and not self.next_frame(FIRST_FRAME_S):
                raise HardwareError(f"Camera {settings.device} is not ready. {self._trouble}")
            self._stack = stack.pop_all()

    def next_frame(self, timeout_s: float) -> Frame | None:
        try:
            arrival = self._arrived.get(timeout=timeout_s)
        except queue.Empty:
            return None
        if isinstance(arrival, Exception):
            raise HardwareError(f"A frame could not be read: {arrival!r}. Check the camera's cable.") from arrival
        return arrival

    def close(self) -> None:
        self._stack.close()

    def _start(self, stack: ExitStack) -> None:
        settings = self._settings
        _configure_libcamera(Path(stack.enter_context(TemporaryDirectory())), settings.triggered)
        if int(settings.device) >= len(picamera2.Picamera2.global_camera_info()):
            raise RuntimeError("there is no such camera")  # picamera2 would say so too, and leak a pipe each time
        camera = stack.enter_context(picamera2.Picamera2(settings.device))
        size = tuple(settings.size or camera.sensor_resolution)
        streams = {"main": {"format": "BGR888", "size": size}}
        if not settings.colour:
            unpacked = str(camera.sensor_format).split("_")[0]  # a Pi 5 compresses packed formats, with loss
            streams = {"main": {"size": SMALL_PICTURE}, "raw": {"format": unpacked, "size": size}}
        camera.configure(camera.create_video_configuration(**streams, buffer_count=BUFFERS, queue=False))
        granted = camera.camera_configuration()[self._stream]
        code = CODES.get(granted["format"], granted["format"])
        width, height = granted["size"]
        self._layout = FrameFormat(code, width, height, granted["stride"], settings.colour).require(settings)
        self.shape = self._layout.shape
        camera.set_controls(fixed_controls(settings, self._exposure_us, camera.camera_controls))
        camera.post_callback = self._copy_out
        camera.start()

    def _copy_out(self, request: Any) -> None:
        arrival: Frame | Exception | None
        try:
            arrival = self._frame(request)
        except Exception as error:  # it would end picamera2's own thread, and closing would then hang
            arrival = error
        if arrival and not self._arrived.full():
            self._arrived.put(arrival)

    def _frame(self, request: Any) -> Frame | None:
        """Controls take effect some frames late, so each frame must show that it had them."""
        metadata = request.get_metadata()
        exposure_us, gain = metadata["ExposureTime"], metadata["AnalogueGain"]
        if not (
            math.isclose(exposure_us, self._exposure_us, rel_tol=TOLERANCE, abs_tol=ROW_US)
            and math.isclose(gain, self._settings.gain, rel_tol=TOLERANCE)
        ):
            self._trouble = f"It exposes for {exposure_us} µs at gain {gain:.3g}. Set exposure_us and gain to suit it."
            return None
        with picamera2.MappedArray(request, self._stream, reshape=False, write=False) as mapped:
            pixels = self._layout.pixels(mapped.array)
        # A trigger pulse, not the sensor's rounded setting, decides a triggered exposure.
        exposure_us = exposure_us if self.free_running else self._exposure_us
        return dated(pixels, metadata["SensorTimestamp"], exposure_us, self._settings)


def list_pi_cameras(settings: CameraSettings) -> list[str]:
    with TemporaryDirectory() as folder:
        _configure_libcamera(Path(folder), settings.triggered)
        return [camera["Model"] for camera in picamera2.Picamera2.global_camera_info()]


def fixed_controls(settings: CameraSettings, exposure_us: int, limits: dict[str, Any]) -> dict[str, Any]:
    frame_us = round(settings.frame_ms * 1000)
    controls: dict[str, Any] = {
        "AeEnable": False,
        "ExposureTime": exposure_us,
        "AnalogueGain": float(settings.gain),
        "FrameDurationLimits": (frame_us, frame_us),
        "NoiseReductionMode": 0,  # off: a Pi 5 would blend each frame with those before it
    }
    if settings.colour:
        controls |= {"AwbEnable": False, "ColourGains": tuple(settings.white_balance), "Sharpness": 0.0}
    if missing := [name for name in controls if name not in limits]:
        raise HardwareError(
            f"The camera cannot fix its {', '.join(missing)}. "
            'Set camera.colour = false for a monochrome sensor, or camera.driver = "v4l2" for a USB camera.'
        )
    if frame_us * (1 + TOLERANCE) < (shortest_us := limits["FrameDurationLimits"][0]):
        raise HardwareError(f"The camera gives at most {1e6 / shortest_us:.0f} frames/s. Lower camera.frames_per_s.")
    return controls


def _configure_libcamera(folder: Path, triggered: bool) -> None:
    """libcamera reads these as it starts, which even listing the cameras makes it do."""
    pi_5 = picamera2.get_platform() == picamera2.Platform.PISP
    write_fixed_tunings("pisp" if pi_5 else "vc4", folder)
    os.environ["LIBCAMERA_IPA_CONFIG_PATH"] = str(folder)
    if triggered:
        timeout = {"camera_timeout_value_ms": IDLE_TIMEOUT_MS}
        pipeline = {"version": 1.0, "target": "pisp" if pi_5 else "bcm2835", "pipeline_handler": timeout}
        (path := folder / "pipeline.yaml").write_text(json.dumps(pipeline))
        os.environ["LIBCAMERA_RPI_CONFIG_FILE"] = str(path)
