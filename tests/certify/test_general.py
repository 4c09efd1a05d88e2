import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qpsvm
from formulations.errors import InputError
from qpsvm.certify.conic.check import check_problem
from qpsvm.core.attempt import Goal
from qpsvm.solvers.cvxpy.run import run_solver
from tests.support import CASES, blobs, case_data, case_formulations


def problems(seed=0):
    """Name → (objective to minimize, constraints), each with a unique optimum in its variables."""
    rng = np.random.default_rng(seed)
    A, b, c = rng.normal(size=(20, 4)), rng.normal(size=20), rng.normal(size=4)
    y, M = np.sign(A @ c + b), rng.normal(size=(3, 3))
    S, weights = M + M.T, rng.uniform(0.5, 2, 4)
    x, t, u, v = cp.Variable(4), cp.Variable(), cp.Variable(4), cp.Variable(4)
    positive, boxed = cp.Variable(4, nonneg=True), cp.Variable(4, bounds=[-0.1, 0.2])
    G, psd = cp.Variable((3, 3)), cp.Variable((3, 3), PSD=True)
    symmetric, diagonal = cp.Variable((3, 3), symmetric=True), cp.Variable((3, 3), diag=True)
    slack, r = cp.Variable(20), cp.Variable(3)
    margins, fit = cp.multiply(y, A @ x + t), cp.sum_squares(A @ x - b)
    powers = weights / weights.sum()
    return {
        "ridge": (fit + cp.sum_squares(x), []),
        "lasso": (fit + 5 * cp.norm1(x), []),
        "absolute": (cp.sum(cp.abs(A @ x - b)), []),
        "chebyshev": (cp.norm_inf(A @ x - b), []),
        "huber": (cp.sum(cp.huber(A @ x - b)), [cp.sum(x) == 1]),
        "hinge": (cp.sum_squares(x) / 2 + cp.sum(cp.pos(1 - margins)), []),
        "l1 svm": (cp.norm1(x) + cp.sum(slack), [margins >= 1 - slack, slack >= 0]),
        "logistic": (cp.sum(cp.logistic(-margins)) + cp.norm(x), []),
        "nonneg": (cp.sum_squares(A @ positive - b), []),
        "bounds": (cp.sum_squares(A @ boxed - b), []),
        "linear": (c @ x, [A @ x <= 1 + b**2, x >= -3, x <= 3]),
        "infinite bound": (fit, [x <= np.array([-1, np.inf, -1, np.inf])]),
        "loose bound": (fit, [x <= 1e4, x[0] >= 1]),
        "ball": (c @ x, [cp.norm(x) <= 1]),
        "quadratic constraint": (c @ x, [cp.quad_form(x, A.T @ A) <= 1]),
        "entropy": (-cp.sum(cp.entr(x)) + c @ x, [cp.sum(x) == 1]),
        "log": (-weights @ cp.log(x), [cp.sum(x) <= 1]),
        "geometric mean": (-cp.geo_mean(x), [weights @ x <= 4]),
        "matrix": (cp.sum_squares(G - M), [G >= 0, cp.sum(G, axis=0) == 1]),
        "nuclear": (cp.sum_squares(G - M) + cp.normNuc(G), []),
        "psd attribute": (cp.sum_squares(psd - S), []),
        "diagonal": (cp.sum_squares(diagonal - S), []),
        "psd": (cp.trace(S @ symmetric), [symmetric >> 0, cp.trace(symmetric) == 1]),
        "psd of a square": (cp.sum_squares(G - M), [G >> 0]),
        "log det": (-cp.log_det(psd) + cp.trace((M @ M.T + np.eye(3)) @ psd), []),
        "soc": (t, [cp.SOC(t, A @ x - b)]),
        "soc columns": (cp.sum(r) + cp.sum_squares(G - M), [cp.SOC(r, G)]),
        "soc rows": (cp.sum(r) + cp.sum_squares(G - M), [cp.SOC(r, G, axis=1)]),
        "exp": (cp.sum(u) - weights @ x, [cp.ExpCone(x, np.ones(4), u)]),
        "power": (cp.sum(u + v) - weights @ x, [cp.PowCone3D(u, v, x, 0.3), x <= 1]),
        "power nd": (-t, [cp.PowConeND(x, t, powers), cp.sum(x) <= 4]),
        "cone classes": (fit, [cp.NonNeg(x - 0.1), cp.Zero(x[0] - x[1] - 1)]),
        "exact fit": (cp.sum_squares(A @ x - A @ c), []),
        "exact absolute fit": (cp.norm1(A @ x - A @ c), [x <= 10]),
        "origin": (cp.sum(x), [x >= 0]),
        "degenerate origin": (cp.sum_squares(x), [x >= 0]),
    }


NAMES = list(problems())


def solved(name, seed=0):
    objective, constraints = problems(seed)[name]
    problem = cp.Problem(cp.Minimize(objective), constraints)
    problem.solve(cp.CLARABEL)
    return problem


def move(problem, size):
    for variable in problem.variables():
        value = variable.value
        if variable.attributes["diag"]:
            variable.value = value * (1 + size)
        else:
            variable.value = variable.project(value * (1 + size) - size * (1 + np.abs(value)) / 3)


def rescaled(problem, factor, constant=0.0):
    """The same answer to the same problem with the objective in other units."""
    for constraint in problem.constraints:
        for dual in constraint.dual_variables:
            dual.save_value(factor * dual.value)
    return cp.Problem(cp.Minimize(factor * problem.objective.expr + constant), problem.constraints)


def failed(report):
    return {condition.name for condition in report.failures}


@pytest.mark.parametrize("name", NAMES)
def test_an_optimum_passes_and_a_moved_one_fails(name):
    problem = solved(name)
    assert check_problem(problem).ok
    move(problem, 0.01)
    report = check_problem(problem)
    assert not report.ok
    assert report.undecided is None


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(NAMES), st.integers(-12, 12))
def test_the_verdict_ignores_the_units_of_the_objective(name, exponent):
    factor = 10.0**exponent
    problem = rescaled(solved(name), factor, constant=1e6 * factor)
    assert check_problem(problem).ok
    move(problem, 0.01)
    assert not check_problem(problem).ok


def test_the_gap_is_the_excess_of_a_quadratic():
    x = cp.Variable()
    x.value = 1.1
    report = check_problem(cp.Problem(cp.Minimize(cp.square(x) + cp.square(x - 2))))
    assert report.gap * report.scale == pytest.approx(0.02)


def test_maximize():
    x = cp.Variable(2)
    problem = cp.Problem(cp.Maximize(cp.sum(cp.sqrt(x))), [x[0] + 2 * x[1] == 3, x[0] <= 1.5])
    problem.solve(cp.CLARABEL)
    assert check_problem(problem).ok
    x.value = np.array([1.4, 0.8])
    assert failed(check_problem(problem)) == {"complementarity", "stationarity"}


@pytest.mark.parametrize("name", ["linear", "matrix", "soc", "psd", "exp", "power", "power nd"])
def test_wrong_multipliers_fail(name):
    problem = solved(name)
    duals = problem.constraints[0].dual_variables
    for dual in duals:
        dual.save_value(1.01 * dual.value)
    assert "stationarity" in failed(check_problem(problem))
    for dual in duals:
        dual.save_value(-dual.value)
    assert "dual_feasibility" in failed(check_problem(problem))


def test_a_moved_l1_answer_fails_though_it_is_stationary():
    problem = solved("l1 svm")
    for variable in problem.variables():
        if variable.size == 20:
            variable.value = variable.value + 1e-4
    assert failed(check_problem(problem)) == {"complementarity"}


def test_a_violation_is_named_with_its_entry():
    x = cp.Variable(3)
    floor = x >= 1
    problem = cp.Problem(cp.Minimize(0), [floor])
    problem.solve(cp.CLARABEL)
    assert check_problem(problem).ok
    x.value = np.array([2, 0.999, 2])
    (failure,) = check_problem(problem, names={"floor": floor}).failures
    assert (failure.name, failure.subject, failure.worst_rows) == ("feasibility", "floor", (1,))


def test_attributes_and_domains_are_constraints():
    x, z = cp.Variable(nonneg=True, name="x"), cp.Variable()
    x.save_value(np.array(-1.0))
    report = check_problem(cp.Problem(cp.Minimize(cp.square(x + 1))))
    assert report.failures[0].subject == "the attributes of x"
    z.value = -1.0
    assert "feasibility" in failed(check_problem(cp.Problem(cp.Minimize(cp.inv_pos(z) + z))))
    assert "feasibility" in failed(check_problem(cp.Problem(cp.Minimize(z - cp.log(z)))))


def test_multipliers_forged_by_rows_far_from_the_origin_fail():
    X, y = 1e9 + np.array([-1.0, -2.0, 1.0, 2.0]), np.array([-1.0, -1.0, 1.0, 1.0])
    theta, theta0, slack = cp.Variable(), cp.Variable(), cp.Variable(4, nonneg=True)
    margin = cp.multiply(y, X * theta + theta0) >= 1 - slack
    problem = cp.Problem(cp.Minimize(cp.square(theta) / 2 + cp.sum(slack)), [margin])
    theta.value, theta0.value, slack.value = 0.0, 0.0, np.ones(4)
    margin.dual_variables[0].save_value(np.array([1, 1, 1 - 6 / X[2], 1]))
    assert "stationarity" in failed(check_problem(problem))


@pytest.mark.parametrize("name", ["l1 svm", "psd attribute", "exp", "bounds"])
def test_nothing_is_disturbed(name):
    problem = solved(name)
    move(problem, 0.01)
    leaves = problem.variables() + [d for each in problem.constraints for d in each.dual_variables]
    before = [np.copy(leaf.value) for leaf in leaves], problem.value, problem.status
    check_problem(problem)
    np.testing.assert_equal(
        ([leaf.value for leaf in leaves], problem.value, problem.status), before
    )


def test_parameters_count_at_their_current_values():
    x, target = cp.Variable(), cp.Parameter(value=1.0)
    problem = cp.Problem(cp.Minimize(cp.square(x - target) + cp.abs(x)))
    problem.solve(cp.CLARABEL)
    assert check_problem(problem).ok
    target.value = 1.1
    assert not check_problem(problem).ok


def test_what_cannot_be_decided_says_why_and_is_not_ok():
    x, unset = cp.Variable(value=1.0), cp.Variable()
    whole = cp.Variable(1, integer=True, value=np.zeros(1))
    z = cp.Variable(complex=True, value=np.array(0j))
    for objective, constraints, reason in [
        (cp.square(unset), [], "no value"),
        (x, [x >= 1], "no finite multiplier"),
        (cp.square(whole), [], "integer"),
        (-cp.square(x), [], "convex"),
        (cp.abs(z), [], "complex"),
        (x, [cp.RelEntrConeQuad(x, x, x, 2, 2)], "not supported"),
        (0, [], "no variables"),
    ]:
        report = check_problem(cp.Problem(cp.Minimize(objective), constraints))
        assert not report.ok
        assert reason in report.undecided
        assert reason in str(report)


@pytest.mark.parametrize("seed", range(3))
def test_an_answer_exact_to_rounding_passes(seed):
    problem = qpsvm.declare(qpsvm.SoftMargin(), *blobs(100, 4, seed=seed)).problem
    problem.solve(cp.OSQP, polishing=True)
    assert check_problem(problem, tol=1e-10).ok


def test_an_infeasible_problem_is_undecided_in_the_solvers_words():
    x = cp.Variable()
    problem = cp.Problem(cp.Minimize(x), [x >= 1, x <= 0])
    problem.solve(cp.CLARABEL)
    assert '"infeasible"' in check_problem(problem).undecided


@pytest.mark.parametrize("name", ["base_soft", "loo_tie", "shift_1e9_soft", "C_1e8_overlap"])
def test_a_raw_solver_passes_only_where_it_is_right(name):
    formulation = case_formulations(name)[0]
    problem = qpsvm.declare(formulation, *case_data(name)).problem
    run_solver(problem, "clarabel", None, Goal())
    right = problem.value == pytest.approx(CASES[name]["objective"], rel=1e-6)
    assert check_problem(problem).ok == right


def test_bad_input():
    with pytest.raises(InputError, match="cvxpy Problem"):
        check_problem("problem")
    with pytest.raises(InputError, match="tol"):
        check_problem(solved("ridge"), tol=0)
