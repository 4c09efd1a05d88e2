"""Where jobs run: on this machine's workers, or on those of a Dask cluster."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Protocol

from qpsvm.workers.cluster import connect
from qpsvm.workers.worker import PackedData, Worker, WorkerSetup

# A client that was killed cannot ask the cluster to end its workers, so idle ones end themselves.
_IDLE_SECONDS = 5.0


class Job[Result](Protocol):
    def __call__(self, worker: Worker, data: PackedData) -> Result: ...

    def lost(self, message: str) -> Result:
        """The result when the job took down whatever was running it."""


class Pool(ABC):
    def run[Result](self, jobs: Iterable[tuple[Job[Result], PackedData]]) -> Iterator[Result]:
        """Results as they finish. A job is drawn only when there is a worker free for it."""
        waiting = iter(jobs)
        running: dict[Future[Result], Job[Result]] = {}
        while True:
            while len(running) < self._width() and (drawn := next(waiting, None)):
                running[self._submit(*drawn)] = drawn[0]
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield self._result(future, running.pop(future))

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _width(self) -> int: ...

    @abstractmethod
    def _submit[Result](self, job: Job[Result], data: PackedData) -> Future[Result]: ...

    def _result[Result](self, future: Future[Result], job: Job[Result]) -> Result:
        return future.result()


class LocalPool(Pool):
    """A thread to watch each worker process."""

    def __init__(self, setup: WorkerSetup) -> None:
        self._workers = [Worker(setup) for _ in range(setup.jobs)]
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(setup.jobs)

    def close(self) -> None:
        for worker in self._workers:
            worker.cancel()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()

    def _width(self) -> int:
        return len(self._workers)

    def _submit[Result](self, job: Job[Result], data: PackedData) -> Future[Result]:
        return self._threads.submit(self._on_idle_worker, job, data)

    def _on_idle_worker[Result](self, job: Job[Result], data: PackedData) -> Result:
        worker = self._idle.get()
        try:
            return job(worker, data)
        finally:
            self._idle.put(worker)


class DaskPool(Pool):
    """Each Dask worker watches one worker process of ours, so a solver cannot take it down."""

    def __init__(self, setup: WorkerSetup, address: str) -> None:
        self._client = connect(address, as_default=False)
        self._setup = setup
        self._executor = self._client.get_executor(pure=False)
        self._sent: tuple[str, Any] = ("", None)

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        with suppress(OSError):
            self._client.run(_dismiss, self._setup, on_error="ignore")
        self._client.close()

    def _width(self) -> int:
        return max(1, len(self._client.nthreads()))

    def _submit[Result](self, job: Job[Result], data: PackedData) -> Future[Result]:
        from dask import config

        if self._sent[0] != data.fingerprint:
            # As a task and not scattered, so that the scheduler can remake it for a lost worker.
            with config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
                remote = self._client.submit(PackedData, data.fingerprint, data.content, pure=False)
            self._sent = (data.fingerprint, remote)
        return self._executor.submit(_on_hosted_worker, job, self._setup, self._sent[1])

    def _result[Result](self, future: Future[Result], job: Job[Result]) -> Result:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:
            return job.lost("every Dask worker that took this cell was lost")


class _Host:
    """The one worker of this Dask worker. Its lock keeps the cells here to one at a time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._hosted: tuple[WorkerSetup, Worker] | None = None
        self._timer: threading.Timer | None = None

    def run[Result](self, job: Job[Result], setup: WorkerSetup, data: PackedData) -> Result:
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
            if self._hosted is None or self._hosted[0] != setup:
                self._close()
                self._hosted = (setup, Worker(setup))
            try:
                return job(self._hosted[1], data)
            finally:
                self._timer = threading.Timer(_IDLE_SECONDS, self._close_when_free)
                self._timer.daemon = True
                self._timer.start()

    def dismiss(self, setup: WorkerSetup) -> None:
        """End the worker now, in mid-cell if need be, unless it has passed to another run."""
        hosted = self._hosted
        if hosted is not None and hosted[0] == setup:
            hosted[1].cancel()
            self._close_when_free()

    def _close_when_free(self) -> None:
        with self._lock:
            self._close()

    def _close(self) -> None:
        if self._hosted is not None:
            self._hosted[1].close()
            self._hosted = None


_HOST = _Host()


def _on_hosted_worker[Result](job: Job[Result], setup: WorkerSetup, data: PackedData) -> Result:
    return _HOST.run(job, setup, data)


def _dismiss(setup: WorkerSetup) -> None:
    _HOST.dismiss(setup)
