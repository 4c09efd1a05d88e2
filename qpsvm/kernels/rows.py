"""The rows φ(xₜ) of a kernel, and a classifier made of them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from formulations.base import Array, Examples, Indices, Matrix
from formulations.gram import gram_factor, require_semidefinite
from formulations.kernels import FunctionKernel, Kernel, Precomputed
from qpsvm.data.rows import Rows
from qpsvm.kernels.gram import Gram, kernel_sums
from qpsvm.limits import fits_in_memory, require_memory

TESTED_ROWS = 4000  # a kernel function is tested for definiteness on at most this many rows
# However large α grows, rounding may excuse no more than about 1e-6 of a margin.
_LARGEST_SIZE = 5e8


class KernelRows(Rows):
    """The rows φ(xₜ), as far as the check needs them. θ = Σuₜφ(xₜ) is held as its u."""

    def __init__(self, data: Examples, kernel: Kernel) -> None:
        self.n = self.d = data.n
        self.direct = True
        self.examples, self.kernel = data, kernel.fitted(data)
        self._last: tuple[Array, Array] = (np.zeros(self.n), np.zeros(self.n))
        if isinstance(kernel, Precomputed):
            require_gram(data.n, copies=3)
            self.matrix = Gram(kernel, None, kernel.gram(data))
        else:
            X = _quickest_form(data.X, kernel)
            self.matrix = Gram(self.kernel, self.kernel.prepare(X, X))
        # Whether definiteness is neither known nor tested on all the rows.
        self.partly_tested = (
            not kernel.definite and self.matrix.whole is None and self.n > TESTED_ROWS
        )
        if not kernel.definite:
            self._test_definiteness()

    @cached_property
    def typical_square(self) -> float:
        return float(self.matrix.diagonal.mean()) or 1.0

    def scores(self, theta: Array) -> Array:
        if not np.array_equal(theta, self._last[0]):
            self._last = theta.copy(), self.matrix.times(theta)
        return self._last[1].copy()

    def combine(self, weights: Array) -> Array:
        return weights.copy()

    def square(self, theta: Array) -> float:
        if not theta.any():
            return 0.0
        known, scores = self._last
        # The check asks about θ, and about multiples of it that a repair leaves over.
        ratio = float(theta @ known) / (float(known @ known) or 1.0)
        rest = theta - ratio * known
        lengths = np.sqrt(np.abs(self.matrix.diagonal))
        doubt = float(lengths @ np.abs(rest))
        if doubt <= 1e-15 * float(lengths @ np.abs(known)):
            return (abs(ratio) * math.sqrt(max(float(known @ scores), 0.0)) + doubt) ** 2
        return max(float(theta @ self.matrix.times(theta)), 0.0)

    def magnitudes(self, theta: Array, weights: Array) -> tuple[Array, Array]:
        return np.minimum(self.matrix.sizes(theta), _LARGEST_SIZE), np.abs(weights)

    def _test_definiteness(self) -> None:
        if self.partly_tested:
            self.require_semidefinite_on(np.arange(self.n))
        else:
            require_semidefinite(self.matrix.dense(), self._name)

    @property
    def _name(self) -> str:
        given = isinstance(self.kernel, Precomputed)
        return "the Gram matrix" if given else f"the Gram matrix of {self.kernel!r}"

    def require_semidefinite_on(self, rows: Indices) -> None:
        """Test the kernel on these rows, or on an even sample of them."""
        sample = rows[:: -(-len(rows) // TESTED_ROWS)]
        require_semidefinite(self.matrix.among(sample), self._name)


_shared: ContextVar[list[KernelRows] | None] = ContextVar("shared_rows", default=None)


@contextmanager
def sharing_gram() -> Iterator[None]:
    """Within this block, solves on the same rows keep the kernel's values for one another."""
    token = _shared.set([])
    try:
        yield
    finally:
        _shared.reset(token)


def kernel_rows(data: Examples, kernel: Kernel) -> KernelRows:
    """The kernel's rows on this data: inside `sharing_gram`, the last ones if they are the same."""
    held = _shared.get()
    if held is None:
        return KernelRows(data, kernel)
    if not any(
        r.examples.X is data.X and r.examples.y is data.y and r.kernel == kernel for r in held
    ):
        held.clear()
        held.append(KernelRows(data, kernel))
    return held[0]


@dataclass(frozen=True, eq=False)
class Expansion:
    """θ = Σ coefficientₜ·φ(vectorₜ) over the support vectors, where coefficientₜ = αₜyₜ.

    `rows` are the user's numbers for them. A precomputed kernel has no `vectors`.
    """

    kernel: Kernel
    rows: Indices
    vectors: Matrix | None
    coefficients: Array
    norm: float  # ‖θ‖

    @classmethod
    def of(cls, rows: KernelRows, theta: Array) -> "Expansion":
        used, data = np.flatnonzero(theta), rows.examples
        vectors = None if isinstance(rows.kernel, Precomputed) else data.X[used]
        norm = math.sqrt(rows.square(theta))
        return cls(rows.kernel, data.row_numbers[used], vectors, theta[used], norm)

    def scores(self, X: Matrix) -> Array:
        """θ·φ(x) for each row of a validated, and if need be standardized, matrix."""
        if self.vectors is None:
            everywhere = np.zeros(X.shape[1])  # quicker than picking out the columns
            everywhere[self.rows] = self.coefficients
            return Rows(X).scores(everywhere)
        total = np.zeros(X.shape[0])
        if not len(self.rows):
            return total
        vectors = _quickest_form(self.vectors, self.kernel)
        centres = self.kernel.prepare(vectors, vectors)
        step = max(256, (1 << 22) * vectors.shape[0] // max(vectors.size, 1))
        for start in range(0, len(total), step):
            points = self.kernel.prepare(_in_form_of(X[start : start + step], vectors), vectors)
            total[start : start + step] = kernel_sums(
                self.kernel, points, centres, self.coefficients
            )
        return total


def independent(kernel: Kernel, data: Examples, offset: bool) -> bool:
    """Whether the φ(xₜ), each with a 1 appended if there is an offset, are linearly independent."""
    gram = kernel.gram(data)
    constant = (float(gram.diagonal().mean()) or 1.0) if offset else 0.0
    return gram_factor(gram + constant).shape[1] == data.n


def require_gram(n: int, copies: float) -> None:
    """Refuse work that needs the whole Gram matrix of n rows, `copies` times over."""
    require_memory(
        8 * copies * n * n,
        f"working on a whole Gram matrix of {n:,} × {n:,}",
        'use solver="native" with RBF, Polynomial or a function, which computes it in blocks',
    )


def _quickest_form(X: Matrix, kernel: Kernel) -> Matrix:
    """Sparse rows made dense if they are hardly sparse. A user's function gets them as they are."""
    if isinstance(X, np.ndarray) or isinstance(kernel, FunctionKernel):
        return X
    cells = X.shape[0] * X.shape[1]
    blas_wins = cells <= 7 * X.size + 60 * X.shape[0]
    return X.toarray() if blas_wins and fits_in_memory(64 * cells) else X


def _in_form_of(X: Any, model: Matrix) -> Matrix:
    return X.toarray() if isinstance(model, np.ndarray) and not isinstance(X, np.ndarray) else X
