"""The true error of a raw answer, recomputed from the data and held against a verified optimum."""

import math
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from formulations.base import Answer
from formulations.formulation import Formulation
from qpsvm.bench.timed_solver import Reply
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.pose import pose
from qpsvm.core.attempt import Goal
from qpsvm.core.inputs import fitted
from qpsvm.core.solve import conclude
from qpsvm.data.dataset import Dataset
from qpsvm.solvers.table import answer

_SHARP = 1e-11


@dataclass(frozen=True)
class Optimum:
    """The least objective: infinite if the data is proved not separable, NaN if not verified.

    For a member of the family it is in the common form's units.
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
    primal_residual: float = math.nan
    dual_residual: float = math.nan


def find_optimum(formulation: Formulation, data: Dataset, tol: float, seconds: float) -> Optimum:
    began, goal = perf_counter(), Goal.starting_now(tol, seconds)
    problem = pose(*fitted(formulation, data))
    solver, found = answer(problem, "auto", goal)
    if found.refuted:
        return Optimum(math.inf)
    if not found.ok:
        status = conclude(problem, found, solver, goal).status
        return Optimum(math.nan, message=f"the reference solve ended as {status}")
    if solver == "native" and found.report.gap > _SHARP:
        # Good enough for the verdict, but it would blur the smallest errors.
        more = Goal.starting_now(_SHARP, 1 + 2 * (perf_counter() - began))
        finer = answer(problem, solver, more, found.answer)[1]
        found = finer if finer.ok else found
    return Optimum(found.report.objective, found.report.gap)


def score(problem: Any, reply: Reply, optimum: Optimum, tol: float) -> Score:
    """Nothing is lent to an answer: one without multipliers has an error, and no certificate."""
    if reply.status == "not_separable":
        if optimum.objective == math.inf:
            return Score(0.0)
        return Score(math.nan if math.isnan(optimum.objective) else math.inf)
    given = _usable(reply.answer, problem.formulation)
    if given is None or optimum.objective == math.inf:
        return Score(math.inf)
    has_dual = given.alpha is not None or bool(given.multipliers)
    is_member = isinstance(problem, FamilyProblem)
    is_standard = is_member and problem.form.is_standard
    given = replace(given, alpha=np.zeros(problem.n)) if is_standard and not has_dual else given
    whole = next(problem.completions(given, tol, lambda: None))
    report = problem.certify(whole, tol)
    objective, violation = report.objective, report.primal_infeasibility
    if is_standard:  # a separator is scaled until it is feasible; nothing repairs the others
        objective = objective / (1 - violation) ** 2 if violation < 1 else math.inf
    if not math.isfinite(objective):
        return Score(math.inf)
    error = _distance(objective, optimum.objective)
    if math.isnan(error) and report.ok:
        error = report.gap  # with no reference, its own certificate bounds it
    error = error if is_standard else max(error, violation)
    if is_standard and (slack := given.variables.get("slack")) is not None:
        violation = max(violation, float(np.maximum(1 - report.margins - slack, -slack).max()))
    if not has_dual:
        return Score(error, primal_residual=violation)
    slopes = [each.residual for each in report.measure() if each.name == "stationarity"]
    return Score(error, report.ok, report.gap, violation, max([report.dual_infeasibility, *slopes]))


def _usable(given: Answer, formulation: Formulation) -> Answer | None:
    """The answer without an α that is not finite; None if no classifier is left."""
    alpha = given.alpha if given.alpha is not None and np.isfinite(given.alpha).all() else None
    if given.theta0 and not formulation.offset:
        return None
    classifier = alpha if given.theta is None else given.theta
    if classifier is None or not np.isfinite(np.append(classifier, given.theta0 or 0.0)).all():
        return None
    return replace(given, alpha=alpha)


def _distance(objective: float, optimum: float) -> float:
    """Relative, unless the optimum is zero."""
    return abs(objective - optimum) / (abs(optimum) or 1.0)
