"""Any solver can be stopped, says why it failed, and leaves the process as it was."""

import os
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import qpsvm
from formulations.cvxpy_internals import Compiled
from qpsvm.solvers.cvxpy import quirks, run
from tests.support import assert_close, blobs


@pytest.fixture
def in_a_worker(monkeypatch):
    monkeypatch.setitem(quirks.QUIRKS, "CLARABEL", replace(quirks.QUIRKS["CLARABEL"], most_work=0))


def solve(formulation=None, **options):
    return qpsvm.solve(formulation or qpsvm.SoftMargin(), *blobs(), solver="clarabel", **options)


@pytest.mark.usefixtures("in_a_worker")
@pytest.mark.parametrize("formulation", [qpsvm.RegularizedHinge(0.1), qpsvm.L1SVM().dual()])
def test_a_worker_gives_the_same_answer(formulation):
    found = solve(formulation)
    assert found.status == "optimal"
    assert_close(found.theta, qpsvm.solve(formulation, *blobs(), solver="piqp").theta, 1e-6)


@pytest.mark.usefixtures("in_a_worker")
def test_a_deaf_solver_is_ended_and_an_abort_is_an_error(monkeypatch):
    def replace_solver(act):
        monkeypatch.setattr(run._Order, "__reduce__", lambda _: act, raising=False)

    replace_solver((time.sleep, (3600,)))
    assert solve(time_limit=0.2).status == "limit"
    replace_solver((os.abort, ()))
    with pytest.raises(qpsvm.InputError, match="lack of memory"):
        solve()


def test_a_solver_s_own_error_reaches_the_user(monkeypatch):
    def refuse(*_):
        raise LookupError("Model too large\nfor this licence")

    monkeypatch.setattr(Compiled, "solve", refuse)
    for formulation in (qpsvm.SoftMargin(), qpsvm.HardMargin()):
        found = qpsvm.solve(formulation, [[0], [1]], [0, 1], solver="clarabel")
        assert (found.status, found.message) == (
            "failed",
            "clarabel failed. Its error: Model too large for this licence",
        )


def test_options_stay_in_each_solver_s_range_and_place():
    assert quirks.solver_options("scip", 0.1) == {"numerics/feastol": 1e-3}
    assert quirks.solver_options("cplex", None, 5.0) == {"cplex_params": {"timelimit": 5.0}}
    assert quirks.solver_options("mosek", 1e-9)["mosek_params"]["MSK_DPAR_INTPNT_TOL_PFEAS"] == 1e-9


def test_threads_leave_the_warning_filters_alone():
    solve(qpsvm.L1SVM())
    before = list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        assert {each.status for each in pool.map(solve, [qpsvm.L1SVM()] * 24)} == {"optimal"}
    assert warnings.filters == before
