import math
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import qpsvm
from qpsvm.studies import stored_kernel
from qpsvm.studies import tune as study
from qpsvm.studies.splits import split_rows
from tests.support import blobs, separable

CS = [0.003, 0.1, 3.0]


def errors(tuning):
    return tuning.table["validation_error"].tolist()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_matches_grid_search_with_scaling_fitted_per_fold(kernel):
    X, y = blobs(n=120, d=5)
    X = X * [1, 10, 100, 0.1, 1] + 7
    X[0] *= 30  # an outlier, so that scaling on all the rows would show
    folds = StratifiedKFold(4, shuffle=True, random_state=3)
    model = make_pipeline(StandardScaler(), SVC(kernel=kernel, tol=1e-8))
    search = GridSearchCV(model, {"svc__C": [0.1, 1, 10]}, cv=folds).fit(X, y)
    formulation = qpsvm.SoftMarginDual(kernel=kernel)
    for given_as in (4, folds, folds.split(X, y)):
        tuning = qpsvm.tune(
            formulation, X, y, [0.1, 1, 10], folds=given_as, test_size=0, seed=3, standardize=True
        )
        assert errors(tuning) == pytest.approx(1 - search.cv_results_["mean_test_score"])
        assert search.best_params_ == {"svc__C": tuning.C}
        assert tuning.test_error is None
    assert tuning.table["validation_std"].tolist() == pytest.approx(
        search.cv_results_["std_test_score"]
    )
    np.testing.assert_allclose(
        tuning.solution.decision_function(X), search.decision_function(X), atol=1e-3
    )


def test_the_default_split_is_stratified_and_seeded():
    data = qpsvm.as_dataset(blobs(n=200)[0], np.arange(200) < 50)
    first, again, other = (split_rows(data, None, None, None, seed) for seed in (0, 0, 1))
    parts = [*first.folds[0], first.test]
    assert [(len(part), (data.y[part] > 0).sum()) for part in parts] == [
        (120, 30),
        (40, 10),
        (40, 10),
    ]
    assert first.test.tolist() == again.test.tolist() != other.test.tolist()


@given(rare=st.integers(4, 20), common=st.integers(4, 200), folds=st.sampled_from([None, 3]))
def test_parts_cover_the_weighted_rows_once_and_hold_both_classes(rare, common, folds):
    y = np.repeat([1, 0, 0], [rare, common, 2])
    data = qpsvm.as_dataset(np.ones((len(y), 1)), y, sample_weight=np.arange(len(y)) < len(y) - 2)
    split = split_rows(data, folds, None, None, 0)
    for fold in split.folds:
        assert sorted(np.concatenate([*fold, split.test])) == list(range(len(y) - 2))
        assert all(set(y[part]) == {0, 1} for part in (*fold, split.test))


def test_the_test_part_touches_nothing_but_the_test_error():
    X, y = blobs(n=100)
    first = qpsvm.tune(X, y, CS, standardize=True)
    test = first.split.test
    assert first.test_error == np.mean(first.solution.predict(X[test]) != y[test])
    X[test] *= -50
    second = qpsvm.tune(X, y, CS, standardize=True)
    pd.testing.assert_frame_equal(first.table, second.table)
    assert first.solution.theta.tolist() == second.solution.theta.tolist()
    assert second.test_error > 0.5 > first.test_error


def test_ties_go_to_more_regularization():
    X, y = separable(gap=2)
    by_C, by_lam = qpsvm.tune(X, y, [100, 1, 10, 1]), qpsvm.tune(X, y, lams=[1e-3, 0.1, 0.01])
    assert (by_C.C, by_C.ties) == (1, (1, 10, 100))
    assert (by_lam.lam, by_lam.ties) == (0.1, (0.1, 0.01, 1e-3))
    assert by_lam.solution.formulation == qpsvm.RegularizedHinge(0.1)
    assert str(by_C).count("tied") == 3
    assert "end of the grid" in by_C.message


@pytest.mark.parametrize(
    "formulation", [qpsvm.SoftMargin(half=False), qpsvm.RegularizedHinge(1, offset=False)]
)
@pytest.mark.parametrize("grid", [{"Cs": [0.05]}, {"lams": [0.05]}])
def test_C_and_lam_pose_the_same_refit(formulation, grid):
    tuning = qpsvm.tune(formulation, *blobs(), **grid)
    offset, half = formulation.offset, getattr(formulation, "half", True)
    for same in (
        qpsvm.SoftMargin(tuning.C, offset=offset, half=half),
        qpsvm.RegularizedHinge(tuning.lam, offset=offset),
    ):
        np.testing.assert_allclose(
            qpsvm.solve(same, tuning.solution.data).theta, tuning.solution.theta
        )


def test_weights_count_as_repeated_rows():
    X, y = blobs(n=60, apart=0.6)
    weights = np.random.default_rng(0).integers(0, 4, 60)
    rows = np.repeat(np.arange(60), weights)
    folds = [(np.arange(30), np.arange(30, 50))]
    repeated = [tuple(np.flatnonzero(np.isin(rows, part)) for part in folds[0])]
    weighted = qpsvm.tune(sparse.csr_array(X), y, CS, folds=folds, sample_weight=weights)
    plain = qpsvm.tune(X[rows], y[rows], CS, folds=repeated)
    assert errors(weighted) == pytest.approx(errors(plain))
    assert weighted.test_error == pytest.approx(plain.test_error)


def test_a_gram_matrix_tunes_as_its_kernel_does():
    X, y = blobs(n=60)
    kernel = qpsvm.RBF(0.5)
    expected, gram = (
        qpsvm.tune(qpsvm.SoftMarginDual(kernel=kernel), X, y, CS, folds=3),
        kernel(X, X),
    )
    for given_as, rows in [("precomputed", gram), (gram, None), (gram, X)]:
        tuning = qpsvm.tune(qpsvm.SoftMarginDual(kernel=given_as), rows, y, CS, folds=3)
        assert (errors(tuning), tuning.test_error) == (errors(expected), expected.test_error)
    with pytest.raises(qpsvm.InputError, match="square"):
        qpsvm.tune(qpsvm.SoftMarginDual(kernel="precomputed"), gram[:50], y[:50])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_storing_the_kernel_changes_nothing(monkeypatch, form):
    X, y = blobs(n=60)
    arguments = qpsvm.SoftMarginDual(kernel="rbf"), form(X * [1, 9, 3]), y, [0.3, 3]
    stored = qpsvm.tune(*arguments, standardize=True)
    monkeypatch.setattr(stored_kernel, "_MOST_ROWS", 0)
    pd.testing.assert_frame_equal(qpsvm.tune(*arguments, standardize=True).table, stored.table)


def test_an_indefinite_kernel_is_refused():
    with pytest.raises(qpsvm.InputError, match="indefinite"):
        qpsvm.tune(qpsvm.SoftMarginDual(kernel=lambda A, B: np.tanh(A @ B.T - 1)), *blobs())


def spoil(monkeypatch, when):
    def solve(real, formulation, data, *more, **settings):
        solution = real(formulation, data, *more, **settings)
        spoiled = when(formulation, data)
        return replace(solution, status=qpsvm.Status.INACCURATE) if spoiled else solution

    for name in ("solve", "solve_prepared"):
        monkeypatch.setattr(study, name, partial(solve, getattr(study, name)))


def test_one_unverified_fold_rules_a_value_out(monkeypatch):
    X, y = separable(gap=2)
    spoil(monkeypatch, lambda formulation, data: formulation.C == 1 and 0 not in data.row_numbers)
    tuning = qpsvm.tune(X, y, [1, 10], folds=3, test_size=0)
    assert (tuning.ok, tuning.C, tuning.candidates[0].status) == (False, 10, "inaccurate")
    assert math.isnan(errors(tuning)[0])
    assert "1 of 2 values were not verified" in str(tuning)


def test_an_unverified_refit_is_not_tested(monkeypatch):
    spoil(monkeypatch, lambda _, data: data.n == 48)
    tuning = qpsvm.tune(*blobs(), CS)
    assert (tuning.ok, tuning.test_error) == (False, None)
    assert "The refit ended inaccurate" in str(tuning)


def test_a_hard_margin_that_does_not_exist_is_passed_over():
    X, y = blobs(apart=0.1)
    tuning, alone = qpsvm.tune(X, y, [1, math.inf]), qpsvm.tune(X, y, [math.inf])
    assert (tuning.ok, tuning.C, tuning.candidates[1].status) == (True, 1, "not_separable")
    assert (alone.ok, alone.C, alone.solution) == (False, None, None)
    assert "Nothing was chosen" in str(alone)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"Cs": []}, "at least one"),
        ({"Cs": 1.0}, "a list"),
        ({"Cs": [1, 0]}, "positive"),
        ({"Cs": [1], "lams": [1]}, "not both"),
        ({"folds": 1}, "2 or more"),
        ({"folds": 25}, "too few rows for 25 folds"),
        ({"folds": "five"}, "a scikit-learn splitter"),
        ({"folds": GroupKFold(2)}, "GroupKFold cannot split"),
        ({"folds": 3, "validation_size": 0.1}, "folds or validation_size"),
        ({"folds": [([0, 1], [1, 2])]}, "trains and validates on row 1"),
        ({"folds": [([0, 1], [60])]}, "from 0 to 59"),
        ({"folds": [([0, 2], [1])]}, "no row of class 1"),
        ({"folds": [([0, 1], [2])], "test_size": 0.2}, "no fold holds"),
        ({"folds": [([0, 1], [2])], "sample_weight": np.arange(60) != 2}, "no validation row"),
        ({"test_size": 1}, "share of the rows"),
        ({"test_size": 0.5, "validation_size": 0.5}, "no training rows"),
        ({"validation_size": 0}, "no validation rows"),
        ({"sample_weight": (np.arange(60) < 4) | (np.arange(60) % 2 == 0)}, "too few rows"),
        ({"seed": -1}, "seed"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(qpsvm.InputError, match=words):
        qpsvm.tune(*blobs(), **settings)


def test_what_cannot_be_tuned_is_refused():
    data = qpsvm.as_dataset(*blobs())
    with pytest.raises(qpsvm.InputError, match="no C to vary"):
        qpsvm.tune(qpsvm.HardMargin(), data)
    with pytest.raises(qpsvm.InputError, match="with the brackets"):
        qpsvm.tune(qpsvm.SoftMargin, data)
    with pytest.raises(qpsvm.InputError, match="held-out ones too"):
        qpsvm.tune(data.standardized())
