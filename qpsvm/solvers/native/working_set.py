"""Solve on the rows near the margin, then let the other rows object.

Rows beyond the band and outside the margin are dropped. Those inside it are merged, class by class,
into their mean, at their total cost. That relaxes the problem and keeps it bounded, so an answer
that no row contradicts is optimal for all of them.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array
from qpsvm.kkt.check import check_answer
from qpsvm.kkt.problem import Answer, Problem
from qpsvm.kkt.report import largest
from qpsvm.solvers.outcome import Checked, Goal, Outcome
from qpsvm.solvers.polish import margin_noise

Mask = NDArray[np.bool_]


class Reduction:
    """The problem on the rows of `band`, followed by a mean row for each class of `inside`."""

    def __init__(self, whole: Problem, band: Mask, inside: Mask) -> None:
        self._whole, self.index = whole, np.flatnonzero(band)
        inside = inside & ~band
        positive = whole.y > 0
        classes = {1.0: inside & positive, -1.0: inside & ~positive}
        self._merged = {label: rows for label, rows in classes.items() if rows.any()}
        means, totals = np.empty((len(self._merged), whole.d)), np.empty(len(self._merged))
        for place, rows in enumerate(self._merged.values()):
            costs = whole.costs * rows
            totals[place] = costs.sum()
            means[place] = whole.rows.combine(costs) / totals[place]
        self.problem = replace(
            whole,
            rows=whole.rows.joined(self.index, means),
            y=np.concatenate([whole.y[self.index], list(self._merged)]),
            costs=np.concatenate([whole.costs[self.index], totals]),
        )

    def restrict(self, answer: Answer) -> Answer:
        merged = self.problem.costs[len(self.index) :]
        return replace(answer, alpha=np.concatenate([answer.alpha[self.index], merged]))

    def expand(self, alpha: Array) -> Array:
        """α on all the rows, a mean's being shared out by cost."""
        expanded = np.zeros(self._whole.n)
        for place, rows in enumerate(self._merged.values(), len(self.index)):
            expanded += self._whole.costs * rows * (alpha[place] / self.problem.costs[place])
        expanded[self.index] = alpha[: len(self.index)]
        return expanded


def solve_on_band(
    problem: Problem,
    goal: Goal,
    start: Answer,
    margins: Array,
    band: Mask,
    solve: Callable[[Problem, Answer, bool], Outcome],
    most_rows: float,
) -> Outcome:
    """Solve on `band`, adding the rows that object, until none does or it passes `most_rows`."""
    inside = np.zeros(problem.n, dtype=bool) if problem.hard else margins < 1
    band, again = band.copy(), False
    for label in (-1.0, 1.0):  # an offset needs both classes
        if not (band & (problem.y == label)).any() and (problem.y == label).any():
            band[np.where(problem.y == label, np.abs(margins - 1), np.inf).argmin()] = True
    while True:
        reduction = Reduction(problem, band, inside)
        outcome = solve(reduction.problem, reduction.restrict(start), again)
        witness = outcome.witness
        if witness is not None:
            witness = replace(witness, weights=reduction.expand(witness.weights))
        if outcome.best is None or (witness is not None and witness.proves):
            return Outcome(None, witness)
        start = replace(outcome.best.answer, alpha=reduction.expand(outcome.best.answer.alpha))
        margins = problem.margins(start.theta, start.theta0)
        wrong = np.where(inside, margins - 1, 1 - margins)
        wrong[reduction.index] = 0.0
        objecting = np.flatnonzero(wrong > margin_noise(margins, start.theta0))
        size = len(reduction.index)
        if not len(objecting) or size > most_rows or goal.expired or not outcome.best.ok:
            best = Checked(start, check_answer(problem, start, goal.tol, margins))
            return Outcome(best, witness)
        band[objecting[largest(wrong[objecting], max(size // 2, 50))]] = True
        again = True


def nearest_margin(margins: Array, count: int) -> Mask:
    """The `count` rows whose margin is nearest 1."""
    band = np.zeros(len(margins), dtype=bool)
    band[largest(-np.abs(margins - 1), count)] = True
    return band
