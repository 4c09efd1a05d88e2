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
from qpsvm.certify.family import Answer, Problem
from qpsvm.certify.gap import check_answer
from qpsvm.core.attempt import Checked, Goal, Outcome
from qpsvm.core.report import largest
from qpsvm.solvers.native.direct import solve_directly
from qpsvm.solvers.polish import margin_noise

Mask = NDArray[np.bool_]
Solver = Callable[[Problem, Goal, Answer], Outcome]

_MOST_ROUNDS = 40
_WORTH_TRIMMING = 2000  # rows in the band, past which those that proved idle leave it
_CLEAR_MARGIN = 1.2


class Reduction:
    """The problem on the rows of `band`, followed by a mean row for each class of `inside`."""

    def __init__(self, whole: Problem, band: Mask, inside: Mask) -> None:
        self._whole, self.index = whole, np.flatnonzero(band)
        self._merged_costs = np.zeros(whole.n) if whole.hard else whole.costs * (inside & ~band)
        by_class = np.empty((2, whole.n))
        np.multiply(self._merged_costs, whole.y > 0, out=by_class[1])
        np.subtract(self._merged_costs, by_class[1], out=by_class[0])
        totals = by_class.sum(axis=1)
        present = totals > 0
        sums = whole.rows.combine(by_class.T).T if present.any() else np.zeros((2, whole.d))
        self.problem = replace(
            whole,
            rows=whole.rows.joined(self.index, sums[present] / totals[present, None]),
            y=np.concatenate([whole.y[self.index], np.array([-1.0, 1.0])[present]]),
            costs=np.concatenate([whole.costs[self.index], totals[present]]),
        )

    def restrict(self, answer: Answer) -> Answer:
        merged = self.problem.costs[len(self.index) :]
        return replace(answer, alpha=np.concatenate([answer.alpha[self.index], merged]))

    def expand(self, alpha: Array) -> Array:
        """α on all the rows, a mean's being shared out by cost."""
        size = len(self.index)
        shares = alpha[size:] / self.problem.costs[size:]
        expanded = self._merged_costs.copy()
        for label, share in zip(self.problem.y[size:], shares, strict=True):
            if share != 1:
                expanded[self._whole.y == label] *= share
        expanded[self.index] = alpha[:size]
        return expanded


def solve_on_band(
    problem: Problem,
    goal: Goal,
    start: Answer,
    margins: Array,
    band: Mask,
    most_rows: float,
    first: Solver = solve_directly,
    later: Solver = solve_directly,
) -> Outcome:
    """Solve on `band`, adding the rows that object, until none does or it passes `most_rows`."""
    inside = np.zeros(problem.n, dtype=bool) if problem.hard else margins < 1
    band, solve = band.copy(), first
    for label in (-1.0, 1.0):  # an offset needs both classes
        if not (band & (problem.y == label)).any() and (problem.y == label).any():
            band[np.where(problem.y == label, np.abs(margins - 1), np.inf).argmin()] = True
    for _ in range(_MOST_ROUNDS):
        reduction = Reduction(problem, band, inside)
        with reduction.problem.threads():
            outcome = solve(reduction.problem, goal, reduction.restrict(start))
        witness = outcome.witness
        if witness is not None:
            witness = replace(witness, weights=reduction.expand(witness.weights))
        if outcome.best is None or (witness is not None and witness.proves):
            return Outcome(None, witness)
        start = replace(outcome.best.answer, alpha=reduction.expand(outcome.best.answer.alpha))
        margins = problem.margins(start.theta, start.theta0)
        wrong = np.where(inside, margins - 1, 1 - margins)
        wrong[reduction.index] = -np.inf
        objecting = np.count_nonzero(wrong > margin_noise(margins, start.theta0))
        size, hopeless = len(reduction.index), not outcome.best.report.gap < 1
        if not objecting or size > most_rows or goal.expired or hopeless:
            break
        if size > _WORTH_TRIMMING:
            idle = band & (start.alpha == 0) & (margins > _CLEAR_MARGIN)
            band &= ~idle
            inside &= ~idle
        # The rows that nearly object come too, or they would each cost a round.
        band[largest(wrong, 50 + int(np.clip(objecting, size // 8, size // 2)))] = True
        solve = later  # the last answer is exact but for the rows just added
    return Outcome(Checked(start, check_answer(problem, start, goal.tol, margins)), witness)


def nearest_margin(margins: Array, count: int) -> Mask:
    """The `count` rows whose margin is nearest 1."""
    band = np.zeros(len(margins), dtype=bool)
    band[largest(-np.abs(margins - 1), count)] = True
    return band
