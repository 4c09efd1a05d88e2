import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC

import qpsvm
from qpsvm import InputError, audit
from qpsvm.auditing.judge import liblinear_judge
from tests.support import CASES, blobs, case_data

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, SIGNS = (part[15:] for part in blobs(80))
X = X + 0.5
y = np.where(SIGNS > 0, "yes", "no")
WEIGHTS = np.arange(65) % 4 * 0.5
LOSSES = [
    {"loss": "hinge"},
    {"dual": True},
    {"dual": False},
    {"penalty": "l1", "dual": False},
]
SETTINGS = [
    {},
    {"fit_intercept": False},
    {"intercept_scaling": 3.0, "class_weight": {"no": 2.5}},
    {"class_weight": "balanced"},
]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("class_weight", [None, "balanced", {"no": 3}])
def test_an_svc_is_judged_against_its_own_problem(form, weights, class_weight):
    model = SVC(kernel="linear", C=0.4, class_weight=class_weight, tol=1e-10)
    model.fit(form(X), y, sample_weight=weights)
    # LIBSVM caches its kernel in float32, which keeps it from the default tolerance.
    assert audit(model, form(X), y, sample_weight=weights, tol=1e-6).ok
    model.set_params(tol=0.5).fit(form(X), y, sample_weight=weights)
    assert not audit(model, form(X), y, sample_weight=weights, tol=1e-6).ok


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "precomputed", rbf_kernel])
def test_an_svc_with_a_kernel(kernel, weights):
    rows = rbf_kernel(X) if kernel == "precomputed" else X
    model = SVC(kernel=kernel, C=2, coef0=0.5, degree=2, tol=1e-10)
    model.fit(rows, y, sample_weight=weights)
    assert audit(model, rows, y, sample_weight=weights, tol=1e-6).ok
    model.set_params(tol=0.5).fit(rows, y, sample_weight=weights)
    assert not audit(model, rows, y, sample_weight=weights, tol=1e-6).ok


def test_a_kernel_models_measures_match_a_direct_computation():
    gram = rbf_kernel(X, gamma=0.3)
    rough, tight = (SVC(gamma=0.3, tol=tol).fit(X, y) for tol in (0.5, 1e-10))

    def coefficients(model):
        return np.bincount(model.support_, model.dual_coef_[0], len(y))

    def objective(model):
        loss = np.maximum(0, 1 - SIGNS * model.decision_function(X)).sum()
        return coefficients(model) @ gram @ coefficients(model) / 2 + loss

    report, apart = audit(rough, X, y), coefficients(rough) - coefficients(tight)
    assert report.excess == pytest.approx(objective(rough) / objective(tight) - 1, rel=1e-4)
    assert report.distance == pytest.approx(np.sqrt(apart @ gram @ apart), rel=1e-4)
    assert report.changed_predictions == np.sum(rough.predict(X) != tight.predict(X))


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_a_linear_svc_is_judged_against_its_own_problem(loss, settings, weights):
    model = LinearSVC(C=0.4, tol=1e-11, max_iter=10**5, random_state=0, **loss, **settings)
    rows = X if weights is None else sparse.csr_matrix(X)
    assert audit(model.fit(rows, y, sample_weight=weights), rows, y, sample_weight=weights).ok
    model.coef_ = model.coef_ * 1.002
    report = audit(model, rows, y, sample_weight=weights)
    assert not report.ok
    assert 0 < report.excess < 1e-2


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_the_squared_hinges_excess_matches_a_direct_computation(penalty):
    import cvxpy as cp

    rows, labels = load_breast_cancer(return_X_y=True)
    model = LinearSVC(penalty=penalty, max_iter=5, intercept_scaling=2).fit(rows, labels)
    w = cp.Variable(31)
    size = cp.norm1(w) if penalty == "l1" else cp.sum_squares(w) / 2
    scores = sparse.csr_array(np.c_[rows, np.full(569, 2.0)]) @ w
    cost = size + cp.sum_squares(cp.pos(1 - cp.multiply(2 * labels - 1, scores)))
    best = cp.Problem(cp.Minimize(cost)).solve(solver="CLARABEL")
    w.value = np.append(model.coef_, model.intercept_ / 2)
    assert audit(model, rows, labels).excess == pytest.approx(cost.value / best - 1, rel=1e-6)


@pytest.mark.parametrize("l1", [False, True])
@pytest.mark.parametrize(
    "name",
    [n for n, case in CASES.items() if case["problem"] == "soft" and case["status"] == "optimal"],
)
def test_the_squared_hinge_is_solved_on_the_hard_cases(name, l1):
    data = qpsvm.as_dataset(*case_data(name))
    judge = liblinear_judge(data, 1e-8, CASES[name]["C"], squared=True, l1=l1, bias=None)
    assert judge.optimum.kkt.ok


def test_a_wide_sparse_squared_hinge_needs_no_cvxpy():
    script = """
import sys, numpy as np, qpsvm
from scipy import sparse
from sklearn.svm import LinearSVC
X = sparse.random(400, 2000, density=0.01, format="csr", random_state=0)
y = np.arange(400) % 2
report = qpsvm.audit(LinearSVC(tol=0.5, random_state=0).fit(X, y), X, y)
assert not report.ok and report.excess > 0 and "cvxpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_pipeline_inside_a_search():
    frame = pd.DataFrame(X * [1, 100, 1e4], columns=list("abc"))
    pipeline = make_pipeline(StandardScaler(), SVC(kernel="linear", tol=1e-9))
    search = GridSearchCV(pipeline, {"svc__C": [0.3]}, cv=2).fit(frame, y)
    report = audit(search, frame, y, tol=1e-6)
    assert report.ok
    assert "SoftMargin(C=0.3)" in str(report)


def test_equal_rows_of_unequal_weight():
    rows, labels, weights = np.tile(X, (2, 1)), np.tile(y, 2), np.repeat([1.0, 3.0], 65)
    model = SVC(kernel="linear", C=0.1, tol=1e-10).fit(rows, labels, sample_weight=weights)
    assert audit(model, rows, labels, sample_weight=weights, tol=1e-6).ok


@pytest.mark.parametrize("features", [None, np.square])
@pytest.mark.parametrize(
    "formulation", [qpsvm.SoftMargin(), qpsvm.SoftMarginDual(kernel="rbf"), qpsvm.SquaredHinge()]
)
def test_a_solution_is_checked_afresh(formulation, features):
    best = qpsvm.solve(formulation, X, y, positive="no", standardize=True, features=features)
    assert audit(best, X, y).ok
    assert not audit(best, X * 1.01, y).ok


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_our_own_estimator(kernel):
    model = qpsvm.SVMClassifier(kernel=kernel, class_weight="balanced").fit(X, y, WEIGHTS)
    assert audit(model, X, y, sample_weight=WEIGHTS).ok
    assert not audit(model, X, y).ok


FITTED = SVC(kernel="linear").fit(X, y)
FRAME = pd.DataFrame(X, columns=list("abc"))


@pytest.mark.parametrize(
    ("model", "rows", "labels", "words"),
    [
        (SVC(), X, y, "not fitted"),
        (LogisticRegression().fit(X, y), X, y, "not LogisticRegression"),
        (SVC().fit(X, np.arange(65) % 3), X, y, "y has the classes"),
        (SVC(kernel="sigmoid").fit(X, y), X, y, "sigmoid"),
        (LinearSVC(multi_class="crammer_singer").fit(X, y), X, y, "crammer_singer"),
        (LinearSVC().fit(FRAME, y), FRAME[list("cba")], y, "in its order"),
        (FITTED, X[:, :2], y, "2 columns"),
        (FITTED, X[1:], y[1:], "fitted on 65 rows"),
        (FITTED, X, SIGNS, "y has the classes"),
        (FITTED, X * 1.001, y, "no row of the data"),
    ],
)
def test_what_cannot_be_judged_is_refused(model, rows, labels, words):
    with pytest.raises(InputError, match=words):
        audit(model, rows, labels)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("class_weight", [None, {1: 3}])
def test_a_nu_svc_is_judged_at_its_own_nu(kernel, class_weight):
    rows, labels = blobs(60, apart=1.5)
    weights = 1 + np.arange(60) % 3
    model = NuSVC(nu=0.41, kernel=kernel, class_weight=class_weight, tol=1e-10)
    model.fit(rows, labels, sample_weight=weights)
    assert audit(model, rows, labels, sample_weight=weights, tol=1e-6).ok
    for nu in (0.405, 0.415):
        assert not audit(model.set_params(nu=nu), rows, labels, sample_weight=weights, tol=1e-6).ok


def test_a_penalized_offset_on_rows_that_are_too_many_to_copy():
    X, y = qpsvm.generate("overlapping", 100_000, 20)
    verdict = qpsvm.audit(LinearSVC().fit(X, y), X, y)
    assert verdict.excess < 1e-4
    assert verdict.optimum.alpha_unique
