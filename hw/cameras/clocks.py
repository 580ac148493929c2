"""Brings timestamps from other clocks onto `time.monotonic_ns`."""

import time
from pathlib import Path

MOST_DRIFT = 300e-6  # between two crystals, one of which NTP may be slewing
TEGRA_OFFSET = Path("/sys/devices/system/clocksource/clocksource0/offset_ns")


class CameraClock:
    """No frame arrives before it was stamped, so the quickest recent frame bounds the offset between the clocks.

    A time from this is never earlier than the true one, and never later than its frame's arrival.
    """

    def __init__(self) -> None:
        self._last_stamp_ns: int | None = None
        self._offset_ns = 0

    def monotonic_ns(self, stamp_ns: int, arrived_ns: int) -> int:
        offset_ns = arrived_ns - stamp_ns
        if self._last_stamp_ns is not None and stamp_ns > self._last_stamp_ns:  # or else the clock was reset
            offset_ns = min(offset_ns, self._offset_ns + round(MOST_DRIFT * (stamp_ns - self._last_stamp_ns)))
        self._last_stamp_ns, self._offset_ns = stamp_ns, offset_ns
        return stamp_ns + offset_ns


def wall_offset_ns() -> int:
    """How far the wall clock is ahead. A pause between the two readings can only make this too small."""
    return time.time_ns() - time.monotonic_ns()


def tegra_offset_ns() -> int | None:
    """How far the counter that stamps a Jetson's CSI frames is ahead, if the kernel says so."""
    try:
        ahead_of_raw_ns = int(TEGRA_OFFSET.read_bytes())
    except (OSError, ValueError):
        return None
    # NTP slews the monotonic clock away from the raw one. The largest reading is the one that nothing interrupted.
    readings = [time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW) - time.monotonic_ns() for _ in range(3)]
    return ahead_of_raw_ns + max(readings)
