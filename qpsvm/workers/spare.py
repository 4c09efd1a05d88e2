"""Run one task of an ordinary solve in a worker, where it can be stopped at any moment."""

import atexit
import os
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from qpsvm.workers.worker import Announce, PackedData, Worker, WorkerSetup

_idle: list[Worker] = []  # each keeps its fork server, so that only the first task waits for one
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def _close_all() -> None:
    while _idle:
        _idle.pop().close()


def run_apart[Result](
    task: Callable[[Any, Announce], Result], given: Any, seconds: float
) -> Result:
    """`task(given, announce)`. It raises `WorkerLost` after `seconds`, or if the worker dies."""
    import cloudpickle

    try:
        worker = _idle.pop()
    except IndexError:
        worker = Worker(WorkerSetup(threads=None, modules=("cvxpy", task.__module__)))
    try:
        return worker.run(task, PackedData(uuid4().hex, cloudpickle.dumps(given)), seconds, seconds)
    finally:
        worker.rest()
        _idle.append(worker)
