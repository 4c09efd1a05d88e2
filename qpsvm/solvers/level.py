"""The ν-SVM, by any method for the soft margin.

Divided by its level ρ, the ν-SVM is the soft margin with the costs multiplied by 1/ρ, at the ρ
where Σα comes to what ν asks for. α is piecewise linear in that multiple. So a secant closes in on
it, and once two answers lie on one piece, the mix of them that has the right Σα is exact.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from formulations.base import Answer, Array
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import ROUNDING
from qpsvm.solvers.fewer_rows import Method
from qpsvm.solvers.system import factor_for_cancelling

_MOST_SOLVES = 60
_MOST_COLUMNS = 2000
_LONGEST_STEP = math.log(30)
_MORE_FOR_EXACTNESS = 4  # solves
_WORTH_CHECKING = 1e-2  # of the surplus
_EXACT = 1e-13  # a relative gap that no further solve would improve


@dataclass(frozen=True, eq=False)
class _Point:
    """The soft margin at a multiple of the costs. `surplus` is Σα over what ν asks for there."""

    multiple: float
    costs: Array
    answer: Answer
    surplus: float

    @property
    def excess(self) -> float:
        """Piecewise linear in the multiple, and zero where the surplus is 1."""
        return self.multiple * (self.surplus - 1)


def search_level(
    problem: FamilyProblem, goal: Goal, start: Answer | None, solve: Method
) -> Attempt:
    """Solve a problem whose level is free with a method that holds it at 1; any other directly."""
    if problem.form.nu is None:
        return solve(problem, goal, start)
    goal.running("level search")
    multiple, start = _first_multiple(problem, start), start and replace(start, level=1.0)
    best, verified = Attempt(), 0
    points: list[_Point] = []
    for _ in range(_MOST_SOLVES):
        soft = problem.at_level(1 / multiple)
        if points:
            near = min(points, key=lambda each: abs(math.log(each.multiple / multiple)))
            start = soft.carried(near.answer, near.costs)
        elif start is not None:
            start = soft.carried(start, soft.costs)
        found = solve(soft, goal, start)
        if found.answer is None:
            break
        surplus = float(found.answer.alpha.sum()) / (multiple * problem.least_sum)
        points.append(_Point(multiple, soft.costs, found.answer, surplus))
        is_last = goal.expired or not found.report.gap < 1e-3 or not surplus > 0
        if abs(surplus - 1) < _WORTH_CHECKING or len(points) > _MOST_SOLVES / 6:
            best = best.or_better(problem.attempt(_proposal(problem, points), goal))
        if not best.ok and surplus > 1 and (is_last or len(points) > 2) and not _bracket(points):
            best = best.or_polished(at_level_zero(problem, found.answer.alpha / multiple, goal))
        verified += best.ok
        done = best.ok and (
            verified > _MORE_FOR_EXACTNESS or best.report.gap <= max(_EXACT, 4 * found.report.gap)
        )
        if done or is_last:
            break
        multiple = _next_multiple(points)
        if any(each.multiple == multiple for each in points):
            break
    if points and not best.ok:
        best = best.or_better(problem.attempt(_proposal(problem, points), goal))
    return best


def at_level_zero(problem: FamilyProblem, alpha: Array, goal: Goal) -> Attempt:
    """The answer ρ = 0 and θ = 0, if the free α can be moved until v = 0; else nothing."""
    alpha, size = alpha.clip(0.0, problem.costs), problem.d + problem.offset
    room = np.minimum(alpha, problem.costs - alpha)
    free = np.flatnonzero(room > ROUNDING * problem.costs)
    if problem.form.kernel is not None or not len(free) or size > _MOST_COLUMNS:
        return Attempt()
    factor, band = (
        factor_for_cancelling(problem.rows, room, free, problem.offset),
        problem.take(free),
    )
    for _ in range(2):  # the second round takes out what rounding left of the first
        step = factor.solve(np.append(problem.weighted_sum(alpha), alpha @ problem.y)[:size])
        alpha[free] -= room[free] * band.margins(step[: problem.d], step[problem.d :].sum())
    found = problem.attempt(replace(problem.origin(), alpha=alpha, level=0.0), goal)
    return found if found.ok else Attempt()


def _first_multiple(problem: FamilyProblem, start: Answer | None) -> float:
    if start is not None and start.level > 0:
        return 1 / start.level
    # If the classes' means were about a row's length apart, this would put the margin near 1.
    return 30 / (problem.rows.typical_square * problem.least_sum)


def _bracket(points: list[_Point]) -> tuple[_Point, _Point] | None:
    """The nearest points on each side. The surplus falls as the multiple grows."""
    below, above = [p for p in points if p.surplus > 1], [p for p in points if p.surplus < 1]
    if not below or not above:
        return None
    return max(below, key=lambda p: p.multiple), min(above, key=lambda p: p.multiple)


def _proposal(problem: FamilyProblem, points: list[_Point]) -> Answer:
    last = points[-1]
    if abs(last.surplus - 1) > _EXACT and (bracket := _bracket(points)):
        return _mixed(problem, *bracket)
    return replace(last.answer, level=1 / last.multiple)


def _mixed(problem: FamilyProblem, low: _Point, high: _Point) -> Answer:
    along = low.excess / (low.excess - high.excess)
    level = 1 / (low.multiple + along * (high.multiple - low.multiple))
    theta, theta0, alpha = (
        (1 - along) * getattr(low.answer, part) + along * getattr(high.answer, part)
        for part in ("theta", "theta0", "alpha")
    )
    full = (low.answer.alpha == low.costs) & (high.answer.alpha == high.costs)
    costs = problem.at_level(level).costs
    return Answer(theta, theta0, np.where(full, costs, np.minimum(alpha, costs)), level)


def _next_multiple(points: list[_Point]) -> float:
    last, bracket = points[-1], _bracket(points)
    if bracket is None:
        step = 4 * math.log(last.surplus)
        if len(points) > 1:
            moved = math.log(last.multiple / points[-2].multiple)
            gained = math.log(points[-2].surplus / last.surplus)
            ahead = math.log(last.surplus) / gained if gained * moved > 0 else math.inf
            step = moved * min(1.2 * ahead, 30)
        return last.multiple * math.exp(min(max(step, -_LONGEST_STEP), _LONGEST_STEP))
    low, high = bracket
    span = math.log(high.multiple / low.multiple)
    if span > 0.5:
        along = math.log(low.surplus) / math.log(low.surplus / high.surplus)
        return low.multiple * math.exp(span * min(max(along, 0.2), 0.8))
    before = points[-2]
    if before.excess != last.excess:
        slope = (last.excess - before.excess) / (last.multiple - before.multiple)
        if low.multiple < (secant := last.multiple - last.excess / slope) < high.multiple:
            return secant
    return (low.multiple + high.multiple) / 2
