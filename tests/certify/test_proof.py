"""`optimal` is a proof: rounding counts against an answer."""

import importlib
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics.pairwise import additive_chi2_kernel, sigmoid_kernel
from sklearn.svm import SVC

import qpsvm
from qpsvm.certify import rounding
from qpsvm.certify.exact import face
from qpsvm.certify.exact.rationals import Binary
from qpsvm.certify.witness import check_witness, is_certain
from tests.support import assert_close, blobs, posed, separable

BEYOND_FLOAT64 = {20_098, 20_134, 20_151}  # seeds whose exact optimum has scores that cancel


@pytest.fixture
def fuzz(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("fuzz")


@pytest.mark.parametrize("first", range(20_000, 20_360, 90))
def test_no_verdict_is_wrong_on_nasty_problems(fuzz, first):
    trials = {seed: fuzz.trial(seed) for seed in range(first, first + 90)}
    assert not {seed: faults for seed, (_, _, faults) in trials.items() if faults}
    linear = {seed: ok for seed, (route, ok, _) in trials.items() if route not in fuzz.NOT_LINEAR}
    assert {seed for seed, ok in linear.items() if not ok} <= BEYOND_FLOAT64


def test_the_fuzzer_catches_a_check_that_trusts_float64(fuzz, monkeypatch):
    monkeypatch.setattr("qpsvm.certify.stages.settle", lambda problem, attempt, *_: attempt)
    assert any(fuzz.trial(seed)[2] for seed in range(20_000, 20_090))


@pytest.mark.parametrize("unit", [1e-9, 1e-14, 1e-40])
def test_tiny_units_scale_theta_down_with_them(unit):
    X, y = blobs(400, 5)
    X, y = X[y + np.arange(400) % 3 > 0], y[y + np.arange(400) % 3 > 0]
    expected = qpsvm.solve(qpsvm.SoftMargin(), X * 1e-3, y).theta * (unit / 1e-3)
    found = qpsvm.solve(qpsvm.SoftMargin(), X * unit, y)
    assert found.status == "optimal"
    assert_close(found.theta, expected)
    assert not qpsvm.check(found.formulation, X * unit, y, theta=2 * expected, theta0=1).ok


def test_an_optimum_that_no_float_holds_passes_and_its_neighbour_does_not():
    X, y, soft = [[7e5], [13e5], [1e6]], [-1, 1, 1], qpsvm.SoftMargin(1e4)
    theta, theta0 = Fraction(2, 300_000), Fraction(-17, 3)
    assert qpsvm.check(soft, X, y, theta=[theta], theta0=theta0).ok
    assert not qpsvm.check(soft, X, y, theta=[theta * (1 - 1e-11)], theta0=theta0).ok


def test_data_may_be_read_as_it_prints():
    X, y, soft = [[0.1], [0.2], [0.3], [0.0]], [1, 1, -1, -1], qpsvm.SoftMargin()
    assert 0 < qpsvm.solve(soft, X, y).theta[0] < 1e-16  # 0.1 + 0.2 is not 0.3
    verdict = qpsvm.check(soft, X, y, theta=[0], theta0=0)
    assert verdict.ok
    assert "as it prints" in verdict.kkt.verdict


def test_what_cannot_be_proved_is_inaccurate_and_the_advice_works(monkeypatch):
    monkeypatch.setattr(face, "_MOST_WORK", 0)
    X, y = blobs(41, 2)
    found = qpsvm.solve(qpsvm.SoftMargin(), X * 1e-12, y)
    assert (found.status, found.kkt["rounding"].ok) == ("inaccurate", False)
    assert "tandardize" in found.message
    assert qpsvm.solve(qpsvm.SoftMargin(), X * 1e-12, y, standardize=True).status == "optimal"


@given(st.integers(0, 10**6), st.sampled_from([None, qpsvm.RBF(2.0)]), st.integers(-6, 6))
def test_the_rounding_bounds_hold(seed, kernel, power):
    X, y = blobs(20, 3, seed=seed)
    X = X * 10.0**power + (1e4 if kernel is None else 0)
    problem = posed(qpsvm.SoftMargin(kernel=kernel), X, y)
    answer = problem.start_from(qpsvm.solve(problem.formulation, X, y))
    first = rounding.rough(problem, answer, problem.screen(answer, 1e-8).margins, 0.0, True)
    *_, finest = measurements = [first, *rounding.finer(problem, answer, first, True)]
    for each in measurements:
        assert (np.abs(each.shortfalls - finest.shortfalls) <= each.errors + finest.errors).all()


@given(st.lists(st.floats(-1e90, 1e90), min_size=3, max_size=30))
def test_a_sum_of_floats_is_exact(values):
    weights, X = np.array(values), np.column_stack([values[::-1], np.roll(values, 1)])
    expected = [sum(map(lambda w, x: Fraction(w) * Fraction(x), values, column)) for column in X.T]
    for rows in (X, sparse.csr_array(X)):
        assert [Fraction(int(s.p), int(s.q)) for s in Binary().combine(weights, rows)] == expected


def test_a_witness_must_be_exact():
    X, y = [[0.0, 0.0], [2.0, 2.0], [1.0, 1.0 + 2.0**-50]], [1, 1, -1]
    assert qpsvm.solve(qpsvm.HardMargin(), X, y).status != "not_separable"
    X[2][1] = 1.0
    assert qpsvm.solve(qpsvm.HardMargin(), X, y).status == "not_separable"


def test_float64_proves_a_witness_only_where_there_is_one():
    X, y = blobs(200, 10, apart=0.2)
    problem, weights = (
        posed(qpsvm.HardMargin(), X, y),
        qpsvm.solve(qpsvm.HardMargin(), X, y).witness,
    )
    assert is_certain(problem, check_witness(problem, weights))
    problem = posed(qpsvm.HardMargin(), *separable(200, 10))
    assert not is_certain(problem, check_witness(problem, np.ones(200)))


@pytest.mark.parametrize(("origin", "degree"), [(1e5, 3), (1.7e9, 2), (1.7e9, 3)])
def test_a_polynomial_far_from_the_origin_predicts_its_margins(origin, degree, tmp_path):
    X, y = origin + np.array([[0.0], [5], [28], [25], [13]]), np.array([1, -1, 1, 1, -1])
    found = qpsvm.solve(qpsvm.SoftMarginDual(kernel=qpsvm.Polynomial(degree)), X, y)
    assert found.status == "optimal"
    assert found.objective == pytest.approx(float(found.exact().objective), rel=1e-8)
    found.save(tmp_path / "model")
    scores = qpsvm.load(tmp_path / "model").decision_function(X)
    np.testing.assert_allclose(y * scores, found.margins, atol=1e-4)


def test_a_kernel_that_is_concave_only_when_balanced():
    X = np.random.default_rng(1).dirichlet(np.ones(4), 60)
    y, soft = X[:, 0] > X[:, 1], qpsvm.SoftMarginDual(kernel=additive_chi2_kernel)
    expected = SVC(kernel=additive_chi2_kernel, tol=1e-10).fit(X, y).decision_function(X)
    for solver in ("native", "clarabel"):
        found = qpsvm.solve(soft, X, y, solver=solver)
        np.testing.assert_allclose(found.decision_function(X), expected, atol=1e-4)
        assert qpsvm.audit(found, X, y).ok
    with pytest.raises(qpsvm.InputError, match="indefinite"):
        qpsvm.solve(soft.with_params(offset=False), X, y)


def test_the_nearest_semidefinite_matrix(tmp_path):
    X, y = blobs(40)
    gram = sigmoid_kernel(X, gamma=2.0)
    with pytest.raises(qpsvm.InputError, match="nearest_semidefinite=True"):
        qpsvm.solve(qpsvm.SoftMarginDual(kernel="precomputed"), gram, y)
    values, vectors = np.linalg.eigh(gram)
    expected = qpsvm.solve(qpsvm.SoftMargin(), vectors * np.sqrt(values.clip(0)), y)
    found = qpsvm.solve(
        qpsvm.SoftMarginDual(kernel=qpsvm.Precomputed(nearest_semidefinite=True)), gram, y
    )
    assert found.objective == pytest.approx(expected.objective)
    assert f"{np.linalg.norm(values.clip(None, 0)):.3g}" in found.message
    found.save(tmp_path / "model")
    assert_close(y * qpsvm.load(tmp_path / "model").decision_function(gram), expected.margins)
    assert "given that" in str(found.kkt)


@pytest.mark.parametrize("noise", [0.0, 1.0])
@pytest.mark.parametrize("loss", [cp.sum_squares, cp.norm1])
def test_large_targets_excuse_no_gap(loss, noise):
    A, line = np.column_stack([np.ones(5), np.arange(5.0)]), cp.Variable(2)
    problem = cp.Problem(
        cp.Minimize(loss(A @ line - A @ [3e6, 1e6] - noise * np.array([1, -2, 0, 2, -1])))
    )
    line.value = np.array([3e6 + 2.5, 1e6])
    assert not qpsvm.check_problem(problem).ok


def test_check_problem_says_what_it_rests_on():
    x = cp.Variable(value=1.0)
    report = qpsvm.check_problem(cp.Problem(cp.Minimize(cp.square(x - 1) + x * 0)))
    assert report.ok
    assert "rests on a bound within a box" in str(report)


@pytest.mark.parametrize("seed", [1688, 4082, 7232, 8061, 9107])
def test_a_choice_among_tied_alphas_leaves_a_far_polynomial_as_it_is(fuzz, seed):
    assert fuzz.trial(seed)[1:] == (True, [])


def test_the_free_alpha_steer_v_under_l1_only_where_they_can():
    from qpsvm.certify.rounding import Measurement
    from qpsvm.certify.steering import cost_of_steering

    X, y = blobs(80)
    best, problem = qpsvm.solve(qpsvm.L1SVM(), X, y), posed(qpsvm.L1SVM(), X, y)
    pulls, v = np.abs(1 - best.margins) + 1e-15, problem.weighted_sum(best.alpha)

    def cost(doubt, alpha=best.alpha, theta=best.theta):
        measured = Measurement(pulls, 0.0, 0.0, 0.0, 0.0, v=v, v_errors=np.full(3, doubt))
        return cost_of_steering(problem, alpha, theta, measured, pulls)

    assert cost(1e-7) < 1e-15
    assert (
        cost(1.0) == cost(1e-7, alpha=best.alpha.round()) == cost(1e-7, theta=-best.theta) == np.inf
    )
