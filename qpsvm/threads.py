"""Use the cores only where they pay.

On short calls BLAS's threads gain nothing, and they spin waiting for each other, and for those of
the second BLAS that SciPy brings. So BLAS is mostly held to one thread, and work that splits into
independent pieces goes to threads of our own, as many as BLAS was allowed.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, cached_property
from threading import Lock
from typing import Any

_NEVER_THREADED = 8_000  # numbers; BLAS itself keeps less than this on one thread
_WORTH_THREADS = 1 << 22
_WORTH_SHARING = 6e5  # nanoseconds of work; waking a thread takes a tenth of that


class _OneThread:
    """The setting is the whole process's, so the last of several users puts it back."""

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0
        self._before: list[int] = []

    @cached_property
    def _libraries(self) -> list[Any]:
        import scipy.linalg  # noqa: F401 - so that its BLAS is among them
        from threadpoolctl import ThreadpoolController

        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def __enter__(self) -> int:
        """Returns how many threads BLAS had."""
        with self._lock:
            if not self._users:
                self._before = [library.get_num_threads() for library in self._libraries]
                self._set([1] * len(self._before))
            self._users += 1
            return min(self._before, default=1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._set(self._before)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """For one long call within a block, the threads that BLAS had outside it."""
        self._while_held(self._before)
        try:
            yield
        finally:
            self._while_held([1] * len(self._before))

    def _while_held(self, counts: list[int]) -> None:
        with self._lock:
            if self._users:
                self._set(counts)

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(self._libraries, counts, strict=True):
            library.set_num_threads(count)


ONE_THREAD = _OneThread()


def threads_for(numbers: float) -> AbstractContextManager[object]:
    """The threads that suit BLAS calls on about this many numbers."""
    return ONE_THREAD if _NEVER_THREADED < numbers < _WORTH_THREADS else nullcontext()


def threads_to_factor(size: int) -> AbstractContextManager[object]:
    """Only a factorization of some tens of milliseconds repays waking SciPy's threads."""
    if size**2 <= _NEVER_THREADED:
        return nullcontext()
    return ONE_THREAD if size**2 < _WORTH_THREADS / 2 else ONE_THREAD.lifted()


def shared_out[Piece, Result](
    work: Callable[[Piece], Result], pieces: Iterable[Piece], nanoseconds: float
) -> list[Result]:
    """`work` on each piece, with the results in order. It must release the interpreter's lock."""
    if nanoseconds < _WORTH_SHARING:
        return [*map(work, pieces)]
    listed, results = list(pieces), {}
    waiting = iter(range(len(listed)))

    def take_turns() -> None:
        try:
            for place in waiting:
                results[place] = work(listed[place])
        finally:
            deque(waiting, maxlen=0)  # after an error or a Ctrl-C, the others stop too

    with ONE_THREAD as cores:
        helpers = [_pool().submit(take_turns) for _ in range(min(cores, len(listed)) - 1)]
        take_turns()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[place] for place in range(len(listed))]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
