"""The true error of a raw answer, recomputed from the data and held against a verified optimum."""

import math
from dataclasses import dataclass

import numpy as np

from formulations.base import CommonForm, Formulation, Reading, StandardFormulation
from qpsvm.bench.timed_solver import Reply
from qpsvm.certify.family import Answer, Problem
from qpsvm.certify.gap import allowed_gap, centred_answer, check_answer
from qpsvm.certify.recover import recover_alpha
from qpsvm.core.attempt import Goal
from qpsvm.core.solve import solve
from qpsvm.data.dataset import Dataset
from qpsvm.solvers.cvxpy.family import run_solver

_FEASIBILITY = "feasibility"
_SHARP = 1e-11
_PINNED_TOL = 1e-10


@dataclass(frozen=True)
class Optimum:
    """The least objective: infinite if the data is proved not separable, NaN if not verified.

    For a standard formulation it is in the common form's units.
    """

    objective: float
    gap: float = 0.0  # the reference's own, relative
    message: str = ""


@dataclass(frozen=True)
class Score:
    """`error` is infinite for no answer or a useless one, and NaN where nothing can judge it."""

    error: float
    verified: bool = False
    gap: float = math.nan


def find_optimum(formulation: Formulation, data: Dataset, tol: float, seconds: float) -> Optimum:
    found = solve(formulation, data, tol=tol, time_limit=seconds)
    if found.status == "not_separable":
        return Optimum(math.inf)
    if found.status != "optimal" or found.objective is None:
        return Optimum(math.nan, message=f"the reference solve ended as {found.status}")
    if isinstance(formulation, StandardFormulation):
        assert found.kkt is not None
        objective, gap = found.objective, found.kkt.gap
        if gap > _SHARP:  # good enough for the verdict, but it would blur the smallest errors
            more = 1 + 2 * found.seconds
            finer = solve(formulation, data, tol=_SHARP, time_limit=more, warm_start=found)
            if finer.status == "optimal" and finer.objective is not None and finer.kkt is not None:
                objective, gap = finer.objective, finer.kkt.gap
        return Optimum(objective / formulation.common_form(data.weights).unit, gap)
    return Optimum(found.objective)


def score(
    formulation: Formulation, data: Dataset, reply: Reply, optimum: Optimum, tol: float
) -> Score:
    if reply.status == "not_separable":
        if optimum.objective == math.inf:
            return Score(0.0, verified=True)  # by the reference's witness
        return Score(math.nan if math.isnan(optimum.objective) else math.inf)
    if isinstance(formulation, StandardFormulation):
        return _score_standard(formulation.common_form(data.weights), data, reply, optimum, tol)
    return _score_other(formulation, data, reply, optimum.objective, tol)


def _score_standard(
    form: CommonForm, data: Dataset, reply: Reply, optimum: Optimum, tol: float
) -> Score:
    problem = Problem.pose(data, form)
    theta, theta0, alpha = reply.reading.theta, reply.reading.theta0, reply.reading.alpha
    if alpha is not None and not np.isfinite(alpha).all():
        alpha = None
    if form.kernel is not None:  # θ is held as its coefficients
        theta = None if alpha is None else alpha * data.y
    elif theta is None and alpha is not None:
        theta = data.X.T @ (alpha * data.y)
    if theta is None or theta0 is None or not np.isfinite(np.append(theta, theta0)).all():
        return Score(math.inf)
    if theta0 and not problem.offset:
        return Score(math.inf)
    answer = centred_answer(problem, theta, theta0, np.zeros(data.n) if alpha is None else alpha)
    return _score_answer(problem, answer, alpha is not None, optimum, tol)


def _score_answer(
    problem: Problem, answer: Answer, has_alpha: bool, optimum: Optimum, tol: float
) -> Score:
    theta, theta0 = answer.theta, answer.theta0
    margins = problem.margins(theta, theta0)
    objective = problem.objective(theta, margins)
    # Under the hard margin it is scaled until it is feasible, which only a separator can be.
    lowest = min(float(margins.min()), 1.0) if problem.hard else 1.0
    objective = objective / lowest**2 if lowest > 0 else math.inf
    if not math.isfinite(objective) or optimum.objective == math.inf:
        return Score(math.inf)
    error = _distance(objective, optimum.objective)
    if not has_alpha and not math.isnan(error):
        # No α serves it better than the reference's, and with that one its gap is known.
        gap = (error + optimum.gap) * optimum.objective
        allowed = allowed_gap(tol, objective, problem.rows.square(theta))
        return Score(error, bool(1 - lowest <= tol and gap <= allowed), gap / objective)
    if not has_alpha:
        answer = Answer(theta, theta0, recover_alpha(problem, theta, theta0, tol))
    report = check_answer(problem, answer, tol, margins)
    if math.isnan(error) and report.ok:
        error = report.gap  # with no reference, its own certificate bounds it
    return Score(error, report.ok, report.gap)


def _score_other(
    formulation: Formulation, data: Dataset, reply: Reply, optimum: float, tol: float
) -> Score:
    """Outside the common form nothing repairs an answer, so infeasibility counts as error too."""
    from qpsvm.certify.conic.check import check_problem

    if (own := reply.solution) is not None:
        if own.objective is None:
            return Score(math.inf)
        gap = math.nan if own.kkt is None else own.kkt.gap
        return Score(_distance(own.objective, optimum), own.status == "optimal", gap)
    if reply.problem is None:
        return Score(_distance(_objective_at(formulation, data, reply.reading), optimum))
    objective = reply.problem.objective.value
    if objective is None or not np.isfinite(objective):
        return Score(math.inf)
    report = check_problem(reply.problem, tol=tol)
    violations = [each.residual for each in report.details if each.name == _FEASIBILITY]
    if not violations:  # the check gave up before it measured them in their own units
        violations = [float(np.max(each.violation())) for each in reply.problem.constraints]
    error = max([_distance(float(objective), optimum), *violations])
    return Score(error, report.ok, report.gap)


def _objective_at(formulation: Formulation, data: Dataset, reading: Reading) -> float:
    """The best objective with θ and θ₀ held fixed, which leaves such variables as the slacks."""
    import cvxpy as cp

    declared = formulation.declare(data)
    if reading.theta is None or "theta" not in declared.variables:
        return math.nan
    given = {"theta": reading.theta, "theta0": np.array(reading.theta0)}
    if not all(np.isfinite(value).all() for value in given.values()):
        return math.inf
    if given["theta0"] and "theta0" not in declared.variables:
        return math.inf
    held = [each == given[name] for name, each in declared.variables.items() if name in given]
    rest = cp.Problem(declared.problem.objective, [*declared.problem.constraints, *held])
    solver = "scip" if rest.is_mixed_integer() else "clarabel"
    claim = run_solver(rest, solver, _PINNED_TOL, Goal())
    if claim.startswith("infeasible"):
        return math.inf
    return float(rest.value) if claim.startswith("optimal") else math.nan


def _distance(objective: float, optimum: float) -> float:
    """Relative, unless the optimum is zero."""
    return abs(objective - optimum) / (abs(optimum) or 1.0)
