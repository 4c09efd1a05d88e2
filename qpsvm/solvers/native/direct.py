"""All the rows at once: descent to get near, pivots to finish, or else the interior point."""

import numpy as np

from formulations.base import Answer, Array
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.solvers.native.active_set import active_set, pivoting_work
from qpsvm.solvers.native.coordinate import CoordinateDescent, descent_steps
from qpsvm.solvers.native.interior_point import interior_point, interior_point_work
from qpsvm.solvers.native.loops import compiled_loops_loaded
from qpsvm.solvers.polish.sides import correct_sides

_ROUGH_GAP = 1e-4  # by here most rows are on their final side
_MOST_STEPS = 60
_MANY_FREE = 120
_POLISH_ROUNDS = 6


def solve_directly(problem: FamilyProblem, goal: Goal, start: Answer | None = None) -> Attempt:
    """Give the quick methods up to half the interior point's cost, then let that take over."""
    if not problem.smooth and problem.rows.compilable and compiled_loops_loaded(problem):
        budget = interior_point_work(problem) / 2
        quick = descend_and_pivot(problem, goal, start, budget, _MOST_STEPS)
        if quick.ok or (goal.expired and quick.answer is not None):
            return quick
    return interior_point(problem, goal)


def descend_and_pivot(
    problem: FamilyProblem, goal: Goal, start: Answer | None, budget: float, most_steps: float
) -> Attempt:
    """What the compiled methods reach within about `budget` numbers read, if that is anything."""
    near = False
    # With a column to each row there is room to separate them, and α stays small whatever C is.
    if descent_steps(problem) <= most_steps or problem.n <= problem.d:
        descent = CoordinateDescent(problem, start)
        descent.run(_ROUGH_GAP, min(budget / 2, 10 * problem.pass_work), goal)
        if descent.gap > _ROUGH_GAP:
            # Where pivots are dear, more descent is the cheaper way to the right sides.
            dear = 4 * pivoting_work(problem, descent.answer.alpha)
            descent.run(_ROUGH_GAP, min(budget, dear), goal)
        start, near = descent.answer, descent.gap <= 10 * _ROUGH_GAP
        if near and _many_free(problem, start.alpha):
            polished = correct_sides(problem, start, goal, _POLISH_ROUNDS)
            if polished.ok:
                return polished
    alpha = np.zeros(problem.n) if start is None else start.alpha
    if (near or pivoting_work(problem, alpha) <= budget) and not goal.expired:
        return active_set(problem, goal, alpha, budget)
    return problem.attempt(start, goal) if start is not None and goal.expired else Attempt()


def _many_free(problem: FamilyProblem, alpha: Array) -> bool:
    """Whether BLAS would build the basis faster than pivots do, a row at a time."""
    return (
        problem.d > _MANY_FREE
        and _MANY_FREE < int(np.count_nonzero(problem.is_free(alpha))) <= problem.d
    )
