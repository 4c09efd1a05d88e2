"""Mehrotra's predictor-corrector method, with one Cholesky of size min(n, d + 1) a step.

It takes 10 to 30 steps whatever the scaling or C. The conditions it follows to μ = 0 are

    θ = Σαyx,   Σαy = 0,   m + q·α/c + ξ − s = 1,   (α − lo·c)·s = μ,   (c − α)·ξ = μ,

where s is the margin's surplus. Where α has no upper bound there is no ξ and no last condition.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from formulations.base import Answer, Array
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.gap import allowed_gap
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.solvers.polish.sides import ROUNDS, correct_sides, polish
from qpsvm.solvers.ray import witness_from
from qpsvm.solvers.system import ColumnSystem, RowSystem, linear_system

_MOST_STEPS = 200
_FIRST_POLISH = 1e-5  # the relative gap at which the sides are usually plain
_QUICK_ROUNDS = 4
_LAST_GAP = 1e-17
_USUAL_STEPS = 15
_FLOPS_A_READ = 12  # how much faster BLAS multiplies than a loop reads
_SIGNS = np.array([[1.0], [-1.0]])


def interior_point(problem: FamilyProblem, goal: Goal) -> Attempt:
    """Follow the central path until a polish succeeds, or α runs off toward a witness."""
    best, witness, answer = Attempt(), None, problem.origin()
    if problem.form.loss.lo == -math.inf:  # with no bounds there is no interior, only one system
        return correct_sides(problem, answer, goal, 1)
    goal.running("interior point")
    polish_at, suspect_at = _FIRST_POLISH, 1e5
    with np.errstate(all="ignore"):  # the path ends itself when a step is not finite
        for answer, margins, gap in _central_path(problem):
            if goal.expired:
                break
            squared_norm = float(answer.theta @ answer.theta)
            if problem.hard and margins.min() <= 0:
                # At an optimum Σα = ‖θ‖²; without one, α grows and θ does not.
                if answer.alpha.sum() > suspect_at * max(
                    squared_norm, 1 / problem.rows.typical_square
                ):
                    suspect_at = math.inf
                    witness = witness_from(problem, answer.alpha, goal)
                    if witness is not None and witness.proves:
                        return Attempt(witness=witness)
                continue
            objective = problem.objective(answer.theta, margins)
            if gap <= polish_at * objective:
                polish_at = gap / objective / 10
                polished = polish(problem, answer, goal, _QUICK_ROUNDS, margins)
                if polished.ok:
                    return polished
                best = problem.attempt(answer, goal).or_better(polished).or_better(best)
                if gap <= _LAST_GAP * allowed_gap(1.0, objective, squared_norm + 1e-9 * objective):
                    break
        best = problem.attempt(answer, goal).or_better(best)
        polished = polish(problem, best.answer, goal, ROUNDS)
    best = best.or_polished(polished)
    if problem.hard and not best.ok and witness is None and not goal.expired:
        witness = witness_from(problem, answer.alpha, goal)
    return best if best.ok else replace(best, witness=witness)


def _central_path(problem: FamilyProblem) -> Iterator[tuple[Answer, Array, float]]:
    """Yield each iterate, its margins and its complementarity gap."""
    n, y, rows = problem.n, problem.y, problem.rows
    theta, theta0 = np.zeros(problem.d), 0.0
    # point[0] holds α's room to each bound; point[1] their partners s and ξ.
    one_sided, low = problem.hard or problem.form.loss.hi == math.inf, problem.low
    ridge = problem.ridge if problem.smooth else 0.0
    if one_sided:
        point = np.ones((2, 1, n))
        point[0] = np.minimum(1 / rows.typical_square, problem.costs)
    else:
        point = np.ones((2, 2, n))
        point[0] = (problem.high - low) / 2
        point[1, 1] = 2.0
    signs = _SIGNS[: point.shape[1]]
    # Rows that stand for many get their share of the gap, as the many would.
    share = np.ones(n) if problem.hard else problem.costs.copy()
    share /= share.sum() * len(signs)
    margins = np.zeros(n)
    gap = float(np.vdot(point[0], point[1]))
    for _ in range(_MOST_STEPS):
        dual, primal = point
        alpha = dual[0] + low
        signed = alpha * y
        ratios = primal / dual
        try:
            system = linear_system(rows, 1 / (ratios.sum(axis=0) + ridge), problem.offset)
        except np.linalg.LinAlgError:
            return
        unmet = rows.combine(signed) - theta, -float(signed.sum())
        wanted = problem.pulls(margins, alpha)

        *_, predicted = _direction(system, unmet, wanted, y, signs, ratios, -primal)
        reached = point + min(1.0, _longest_step(point, predicted)) * predicted
        centring = (float(np.vdot(reached[0], reached[1])) / gap) ** 3
        aim = (centring * gap * share - predicted[0] * predicted[1]) / dual
        wanted += aim[0] if one_sided else aim[0] - aim[1]
        step, step0, change = _direction(system, unmet, wanted, y, signs, ratios, aim - primal)

        length = min(1.0, 0.995 * _longest_step(point, change))
        point = point + length * change
        theta, theta0 = theta + length * step, theta0 + length * step0
        margins = problem.margins(theta, theta0)
        gap = float(np.vdot(point[0], point[1]))
        if not 0 < gap < 1e290 or not math.isfinite(margins[0]) or length < 1e-12:
            return
        yield Answer(theta, theta0, point[0, 0] + low), margins, gap


def _direction(
    system: ColumnSystem | RowSystem,
    unmet: tuple[Array, float],
    wanted: Array,
    y: Array,
    signs: Array,
    ratios: Array,
    drift: Array,
) -> tuple[Array, float, Array]:
    """Δθ, Δθ₀ and the change of the whole point; `drift` is that of s and ξ if α stood still."""
    step, step0, signed_change = system.solve(*unmet, wanted * y)
    signed_change *= y
    change = np.empty((2, *ratios.shape))
    np.multiply(signs, signed_change, out=change[0])
    np.subtract(drift, ratios * change[0], out=change[1])
    return step, step0, change


def _longest_step(point: Array, change: Array) -> float:
    """How far the point can move and stay positive."""
    return -1 / min(float((change / point).min()), -1e-300)


def interior_point_work(problem: FamilyProblem, compiled: bool = True) -> float:
    """About what a solve costs, in the time it takes a compiled loop to read a number."""
    n, d, cells = problem.n, problem.d, problem.rows.cells
    size = min(n, d + 1)
    if n <= d:  # the Gram matrix is formed once, and copied on every step
        forming = 3 * n * n + (cells * n / 400 if not problem.rows.sparse else 0)
    elif problem.rows.sparse and compiled:
        forming = cells * cells / n + 3 * d * d
    else:
        forming = n * d * (2 + d / _FLOPS_A_READ)
    return _USUAL_STEPS * (forming + size**3 / 3 / _FLOPS_A_READ + 2 * cells + 100 * n + 2e5)
