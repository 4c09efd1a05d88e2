"""Data with more columns than rows, and data too large both ways for a quick factorization."""

from dataclasses import replace

import numpy as np

from formulations.base import Answer
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.witness import find_witness
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.data.rows import Rows
from qpsvm.solvers.fewer_rows import Method, inside_margin, nearest_margin, solve_on_band
from qpsvm.solvers.native.coordinate import CoordinateDescent
from qpsvm.solvers.native.interior_point import interior_point
from qpsvm.solvers.polish.sides import check_finished
from qpsvm.solvers.system import Cholesky

_FIRST_LOOK = 100  # passes over the data before the first search for a witness


def solve_in_row_space(
    problem: FamilyProblem, goal: Goal, start: Answer | None, solve: Method
) -> Attempt:
    """Solve for α on n columns in place of d: a Cholesky factor has the same inner products."""
    goal.running("row space")
    gram = problem.rows.gram.copy()
    gram.ravel()[:: problem.n + 1] += 1e-300  # for a row of zeros
    square = replace(problem, rows=Rows(Cholesky(gram).lower), centre=None)
    found = solve(square, goal, start and replace(start, theta=np.zeros(problem.n)))
    if found.answer is None:
        return Attempt()
    answer = replace(found.answer, theta=problem.weighted_sum(found.answer.alpha))
    return check_finished(problem, answer, goal)


def descend(
    problem: FamilyProblem, goal: Goal, descent: CoordinateDescent, budget: float
) -> Attempt:
    """Coordinate descent until its answer checks, or `budget` numbers have been read."""
    tol, look = goal.tol / 2, max(_FIRST_LOOK * problem.pass_work, 1.5 * descent.work)
    while True:
        converged = descent.run(tol, min(look, budget), goal)
        spent, answer = descent.work >= budget or goal.expired, descent.answer
        if converged or spent:
            checked = check_finished(problem, answer, goal)
            if checked.ok or spent or tol < 1e-6 * goal.tol:
                return replace(checked, out_of_iterations=spent)
            tol /= 4
            continue
        look = 3 * descent.work
        if problem.hard and problem.margins(answer.theta, answer.theta0).min() <= 0:
            witness = find_witness(problem, answer.alpha)
            if witness is not None and witness.proves:
                return Attempt(witness=witness)


def finish_on_band(problem: FamilyProblem, goal: Goal, rough: Attempt, most_rows: float) -> Attempt:
    """Solve exactly on the rows that a stalled descent has not put firmly at a bound."""
    alpha, margins = rough.answer.alpha, rough.report.margins
    band = problem.is_free(alpha)
    band |= nearest_margin(margins, int(1.3 * np.count_nonzero(band)) + 50)
    if np.count_nonzero(band) > most_rows:
        return rough
    inside = inside_margin(problem, margins)
    return solve_on_band(problem, goal, rough.answer, band, inside, most_rows, interior_point)
