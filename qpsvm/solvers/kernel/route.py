"""Choose how to solve with a kernel."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from formulations.base import Array, StandardFormulation
from formulations.gram import gram_factor
from qpsvm.data.kernel_rows import KernelRows, require_gram
from qpsvm.data.rows import Rows
from qpsvm.kkt.problem import Answer, Problem
from qpsvm.solvers.declared import BYTES_PER_NUMBER, solve_declared
from qpsvm.solvers.kernel.face import polish_kernel
from qpsvm.solvers.kernel.witness import kernel_witness, twin_witness
from qpsvm.solvers.native.strategy import solve_natively
from qpsvm.solvers.outcome import Checked, Goal, Outcome


def solve_with_kernel(
    formulation: StandardFormulation,
    problem: Problem,
    solver: str,
    goal: Goal,
    polishing: bool,
    start: Array | None,
) -> Outcome:
    """Solve a problem on `KernelRows`, natively (from the α `start`) or with a named solver."""
    rows = problem.rows
    assert isinstance(rows, KernelRows)
    if problem.hard and (twins := twin_witness(problem, rows)):
        return Outcome(None, twins)
    if solver == "native":
        outcome = _through_factor(problem, rows, goal, lambda plain: solve_natively(plain, goal))
    else:
        require_gram(rows.n, copies=BYTES_PER_NUMBER / 16)  # the factor is half of a square
        weights = rows.examples.weights[problem.costs > 0]
        linear = replace(formulation, kernel=None)  # type: ignore[call-arg]
        outcome = _through_factor(
            problem,
            rows,
            goal,
            lambda plain: solve_declared(linear, plain, weights, solver, goal, polishing),
            polishing,
        )
    if rows.partly_tested and outcome.best is not None and outcome.best.answer.alpha.any():
        rows.require_semidefinite_on(np.flatnonzero(outcome.best.answer.alpha))
    return outcome


def _through_factor(
    problem: Problem,
    rows: KernelRows,
    goal: Goal,
    solve: Callable[[Problem], Outcome],
    polishing: bool = True,
) -> Outcome:
    """With K = F·Fᵀ, solve the plain problem on F; then judge its α on K itself."""
    kept = np.flatnonzero(problem.costs)
    rows.matrix.dense()
    factor = Rows(gram_factor(rows.matrix.among(kept)))
    found = solve(Problem(factor, problem.y[kept], problem.costs[kept], problem.offset))
    alpha, best, raw = np.zeros(problem.n), None, None
    if found.witness is not None and (found.witness.proves or found.best is None):
        alpha[kept] = found.witness.weights
    elif found.best is not None:
        alpha[kept] = found.best.answer.alpha
        best = Checked.of(problem, Answer(alpha * problem.y, found.best.answer.theta0, alpha), goal)
        if polishing and not best.ok:
            best = polish_kernel(problem, rows.matrix, alpha, goal).or_better(best)
        if polishing and found.raw is not None:
            raw = replace(found.raw, source_rows=rows.examples.row_numbers[kept])
    unsettled = problem.hard and not (best and best.ok) and not goal.expired
    witness = kernel_witness(problem, rows, alpha) if unsettled else None
    return replace(found, best=best, witness=witness, raw=raw)
