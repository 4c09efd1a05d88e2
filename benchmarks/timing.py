"""The clock for figures that are not solver against solver, which `qpsvm.benchmark` times."""

from collections.abc import Callable
from statistics import median
from time import perf_counter

PATIENCE = 2.0  # seconds of repeats for one figure


def timed[Result](work: Callable[[], Result], runs: int = 5) -> tuple[float, Result]:
    """The median time of up to `runs` runs, and the result."""
    seconds: list[float] = []
    while len(seconds) < runs and sum(seconds) < PATIENCE:
        began = perf_counter()
        result = work()
        seconds.append(perf_counter() - began)
    return median(seconds), result


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
