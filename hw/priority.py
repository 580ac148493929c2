"""Who gets the processor first."""

import os
import sys
import threading
from contextlib import suppress

REAL_TIME_PRIORITY = 40  # below the kernel's interrupt threads, which deliver the edges
BACKGROUND_NICENESS = 19


def run_in_real_time(wanted: bool = True) -> None:
    """Put this thread, and those that it starts, ahead of all ordinary work, where the system allows it."""
    if sys.platform == "linux":
        policy, priority = (os.SCHED_FIFO, REAL_TIME_PRIORITY) if wanted else (os.SCHED_OTHER, 0)
        with suppress(PermissionError):
            os.sched_setscheduler(0, policy, os.sched_param(priority))


def run_in_background() -> None:
    """Let this thread have only the time that nothing else wants."""
    if sys.platform == "linux":
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), BACKGROUND_NICENESS)
