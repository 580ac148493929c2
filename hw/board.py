"""What the computer says of itself. Each answer is empty or None where the system gives none."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

ROOT = Path("/")
PI_THROTTLING = ("the supply was too low", "the clock was capped", "it was throttled", "it reached its heat limit")
"""Bits 0 to 3 of the firmware's flags say that these hold now, and bits 16 to 19 that they have since boot."""


def read(pattern: str) -> list[str]:
    """The text of each file of the kernel's that matches."""
    texts = []
    for path in sorted(ROOT.glob(pattern)):
        with suppress(OSError):
            texts.append(path.read_text(errors="replace").strip("\0\n "))
    return texts


def model() -> str:
    return "".join(read("proc/device-tree/model") or read("sys/class/dmi/id/product_name"))


def has_cores_off() -> bool:
    """As in a Jetson's lower power modes."""
    return read("sys/devices/system/cpu/online") != read("sys/devices/system/cpu/present")


def temperature_c() -> float | None:
    """Of the processor."""
    with suppress(ValueError):
        return int("".join(read("sys/class/thermal/thermal_zone0/temp"))) / 1000
    return None


def throttling() -> list[str]:
    """What has slowed the processor since boot."""
    flags = _pi_flags()
    causes = [cause for bit, cause in enumerate(PI_THROTTLING) if flags & (0x10001 << bit)]
    if any(count != "0" for count in read("sys/class/hwmon/*/oc?_event_cnt")):  # a Jetson's
        causes.append("it drew too much current")
    coolers = [each.relative_to(ROOT) for each in ROOT.glob("sys/class/thermal/cooling_device*")]
    if any("cpufreq" in "".join(read(f"{each}/type")) and read(f"{each}/cur_state") != ["0"] for each in coolers):
        causes.append("its clock is being held down for heat")
    return causes


def device_of(folder: Path) -> str:
    """The name of the block device that holds a folder, such as mmcblk0p2."""
    number = folder.stat().st_dev
    link = ROOT / f"sys/dev/block/{os.major(number)}:{os.minor(number)}"
    return link.resolve().name if link.exists() else ""


def _pi_flags() -> int:
    if program := shutil.which("vcgencmd"):
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            answer = subprocess.run([program, "get_throttled"], capture_output=True, text=True, timeout=5)
            return int(answer.stdout.removeprefix("throttled="), 16)
    return 0
