"""An active-set method on the dual: exact, blind to scaling, and quick from a good start.

Its work grows with the number of rows that change sides, so it suits small data, data with few
support vectors, and the finish of any other method. `pivots` has the loops.
"""

import numpy as np

from formulations.base import Answer, Array
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import WORK_BETWEEN_LOOKS, Attempt, Goal
from qpsvm.solvers.polish.sides import check_finished, correct_sides

LARGEST_BASIS = 1200


def pivoting_work(problem: FamilyProblem, alpha: Array) -> float:
    """The least that a finish from `alpha` is likely to cost: a few moves for each free row."""
    free = int(np.count_nonzero(problem.is_free(alpha)))
    size = min(free, _most_free(problem))
    return (
        1.5 * min(free, 2 * size) * (size * (2 * problem.rows.cells / problem.n + size + 48) + 300)
    )


def active_set(problem: FamilyProblem, goal: Goal, alpha: Array, budget: float) -> Attempt:
    """The optimum reached from `alpha`; nothing if that takes more than `budget` numbers read."""
    from qpsvm.solvers.native import pivots

    goal.running("active set")
    arrays, loss = problem.rows.arrays, problem.form.loss
    table, theta, state, order = pivots.prepare(
        *arrays,
        problem.y,
        problem.costs,
        (float(loss.lo), float(loss.hi), float(loss.q)),
        alpha,
        problem.d,
        problem.offset,
    )
    capacity = min(_most_free(problem), LARGEST_BASIS)
    basis = np.empty(capacity, np.int64), np.empty((capacity, capacity)), np.empty((4, capacity))
    constant = problem.rows.typical_square if problem.offset else 0.0
    ending = pivots.UNFINISHED
    while ending == pivots.UNFINISHED and state[pivots.WORK] < budget and not goal.expired:
        stint = min(budget, state[pivots.WORK] + max(WORK_BETWEEN_LOOKS, 4.0 * problem.rows.cells))
        ending = pivots.pivot(*arrays, table, theta, state, order, *basis, constant, stint)
    if (ending != pivots.SOLVED and not goal.expired) or not np.isfinite(theta).all():
        return Attempt()
    answer = Answer(theta, float(state[pivots.OFFSET]), table[:, pivots.U] * problem.y + 0.0)
    checked = check_finished(problem, answer, goal)
    if checked.ok and checked.report.gap < 1e-12:
        return checked
    # The Gram matrix of badly scaled rows loses digits that the polish's system keeps.
    polished = correct_sides(problem, answer, goal, 4)
    return polished if polished.ok else checked


def _most_free(problem: FamilyProblem) -> int:
    return problem.n if problem.smooth else min(problem.n, problem.d + 1)
