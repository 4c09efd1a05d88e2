"""Newton's method on the hinge with its corner rounded off, for tall data.

Over a zone of some width around the margin the loss is quadratic, so that

    αₜ = cₜ·clip(½ + (1 − mₜ) / width, 0, 1).

Only the rows in the zone enter the Hessian, and as it narrows they become the rows on the margin.
"""

from dataclasses import dataclass

import numpy as np

from formulations.base import Array, Indices
from qpsvm.certify.family import Answer, Problem
from qpsvm.core.attempt import Goal
from qpsvm.solvers.system import Cholesky, factor_moments, solve_moments

_MOST_STEPS = 14
_SETTLED = 3e-3  # mean squared movement of the zone's rows in a step, in widths


@dataclass(frozen=True, eq=False)
class Smoothed:
    """The optimum at one width, roughly."""

    answer: Answer
    margins: Array
    width: float
    zone: Indices
    factor: Cholesky  # of the last Hessian
    settled: bool  # False if Newton's method stalled


def smooth(
    problem: Problem, goal: Goal, theta: Array, theta0: float, margins: Array, width: float
) -> Smoothed:
    """Minimize the smoothed objective from (θ, θ₀), whose `margins` are given."""
    rows, y, costs = problem.rows, problem.y, problem.costs
    signed_costs = costs * y
    level = (1 + width / 2 - margins) / width  # α/c before clipping
    settled = False
    for _ in range(_MOST_STEPS):
        share = level.clip(0.0, 1.0)
        zone = np.flatnonzero(share == level)
        stiffness = costs[zone] / width
        moments = rows.moments(stiffness, zone)
        if not len(zone):
            moments[-1, -1] = costs.mean() / width  # nothing holds θ₀, so guess a curvature
        factor = factor_moments(moments, problem.offset)
        signed = share * signed_costs
        downhill, downhill0 = rows.combine(signed) - theta, float(signed.sum())
        step, step0 = solve_moments(factor, downhill, downhill0 if problem.offset else None)
        decrease = float(step @ downhill) + step0 * downhill0
        if settled := not decrease > 0:
            break
        drop = problem.margins(step / width, step0 / width)
        length = _line_search(level, share, drop, costs, width, decrease, float(step @ step))
        theta, theta0 = theta + length * step, theta0 + length * step0
        drop *= length
        level -= drop
        settled = bool(decrease <= _SETTLED * width**2 * moments[-1, -1])
        if settled or goal.expired:
            break
    share = level.clip(0.0, 1.0)
    zone = np.flatnonzero(share == level)
    share *= costs
    level *= -width
    level += 1 + width / 2
    return Smoothed(Answer(theta, theta0, share), level, width, zone, factor, settled)


def narrowed(problem: Problem, wide: Smoothed, ratio: float) -> tuple[Answer, Array]:
    """The answer and margins predicted for `ratio` times the width, if the zone kept its rows."""
    band = problem.take(wide.zone) if 4 * len(wide.zone) < problem.n else problem
    alpha = wide.answer.alpha if band is problem else wide.answer.alpha[wide.zone]
    pull = (alpha - band.costs / 2) * band.y * (1 - ratio)
    pull *= band.is_free(alpha)
    total = float(pull.sum()) if problem.offset else None
    step, step0 = solve_moments(wide.factor, band.rows.combine(pull), total)
    theta, theta0 = wide.answer.theta + step, wide.answer.theta0 + step0
    return Answer(theta, theta0, wide.answer.alpha), problem.margins(theta, theta0)


def _line_search(
    level: Array,
    share: Array,
    drop: Array,
    costs: Array,
    width: float,
    decrease: float,
    curvature: float,
) -> float:
    """A length up to 1 at which the slope, which rises from −`decrease`, is near zero."""
    moved = (level - drop).clip(0.0, 1.0)
    moved -= share
    moved *= drop
    low, low_slope = 0.0, -decrease
    high, high_slope = 1.0, curvature - decrease - width * float(costs @ moved)
    if high_slope <= 0.1 * decrease:
        return 1.0
    changing = np.flatnonzero(moved)
    level, share, drop = level[changing], share[changing], drop[changing]
    weights = width * costs[changing] * drop
    for _ in range(30):
        length = low - low_slope * (high - low) / (high_slope - low_slope)
        moved = (level - length * drop).clip(0.0, 1.0) - share
        slope = length * curvature - decrease - float(weights @ moved)
        if abs(slope) <= 0.1 * decrease:
            break
        # Halving the far end's slope keeps the secant from creeping up on the root from one side.
        if slope < 0:
            low, low_slope, high_slope = length, slope, high_slope / 2
        else:
            high, high_slope, low_slope = length, slope, low_slope / 2
    return length
