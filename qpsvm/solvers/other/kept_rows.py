"""The zero-one loss once the rows to give up are chosen: a hard margin on the others."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from formulations.base import Array, Mask
from formulations.common_form import CommonForm
from formulations.hard_margin import HardMargin
from formulations.zero_one import ZeroOne
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import EPSILON
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows, far_centre
from qpsvm.solvers.native.strategy import solve_natively

_MOST_SUBSETS = 5000  # that a proof might have to visit
_MOST_SOLVES = 300


@dataclass(frozen=True, eq=False)
class Recount:
    """A classifier with its mistakes and its objective, both computed from the data."""

    theta: Array
    theta0: float
    margins: Array
    objective: float
    padding: float = 0.0  # what it adds to the objective to keep margins at 1 through rounding

    @property
    def mistakes(self) -> Mask:
        return self.margins < 1


def recount(formulation: ZeroOne, data: Dataset, theta: Array, theta0: float) -> Recount:
    margins = data.y * (data.X @ theta + theta0)
    objective = theta @ theta / 2 + formulation.C * data.weights[margins < 1].sum()
    return Recount(theta, float(theta0), margins, float(objective))


def margin_problem(
    formulation: ZeroOne, data: Dataset, kept: Mask, C: float = math.inf
) -> FamilyProblem:
    part, form = data.take(np.flatnonzero(kept)), CommonForm(C, formulation.offset)
    rows = Rows(part.X, far_centre(part.X) if form.offset else None)
    return FamilyProblem.on(HardMargin(offset=form.offset), part, form, rows, rows.centre)


def needs_no_theta(formulation: ZeroOne, data: Dataset, kept: Mask) -> bool:
    return not kept.any() or (formulation.offset and np.ptp(data.y[kept]) == 0)


def refit(formulation: ZeroOne, data: Dataset, kept: Mask, proved: bool = False) -> Recount | None:
    """The widest margin on the kept rows; None if no separator of them is found."""
    X, y = data.X[kept], data.y[kept]
    if needs_no_theta(formulation, data, kept):
        return recount(formulation, data, np.zeros(data.d), y[0] if kept.any() else 0.0)
    problem = margin_problem(formulation, data, kept)
    found = _settled(problem) if proved else solve_natively(problem, Goal(), None)
    if not found.ok:
        return None
    theta = found.answer.theta
    theta0 = found.answer.theta0 - problem.shift_of_scores(theta)
    # A margin of 1 − 1e-16 is a mistake, so stay clear of 1 by what rounding can do to a score.
    rounding = (2 + math.sqrt(data.d)) * EPSILON * (np.abs(X) @ np.abs(theta) + abs(theta0))
    least = float((y * (X @ theta + theta0) - rounding).min())
    if least <= 0:
        return None
    padded = recount(formulation, data, theta / least, theta0 / least)
    return replace(padded, padding=float(theta @ theta / 2 * (least**-2 - 1)))


def best_rows(
    formulation: ZeroOne, data: Dataset, attained: float, goal: Goal
) -> tuple[Mask, float] | None:
    """The rows that an optimum keeps, and its objective, with no solver's word in it.

    To do better than the hard margin on some rows, one of its support vectors or of its witness's
    rows must go. None if that tree is too large, or a node of it is not proved.
    """
    prices = np.array([Fraction(formulation.C) * Fraction(each) for each in data.weights])
    depth = min(attained / float(prices.min()), data.n)
    if min(depth * math.log(data.d + 2), data.n * math.log(2)) > math.log(_MOST_SUBSETS):
        return None
    best, least = None, Fraction(attained) * (1 + Fraction(1, 1000))
    nodes = [(np.ones(data.n, dtype=bool), np.zeros(data.n, dtype=bool))]
    for _ in range(_MOST_SOLVES):
        while nodes and prices[~nodes[-1][0]].sum() >= least:
            nodes.pop()
        if not nodes or goal.expired:
            break
        kept, spared = nodes.pop()
        cost, blamed = prices[~kept].sum(), np.zeros(0, dtype=int)
        if not needs_no_theta(formulation, data, kept):
            found = _settled(margin_problem(formulation, data, kept))
            if not found.settled:
                return None
            blamed = np.flatnonzero(kept)[
                (found.witness.weights if found.witness and found.refuted else found.answer.alpha)
                > 0
            ]
            cost = math.inf if found.refuted else cost + Fraction(found.report.objective)
        if cost < least:
            best, least = kept, cost
        for row in blamed[~spared[blamed]]:
            nodes.append((kept & (np.arange(data.n) != row), spared))
            spared = spared | (np.arange(data.n) == row)
    return None if nodes or best is None else (best, float(least))


def _settled(problem: FamilyProblem) -> Attempt:
    return problem.settle(solve_natively(problem, Goal(), None), Goal(), finish=True)
