"""USB and UV cameras, through V4L2's own calls: OpenCV hides what kind of timestamp a frame has, and damaged frames."""

import fcntl
import mmap
import os
import select
from contextlib import ExitStack, suppress
from ctypes import c_int
from itertools import count

import videodev2 as v4l2

from hw.cameras.frames import COLOUR_CODES, MONOCHROME_CODES, Layout, dated
from hw.cameras.seam import Frame
from hw.cameras.settings import CameraSettings
from hw.cameras.v4l2_controls import fix_controls
from hw.errors import HardwareError

BUFFERS = 8
RATE_TOLERANCE = 0.05
CAPTURE, MAPPED = v4l2.V4L2_BUF_TYPE_VIDEO_CAPTURE, v4l2.V4L2_MEMORY_MMAP


class V4l2Camera:
    def __init__(self, settings: CameraSettings, exposure_us: int) -> None:
        self.free_running = not settings.triggered
        self._settings = settings
        self._path = settings.device if isinstance(settings.device, str) else f"/dev/video{settings.device}"
        with ExitStack() as stack:
            try:
                self._device = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)
                stack.callback(os.close, self._device)
                self._layout = self._choose_layout()
                self._set_rate()
                self._exposure_us = fix_controls(self._device, settings, exposure_us)
                self._buffers = self._queue_buffers(stack)
                fcntl.ioctl(self._device, v4l2.VIDIOC_STREAMON, c_int(CAPTURE))
            except OSError as error:
                raise HardwareError(
                    f"{self._path} cannot be opened as a camera: {error.strerror}. Check that `v4l2-ctl "
                    "--list-devices` shows it, that no other program uses it, and run as a member of the group video."
                ) from error
            self._stack = stack.pop_all()
        self.shape = self._layout.shape

    def next_frame(self, timeout_s: float) -> Frame | None:
        buffer = v4l2.v4l2_buffer(type=CAPTURE, memory=MAPPED)
        try:
            select.select([self._device], [], [], timeout_s)
            fcntl.ioctl(self._device, v4l2.VIDIOC_DQBUF, buffer)
            frame = self._frame(buffer)
            fcntl.ioctl(self._device, v4l2.VIDIOC_QBUF, buffer)
        except BlockingIOError:
            return None
        except OSError as error:
            raise HardwareError(f"{self._path} has failed: {error.strerror}. Check its cable.") from error
        return frame

    def close(self) -> None:
        self._stack.close()

    def _frame(self, buffer: v4l2.v4l2_buffer) -> Frame | None:
        if buffer.flags & v4l2.V4L2_BUF_FLAG_ERROR or buffer.bytesused < self._layout.size_bytes:
            return None  # the rest of the buffer still shows an earlier part
        if buffer.flags & v4l2.V4L2_BUF_FLAG_TIMESTAMP_MASK != v4l2.V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC:
            raise HardwareError(f"{self._path} does not time its frames by the monotonic clock. Use another camera.")
        stamp_ns = buffer.timestamp.tv_sec * 10**9 + buffer.timestamp.tv_usec * 1000
        at_start = buffer.flags & v4l2.V4L2_BUF_FLAG_TSTAMP_SRC_MASK == v4l2.V4L2_BUF_FLAG_TSTAMP_SRC_SOE
        pixels = self._layout.pixels(self._buffers[buffer.index])
        return dated(pixels, stamp_ns, self._exposure_us, self._settings, at_start)

    def _choose_layout(self) -> Layout:
        settings, offered = self._settings, []
        with suppress(OSError):  # which ends the list
            for index in count():
                entry = v4l2.v4l2_fmtdesc(index=index, type=CAPTURE)
                fcntl.ioctl(self._device, v4l2.VIDIOC_ENUM_FMT, entry)
                offered.append(_code(entry.pixelformat))
        form = v4l2.v4l2_format(type=CAPTURE)
        fcntl.ioctl(self._device, v4l2.VIDIOC_G_FMT, form)
        picture = form.fmt.pix
        if usable := [code for code in (COLOUR_CODES if settings.colour else MONOCHROME_CODES) if code in offered]:
            picture.pixelformat = v4l2.v4l2_fourcc(*usable[0])
        if settings.size:
            picture.width, picture.height = settings.size
        picture.bytesperline, picture.field = 0, v4l2.V4L2_FIELD_NONE
        fcntl.ioctl(self._device, v4l2.VIDIOC_S_FMT, form)
        layout = Layout(
            _code(picture.pixelformat), picture.width, picture.height, picture.bytesperline, settings.colour
        )
        return layout.require(settings)

    def _set_rate(self) -> None:
        """A camera slower than was asked would make every allowance for time too small."""
        wanted = self._settings.frames_per_s
        parameters = v4l2.v4l2_streamparm(type=CAPTURE)
        period = parameters.parm.capture.timeperframe
        period.numerator, period.denominator = 1000, round(1000 * wanted)
        with suppress(OSError):  # some cameras have one rate, or set it by a control
            fcntl.ioctl(self._device, v4l2.VIDIOC_S_PARM, parameters)
        if period.denominator < period.numerator * wanted * (1 - RATE_TOLERANCE):
            raise HardwareError(
                f"{self._path} gives {period.denominator / period.numerator:.3g} uncompressed frames/s at this size, "
                f"not {wanted:g}. Lower camera.frames_per_s or camera.size."
            )

    def _queue_buffers(self, stack: ExitStack) -> list[mmap.mmap]:
        request = v4l2.v4l2_requestbuffers(count=BUFFERS, type=CAPTURE, memory=MAPPED)
        fcntl.ioctl(self._device, v4l2.VIDIOC_REQBUFS, request)
        buffers = []
        for index in range(request.count):
            buffer = v4l2.v4l2_buffer(index=index, type=CAPTURE, memory=MAPPED)
            fcntl.ioctl(self._device, v4l2.VIDIOC_QUERYBUF, buffer)
            buffers.append(stack.enter_context(mmap.mmap(self._device, buffer.length, offset=buffer.m.offset)))
            fcntl.ioctl(self._device, v4l2.VIDIOC_QBUF, buffer)
        return buffers


def _code(number: int) -> str:
    return number.to_bytes(4, "little").decode("latin-1")
