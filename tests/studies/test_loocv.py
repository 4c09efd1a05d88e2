import math
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.svm import SVC

import qpsvm
from qpsvm.core.attempt import Goal
from qpsvm.studies import inner_products
from qpsvm.studies import loocv as study
from qpsvm.studies.loo_bounds import MISTAKE, UNDECIDED, Bounds
from tests.support import CASES, blobs, case_data, case_formulations, separable


def brute_force(formulation, X, y, weights=None):
    """The rows that a cold solve on all the others gets wrong."""
    weights = np.ones(len(y)) if weights is None else weights
    mistakes = []
    for row in np.flatnonzero(weights):
        rest = np.arange(len(y)) != row
        if len(set(y[rest])) == 1:
            mistakes.append(row)
            continue
        refit = qpsvm.solve(formulation, X[rest], y[rest], sample_weight=weights[rest])
        assert refit.status == "optimal"
        if y[row] * refit.decision_function(X[[row]])[0] <= 1e-13:
            mistakes.append(row)
    return mistakes


@pytest.mark.parametrize(
    "name",
    [
        *("loo_interval", "loo_tie", "all_at_bound", "no_free_sv", "on_margin_alpha_zero"),
        *("theta_zero_xor", "many_sv", "wide", "duplicates_soft", "duplicates_hard", "C_1e-8"),
        *("C_1e8_separable", "shift_1e6_soft", "mixed_scales_soft", "base_hard_no_offset"),
    ],
)
def test_equals_brute_force_on_the_hard_cases(name):
    X, y = case_data(name)
    formulations = case_formulations(name)
    expected = brute_force(formulations[0], X, y)
    for formulation in formulations:  # the hinge form among them, so C is what is held fixed
        assert qpsvm.loocv(formulation, X, y).mistakes.tolist() == expected


@pytest.mark.parametrize(("name", "errors"), [("loo_interval", 2), ("loo_tie", 5)])
def test_known_counts(name, errors):
    assert qpsvm.loocv(qpsvm.SoftMargin(CASES[name]["C"]), *case_data(name)).errors == errors


@given(
    seed=st.integers(0, 10_000),
    C=st.sampled_from([0.01, 0.25, 1.0, 100.0]),
    offset=st.booleans(),
    on_grid=st.booleans(),
    weighted=st.booleans(),
)
def test_equals_brute_force(seed, C, offset, on_grid, weighted):
    X, y = blobs(n=15, d=1 + seed % 4, apart=0.7, seed=seed)
    X = X.round() if on_grid else X  # duplicates, ties and rows of zeros
    weights = np.random.default_rng(seed).integers(0, 4, 15) / 2 if weighted else np.ones(15)
    weights[:4] = 1
    formulation = qpsvm.SoftMargin(C, offset=offset)
    result = qpsvm.loocv(formulation, X, y, sample_weight=weights)
    expected = brute_force(formulation, X, y, weights)
    assert result.mistakes.tolist() == expected
    assert result.n == np.count_nonzero(weights)
    assert result.error_rate == pytest.approx(weights[expected].sum() / weights.sum())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.float32])
def test_matches_libsvm_with_no_refit(form):
    X, y = blobs(n=150, d=8)
    predicted = cross_val_predict(SVC(kernel="linear", tol=1e-7), X, y, cv=LeaveOneOut())
    result = qpsvm.loocv(form(X), y)
    assert result.mistakes.tolist() == np.flatnonzero(predicted != y).tolist()
    assert result.errors > result.solution.zero_one_risk * 150
    assert result.refits == 0


def test_a_beta_that_is_mere_rounding_proves_nothing():
    # Without a negative row every α is at C and θ₀ is an interval that takes in both verdicts.
    X = np.array([1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1])[:, None]
    y = np.array([1, 1, -1, -1, 1, -1, -1, -1, 1, -1, 1])
    formulation = qpsvm.SoftMargin(0.25)
    assert qpsvm.loocv(formulation, X, y).mistakes.tolist() == brute_force(formulation, X, y)


@pytest.mark.parametrize("scale", [1e-4, 1e4])
@pytest.mark.parametrize("d", [3, 60])
def test_the_bounds_are_blind_to_scale(scale, d):
    X, y = blobs(n=50, d=d)
    result = qpsvm.loocv(qpsvm.SoftMargin(scale**-2), scale * X, y)
    assert result.mistakes.tolist() == brute_force(qpsvm.SoftMargin(), X, y)
    assert result.refits == 0


def test_rows_outside_the_working_set_count():
    X, y = blobs(n=700, d=2, apart=0.5)
    formulation = qpsvm.SoftMargin(0.01)
    result = qpsvm.loocv(formulation, X, y)
    for row in np.argsort(np.abs(result.solution.margins))[:25]:
        refit = qpsvm.solve(formulation, np.delete(X, row, 0), np.delete(y, row))
        assert (refit.predict(X[[row]])[0] != y[row]) == (row in result.mistakes)


def test_kernels_however_given():
    X, y = blobs(n=40, apart=0.8)
    kernel = qpsvm.RBF(0.7)
    expected = brute_force(qpsvm.SoftMarginDual(5, kernel=kernel), X, y)
    gram = kernel(X, X)
    for given_as, rows in [(kernel, X), (kernel.__call__, X), ("precomputed", gram), (gram, None)]:
        result = qpsvm.loocv(qpsvm.SoftMarginDual(5, kernel=given_as), rows, y)
        assert (result.mistakes.tolist(), result.refits) == (expected, 0)


def test_a_kernel_too_large_to_store(monkeypatch):
    X, y = blobs(n=80)
    formulation = qpsvm.SoftMarginDual(kernel=qpsvm.RBF(0.7))
    expected = qpsvm.loocv(formulation, X, y).mistakes.tolist()
    monkeypatch.setattr(inner_products, "_MOST_STORED", 0)
    result = qpsvm.loocv(formulation, X, y)
    assert (result.mistakes.tolist(), result.refits) == (expected, 0)


@pytest.mark.parametrize("kernel", [None, "precomputed"])
def test_refits_alone_give_the_same_answer(monkeypatch, kernel):
    X, y = blobs(n=30)
    expected = qpsvm.loocv(X, y).mistakes.tolist()
    monkeypatch.setattr(Bounds, "of", lambda *_: None)
    result = qpsvm.loocv(qpsvm.SoftMarginDual(kernel=kernel), X @ X.T if kernel else X, y)
    assert (result.mistakes.tolist(), result.refits) == (expected, 30)


def test_other_formulations_refit_every_row():
    X, y = blobs(n=12)
    result = qpsvm.loocv(qpsvm.SquaredHinge(1.0), X, y)
    assert (result.mistakes.tolist(), result.refits) == (
        brute_force(qpsvm.SquaredHinge(1.0), X, y),
        12,
    )


@pytest.mark.parametrize("C", [1.0, math.inf])
def test_a_bad_trial_point_proves_nothing_false(C):
    X, y = separable(n=30, gap=0.05)
    wrong = np.isin(np.arange(30), brute_force(qpsvm.SoftMargin(C), X, y))
    bounds, rows = Bounds.of(qpsvm.solve(qpsvm.SoftMargin(C), X, y), Goal()), np.arange(30)
    rng, undecided = np.random.default_rng(0), 0
    for size in np.geomspace(1e-3, 1e3, 60):
        changes, ends = size * rng.normal(size=(30, 30)), size * rng.normal(size=(30, 2))
        changes *= rng.random((30, 30)) < 0.05
        verdicts = bounds.verdicts(rows, rows, changes, ends)
        assert ((verdicts == MISTAKE) == wrong)[verdicts != UNDECIDED].all()
        undecided += np.count_nonzero(verdicts == UNDECIDED)
    assert undecided > 900


@given(seed=st.integers(0, 10_000))
def test_the_hard_margin_keeps_its_bound(seed):
    result = qpsvm.loocv(qpsvm.HardMargin(), *separable(n=20, d=6, gap=0.05, seed=seed))
    assert set(result.mistakes) <= set(result.solution.support)
    assert result.errors <= result.bound == len(result.solution.support)


def test_the_only_row_of_a_class_is_a_mistake():
    result = qpsvm.loocv(qpsvm.HardMargin(), [[0.0], [1.0], [2.0], [9.0]], ["a", "a", "a", "b"])
    assert result.mistakes.tolist() == [3]
    assert "1 of 4 (25.00%)" in str(result)


def test_rows_keep_the_users_numbers():
    X, y = blobs(n=40)
    kept = np.arange(10, 40)
    result = qpsvm.loocv(qpsvm.as_dataset(X, y).take(kept))
    assert result.mistakes.tolist() == kept[qpsvm.loocv(X[kept], y[kept]).mistakes].tolist()


def test_no_count_without_a_classifier():
    result = qpsvm.loocv(qpsvm.HardMargin(), *blobs(apart=0.1))
    assert (result.ok, result.errors, result.bound, result.error_rate) == (False, None, None, None)
    assert "not_separable" in str(result)


def test_an_unverified_refit_is_not_counted(monkeypatch):
    def failing_refits(*arguments, warm_start=None, **settings):
        solution = qpsvm.solve(*arguments, **settings)
        return solution if warm_start is None else replace(solution, status=qpsvm.Status.LIMIT)

    monkeypatch.setattr(study, "solve", failing_refits)
    result = qpsvm.loocv(qpsvm.SoftMargin(0.25), *case_data("loo_tie"))
    assert len(result.unverified) >= result.refits > 0
    assert (result.ok, result.to_dict()["errors"]) == (False, None)
    assert "not verified" in str(result)


def test_the_time_limit_bounds_the_whole_call(monkeypatch):
    def slow(*arguments, time_limit, **settings):
        time.sleep(time_limit)
        return qpsvm.solve(*arguments, **settings)

    X, y = blobs(200)
    whole = qpsvm.loocv(X, y)
    monkeypatch.setattr(study, "solve", slow)
    part = qpsvm.loocv(X, y, time_limit=0.01)
    assert (part.errors, part.refits) == (None, 0)
    assert set(part.mistakes) <= set(whole.mistakes) <= {*part.mistakes, *part.unverified}
    assert "time limit ran out" in part.message
