"""Solve a formulation that is no member of the family, and give its answer exact zeros."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from formulations.base import Answer
from formulations.cvxpy_internals import (
    duals_of,
    store,
)
from qpsvm.certify.conic.check import Certificate
from qpsvm.certify.conic.problem import ConicProblem
from qpsvm.certify.conic.slacks import settle_slacks, zero_idle_multipliers
from qpsvm.certify.conic.terms import dense, minimized
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import ROUNDING
from qpsvm.solvers.cvxpy.rescaling import rescaled_runs
from qpsvm.solvers.cvxpy.run import Run, run_solver
from qpsvm.solvers.polish.face import with_zeros

_MOST_NEAR_MISSES = 3


def conic_attempts(solver: str, problem: ConicProblem, goal: Goal) -> Iterator[Attempt]:
    """The problem as it is written, and then in other units. Without the polish, only the first."""
    declaration, judge = problem.declaration, partial(_judged, problem, goal)
    run = run_solver(declaration.problem, solver, goal.tol / 1e3, goal)
    duals = (dual for each in declaration.problem.constraints for dual in duals_of(each))
    values = [(leaf, leaf.value) for leaf in (*declaration.problem.variables(), *duals)]
    if solver == "clarabel" and run.compiled is not None:
        # Its own multipliers spare the check a solve, unless they bound too loosely.
        problem.certificates[:] = Certificate.of(run.compiled, run.result)
        yield judge(run)
        problem.certificates.clear()
        for leaf, value in values:
            store(leaf, value)
    yield judge(run)
    if goal.polish:
        near_misses = 0
        for attempt in rescaled_runs(declaration, problem.model, solver, goal, judge):
            yield attempt
            near_misses += attempt.report is not None and attempt.report.gap <= goal.tol
            if near_misses >= _MOST_NEAR_MISSES:  # the solver is at its limit, in any units
                return


def _judged(problem: ConicProblem, goal: Goal, run: Run) -> Attempt:
    said = replace(run.attempt(), rows_seen=problem.model.n)
    values = (each.value for each in problem.declaration.problem.variables())
    if run.multipliers is None or any(v is None or not np.isfinite(dense(v)).all() for v in values):
        return said
    raw = problem.read()
    for guess in _with_exact_zeros(problem, raw, goal) if goal.polish else ():
        report = problem.screen(guess, goal.tol)
        if report.ok:
            return replace(said, answer=guess, report=report, raw=raw)
    return replace(said, answer=raw, report=problem.screen(raw, goal.tol))


def _with_exact_zeros(problem: ConicProblem, raw: Answer, goal: Goal) -> Iterator[Answer]:
    """One guess after another at what is zero in θ and the multipliers, the boldest first."""
    declared, is_dual = problem.declaration.problem, problem.formulation.is_dual
    if len(raw.multipliers) < len(declared.constraints):
        return
    unit, spreads = raw.level or 1.0, problem.model.scales
    for theta in [raw.theta] if is_dual else with_zeros(unit * raw.theta, spreads):
        problem.load(replace(raw, theta=theta / unit))
        zero_idle_multipliers(declared)
        yield (guess := problem.read())
        problem.load(guess)
        if not is_dual and _clear_margins(problem, goal.tol):
            yield problem.read()
        if not theta.any():  # everything else may be zero too
            for variable in declared.variables():
                store(variable, np.zeros(variable.shape))
            yield problem.read()


def _clear_margins(problem: ConicProblem, tol: float) -> bool:
    """Lengthen the classifier by a hair, and say whether that costs less than slack."""
    declared, model = problem.declaration.problem, problem.model
    margins = model.margins.value
    hair = (1 - margins).max(where=margins > 1 - tol / 4, initial=0.0)
    noise = ROUNDING * float(np.abs(margins).max())
    found = [(variable, variable.value) for variable in model.margins.variables()]

    def cost_at(factor: float) -> float:
        for variable, value in found:
            store(variable, factor * value)
        settle_slacks(declared, model, rounding=0.0)
        return float(minimized(declared).value)

    return cost_at(1.0) > cost_at(1 + hair + min(4 * noise, tol / 4))
