"""Fixes a V4L2 camera's exposure, gain and white balance, whatever another program left them at."""

import fcntl
import re
from contextlib import suppress
from ctypes import pointer

import videodev2 as v4l2

from hw.cameras.settings import CameraSettings, ControlValue
from hw.errors import HardwareError

STANDARD_EXPOSURE_UNIT_US = 100
AUTOMATIC_OFF = {  # by number, as kernels have renamed them
    v4l2.V4L2_CID_EXPOSURE_AUTO: v4l2.V4L2_EXPOSURE_MANUAL,
    v4l2.V4L2_CID_EXPOSURE_AUTO_PRIORITY: 0,
    v4l2.V4L2_CID_AUTOGAIN: 0,
    v4l2.V4L2_CID_AUTO_WHITE_BALANCE: 0,
    v4l2.V4L2_CID_HUE_AUTO: 0,
    v4l2.V4L2_CID_FOCUS_AUTO: 0,
}
AT_DEFAULT = (
    v4l2.V4L2_CID_GAIN,
    v4l2.V4L2_CID_WHITE_BALANCE_TEMPERATURE,
    v4l2.V4L2_CID_BRIGHTNESS,
    v4l2.V4L2_CID_CONTRAST,
    v4l2.V4L2_CID_SATURATION,
    v4l2.V4L2_CID_HUE,
    v4l2.V4L2_CID_GAMMA,
    v4l2.V4L2_CID_SHARPNESS,
)
TEGRA: dict[str, ControlValue] = {
    "bypass_mode": 0,  # Argus leaves this on, and no frame then comes
    "override_enable": 1,  # or the sensor starts with its mode's own exposure and gain
}


def fix_controls(device: int, settings: CameraSettings, exposure_us: int) -> int:
    """Returns the exposure that the camera took, in microseconds."""
    known = _list_controls(device)
    names = {_name(control): control for control in known.values()}
    for name in (*settings.controls, settings.exposure_control):
        if name not in (*names, "none", None):
            raise HardwareError(f"The camera has no control named {name!r}. It has: {', '.join(names)}.")
    for number, value in AUTOMATIC_OFF.items():
        if number in known:
            _set(device, known[number], int(value))
    for number in filter(known.__contains__, AT_DEFAULT):
        with suppress(HardwareError):  # what cannot be set, no other program has changed
            _set(device, known[number], _default(known[number]))
    for name, chosen in ({name: value for name, value in TEGRA.items() if name in names} | settings.controls).items():
        _set(device, names[name], int(chosen))
    if settings.exposure_control == "none":
        return exposure_us
    if settings.exposure_control:
        return _set(device, names[settings.exposure_control], exposure_us)
    if not (standard := known.get(v4l2.V4L2_CID_EXPOSURE_ABSOLUTE)):
        raise HardwareError(
            "The camera has no standard exposure control. Set camera.exposure_control to one that is in microseconds, "
            'or to "none" if the exposure is fixed in another way.'
        )
    return _set(device, standard, round(exposure_us / STANDARD_EXPOSURE_UNIT_US)) * STANDARD_EXPOSURE_UNIT_US


def _list_controls(device: int) -> dict[int, v4l2.v4l2_query_ext_ctrl]:
    known, number = {}, 0
    with suppress(OSError):  # which ends the list
        while True:
            control = v4l2.v4l2_query_ext_ctrl(id=number | v4l2.V4L2_CTRL_FLAG_NEXT_CTRL)
            fcntl.ioctl(device, v4l2.VIDIOC_QUERY_EXT_CTRL, control)
            number = control.id
            if not control.flags & (v4l2.V4L2_CTRL_FLAG_DISABLED | v4l2.V4L2_CTRL_FLAG_READ_ONLY):
                known[number] = control
    return known


def _default(control: v4l2.v4l2_query_ext_ctrl) -> int:
    """Many USB cameras report a default that is out of range. They get the least gain, and the middle of the rest."""
    if control.minimum <= control.default_value <= control.maximum:
        return int(control.default_value)
    return int(control.minimum if control.id == v4l2.V4L2_CID_GAIN else (control.minimum + control.maximum + 1) // 2)


def _name(control: v4l2.v4l2_query_ext_ctrl) -> str:
    return "_".join(re.findall("[a-z0-9]+", control.name.decode("latin-1").lower()))


def _set(device: int, control: v4l2.v4l2_query_ext_ctrl, value: int) -> int:
    """Returns the value as the camera rounded it. One out of range is refused, where the kernel would clamp it."""
    if not control.minimum <= value <= control.maximum:
        raise HardwareError(
            f"The camera's {_name(control)} runs from {control.minimum} to {control.maximum}, so it cannot be {value}. "
            "Correct camera.controls or exposure_us."
        )
    field = "value64" if control.type == v4l2.V4L2_CTRL_TYPE_INTEGER64 else "value"
    setting = v4l2.v4l2_ext_control(id=control.id, **{field: value})
    try:
        fcntl.ioctl(device, v4l2.VIDIOC_S_EXT_CTRLS, v4l2.v4l2_ext_controls(count=1, controls=pointer(setting)))
    except OSError as error:
        raise HardwareError(
            f"The camera refuses {_name(control)} = {value}: {error.strerror}. Try it with `v4l2-ctl --set-ctrl`."
        ) from error
    return int(getattr(setting, field))
