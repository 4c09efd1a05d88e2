"""Each condition of the check, with an answer that fails it."""

from dataclasses import replace

import numpy as np
import pytest

import qpsvm
from formulations.base import Answer
from qpsvm.certify.gap import check_answer
from qpsvm.certify.offset import offset_interval
from qpsvm.certify.witness import check_witness
from tests.support import CASES, blobs, case_data, case_formulations, posed

TOL = 1e-8
# θ = 1 and θ₀ = 0 under the hard margin, or any C ≥ ½.
LINE = np.array([[-1.0], [1.0], [3.0], [-4.0]]), np.array([-1.0, 1.0, 1.0, -1.0])
BEST = Answer(np.ones(1), 0.0, np.array([0.5, 0.5, 0.0, 0.0]))


def failing(formulation, **changes):
    changes = {
        name: np.array(value) if name != "theta0" else value for name, value in changes.items()
    }
    report = check_answer(posed(formulation, *LINE), replace(BEST, **changes), TOL)
    failed = {each.name: each.worst_rows for each in report.conditions if not each.ok}
    assert report.ok == (not failed)
    return failed


def exact_answer(name):
    case = CASES[name]
    theta0 = np.mean(case["theta0_interval"])
    return np.array(case["theta"]), theta0, np.array(case["one_optimal_alpha"])


def test_the_optimum_passes():
    assert failing(qpsvm.HardMargin()) == failing(qpsvm.SoftMargin(1)) == {}


def test_primal_feasibility():
    assert failing(qpsvm.HardMargin(), theta=[0.999]) == {"primal_feasibility": (0, 1)}
    assert failing(qpsvm.HardMargin(), theta=[-1.0])["primal_feasibility"] == (3, 2, 0)
    assert "primal_feasibility" in failing(qpsvm.SoftMargin(1, offset=False), theta0=1e-6)


def test_dual_feasibility():
    assert failing(qpsvm.HardMargin(), alpha=[0.5, 0.5, -0.1, 0]) == {"dual_feasibility": (2,)}
    assert failing(qpsvm.SoftMargin(0.5), alpha=[0.7, 0.7, 0, 0]) == {"dual_feasibility": (0, 1)}
    assert failing(qpsvm.HardMargin(), alpha=[0.5, 0.6, 0, 0]) == {"dual_feasibility": ()}


def test_stationarity():
    failed = failing(qpsvm.HardMargin(), alpha=[0.4, 0.4, 0, 0])
    assert set(failed) == {"stationarity", "duality_gap", "theta_bound"}


def test_slackness_names_the_rows():
    beyond = failing(qpsvm.SoftMargin(1), alpha=[0.4, 0.3, 0.1, 0])
    assert beyond["margin_slackness"] == (2,)
    assert "stationarity" not in beyond
    assert failing(qpsvm.SoftMargin(1), theta0=0.1)["bound_slackness"] == (0,)


def test_a_small_gap_does_not_pass_a_wrong_theta():
    theta, theta0, alpha = exact_answer("C_1e-8")
    problem = posed(qpsvm.SoftMargin(1e-8), *case_data("C_1e-8"))
    report = check_answer(problem, Answer(1.08 * theta, theta0, alpha), TOL)
    assert report["duality_gap"].ok
    assert not report["theta_bound"].ok
    assert not report.ok


def test_the_gap_is_primal_minus_dual():
    X, y = blobs(20)
    rng = np.random.default_rng(0)
    theta, alpha = rng.normal(size=3), rng.uniform(0, 2, 10).repeat(2)
    report = check_answer(posed(qpsvm.SoftMargin(2), X, y), Answer(theta, 0.3, alpha), TOL)
    primal = theta @ theta / 2 + 2 * np.maximum(0, 1 - y * (X @ theta + 0.3)).sum()
    dual = alpha.sum() - np.sum((X.T @ (alpha * y)) ** 2) / 2
    assert report.absolute_gap == pytest.approx(primal - dual)
    assert report.gap == pytest.approx((primal - dual) / primal)


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name]["status"] == "optimal"])
def test_exact_answers_pass_and_nearby_ones_fail(name):
    problem = posed(case_formulations(name)[0], *case_data(name))
    theta, theta0, alpha = exact_answer(name)
    assert check_answer(problem, problem.centred(Answer(theta, theta0, alpha)), TOL).ok
    wrong = 1.002 * theta if theta.any() else theta + 1e-6
    theta0 += problem.shift_of_scores(theta - wrong)
    assert not check_answer(problem, problem.centred(Answer(wrong, theta0, alpha)), TOL).ok


def test_an_imbalance_times_a_far_origin_cannot_forge_v():
    X, y = case_data("shift_1e9_soft")
    centre = X.mean(axis=0)
    # The optimum of ½‖θ − pull‖² + Σξ has θ = Σαy(x − centre) + pull, and Σαy = 2e-8 supplies pull.
    imbalance = 2e-8
    pull = imbalance * centre
    declared = qpsvm.declare(qpsvm.SoftMargin(1), X - centre, y)
    theta = declared.variables["theta"]
    tilted = type(declared.problem.objective)(declared.problem.objective.expr - pull @ theta)
    type(declared.problem)(tilted, declared.problem.constraints).solve("CLARABEL")
    reading = declared.read()
    alpha = reading.alpha.clip(0, 1)
    freest = np.minimum(alpha, 1 - alpha).argmax()
    alpha[freest] += y[freest] * (imbalance - alpha @ y)
    np.testing.assert_allclose(X.T @ (alpha * y), reading.theta, atol=1e-3)  # it looks stationary
    assert np.linalg.norm(reading.theta - CASES["shift_1e9_soft"]["theta"]) > 1

    problem = posed(qpsvm.SoftMargin(1), X, y)
    forged = problem.centred(Answer(reading.theta, reading.theta0 - reading.theta @ centre, alpha))
    assert not check_answer(problem, forged, TOL)["stationarity"].ok


def test_says_when_rounding_explains_the_gap():
    X, y = np.array([[0.1], [0.2], [0.7], [0.3]]), np.array([1.0, 1.0, 1.0, -1.0])
    best = qpsvm.solve(qpsvm.SoftMargin(0.7), X, y)
    assert best.kkt.ok
    nudged = Answer(np.zeros(1), 1.0, best.alpha * (1 + np.array([4e-16, -4e-16, 0, 0])))
    again = posed(qpsvm.SoftMargin(0.7), X, y).certify(nudged, TOL)
    assert again.ok
    assert again.by_rounding
    assert "rounded" in str(again)


def test_the_offset_interval_is_where_the_loss_is_least():
    X, y = blobs(12, 2)
    weights = np.array([0.1, 0.3, 0.2, 0.3] * 3)
    for sample_weight in (None, weights):
        problem = posed(qpsvm.SoftMargin(1), X, y, sample_weight=sample_weight)
        scores = X @ [0.1, 0.05]
        grid = np.linspace(-2, 2, 4001)
        loss = np.maximum(0, 1 - y * (scores + grid[:, None])) @ problem.costs
        flat = grid[loss <= loss.min() + 1e-12]
        assert offset_interval(problem, scores) == pytest.approx((flat[0], flat[-1]), abs=2e-3)


def test_weights_that_nearly_meet_only_bound_the_margin():
    X, y = case_data("margin_1e-6")
    weights = np.array(CASES["margin_1e-6"]["one_optimal_alpha"])
    for shift in (0.0, 1e6):
        witness = check_witness(posed(qpsvm.HardMargin(), X + shift, y), weights)
        assert not witness.proves
        assert witness.margin_bound == pytest.approx(1e-6, rel=1e-3)
    assert check_witness(posed(qpsvm.HardMargin(), X, y), weights * (y > 0)) is None


def test_a_large_column_does_not_hide_a_small_one_that_separates():
    X, y = np.array([[1e9, 1e-9], [-1e9, 1e-9], [0, -1e-9]]), np.array([1.0, 1.0, -1.0])
    assert not check_witness(posed(qpsvm.HardMargin(), X, y), np.array([0.5, 0.5, 1.0])).proves


def test_rounding_excuses_no_large_gap():
    short = replace(BEST, theta=np.array([1 - 2e-16]))
    assert check_answer(posed(qpsvm.SoftMargin(1e9), *LINE), short, TOL).by_rounding
    assert not check_answer(posed(qpsvm.SoftMargin(1e15), *LINE), short, TOL).ok
