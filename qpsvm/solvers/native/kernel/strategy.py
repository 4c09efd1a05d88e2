"""Choose how to solve with a kernel."""

from dataclasses import replace

import numpy as np

from formulations.base import Answer, Array
from formulations.gram import gram_factor
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.gap import feasible_alpha
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import ROUNDING, on_all_rows
from qpsvm.data.rows import Rows
from qpsvm.kernels.gram import Gram, RidgedGram
from qpsvm.kernels.rows import TESTED_ROWS, KernelRows
from qpsvm.limits import fits_in_memory
from qpsvm.solvers.fewer_rows import Method
from qpsvm.solvers.level import search_level
from qpsvm.solvers.native.kernel.decomposition import decompose
from qpsvm.solvers.native.kernel.face import polish_kernel
from qpsvm.solvers.native.kernel.loops import KERNEL_LOOPS
from qpsvm.solvers.native.kernel.witness import kernel_witness, twin_witness
from qpsvm.solvers.native.strategy import solve_natively

_SECONDS_SAVED = 3e-7  # by the compiled loops, for each entry of the Gram matrix
_MOST_FACTORED = 3000
_LARGEST_GROWTH = 100


def solve_with_kernel(problem: FamilyProblem, goal: Goal, start: Answer | None) -> Attempt:
    """Solve a problem on `KernelRows` natively."""
    rows = problem.rows
    assert isinstance(rows, KernelRows)
    if problem.hard and (twins := twin_witness(problem, rows)):
        return Attempt(witness=twins)
    compiled = KERNEL_LOOPS.ready(_SECONDS_SAVED * rows.n**2, goal.seconds_left)
    can_factor = rows.n <= _MOST_FACTORED and fits_in_memory(64 * rows.n**2)
    alpha = np.zeros(rows.n) if start is None else _rescaled(problem, start.alpha)
    found = decompose(
        problem, _curvature(problem, rows), goal, alpha, compiled, 300 if can_factor else 3000
    )
    if not found.settled and not goal.expired:
        if problem.hard and (witness := kernel_witness(problem, rows, found.answer.alpha)):
            return Attempt(witness=witness)
        if can_factor:
            found = found.or_better(through_factor(problem, goal, solve_natively))
    return _with_caveats(problem, rows, found, goal)


def _curvature(problem: FamilyProblem, rows: KernelRows) -> Gram:
    return RidgedGram(rows.matrix, problem.ridge) if problem.smooth else rows.matrix


def _with_caveats(problem: FamilyProblem, rows: KernelRows, found: Attempt, goal: Goal) -> Attempt:
    if found.answer is None or found.refuted:
        return found
    said = [rows.tested.note] if rows.tested is not None and rows.tested.note else []
    if problem.hard and not found.ok and not goal.expired:
        said.append("The margin may be too thin for a Gram matrix to hold: use the soft margin.")
    if rows.partly_tested and found.answer.alpha.any():
        rows.test_on(np.flatnonzero(found.answer.alpha))
        said.append(
            "The check assumes a positive semidefinite kernel. That was tested on all the rows in "
            f"blocks, on a sample of {TESTED_ROWS:,} and on as many support vectors."
        )
    return replace(found, message=" ".join(said))


def _rescaled(problem: FamilyProblem, start: Array) -> Array:
    """A feasible multiple of an earlier α. After a change of C, its bounds are met again."""
    used = (start > 0) & (problem.high > 0)
    if used.any():
        room = problem.high[used] / start[used]
        were_bound = np.count_nonzero(room <= room.min() * (1 + ROUNDING)) > 2
        grows = were_bound and room.min() <= _LARGEST_GROWTH
        start = start * (room.min() if grows else min(1, room.min()))
    alpha = feasible_alpha(problem, start)[0]
    for bound in (problem.low, problem.high):
        alpha = np.where(np.isclose(alpha, bound, rtol=ROUNDING, atol=0), bound, alpha)
    return alpha


def through_factor(problem: FamilyProblem, goal: Goal, solve: Method) -> Attempt:
    """With K = F·Fᵀ, solve the plain problem on F; then judge its α on K itself."""
    rows, kept = problem.rows, np.flatnonzero(problem.costs)
    assert isinstance(rows, KernelRows)
    if problem.hard and (twins := twin_witness(problem, rows)):
        return Attempt(witness=twins)
    rows.matrix.dense()
    factor = Rows(gram_factor(rows.matrix.among(kept)))
    form = replace(problem.form, kernel=None)
    plain = replace(
        problem, rows=factor, y=problem.y[kept], costs=problem.costs[kept], form=form, centre=None
    )
    found, best = solve(plain, goal, None), Attempt()

    def with_kernel(answer: Answer) -> Answer:
        alpha = on_all_rows(answer.alpha, kept, problem.n)
        return replace(answer, theta=alpha * problem.y * bool(answer.level), alpha=alpha)

    suspicion = np.zeros(problem.n)
    if found.witness is not None and (found.refuted or found.answer is None):
        suspicion[kept] = found.witness.weights
    elif found.answer is not None:
        best = problem.attempt(with_kernel(found.answer), goal)
        if goal.polish and (not best.ok or best.report.gap > goal.tol):
            best = search_level(problem, goal, best.answer, _polished).or_better(best)
        suspicion = best.answer.alpha
    unsettled = problem.hard and not best.ok and not goal.expired
    found = replace(
        found,
        answer=best.answer,
        report=best.report,
        witness=kernel_witness(problem, rows, suspicion) if unsettled else None,
        raw=found.raw and with_kernel(found.raw),
    )
    return _with_caveats(problem, rows, found, goal)


def _polished(problem: FamilyProblem, goal: Goal, start: Answer) -> Attempt:
    assert isinstance(problem.rows, KernelRows)
    return polish_kernel(problem, _curvature(problem, problem.rows), start.alpha, goal)
