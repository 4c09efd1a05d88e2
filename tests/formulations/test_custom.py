from dataclasses import FrozenInstanceError, dataclass

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog, minimize
from sklearn.svm import NuSVC

import qpsvm
from qpsvm.solvers.cvxpy.run import run_solver
from tests.support import CASES, SOLVABLE, assert_witness, blobs, case_data, case_formulations

X, y = blobs(40, 4, apart=1.5)


class Mine(qpsvm.Custom):
    C: float = 1.0

    def build(self, m):
        slack = cp.Variable(m.n, name="slack")
        cost = cp.sum_squares(m.theta) / 2 + self.C * m.weights @ slack
        return cost, {"margin": m.margins >= 1 - slack, "floor": slack >= 0}


def writing(build, **settings):
    return type("Written", (qpsvm.Custom,), {"build": lambda self, m: build(m)})(**settings)


def l1_by_linprog(X, y, C, offset=True):
    X = X - X.mean(axis=0) if offset else X
    sizes = np.where(X.any(axis=0), np.abs(X).max(axis=0), 1)
    Z, (n, d) = y[:, None] * X / sizes, X.shape
    cost = np.concatenate([1 / sizes, 1 / sizes, np.full(n, C), [0]])
    bounds = [(0, None)] * (2 * d + n) + [(None, None) if offset else (0, 0)]
    unit = min(C, 1 / sizes.max())
    rows = np.hstack([Z, -Z, np.eye(n), y[:, None]])
    return unit * linprog(cost / unit, -rows, -np.ones(n), bounds=bounds).fun


@pytest.mark.parametrize("solver", ["auto", "osqp", "scs", "piqp"])
def test_a_rewritten_soft_margin_has_its_answer_and_named_multipliers(solver):
    ours, theirs = qpsvm.solve(Mine(2), X, y, solver=solver), qpsvm.solve(qpsvm.SoftMargin(2), X, y)
    assert ours.status == "optimal"
    assert ours.objective == pytest.approx(theirs.objective, rel=1e-8)
    np.testing.assert_allclose(ours.multipliers["margin"], theirs.alpha, atol=1e-6)
    np.testing.assert_allclose(ours.multipliers["floor"], 2 - theirs.alpha, atol=1e-6)
    np.testing.assert_allclose(ours.variables["slack"], theirs.slack, atol=1e-6)
    np.testing.assert_array_equal(ours.support, theirs.support)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.kkt["stationarity"].ok
    assert "floor" in str(ours)


@pytest.mark.parametrize("name", SOLVABLE)
def test_no_wrong_answer_is_optimal_on_the_exact_cases(name):
    case, data = CASES[name], case_data(name)
    solution = qpsvm.solve(case_formulations(name)[0].subject_to(), *data)
    if case["status"] == "infeasible":
        assert solution.status == "not_separable"
        assert_witness(solution.witness, *data, case["offset"])
    else:
        assert solution.status == "optimal"
        assert solution.objective == pytest.approx(case["objective"], rel=3e-8, abs=0)
        error = np.linalg.norm(solution.theta - case["theta"])
        assert error <= (1e-3 * np.linalg.norm(case["theta"]) or np.sqrt(2e-12 * case["objective"]))
    C = case["C"] or 1.0
    sparse_one = qpsvm.solve(qpsvm.L1SVM(C, offset=case["offset"]), *data)
    assert sparse_one.status == "optimal"
    expected = l1_by_linprog(*data, C, case["offset"])
    assert sparse_one.objective == pytest.approx(expected, rel=1e-6, abs=0)


def make_solvers_careless(monkeypatch, factor):
    def careless(problem, *arguments, **settings):
        run = run_solver(problem, *arguments, **settings)
        for variable in problem.variables():
            if variable.name() == "theta" and variable.value is not None:
                variable.value = factor * variable.value
        return run

    for module in ("conic", "family", "rescaling"):
        monkeypatch.setattr(f"qpsvm.solvers.cvxpy.{module}.run_solver", careless)


@pytest.mark.parametrize("formulation", [Mine(), qpsvm.L1SVM(), qpsvm.NuSVM(), Mine(1e-8)])
def test_a_solver_that_is_slightly_off_is_caught(formulation, monkeypatch):
    make_solvers_careless(monkeypatch, 1.01)
    mendable = not isinstance(formulation, Mine)
    solution = qpsvm.solve(formulation, X, y, solver="clarabel", polish=not mendable)
    assert solution.status == "inaccurate"
    assert "does not bear it out" in solution.message


def test_a_gap_that_does_not_pin_theta_is_not_optimal(monkeypatch):
    make_solvers_careless(monkeypatch, 1.1)
    flat = writing(lambda m: (cp.sum_squares(m.theta) + 1e-5 * cp.sum_squares(1 - m.margins), {}))
    solution = qpsvm.solve(flat, X, y, tol=1e-4 / 2)
    assert [each.name for each in solution.kkt.failures] == ["distance"]


def test_l1_has_exact_zeros_in_theta_and_alpha():
    solution = qpsvm.solve(qpsvm.L1SVM(0.1), np.hstack([X, 0.01 * X]), y)
    assert solution.theta[:4].any()
    assert not solution.theta[4:].any()
    assert set(solution.support) == set(np.flatnonzero(solution.margins < 1 + 1e-9))
    assert solution.multipliers["margin"].sum() == pytest.approx(solution.objective)


def test_squared_hinge_matches_a_smooth_minimizer():
    def objective(w):
        return w[1:] @ w[1:] / 2 + 3 * np.sum(np.maximum(1 - y * (X @ w[1:] + w[0]), 0) ** 2)

    solution = qpsvm.solve(qpsvm.SquaredHinge(3), X, y)
    np.testing.assert_allclose(
        [solution.theta0, *solution.theta], minimize(objective, np.zeros(5)).x, atol=1e-5
    )
    np.testing.assert_allclose(solution.alpha, 6 * solution.slack, atol=1e-7)


@settings(max_examples=6)
@given(st.integers(30, 90).map(lambda percent: percent / 100), st.integers(0, 99))
def test_nu_matches_libsvm_and_bounds_the_shares(nu, seed):
    X, y = blobs(40, 3, apart=2, seed=seed)
    solution = qpsvm.solve(qpsvm.NuSVM(nu), X, y)
    peer = NuSVC(nu=nu, kernel="linear", tol=1e-9).fit(X, y)
    assert solution.status == "optimal"
    direction = peer.coef_[0] / np.linalg.norm(
        peer.coef_
    )  # ρ, and so the length, may not be unique
    np.testing.assert_allclose(solution.theta / solution.theta_norm, direction, atol=1e-4)
    assert np.mean(solution.margins < 1 - 1e-6) <= nu <= len(solution.support) / 40


def test_too_small_a_nu_gives_no_direction_and_says_so():
    solution = qpsvm.solve(qpsvm.NuSVM(0.05), *blobs(40, 2, apart=0.2))
    assert solution.status == "optimal"
    assert not solution.theta.any()
    assert "θ = 0" in solution.message


@pytest.mark.parametrize("scale", [1e-8, 1e-4, 1e4, 1e8])
def test_nu_on_rescaled_rows_is_the_same_classifier(scale):
    solution, plain = (qpsvm.solve(qpsvm.NuSVM(), X * each, y) for each in (scale, 1))
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(plain.objective * scale**2, rel=1e-6, abs=0)


@pytest.mark.parametrize("formulation", [qpsvm.L1SVM(), qpsvm.SquaredHinge(), qpsvm.NuSVM()])
def test_weights_repeat_rows(formulation):
    weights = np.arange(40) % 3
    weighted = qpsvm.solve(formulation, sparse.csr_array(X), y, sample_weight=weights)
    repeated = qpsvm.solve(formulation, X.repeat(weights, axis=0), y.repeat(weights))
    assert weighted.objective == pytest.approx(repeated.objective, rel=1e-7)
    assert not weighted.multipliers["margin"][weights == 0].any()


@pytest.mark.parametrize(
    "base", [qpsvm.SoftMargin(), qpsvm.SoftMargin(2, half=False), qpsvm.RegularizedHinge(1 / 40)]
)
def test_a_constraint_that_fixes_a_weight_at_zero_drops_its_column(base):
    solution = qpsvm.solve(base.subject_to(blind=lambda m: m.theta[0] == 0), X + 1e6, y)
    without = qpsvm.solve(base, X[:, 1:] + 1e6, y)
    assert solution.status == "optimal"
    np.testing.assert_allclose(solution.theta, [0, *without.theta], atol=1e-6)
    pull = (without.alpha * y) @ X[:, 0] * base.common_form(without.data).unit
    assert solution.multipliers["blind"] == pytest.approx(pull, rel=1e-5)


def test_constraints_see_the_users_offset_and_the_bases_variables():
    pinned = qpsvm.SoftMargin().subject_to(origin=lambda m: m.theta0 == 0)
    expected = qpsvm.solve(qpsvm.SoftMargin(offset=False), X + 200, y)
    np.testing.assert_allclose(qpsvm.solve(pinned, X + 200, y).theta, expected.theta, atol=1e-5)
    capped = qpsvm.HardMarginDual().subject_to(cap=lambda m: m.alpha <= 1)
    expected = qpsvm.solve(qpsvm.SoftMargin(), X, y)
    np.testing.assert_allclose(qpsvm.solve(capped, X, y).margins, expected.margins, atol=1e-6)


def test_a_cone_constraint():
    ball = Mine().subject_to(ball=lambda m: cp.SOC(cp.Constant(0.5), m.theta))
    solution = qpsvm.solve(ball, X, y, tol=1e-7)
    assert solution.status == "optimal"
    assert solution.theta_norm == pytest.approx(0.5)
    assert solution.multipliers["ball"].shape == (5,)


def test_contradictory_constraints_fail_without_a_classifier():
    torn = Mine().subject_to(up=lambda m: m.theta >= 1).subject_to(down=lambda m: m.theta <= 0)
    solution = qpsvm.solve(torn, X, y)
    assert (solution.status, solution.theta) == ("failed", None)
    assert "infeasible" in solution.message


def test_compare():
    chosen = [Mine(), qpsvm.L1SVM(), qpsvm.SquaredHinge(), qpsvm.NuSVM()]
    comparison = qpsvm.compare(chosen, X, y)
    assert len(comparison.groups) == 4
    assert comparison.agree


def test_it_is_a_frozen_dataclass_with_or_without_the_decorator():
    @dataclass(frozen=True)
    class Decorated(Mine):
        mix: float = 0.5

    assert repr(Mine(2, offset=False)) == "Mine(C=2, offset=False)"
    assert (Decorated(2, 0.1).mix, Decorated.name, Mine(2)) == (0.1, "Decorated", Mine(C=2))
    with pytest.raises(FrozenInstanceError):
        Mine().C = 3


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: writing(lambda m: cp.sum(m.margins)), "dict of named"),
        (lambda: writing(lambda m: (m.margins, {})), "scalar"),
        (lambda: writing(lambda m: (cp.sum(m.margins), {"a": True})), "'a' of Written"),
        (lambda: writing(lambda m: (cp.norm1(m.theta), {})), "undetermined"),
        (lambda: writing(lambda m: m.thta), "AttributeError.*thta"),
        (lambda: writing(lambda m: (-cp.norm1(m.margins), {})), "objective .* not convex"),
        (lambda: Mine().subject_to(far=lambda m: cp.norm(m.theta) >= 1), "'far' .* not convex"),
        (lambda: Mine().subject_to(z=lambda m: cp.Variable(boolean=True) >= 0), "integer"),
        (lambda: Mine().subject_to(margin=lambda m: m.theta >= 0), "already has"),
        (lambda: Mine().subject_to(up=3), "must be a function"),
        (lambda: qpsvm.SoftMarginDual().subject_to(up=lambda m: m.theta >= 0), "may use alpha"),
        (lambda: qpsvm.NuSVM(1.5), "at most 1"),
        (lambda: qpsvm.L1SVM(0), "positive"),
    ],
)
def test_bad_formulations_are_refused(make, cause):
    with pytest.raises(qpsvm.InputError, match=cause):
        qpsvm.solve(make(), X, y)


def test_other_refusals():
    with pytest.raises(qpsvm.InputError, match=r"native cannot solve Mine.*clarabel"):
        qpsvm.solve(Mine(), X, y, solver="native")
    with pytest.raises(qpsvm.InputError, match=r"smaller class's share, 0\.2"):
        qpsvm.solve(qpsvm.NuSVM(0.5), X, np.arange(40) < 4)


@pytest.mark.parametrize("name", ["scale_1e3_hard", "base_hard"])
@pytest.mark.parametrize("C", [1e4, 1e8])
def test_the_objective_is_the_classifiers_own_where_slack_is_dear(name, C):
    X, y = case_data(name)
    solution = qpsvm.solve(qpsvm.L1SVM(C), X, y)
    loss = np.maximum(1 - y * solution.decision_function(X), 0).sum()
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(abs(solution.theta).sum() + C * loss, 1e-8, 0)
    short = {"theta": solution.theta * (1 - 1e-10), "theta0": solution.theta0 * (1 - 1e-10)}
    assert not qpsvm.check(qpsvm.L1SVM(C), X, y, **short).ok


@pytest.mark.parametrize(
    "rule",
    [
        lambda m: m.theta[0] <= 1e12,
        lambda m: m.theta >= np.array([-1e15, 0, -1e9, -np.inf]),
        lambda m: m.slack <= 1e10,
        lambda m: cp.sum_squares(m.theta) <= 1e12,
    ],
)
def test_a_far_bound_changes_nothing(rule):
    solution = qpsvm.solve(qpsvm.SoftMargin().subject_to(far=rule), X, y)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(qpsvm.solve(qpsvm.SoftMargin(), X, y).objective)


def test_a_far_bound_that_binds_is_kept():
    rising = writing(lambda m: (-cp.sum(m.theta) + cp.abs(m.theta0), {"far": m.theta <= 1e7}))
    solution = qpsvm.solve(rising, X, y)
    assert solution.status == "optimal"
    np.testing.assert_allclose(solution.theta, 1e7)


def test_compare_picks_solvers_that_suit():
    ball = Mine().subject_to(ball=lambda m: cp.norm(m.theta) <= 0.5)
    comparison = qpsvm.compare([qpsvm.L1SVM(), ball, Mine()], X * [1, 10, 100, 1], y)
    assert list(comparison.table["solver"][::2]) == ["highs", "scs", "osqp"]
    assert comparison.agree


class Robust(qpsvm.Custom):
    """Each row may move by its own radius."""

    C: float = 1.0

    def build(self, m):
        slack = cp.Variable(m.n, nonneg=True)
        worst = m.margins - m.extra["radius"] * cp.norm(m.theta)
        return self.C * cp.sum(slack), {"margin": worst >= 1 - slack}


RADIUS = np.linspace(0.2, 0.8, len(y))


def test_slack_roles_and_support_come_from_the_margin_constraint():
    solution = qpsvm.solve(Robust(), X, y, extra={"radius": RADIUS})
    worst = solution.margins - RADIUS * np.linalg.norm(solution.theta)
    assert solution.status == "optimal"
    np.testing.assert_allclose(solution.slack, np.maximum(0, 1 - worst), atol=1e-6)
    np.testing.assert_array_equal(solution.support, np.flatnonzero(worst < 1 + 1e-6))
    assert (solution.margins[solution.support] > 1.1).any()
    np.testing.assert_array_equal(solution.points.role == "outside margin", worst > 1 + 1e-6)


def test_extra_data_follows_the_rows_through_every_split():
    class Tagged(Mine):
        def build(self, m):
            np.testing.assert_array_equal(m.extra["first"], m.X[:, 0])
            sizes.add(m.n)
            return super().build(m)

    sizes, extra = set(), {"first": X[:, 0]}
    qpsvm.tune(Tagged(), X, y, [1.0], folds=4, extra=extra)
    qpsvm.loocv(Tagged(), X, y, extra=extra)
    qpsvm.compare([Tagged()], X, y, extra=extra, solvers=["clarabel"])
    qpsvm.solve(Tagged(), X, y, extra=extra, sample_weight=np.arange(len(y)) > 4)
    assert sizes >= {24, 35, 39, 40}


@pytest.mark.parametrize(("extra", "cause"), [({"radius": RADIUS[1:]}, "39"), ({}, "radius")])
def test_bad_extra_data_is_refused(extra, cause):
    with pytest.raises(qpsvm.InputError, match=cause):
        qpsvm.solve(Robust(), X, y, extra=extra)
