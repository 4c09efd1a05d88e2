"""The five standard formulations, through the common form."""

from dataclasses import replace
from functools import partial

import numpy as np

from formulations.base import Array, Indices, StandardFormulation
from formulations.errors import InputError
from qpsvm.certify.family import Answer, Problem
from qpsvm.certify.gap import KKTReport
from qpsvm.core.attempt import Checked, Goal, Outcome
from qpsvm.core.solution import Solution
from qpsvm.data.dataset import Dataset
from qpsvm.routes.conclusion import conclude, on_all_rows
from qpsvm.solvers.cvxpy.family import require_declarable, solve_declared
from qpsvm.solvers.native.kernel.strategy import solve_with_kernel
from qpsvm.solvers.native.strategy import solve_natively

_SECOND_OPINION_CELLS = 100_000


def solve_standard(
    formulation: StandardFormulation,
    data: Dataset,
    solver: str,
    goal: Goal,
    polishing: bool,
    warm_start: Solution | None,
) -> Solution:
    form = formulation.common_form(data.weights)
    whole = Problem.pose(data, form)
    if form.kernel is not None:
        solver = "native" if solver == "auto" else solver
        start = _earlier_alpha(warm_start, data)
        outcome = solve_with_kernel(formulation, whole, solver, goal, polishing, start)
        return conclude(formulation, data, whole, form.unit, outcome, solver, goal)
    kept = None if form.costs.all() else np.flatnonzero(form.costs)
    problem = whole if kept is None else whole.take(kept)

    def declared(name: str) -> Outcome:
        require_declarable(data)
        weights = data.weights if kept is None else data.weights[kept]
        return solve_declared(formulation, problem, weights, name, goal, polishing)

    if solver in ("auto", "native"):
        outcome = solve_natively(problem, goal, _start(warm_start, whole, kept))
        unsure = not outcome.settled and not goal.expired
        second_opinion = solver == "auto" and unsure and data.X.size <= _SECOND_OPINION_CELLS
        solver = "native"
        if second_opinion and (other := declared("clarabel")).settled:
            outcome, solver = other, "clarabel"
    else:
        outcome = declared(solver)
    if kept is not None:
        outcome = _with_all_rows(outcome, whole, kept, goal)
    return conclude(formulation, data, whole, form.unit, outcome, solver, goal)


def _earlier_alpha(earlier: Solution | None, data: Dataset) -> Array | None:
    if earlier is not None and earlier.data.n != data.n:
        raise InputError(f"warm_start is a solution on other data: {earlier.data.summary}")
    return None if earlier is None else earlier.alpha


def _start(earlier: Solution | None, problem: Problem, kept: Indices | None) -> Answer | None:
    if earlier is None or earlier.theta is None or earlier.theta0 is None or earlier.alpha is None:
        return None
    if (earlier.data.n, earlier.data.d) != (problem.n, problem.d):
        raise InputError(f"warm_start is a solution on other data: {earlier.data.summary}")
    theta0 = earlier.theta0 + problem.shift_of_scores(earlier.theta) if problem.offset else 0.0
    alpha = earlier.alpha
    if isinstance(earlier.kkt, KKTReport) and not problem.hard:
        # Rows that paid the full price most likely still do, so α grows with the costs.
        old = earlier.kkt.costs
        if ((alpha == old) & (alpha > 0)).any():
            alpha = np.divide(alpha, old, out=np.zeros(problem.n), where=old > 0) * problem.costs
    alpha = alpha.clip(0.0, problem.costs)
    return Answer(earlier.theta, theta0, alpha if kept is None else alpha[kept])


def _with_all_rows(outcome: Outcome, whole: Problem, kept: Indices, goal: Goal) -> Outcome:
    """Put the rows of no weight back, so that row numbers are the user's."""
    spread = partial(on_all_rows, kept=kept, n=whole.n)
    best, witness, raw = outcome.best, outcome.witness, outcome.raw
    return replace(
        outcome,
        best=best
        and Checked.of(whole, replace(best.answer, alpha=spread(best.answer.alpha)), goal),
        witness=witness and replace(witness, weights=spread(witness.weights)),
        raw=raw and replace(raw, source_rows=kept),
    )
