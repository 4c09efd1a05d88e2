"""Run the perceptron. It optimizes nothing, so its answer is never called optimal."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulations.base import Array, Indices
from formulations.errors import InputError
from formulations.perceptron import Perceptron
from qpsvm.core.attempt import Goal
from qpsvm.core.solution import Solution, Status
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows
from qpsvm.kernels.rows import Expansion, KernelRows

_FIRST_LOOK = 16  # rows scored at once after a mistake; it doubles while none is found


@dataclass(frozen=True, eq=False, repr=False)
class Baseline(Solution):
    """The perceptron's classifier, with its mistake counts as α."""

    @property
    def margin(self) -> float | None:
        """The distance from the boundary to the nearest row; negative if a row is misclassified."""
        return float(self._require(self.distances)[self.data.weights > 0].min())

    @property
    def distances(self) -> Array | None:
        return self._require(self.margins) / (self.theta_norm or math.inf)

    @property
    def mistakes(self) -> int:
        return int(self._require(self.alpha).sum())


class _PlainLearner:
    """Holds θ, and scores rows as they come."""

    def __init__(self, data: Dataset) -> None:
        self.rows, self.theta = Rows(data.X), np.zeros(data.d)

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

    def __init__(self, data: Dataset, kernel: Any) -> None:
        self.rows, self.theta = KernelRows(data, kernel), np.zeros(data.n)
        self._scores = np.zeros(data.n)

    def scores(self, place: slice) -> Array:
        return self._scores[place]

    def add(self, row: int, sign: float) -> None:
        self.theta[row] += sign
        self._scores += sign * self.rows.matrix.column(row)


def run_perceptron(formulation: Perceptron, data: Dataset, solver: str, goal: Goal) -> Baseline:
    if solver not in ("auto", "native"):
        raise InputError(f"the perceptron is its own solver, so {solver} cannot run it")
    kernel = formulation.kernel
    learner = _PlainLearner(data) if kernel is None else _KernelLearner(data, kernel)
    alpha = _count_mistakes(learner, formulation, data, goal)
    rows, theta = learner.rows, learner.theta
    theta0 = float(alpha @ data.y) if formulation.offset else 0.0
    margins = data.y * (rows.scores(theta) + theta0)
    wrong: Indices = np.flatnonzero((margins <= 0) & (data.weights > 0))
    made = f"after {alpha.sum():,.0f} mistakes"
    if len(wrong):
        ending = "ran out of time" if goal.expired else "was stopped"
        story = f"{ending} {made}, with {len(wrong):,} of {data.n:,} rows misclassified"
    else:
        story = f"separates the rows {made}, but seeks no margin"
    expansion = None
    if isinstance(rows, KernelRows):
        expansion = Expansion.of(rows, theta, math.sqrt(rows.square(theta)))
    return Baseline(
        formulation,
        data,
        Status.LIMIT if len(wrong) else Status.INACCURATE,
        "perceptron",
        f"The perceptron {story}.",
        theta=theta if expansion is None else None,
        theta0=theta0,
        alpha=alpha,
        margins=margins,
        expansion=expansion,
    )


def _count_mistakes(
    learner: _PlainLearner | _KernelLearner, formulation: Perceptron, data: Dataset, goal: Goal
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
