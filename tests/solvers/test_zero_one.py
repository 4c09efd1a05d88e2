import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import nnls

import qpsvm
from formulations.base import Examples
from qpsvm.solvers.other import zero_one as zero_one
from tests.support import CASES, CASES_FOLDER, blobs, case_data, run


def widest(X, y, offset):
    """½‖θ‖² of the hard margin, as a least-distance problem solved by NNLS."""
    if offset:
        if np.ptp(y) == 0:
            return 0.0
        G = (X[y > 0][:, None] - X[y < 0]).reshape(-1, X.shape[1]) / 2
    else:
        G = y[:, None] * X
    size = np.abs(G).max()
    system = np.vstack([G.T / size, np.ones(len(G))])
    target = np.eye(len(system))[-1]
    residual = system @ nnls(system, target, maxiter=1000)[0] - target
    if residual[-1] > -1e-12:
        return np.inf
    theta = residual[:-1] / residual[-1] / size
    return theta @ theta / 2


def enumerated(X, y, C, offset=True, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    masks = map(np.array, itertools.product([True, False], repeat=len(y)))
    return min(
        C * weights[~kept].sum() + (widest(X[kept], y[kept], offset) if kept.any() else 0)
        for kept in masks
    )


def assert_recounted(solution, X, y, C, weights=1.0):
    mistakes = y * (X @ solution.theta + solution.theta0) < 1
    np.testing.assert_array_equal(solution.variables["mistake"], mistakes)
    objective = solution.theta @ solution.theta / 2 + C * np.sum(weights * mistakes)
    assert solution.objective == pytest.approx(objective, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("C", "scale", "shift", "offset"),
    [
        (1, 1, 0, True),
        (1, 1, 0, False),
        (0.05, 1, 0, True),
        (30, 1, 1e6, True),
        (1e6, 1, 0, True),
        (1, 1e7, 0, True),
        (1, 1e7, 0, False),
        (1, 1e-6, 0, True),
    ],
)
@pytest.mark.parametrize("helped", [True, False])
def test_ten_points_match_enumeration(C, scale, shift, offset, helped, monkeypatch):
    if not helped:  # SCIP alone, from the worst start

        def give_up(formulation, data, best, goal):
            return zero_one.refit(formulation, data, data.y == 0), []

        monkeypatch.setattr(zero_one, "_dive", give_up)
        monkeypatch.setattr(zero_one, "best_rows", lambda *_: None)
    X, y = blobs(10, 2, apart=0.6, seed=int(C) % 7)
    expected = enumerated(X * scale, y, C, offset)
    solution = qpsvm.solve(qpsvm.ZeroOne(C, offset=offset), X * scale + shift, y)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(expected, rel=1e-6, abs=0)
    assert solution.kkt is solution.alpha is None
    assert_recounted(solution, X * scale + shift, y, C)


def test_weights_and_sparse_rows():
    X, y = blobs(10, 2, apart=0.5)
    weights = np.arange(10) % 4.0
    solution = qpsvm.solve(qpsvm.ZeroOne(2), sparse.csr_array(X), y, sample_weight=weights)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(enumerated(X, y, 2, weights=weights), rel=1e-6)
    assert_recounted(solution, X, y, 2, weights)


@pytest.mark.parametrize("name", ["wide", "huge_scale_hard", "C_1e8_separable"])
def test_where_no_mistake_pays_it_is_the_hard_margin(name):
    solution = qpsvm.solve(qpsvm.ZeroOne(CASES[name]["C"] or 1), *case_data(name))
    assert solution.status == "optimal"
    np.testing.assert_allclose(solution.theta, CASES[name]["theta"], rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("offset", [True, False])
def test_the_declared_big_m_cuts_off_no_optimum(offset):
    X, y = blobs(8, 2, apart=0.6, seed=3)
    formulation = qpsvm.ZeroOne(3, offset=offset)
    problem = qpsvm.declare(formulation, X, y).problem
    assert problem.solve("SCIP") == pytest.approx(enumerated(X, y, 3, offset), rel=1e-4)
    solution = qpsvm.solve(formulation, X, y)
    bounds = formulation.largest_shortfalls(Examples(X, y, np.ones(8)), solution.objective)
    assert (1 - solution.margins <= bounds).all()


@pytest.mark.parametrize(
    "lie",
    [
        lambda found: replace(found, given_up=np.zeros(10, dtype=bool)),
        lambda found: replace(found, lower_bound=0.999 * found.lower_bound),
        lambda found: replace(found, lower_bound=1.001 * found.lower_bound),
        lambda found: replace(found, claim="unknown"),
    ],
)
def test_optimal_needs_the_proof_and_the_recount(lie, monkeypatch):
    search = zero_one.search
    monkeypatch.setattr(zero_one, "best_rows", lambda *_: None)
    monkeypatch.setattr(zero_one, "search", lambda *a: lie(search(*a)))
    X, y = blobs(10, 2, apart=0.3)
    solution = qpsvm.solve(qpsvm.ZeroOne(1), X, y)
    assert solution.status == "inaccurate"
    assert_recounted(solution, X, y, 1)


def test_a_time_limit_leaves_a_recounted_classifier():
    X, y = blobs(150, 4, apart=0.5)
    solution = qpsvm.solve(qpsvm.ZeroOne(1), X, y, time_limit=0.05)
    assert solution.status == "limit"
    assert_recounted(solution, X, y, 1)


def test_refusals(monkeypatch):
    with pytest.raises(qpsvm.InputError, match=r"501 × 3 .* soft margin"):
        qpsvm.solve(qpsvm.ZeroOne(), *blobs(501))
    with pytest.raises(qpsvm.InputError, match="use the solver scip"):
        qpsvm.solve(qpsvm.ZeroOne(), *blobs(10), solver="osqp")
    for C in (0, np.inf):
        with pytest.raises(qpsvm.InputError, match="C must"):
            qpsvm.ZeroOne(C)
    monkeypatch.setattr(zero_one, "find_spec", lambda name: None)
    with pytest.raises(qpsvm.InputError, match=r'pip install "qpsvm\[scip\]"'):
        qpsvm.solve(qpsvm.ZeroOne(), *blobs(10))


def test_command_and_compare():
    result = run("solve", CASES_FOLDER / "theta_zero_xor.csv", "-f", "zero-one", "--json")
    printed = json.loads(result.stdout)
    assert (result.exit_code, printed["objective"], printed["kkt"]) == (0, 2, None)
    comparison = qpsvm.compare([qpsvm.SoftMargin(), qpsvm.ZeroOne()], *blobs(10))
    assert comparison.agree
    assert list(comparison.table["solver"]) == ["osqp", "clarabel", "scip"]
