"""What a command writes: results to standard output; notes and progress to standard error."""

import json
import math
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, redirect_stdout, suppress
from threading import current_thread, main_thread
from time import perf_counter
from typing import Any, NoReturn, TextIO

import typer

from formulations.errors import InputError
from qpsvm.atomic import discard_unfinished
from qpsvm.text import printable

VERIFIED, NOT_VERIFIED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
_WORKER = "qpsvm-command"
_TICK = 0.25  # seconds between redraws, and before the first
_COLUMNS = 80  # of a terminal that does not tell
_TICKS_A_LINE = 20  # when standard error is not a terminal
_results: list[TextIO] = []


def take_stdout() -> None:
    """Keep standard output for Python, and send what compiled solvers write there to stderr."""
    if sys.stdout is sys.__stdout__ and sys.stdout is not None and not sys.stdout.isatty():
        # In UTF-8, since a redirect on Windows has no θ otherwise.
        sys.stdout = os.fdopen(os.dup(1), "w", encoding="utf-8")
        os.dup2(2, 1)


@contextmanager
def only_results_on_stdout() -> Iterator[None]:
    """In a pipe or a file, what solvers and users' code print must not mix with the result."""
    _results.append(sys.stdout)
    try:
        with redirect_stdout(sys.stdout if sys.stdout.isatty() else sys.stderr):
            yield
    finally:
        _results.pop()


def note(words: str) -> None:
    print(_erasing() + printable(words), file=sys.stderr, flush=True)


def _erasing() -> str:
    """What clears a line of progress from a terminal."""
    return "\r\x1b[K" if sys.stderr.isatty() else ""


def plain(value: Any) -> Any:
    """`value` in JSON's types. JSON has no NaN or infinity, so those become null."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    if hasattr(value, "tolist"):
        kind = value.dtype.kind
        if kind in "biuU" or (kind == "f" and (abs(value) < math.inf).all()):
            return value.tolist()
        return plain(value.tolist())
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value


def finish(result: Any, as_json: bool, verified: bool = True) -> NoReturn:
    """Print the result, and exit with the code that says whether it was verified."""
    show(json.dumps(plain(result), default=str) if as_json else str(result))
    raise typer.Exit(VERIFIED if verified else NOT_VERIFIED)


def show(words: str) -> None:
    """Print a result, or a part of one."""
    stream = _results[-1] if _results else sys.stdout
    try:
        print(_erasing(), end="", file=sys.stderr, flush=True)
        print(words, file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or exiting tries again
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` has seen enough
            raise InputError(f"cannot write the result: {error.strerror}") from None


def with_progress[Result](doing: str, work: Callable[[Callable[[str], None]], Result]) -> Result:
    """Run `work`, showing what it says it is doing and for how long.

    It runs in a thread because compiled solvers do not return to Python to hear a Ctrl-C.
    """
    if current_thread().name.startswith(_WORKER):  # it is part of work that is shown already
        return work(lambda _: None)
    said, began, erase = [doing], perf_counter(), _erasing()
    with ThreadPoolExecutor(1, _WORKER) as pool:
        try:
            future, ticks = pool.submit(work, said.append), 0
            while wait([future], _TICK).not_done:
                _reclaim_ctrl_c()
                ticks += 1
                if erase or ticks % _TICKS_A_LINE == 0:
                    _show_progress(printable(said[-1]), f" … {perf_counter() - began:.0f} s")
            print(erase, end="", file=sys.stderr, flush=True)
            return future.result()
        except KeyboardInterrupt:
            _stop_now()


def _reclaim_ctrl_c() -> None:
    """Some solvers put a handler of their own in place of Python's, and SCS then carries on."""
    if current_thread() is main_thread():
        signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))


def _stop_now() -> NoReturn:
    """An ordinary exit would wait for the solver, so this one cleans up by itself."""
    try:
        import psutil

        note("Stopped.")
        discard_unfinished()
        for worker in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                worker.terminate()
    finally:
        os._exit(INTERRUPTED)


def _show_progress(doing: str, elapsed: str) -> None:
    if not sys.stderr.isatty():
        note(doing + elapsed)
        return
    # A line that wraps could not be erased.
    room = (os.get_terminal_size(sys.stderr.fileno()).columns or _COLUMNS) - len(elapsed) - 1
    print(_erasing() + doing[:room] + elapsed, end="", file=sys.stderr, flush=True)
