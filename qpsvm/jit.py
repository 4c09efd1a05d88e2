"""When to load compiled loops.

Loading them from Numba's cache on disk takes a few tenths of a second, and compiling them, once
ever, several seconds. So they load only when the time they would have saved this process is worth
that, and small problems never count toward a compile. Until then NumPy does the work.
"""

import math
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from time import perf_counter
from zlib import crc32

_WORTH_LOADING = 0.2  # seconds
_WORTH_COMPILING = 2.0
_LOADING, _COMPILING = 3.0, 60.0  # time limits that leave room for each
_SMALL = 0.01
_PACKAGE = Path(__file__).parent

loaded: set[str] = set()
seconds_loading: dict[str, float] = {}


class Loops:
    """A set of compiled loops, which `exercise` loads by running them on a trivial problem."""

    def __init__(self, name: str, exercise: Callable[[], None]) -> None:
        self.name, self._exercise = name, exercise
        self._forgone = self._forgone_on_large = 0.0

    def ready(self, saving: float, seconds_left: float = math.inf) -> bool:
        """Whether to use the loops on work where they would save about `saving` seconds.

        Under a time limit they load only if there is time for it, or no hope without them.
        """
        if self.name not in loaded:
            self._forgone += saving
            self._forgone_on_large += saving if saving > _SMALL else 0.0
            cached = self._forgone > _WORTH_LOADING and self._stamp.exists()
            affordable = seconds_left > (_LOADING if cached else _COMPILING) or saving > max(
                seconds_left, _COMPILING / 10
            )
            if affordable and (cached or self._forgone_on_large > _WORTH_COMPILING):
                self.load()
        return self.name in loaded

    def load(self) -> None:
        if self.name in loaded:
            return
        began = perf_counter()
        self._exercise()
        seconds_loading[self.name] = perf_counter() - began
        loaded.add(self.name)
        with suppress(OSError):  # in a read-only install, small work simply stays in NumPy
            self._stamp.parent.mkdir(parents=True, exist_ok=True)
            self._stamp.touch()

    @cached_property
    def _stamp(self) -> Path:
        """A file that says the cache is filled, so that asking needs no import of Numba."""
        from importlib.metadata import version

        newest = max(path.stat().st_mtime_ns for path in _PACKAGE.rglob("*.py"))
        build = crc32(f"{sys.version} {version('numba')} {_PACKAGE} {newest}".encode())
        folder = Path(os.environ.get("NUMBA_CACHE_DIR") or _PACKAGE / "__pycache__")
        return folder / f"qpsvm-{self.name}-{build:08x}.compiled"
