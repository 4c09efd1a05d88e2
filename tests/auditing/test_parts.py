import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import SVC, LinearSVC, NuSVC

import qpsvm

Y = np.array(list("abcd"))[np.arange(64) % 4]
X = np.random.default_rng(0).normal(size=(64, 3)) + np.outer(np.arange(64) % 4, [1, 0, -1])
WEIGHTS = np.resize([1.0, 2.0, 0.5], 64)


@pytest.mark.parametrize(
    ("model", "rows", "count"),
    [
        (SVC(kernel="linear", class_weight={"b": 3}, tol=1e-10), X, 6),
        (SVC(kernel="linear", tol=1e-10), sparse.csr_matrix(X), 6),
        (SVC(tol=1e-10), X, 6),
        (SVC(kernel="precomputed", tol=1e-10), X @ X.T, 6),
        (NuSVC(nu=0.6, tol=1e-10), X, 6),
        (LinearSVC(class_weight={"b": 3}, tol=1e-10), X, 4),
        (qpsvm.SVMClassifier(class_weight="balanced"), X, 4),
        (qpsvm.SVMClassifier(formulation=qpsvm.LeastSquaresSVM(kernel="rbf")), X, 4),
        (qpsvm.SVMClassifier(formulation=qpsvm.L1SVM()), X, 4),
    ],
)
def test_each_part_is_judged_and_one_wrong_part_fails_the_whole(model, rows, count):
    model.fit(rows, Y, sample_weight=WEIGHTS)
    found = qpsvm.audit(model, rows, Y, sample_weight=WEIGHTS, tol=1e-4)
    assert (found.ok, found.verdict, len(found.parts)) == (True, "optimal", count)
    model.intercept_ = model.intercept_ + 3 * (np.arange(count) == 2)
    found = qpsvm.audit(model, rows, Y, sample_weight=WEIGHTS, tol=1e-4)
    assert [each.ok for each in found.parts.values()] == [place != 2 for place in range(count)]
    assert str(found).startswith(f"not optimal: {count - 1} of {count} parts")


@pytest.mark.parametrize(("ensemble", "count"), [(True, 18), (False, 6)])
def test_inside_a_calibration(ensemble, count):
    model = CalibratedClassifierCV(SVC(tol=1e-10), cv=3, ensemble=ensemble).fit(X, Y)
    found = qpsvm.audit(model, X, Y, tol=1e-4)
    assert (found.ok, len(found.parts)) == (True, count)
    loose = clone(model).set_params(estimator__tol=0.9).fit(X, Y)
    assert not qpsvm.audit(loose, X, Y, tol=1e-4).ok


def test_folds_that_cannot_be_made_again_get_no_verdict():
    model = CalibratedClassifierCV(LinearSVC(), cv=KFold(2, shuffle=True)).fit(X, Y > "b")
    with pytest.raises(qpsvm.InputError, match="cannot tell"):
        qpsvm.audit(model, X, Y > "b")


def test_a_search_varies_the_estimators_formulation():
    huber, y = qpsvm.HuberSVM(kernel="rbf").dual(), Y > "b"
    grid = {"formulation__C": [3], "formulation__gamma": [0.2], "formulation__width": [0.1]}
    best = GridSearchCV(qpsvm.SVMClassifier(formulation=huber), grid, cv=2).fit(X, y)
    direct = qpsvm.solve(qpsvm.HuberSVM(3, 0.1, kernel=qpsvm.RBF(0.2)), X, y)
    assert best.decision_function(X) == pytest.approx(direct.decision_function(X), abs=1e-6)
    with pytest.raises(qpsvm.InputError, match="formulation__C"):
        qpsvm.SVMClassifier(C=2, formulation=huber).fit(X, y)
