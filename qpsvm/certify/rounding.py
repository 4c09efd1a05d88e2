"""Bounds on what rounding has done to an answer's margins and to its v.

They are worst cases: a term that meets k roundings on its way into a sum moves by at most k half
units of its size. The first bound costs next to nothing. The others compute the rows that count
again, and bound each by its own terms.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulations.base import Answer, Array, Indices, OrNone
from formulations.kernels import RBF
from qpsvm.core.problem import EPSILON, Problem
from qpsvm.data.rows import LONGEST_SUM, Rows
from qpsvm.kernels.gram import sum_depth
from qpsvm.kernels.rows import KernelRows

HALF_UNIT = 0.51 * EPSILON  # a little over, for the errors of errors
PAIRWISE = 48  # roundings in NumPy's sum of any contiguous array
# Where long double is only double, as on Windows, the exact stage has that much more to do.
_PRECISIONS: tuple[Any, ...] = (np.float64, np.longdouble)[
    : 1 + (np.finfo(np.longdouble).eps < EPSILON)
]
_BLOCK_ROWS = 256
_MOST_WIDE_WORK = 4e9  # products in long double, which BLAS lacks: some seconds


@dataclass(frozen=True, eq=False)
class Measurement:
    """The shortfalls 1 − mₜ and v, each with the most that it can be off.

    `imbalance` bounds |Σαₜyₜ|, and the error of v allows for mending that. `weighted_error` bounds
    Σ|αₜ|·errorₜ. Where there is no `v`, `apart` bounds its distance from θ.
    """

    shortfalls: Array
    errors: Array | float
    weighted_error: float
    imbalance: float
    square: float  # ‖θ‖²
    square_error: float = 0.0
    v: Array | OrNone = None
    v_errors: Array | OrNone = None
    apart: float = math.nan


def rough(
    problem: Problem, answer: Answer, margins: Array, apart: float, offset: bool
) -> Measurement:
    """From the margins and the ‖θ − v‖ that a screening found, and from norms alone."""
    rows, alpha, shortfalls = problem.rows, answer.alpha, 1 - margins
    sizes = np.abs(alpha)
    total, square = float(sizes.sum()), rows.square(answer.theta)
    imbalance = offset and _imbalance(alpha * problem.y, total, HALF_UNIT)
    fixed = 4 * HALF_UNIT * (abs(answer.theta0) + 1)
    if isinstance(rows, KernelRows):
        steps, lengths = rows.doubts
        pulls = lengths * np.abs(answer.theta)
        depth = sum_depth(int(np.count_nonzero(pulls)))
        errors = HALF_UNIT * lengths * ((steps + depth) * float(pulls.sum()) + float(steps @ pulls))
        errors += fixed
        apart = float(lengths @ np.abs(answer.theta - alpha * problem.y))
        apart += (2 * imbalance + 2 * HALF_UNIT * total) * float(lengths.max())
        weighted = float(sizes @ errors)
        return Measurement(
            shortfalls, errors, weighted, imbalance, square, 2 * weighted, apart=apart
        )
    length, spread = rows.length, math.sqrt(sizes @ sizes)
    in_scores = HALF_UNIT * ((rows.d + 4) * length + rows.entry_errors) * math.sqrt(square)
    depth = (
        int(np.count_nonzero(alpha)) if rows.sparse else min(rows.n, LONGEST_SUM + rows.cells / 6e4)
    )
    apart += (
        HALF_UNIT * ((depth + 4) * length + rows.entry_errors) * spread + 2 * imbalance * length
    )
    weighted = in_scores * spread + fixed * total
    return Measurement(shortfalls, in_scores + fixed, weighted, imbalance, square, apart=apart)


def finer(
    problem: Problem, answer: Answer, first: Measurement, offset: bool
) -> Iterator[Measurement]:
    """With the support vectors and the rows near the margin computed again, in ever more digits."""
    rows, sizes = problem.rows, np.abs(answer.alpha)
    index = np.flatnonzero((sizes > 0) | ~(first.shortfalls < -first.errors))
    for real in _PRECISIONS:
        half_unit, signed = (
            0.51 * float(np.finfo(real).eps),
            (answer.alpha * problem.y).astype(real),
        )
        imbalance = offset and _imbalance(signed, float(sizes.sum()), half_unit)
        square, square_error, v, v_errors = first.square, 0.0, None, None
        if not isinstance(rows, KernelRows):
            scores, bounds, v, v_errors = _by_columns(rows, answer.theta, signed, index, imbalance)
        elif (found := _by_kernel(rows, answer.theta.astype(real), index)) is None:
            return
        else:
            scores, bounds = found
            square = float((answer.theta[index] * scores).sum())
            square_error = 2 * float(np.abs(answer.theta[index]) @ bounds)
        shortfalls, errors = first.shortfalls.copy(), np.full(rows.n, first.errors)
        shortfalls[index] = 1 - problem.y[index] * (scores + answer.theta0)
        errors[index] = bounds + 3 * half_unit * (abs(answer.theta0) + 1)
        errors[index] += HALF_UNIT * np.abs(shortfalls[index])
        weighted = float(sizes @ errors)
        yield Measurement(
            shortfalls, errors, weighted, imbalance, square, square_error, v, v_errors, first.apart
        )


def _imbalance(signed: Array, total: float, half_unit: float) -> float:
    """An α at its cost stands for the true cost, which is up to three roundings away."""
    return abs(float(signed.sum())) + (PAIRWISE * half_unit + 3 * HALF_UNIT) * total


def _by_columns(
    rows: Rows, theta: Array, signed: Array, index: Indices, imbalance: float
) -> tuple[Array, Array, Array, Array]:
    """The scores at `index` and v, each followed by its errors, in the precision of `signed`."""
    real, half_unit = signed.dtype.type, 0.51 * float(np.finfo(signed.dtype).eps)
    step = max(
        _BLOCK_ROWS,
        math.isqrt(len(index)),
        50 * rows.d * rows.n // max(rows.cells, 1) * rows.sparse,
    )
    scores, errors = np.empty(len(index), real), np.empty(len(index))
    v, (v_sizes, v_doubts, largest) = np.zeros(rows.d, real), np.zeros((3, rows.d))
    wide, lengths = theta.astype(real), np.abs(theta)
    for start in range(0, len(index), step):
        place = slice(start, start + step)
        block, sizes = rows.precisely(index[place], real)
        sizes = sizes.astype(float, copy=False)
        terms = np.diff(block.indptr) if rows.sparse else np.count_nonzero(theta)
        scores[place], errors[place] = block @ wide, (terms + 4) * half_unit * (sizes @ lengths)
        v += signed[index[place]] @ block
        v_sizes += np.abs(signed[index[place]]).astype(float) @ sizes
        if (doubts := rows.doubts_of(index[place])) is not None:
            errors[place] += doubts @ lengths
            v_doubts += np.abs(signed[index[place]]).astype(float) @ doubts
        if imbalance:
            largest = np.maximum(
                largest, sizes.max(axis=0).toarray().ravel() if rows.sparse else sizes.max(axis=0)
            )
    depth = min(step, len(index)) + len(index) / step + 3
    v_errors = (depth * half_unit + 4 * HALF_UNIT) * v_sizes + v_doubts + 2 * imbalance * largest
    return scores, errors + 1e-290, v.astype(float), v_errors


def _by_kernel(rows: KernelRows, u: Array, index: Indices) -> tuple[Array, Array] | None:
    """K·u at `index` and its errors, in the precision of u; None if that would take too long."""
    half_unit, gram, kernel = 0.51 * float(np.finfo(u.dtype).eps), rows.matrix, rows.kernel
    used, (steps, lengths), X = np.flatnonzero(u), rows.doubts, rows.examples.X
    points, own_unit = gram.points, HALF_UNIT
    if u.dtype != float and kernel.definite and points is not None:
        if (
            not isinstance(points, np.ndarray)
            or len(index) * len(used) * (X.shape[1] + 16) > _MOST_WIDE_WORK
        ):
            return None
        dense = Rows(X).dense().astype(u.dtype)
        points, own_unit = kernel.prepare(dense, dense), half_unit
    centres = None if points is None else points[used]
    scores, errors, pulls = (
        np.empty(len(index), u.dtype),
        np.empty(len(index)),
        np.abs(u[used]).astype(float),
    )
    step = max(32, (1 << 17) // max(len(used), 1))
    for start in range(0, len(index), step):
        few = index[start : start + step]
        if points is gram.points:
            values = gram.block(few, used)
        else:
            values = np.ascontiguousarray(kernel.block(points[few], centres))
        sizes = (
            values.astype(float, copy=False)
            if type(kernel) is RBF
            else np.outer(lengths[few], lengths[used])
        )
        plain, weighted = (sizes @ np.column_stack([pulls, pulls * steps[used]])).T
        scores[start : start + step] = (values * u[used]).sum(axis=1)
        errors[start : start + step] = (
            own_unit * (steps[few] * plain + weighted) + PAIRWISE * half_unit * plain
        )
    # An RBF kernel's least values are not computed with care.
    return scores, errors + 2e-22 * float(pulls.sum()) * (type(kernel) is RBF)
