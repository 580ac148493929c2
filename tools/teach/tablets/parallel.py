"""Work spread over the cores, when there is enough of it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed

from tools.progress import progress

FEWEST_JOBS = 80  # fewer are done before another process has imported scikit-learn

Result = TypeVar("Result")


def spread(work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], description: str) -> list[Result]:
    cores = Parallel(n_jobs=-1 if len(jobs) >= FEWEST_JOBS else 1, return_as="generator")
    return list(progress(cores(delayed(work)(*job) for job in jobs), description, len(jobs)))
