"""Industrial USB3 Vision and GigE Vision cameras, which include most that see UV."""

import time
from collections import deque
from contextlib import suppress
from typing import Any

from hw.cameras.aravis import Aravis, GLib, open_camera
from hw.cameras.clocks import CameraClock, wall_offset_ns
from hw.cameras.frames import dated
from hw.cameras.genicam_features import fix_features
from hw.cameras.seam import Frame
from hw.cameras.settings import CameraSettings
from hw.errors import HardwareError

BUFFERS = 8
PRESENCE_EVERY_S = 1  # a triggered camera that is unplugged is as silent as one that is idle


class GenicamCamera:
    def __init__(self, settings: CameraSettings, exposure_us: int) -> None:
        self.free_running = not settings.triggered
        self._settings = settings
        self._camera: Any = None
        self._stream: Any = None
        self._clock = CameraClock()
        self._wall_offsets_ns = deque([wall_offset_ns()], BUFFERS + 2)  # since before any waiting frame came
        self._heard_s = time.monotonic()
        try:
            self._start(exposure_us)
        except GLib.Error as error:
            self.close()
            raise HardwareError(
                f"Camera {settings.device} cannot be opened: {error.message}. Check its cable, that "
                "`pillsight-station doctor` lists it, and that no other program uses it."
            ) from None  # its traceback would keep the camera open
        except HardwareError:
            self.close()
            raise

    def next_frame(self, timeout_s: float) -> Frame | None:
        buffer = self._stream.timeout_pop_buffer(round(timeout_s * 1e6))
        self._wall_offsets_ns.append(wall_offset_ns())
        if buffer is None:
            self._require_presence()
            return None
        try:
            return self._frame(buffer)
        finally:
            self._stream.push_buffer(buffer)

    def close(self) -> None:
        """Aravis lets go of a camera when the last reference to it goes."""
        if self._stream is not None:
            with suppress(GLib.Error):
                self._camera.stop_acquisition()
        self._stream = None
        self._camera = None

    def _start(self, exposure_us: int) -> None:
        self._camera = open_camera(self._settings.device)
        with suppress(GLib.Error):  # a killed station leaves it running, with its features locked
            self._camera.stop_acquisition()
        self._layout, self._exposure_us = fix_features(self._camera, self._settings, exposure_us)
        self.shape, self._pixel_format = self._layout.shape, self._camera.get_pixel_format()
        self._stream = self._camera.create_stream(None, None)
        for _ in range(BUFFERS):
            self._stream.push_buffer(Aravis.Buffer.new_allocate(self._camera.get_payload()))
        self._camera.start_acquisition()

    def _frame(self, buffer: Any) -> Frame | None:
        if buffer.get_status() != Aravis.BufferStatus.SUCCESS:
            return None  # the rest of the buffer still shows an earlier part
        self._heard_s, layout, content = time.monotonic(), self._layout, buffer.get_data()
        form = buffer.get_image_width(), buffer.get_image_height(), buffer.get_image_pixel_format()
        if form != (layout.width, layout.height, self._pixel_format):
            raise HardwareError("Its frames have changed size or format. Close any other program that uses it.")
        if len(content) < layout.size_bytes:
            return None
        # Aravis notes a frame's first packet by the wall clock. If that has just been set, take the later reading.
        arrived_ns = min(buffer.get_system_timestamp() - min(self._wall_offsets_ns), time.monotonic_ns())
        stamp_ns = self._clock.monotonic_ns(buffer.get_timestamp(), arrived_ns)
        if arrived_ns - stamp_ns > self._exposure_us * 1000 + self._settings.delivery_ms * 1e6:
            self._clock = CameraClock()  # either the frame is too late to be of use, or the camera's clock is wrong
            return None
        # Some makers stamp the start of the exposure, and some its end.
        return dated(layout.pixels(content), stamp_ns, self._exposure_us, self._settings, at_start=True)

    def _require_presence(self) -> None:
        if time.monotonic() - self._heard_s > PRESENCE_EVERY_S:
            try:
                self._camera.get_integer("Width")
            except GLib.Error as error:
                raise HardwareError(f"The camera does not answer: {error.message}. Check its cable.") from None
            self._heard_s = time.monotonic()
