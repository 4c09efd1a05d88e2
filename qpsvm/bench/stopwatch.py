"""Our own clock and memory gauge around one solve, inside the worker."""

import ctypes
import math
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from qpsvm.workers.worker import Announce, Clock

_PROCESS = Path("/proc/self")


class Stopwatch:
    """Adds up its `with` blocks. Whatever a solver does outside them is neither timed nor cut."""

    def __init__(self, announce: Announce) -> None:
        self._announce = announce
        self.seconds = self.cpu_seconds = 0.0
        self.compile_seconds = self.peak_memory_mb = math.nan

    def __enter__(self) -> Self:
        self._resident = _restart_peak()
        self._announce(Clock.STARTED)
        self._cpu_start = time.process_time()
        self._start = time.perf_counter()
        return self

    def compiled(self) -> None:
        """Mark the end of cvxpy's work and the start of the solver's."""
        earlier = 0.0 if math.isnan(self.compile_seconds) else self.compile_seconds
        self.compile_seconds = earlier + time.perf_counter() - self._start

    def __exit__(self, *exception: object) -> None:
        self.seconds += time.perf_counter() - self._start
        self.cpu_seconds += time.process_time() - self._cpu_start
        self._announce(Clock.STOPPED)
        self.peak_memory_mb = max(_megabytes("VmHWM") - self._resident, self.peak_memory_mb)


def release_free_memory() -> None:
    """Hand freed memory back, or a solver could reuse an earlier one's and appear to need none."""
    with suppress(AttributeError):  # only glibc has this
        ctypes.CDLL(None).malloc_trim(0)


def _restart_peak() -> float:
    """Make Linux measure peak memory from now, and return what is resident. NaN elsewhere."""
    try:
        (_PROCESS / "clear_refs").write_text("5")
    except OSError:
        return math.nan
    return _megabytes("VmHWM")


def _megabytes(field: str) -> float:
    with suppress(OSError):
        if found := re.search(rf"{field}:\s+(\d+) kB", (_PROCESS / "status").read_text()):
            return int(found[1]) * 1024 / 1e6
    return math.nan
