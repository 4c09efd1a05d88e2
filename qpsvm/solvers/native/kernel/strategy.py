"""Choose how to solve with a kernel."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from formulations.base import Array, StandardFormulation
from formulations.features import MOST_CELLS, PolynomialFeatures
from formulations.gram import gram_factor
from formulations.kernels import Polynomial
from qpsvm.certify.family import Answer, Problem
from qpsvm.certify.gap import ROUNDING, feasible_alpha
from qpsvm.core.attempt import Checked, Goal, Outcome
from qpsvm.data.rows import Rows
from qpsvm.kernels.rows import KernelRows, require_gram
from qpsvm.limits import fits_in_memory
from qpsvm.solvers.cvxpy.family import BYTES_PER_NUMBER, solve_declared
from qpsvm.solvers.native.kernel.decomposition import decompose
from qpsvm.solvers.native.kernel.face import polish_kernel
from qpsvm.solvers.native.kernel.loops import KERNEL_LOOPS
from qpsvm.solvers.native.kernel.witness import kernel_witness, twin_witness
from qpsvm.solvers.native.strategy import solve_natively

_SECONDS_SAVED = 3e-7  # by the compiled loops, for each entry of the Gram matrix
_MOST_FACTORED = 3000
_MOST_FEATURES = 400
_LARGEST_GROWTH = 100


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
        outcome = _natively(problem, rows, goal, start)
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


def _natively(problem: Problem, rows: KernelRows, goal: Goal, start: Array | None) -> Outcome:
    def natively(plain: Problem) -> Outcome:
        return solve_natively(plain, goal)

    if _few_features(rows) is not None:
        return _through_factor(problem, rows, goal, natively)
    compiled = KERNEL_LOOPS.ready(_SECONDS_SAVED * rows.n**2, goal.seconds_left)
    can_factor = rows.n <= _MOST_FACTORED and fits_in_memory(64 * rows.n**2)
    alpha = np.zeros(rows.n) if start is None else _rescaled(problem, start)
    outcome = decompose(problem, rows.matrix, goal, alpha, compiled, 300 if can_factor else 3000)
    if outcome.settled or goal.expired or outcome.best is None:
        return outcome
    if problem.hard and (witness := kernel_witness(problem, rows, outcome.best.answer.alpha)):
        return Outcome(None, witness)
    if not can_factor:
        return outcome
    other = _through_factor(problem, rows, goal, natively)
    return replace(other, best=outcome.best.or_better(other.best))


def _rescaled(problem: Problem, start: Array) -> Array:
    """A feasible multiple of an earlier α. After a change of C, its bounds are met again."""
    alpha = feasible_alpha(replace(problem, costs=np.where(problem.costs, np.inf, 0.0)), start)[0]
    used = alpha > 0
    if not used.any():
        return alpha
    room = problem.costs[used] / alpha[used]
    were_bound = np.count_nonzero(room <= room.min() * (1 + ROUNDING)) > 2
    alpha *= room.min() if were_bound and room.min() <= _LARGEST_GROWTH else min(1, room.min())
    return np.where(alpha > problem.costs * (1 - ROUNDING), problem.costs, alpha)


def _few_features(rows: KernelRows) -> PolynomialFeatures | None:
    """The map of a polynomial kernel, if the plain problem on its features is the easier one."""
    kernel = rows.kernel
    if type(kernel) is not Polynomial or not kernel.definite:
        return None
    features = PolynomialFeatures(kernel.degree, float(kernel.gamma), kernel.coef0)
    width = features.width(rows.examples.d)
    return features if width <= min(rows.n / 2, _MOST_FEATURES, MOST_CELLS / 8 / rows.n) else None


def _through_factor(
    problem: Problem,
    rows: KernelRows,
    goal: Goal,
    solve: Callable[[Problem], Outcome],
    polishing: bool = True,
) -> Outcome:
    """With K = F·Fᵀ, solve the plain problem on F; then judge its α on K itself."""
    kept = np.flatnonzero(problem.costs)
    features = _few_features(rows)
    if features is None:
        rows.matrix.dense()
        factor = Rows(gram_factor(rows.matrix.among(kept)))
    else:
        factor = Rows(features(rows.examples.X[kept]))
    found = solve(Problem(factor, problem.y[kept], problem.costs[kept], problem.offset))
    alpha, best, raw = np.zeros(problem.n), None, None
    if found.witness is not None and (found.witness.proves or found.best is None):
        alpha[kept] = found.witness.weights
        if features is not None:  # these are the φ(xₜ) themselves, so what it shows holds
            return replace(found, best=None, witness=replace(found.witness, weights=alpha))
    elif found.best is not None:
        alpha[kept] = found.best.answer.alpha
        best = Checked.of(problem, Answer(alpha * problem.y, found.best.answer.theta0, alpha), goal)
        if polishing and (not best.ok or best.report.gap > goal.tol):
            best = polish_kernel(problem, rows.matrix, alpha, goal).or_better(best)
        if polishing and found.raw is not None:
            raw = replace(found.raw, source_rows=rows.examples.row_numbers[kept])
    unsettled = problem.hard and not (best and best.ok) and not goal.expired
    witness = kernel_witness(problem, rows, alpha) if unsettled else None
    return replace(found, best=best, witness=witness, raw=raw)
