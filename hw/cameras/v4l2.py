"""USB and CSI cameras, through V4L2's own calls: OpenCV hides damaged frames, and what kind of stamp a frame has."""

import fcntl
import mmap
import os
import select
import time
from contextlib import ExitStack, suppress
from ctypes import c_int
from itertools import count

import videodev2 as v4l2

from hw.cameras.frames import COLOUR_CODES, MONOCHROME_CODES, FrameFormat
from hw.cameras.seam import Frame
from hw.cameras.settings import CameraSettings
from hw.cameras.v4l2_controls import fix_controls
from hw.cameras.v4l2_stamps import TEGRA, Stamps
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
                fcntl.ioctl(self._device, v4l2.VIDIOC_QUERYCAP, about := v4l2.v4l2_capability())
                driver = bytes(about.driver).rstrip(b"\0")
                self._layout = self._choose_layout(top_aligned=driver == TEGRA)
                self._set_rate()
                exposure_us = fix_controls(self._device, settings, exposure_us)
                self._buffers = self._queue_buffers(stack)
                fcntl.ioctl(self._device, v4l2.VIDIOC_STREAMON, c_int(CAPTURE))
                self._stamps = Stamps(driver, settings, exposure_us)
            except OSError as error:
                raise HardwareError(
                    f"{self._path} cannot be opened as a camera: {error.strerror}. Check that `v4l2-ctl "
                    "--list-devices` shows it, that no other program uses it, and run as a member of the group video."
                ) from error
            self._stack = stack.pop_all()
        self.shape = self._layout.shape

    def next_frame(self, timeout_s: float) -> Frame | None:
        try:
            if (buffer := self._dequeue(timeout_s)) is None:
                return None
            self._stamps.taken(buffer)
            # The rest of an incomplete buffer still shows an earlier part.
            whole = not buffer.flags & v4l2.V4L2_BUF_FLAG_ERROR and buffer.bytesused >= self._layout.size_bytes
            frame = self._stamps.frame(self._layout.pixels(self._buffers[buffer.index])) if whole else None
            fcntl.ioctl(self._device, v4l2.VIDIOC_QBUF, buffer)
        except OSError as error:
            raise HardwareError(f"{self._path} has failed: {error.strerror}. Check its cable.") from error
        return frame

    def close(self) -> None:
        self._stack.close()

    def _dequeue(self, timeout_s: float) -> v4l2.v4l2_buffer | None:
        buffer, give_up_s = v4l2.v4l2_buffer(type=CAPTURE, memory=MAPPED), time.monotonic() + timeout_s
        while True:
            asked_ns = time.monotonic_ns()
            with suppress(BlockingIOError):
                fcntl.ioctl(self._device, v4l2.VIDIOC_DQBUF, buffer)
                return buffer
            self._stamps.empty_ns = asked_ns
            if (left_s := give_up_s - time.monotonic()) <= 0:
                return None
            select.select([self._device], [], [], min(left_s, self._stamps.poll_s))

    def _choose_layout(self, top_aligned: bool) -> FrameFormat:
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
        code = _code(picture.pixelformat)
        layout = FrameFormat(code, picture.width, picture.height, picture.bytesperline, settings.colour, top_aligned)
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
