"""Solve a formulation's own cvxpy problem with a named solver."""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Array, Examples, Reading, StandardFormulation
from formulations.errors import InputError
from qpsvm.certify.family import Answer, Problem
from qpsvm.certify.offset import best_offset
from qpsvm.certify.recover import recover_alpha
from qpsvm.core.attempt import Checked, Goal, Outcome
from qpsvm.limits import require_memory
from qpsvm.solvers.cvxpy.conditioning import conditionings
from qpsvm.solvers.cvxpy.quirks import quirks_of, solver_options
from qpsvm.solvers.polish import ROUNDS, correct_sides, polish, sides_by_alpha
from qpsvm.solvers.ray import witness_from

if TYPE_CHECKING:
    import cvxpy as cp

MOST_ROWS = 500_000
BYTES_PER_NUMBER = 300  # cvxpy's copies of the matrix, and the solver's factors
_USE_NATIVE = 'use solver="native", which needs no copy of the data'


def require_declarable(data: Examples, instead: str = _USE_NATIVE) -> None:
    """Refuse data that cvxpy cannot hold, or would take hours over."""
    what = f"a cvxpy problem on {data.n:,} × {data.d:,}"
    if data.n > MOST_ROWS:
        raise InputError(f"{what} is past the limit of {MOST_ROWS:,} rows: {instead}")
    numbers = data.X.size + 8 * data.n + 4 * data.d
    require_memory(BYTES_PER_NUMBER * numbers, what, instead)


def run_solver(
    problem: cp.Problem, solver: str, tol: float | None, goal: Goal, last_resort: bool = False
) -> str:
    """Solve from cold, leaving the values in the variables. Returns the status claimed."""
    import cvxpy as cp

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # "may be inaccurate": the check will say
        try:
            data, chain, inverse = problem.get_problem_data(solver.upper(), solver_opts={})
        except cp.SolverError:
            raise InputError(f"{solver} cannot solve this kind of problem; try clarabel") from None
        options = solver_options(solver, tol, goal.seconds_left)
        options.update(quirks_of(solver).last_resort if last_resort else ())
        try:
            raw = chain.solve_via_data(problem, data, False, False, options)
            if quirks_of(solver).interrupted(raw):
                raise KeyboardInterrupt
            problem.unpack_results(raw, chain, inverse)
        except (cp.SolverError, ValueError):
            return "solver_error"
    return str(problem.status)


def solve_declared(
    formulation: StandardFormulation,
    problem: Problem,
    weights: Array,
    solver: str,
    goal: Goal,
    polishing: bool,
) -> Outcome:
    """Try each conditioning with the same solver until one checks; without the polish, only one."""
    outcome, witness = Outcome(None), None
    for conditioning in conditionings(problem):
        scaled = formulation.for_rows_divided_by(conditioning.scale)
        declaration = scaled.declare(conditioning.apply(problem, weights))
        claim = run_solver(declaration.problem, solver, goal.tol / 10, goal)
        reading = conditioning.undo(declaration.read(), problem)
        attempt = _judge(problem, reading, goal, polishing)
        attempt = replace(attempt, claim=claim, out_of_iterations=claim == "user_limit")
        outcome = outcome.or_better(attempt)
        if problem.hard and not outcome.settled and witness is None and not goal.expired:
            suspicion = np.ones(problem.n) if reading.alpha is None else reading.alpha
            witness = witness_from(problem, np.nan_to_num(suspicion), goal)
        if not outcome.settled:
            outcome = replace(outcome, witness=witness)
        if outcome.settled or goal.expired or not polishing:
            break
    return outcome


def complete_answer(problem: Problem, reading: Reading, tol: float) -> Answer | None:
    """A whole answer from what a solver left; None if that is no θ, or not finite."""
    theta, theta0, alpha = reading.theta, reading.theta0, reading.alpha
    if theta is None or not _moderate(theta):
        return None
    if theta0 is None or not math.isfinite(theta0):
        theta0 = best_offset(problem, theta)
    if alpha is None or not _moderate(alpha):
        alpha = recover_alpha(problem, theta, theta0, tol)
    return Answer(theta, theta0, alpha)


def _judge(problem: Problem, reading: Reading, goal: Goal, polishing: bool) -> Outcome:
    answer = complete_answer(problem, reading, goal.tol)
    if answer is None:
        return Outcome(None)
    raw = Checked.of(problem, answer, goal)
    polished = polish(problem, answer, goal, margins=raw.report.margins) if polishing else None
    if polishing and not raw.ok and not (polished and polished.ok):
        # On badly scaled data a dual solver's margins are far worse than its α: guess by α alone.
        by_alpha = replace(answer, alpha=sides_by_alpha(problem, answer.alpha))
        polished = correct_sides(problem, by_alpha, goal, ROUNDS) or polished
    return Outcome(raw.or_polished(polished), raw=raw.report)


def _moderate(values: Array) -> bool:
    return bool(np.abs(values).max() < 1e140)
