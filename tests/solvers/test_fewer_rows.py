"""A named solver on large data sees only the rows that matter."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import qpsvm
from qpsvm.solvers.cvxpy import family
from tests.support import assert_close, blobs, separable

X, y = blobs(6000, 4)


class Groups(qpsvm.Custom):
    C: float = 0.1

    def penalty(self, theta):
        return cp.norm(theta[:2]) + cp.norm(theta[2:])


@pytest.mark.parametrize("solver", ["clarabel", "osqp"])
@pytest.mark.parametrize(
    "formulation",
    [qpsvm.SoftMargin(1), qpsvm.SoftMarginDual(1), qpsvm.RegularizedHinge(1e-3), qpsvm.NuSVM(0.5)],
    ids=repr,
)
def test_the_answer_is_that_of_all_rows(formulation, solver):
    solution = qpsvm.solve(formulation, X * [1, 10, 100, 1e3], y, solver=solver)
    native = qpsvm.solve(formulation, X * [1, 10, 100, 1e3], y, solver="native")
    assert (solution.status, solution.solver) == ("optimal", solver)
    assert solution.rows_seen < len(y) / 4
    assert f"{solution.rows_seen:,} of 6,000 rows" in str(solution)
    assert_close(solution.theta, native.theta)
    assert native.methods


@pytest.mark.parametrize("formulation", [qpsvm.L1SVM(0.1), Groups()], ids=repr)
def test_any_penalty_meets_the_whole_problem(formulation):
    solution = qpsvm.solve(formulation, X, y, solver="clarabel")
    assert solution.status == "optimal"
    assert solution.rows_seen < len(y) / 4
    whole = qpsvm.declare(formulation, X, y).problem.solve("CLARABEL")
    assert solution.objective == pytest.approx(whole, rel=1e-7)


def test_a_hard_margin_and_a_witness():
    found = qpsvm.solve(qpsvm.HardMargin(), *separable(5000, 4), solver="clarabel")
    assert found.status == "optimal"
    assert found.margins.min() > 1 - 1e-9
    assert found.rows_seen < 1000
    assert qpsvm.solve(qpsvm.HardMargin(), X, y, solver="clarabel").status == "not_separable"


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_crowd_of_equal_rows_on_the_margin(form):
    rows = form(np.round(X))
    solution = qpsvm.solve(qpsvm.SoftMargin(1), rows, y, solver="osqp")
    assert solution.status == "optimal"
    assert_close(solution.theta, qpsvm.solve(qpsvm.SoftMargin(1), rows, y).theta)


@pytest.mark.parametrize(("n", "polish"), [(300, True), (1500, False)])
def test_small_problems_and_raw_answers_are_passed_whole(n, polish):
    found = qpsvm.solve(qpsvm.SoftMargin(1), X[:n], y[:n], solver="clarabel", polish=polish)
    assert found.rows_seen == n


def test_a_solver_that_fails_is_not_rescued_by_the_guide(monkeypatch):
    monkeypatch.setattr(family, "run_solver", lambda *_: family.Run("solver_error"))
    assert qpsvm.solve(qpsvm.SoftMargin(1), X, y, solver="osqp").status == "failed"
