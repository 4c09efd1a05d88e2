"""When to load compiled loops.

Loading them from Numba's cache takes a few tenths of a second, so they load only when the time they
would have saved this process is worth that. Until then NumPy does the work. Compiling them takes
several seconds, once ever: another process does it in the background, and no solve waits.
"""

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from zlib import crc32

_WORTH_LOADING = 0.3  # seconds
_WORTH_COMPILING = 20.0
_LOADING, _COMPILING = 3.0, 60.0  # time limits that leave room for each
_PACKAGE = Path(__file__).parent

loaded: set[str] = set()
seconds_loading: dict[str, float] = {}


class Loops:
    """A set of compiled loops, which `exercise` loads by running them on a trivial problem."""

    def __init__(self, name: str, exercise: Callable[[], object]) -> None:
        self.name, self._exercise, self._forgone = name, exercise, 0.0

    def ready(self, saving: float, seconds_left: float = math.inf) -> bool:
        """Whether to use the loops on work where they would save about `saving` seconds.

        Under a time limit they load only if there is time for it, or no hope without them.
        """
        self._forgone += saving
        if self.name not in loaded and self._forgone > _WORTH_LOADING:
            is_cached = _stamp(self.name).exists()
            wait = _LOADING if is_cached else _COMPILING
            has_time = seconds_left > wait or saving > max(seconds_left, wait / 10)
            is_coming = is_cached or saving > _WORTH_COMPILING or _compile_elsewhere()
            is_worth = is_cached or (saving if is_coming else self._forgone) > _WORTH_COMPILING
            if has_time and is_worth:
                self.load()
        return self.name in loaded

    def load(self) -> None:
        if self.name in loaded:
            return
        began = time.perf_counter()
        self._exercise()
        seconds_loading[self.name] = time.perf_counter() - began
        loaded.add(self.name)
        with suppress(OSError):  # in a read-only install, small work simply stays in NumPy
            _stamp(self.name).parent.mkdir(parents=True, exist_ok=True)
            _stamp(self.name).touch()


def _compile_elsewhere() -> bool:
    """Start a process that fills the cache, unless one is at work. False if none can."""
    begun = _stamp("begun")
    try:
        if not begun.exists() or time.time() - begun.stat().st_mtime > 10 * _COMPILING:
            begun.parent.mkdir(parents=True, exist_ok=True)
            begun.touch()
            _start_compiler()
    except OSError:
        return False
    return True


def _start_compiler() -> None:
    code = "import os, qpsvm; hasattr(os, 'nice') and os.nice(19); qpsvm.warm_up()"
    path = os.pathsep.join(filter(None, (str(_PACKAGE.parent), *sys.path)))
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", code],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,
    )
    process.returncode = 0  # it may outlive this process, and nothing waits for it


def _stamp(name: str) -> Path:
    """A file that says the cache is filled, so that asking needs no import of Numba."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or _PACKAGE / "__pycache__")
    return folder / f"qpsvm-{name}-{_build():08x}.compiled"


@cache
def _build() -> int:
    numba = find_spec("numba")
    sources = [*_PACKAGE.rglob("*.py"), Path(numba.origin or "") if numba else _PACKAGE]
    newest = max(path.stat().st_mtime_ns for path in sources)
    return crc32(f"{sys.version} {_PACKAGE} {newest}".encode())
