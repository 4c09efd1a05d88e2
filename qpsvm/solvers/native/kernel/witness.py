"""The proof that no hyperplane separates the φ(xₜ).

A Gram matrix holds squared lengths, so rounding in it hides any margin below 1e-8. The proof is
therefore sought on rows that have exactly the linear dependencies of the φ(xₜ).
"""

from dataclasses import replace

import numpy as np

from formulations.base import Array, Indices, Matrix
from formulations.gram import gram_factor
from formulations.kernels import RBF
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.witness import find_witness
from qpsvm.core.attempt import Witness
from qpsvm.core.problem import on_all_rows
from qpsvm.core.report import largest
from qpsvm.data.rows import Rows
from qpsvm.kernels.rows import KernelRows

_MOST_ROWS = 3000
_CLEAR_PIVOT = 1e-10  # a last pivot above this, with the next at rounding level, is a true rank


def twin_witness(problem: FamilyProblem, rows: KernelRows) -> Witness | None:
    """One row that has both labels. For an RBF kernel there is no other obstacle."""
    X = rows.examples.X
    fingerprints = X @ np.random.default_rng(0).uniform(1, 2, X.shape[1])
    weighted = np.flatnonzero(problem.costs)
    order = weighted[np.argsort(fingerprints[weighted], kind="stable")]
    close = np.isclose(fingerprints[order[:-1]], fingerprints[order[1:]], rtol=1e-12, atol=0)
    for place in np.flatnonzero(close & (np.diff(problem.y[order]) != 0)):
        pair = order[place : place + 2]
        if not (X[pair[:1]] != X[pair[1:]]).sum():
            weights = on_all_rows(1.0 if problem.offset else 0.5, pair, problem.n)
            return Witness(weights, 0.0, proves=True)
    return None


def kernel_witness(problem: FamilyProblem, rows: KernelRows, suspicion: Array) -> Witness | None:
    """A witness that proves, among the most suspect rows; None if there is none to be had."""
    if isinstance(rows.kernel, RBF):
        return None
    index = largest(np.where(problem.costs > 0, suspicion, -np.inf), _MOST_ROWS)
    index = index[problem.costs[index] > 0]
    features = _exact_features(rows, index)
    if features is None:
        return None
    plain = FamilyProblem(
        Rows(features), problem.y[index], problem.costs[index], replace(problem.form, kernel=None)
    )
    found = find_witness(plain, suspicion[index])
    if found is None or not found.proves:
        return None
    return replace(found, weights=on_all_rows(found.weights, index, problem.n))


def _exact_features(rows: KernelRows, index: Indices) -> Matrix | None:
    gram = rows.matrix.among(index)
    factor = gram_factor(gram)
    squares = np.maximum(gram.diagonal(), np.finfo(float).tiny)
    return factor if (factor[:, -1] ** 2 / squares).max() > _CLEAR_PIVOT or not gram.any() else None
