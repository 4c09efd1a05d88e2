"""Many values of C on tall data, by bisection.

A row that is well on one side of the margin at two values of C is most likely there for all those
between. So the values between share one band, which narrows as the range is halved.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from formulations.base import Answer, Array, Mask
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Goal
from qpsvm.solvers.fewer_rows import Reduction, nearest_margin
from qpsvm.solvers.native.strategy import solve_natively
from qpsvm.solvers.native.tall import few_rows, narrow_in

_FEW_CROSSING = 300
_BEND = 0.3  # how far a margin may stray from the line between its ends, for how far it moves


@dataclass(frozen=True, eq=False)
class Stop:
    """The answer at one C, with α in units of C."""

    C: float
    answer: Answer
    margins: Array


def answers_between(
    unit: FamilyProblem, low: Stop, high: Stop, Cs: Sequence[float], goal: Goal
) -> Iterator[Answer]:
    """An unchecked answer, with α in units of C, for each of the ascending `Cs`.

    `unit` is the problem at C = 1.
    """
    if not Cs:
        return
    C = Cs[len(Cs) // 2]
    if len(Cs) > 1 and unit.n > few_rows(unit):
        band, inside = _band(unit, low.margins, high.margins), low.margins < 1
        if 2 * np.count_nonzero(band) < unit.n:
            reduction = Reduction(unit, band, inside)
            reduced = reduction.problem
            ends = [_stop(reduced, end.C, reduction.restrict(end.answer)) for end in (low, high)]
            middle = _solve(reduced, ends[0], ends[1], C, goal)
            # The path strays most in the middle, so a band that holds there is trusted.
            margins = unit.margins(middle.answer.theta, middle.answer.theta0)
            if ((margins < 1) == inside)[~band].all():
                for answer in _halves(reduced, ends[0], middle, ends[1], Cs, goal):
                    yield replace(answer, alpha=reduction.expand(answer.alpha))
                return
    yield from _halves(unit, low, _solve(unit, low, high, C, goal), high, Cs, goal)


def _halves(
    unit: FamilyProblem, low: Stop, middle: Stop, high: Stop, Cs: Sequence[float], goal: Goal
) -> Iterator[Answer]:
    half = len(Cs) // 2
    yield from answers_between(unit, low, middle, Cs[:half], goal)
    yield middle.answer
    yield from answers_between(unit, middle, high, Cs[half + 1 :], goal)


def _band(unit: FamilyProblem, low: Array, high: Array) -> Mask:
    moved = np.abs(high - low)
    distance = np.abs((low + high) / 2 - 1) - (0.5 + _BEND) * moved
    near = distance < _BEND * _typical_move(low, high)
    return near | nearest_margin(1 + distance.clip(0), few_rows(unit) // 4)


def _typical_move(low: Array, high: Array) -> float:
    """How far the margins move of the rows that change sides."""
    crossing = (low < 1) != (high < 1)
    return float(np.abs(high[crossing] - low[crossing]).mean()) if crossing.any() else 0.0


def _solve(unit: FamilyProblem, low: Stop, high: Stop, C: float, goal: Goal) -> Stop:
    problem = replace(unit, costs=C * unit.costs)
    along = math.log(C / low.C) / math.log(high.C / low.C)
    theta = (1 - along) * low.answer.theta + along * high.answer.theta
    theta0 = (1 - along) * low.answer.theta0 + along * high.answer.theta0
    start = Answer(theta, theta0, C * high.answer.alpha)
    crossing = np.count_nonzero((low.margins < 1) != (high.margins < 1))
    if crossing > _FEW_CROSSING + 2 * unit.d:  # too many for pivots to move one by one
        width = min(1.0, _typical_move(low.margins, high.margins))
        with problem.threads():
            found = narrow_in(problem, goal, start, width)
    else:
        found = solve_natively(problem, goal, start)
    if found.answer is None:
        return replace(high, C=C)
    alpha = found.answer.alpha / problem.costs * unit.costs  # exact at the bounds
    return Stop(C, replace(found.answer, alpha=alpha), found.report.margins)


def _stop(problem: FamilyProblem, C: float, answer: Answer) -> Stop:
    return Stop(C, answer, problem.margins(answer.theta, answer.theta0))
