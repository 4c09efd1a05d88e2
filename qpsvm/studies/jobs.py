"""Share work out through joblib, so that any of its backends will do."""

from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import Any

from formulations.errors import InputError


def worker_count(n_jobs: int | None) -> int:
    """How many workers `n_jobs` means under the backend in force."""
    from joblib import effective_n_jobs

    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs is a number of workers, or -1 for every core, not {n_jobs!r}")
    return max(1, int(effective_n_jobs(n_jobs)))


def run_all[Result](
    work: Callable[..., Result], tasks: Iterable[tuple[Any, ...]], n_jobs: int | None
) -> Iterator[Result]:
    """`work(*task)` for each task, in order."""
    from joblib import Parallel, delayed

    if worker_count(n_jobs) == 1:
        return (work(*task) for task in tasks)
    return iter(Parallel(n_jobs)(delayed(work)(*task) for task in tasks))
