"""Run the perceptron. It optimizes nothing, so its answer is never called optimal."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from formulations.base import Answer, Array
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import Problem
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows
from qpsvm.kernels.rows import KernelRows

_FIRST_LOOK = 16  # rows scored at once after a mistake; it doubles while none is found


class _PlainLearner:
    """Holds θ, and scores rows as they come."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.theta = rows, np.zeros(rows.d)

    def scores(self, place: slice) -> Array:
        return self.rows.X[place] @ self.theta

    def add(self, row: int, sign: float) -> None:
        X = self.rows.X
        if self.rows.sparse:
            held = slice(X.indptr[row], X.indptr[row + 1])
            self.theta[X.indices[held]] += sign * X.data[held]
        else:
            self.theta += sign * X[row]


class _KernelLearner:
    """Holds θ's coefficients, and every row's score."""

    def __init__(self, rows: KernelRows) -> None:
        self.rows, self.theta, self._scores = rows, np.zeros(rows.n), np.zeros(rows.n)

    def scores(self, place: slice) -> Array:
        return self._scores[place]

    def add(self, row: int, sign: float) -> None:
        self.theta[row] += sign
        self._scores += sign * self.rows.matrix.column(row)


@dataclass(frozen=True)
class PerceptronSolver:
    name: str = "perceptron"

    def supports(self, problem: Problem) -> bool:
        return problem.formulation.problem_kind == "baseline"

    def propose(self, problem: Problem, goal: Goal, start: Answer | None) -> Iterator[Attempt]:
        formulation, data, rows = problem.formulation, problem.data, problem.rows
        learner = _KernelLearner(rows) if isinstance(rows, KernelRows) else _PlainLearner(rows)
        alpha = _count_mistakes(learner, formulation, data, goal)
        theta0 = float(alpha @ data.y) if formulation.offset else 0.0
        found = problem.attempt(Answer(learner.theta, theta0, alpha), goal)
        wrong = np.count_nonzero((found.report.margins <= 0) & (data.weights > 0))
        made = f"after {alpha.sum():,.0f} mistakes"
        if wrong:
            ending = "ran out of time" if goal.expired else "was stopped"
            story = f"{ending} {made}, with {wrong:,} of {data.n:,} rows misclassified"
        else:
            story = f"separates the rows {made}, but seeks no margin"
        yield replace(found, out_of_iterations=bool(wrong), message=f"The perceptron {story}.")


def _count_mistakes(
    learner: _PlainLearner | _KernelLearner, formulation: Any, data: Dataset, goal: Goal
) -> Array:
    alpha, y = np.zeros(data.n), data.y
    mistaken_below = np.where(data.weights > 0, 0.0, -np.inf)
    theta0, left = 0.0, formulation.max_mistakes
    start, look, clean = 0, _FIRST_LOOK, 0
    while left and clean < data.n and not goal.expired:
        place = slice(start, min(start + look, data.n))
        wrong = y[place] * (learner.scores(place) + theta0) <= mistaken_below[place]
        first = int(wrong.argmax())
        if not wrong[first]:
            start, look, clean = place.stop % data.n, 2 * look, clean + len(wrong)
            continue
        row = start + first
        learner.add(row, y[row])
        alpha[row] += 1
        theta0 += y[row] * formulation.offset
        start, look, clean, left = (row + 1) % data.n, _FIRST_LOOK, 0, left - 1
    return alpha
