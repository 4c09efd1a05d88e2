"""One α out of many, the same whichever method found the optimum.

Where the rows on the margin are linearly dependent, the optimal α form a polytope. A linear cost
that depends only on the rows' numbers picks one vertex of it, where the free α belong to
independent rows. Among equal rows, the first are filled first.
"""

from dataclasses import replace
from time import perf_counter

import numpy as np

from formulations.base import Answer, Array, Indices, Matrix
from formulations.gram import gram_factor
from formulations.kernels import RBF
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.problem import ROUNDING
from qpsvm.core.report import Report
from qpsvm.data.rows import Rows, equal_rows
from qpsvm.kernels.rows import KernelRows
from qpsvm.solvers.central_path import Program

_LARGEST_RANK = 2500
_LARGEST_KERNEL_RANK = 400  # a kernel's choice is made at once, so it must cost little
_MOST_CELLS = 1 << 25
_ON_MARGIN = 1e-9  # of the scores' range, up to 1
_PROOF_SECONDS = 1.0
_UNRELATED = np.cos(np.arange(65.0))


def at_vertex(posed: FamilyProblem, answer: Answer, report: Report) -> tuple[Answer, bool | None]:
    """A verified answer with that α, and whether it is the only one; None if that is not known."""
    if posed.smooth or not (posed.form.penalty.is_plain and answer.level):
        return answer, posed.smooth or None
    problem = posed.at_level(answer.level)
    index = _on_margin(problem, answer, report.margins)
    if len(index) <= problem.offset:
        return answer, True
    firsts, groups = _twins(problem.data.X, problem.y, index)
    low, high = problem.low[index], problem.high[index]
    totals, least, most = (
        np.bincount(groups, each).astype(float) for each in (answer.alpha[index], low, high)
    )

    def holding(sums: Array) -> Answer:
        alpha = answer.alpha.copy()
        alpha[index] = _filled_in_order(sums - least, groups, low, high)
        return replace(
            answer, alpha=alpha, theta=alpha * problem.y if problem.form.kernel else answer.theta
        )

    has_twins = len(firsts) < len(index)
    same_sums = holding(totals) if has_twins else answer
    found = _dependent_rows(problem, index[firsts])
    if found is None or not len(found[0]):
        return same_sums, False if has_twins else found and True
    tied, basis = found
    costs = np.random.default_rng(0).uniform(1, 2, problem.n)[index[firsts[tied]]]
    totals[tied] = _cheapest(basis, totals[tied], least[tied], most[tied], costs)
    moved = holding(totals)
    is_proved = posed.certify(moved, report.tol, perf_counter() + _PROOF_SECONDS).ok
    return moved if is_proved else same_sums, False


def _on_margin(problem: FamilyProblem, answer: Answer, margins: Array) -> Indices:
    """The free rows, and any that are about as near the margin as those."""
    apart, free = np.abs(margins - 1), problem.is_free(answer.alpha)
    spread = min(1.0, float(np.ptp(margins * problem.y)))
    near = max(_ON_MARGIN * spread, 4 * apart.max(where=free, initial=ROUNDING))
    return np.flatnonzero((apart <= near) & (problem.costs > 0))


def _twins(X: Matrix, y: Array, index: Indices) -> tuple[Indices, Indices]:
    if isinstance(X, np.ndarray):  # a few columns mostly show that there are none
        few = X[index, :: 1 + X.shape[1] // 65]
        glance = np.einsum("ij,j->i", few, _UNRELATED[: few.shape[1]])
        if len(set(glance.tolist())) == len(index):
            return (np.arange(len(index)),) * 2
    return equal_rows(Rows(X[index]), y[index])


def _dependent_rows(problem: FamilyProblem, index: Indices) -> tuple[Indices, Array] | None:
    """Which of these distinct rows may trade their α, and a basis for what that must keep fixed.

    None if they are too many to tell.
    """
    rows, tied, none = problem.rows, np.arange(len(index)), (index[:0], np.empty(0))
    if isinstance(rows, KernelRows):
        if isinstance(rows.kernel, RBF):
            return none
        if len(index) > _LARGEST_RANK:
            return None
        basis = gram_factor(rows.matrix.among(index) + problem.offset * rows.typical_square)
        if _LARGEST_KERNEL_RANK < basis.shape[1] < len(index):
            return None
    else:
        if rows.sparse and not len(tied := _without_own_columns(rows.X[index])):
            return none
        few = rows.take(index[tied]).without_empty_columns()
        if min(few.n, few.d) > _LARGEST_RANK or few.n * few.d > _MOST_CELLS:
            return None
        Z = few.dense()
        Z = np.column_stack([Z - Z[0], np.ones(few.n)]) if problem.offset else Z
        sizes = np.abs(Z).max(axis=0)
        Z = Z / np.where(sizes, sizes, 1)
        if few.n <= Z.shape[1]:
            basis = gram_factor(Z @ Z.T)
        else:
            basis = Z @ np.linalg.qr(gram_factor(Z.T @ Z))[0]
    return none if basis.shape[1] >= len(tied) else (tied, basis * problem.y[index[tied], None])


def _without_own_columns(X: Matrix) -> Indices:
    """The sparse rows that are left once any row that alone has some column is put aside."""
    left, pattern = np.arange(X.shape[0]), (X != 0).astype(float)
    while len(left) and (alone := pattern @ (pattern.sum(axis=0) == 1) > 0).any():
        left, pattern = left[~alone], pattern[~alone]
    return left


def _cheapest(basis: Array, alpha: Array, low: Array, high: Array, costs: Array) -> Array:
    """The α of least cost within its bounds that has the same products with `basis`."""
    size = float((alpha - low).sum())
    if not size:
        return alpha
    # The sum is fixed, since every row is on the margin. So no α can pass it.
    box, load = np.minimum(high, low + 2 * size), -(alpha @ basis)
    ones, unit = np.ones(len(alpha)), size / len(alpha)
    program = Program(
        Rows(basis), ones, False, low, box, box - low, l2=0.0, targets=-costs, load=load
    )
    found, surplus = alpha, np.zeros(len(alpha))
    with np.errstate(all="ignore"):
        for answer, margins, gap in program.central_path():
            found, surplus = answer.alpha, (margins + costs) * unit
            if gap < 1e-14 * size:
                break
    found = np.where(found - low < surplus, low, np.where(high - found < -surplus, high, found))
    for _ in range(2):  # a degenerate vertex has free α that belong at a bound
        noise = 1e-9 * unit
        found = np.where(found < low + noise, low, np.where(found > high - noise, high, found))
        free = (found > low) & (found < high)
        found[free] += np.linalg.lstsq(basis[free].T, (alpha - found) @ basis)[0]
    return found.clip(low, high)


def _filled_in_order(amounts: Array, groups: Indices, low: Array, high: Array) -> Array:
    """Each group's amount above its lower bounds, put on its rows from the first on."""
    order = np.argsort(groups, kind="stable")
    groups, wanted = groups[order], amounts[groups[order]]
    room = np.minimum((high - low)[order], wanted)
    reached = np.cumsum(room, dtype=np.longdouble) - room
    left = (wanted - (reached - reached[np.searchsorted(groups, groups)])).astype(float)
    noise, filled = 1e-11 * wanted, np.empty(len(order))
    filled[order] = np.select(
        [left <= noise, left >= (high - low)[order] - noise, np.abs(low[order] + left) <= noise],
        [low[order], high[order], 0.0],
        low[order] + left,
    )
    return filled
