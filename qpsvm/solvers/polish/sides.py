"""The polish under ½‖θ‖², for any loss.

Guess each row's side (α at either bound, or free), solve the linear system that the guess implies,
and move the rows that contradict it. The rounds are few, so a poor answer stays poor.
"""

import math
from dataclasses import replace

import numpy as np

from formulations.base import Answer, Array, Indices
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.offset import best_offset, offset_interval
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import EPSILON, ROUNDING
from qpsvm.core.report import largest
from qpsvm.solvers.system import linear_system

ROUNDS = 40
_LARGEST_SYSTEM = 4000
_REFINEMENTS = 12
# A margin row is held by a spring this many times stiffer than α's own scale. Refinement removes
# the give, and the give is what lets dependent rows share a load.
_STIFFNESS = 1e9
_SOUND_PIVOT = 1e-13


def polish(problem: FamilyProblem, answer: Answer, goal: Goal, rounds: int = ROUNDS) -> Attempt:
    """The answer that the final guess implies; nothing if the guess never settles."""
    margins = problem.margins(answer.theta, answer.theta0)
    guess = replace(answer, alpha=guess_sides(problem, answer.alpha, margins))
    return correct_sides(problem, guess, goal, rounds)


def correct_sides(problem: FamilyProblem, answer: Answer, goal: Goal, rounds: int) -> Attempt:
    """The polish of an answer whose α is its own guess: exactly at a bound, or on the margin."""
    goal.running("polish")
    alpha = answer.alpha.copy()
    free = problem.is_free(alpha)
    theta, theta0, best = answer.theta, answer.theta0, Attempt()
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
        wrong = contradiction(problem, margins, alpha)
        wrong[index] = 0.0
        noise = margin_noise(margins, theta0)
        entering = np.flatnonzero(wrong > noise)
        is_unheld = problem.offset and not len(index)
        if is_unheld and abs(alpha @ problem.y) > ROUNDING * np.abs(alpha).sum():
            entering = np.union1d(entering, largest(-np.abs(margins - 1), 2))
        if not len(entering) or wrong.max() <= goal.tol:
            exact = Answer(theta, theta0, alpha.copy())
            best = check_finished(problem, exact, goal, margins).or_better(best)
            if not len(entering) or (best.ok and wrong.max() <= 1e4 * noise):
                break
        most = len(entering) if problem.smooth else 2 + len(index) // 4
        free[entering[largest(wrong[entering], most)]] = True
    return best


def guess_sides(problem: FamilyProblem, alpha: Array, margins: Array) -> Array:
    """α with the rows that seem to be at a bound put exactly there, and the others off it.

    Of α's distance from a bound and the margin's from 1, one is zero: the smaller, each in its own
    units, is taken to be that one.
    """
    low, high = problem.low, problem.high
    alpha = np.minimum(np.maximum(alpha, low), high)
    scores = margins * problem.y
    spread = min(1.0, max(float(scores.max() - scores.min()), 1e-6))
    size = float(np.abs(alpha).max()) or 1 / problem.rows.typical_square
    unit = size if problem.hard else np.minimum(problem.costs, size)
    pushed = alpha + problem.pulls(margins, alpha) * (unit / spread)
    free = (pushed > low) & (pushed < high)
    off_bounds = np.minimum(
        np.maximum(alpha, (1 - EPSILON) * low + EPSILON * unit), (1 - EPSILON) * high
    )
    return np.where(free, off_bounds, np.where(pushed > low, high, low))


def sides_by_alpha(problem: FamilyProblem, alpha: Array) -> Array:
    """α with whatever is near a bound put exactly there."""
    low, high = problem.low, problem.high
    near = 1e-5 * np.minimum(problem.costs, np.abs(alpha).max())
    return np.where(alpha <= low + near, low, np.where(alpha >= high - near, high, alpha))


def contradiction(problem: FamilyProblem, margins: Array, alpha: Array) -> Array:
    """How hard each α is pulled in a direction that it has room to go."""
    pulls = problem.pulls(margins, alpha)
    return np.abs(pulls) * np.where(pulls < 0, alpha > problem.low, alpha < problem.high)


def margin_noise(margins: Array, theta0: float) -> float:
    """A contradiction this small is rounding."""
    return 64 * EPSILON * (abs(theta0) + max(float(margins.max()), -float(margins.min())))


def _hold_on_margin(problem: FamilyProblem, index: Indices, start: Answer) -> tuple[Answer, bool]:
    """Solve for the rows at `index` having margin 1, the other α fixed. Returns only their α.

    Also says whether they all can: if not, α moves far along a direction that improves the dual.
    """
    # A crowd is not copied out: the other rows take part with no stiffness.
    crowd = len(index) > max(problem.n / 4, 4 * problem.d, 1000)
    used = slice(None) if crowd else index
    rows, y = problem.rows if crowd else problem.rows.take(index), problem.y[used]
    place = index if crowd else slice(None)
    ridge = problem.ridge[used] if problem.smooth else 0.0
    firm = np.zeros(rows.n)
    firm[place] = 1.0
    # A merged row's α says nothing of the others' size.
    size_of_alpha = float(np.minimum(np.abs(start.alpha), problem.costs[index].max()).max())
    scale = max(size_of_alpha, 1 / rows.typical_square)
    stiffness = _STIFFNESS * scale
    while True:
        # A smooth loss is a spring itself, and needs the other only where it is stiffer than that.
        system = linear_system(rows, firm / np.maximum(1 / stiffness, ridge), problem.offset)
        if system.factor.cancellation >= _SOUND_PIVOT or stiffness <= scale:
            break
        stiffness /= 1e3

    theta, theta0, signed = start.theta, start.theta0, start.alpha * problem.y
    unmet, imbalance = problem.rows.combine(signed) - theta, float(signed.sum())
    signed, previous = signed[used], math.inf
    for _ in range(_REFINEMENTS):
        step, step0, change = system.solve(
            unmet, -imbalance, (y - theta0) - rows.scores(theta) - ridge * signed
        )
        theta, theta0, signed = theta + step, theta0 + step0, signed + change
        size = float(np.abs(change).max())
        if size > previous / 2 or size <= 1e-13 * np.abs(signed).max():
            break
        unmet, imbalance = unmet + rows.combine(change) - step, imbalance + float(change.sum())
        previous = size
    held = size <= 1e-3 * max(size_of_alpha, EPSILON * stiffness)
    return Answer(theta, theta0, (signed * y)[place]), held


def _leave_bounds(
    problem: FamilyProblem, index: Indices, alpha: Array, target: Array, held: bool
) -> Indices:
    """Move the free α, in place, toward `target`; returns the rows that a bound stopped."""
    low, high, start = problem.low[index], problem.high[index], alpha[index]
    noise = 1e3 * EPSILON * np.minimum(problem.costs[index], np.abs(target).max())
    sinking = target <= low + noise
    stopped = np.flatnonzero(sinking | (target >= high - noise))
    bound = np.where(sinking, low, high)[stopped]
    if len(stopped) and not held:
        # Too many rows are free, and the far target only gives a direction: go to the first bounds.
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = np.nan_to_num((bound - start[stopped]) / (target - start)[stopped]).clip(0, 1)
        first = largest(-reach, max(1, (len(index) - problem.d) // 2))
        stopped, bound = stopped[first], bound[first]
        target = np.clip(start + reach[first].max() * (target - start), low, high)
    target[stopped] = bound
    alpha[index] = target
    return index[stopped]


def check_finished(
    problem: FamilyProblem, answer: Answer, goal: Goal, margins: Array | None = None
) -> Attempt:
    """Check a finished answer, or θ = 0 or a slightly longer θ where that is the better one."""
    row_size = math.sqrt(problem.rows.typical_square)
    noise = 1e-7 / row_size + 4 * ROUNDING * row_size * float(np.abs(answer.alpha).sum())
    if 0 < math.sqrt(problem.rows.square(answer.theta)) < noise:
        theta0 = sum(offset_interval(problem, np.zeros(problem.n))) / 2
        zero = Answer(np.zeros(problem.d), theta0, answer.alpha)
        if (report := problem.screen(zero, goal.tol, theta0 * problem.y)).ok:
            return Attempt(zero, report)
    checked = Attempt(answer, report := problem.screen(answer, goal.tol, margins))
    cost = report.terms.get("bound_slackness", 0.0)
    if cost <= goal.tol / 100 * report.objective or problem.form.loss.lo:
        return checked
    # Where c dwarfs α, a margin that is a little short is costly, and one a little long is not.
    short = float((1 - report.margins).max(where=answer.alpha < problem.costs / 2, initial=0.0))
    if not 0 < short * answer.alpha.sum() < cost / 2:
        return checked
    lift = 1 + short + margin_noise(report.margins, answer.theta0) / 8
    lifted = Answer(lift * answer.theta, lift * answer.theta0, answer.alpha)
    return checked.or_better(problem.attempt(lifted, goal))
