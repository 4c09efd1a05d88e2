"""The inner values of a path on tall data: solved together, then checked one by one."""

from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter

import numpy as np

from formulations.base import Formulation, StandardFormulation
from qpsvm.certify.family import Answer, Problem
from qpsvm.certify.gap import KKTReport, check_answer
from qpsvm.core.attempt import Checked, Goal, Outcome
from qpsvm.core.inputs import kernel_of
from qpsvm.core.solution import Solution, Status
from qpsvm.data.dataset import Dataset
from qpsvm.routes.conclusion import conclude
from qpsvm.solvers.native.bisection import Stop, answers_between


def shares_bands(formulation: Formulation, data: Dataset) -> bool:
    linear = isinstance(formulation, StandardFormulation) and kernel_of(formulation) is None
    return linear and data.n > max(2000, 100 * data.d) and bool(data.weights.all())


def solutions_between(
    formulations: Mapping[float, Formulation], low: Solution, high: Solution, goal: Goal
) -> dict[float, Solution]:
    """Those that check, of the ascending `formulations` whose ends `low` and `high` solve."""
    if not low.status == high.status == Status.OPTIMAL:
        return {}
    data, (first, *inner, last) = low.data, formulations
    assert isinstance(low.formulation, StandardFormulation)
    lowest = Problem.pose(data, low.formulation.common_form(data.weights))
    unit = replace(lowest, costs=lowest.costs / first)
    ends = _stop(unit, first, low), _stop(unit, last, high)
    began, solutions = perf_counter(), {}
    answers = list(answers_between(unit, *ends, inner, goal))
    all_scores = unit.rows.scores(np.array([answer.theta for answer in answers]))
    shared_seconds = (perf_counter() - began) / len(inner)
    for C, answer, scores in zip(inner, answers, all_scores, strict=True):
        began, formulation = perf_counter(), formulations[C]
        assert isinstance(formulation, StandardFormulation)
        form = formulation.common_form(data.weights)
        problem = replace(unit, costs=form.costs)
        answer = replace(answer, alpha=answer.alpha / unit.costs * form.costs)
        report = check_answer(problem, answer, goal.tol, (scores + answer.theta0) * unit.y)
        if report.ok:
            outcome = Outcome(Checked(answer, report))
            found = conclude(formulation, data, problem, form.unit, outcome, "native", goal)
            solutions[C] = replace(found, seconds=shared_seconds + perf_counter() - began)
    return solutions


def _stop(unit: Problem, C: float, solution: Solution) -> Stop:
    theta, theta0, report = solution.theta, solution.theta0, solution.kkt
    assert theta is not None
    assert theta0 is not None
    assert isinstance(report, KKTReport)
    alpha = report.alpha / report.costs * unit.costs
    return Stop(C, Answer(theta, theta0 + unit.shift_of_scores(theta), alpha), report.margins)
