"""The far side of a worker: a process that loads the libraries once and forks workers on demand.

A fork takes milliseconds where a new interpreter takes seconds, so a hung solver is cheap to kill.
The fork server never runs a solver, so it is always free to notice that the run has ended. It never
loads the user's script either, which therefore needs no `__main__` guard.
"""

import gc
import importlib
import os
import pickle
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import NoReturn

_PARENT_CHECK_SECONDS = 0.5


def main() -> None:
    """Arguments: the control connection's descriptor, the run's process id, modules to load."""
    control, run = Connection(int(sys.argv[1])), int(sys.argv[2])
    for module in sys.argv[3:]:
        with suppress(ImportError):  # the solver that needs it reports this, in its own row
            importlib.import_module(module)
    gc.freeze()  # or a worker's first collections would copy every page it shares
    with suppress(EOFError, OSError):
        control.send("ready")
        while True:
            _await_order(control, run)
            _raise_one_worker(control, run)
    os._exit(0)


def end_group(leader: int) -> None:
    """Kill a worker together with any program that its solver started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _await_order(control: Connection, run: int) -> None:
    # The run's death closes the connection, unless a process forked from it holds a copy.
    while not control.poll(_PARENT_CHECK_SECONDS):
        if os.getppid() != run:
            raise EOFError


def _raise_one_worker(control: Connection, run: int) -> None:
    line = Connection(recv_handle(control))
    worker = os.fork()
    if worker == 0:
        control.close()
        _serve(line)
    try:
        line.close()
        os.setpgid(worker, worker)
        control.send(worker)
        _await_order(control, run)
        control.recv()
    finally:
        end_group(worker)
        status = os.waitpid(worker, 0)[1]
    control.send(os.waitstatus_to_exitcode(status))


def _serve(line: Connection) -> NoReturn:
    """Run tasks until killed. Each gets the data last sent and a way to report its progress."""
    try:
        os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # both now lead nowhere
        with suppress(OSError):  # asks Linux to take this process first when memory runs out
            Path("/proc/self/oom_score_adj").write_text("1000")
        data = None
        while True:
            task, has_new_data = line.recv()
            if has_new_data:
                del data
                data = pickle.loads(line.recv_bytes())
            line.send(task(data, line.send))
    except MemoryError:
        os.kill(os.getpid(), signal.SIGKILL)  # the same end as the system would give it
    finally:
        os._exit(1)
