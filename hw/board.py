"""What the computer says of itself."""

from contextlib import suppress
from pathlib import Path

ROOT = Path("/")


def temperature_c() -> float | None:
    """Of the processor."""
    with suppress(OSError, ValueError):
        return int((ROOT / "sys/class/thermal/thermal_zone0/temp").read_bytes()) / 1000
    return None
