"""Keeps the station's memory near what it uses. glibc holds on to what has been freed, for each thread apart."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager

ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}
"""For the environment of a process that is about to start."""


@contextmanager
def loading_for_good() -> Iterator[None]:
    """Around imports. What they make stays, so the collector need not walk it, then or at any later time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def give_back_memory() -> None:
    """After loading or proving a recipe, which briefly takes several times its size."""
    gc.collect()
    if trim := getattr(ctypes.pythonapi, "malloc_trim", None):  # other C libraries need no telling
        trim(0)
