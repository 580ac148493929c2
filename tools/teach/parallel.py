"""Work spread over the cores."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import cv2
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from tools.progress import progress

FEWEST_JOBS = 80  # fewer are done before another process has imported scikit-learn
MOST_THREADS = 4  # each may hold a decoded capture, and more only wait for the interpreter

Job = TypeVar("Job")
Result = TypeVar("Result")


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads only slow work on arrays this small. The cores take whole captures or SVMs instead."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(threads)


def per_thread(make: Callable[[], Result]) -> Callable[[], Result]:
    """For what threads cannot share, such as a LiteRT interpreter."""
    local = threading.local()
    return lambda: vars(local).get("made") or vars(local).setdefault("made", make())


def in_processes(work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], description: str) -> list[Result]:
    cores = Parallel(n_jobs=-1 if len(jobs) >= FEWEST_JOBS else 1, return_as="generator")
    return list(progress(cores(delayed(work)(*job) for job in jobs), description, len(jobs)))


def in_threads(work: Callable[[Job], Result], jobs: Sequence[Job], description: str) -> list[Result]:
    """For work on images, during which the libraries let go of the interpreter."""
    with ThreadPoolExecutor(min(cpu_count(), MOST_THREADS)) as threads:
        return list(progress(threads.map(work, jobs), description, len(jobs)))
