import math

import numpy as np
import pytest
from sklearn.svm import NuSVC

import qpsvm
from qpsvm import InputError, check
from tests.support import blobs, case_data, separable

X, y = separable(30)
WEIGHTS = np.arange(1, 31) % 3


class InABall(qpsvm.Custom):
    def build(self, m):
        import cvxpy as cp

        ball = cp.SOC(cp.Constant(0.7), m.theta)
        return m.weights @ cp.pos(1 - m.margins), {"ball": ball}


TIED = qpsvm.HardMargin().subject_to(tied=lambda m: m.theta[0] == 1.05 * m.theta[1])


@pytest.mark.parametrize(
    "formulation",
    [
        qpsvm.L1SVM(0.5),
        qpsvm.L1SVM(0.5, offset=False),
        qpsvm.SquaredHinge(0.5),
        qpsvm.SquaredHinge(0.5, offset=False),
        qpsvm.NuSVM(0.41),
        qpsvm.SoftMargin().subject_to(capped=lambda m: m.theta <= 0.8),
        TIED,
        InABall(),
    ],
    ids=repr,
)
def test_the_optimum_passes_and_a_slightly_wrong_one_fails(formulation):
    best = qpsvm.solve(formulation, X, y, sample_weight=WEIGHTS)

    def checked(**answer):
        return check(formulation, X, y, sample_weight=WEIGHTS, **answer)

    assert checked(theta=best.theta, theta0=best.theta0).ok
    assert checked(theta=best.theta.round(2), decimals=2).ok
    report = checked(theta=best.theta * 1.005, theta0=best.theta0 * 1.005)
    assert not report.ok
    assert report.excess > 0
    assert "rescaled" in str(report)


@pytest.mark.parametrize("formulation", [qpsvm.L1SVM(), qpsvm.SquaredHinge()], ids=repr)
def test_the_offset_on_data_far_from_the_origin(formulation):
    rows, labels = case_data("shift_1e6_soft")
    best = qpsvm.solve(formulation, rows, labels)
    assert check(formulation, rows, labels, theta=best.theta).ok
    assert check(formulation, rows, labels, theta=best.theta, theta0=best.theta0).ok
    assert not check(formulation, rows, labels, theta=best.theta, theta0=best.theta0 + 0.1).ok


def test_an_optimum_passes_where_slack_is_very_dear():
    formulation, data = qpsvm.L1SVM(1e8), case_data("C_1e8_separable")
    best = qpsvm.solve(formulation, *data)
    assert check(formulation, *data, theta=best.theta, theta0=best.theta0).ok
    assert not check(formulation, *data, theta=best.theta * 0.999999, theta0=best.theta0).ok


def test_another_optimum_than_the_solvers_passes():
    rows, labels = np.c_[X, X], y  # twin columns share an L1 weight in any proportion
    best = qpsvm.solve(qpsvm.L1SVM(), X, labels)
    assert check(
        qpsvm.L1SVM(), rows, labels, theta=np.r_[best.theta, 0, 0, 0], theta0=best.theta0
    ).ok


def test_the_excess_matches_a_direct_computation():
    best = qpsvm.solve(qpsvm.L1SVM(), X, y)
    direct = 3 + np.maximum(0, 1 - y * (X.sum(axis=1) + 0.2)).sum()
    report = check(qpsvm.L1SVM(), X, y, theta=[1, 1, 1], theta0=0.2)
    assert report.excess == pytest.approx(direct / best.objective - 1, rel=1e-7)


def test_an_answer_that_ignores_an_added_constraint_is_infeasible():
    free = qpsvm.solve(qpsvm.HardMargin(), X, y)
    report = check(TIED, X, y, theta=free.theta, theta0=free.theta0)
    assert (report.ok, report.excess) == (False, math.inf)


def test_libsvms_nu_svm_is_ours():
    model = NuSVC(nu=0.41, kernel="linear", tol=1e-10).fit(X, y)
    assert check(qpsvm.NuSVM(0.41), X, y, theta=model.coef_, theta0=model.intercept_, tol=1e-6).ok


@pytest.mark.parametrize(
    "formulation",
    [
        qpsvm.SoftMarginDual(0.5, kernel=qpsvm.RBF()),
        qpsvm.SoftMarginDual(0.5, kernel=X @ X.T, offset=False),
        qpsvm.HardMarginDual(kernel=qpsvm.Polynomial(2)),
    ],
    ids=repr,
)
def test_multipliers_on_a_kernel(formulation):
    best = qpsvm.solve(formulation, X, y)
    assert check(formulation, X, y, alpha=best.alpha).ok
    assert check(formulation, X, y, alpha=best.alpha, theta0=best.theta0).ok
    assert not check(formulation, X, y, alpha=best.alpha, theta0=best.theta0 + 0.01).ok
    assert (
        "rescaled"
        in check(formulation, X, y, alpha=best.alpha * 0.99, theta0=best.theta0 * 0.99).diagnosis
    )
    assert "|α| the answer is optimal" in check(formulation, X, y, alpha=best.alpha * y).diagnosis


@pytest.mark.parametrize(
    ("formulation", "answer", "words"),
    [
        (qpsvm.ZeroOne(), {"theta": [1, 1, 1]}, "no KKT conditions"),
        (InABall(), {"alpha": np.ones(60)}, "give θ and θ₀"),
        (qpsvm.SoftMarginDual(kernel="rbf"), {"theta": [1, 1, 1]}, "there is no θ"),
        (
            qpsvm.SoftMarginDual().subject_to(low=lambda m: m.alpha <= 0.5),
            {"theta": [1, 1, 1]},
            "check_problem",
        ),
    ],
)
def test_what_cannot_be_checked_is_refused(formulation, answer, words):
    with pytest.raises(InputError, match=words):
        check(formulation, *blobs(), **answer)


@pytest.mark.parametrize(
    "formulation", [qpsvm.L1SVM(10), qpsvm.NuSVM(), qpsvm.HardMargin().subject_to()], ids=repr
)
def test_the_rounding_of_a_huge_offset_is_excused(formulation):
    data = case_data("shift_1e9_hard")
    best = qpsvm.solve(formulation, *data)
    assert check(formulation, *data, theta=best.theta, theta0=best.theta0).ok
    assert not check(formulation, *data, theta=best.theta, theta0=best.theta0 + 1).ok
