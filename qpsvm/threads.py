"""Keep BLAS on one thread where more do not pay.

On short calls its threads gain nothing, and when another program has a core they spin waiting for
each other, which makes a solve ten times slower.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from threading import Lock
from typing import Any

_NEVER_THREADED = 8_000  # numbers; BLAS itself keeps less than this on one thread
_WORTH_THREADS = 1 << 22


class _OneThread:
    """The setting is the whole process's, so the last of several users puts it back."""

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0
        self._before: list[int] = []

    @cached_property
    def _libraries(self) -> list[Any]:
        from threadpoolctl import ThreadpoolController

        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = [library.get_num_threads() for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for library, count in zip(self._libraries, self._before, strict=True):
                    library.set_num_threads(count)


_ONE_THREAD = _OneThread()


def threads_for(numbers: float) -> AbstractContextManager[None]:
    """The threads that suit BLAS calls on about this many numbers."""
    return _ONE_THREAD if _NEVER_THREADED < numbers < _WORTH_THREADS else nullcontext()
