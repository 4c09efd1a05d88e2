import math
import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import qpsvm
from qpsvm import SVMClassifier
from tests.support import blobs, separable


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # scikit-learn's own, on labels of NaN
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # cubes of raw 100s
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "precomputed"])
def test_passes_the_checks_of_scikit_learn(kernel):
    results = check_estimator(SVMClassifier(kernel=kernel), on_skip=None, on_fail=None)
    errors = [each["exception"] for each in results if each["status"] == "failed"]
    # One check fits a Gram matrix that is cut to integers, and so is no longer one.
    assert len(errors) == (1 if kernel == "precomputed" else 0), errors
    assert all("indefinite" in str(error.__cause__ or error) for error in errors)
    assert sum(each["status"] == "passed" for each in results) > 45


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "linear"},
        {"kernel": "linear", "class_weight": "balanced"},
        {"kernel": "rbf"},
        {"kernel": "rbf", "C": 3, "gamma": 0.4, "class_weight": {"no": 2}},
        {"kernel": "poly", "degree": 2, "gamma": 0.5, "coef0": 1},
        {"kernel": "precomputed"},
    ],
)
def test_attributes_are_those_of_svc(settings):
    X, signs = blobs(n=61)
    X, y = X @ X.T if settings["kernel"] == "precomputed" else X, np.where(signs > 0, "yes", "no")
    ours, theirs = SVMClassifier(**settings).fit(X, y), SVC(**settings, tol=1e-9).fit(X, y)
    for name in ("classes_", "support_", "n_support_", "support_vectors_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")
    for name in ["dual_coef_", "intercept_"] + ["coef_"] * hasattr(theirs, "coef_"):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name), atol=1e-3, strict=True
        )
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert ours.kkt_.ok


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix])
def test_several_classes_go_one_against_the_rest(form):
    X, y = load_iris(return_X_y=True)
    ours = SVMClassifier().fit(form(X), y)
    theirs = OneVsRestClassifier(SVC(kernel="linear", tol=1e-9)).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    np.testing.assert_allclose(ours.dual_coef_ @ ours.support_vectors_, ours.coef_, atol=1e-9)
    assert ours.predict(X).tolist() == theirs.predict(X).tolist()
    assert [report.ok for report in ours.kkt_] == [True] * 3


def test_a_class_of_no_weight_is_left_out():
    X, y = load_iris(return_X_y=True)
    weighted = SVMClassifier().fit(X, y, sample_weight=y != 1)
    assert weighted.classes_.tolist() == [0, 2]
    np.testing.assert_allclose(weighted.coef_, SVMClassifier().fit(X[y != 1], y[y != 1]).coef_)


def test_in_a_pipeline_in_a_grid_search():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = make_pipeline(StandardScaler(), SVMClassifier(kernel="rbf"))
    search = GridSearchCV(model, {"svmclassifier__gamma": [1e3, 0.2]}, cv=3).fit(X, y)
    assert search.best_params_ == {"svmclassifier__gamma": 0.2}
    assert search.best_score_ > 0.9


def test_cross_validation_cuts_a_gram_matrix_both_ways():
    X, y = blobs()
    kernel = qpsvm.RBF(0.5)
    direct = cross_val_score(SVMClassifier(kernel=kernel), X, y)
    gram = cross_val_score(SVMClassifier(kernel="precomputed"), kernel(X, X), y)
    assert gram.tolist() == direct.tolist()
    with pytest.raises(qpsvm.InputError, match="as X"):
        SVMClassifier(kernel=kernel(X, X)).fit(X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_keeps_only_the_support_vectors(kernel):
    X, y = separable(n=200, d=50, gap=3)
    model = SVMClassifier(kernel=kernel).fit(X, y)
    other = np.setdiff1d(np.arange(200), model.support_)[0]
    stored = pickle.dumps(model)
    assert X[model.support_[0]].tobytes() in stored
    assert X[other].tobytes() not in stored


def test_an_unverified_fit_warns():
    with pytest.warns(ConvergenceWarning, match="ended limit"):
        model = SVMClassifier(time_limit=1e-9).fit(*blobs())
    assert not model.kkt_.ok


def test_a_fit_with_no_classifier_raises():
    with pytest.raises(qpsvm.InputError, match="not_separable"):
        SVMClassifier(C=math.inf).fit(*blobs(apart=0.1))
