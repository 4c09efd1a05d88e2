"""Inner products between training rows, taken directly or through a kernel."""

from functools import cached_property

import numpy as np

from formulations.base import Array, Indices
from formulations.kernels import inner_products, squared_norms
from qpsvm.data.rows import Rows
from qpsvm.kernels.rows import KernelRows

_BLOCK_CELLS = 1 << 20
_MOST_STORED = 3000  # rows whose kernel matrix is worth computing whole


class PlainProducts:
    """xᵢ·xⱼ. `rank` is at least that of the Gram matrix."""

    is_threadsafe = True

    def __init__(self, rows: Rows) -> None:
        self._rows = rows.without_empty_columns()
        self.rank = self._rows.d

    @cached_property
    def norms(self) -> Array:
        rows = self._rows
        if rows.direct:
            return np.sqrt(squared_norms(rows.X))
        blocks = np.array_split(np.arange(rows.n), min(rows.n, 1 + rows.cells // _BLOCK_CELLS))
        return np.sqrt(np.concatenate([squared_norms(rows.take(each).dense()) for each in blocks]))

    def block(self, some: Indices, others: Indices) -> Array:
        left, right = self._rows.take(some), self._rows.take(others)
        return inner_products(left.X, right.X) if left.sparse else left.dense() @ right.dense().T

    def scores(self, some: Indices, weights: Array) -> Array:
        """For each line of `weights`, every row's product with that combination of `some`."""
        thetas = self._rows.take(some).combine(weights.T).T
        if self._rows.direct:
            return thetas @ self._rows.X.T
        return np.array([self._rows.scores(theta) for theta in thetas])


class KernelProducts:
    """The same for K(xᵢ, xⱼ)."""

    is_threadsafe = False  # the matrix remembers its columns

    def __init__(self, rows: KernelRows) -> None:
        self._gram, self.rank = rows.matrix, rows.n
        self.norms = np.sqrt(np.abs(rows.matrix.diagonal))

    def block(self, some: Indices, others: Indices) -> Array:
        gram = self._gram
        return gram.kernel.block(gram.points[some], gram.points[others])

    def scores(self, some: Indices, weights: Array) -> Array:
        spread = np.zeros((len(weights), self._gram.n))
        spread[:, some] = weights
        return np.array([self._gram.times(each) for each in spread])


class StoredProducts:
    """The same from a whole Gram matrix."""

    is_threadsafe = True

    def __init__(self, gram: Array) -> None:
        self._gram, self.rank = gram, len(gram)
        self.norms = np.sqrt(np.abs(gram.diagonal()))

    def block(self, some: Indices, others: Indices) -> Array:
        return self._gram[some[:, None], others]

    def scores(self, some: Indices, weights: Array) -> Array:
        return weights @ self._gram[some]


type Products = PlainProducts | KernelProducts | StoredProducts


def products_of(rows: Rows) -> Products:
    if not isinstance(rows, KernelRows):
        return StoredProducts(rows.gram) if rows.n**2 <= rows.cells else PlainProducts(rows)
    if rows.matrix.whole is not None or rows.n <= _MOST_STORED:
        return StoredProducts(rows.matrix.dense())
    return KernelProducts(rows)
