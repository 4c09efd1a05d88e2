"""The interior point: follow the central path until a polish can finish."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from formulations.base import Answer, Array
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.gap import allowed_gap
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.solvers.central_path import Program
from qpsvm.solvers.polish.face import onto_face
from qpsvm.solvers.polish.sides import ROUNDS, correct_sides, polish
from qpsvm.solvers.ray import witness_from

_FIRST_POLISH = 1e-5  # the relative gap at which the sides are usually plain
_QUICK_ROUNDS = 4
_LAST_GAP = 1e-17
_USUAL_STEPS = 15
_FLOPS_A_READ = 12  # how much faster BLAS multiplies than a loop reads


def interior_point(problem: FamilyProblem, goal: Goal, _: Answer | None = None) -> Attempt:
    """From cold, until a polish succeeds or α runs off toward a witness."""
    best, witness, answer = Attempt(), None, problem.origin()
    if problem.form.loss.lo == -math.inf:  # with no bounds there is no interior, only one system
        return correct_sides(problem, answer, goal, 1)
    goal.running("interior point")
    # Under an L1 term the polish has one guess, so it waits until that is a safe one.
    polish_at, suspect_at = _FIRST_POLISH / (1e3 if problem.form.penalty.l1 else 1), 1e5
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
                polished = _polished(problem, answer, goal, _QUICK_ROUNDS)
                if polished.ok:
                    return polished
                best = problem.attempt(answer, goal).or_better(polished).or_better(best)
                if gap <= _LAST_GAP * allowed_gap(1.0, objective, squared_norm + 1e-9 * objective):
                    break
        best = problem.attempt(answer, goal).or_better(best)
        polished = _polished(problem, best.answer, goal, ROUNDS)
    best = best.or_polished(polished)
    if problem.hard and not best.ok and witness is None and not goal.expired:
        witness = witness_from(problem, answer.alpha, goal)
    return best if best.ok else replace(best, witness=witness)


def _central_path(problem: FamilyProblem) -> Iterator[tuple[Answer, Array, float]]:
    penalty, ridge = problem.form.penalty, problem.ridge if problem.smooth else 0.0
    bounds = problem.low, problem.high, problem.costs
    program = Program(
        problem.rows, problem.y, problem.offset, *bounds, ridge, penalty.l1, penalty.l2
    )
    return program.central_path()


def _polished(problem: FamilyProblem, answer: Answer, goal: Goal, rounds: int) -> Attempt:
    if problem.form.penalty.is_plain:
        return polish(problem, answer, goal, rounds)
    return onto_face(problem, answer, goal)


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
