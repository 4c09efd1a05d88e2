"""An exact witness from one that holds to rounding."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Array, Indices
from qpsvm.certify.exact.face import MOST_CELLS, solved
from qpsvm.certify.exact.rationals import Rationals
from qpsvm.certify.exact.rows import ExactRows
from qpsvm.certify.hidden_columns import MOST_COLUMNS, hidden_columns
from qpsvm.core.report import largest

if TYPE_CHECKING:
    from qpsvm.certify.family import FamilyProblem

FEW_ROWS = 40


def balanced(
    problem: FamilyProblem, rows: ExactRows, weights: Array
) -> tuple[Indices, Rationals] | None:
    """The support and its weights, with a few of them changed so that Σwₜyₜxₜ is exactly zero."""
    support = np.flatnonzero(weights > 0)
    basis = independent_rows(problem, support, weights[support])
    if rows.gram is not None or not 0 < len(basis) * rows.width <= MOST_CELLS:
        return None
    signed, read = (weights * problem.y)[support], rows.reading
    matrix, unmet = rows.take(basis).T, rows.combine(support, signed)
    if problem.offset:
        matrix = np.vstack([matrix, read.many(np.ones(len(basis)))])
        unmet = np.append(unmet, read.combine(signed, np.ones((len(support), 1))))
    used = (matrix != 0).any(axis=1) | (unmet != 0)
    change, exact = solved(matrix[used], -unmet[used])[0], read.many(weights[support])
    if change is None:
        return None
    exact[np.searchsorted(support, basis)] += change * problem.y[basis].astype(int).astype(object)
    if exact.min() < 0 or not exact.any():
        return None
    return support, exact * ((1 + problem.offset) / exact.sum())


def independent_rows(problem: FamilyProblem, rows: Indices, room: Array) -> Indices:
    """Rows that span what all of these do, as far as float64 can tell, those with `room` first."""
    from scipy.linalg import qr

    if problem.form.kernel is not None or len(rows) <= FEW_ROWS:
        return rows[np.argsort(-room)]
    chosen = largest(room * np.random.default_rng(0).random(len(rows)), 20 * (problem.d + 2))
    taken = problem.rows.take(rows[chosen]).without_empty_columns()
    if taken.n * taken.d > MOST_CELLS:
        return rows
    flat = np.column_stack([np.ones(taken.n), problem.y[rows[chosen]]])
    columns = [taken.dense(), flat[:, [problem.offset, problem.form.nu is not None]]]
    if problem.formulation.kernel is None and taken.d < MOST_COLUMNS:
        columns.append(hidden_columns(taken.X, problem.offset))
    points = np.column_stack(columns)
    points *= room[chosen, None] / np.maximum(np.abs(points).max(axis=0), 1e-300)
    triangle, order = qr(points.T, mode="r", pivoting=True)
    pivots = np.abs(triangle.diagonal())
    return rows[chosen[order[: np.count_nonzero(pivots > 1e-14 * pivots[0])]]]
