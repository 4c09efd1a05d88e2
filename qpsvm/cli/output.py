"""What a command writes: results to standard output; notes and progress to standard error."""

import json
import math
import os
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from time import perf_counter
from typing import Any, NoReturn, TypeVar

import typer

from qpsvm.text import printable

Result = TypeVar("Result")

VERIFIED, NOT_VERIFIED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
_TICK = 0.25  # seconds between redraws, and before the first
_LOG_EVERY = 5.0  # seconds between lines when standard error is not a terminal


def note(words: str) -> None:
    print(printable(words), file=sys.stderr, flush=True)


def plain(value: Any) -> Any:
    """`value` in JSON's types. JSON has no NaN or infinity, so those become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif hasattr(value, "to_dict"):
        value = value.to_dict()
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def finish(result: Any, as_json: bool, verified: bool = True) -> NoReturn:
    """Print the result, and exit with the code that says whether it was verified."""
    print(json.dumps(plain(result), default=str) if as_json else result)
    raise typer.Exit(VERIFIED if verified else NOT_VERIFIED)


def with_progress(doing: str, work: Callable[[Callable[[str], None]], Result]) -> Result:
    """Run `work`, showing what it says it is doing and for how long.

    It runs in a thread because compiled solvers do not return to Python to hear a Ctrl-C.
    """
    said, began, live = [doing], perf_counter(), sys.stderr.isatty()
    erase = "\r\x1b[K" if live else ""
    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(work, said.append)
            while wait([future], _TICK if live else _LOG_EVERY).not_done:
                line = f"{printable(said[-1])} … {perf_counter() - began:.0f} s"
                print(erase + line, end="" if live else "\n", file=sys.stderr, flush=True)
            print(erase, end="", file=sys.stderr, flush=True)
            return future.result()
        except KeyboardInterrupt:
            print(f"{erase}Stopped.", file=sys.stderr, flush=True)
            os._exit(INTERRUPTED)  # an ordinary exit would wait for the solver
