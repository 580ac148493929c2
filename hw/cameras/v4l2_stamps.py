"""Dates a V4L2 frame, for drivers whose timestamps are not what their flags say."""

import time
from dataclasses import replace

import videodev2 as v4l2

from hw.cameras.clocks import tegra_offset_ns
from hw.cameras.frames import dated
from hw.cameras.seam import Frame
from hw.cameras.settings import CameraSettings
from hw.errors import HardwareError
from hw.images import Pixels

TEGRA, USB = b"tegra-video", b"uvcvideo"
ARRIVAL_POLL_S = 0.001
IDLE_HEADERS_NS = 8_000_000  # two of uvcvideo's transfers, by when it has seen what follows a frame


class Stamps:
    """A frame whose stamp cannot be trusted is dated by its arrival, which lies between two looks at the queue."""

    def __init__(self, driver: bytes, settings: CameraSettings, exposure_us: int) -> None:
        self._driver, self._settings, self._exposure_us = driver, settings, exposure_us
        self._may_stamp_early = driver == USB and settings.triggered
        self.empty_ns = self._previous_ns = time.monotonic_ns()
        """When the queue was last seen to be empty."""

        may_need_arrival = self._may_stamp_early or (driver == TEGRA and tegra_offset_ns() is None)
        self.poll_s = ARRIVAL_POLL_S if may_need_arrival else float("inf")

    def taken(self, buffer: v4l2.v4l2_buffer) -> None:
        """Call for every buffer, a damaged one too, as soon as it leaves the queue."""
        now_ns = time.monotonic_ns()
        self._stamp_ns, self._previous_ns = self._trusted_ns(buffer), now_ns
        self._at_start = buffer.flags & v4l2.V4L2_BUF_FLAG_TSTAMP_SRC_MASK == v4l2.V4L2_BUF_FLAG_TSTAMP_SRC_SOE

    def frame(self, pixels: Pixels) -> Frame:
        """Of the buffer that was last taken."""
        if self._stamp_ns is None:
            return replace(dated(pixels, self.empty_ns, self._exposure_us, self._settings), end_ns=self._previous_ns)
        return dated(pixels, self._stamp_ns, self._exposure_us, self._settings, self._at_start)

    def _trusted_ns(self, buffer: v4l2.v4l2_buffer) -> int | None:
        if buffer.flags & v4l2.V4L2_BUF_FLAG_TIMESTAMP_MASK != v4l2.V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC:
            raise HardwareError("The camera does not time its frames by the monotonic clock. Use another camera.")
        stamp_ns: int = buffer.timestamp.tv_sec * 10**9 + buffer.timestamp.tv_usec * 1000
        if self._driver == TEGRA:
            offset_ns = tegra_offset_ns()
            return None if offset_ns is None else stamp_ns - offset_ns
        if self._may_stamp_early:
            # uvcvideo stamps the first packet after the previous frame, and an idle camera may send empty ones.
            earliest_ns = self.empty_ns - self._exposure_us * 1000 - round(self._settings.frame_ms * 1e6)
            return stamp_ns if stamp_ns > max(self._previous_ns + IDLE_HEADERS_NS, earliest_ns) else None
        return stamp_ns
