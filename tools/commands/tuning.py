"""Settings of the interpreter, for commands that do one job and exit."""

import atexit
import gc
import os


def tune_process() -> None:
    """Call this before numpy is imported, which is when its threads start."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # each core gets whole captures instead
    atexit.register(gc.freeze)  # spares the collector a last walk through every module
