import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import qpsvm
from qpsvm import HardMargin, InputError, SoftMargin, check
from qpsvm.cli.output import plain
from qpsvm.data.rows import Rows
from tests.support import CASES, blobs, case_data, case_formulations, separable

OPTIMAL = [name for name, case in CASES.items() if case["status"] == "optimal"]
X, y = blobs()
X = X + 1.0
SOFT = SoftMargin(0.3)
BEST = qpsvm.solve(SOFT, X, y)
LINE, SIDES = np.array([[0.0], [3.0]]), [-1, 1]  # θ = 2/3, θ₀ = −1, α = 2/9


def classifier(solution):
    return {"theta": solution.theta, "theta0": solution.theta0}


def objective(theta, theta0, C=0.3):
    return theta @ theta / 2 + C * np.maximum(0, 1 - y * (X @ theta + theta0)).sum()


@pytest.mark.parametrize("parts", ["theta theta0 alpha", "theta theta0", "theta", "alpha"])
@pytest.mark.parametrize("name", OPTIMAL)
def test_the_exact_optimum_passes_and_a_slightly_wrong_one_fails(name, parts):
    case = CASES[name]
    case = case | {"alpha": case["one_optimal_alpha"], "theta0": case["theta0_interval"][0]}
    answer = {part: np.array(case[part]) for part in parts.split()}
    for formulation in case_formulations(name):
        report = check(formulation, *case_data(name), **answer)
        assert report.ok, report
        assert (report.excess, report.changed_predictions, report.diagnosis) == (0, 0, "")
    first = parts.split()[0]
    answer[first] = answer[first] * 1.01 if answer[first].any() else answer[first] + 0.01
    report = check(formulation, *case_data(name), **answer)
    assert not report.ok
    assert "not optimal" in str(report)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.floats(-3, 1))
def test_the_measures_match_a_direct_computation(seed, power):
    noise = 10**power * np.random.default_rng(seed).normal(size=4)
    theta, theta0 = BEST.theta + noise[:3], BEST.theta0 + noise[3]
    report = check(SOFT, X, y, theta=theta, theta0=theta0)
    assert not report.ok
    assert report.excess == pytest.approx(objective(theta, theta0) / BEST.objective - 1, rel=1e-6)
    assert report.distance == pytest.approx(np.linalg.norm(noise[:3]))
    assert report.changed_predictions == np.sum(np.sign(X @ theta + theta0) != BEST.predict(X))


@pytest.mark.parametrize("shift", [0.0, 1e6])
@pytest.mark.parametrize("error", [1.0, 1.01])
def test_a_whole_answer_takes_no_solve_and_few_passes(monkeypatch, shift, error):
    best = qpsvm.solve(SOFT, X + shift, y)
    passes = ["validation"]
    for name in ("scores", "combine", "magnitudes"):
        original = getattr(Rows, name)

        def counted(*arguments, original=original):
            passes.append(original)
            return original(*arguments)

        monkeypatch.setattr(Rows, name, counted)
    monkeypatch.delattr("qpsvm.auditing.judge.answer")
    report = check(SOFT, X + shift, y, **classifier(best), alpha=best.alpha * error)
    assert report.ok == (error == 1)
    assert report.kkt.conditions
    if report.ok:
        assert "optimal" in str(report)
        assert json.loads(json.dumps(plain(report)))["excess"] == 0
    assert len(passes) <= 4


def test_a_loose_tolerance_passes_an_answer_and_still_measures_it():
    theta = BEST.theta * 1.01
    report = check(SOFT, X, y, theta=theta, theta0=BEST.theta0, tol=1e-2)
    assert report.ok
    assert report.excess == pytest.approx(objective(theta, BEST.theta0) / BEST.objective - 1)


def solved(formulation):
    return classifier(qpsvm.solve(formulation, X, y))


def with_a_column_of_ones():
    theta = qpsvm.solve(SoftMargin(0.3, offset=False), np.c_[X, np.ones(len(y))], y).theta
    return {"theta": theta[:-1], "theta0": theta[-1]}


@pytest.mark.parametrize("decimals", [None, 3])
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (solved(SoftMargin(0.3, half=False)), "other convention for C (half"),
        (solved(SoftMargin(0.6)), "other convention for C (twice"),
        (solved(SoftMargin(0.3 / 60)), "mean loss in place of the sum"),
        (solved(SoftMargin(0.3, offset=False)), "no offset"),
        (with_a_column_of_ones(), "penalized offset"),
        ({"theta": -BEST.theta, "theta0": -BEST.theta0}, "sign flipped"),
        ({"theta": 3 * BEST.theta, "theta0": 3 * BEST.theta0}, "rescaled by"),
        ({"theta": BEST.theta, "theta0": -BEST.theta0}, "θ·x − b"),
        ({"theta": BEST.theta, "theta0": BEST.theta0 + 0.1}, "θ is right"),
        (classifier(BEST) | {"alpha": BEST.alpha * y}, "With |α| the answer is optimal"),
        (classifier(BEST) | {"alpha": BEST.alpha[::-1]}, "but α is not."),
        ({"alpha": qpsvm.solve(SoftMargin(0.15), X, y).alpha}, "other convention for C"),
    ],
)
def test_a_slip_is_named(answer, words, decimals):
    if decimals:
        answer = {name: np.round(part, decimals) for name, part in answer.items()}
    report = check(SOFT, X, y, **answer, decimals=decimals)
    assert not report.ok
    assert words in report.diagnosis
    assert words in str(report)


def test_multipliers_in_other_units_are_named():
    report = check(SOFT, X, y, **classifier(BEST), alpha=2 * BEST.alpha)
    assert "rescaled, to 2 times" in report.diagnosis
    assert report.excess == pytest.approx(0, abs=1e-12)


def test_noise_gets_no_diagnosis():
    assert (
        check(SOFT, X, y, theta=BEST.theta + np.array([0.1, -0.1, 0]), theta0=0.3).diagnosis == ""
    )


def test_an_offset_where_the_problem_has_none():
    report = check(SoftMargin(0.3, offset=False), X, y, **classifier(BEST))
    assert report.excess == math.inf
    assert "with an offset" in report.diagnosis
    assert "fixes θ₀ at 0" in report.diagnosis


@pytest.mark.parametrize(
    ("answer", "ok"),
    [
        ({"theta": [0.67], "theta0": -1}, True),
        ({"theta": [2 / 3], "theta0": -1}, True),
        ({"theta": [0.66], "theta0": -1}, False),
        ({"theta": [0.67], "theta0": -1.01}, False),
        ({"alpha": [0.22, 0.22]}, True),
        ({"theta": [0.67], "theta0": -1, "alpha": [0.22, 0.23]}, False),
    ],
)
def test_decimals_accepts_only_the_optimum_correctly_rounded(answer, ok):
    assert check(HardMargin(), LINE, SIDES, **answer, decimals=2).ok == ok


def test_decimals_accepts_any_of_several_optima():
    twice, sides = [[0.0], [3.0], [3.0]], [-1, 1, 1]
    for alpha, ok in [
        ([0.22, 0.02, 0.2], True),
        ([0.22, 0.22, 0], True),
        ([0.22, 0.1, 0.1], False),
    ]:
        assert check(HardMargin(), twice, sides, alpha=alpha, decimals=2).ok == ok
    for theta0, ok in [(-1.0, True), (0.1, True), (0.11, False)]:  # θ = 0.3003, θ₀ in [−1, 0.0991]
        answer = {"theta": [0.3], "theta0": theta0}
        assert check(SoftMargin(0.1001), LINE, SIDES, **answer, decimals=2).ok == ok


def test_an_infeasible_hard_margin_answer_is_not_below_the_optimum():
    report = check(HardMargin(), LINE, SIDES, theta=[1 / 3], theta0=-0.5)
    assert not report.ok
    assert report.excess == math.inf
    assert report.kkt["primal_feasibility"].worst_rows == (0, 1)
    assert "rescaled by 0.5" in report.diagnosis
    assert "least margin is 0.5" in report.diagnosis


def test_data_that_is_not_separable_has_no_optimum():
    report = check(HardMargin(), X, y, **classifier(BEST))
    assert (report.ok, report.excess, report.distance) == (False, None, None)
    assert "No hyperplane separates" in str(report)


def test_weights_labels_and_sparse_data():
    rows, signs = separable()
    labels, weights = np.where(signs > 0, "a", "b"), np.arange(60) % 3
    options = {"sample_weight": weights, "class_weight": {"a": 2}, "positive": "a"}
    best = qpsvm.solve(SOFT, rows, labels, **options)
    answer = {"theta": sparse.csr_array(best.theta[None]), "theta0": [best.theta0]}
    assert check(SOFT, sparse.csr_array(rows), labels, **answer, **options).ok
    assert not check(SOFT, rows, labels, **answer, positive="a").ok


@pytest.mark.filterwarnings("error")
def test_a_wild_answer_fails_quietly():
    report = check(SOFT, X * 1e60, y, alpha=np.full(60, 1e99))
    assert not report.ok
    assert str(report)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({}, "no answer"),
        ({"theta0": 1}, "no answer"),
        ({"theta": [1, 2]}, "theta has 2 values and needs 3"),
        ({"theta": [1, np.nan, 2]}, "theta is NaN at index 1"),
        ({"theta": [1, 2, 3], "theta0": np.inf}, "theta0 is inf"),
        ({"theta": ["a", "b", "c"]}, "real numbers"),
        ({"theta": [1j, 2, 3]}, "real numbers"),
        ({"alpha": np.ones((6, 10))}, "must be a vector"),
        ({"alpha": BEST.alpha[BEST.support]}, "zero for rows that are no support vector"),
        ({"theta": [1, 2, 3], "decimals": -1}, "decimals"),
        ({"theta": [1, 2, 3], "tol": 0}, "tol"),
    ],
)
def test_bad_answers_are_refused(answer, words):
    with pytest.raises(InputError, match=words):
        check(SOFT, X, y, **answer)


def test_many_rows_far_from_the_origin_are_checked_a_block_at_a_time():
    rows, labels = blobs(30_000, 20)
    rows += 1e6
    soft = qpsvm.SoftMargin(0.01)
    best = qpsvm.solve(soft, rows, labels)
    answer = {"theta": best.theta, "theta0": best.theta0}
    assert check(soft, rows, labels, **answer, alpha=best.alpha).kkt.ok
    assert not check(soft, rows, labels, **answer, alpha=np.roll(best.alpha, 2)).kkt.ok
