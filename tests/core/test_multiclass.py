import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import qpsvm
from qpsvm import InputError, SoftMargin
from tests.support import run

X, CODES = make_blobs(200, 3, centers=4, cluster_std=4.0, random_state=1)
Y = np.array(["ant", "bee", "cat", "dog"])[CODES]
NEW = np.random.default_rng(0).normal(size=(300, 3)) * 8
KERNELS = {"linear": None, "rbf": qpsvm.RBF(), "poly": qpsvm.Polynomial(2, "scale", 0.0)}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("class_weight", [None, "balanced", {"bee": 3.0}])
def test_pairs_score_and_predict_as_svc_does(kernel, class_weight):
    rows = np.flatnonzero((CODES > 0) | (np.arange(200) % 3 == 0))
    options = {"multiclass": "ovo", "class_weight": class_weight}
    ours = qpsvm.solve(SoftMargin(0.5, kernel=KERNELS[kernel]), X[rows], Y[rows], **options)
    theirs = SVC(C=0.5, kernel=kernel, degree=2, tol=1e-9, class_weight=class_weight)
    theirs.set_params(decision_function_shape="ovo").fit(X[rows], Y[rows])
    assert ours.status == "optimal"
    assert list(ours.parts)[:2] == ["'ant' against 'bee'", "'ant' against 'cat'"]
    np.testing.assert_allclose(
        ours.decision_function(NEW), theirs.decision_function(NEW), atol=0.01
    )
    assert (ours.predict(NEW) == theirs.predict(NEW)).all()
    assert ours.support.tolist() == sorted(theirs.support_)


def test_digits_are_predicted_as_by_svc_even_where_votes_tie():
    images, digits = load_digits(return_X_y=True)
    ours = qpsvm.solve(SoftMargin(kernel="rbf"), images[:600], digits[:600], multiclass="ovo")
    theirs = SVC(tol=1e-9).fit(images[:600], digits[:600])
    noisy = images + np.random.default_rng(0).normal(size=images.shape) * 8
    votes = theirs.decision_function(noisy).round()
    assert ((votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1).any()
    assert (ours.predict(noisy) == theirs.predict(noisy)).all()
    assert ours.zero_one_risk == pytest.approx(1 - theirs.score(images[:600], digits[:600]))


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_against_the_rest_is_a_solve_for_each_class(kernel, class_weight):
    formulation = SoftMargin(kernel=kernel)
    ours = qpsvm.solve(formulation, X, Y, multiclass="ovr", class_weight=class_weight)
    theirs = OneVsRestClassifier(SVC(kernel=kernel, tol=1e-9, class_weight=class_weight)).fit(X, Y)
    np.testing.assert_allclose(
        ours.decision_function(NEW), theirs.decision_function(NEW), atol=0.01
    )
    assert (ours.predict(NEW) == theirs.predict(NEW)).all()


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
def test_a_gram_matrix_sparse_rows_and_a_function_give_the_same_model(multiclass):
    def scores(kernel, rows, new):
        found = qpsvm.solve(SoftMargin(kernel=kernel), rows, Y, multiclass=multiclass)
        assert found.status == "optimal"
        return found.decision_function(new)

    def function(A, B):
        return rbf_kernel(A, B, gamma=0.02)

    expected = scores(qpsvm.RBF(0.02), X, NEW)
    for found in (
        scores("precomputed", function(X, X), function(NEW, X)),
        scores(function, X, NEW),
        scores(qpsvm.RBF(0.02), sparse.csr_array(X), sparse.csr_array(NEW)),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_one_bad_part_decides_the_status(tmp_path):
    found = qpsvm.solve(qpsvm.HardMargin(), *load_iris(return_X_y=True), multiclass="ovo")
    assert [each.status for each in found.parts.values()] == ["optimal"] * 2 + ["not_separable"]
    assert found.status == "not_separable"
    assert "2 of 3 parts are verified" in str(found)
    for use in (lambda: found.predict(X), lambda: found.save(tmp_path / "model")):
        with pytest.raises(InputError, match="1 against 2 is not_separable"):
            use()


def test_two_classes_are_one_part_and_a_weightless_class_is_left_out():
    weights = np.where(CODES < 2, 1.0, 0.0)
    found = qpsvm.solve(SoftMargin(), X, Y, sample_weight=weights, multiclass="ovr")
    pair = qpsvm.solve(SoftMargin(), X, Y, classes=("ant", "bee"))
    assert found.classes == ("ant", "bee")
    assert (found.predict(NEW) == pair.predict(NEW)).all()


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: qpsvm.solve(SoftMargin(), X, Y), 'multiclass="ovo"'),
        (lambda: qpsvm.tune(X, Y), "--multiclass"),
        (lambda: qpsvm.solve(SoftMargin(), X, Y, multiclass="all"), "not 'all'"),
        (lambda: qpsvm.solve(SoftMargin(), X, Y, multiclass="ovo", positive="ant"), "that or"),
        (lambda: qpsvm.solve(SoftMargin(), X, X[:, 0], multiclass="ovo"), "19,900 problems"),
        (lambda: qpsvm.compare(qpsvm.as_dataset(X, Y, multiclass="ovo")), "takes two classes"),
        (lambda: qpsvm.loocv(qpsvm.as_dataset(X, Y, multiclass="ovo")), "takes two classes"),
    ],
)
def test_refusals(call, said):
    with pytest.raises(InputError, match=said):
        call()


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_saved_model_scores_the_same_and_passes_its_audit(tmp_path, multiclass, kernel):
    options = {"multiclass": multiclass, "standardize": True, "class_weight": "balanced"}
    found = qpsvm.solve(SoftMargin(kernel=KERNELS[kernel]), X, Y, **options)
    found.save(tmp_path / "model")
    qpsvm.load(tmp_path / "model").save(tmp_path / "again")
    loaded = qpsvm.load(tmp_path / "again")
    assert (loaded.decision_function(NEW) == found.decision_function(NEW)).all()
    assert str(loaded) == str(found)
    assert qpsvm.audit(loaded, X, Y).ok
    assert not qpsvm.audit(loaded, X + (CODES == 0)[:, None], Y).ok


@pytest.mark.parametrize("scoring", [None, "f1_macro"])
def test_tune_scores_as_a_grid_search_does(scoring):
    folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, Y))
    grid = {"C": [0.3, 3.0], "gamma": [0.003, 0.1]}
    options = {"grid": grid, "folds": folds, "scoring": scoring, "multiclass": "ovo"}
    ours = qpsvm.tune(SoftMargin(kernel="rbf"), X, Y, **options)
    theirs = GridSearchCV(SVC(tol=1e-9), grid, cv=folds, scoring=scoring).fit(X, Y)
    found = [
        each.validation_score if scoring else 1 - np.mean(each.fold_errors)
        for each in ours.candidates
    ]
    np.testing.assert_allclose(found, theirs.cv_results_["mean_test_score"])
    assert ours.params == theirs.best_params_
    assert ours.confusion.counts.sum(axis=1).tolist() == [50] * 4


def test_tune_tests_its_choice_on_every_class():
    tuning = qpsvm.tune(X, Y, [0.01, 1], multiclass="ovr", scoring="f1_macro", standardize=True)
    test = tuning.split.test
    assert np.bincount(CODES[test]).tolist() == [10] * 4
    predicted = tuning.solution.predict(X[test])
    assert tuning.test_score == f1_score(Y[test], predicted, average="macro")


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_the_estimator_takes_pairs(n_jobs):
    ours = qpsvm.SVMClassifier(multiclass="ovo", n_jobs=n_jobs).fit(X, Y)
    theirs = SVC(kernel="linear", tol=1e-9).fit(X, Y)
    assert (ours.predict(NEW) == theirs.predict(NEW)).all()
    assert ours.support_.tolist() == theirs.support_.tolist()
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    np.testing.assert_allclose(
        ours.decision_function(NEW), theirs.decision_function(NEW), atol=0.01
    )
    np.testing.assert_allclose(ours.dual_coef_ @ ours.support_vectors_, ours.coef_, atol=1e-9)
    assert qpsvm.audit(ours, X, Y).ok


def test_the_estimator_in_pairs_passes_the_checks_of_scikit_learn():
    check_estimator(qpsvm.SVMClassifier(multiclass="ovo"), on_skip=None)


def test_the_commands_solve_tune_predict_and_check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(X, columns=list("abc")).assign(kind=Y)
    frame.to_csv("data.csv", index=False)
    assert "--multiclass" in run("solve", "data.csv").stderr
    assert run("solve", "data.csv", "--multiclass", "ovo", "--points").exit_code == 2
    solved = run("solve", "data.csv", "--multiclass", "ovo", "--save", "model", "--json")
    assert len(json.loads(solved.stdout)["parts"]) == 6
    predicted = json.loads(run("predict", "model", "data.csv", "--json").stdout)
    expected = SVC(kernel="linear", tol=1e-9).fit(X, Y).predict(X)
    assert predicted["predictions"] == expected.tolist()
    assert predicted["accuracy"] == (expected == Y).mean()
    assert "6 of 6 parts are optimal" in run("check", "data.csv", "model").stdout
    tuned = run("tune", "data.csv", "--multiclass", "ovr", "-C", "0.1,1", "--save", "tuned")
    assert "as 'dog'" in tuned.stdout
    assert run("predict", "tuned", "data.csv", "-o", "out.csv").exit_code == 0
