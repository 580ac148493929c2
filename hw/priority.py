"""Who gets the processor and the memory first."""

import ctypes
import os
import sys
from contextlib import suppress

REAL_TIME_PRIORITY = 40  # below the kernel's interrupt threads, which deliver the edges
MCL_CURRENT = 1


def run_in_real_time(wanted: bool = True) -> bool:
    """Put this thread, and those that it starts, ahead of all ordinary work. Returns whether the system allowed it."""
    if sys.platform == "linux":
        policy, priority = (os.SCHED_FIFO, REAL_TIME_PRIORITY) if wanted else (os.SCHED_OTHER, 0)
        with suppress(PermissionError):
            os.sched_setscheduler(0, policy, os.sched_param(priority))
            return True
    return False


def stay_in_memory() -> None:
    """Keep what this process has loaded from being paged out, where the system allows it."""
    if sys.platform == "linux":
        ctypes.CDLL(None).mlockall(MCL_CURRENT)
