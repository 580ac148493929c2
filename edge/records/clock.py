"""The wall clock, and whether it can be trusted."""

import ctypes
import sys
from datetime import datetime, timezone

TIME_ERROR = 5  # what adjtimex(2) returns for a clock that no time server disciplines
TIMEX_BYTES = 256  # room for a `struct timex`; all zeros changes nothing


def now() -> datetime:
    return datetime.now(timezone.utc)


def stamp(at: datetime | None = None) -> str:
    """A time as the database holds it."""
    return (at or now()).astimezone(timezone.utc).isoformat(timespec="milliseconds")


def day() -> int:
    """Counted from 1970."""
    return int(now().timestamp() // 86400)


def day_not_before(latest: int | None) -> int:
    """A board with no clock battery starts in the past, and what it stores then must not look old."""
    return day() if synchronised() else max(day(), latest or 0)


if sys.platform == "linux":
    _adjtimex = ctypes.PyDLL(None).adjtimex

    def synchronised() -> bool:
        return bool(0 <= _adjtimex(ctypes.create_string_buffer(TIMEX_BYTES)) < TIME_ERROR)

else:

    def synchronised() -> bool:
        """Only the demo runs here, on a desktop that keeps its own time."""
        return True
