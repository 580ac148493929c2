"""A station's own dark level, lighting and scale, and the correction that takes them out of its captures."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import cv2
import numpy as np
from numpy.typing import NDArray

from hw.errors import HardwareError
from hw.images import Pixels, describe_shape

VERSION = 1
WHITE_LEVEL = 0.8  # of full scale, for the white target: leaves room for what is whiter, and for gloss
LEAST_SPAN = {1: 32, 2: 512}  # counts from dark to white, by bytes in a sample; fewer would amplify noise
DIMMEST = 0.25  # of a band's typical light; dimmer than this is not the target, or not lit
MOST_FLAWED = 0.01  # of a band's pixels may be clipped or dim
MOST_UNSTEADY = 0.1  # of a band's light, between white references
MOST_ENLARGED = 2


@dataclass(frozen=True, eq=False)
class Calibration:
    dark: Pixels
    white: Pixels
    """Means, with the shape and type of a raw capture."""

    mm_per_px: float | None

    @classmethod
    def from_references(
        cls, dark: Sequence[Pixels], white: Sequence[Pixels], field_width_mm: float | None
    ) -> "Calibration":
        """From whole captures: some with no light, and some of a white target that fills the view."""
        if not len(dark) or not len(white) or len({(each.shape, each.dtype) for each in (*dark, *white)}) > 1:
            raise HardwareError("Calibration needs dark and white captures of one size. Take them again.")
        if field_width_mm is not None and not 0 < field_width_mm < np.inf:
            raise HardwareError("The width of the view must be more than 0 mm. Measure it with a rule.")
        floor, ceiling = _mean(dark), _mean(white)
        for band in range(floor.shape[2]):
            if flaw := _flaw(floor[..., band], [each[..., band] for each in white]):
                raise HardwareError(f"Band {band + 1} of the white reference {flaw}")
            # Dust on the target, and its grain, are not the station's.
            ceiling[..., band] = floor[..., band] + cv2.medianBlur(ceiling[..., band] - floor[..., band], 5)
        kind = white[0].dtype
        floor, ceiling = (each.round().clip(0, np.iinfo(kind).max).astype(kind) for each in (floor, ceiling))
        return cls(floor, ceiling, field_width_mm and field_width_mm / floor.shape[1])

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez(content, version=VERSION, dark=self.dark, white=self.white, mm_per_px=self.mm_per_px or 0.0)
        return content.getvalue()


def read_calibration(path: Path) -> Calibration:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            if stored["version"] != VERSION:
                raise ValueError(f"its format is version {stored['version']}, not {VERSION}")
            dark, white, mm_per_px = stored["dark"], stored["white"], float(stored["mm_per_px"])
        if dark.ndim != 3 or dark.shape != white.shape or dark.dtype not in (np.uint8, np.uint16):
            raise ValueError("its references are not captures")
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise HardwareError(f"{path} cannot be read: {error}. Run `pillsight-station calibrate`.") from error
    return Calibration(dark, white, mm_per_px or None)


class Optics:
    """Turns raw captures into those of an ideal station: evenly lit, at the product's scale, and cropped."""

    def __init__(
        self,
        calibration: Calibration | None,
        raw_shape: Sequence[int],
        mm_per_px: float | None,
        crop: Sequence[int] | None,
    ) -> None:
        self._raw_shape = raw_height, raw_width, bands = tuple(raw_shape)
        if calibration and calibration.dark.shape != self._raw_shape:
            raise HardwareError(
                f"The calibration is for captures of {describe_shape(calibration.dark.shape)}, but these are "
                f"{describe_shape(raw_shape)}. Run `pillsight-station calibrate`."
            )
        zoom = _zoom(calibration, mm_per_px)
        full_width, full_height = round(raw_width * zoom), round(raw_height * zoom)
        left, top, width, height = crop or (0, 0, full_width, full_height)
        if not (0 < width <= full_width - left and 0 < height <= full_height - top):
            raise HardwareError(
                f"crop = {[left, top, width, height]} does not lie within the view of {full_width} × {full_height} "
                "pixels. Give left, top, width and height inside it."
            )
        self.shape = (height, width, bands)
        self._region = tuple(
            slice(round(start / zoom), round(start / zoom) + round(length / zoom))
            for start, length in ((top, height), (left, width))
        )
        self._flat: tuple[Pixels, NDArray[np.float32]] | None = None
        if calibration:
            dark, white = (self._framed(each).reshape(height, -1) for each in (calibration.dark, calibration.white))
            span = np.maximum(white.astype(np.float32) - dark, LEAST_SPAN[dark.itemsize] * DIMMEST)
            self._flat = dark, (WHITE_LEVEL * np.iinfo(dark.dtype).max / span).astype(np.float32)

    def correct(self, raw: Pixels) -> Pixels:
        """(raw − dark) / (white − dark), in the type of `raw`."""
        if raw.shape != self._raw_shape or (self._flat and raw.dtype != self._flat[0].dtype):
            raise HardwareError(
                f"A capture of {describe_shape(raw.shape)} at {8 * raw.itemsize} bits is not what the station "
                "was set up for. Check the camera's settings, and run `pillsight-station calibrate`."
            )
        framed = raw if self.shape == raw.shape and not self._flat else self._framed(raw)
        if not self._flat:
            return framed
        dark, gain = self._flat
        light = cv2.subtract(framed.reshape(dark.shape), dark)
        depth = cv2.CV_8U if raw.itemsize == 1 else cv2.CV_16U
        return cv2.multiply(light, gain, dtype=depth).reshape(self.shape)

    def _framed(self, raw: Pixels) -> Pixels:
        height, width, _ = self.shape
        pixels = raw[self._region]
        while min(pixels.shape[0] / height, pixels.shape[1] / width) >= 2:  # interpolation alone would alias
            rows, columns = pixels.shape[0] // 2, pixels.shape[1] // 2
            pixels = cv2.resize(pixels[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
        if pixels.shape[:2] != (height, width):
            pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)
        return np.ascontiguousarray(pixels).reshape(self.shape)


def _zoom(calibration: Calibration | None, mm_per_px: float | None) -> float:
    if mm_per_px is None:
        return 1
    if not calibration or not calibration.mm_per_px:
        raise HardwareError(
            "The product sets mm_per_px, but this station's scale is unknown. "
            "Run `pillsight-station calibrate` with the width of the view."
        )
    if calibration.mm_per_px / mm_per_px > MOST_ENLARGED:
        raise HardwareError(
            f"The product needs {mm_per_px:g} mm a pixel, but this camera resolves only {calibration.mm_per_px:.3g}. "
            "Move it closer and calibrate again."
        )
    return calibration.mm_per_px / mm_per_px


def _mean(captures: Sequence[Pixels]) -> NDArray[np.float32]:
    total = np.zeros(captures[0].shape, np.float32)
    for capture in captures:
        total += capture
    return total / np.float32(len(captures))


def _flaw(dark: NDArray[np.float32], whites: Sequence[Pixels]) -> str | None:
    span, first = _mean(whites) - dark, whites[0]
    typical, peak = float(np.median(span)), int(first.max())
    if typical < LEAST_SPAN[first.itemsize]:
        return "is hardly brighter than the dark one. Check the lamp and the target, or lengthen the exposure."
    at_full_scale = peak >= 0.98 * np.iinfo(first.dtype).max or peak in (2**10 - 1, 2**12 - 1, 2**14 - 1)
    if at_full_scale and np.mean(first == peak) > MOST_FLAWED:
        return "is overexposed. Shorten the exposure, dim the lamp or use a greyer target."
    if np.mean(span < DIMMEST * typical) > MOST_FLAWED:
        return "has dark areas. The target must fill the view, and the lamp must reach all of it."
    if np.ptp([white.mean() for white in whites]) > MOST_UNSTEADY * typical:
        return "changes from one capture to the next. Keep the target still, and let the lamp warm up."
    return None
