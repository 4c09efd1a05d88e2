"""The inner values of a path on tall data: solved together, then checked one by one."""

from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from formulations.base import Answer
from formulations.formulation import Formulation
from qpsvm.certify.pose import pose
from qpsvm.core.attempt import Goal
from qpsvm.core.solution import Solution, Status
from qpsvm.core.solve import conclude
from qpsvm.data.dataset import Dataset
from qpsvm.solvers.native.bisection import Stop, answers_between


def shares_bands(formulation: Formulation, data: Dataset) -> bool:
    form = formulation.common_form(data)
    linear = form is not None and form.is_standard and form.kernel is None
    return linear and data.n > max(2000, 100 * data.d) and bool(data.weights.all())


def solutions_between(
    formulations: Mapping[float, Formulation], low: Solution, high: Solution, goal: Goal
) -> dict[float, Solution]:
    """Those that check, of the ascending `formulations` whose ends `low` and `high` solve."""
    if not low.status == high.status == Status.OPTIMAL:
        return {}
    data, (first, *inner, last) = low.data, formulations
    lowest: Any = pose(low.formulation, data)
    unit = replace(lowest, costs=lowest.costs / first)

    def stop(C: float, end: Any) -> Stop:
        alpha = end.found_alpha / end.formulation.common_form(data).costs(data.weights) * unit.costs
        theta0 = end.theta0 + unit.shift_of_scores(end.theta)
        return Stop(C, Answer(end.theta, theta0, alpha), end.margins)

    began, solutions = perf_counter(), {}
    answers = list(answers_between(unit, stop(first, low), stop(last, high), inner, goal))
    all_scores = unit.rows.scores(np.array([answer.theta for answer in answers]))
    shared_seconds = (perf_counter() - began) / len(inner)
    for C, answer, scores in zip(inner, answers, all_scores, strict=True):
        began, form = perf_counter(), formulations[C].common_form(data)
        assert form is not None
        costs = form.costs(data.weights)
        problem = replace(unit, costs=costs, form=form, formulation=formulations[C])
        answer = replace(answer, alpha=answer.alpha / unit.costs * costs)
        attempt = problem.attempt(answer, goal, (scores + answer.theta0) * unit.y)
        if attempt.ok and (attempt := problem.settle(attempt, goal, finish=True)).ok:
            found = conclude(problem, attempt, "native", goal)
            vars(found)["seconds"] = shared_seconds + perf_counter() - began
            solutions[C] = found
    return solutions
