"""Solve a member's own cvxpy problem with a named solver, and polish what it returns."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from formulations.base import Answer, Array, Declaration
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.solvers.cvxpy.conditioning import Conditioning, conditionings
from qpsvm.solvers.cvxpy.quirks import quirks_of
from qpsvm.solvers.cvxpy.rescaling import rescaled_runs
from qpsvm.solvers.cvxpy.run import Run, require_room, run_solver
from qpsvm.solvers.level import at_level_zero, search_level
from qpsvm.solvers.native.smooth_loss import newton
from qpsvm.solvers.polish.face import onto_face, with_zeros
from qpsvm.solvers.polish.sides import ROUNDS, correct_sides, polish, sides_by_alpha
from qpsvm.solvers.ray import witness_from

_NEWTON_ROUNDS = 3


def solve_declared(
    solver: str, problem: FamilyProblem, goal: Goal, guide: Answer | None, loosely: bool = False
) -> Attempt:
    """Try one change of variable after another, with the same solver, until an answer checks.

    `loosely` first asks for a rough answer. Of the `guide`, only the size of its level is used.
    """
    require_room(problem.rows.X)
    best, witness = Attempt(), None
    for attempt in _attempts(solver, problem, goal, guide, loosely):
        best = best.or_better(attempt)
        if problem.hard and not best.ok and witness is None and not goal.expired:
            suspicion = np.ones(problem.n) if attempt.answer is None else attempt.answer.alpha
            witness = witness_from(problem, suspicion, goal)
        if not best.ok:
            best = replace(best, witness=witness)
        if best.settled or goal.expired or not goal.polish:
            break
    return replace(best, rows_seen=problem.n)


def polished(problem: FamilyProblem, raw: Attempt, goal: Goal) -> Attempt:
    """The exact answer near this one, if the polish finds it."""
    answer = raw.answer
    if problem.form.penalty.is_plain:
        found = Attempt()
        if problem.form.nu is not None:  # where ρ is zero, a solver's is only noise
            found = at_level_zero(problem, answer.alpha * (answer.level or 1.0), goal)
        found = found if found.ok else search_level(problem, goal, answer, _by_sides)
    elif not problem.smooth:
        found = onto_face(problem, answer, goal)
    else:
        found = newton(problem, goal, answer, rounds=_NEWTON_ROUNDS)
        answer = raw.or_polished(found).answer
        for theta in with_zeros(answer.theta, problem.rows.spreads(problem.offset)):
            if (zeroed := problem.attempt(replace(answer, theta=theta), goal)).ok:
                found = zeroed if found.ok else found
                break
    return raw.or_polished(found)


def _by_sides(problem: FamilyProblem, goal: Goal, answer: Answer) -> Attempt:
    found = polish(problem, answer, goal)
    if found.ok:
        return found
    # On badly scaled data a dual solver's margins are far worse than its α: guess by α alone.
    by_alpha = replace(answer, alpha=sides_by_alpha(problem, answer.alpha))
    return correct_sides(problem, by_alpha, goal, ROUNDS).or_better(found)


def _attempts(
    solver: str, problem: FamilyProblem, goal: Goal, guide: Answer | None, loosely: bool
) -> Iterator[Attempt]:
    rough = quirks_of(solver).rough if loosely else ()
    for conditioning in conditionings(problem, guide):
        model = conditioning.model(problem)
        declaration = problem.formulation.write(model)
        judge = partial(_judged, problem, goal, declaration, conditioning)
        for tol in rough:
            yield judge(run_solver(declaration.problem, solver, tol, goal))
        rough = ()
        yield judge(run_solver(declaration.problem, solver, goal.tol / 10, goal))
        if not problem.form.penalty.is_plain:
            yield from rescaled_runs(declaration, model, solver, goal, judge)


def _judged(
    problem: FamilyProblem,
    goal: Goal,
    declaration: Declaration,
    conditioning: Conditioning,
    run: Run,
) -> Attempt:
    said = run.attempt()
    left = declaration.read()
    theta, alpha = (each if _is_moderate(each) else None for each in (left.theta, left.alpha))
    if run.multipliers is None or (
        theta is None and (alpha is None or not problem.form.penalty.is_plain)
    ):
        return said
    theta0 = left.theta0 if left.theta0 is not None and math.isfinite(left.theta0) else None
    left = replace(left, theta=theta, theta0=theta0, alpha=alpha, variables={}, multipliers={})
    left = conditioning.undo(left, problem)
    if alpha is None and not problem.hard:
        left = replace(left, alpha=_alpha_of_the_hinge_atom(problem, run.multipliers()))
    raw = problem.attempt(problem.complete(left, goal.tol), goal)
    best = polished(problem, raw, goal) if goal.polish else raw
    return replace(said, answer=best.answer, report=best.report, raw=raw.answer)


def _alpha_of_the_hinge_atom(problem: FamilyProblem, multipliers: list[Array]) -> Array | None:
    """cvxpy writes max(0, u) as t ≥ u and t ≥ 0, whose multipliers share the row's cost."""
    hidden = [each for each in multipliers if each.shape == (problem.n,)][:2]
    if len(hidden) < 2 or not _is_moderate(total := hidden[0] + hidden[1]) or total.min() <= 0:
        return None
    return problem.costs * hidden[0] / total


def _is_moderate(values: Array | None) -> bool:
    return values is not None and bool(np.abs(values).max() < 1e140)
