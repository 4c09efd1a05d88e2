"""Find a model's support vectors among the training rows, to give α a value for every row."""

import numpy as np

from formulations.base import Array, Indices, Matrix
from formulations.errors import InputError
from qpsvm.data.dataset import Dataset
from qpsvm.data.matrix import is_sparse
from qpsvm.data.rows import Rows

OTHER_LABELS = "the support vectors' rows have other labels: give the training data in order"
_PROJECTIONS = 4
_PRECISION = 2e-7  # LIBSVM writes eight digits, and float32 holds as many


def alpha_by_row(data: Dataset, vectors: Matrix, signed: Array) -> Array:
    """α from each vector's αₜyₜ. Rows are compared by a few projections, so that none is copied."""
    stored = Rows(vectors)
    sizes = abs(stored.X).max(axis=0)
    sizes = sizes.toarray().ravel() if is_sparse(sizes) else sizes
    directions = np.random.default_rng(0).uniform(1, 2, (_PROJECTIONS, data.d))
    directions /= np.where(sizes > 0, sizes, 1.0)
    rows = Rows(data.X)
    known = np.column_stack([rows.scores(each) for each in directions])
    sought = np.column_stack([stored.scores(each) for each in directions])
    reach = _PRECISION * stored.magnitudes(directions.max(axis=0), signed)[0]
    order = np.argsort(known[:, 0])
    starts = np.searchsorted(known[order, 0], sought[:, 0] - reach, side="left")
    stops = np.searchsorted(known[order, 0], sought[:, 0] + reach, side="right")

    alpha = np.zeros(data.n)
    for vector in np.argsort(-np.abs(signed))[: np.count_nonzero(signed)]:
        near = order[starts[vector] : stops[vector]]
        near = near[(alpha[near] == 0) & (data.y[near] * signed[vector] > 0)]
        apart = np.abs(known[near] - sought[vector]).max(axis=1)
        if not (apart <= reach[vector]).any():
            raise InputError(
                f"support vector {vector + 1} is no row of the data with its label: give the rows "
                "that the model was trained on, scaled as they were then"
            )
        # Of equal rows, the heaviest takes the largest α, so that each stays within its bound.
        equal = near[apart <= apart.min() + 1e-6 * reach[vector]]
        alpha[equal[data.weights[equal].argmax()]] = abs(signed[vector])
    return alpha


def alpha_at(data: Dataset, support: Indices, signed: Array) -> Array:
    """α from the vectors' row numbers. scikit-learn may count only the rows that have weight."""
    alpha = np.zeros(data.n)
    for counted in (np.flatnonzero(data.weights), np.arange(data.n)):
        within = 0 <= support.min() <= support.max() < len(counted)
        if within and (data.y[counted[support]] * signed >= 0).all():
            alpha[counted[support]] = np.abs(signed)
            return alpha
    raise InputError(OTHER_LABELS)
