"""A Jetson's CSI camera, through the system's GStreamer: PyPI's OpenCV is built without it."""

from fractions import Fraction
from typing import Any

import gi

from hw.cameras.frames import FrameFormat, dated
from hw.cameras.seam import Frame
from hw.cameras.settings import CameraSettings
from hw.errors import HardwareError

try:
    gi.require_version("Gst", "1.0")
except ValueError as error:
    raise ImportError(name="GStreamer") from error

from gi.repository import GLib, Gst

FIRST_FRAME_S = 10  # Argus takes seconds to start
BUFFERS = 4
ARGUS_SIZE = (1920, 1080)


class GstreamerCamera:
    free_running = True

    def __init__(self, settings: CameraSettings, exposure_us: int) -> None:
        self._settings, self._exposure_us = settings, exposure_us
        Gst.init([])
        try:
            self._pipeline = Gst.parse_launch_full(describe(settings, exposure_us), None, Gst.ParseFlags.FATAL_ERRORS)
        except GLib.Error as error:
            raise HardwareError(
                f"GStreamer cannot build the camera's pipeline: {error.message}. "
                "Check camera.pipeline, or install nvidia-l4t-gstreamer on a Jetson."
            ) from error
        self._sink = self._pipeline.get_by_name("frames")
        self._pipeline.use_clock(Gst.SystemClock.obtain())  # the monotonic clock
        self._pipeline.set_state(Gst.State.PLAYING)
        try:
            if not (first := self._pull(FIRST_FRAME_S)):
                raise HardwareError("The camera gives no frames. Check its cable, and restart nvargus-daemon.")
            self.shape = self._layout(first).require(settings).shape
        except HardwareError:
            self.close()
            raise

    def next_frame(self, timeout_s: float) -> Frame | None:
        if not (sample := self._pull(timeout_s)):
            return None
        buffer, layout = sample.get_buffer(), self._layout(sample)
        if buffer.pts == Gst.CLOCK_TIME_NONE or layout.shape != self.shape:
            raise HardwareError("The pipeline's frames have no times, or have changed size. Check camera.pipeline.")
        if buffer.has_flags(Gst.BufferFlags.CORRUPTED) or buffer.has_flags(Gst.BufferFlags.GAP):
            return None
        stamp_ns = self._pipeline.get_base_time() + sample.get_segment().to_running_time(Gst.Format.TIME, buffer.pts)
        pixels = layout.pixels(buffer.extract_dup(0, layout.size_bytes))
        return dated(pixels, stamp_ns, self._exposure_us, self._settings)

    def close(self) -> None:
        self._pipeline.set_state(Gst.State.NULL)

    def _pull(self, timeout_s: float) -> Any:
        sample = self._sink.emit("try-pull-sample", round(timeout_s * 1e9))
        if message := self._pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR):
            raise HardwareError(f"The camera has failed: {message.parse_error()[0].message} Check its cable.")
        if not sample and self._sink.get_property("eos"):
            raise HardwareError("The camera's stream has ended. Check its cable.")
        return sample

    def _layout(self, sample: Any) -> FrameFormat:
        caps = sample.get_caps()
        width, height = (caps.get_structure(0).get_value(side) for side in ("width", "height"))
        if self._settings.colour:
            return FrameFormat("XR24", width, height, 4 * width, True)
        return FrameFormat("GREY", width, height, -(-width // 4) * 4, False)  # GStreamer pads rows to four bytes


def describe(settings: CameraSettings, exposure_us: int) -> str:
    layout = "BGRx" if settings.colour else "GRAY8"
    width, height = settings.size or ARGUS_SIZE
    rate = Fraction(settings.frames_per_s).limit_denominator(1001)
    source = settings.pipeline or (
        f'nvarguscamerasrc sensor-id={settings.device} exposuretimerange="{{exposure_ns}} {{exposure_ns}}" '
        f'gainrange="{settings.gain:g} {settings.gain:g}" ispdigitalgainrange="1 1" aelock=true aeantibanding=0 '
        "wbmode=5 awblock=true "  # daylight, which is a fixed balance
        "tnr-mode=0 ee-mode=0 "  # temporal noise reduction would blend each frame with those before it
        f"! video/x-raw(memory:NVMM),width={width},height={height},framerate={rate.numerator}/{rate.denominator} "
        f"! nvvidconv ! video/x-raw,format={layout}"
    )
    source = source.replace("{exposure_us}", str(exposure_us)).replace("{exposure_ns}", str(exposure_us * 1000))
    sink = f"appsink name=frames sync=false drop=true max-buffers={BUFFERS} enable-last-sample=false"
    return f"{source} ! videoconvert ! video/x-raw,format={layout} ! {sink}"
