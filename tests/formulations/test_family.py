"""Every loss with every penalty, against problems written out here in plain cvxpy."""

import math

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC, NuSVC

import qpsvm
from qpsvm import losses
from tests.support import assert_close, blobs

X, y = blobs(80, 5)
WEIGHTS = np.random.default_rng(0).integers(1, 4, len(y)).astype(float)
LOSSES = {
    "hinge": (losses.hinge(), cp.pos),
    "squared hinge": (losses.squared_hinge(), lambda u: cp.square(cp.pos(u))),
    "huber": (losses.huber(0.4), lambda u: cp.huber(cp.pos(u), 0.4) / 0.8),
    "pinball": (losses.pinball(0.3), lambda u: cp.maximum(u, -0.3 * u)),
    "squared": (losses.squared(), cp.square),
}
PENALTIES = {
    "l2": lambda theta: cp.sum_squares(theta) / 2,
    "l1": cp.norm1,
    "groups": lambda theta: cp.norm(theta[:2]) + 4 * cp.norm(theta[2:]),
}
WITH_KERNELS = [
    qpsvm.SquaredHinge(2),
    qpsvm.HuberSVM(2, 0.3),
    qpsvm.PinballSVM(2, 0.2),
    qpsvm.LeastSquaresSVM(2),
    qpsvm.NuSVM(0.6),
]
SHIPPED = [*WITH_KERNELS, qpsvm.L1SVM(0.2), qpsvm.ElasticNetSVM(0.2, 0.7)]


class Member(qpsvm.Custom):
    C: float
    loss_name: str
    penalty_name: str

    def loss(self):
        return LOSSES[self.loss_name][0]

    def penalty(self, theta):
        return PENALTIES[self.penalty_name](theta)


def by_plain_cvxpy(loss, penalty, C, offset=True):
    theta, theta0 = cp.Variable(X.shape[1]), cp.Variable() if offset else 0
    cost = penalty(theta) + C * WEIGHTS @ loss(1 - cp.multiply(y, X @ theta + theta0))
    value = cp.Problem(cp.Minimize(cost)).solve("CLARABEL", tol_gap_rel=1e-10, tol_feas=1e-10)
    return value, theta.value


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("offset", [True, False])
def test_primal_and_dual_meet_plain_cvxpy(loss, penalty, offset):
    value, theta = by_plain_cvxpy(LOSSES[loss][1], PENALTIES[penalty], 0.3, offset)
    member = Member(0.3, loss, penalty, offset=offset)
    for form in member, member.dual():
        solution = qpsvm.solve(form, X, y, sample_weight=WEIGHTS, solver="clarabel")
        assert solution.status == "optimal"
        assert solution.objective == pytest.approx(value, rel=1e-7)
        assert_close(solution.theta, theta, 1e-3)
        declared = qpsvm.declare(form, X, y, sample_weight=WEIGHTS).problem
        assert declared.solve("CLARABEL") == pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", ["hinge", "squared hinge", "huber"])
def test_rows_beyond_the_margin_have_exactly_no_alpha(loss, penalty):
    solution = qpsvm.solve(Member(1.0, loss, penalty), X, y)
    beyond = solution.margins > 1 + 1e-6
    assert beyond.any()
    assert not solution.alpha[beyond].any()
    np.testing.assert_array_equal(solution.support, np.flatnonzero(solution.alpha))


@pytest.mark.parametrize(
    "base", [qpsvm.SoftMargin(2), qpsvm.RegularizedHinge(1e-4), qpsvm.HuberSVM(2)], ids=repr
)
def test_constraints_on_theta_keep_the_dual_and_the_check_by_rows(base):
    capped = base.subject_to(cap=lambda m: m.theta <= 0.2)
    primal, dual = (qpsvm.solve(form, X, y) for form in (capped, capped.dual()))
    assert primal.status == dual.status == "optimal"
    assert primal.theta.max() == pytest.approx(0.2)
    assert dual.objective == pytest.approx(primal.objective, rel=1e-7)
    declared = qpsvm.declare(capped.dual(), X, y).problem
    assert declared.solve("CLARABEL") == pytest.approx(primal.objective, rel=1e-5)
    free = qpsvm.solve(base, X, y)
    verdict = qpsvm.check(capped, X, y, theta=free.theta, theta0=free.theta0)
    assert not verdict.kkt["feasibility"].ok


def test_least_squares_is_ridge_regression():
    ridge = Ridge(alpha=1 / (2 * 3.0)).fit(X, y)
    solution = qpsvm.solve(qpsvm.LeastSquaresSVM(3.0), X, y)
    assert_close([*solution.theta, solution.theta0], [*ridge.coef_, ridge.intercept_], 1e-10)


def test_the_squared_hinge_is_liblinears():
    theirs = LinearSVC(C=3, fit_intercept=False, tol=1e-12, dual=False).fit(X, y)
    assert_close(qpsvm.solve(qpsvm.SquaredHinge(3, offset=False), X, y).theta, theirs.coef_[0])


@pytest.mark.parametrize(
    ("member", "same"),
    [
        (qpsvm.ElasticNetSVM(2, 0), qpsvm.SoftMargin(2)),
        (qpsvm.ElasticNetSVM(2, 1), qpsvm.L1SVM(2)),
        (qpsvm.PinballSVM(2, 0), qpsvm.SoftMargin(2)),
    ],
)
def test_the_ends_of_a_range_are_known_members(member, same):
    ours, theirs = (qpsvm.solve(form, X, y).objective for form in (member, same))
    assert ours == pytest.approx(theirs, rel=1e-9)


def test_a_penalty_that_zeroes_theta_is_verified():
    class Heavy(qpsvm.ElasticNetSVM):
        def loss(self):
            return losses.squared()

    solution = qpsvm.solve(Heavy(1e-3), X[1:], y[1:])
    assert solution.status == "optimal"
    assert not solution.theta.any()
    assert solution.theta0 == pytest.approx(y[1:].mean())


@pytest.mark.parametrize("member", WITH_KERNELS, ids=repr)
@pytest.mark.parametrize("solver", ["native", "clarabel"])
def test_a_kernel_is_its_features(member, solver):
    features = qpsvm.PolynomialFeatures(2)
    ours = qpsvm.solve(member.with_params(kernel=features.kernel), X, y, solver=solver)
    explicit = qpsvm.solve(member, X, y, features=features, solver="native")
    assert ours.status == explicit.status == "optimal"
    assert_close(ours.decision_function(X + 0.1), explicit.decision_function(X + 0.1))


def test_nu_with_a_kernel_is_libsvms():
    theirs = NuSVC(nu=0.4, gamma=0.3, tol=1e-9).fit(X, y)
    ours = qpsvm.solve(qpsvm.NuSVM(0.4, kernel=qpsvm.RBF(0.3)), X, y)
    assert ours.status == "optimal"
    assert_close(ours.decision_function(X), theirs.decision_function(X), 1e-5)


@pytest.mark.parametrize("solver", ["native", "osqp", "clarabel"])
def test_where_rho_has_room_it_is_libsvms_middle(solver):
    rows, labels = blobs(16, 2)
    theirs = NuSVC(nu=0.75, kernel="linear", tol=1e-10).fit(rows, labels)
    ours = qpsvm.solve(qpsvm.NuSVM(0.75), rows, labels, solver=solver)
    assert_close([*ours.theta, ours.theta0], [*theirs.coef_[0], *theirs.intercept_], 1e-5)


def test_another_penalty_refuses_a_kernel():
    with pytest.raises(qpsvm.InputError, match="kernel"):
        qpsvm.solve(qpsvm.L1SVM(kernel="rbf"), X, y)


@pytest.mark.parametrize(
    ("member", "condition"),
    [
        (qpsvm.SquaredHinge(), "slack_stationarity"),
        (qpsvm.HuberSVM(), "bound_slackness"),
        (qpsvm.PinballSVM(), "margin_slackness"),
        (qpsvm.L1SVM(), "stationarity"),
        (Member(1.0, "hinge", "groups"), "stationarity"),
    ],
)
def test_multipliers_that_are_too_small_fail_by_name(member, condition):
    best = qpsvm.solve(member, X, y)
    given = {"theta": best.theta, "theta0": best.theta0}
    assert qpsvm.check(member, X, y, **given, alpha=best.alpha).kkt.ok
    assert not qpsvm.check(member, X, y, **given, alpha=best.alpha / 2).kkt[condition].ok


def test_the_answer_for_another_nu_fails():
    other = qpsvm.solve(qpsvm.NuSVM(0.7), X, y)
    verdict = qpsvm.check(qpsvm.NuSVM(0.5), X, y, theta=other.theta, theta0=other.theta0)
    assert not verdict.ok


@given(st.sampled_from(SHIPPED), st.integers(0, 10**6))
def test_no_point_nearby_costs_less(member, seed):
    rows, labels = blobs(30, 3, seed=seed)
    best = qpsvm.solve(member, rows, labels)
    assert best.status == "optimal"
    moved = best.theta + np.random.default_rng(seed).normal(size=3) * 0.05
    verdict = qpsvm.check(member, rows, labels, theta=moved, theta0=best.theta0)
    assert not verdict.ok
    assert verdict.objective > best.objective


@pytest.mark.parametrize("member", SHIPPED, ids=repr)
def test_a_member_and_its_dual_are_saved(member, tmp_path):
    for form in member, member.dual():
        solution = qpsvm.solve(form, X, y)
        solution.save(tmp_path / "model.qpsvm")
        loaded = qpsvm.load(tmp_path / "model.qpsvm")
        assert loaded.formulation == form
        assert (loaded.methods, loaded.rows_seen) == (solution.methods, solution.rows_seen)
        np.testing.assert_array_equal(loaded.decision_function(X), solution.decision_function(X))


@pytest.mark.parametrize("member", [Member(1.0, "huber", "groups"), qpsvm.PinballSVM()], ids=repr)
def test_a_member_has_a_path_a_tuning_and_a_picture(member):
    values = [0.03, 0.3, 3.0]
    for C, solution in zip(values, qpsvm.path(member, X, y, values), strict=True):
        alone = qpsvm.solve(member.with_params(C=C), X, y)
        assert solution.objective == pytest.approx(alone.objective, rel=1e-7)
    assert qpsvm.tune(member, X, y, values).solution.status == "optimal"
    assert qpsvm.solve(qpsvm.HuberSVM(), X[:, :2], y).plot().axes


def test_settings_change_by_name():
    member = qpsvm.HuberSVM(2, kernel=qpsvm.RBF(1.0))
    changed = member.dual().with_params(width=0.1, gamma=3.0)
    assert changed.dual() == qpsvm.HuberSVM(2, 0.1, kernel=qpsvm.RBF(3.0))
    with pytest.raises(qpsvm.InputError, match="no tau"):
        member.with_params(tau=1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: qpsvm.HuberSVM(1, 0), "width"),
        (lambda: qpsvm.PinballSVM(1, -1), "tau"),
        (lambda: qpsvm.ElasticNetSVM(1, 2), "l1_ratio"),
        (lambda: qpsvm.LeastSquaresSVM(math.inf), "C"),
    ],
)
def test_bad_settings_are_refused(make, cause):
    with pytest.raises(qpsvm.InputError, match=cause):
        make()
