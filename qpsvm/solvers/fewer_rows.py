"""Solve on the rows near the margin, then let the other rows object. Any solver can.

Away from the margin the loss is linear. So the rows of one class and one side can be merged into
their mean, at their total cost, and dropped where the loss is zero. That relaxes the problem and
keeps it bounded, so an answer that no row contradicts is optimal for all of them.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from formulations.base import Answer, Array, Mask
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import on_all_rows
from qpsvm.core.report import largest
from qpsvm.data.rows import equal_rows
from qpsvm.solvers.polish.sides import margin_noise

type Method = Callable[[FamilyProblem, Goal, Any], Attempt]  # from a start, which may be None

_MOST_ROUNDS = 40
_WORTH_TRIMMING = 2000  # rows in the band, past which those that proved idle leave it
_CLEAR_MARGIN = 1.2


class Reduction:
    """The problem on the rows of `band`, followed by a mean row for each class and side.

    `inside` is the share of each other row's cost that goes to the inner mean. A share between 0
    and 1 suits a row on the margin. For the hard margin it is the row's weight in the mean.
    """

    def __init__(self, whole: FamilyProblem, band: Mask, inside: Mask | Array) -> None:
        self._whole, self.index = whole, np.flatnonzero(band)
        self._sides = [inside * ~band * (1.0 if whole.hard else whole.costs)]
        if whole.form.loss.lo or whole.form.nu:  # the outer rows pay, or count toward ν
            self._sides.append(whole.costs * ~band - self._sides[0])
        groups = np.empty((2 * len(self._sides), whole.n))
        for place, weights in enumerate(self._sides):
            np.multiply(weights, whole.y > 0, out=groups[2 * place + 1])
            np.subtract(weights, groups[2 * place + 1], out=groups[2 * place])
        totals = groups.sum(axis=1)
        self._present = np.flatnonzero(totals > 0)
        self._totals = totals[self._present]
        sums = whole.rows.combine(groups.T).T if totals.any() else np.zeros((2, whole.d))
        merged_costs = np.full(len(self._totals), np.inf) if whole.hard else self._totals
        self.problem = replace(
            whole,
            rows=whole.rows.joined(self.index, sums[self._present] / self._totals[:, None]),
            y=np.concatenate([whole.y[self.index], self._present % 2 * 2.0 - 1]),
            costs=np.concatenate([whole.costs[self.index], merged_costs]),
        )

    def restrict(self, answer: Answer) -> Answer:
        ends = np.where(self._present < 2, 1.0, self._whole.form.loss.lo) / (answer.level or 1.0)
        return replace(
            answer, alpha=np.concatenate([answer.alpha[self.index], ends * self._totals])
        )

    def expand(self, alpha: Array, level: float = 1.0) -> Array:
        """α on all the rows, a mean's being shared out by cost."""
        size, whole = len(self.index), self._whole
        shares, unit = np.zeros(2 * len(self._sides)), level or 1.0
        shares[self._present] = _shares(
            self.problem.at_level(level), alpha[size:], self._totals / unit
        )
        inner, *outer = (
            weights * (plus if plus == minus else np.where(whole.y > 0, plus, minus))
            for weights, (minus, plus) in zip(self._sides, shares.reshape(-1, 2), strict=True)
        )
        expanded = sum(outer, inner)
        if unit != 1:
            expanded /= unit
        expanded[self.index] = alpha[:size]
        return expanded


def solve_on_band(
    problem: FamilyProblem,
    goal: Goal,
    start: Answer,
    band: Mask,
    inside: Mask | Array,
    most_rows: float,
    first: Method,
    later: Method | None = None,
) -> Attempt:
    """Solve on `band`, adding the rows that object, until none does or it passes `most_rows`."""
    goal.running("working set")
    band, inside, solve = band.copy(), inside.copy(), first
    for label in (-1.0, 1.0):  # an offset needs both classes
        if not (band & (problem.y == label)).any() and (problem.y == label).any():
            distance = np.abs(problem.margins(start.theta, start.theta0) - 1)
            band[np.where(problem.y == label, distance, np.inf).argmin()] = True
    guide, is_plain = start, problem.form.penalty.is_plain
    for _ in range(_MOST_ROUNDS):
        reduction = Reduction(problem, band, inside)
        with reduction.problem.threads():
            reduced = solve(
                reduction.problem, goal, reduction.restrict(start if is_plain else guide)
            )
        found = _expanded(reduced, reduction.expand)
        if found.answer is None or found.refuted:
            return replace(found, answer=None)
        start = found.answer
        margins = problem.margins(start.theta, start.theta0)
        wrong = _objections(problem, margins if start.level else margins + 1, inside)
        wrong[reduction.index] = -np.inf
        objecting = np.count_nonzero(wrong > margin_noise(margins, start.theta0))
        size, hopeless = len(reduction.index), not reduced.report.gap < 1
        last = not objecting or size > most_rows or goal.expired or hopeless
        if last or wrong.max() < goal.tol:
            found = replace(found, report=problem.screen(start, goal.tol, margins))
            if last or found.ok:
                return found
        if size > _WORTH_TRIMMING and is_plain and not problem.form.loss.lo:
            idle = band & (start.alpha == 0) & (margins > _CLEAR_MARGIN)
            band &= ~idle
            inside[idle] = 0
        if not is_plain:
            # With no square to hold it, θ may run far off: take the rows that it passed first.
            before = np.abs(problem.margins(guide.theta, guide.theta0) - 1)
            wrong = np.where(band, -np.inf, wrong / (np.abs(margins - 1) + before + goal.tol))
        # The rows that nearly object come too, or they would each cost a round.
        band[largest(wrong, 50 + int(np.clip(objecting, size // 8, size // 2)))] = True
        solve = later or first  # the last answer is exact but for the rows just added
    return _checked(problem, goal, found)


def on_weighted_rows(
    problem: FamilyProblem, goal: Goal, start: Answer | None, solve: Method
) -> Attempt:
    """Solve without the rows of no weight, and put them back, so that rows keep their numbers."""
    if problem.costs.all():
        return solve(problem, goal, start)
    kept = np.flatnonzero(problem.costs)
    found = solve(problem.take(kept), goal, start and replace(start, alpha=start.alpha[kept]))

    return _checked(
        problem, goal, _expanded(found, lambda alpha, _: on_all_rows(alpha, kept, problem.n))
    )


def on_distinct_rows(solve: Method, problem: FamilyProblem, goal: Goal, start: Answer) -> Attempt:
    """Solve with equal rows merged, and share each one's α out among its copies."""
    firsts, groups = equal_rows(problem.rows, problem.y)
    if len(firsts) == problem.n:
        return solve(problem, goal, start)
    weights = np.ones(problem.n) if problem.hard else problem.costs
    totals = np.bincount(groups, weights).astype(float)
    merged = problem.take(firsts) if problem.hard else replace(problem.take(firsts), costs=totals)
    found = solve(merged, goal, replace(start, alpha=np.bincount(groups, start.alpha)))

    def shared(alpha: Array, level: float) -> Array:
        return _shares(merged.at_level(level), alpha, totals / (level or 1.0))[groups] * (
            weights / (level or 1.0)
        )

    return _checked(problem, goal, _expanded(found, shared))


def _shares(problem: FamilyProblem, alpha: Array, totals: Array) -> Array:
    """α over `totals`, for the last rows. At a bound it is exactly that bound's share."""
    ends = [alpha == bound[problem.n - len(alpha) :] for bound in (problem.low, problem.high)]
    return np.select(ends, [problem.form.loss.lo, 1.0], alpha / totals)


def _expanded(attempt: Attempt, expand: Callable[[Array, float], Array]) -> Attempt:
    """The attempt on all the rows, not yet checked there. `expand` takes α and its level."""

    def whole(answer: Answer | None) -> Answer | None:
        return answer and replace(answer, alpha=expand(answer.alpha, answer.level))

    witness = attempt.witness
    witness = witness and replace(witness, weights=expand(witness.weights, 1.0))
    found, raw = whole(attempt.answer), whole(attempt.raw)
    return replace(attempt, answer=found, report=None, witness=witness, raw=raw)


def _checked(problem: FamilyProblem, goal: Goal, attempt: Attempt) -> Attempt:
    return replace(attempt, report=attempt.answer and problem.screen(attempt.answer, goal.tol))


def inside_margin(problem: FamilyProblem, margins: Array) -> Mask:
    """The rows whose α belongs at its upper bound, were they off the band."""
    return (
        np.zeros(problem.n, dtype=bool) if problem.hard else margins < 1 - problem.form.loss.q / 2
    )


def nearest_margin(margins: Array, count: int) -> Mask:
    """The `count` rows whose margin is nearest 1."""
    band = np.zeros(len(margins), dtype=bool)
    band[largest(-np.abs(margins - 1), count)] = True
    return band


def _objections(problem: FamilyProblem, margins: Array, inside: Mask | Array) -> Array:
    """How far each row is from the side that it was merged on."""
    loss = problem.form.loss
    outward = margins - (1 - loss.q * min(loss.hi, 1.0))
    if inside.dtype == bool:
        return np.where(inside, outward, 1 - margins)
    inward = np.where((inside < 1) | problem.hard, 1 - margins, -np.inf)
    return np.maximum(np.where(inside > 0, outward, -np.inf), inward)
