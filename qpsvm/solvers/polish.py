"""From a nearly optimal answer to the exact one.

Guess each row's side (α = 0, on the margin, α = c), solve the linear system that the guess implies,
and move the rows that contradict it. The rounds are few, so a poor answer stays poor.
"""

import math
from dataclasses import replace

import numpy as np

from formulations.base import Array, Indices
from qpsvm.certify.family import EPSILON, Answer, Problem
from qpsvm.certify.gap import ROUNDING, check_answer
from qpsvm.certify.offset import best_offset, offset_interval
from qpsvm.core.attempt import Checked, Goal
from qpsvm.core.report import largest
from qpsvm.solvers.system import linear_system

ROUNDS = 40
_LARGEST_SYSTEM = 4000
_REFINEMENTS = 12
# A margin row is held by a spring this many times stiffer than α's own scale. Refinement removes
# the give, and the give is what lets dependent rows share a load.
_STIFFNESS = 1e9
_SOUND_PIVOT = 1e-13


def polish(
    problem: Problem,
    answer: Answer,
    goal: Goal,
    rounds: int = ROUNDS,
    margins: Array | None = None,
) -> Checked | None:
    """The answer that the final guess implies; None if the guess never settles."""
    if margins is None:
        margins = problem.margins(answer.theta, answer.theta0)
    guess = replace(answer, alpha=guess_sides(problem, answer.alpha, margins))
    return correct_sides(problem, guess, goal, rounds)


def correct_sides(problem: Problem, answer: Answer, goal: Goal, rounds: int) -> Checked | None:
    """The polish of an answer whose α is its own guess: exactly at a bound, or on the margin."""
    alpha = answer.alpha.copy()
    free = problem.is_free(alpha)
    theta, theta0, costs = answer.theta, answer.theta0, problem.costs
    best = None
    for _ in range(rounds):
        index = np.flatnonzero(free)
        if min(len(index), problem.d) > _LARGEST_SYSTEM or goal.expired:
            break
        if len(index):
            moved, held = _hold_on_margin(problem, index, Answer(theta, theta0, alpha))
            leaving = _leave_bounds(problem, index, alpha, moved.alpha, held)
            free[leaving] = False
            theta, theta0 = moved.theta, moved.theta0
            if len(leaving):
                continue
        else:
            theta = problem.weighted_sum(alpha)
            theta0 = best_offset(problem, theta)
        margins = problem.margins(theta, theta0)
        wrong = contradiction(margins, alpha, costs)
        wrong[index] = 0.0
        noise = margin_noise(margins, theta0)
        entering = np.flatnonzero(wrong > noise)
        if not len(index) and problem.offset and abs(alpha @ problem.y) > ROUNDING * alpha.sum():
            entering = np.union1d(entering, largest(-np.abs(margins - 1), 2))
        if not len(entering) or wrong.max() <= goal.tol:
            exact = Answer(theta, theta0, alpha.copy())
            best = check_finished(problem, exact, goal, margins).or_better(best)
            if not len(entering) or (best.ok and wrong.max() <= 1e4 * noise):
                break
        free[entering[largest(wrong[entering], 2 + len(index) // 4)]] = True
    return best


def guess_sides(problem: Problem, alpha: Array, margins: Array) -> Array:
    """α with the rows that seem to be at a bound put exactly there, and the others off it.

    Of α's distance from a bound and the margin's from 1, one is zero: the smaller, each in its own
    units, is taken to be that one.
    """
    costs = problem.costs
    alpha = np.minimum(np.maximum(alpha, 0.0), costs)
    scores = margins * problem.y
    spread = min(1.0, max(float(scores.max() - scores.min()), 1e-6))
    unit = float(alpha.max()) if problem.hard else np.minimum(costs, alpha.max())
    pushed = alpha + (1 - margins) * (unit / spread)
    free = (pushed > 0) & (pushed < costs)
    off_bounds = np.minimum(np.maximum(alpha, EPSILON * unit), (1 - EPSILON) * costs)
    return np.where(free, off_bounds, np.where(pushed > 0, costs, 0.0))


def sides_by_alpha(problem: Problem, alpha: Array) -> Array:
    """α with whatever is near a bound put exactly there."""
    near = 1e-5 * np.minimum(problem.costs, max(float(alpha.max()), 0.0))
    return np.where(
        alpha <= near, 0.0, np.where(alpha >= problem.costs - near, problem.costs, alpha)
    )


def contradiction(margins: Array, alpha: Array, costs: Array) -> Array:
    """How far each margin is on the side of 1 that its α forbids."""
    excess = margins - 1
    return np.abs(excess) * np.where(excess > 0, alpha > 0, alpha < costs)


def margin_noise(margins: Array, theta0: float) -> float:
    """A contradiction this small is rounding."""
    return 64 * EPSILON * (abs(theta0) + max(float(margins.max()), -float(margins.min())))


def _hold_on_margin(problem: Problem, index: Indices, start: Answer) -> tuple[Answer, bool]:
    """Solve for the rows at `index` having margin 1, the other α fixed. Returns only their α.

    Also says whether they all can: if not, α moves far along a direction that improves the dual.
    """
    # A crowd is not copied out: the other rows take part with no stiffness.
    crowd = len(index) > max(problem.n / 4, 4 * problem.d, 1000)
    used = slice(None) if crowd else index
    rows, y = problem.rows if crowd else problem.rows.take(index), problem.y[used]
    place = index if crowd else slice(None)
    firm = np.zeros(rows.n)
    firm[place] = 1.0
    scale = max(float(start.alpha.max()), 1 / rows.typical_square)
    stiffness = _STIFFNESS * scale
    system = linear_system(rows, stiffness * firm, problem.offset)
    while system.factor.cancellation < _SOUND_PIVOT and stiffness > scale:
        stiffness /= 1e3
        system = linear_system(rows, stiffness * firm, problem.offset)

    theta, theta0, signed = start.theta, start.theta0, start.alpha * problem.y
    unmet, imbalance = problem.rows.combine(signed) - theta, float(signed.sum())
    signed, previous = signed[used], math.inf
    for _ in range(_REFINEMENTS):
        step, step0, change = system.solve(unmet, -imbalance, (y - theta0) - rows.scores(theta))
        theta, theta0, signed = theta + step, theta0 + step0, signed + change
        size = float(np.abs(change).max())
        if size > previous / 2 or size <= 1e-13 * np.abs(signed).max():
            break
        unmet, imbalance = unmet + rows.combine(change) - step, imbalance + float(change.sum())
        previous = size
    held = size <= 1e-3 * max(float(start.alpha.max()), EPSILON * stiffness)
    return Answer(theta, theta0, (signed * y)[place]), held


def _leave_bounds(
    problem: Problem, index: Indices, alpha: Array, target: Array, held: bool
) -> Indices:
    """Move the free α, in place, toward `target`; returns the rows that a bound stopped."""
    costs, start = problem.costs[index], alpha[index]
    noise = 1e3 * EPSILON * np.minimum(costs, np.abs(target).max())
    stopped = np.flatnonzero((target <= noise) | (target >= costs - noise))
    bound = np.where(target[stopped] <= noise[stopped], 0.0, costs[stopped])
    if len(stopped) and not held:
        # Too many rows are free, and the far target only gives a direction: go to the first bounds.
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = np.nan_to_num((bound - start[stopped]) / (target - start)[stopped]).clip(0, 1)
        first = largest(-reach, max(1, (len(index) - problem.d) // 2))
        stopped, bound = stopped[first], bound[first]
        target = np.clip(start + reach[first].max() * (target - start), 0.0, costs)
    target[stopped] = bound
    alpha[index] = target
    return index[stopped]


def check_finished(
    problem: Problem, answer: Answer, goal: Goal, margins: Array | None = None
) -> Checked:
    """Check a finished answer, or θ = 0 or a slightly longer θ where that is the better one."""
    row_size = math.sqrt(problem.rows.typical_square)
    noise = 1e-7 / row_size + 4 * ROUNDING * row_size * float(answer.alpha.sum())
    if 0 < math.sqrt(problem.rows.square(answer.theta)) < noise:
        theta0 = sum(offset_interval(problem, np.zeros(problem.n))) / 2
        zero = Answer(np.zeros(problem.d), theta0, answer.alpha)
        if (report := check_answer(problem, zero, goal.tol, theta0 * problem.y)).ok:
            return Checked(zero, report)
    checked = Checked(answer, report := check_answer(problem, answer, goal.tol, margins))
    cost = report.residuals.bound_slackness
    if cost <= goal.tol / 100 * report.objective:
        return checked
    # Where c dwarfs α, a margin that is a little short is costly, and one a little long is not.
    short = float((1 - report.margins).max(where=answer.alpha < problem.costs / 2, initial=0.0))
    if not 0 < short * answer.alpha.sum() < cost / 2:
        return checked
    lift = 1 + short + margin_noise(report.margins, answer.theta0) / 8
    lifted = Answer(lift * answer.theta, lift * answer.theta0, answer.alpha)
    return checked.or_better(Checked.of(problem, lifted, goal))
