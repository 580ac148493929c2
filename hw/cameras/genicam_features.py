"""Fixes a GenICam camera's format, exposure, gain and trigger, by the Standard Features Naming Convention."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hw.cameras.aravis import Aravis, GLib
from hw.cameras.frames import BAYER, MONOCHROME_BITS, FrameFormat
from hw.cameras.settings import CameraSettings, ControlValue
from hw.errors import HardwareError

TOLERANCE, ROW_US = 0.05, 40  # a sensor rounds its rate to a step, and its exposure to whole rows
FIXED: dict[str, ControlValue] = {
    "AcquisitionMode": "Continuous",
    "ExposureMode": "Timed",
    "ExposureAuto": "Off",
    "GainAuto": "Off",
    "BlackLevelAuto": "Off",
    "BalanceWhiteAuto": "Off",
    "GammaEnable": False,  # the flat field needs a linear response
    "LUTEnable": False,
    "ChunkModeActive": False,
}
BEFORE_SIZE = ("PixelFormat", "Binning", "Decimation", "Reverse")  # these change the sizes or formats on offer
MONOCHROME = {f"Mono{bits}": (code, bits) for code, bits in MONOCHROME_BITS.items()}
COLOUR = {
    **{f"Bayer{pattern[:2]}{bits}": (code, bits) for code, (pattern, bits) in BAYER.items()},
    **dict.fromkeys(("RGB8", "RGB8Packed"), ("RGB3", 24)),
    **dict.fromkeys(("BGR8", "BGR8Packed"), ("BGR3", 24)),
}
"""V4L2's code and the bits of a pixel, for the formats that can be read, best first."""


def fix_features(camera: Any, settings: CameraSettings, exposure_us: int) -> tuple[FrameFormat, int]:
    """Returns the layout and the exposure that the camera took."""
    camera.set_range_check_policy(Aravis.RangeCheckPolicy.ENABLE)
    with suppress(GLib.Error):  # undoes whatever another program left, where the camera can
        camera.set_string("UserSetSelector", "Default")
        camera.execute_command("UserSetLoad")
    _set(camera, {name: value for name, value in FIXED.items() if camera.is_feature_available(name)})
    formats = COLOUR if settings.colour else MONOCHROME
    _choose_format(camera, formats)
    _set(camera, {name: value for name, value in settings.controls.items() if name.startswith(BEFORE_SIZE)})
    _set_region(camera, settings.size)
    _set_exposure(camera, exposure_us)
    _set_gain(camera, settings.gain)
    _set_rate(camera, settings.frames_per_s)
    _set_trigger(camera, settings.triggered)
    _set(camera, settings.controls)
    _require_rate(camera, settings)
    if not math.isclose(taken_us := camera.get_exposure_time(), exposure_us, rel_tol=TOLERANCE, abs_tol=ROW_US):
        raise HardwareError(f"The camera exposes for {taken_us:.0f} µs, not {exposure_us}. Set exposure_us to suit it.")
    return _layout(camera, formats, settings.colour).require(settings), round(taken_us)


def _set(camera: Any, features: Mapping[str, ControlValue]) -> None:
    for name, value in features.items():
        if (node := camera.get_device().get_feature(name)) is None:
            raise HardwareError(f"The camera has no feature named {name!r}. `arv-tool-0.8 features` lists them.")
        text = str(value).lower() if isinstance(value, bool) else str(value)
        try:
            if node.get_value_as_string() != text:  # one that is fixed may also be read-only
                node.set_value_from_string(text)
        except GLib.Error as error:
            raise HardwareError(
                f"The camera refuses {name} = {text}: {error.message}. Correct camera.controls."
            ) from None


def _choose_format(camera: Any, formats: Mapping[str, object]) -> None:
    offered = camera.dup_available_pixel_formats_as_strings()
    if not (usable := [name for name in formats if name in offered]):
        raise HardwareError(f"The camera gives {', '.join(offered)} frames, which cannot be used. Check camera.colour.")
    camera.set_pixel_format_from_string(usable[0])


def _set_region(camera: Any, size: list[int] | None) -> None:
    """The middle of the sensor, as near to that size as the camera can."""
    for side, offset, wanted in zip(("Width", "Height"), ("OffsetX", "OffsetY"), size or (math.inf,) * 2, strict=True):
        if movable := camera.is_feature_available(offset):
            camera.set_integer(offset, 0)
        least, most = camera.get_integer_bounds(side)
        length = int(max(least, min(wanted, most)))
        length -= (length - least) % camera.get_integer_increment(side)
        camera.set_integer(side, length)
        if movable:
            step = math.lcm(camera.get_integer_increment(offset), 2)  # an odd one would shift a Bayer pattern
            camera.set_integer(offset, (most - length) // 2 // step * step)


def _set_exposure(camera: Any, exposure_us: int) -> None:
    least_us, most_us = camera.get_exposure_time_bounds()
    if not least_us <= exposure_us <= most_us:
        raise HardwareError(f"The camera exposes for {least_us:.0f} to {most_us:.0f} µs. Set exposure_us within that.")
    camera.set_exposure_time(exposure_us)


def _set_gain(camera: Any, gain: float) -> None:
    if not camera.is_feature_available("Gain"):
        if gain != 1:
            raise HardwareError("The camera's gain has no standard unit. Remove camera.gain, and set it in controls.")
        if camera.is_gain_available():
            camera.set_gain(camera.get_gain_bounds()[0])
        return
    least, most = camera.get_float_bounds("Gain")
    in_decibels = least < 1 or (camera.get_device().get_feature("Gain").get_unit() or "").lower() == "db"
    if (value := 20 * math.log10(gain) if in_decibels else gain) > most:
        highest = 10 ** (most / 20) if in_decibels else most
        raise HardwareError(f"The camera's gain is at most {highest:.3g}. Lower camera.gain.")
    camera.set_float("Gain", max(value, least))


def _set_rate(camera: Any, frames_per_s: float) -> None:
    if camera.is_frame_rate_available():
        camera.set_frame_rate(frames_per_s)  # which quietly keeps within the camera's range


def _require_rate(camera: Any, settings: CameraSettings) -> None:
    """A camera slower than was asked would make every allowance for time too small."""
    names = ["ResultingFrameRate", "ResultingFrameRateAbs", "AcquisitionResultingFrameRate"]
    rates = [camera.get_float(name) for name in names if camera.is_feature_available(name)]
    if not settings.triggered and camera.is_frame_rate_available():
        rates.append(camera.get_frame_rate())
    if rates and min(rates) < settings.frames_per_s * (1 - TOLERANCE):
        raise HardwareError(
            f"The camera gives {min(rates):.3g} frames/s, not {settings.frames_per_s:g}. Lower camera.frames_per_s "
            "or camera.size, or choose an 8-bit PixelFormat in camera.controls."
        )


def _set_trigger(camera: Any, triggered: bool) -> None:
    if not triggered:
        if camera.is_feature_available("TriggerMode"):
            camera.clear_triggers()
        return
    sources = camera.dup_available_trigger_sources() if camera.is_feature_available("TriggerSource") else []
    if not (lines := [source for source in sources if source.startswith("Line")]):
        raise HardwareError("The camera has no trigger input. Set camera.triggered = false.")
    camera.set_trigger(min(lines))


def _layout(camera: Any, formats: Mapping[str, tuple[str, int]], colour: bool) -> FrameFormat:
    name, width, height = camera.get_pixel_format_as_string(), camera.get_integer("Width"), camera.get_integer("Height")
    code, bits = formats.get(name, (name, 8))
    stride = width * math.ceil(bits / 8)
    if camera.is_feature_available("LinePitch"):
        stride = max(stride, camera.get_integer("LinePitch"))
    return FrameFormat(code, width, height, stride, colour)
