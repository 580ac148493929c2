"""From a driver's buffer and timestamp to a frame."""

import time
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from hw.cameras.seam import Frame
from hw.cameras.settings import CameraSettings
from hw.errors import HardwareError
from hw.images import Pixels

MONOCHROME_BITS = {"Y16 ": 16, "Y14 ": 14, "Y12 ": 12, "Y10 ": 10, "GREY": 8}
PACKED = {  # bytes a pixel, and the conversion to RGB
    "RGB3": (3, None),
    "BGR3": (3, cv2.COLOR_BGR2RGB),
    "XR24": (4, cv2.COLOR_BGRA2RGB),
    "YUYV": (2, cv2.COLOR_YUV2RGB_YUY2),
    "UYVY": (2, cv2.COLOR_YUV2RGB_UYVY),
}
BAYER = {  # the colours of the first two pixels in each of the first two rows, and the bits of a pixel
    code: (pattern, bits)
    for bits, codes in (
        (16, "RG16 GR16 GB16 BYR2"),
        (14, "RG14 GR14 GB14 BG14"),
        (12, "RG12 BA12 GB12 BG12"),
        (10, "RG10 BA10 GB10 BG10"),
        (8, "RGGB GRBG GBRG BA81"),
    )
    for code, pattern in zip(codes.split(), ("RGGB", "GRBG", "GBRG", "BGGR"), strict=True)
}
COLOUR_CODES = (*PACKED, "NV12", *BAYER)
MONOCHROME_CODES = (*MONOCHROME_BITS, "YUYV", "UYVY", "NV12")
"""V4L2's names for the layouts that can be read, best first. None is compressed, as that would blur fine print."""


@dataclass(frozen=True)
class FrameFormat:
    code: str
    width: int
    height: int
    stride: int
    """Bytes from one row to the next, which may include padding."""

    colour: bool
    top_aligned: bool = False
    """Samples of 10 to 14 bits lie at the top of their 16, although the code says the bottom."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, 3 if self.colour else 1

    @property
    def size_bytes(self) -> int:
        return self.stride * (self.height * 3 // 2 if self.code == "NV12" else self.height)

    def pixels(self, buffer: Any) -> Pixels:
        """A copy. Deep samples are moved to the top of 16 bits, so that full scale is the same on every camera."""
        rows = np.frombuffer(buffer, np.uint8, self.size_bytes).reshape(-1, self.stride)
        if self.code in MONOCHROME_BITS:
            return self._samples(rows, MONOCHROME_BITS[self.code])[..., None]
        if self.code in BAYER:
            pattern, bits = BAYER[self.code]
            return cv2.cvtColor(self._samples(rows, bits), getattr(cv2, f"COLOR_Bayer{pattern}2RGB"))
        if self.code == "NV12" and self.colour:
            return cv2.cvtColor(rows[:, : self.width], cv2.COLOR_YUV2RGB_NV12)
        if self.code not in PACKED:
            return rows[: self.height, : self.width, None].copy()
        depth, conversion = PACKED[self.code]
        packed = rows[:, : depth * self.width].reshape(self.height, self.width, depth)
        if not self.colour:
            return packed[..., self.code.index("Y"), None].copy()
        return packed.copy() if conversion is None else cv2.cvtColor(packed, conversion)

    def require(self, settings: CameraSettings) -> "FrameFormat":
        """Cameras answer a request that they cannot meet with something else, and no error."""
        if self.code not in (COLOUR_CODES if self.colour else MONOCHROME_CODES):
            raise HardwareError(f"The camera gives {self.code} frames, which cannot be used. Check camera.colour.")
        if settings.size not in (None, [self.width, self.height]):
            raise HardwareError(
                f"The camera has no frames of camera.size = {settings.size}. Use {[self.width, self.height]}, "
                "which is its nearest."
            )
        return self

    def _samples(self, rows: Pixels, bits: int) -> Pixels:
        if bits == 8:
            return rows[:, : self.width].copy()
        return rows[:, : 2 * self.width].view(np.uint16) << (0 if self.top_aligned else 16 - bits)


def dated(pixels: Pixels, stamp_ns: int, exposure_us: int, settings: CameraSettings, at_start: bool = False) -> Frame:
    """The stamp follows the first row's exposure, unless the driver says that it marks the start.

    USB cameras say so even when it marks the frame's arrival, so a free-running frame gets both allowances.
    A triggered exposure cannot precede its window, and `least_window_ms` keeps a late stamp out of the next.
    """
    exposure_ns = exposure_us * 1000
    end_ns = stamp_ns + exposure_ns * at_start + round(settings.rows_ms * 1e6)
    if settings.triggered:
        start_ns = stamp_ns - exposure_ns * (not at_start)
    else:
        start_ns = stamp_ns - exposure_ns - round(settings.lag_ms * 1e6)
    return Frame(pixels, start_ns, min(end_ns, time.monotonic_ns()))
