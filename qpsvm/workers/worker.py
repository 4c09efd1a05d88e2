"""The near side of a worker: run a task in another process, and end it if it overstays."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from typing import Any
from uuid import uuid4

from formulations.errors import InputError
from qpsvm.limits import usable_memory
from qpsvm.workers.fork_server import end_group

# Loading, compiling and checking are off the clock, but must not hang the run either.
UNTIMED_LIMIT = 300.0
_WATCH_SECONDS = 0.05
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
)


class Clock(Enum):
    """What a task announces, so that the time limit covers the solve and nothing else."""

    STARTED = auto()
    STOPPED = auto()


type Announce = Callable[[Clock], None]


class Cause(StrEnum):
    LIMIT = "limit"
    CRASHED = "crashed"
    OUT_OF_MEMORY = "out_of_memory"


class WorkerLost(Exception):
    """A task ended without a result. The next one gets a new worker."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True)
class PackedData:
    """Data packed for a worker. It is sent only if the worker holds another fingerprint."""

    fingerprint: str
    content: bytes


@dataclass(frozen=True)
class WorkerSetup:
    threads: int | None = 1  # None leaves them as they are
    memory_limit: float | None = None  # bytes; None is an equal share of most of what is free
    modules: tuple[str, ...] = ()
    jobs: int = 1
    run: str = field(default_factory=lambda: uuid4().hex)  # tells apart runs that share a cluster


class Worker:
    """One process, reused from task to task. It starts when first needed."""

    def __init__(self, setup: WorkerSetup) -> None:
        if not hasattr(os, "fork"):
            raise InputError("benchmarks need Linux or macOS; on Windows, run them under WSL")
        self._setup = setup
        self._memory_limit = setup.memory_limit or 0.9 * usable_memory() / setup.jobs
        self._cancelled = threading.Event()
        self._server: _ForkServer | None = None
        self._line: Connection | None = None
        self._pid = 0
        self._holds: str | None = None

    def run[Result](
        self,
        task: Callable[[Any, Announce], Result],
        data: PackedData,
        limit: float,
        untimed: float = UNTIMED_LIMIT,
    ) -> Result:
        """`task(data, announce)`, which has `limit` seconds from STARTED to STOPPED."""
        try:
            line = self._line or self._start()
            has_new_data = data.fingerprint != self._holds
            line.send((task, has_new_data))
            if has_new_data:
                line.send_bytes(data.content)
                self._holds = data.fingerprint
            message = self._receive(line, untimed)
            while isinstance(message, Clock):
                message = self._receive(line, limit if message is Clock.STARTED else untimed)
            return message
        except (EOFError, OSError):
            raise _cause_of_death(self._stop()) from None
        except WorkerLost:
            self._stop()
            raise

    def cancel(self) -> None:
        """Make `run` raise CancelledError, from any thread."""
        self._cancelled.set()

    def rest(self) -> None:
        """End the process and any task in it. The next task gets a new one within milliseconds."""
        self._stop()

    def close(self) -> None:
        self._stop()
        if self._server is not None:
            self._server.close()
            self._server = None

    def _start(self) -> Connection:
        if self._server is None:
            server = _ForkServer(self._setup)
            server.await_ready(self._cancelled)
            self._server = server
        self._pid, self._line = self._server.fork()
        return self._line

    def _stop(self) -> int | None:
        """End the worker, and return its exit code if the fork server lives to tell it."""
        line, self._line, self._holds = self._line, None, None
        if line is None or self._server is None:
            return None
        try:
            return self._server.reap()
        except (EOFError, OSError):
            end_group(self._pid)
            self._server.close()
            self._server = None
            return None
        finally:
            line.close()

    def _receive(self, line: Connection, limit: float) -> Any:
        import psutil

        deadline = time.monotonic() + limit
        while not self._cancelled.is_set():
            if line.poll(_WATCH_SECONDS):
                return line.recv()
            if time.monotonic() > deadline:
                raise WorkerLost(Cause.LIMIT, f"stopped after {limit:.3g} s")
            with suppress(psutil.Error):
                if psutil.Process(self._pid).memory_info().rss > self._memory_limit:
                    message = f"stopped on passing {self._memory_limit / 1e9:.3g} GB"
                    raise WorkerLost(Cause.OUT_OF_MEMORY, message)
        raise CancelledError


class _ForkServer:
    """The run's end of `qpsvm.workers.fork_server`."""

    def __init__(self, setup: WorkerSetup) -> None:
        self._control, far_end = Pipe()
        program = "from qpsvm.workers.fork_server import main; main()"
        arguments = [str(far_end.fileno()), str(os.getpid()), *setup.modules]
        search_path = os.pathsep.join(str(folder) or os.curdir for folder in sys.path)
        threads = dict.fromkeys(_THREAD_VARIABLES, str(setup.threads)) if setup.threads else {}
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", program, *arguments],
                env={**os.environ, **threads, "PYTHONPATH": search_path},
                pass_fds=[far_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the run to handle
            )

    def await_ready(self, cancelled: threading.Event) -> None:
        while not self._control.poll(_WATCH_SECONDS):
            if cancelled.is_set():
                raise CancelledError
        try:
            self._control.recv()
        except EOFError:
            raise RuntimeError("a worker process could not start; its error is above") from None

    def fork(self) -> tuple[int, Connection]:
        # Each worker gets a line of its own: one killed in mid-message would garble a shared one.
        line, far_end = Pipe()
        with far_end:
            send_handle(self._control, far_end.fileno(), self._process.pid)
        return self._control.recv(), line

    def reap(self) -> int:
        self._control.send("stop")
        return int(self._control.recv())

    def close(self) -> None:
        self._control.close()
        self._process.kill()
        self._process.wait()


def _cause_of_death(exit_code: int | None) -> WorkerLost:
    if exit_code == -signal.SIGKILL:
        message = "the worker was killed outright, as the system does when memory runs out"
        return WorkerLost(Cause.OUT_OF_MEMORY, message)
    if exit_code is not None and exit_code < 0:
        return WorkerLost(Cause.CRASHED, f"the worker died: {signal.strsignal(-exit_code)}")
    code = "" if exit_code is None else f" with code {exit_code}"
    return WorkerLost(Cause.CRASHED, f"the worker exited{code}")
