"""The proof that no hyperplane separates the classes: a point in both convex hulls."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Array, Indices
from formulations.gram import is_definite
from qpsvm.core.attempt import Witness
from qpsvm.core.problem import EPSILON, on_all_rows
from qpsvm.core.report import largest
from qpsvm.kernels.rows import KernelRows

if TYPE_CHECKING:
    from qpsvm.certify.family import FamilyProblem

_ROUNDING = 32 * EPSILON
_FIRST_ROWS = 64
_MOST_DENSE = 1 << 22  # cells; past this, sparse rows are judged about the problem's centre
_MOST_WORK = 2e9  # of one least-squares search, which cannot be interrupted: a few seconds


def check_witness(problem: FamilyProblem, weights: Array) -> Witness | None:
    """What non-negative weights on the rows prove; None if they leave out a class."""
    support = np.flatnonzero(weights > 0)
    y, share = problem.y[support], weights[support]
    groups = (y > 0, y < 0) if problem.offset else (y != 0,)
    if not all(group.any() for group in groups):
        return None
    for group in groups:
        share[group] /= share[group].sum()
    rows = problem.rows.take(support)
    if rows.sparse and rows.n * rows.d > _MOST_DENSE:
        total, sizes = rows.combine(share * y), abs(rows.X).max(axis=0).toarray()
    else:
        points = _points(problem, support)
        total, sizes = (share * y) @ points, np.abs(points).max(axis=0)
    proves = bool((np.abs(total) <= _ROUNDING * sizes).all())
    bound = np.hypot.reduce(np.abs(total) + (len(support) + 8) * EPSILON * sizes, initial=0.0)
    bound += EPSILON * problem.rows.entry_errors
    return Witness(on_all_rows(share, support, problem.n), float(bound) / len(groups), proves)


def is_certain(problem: FamilyProblem, witness: Witness) -> bool:
    """Whether float64 can prove that an exact witness lies near this one.

    If the rows span every direction firmly enough, a change that is smaller than any of their
    weights takes Σwₜyₜxₜ to exactly zero.
    """
    weights, rows = witness.weights, problem.rows
    support, index = np.flatnonzero(weights), np.flatnonzero(weights > 1e-7 * weights.max())
    if problem.form.kernel is not None or len(support) * problem.d > 16 * _MOST_DENSE:
        return False
    block, sizes = rows.precisely(support, np.float64)
    signed, ones = (weights * problem.y)[support], float(problem.offset)
    terms = np.append(weights[support] @ sizes, ones * weights.sum())
    unmet = (
        np.abs(np.append(signed @ block, ones * signed.sum()))
        + (len(support) + 4) * EPSILON * terms
    )
    blur = EPSILON * np.sqrt(np.append((sizes * sizes).sum(axis=0), 0.0))  # of the rows themselves
    used = terms > 0
    if problem.offset and not rows.sparse and not rows.entry_errors:
        used[:-1] &= np.ptp(block, axis=0) > 0  # Σwₜyₜ = 0 takes care of a constant column
    if len(index) <= (size := np.count_nonzero(used)):
        return False
    moments = rows.moments(np.ones(len(index)), index)[np.ix_(used, used)]
    lengths = np.sqrt(moments.diagonal())
    if not lengths.min(initial=1.0) > 1e-140 or not used.any():
        return False
    needed = np.linalg.norm(unmet[used] / lengths) / weights[index].min()
    needed += np.linalg.norm(blur[used] / lengths)
    shift = 4 * needed**2 + (len(index) + size + 8) * size * EPSILON
    return is_definite(moments / np.outer(lengths, lengths), -shift)


def unproved(problem: FamilyProblem, witness: Witness) -> Witness:
    """With only its bound on the margin. A Gram matrix holds that to half the digits."""
    bound, rows = witness.margin_bound, problem.rows
    if isinstance(rows, KernelRows):
        (steps, lengths), weights = rows.doubts, witness.weights
        noise = (
            EPSILON * (np.count_nonzero(weights) + 2 * steps.max()) * float(lengths @ weights) ** 2
        )
        bound = math.sqrt(rows.square(weights * problem.y) + noise) / (1 + problem.offset)
    return Witness(witness.weights, bound, proves=False)


def find_witness(problem: FamilyProblem, suspicion: Array) -> Witness | None:
    """The best witness among the most suspect rows, taking in more of them while none proves."""
    best = None
    count = _FIRST_ROWS
    while True:
        rows = largest(suspicion, count)
        columns = problem.rows.take(rows).without_empty_columns().d
        if len(rows) * columns * min(len(rows), columns) > _MOST_WORK:
            return best
        found = _nearest_hull_points(problem, rows)
        if found is not None and found.proves:
            return found
        if best is None or (found is not None and found.margin_bound < best.margin_bound):
            best = found
        if count >= problem.n:
            return best
        count = max(4 * count, 3 * problem.d if 3 * problem.d < problem.n else 0)


def _nearest_hull_points(problem: FamilyProblem, rows: Indices) -> Witness | None:
    """Non-negative least squares on Σwₜyₜxₜ = 0, Σwₜyₜ = 0, Σwₜ = 1, then once more on its rows."""
    from scipy.optimize import nnls

    weights = np.zeros(problem.n)
    try:
        system, target = _equations(problem, rows)
        share = nnls(system, target, maxiter=10 * len(rows) + 100)[0]
    except RuntimeError:  # its iteration limit
        return None
    kept = share > math.sqrt(len(rows)) * EPSILON * share.max()
    if not kept.any():
        return None
    rows, share = rows[kept], share[kept]
    system, target = _equations(problem, rows)
    share += np.linalg.lstsq(system, target - system @ share)[0]
    weights[rows] = np.where(share > EPSILON, share, 0.0)
    return check_witness(problem, weights)


def _equations(problem: FamilyProblem, rows: Indices) -> tuple[Array, Array]:
    points, y = _points(problem, rows), problem.y[rows]
    # Separability does not depend on the columns' units, so each gets the same say.
    sizes = np.abs(points).max(axis=0)
    signed = (points[:, sizes > 0] / sizes[sizes > 0]).T * y
    system = np.vstack([signed, *([y] if problem.offset else []), np.ones(len(rows))])
    target = np.zeros(len(system))
    target[-1] = 1.0
    return system, target


def _points(problem: FamilyProblem, rows: Indices) -> Array:
    """The rows, about one of their own when there is an offset, so that no shift hides a gap."""
    points = problem.rows.take(rows).without_empty_columns().dense()
    return points - points[0] if problem.offset else points
