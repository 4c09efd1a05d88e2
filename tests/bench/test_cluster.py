import os
import platform
import signal
import time

import psutil
import pytest

import qpsvm
from tests.support import two_workers

distributed = pytest.importorskip("distributed")


def test_a_cluster_finishes_the_grid_though_it_loses_a_worker(tmp_path):
    def steady(X, y):
        (tmp_path / f"{os.getpid()}.pid").touch()
        return [1.0], 0.0

    def fatal_once(X, y):
        if not (tmp_path / "lost").exists():
            (tmp_path / "lost").touch()
            (tmp_path / f"{os.getpid()}.pid").touch()
            dask_worker = psutil.Process(os.getppid()).ppid()
            assert dask_worker in dask_workers
            os.kill(dask_worker, signal.SIGKILL)
            time.sleep(600)
        return [1.0], 0.0

    solvers = [steady, fatal_once, lambda X, y: os._exit(1)]
    formulations = [qpsvm.SoftMargin(C) for C in (1, 2, 3)]
    with two_workers(tmp_path) as cluster:
        dask_workers = [nanny.pid for nanny in cluster.workers.values()]
        data = ([[-1.0], [1.0]], [0, 1])
        table = qpsvm.benchmark(
            data, formulations, solvers, scheduler=cluster.scheduler_address
        ).table
        assert sum(map(psutil.pid_exists, dask_workers)) == 1
        assert not any(psutil.pid_exists(int(file.stem)) for file in tmp_path.glob("*.pid"))
    assert table.outcome.tolist() == ["solved"] * 6 + ["crashed"] * 3
    assert table.cell.is_unique
    assert set(table.host) == {platform.node()}
