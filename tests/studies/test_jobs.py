import joblib
import pytest

import qpsvm
from tests.support import blobs

X, Y = blobs(n=80, d=6)


def outcomes(n_jobs):
    tunings = (qpsvm.tune(X, Y, [0.01, 0.1, 1], folds=folds, n_jobs=n_jobs) for folds in (None, 3))
    errors = [tuning.table["validation_error"].tolist() for tuning in tunings]
    return errors, qpsvm.loocv(X, Y, n_jobs=n_jobs).mistakes.tolist()


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_change_nothing(backend):
    expected = outcomes(1)
    with joblib.parallel_config(backend=backend):
        assert outcomes(2) == expected


def test_dask_does_the_work():
    distributed = pytest.importorskip("distributed")
    expected = outcomes(1)
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",  # so that every task and result is serialized
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster), joblib.parallel_config(backend="dask"):
        assert outcomes(-1) == expected
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) >= 3
