"""The rows φ(xₜ) of a kernel, and a classifier made of them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np

from formulations.base import Answer, Array, Examples, Indices, Matrix, OrNone, as_dense
from formulations.features import MOST_CELLS, PolynomialFeatures
from formulations.gram import Semidefinite, semidefinite
from formulations.kernels import (
    LARGEST_VALUE,
    FunctionKernel,
    Kernel,
    Polynomial,
    Precomputed,
    squared_norms,
)
from formulations.numbers import number
from qpsvm.data.rows import Rows, far_centre
from qpsvm.kernels.gram import Gram, kernel_sums
from qpsvm.limits import fits_in_memory, require_memory

_TESTED_BLOCK = 500
TESTED_ROWS = 4000  # a kernel function is tested for definiteness on at most this many rows
ABOUT_A_ROW = "about a row"  # the name under which an answer carries `Expansion.recentred`
_FEW_FEATURES = 400
_THIN = 0.02  # past this share of entries, a dense product is the quicker
# Past this, costs times a typical K(x, x) leave too few digits of a margin in a Gram matrix.
_LARGEST_LOAD = 1e8


class FeatureRows(Rows):
    """The rows φ(xₜ) of a polynomial kernel, written out. Their Gram matrix has half the digits."""

    def __init__(self, data: Examples, features: PolynomialFeatures, offset: bool) -> None:
        mapped = features(data.X)
        super().__init__(mapped, far_centre(mapped) if offset else None)
        self.examples, self.features = data, features
        self._steps = 5 * features.degree
        self.uncentred = Rows(mapped)

    def magnitudes(self, theta: Array, weights: Array) -> tuple[Array, Array]:
        return self.uncentred.magnitudes(theta, weights)

    @property
    def entry_errors(self) -> float:
        return super().entry_errors + self._steps * self.uncentred.length

    def precisely(self, index: Indices, real: type[np.floating]) -> tuple[Matrix, Matrix]:
        mapped = self.features(self.examples.X[index].astype(real))
        block = mapped if self.centre is None else mapped - self.centre
        return block, np.abs(block) + self._steps * np.abs(mapped)


class KernelRows(Rows):
    """The rows φ(xₜ), as far as the check needs them. θ = Σuₜφ(xₜ) is held as its u."""

    def __init__(self, data: Examples, kernel: Kernel, offset: bool) -> None:
        self.n = self.d = data.n
        self.direct, self.offset = True, offset
        self.examples, self.kernel = data, kernel.fitted(data)
        self._last: tuple[Array, Array] = (np.zeros(self.n), np.zeros(self.n))
        if isinstance(kernel, Precomputed):
            require_gram(data.n, copies=3)
            self.matrix = Gram(kernel, None, kernel.gram(data))
        else:
            X = _quickest_form(data.X, kernel)
            self.matrix = Gram(self.kernel, self.kernel.prepare(X, X))
        self.partly_tested = False  # whether definiteness is neither known nor tested on all rows
        self.tested = None if kernel.definite else self._tested()
        self.centre = None if self.tested is None else self.tested.centre

    @property
    def serves_parts(self) -> bool:
        """Whether its matrix is the kernel's own, and known to be semidefinite on any rows."""
        is_changed = self.centre is not None or self.kernel.nearest_semidefinite
        return not (is_changed or self.partly_tested)

    def for_part(self, index: Indices, data: Examples) -> "KernelRows":
        """The rows at `index`, which are those of `data`. They share the values that are known."""
        steps, lengths = self.doubts
        part = copy(self)
        part.n = part.d = data.n
        part.examples, part._last = data, (np.zeros(data.n), np.zeros(data.n))
        part.matrix = self.matrix if data.n == self.n else self.matrix.take(index)
        part.doubts = steps[index], lengths[index]
        return part

    @property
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
        lengths = self.doubts[1]
        return lengths * float(lengths @ np.abs(theta)), np.abs(weights)

    @cached_property
    def doubts(self) -> tuple[Array, Array]:
        """As `Kernel.doubts` gives them, for the matrix that is used."""
        lengths = np.sqrt(np.abs(self.matrix.diagonal))
        if self.centre is not None:  # its entries are sums of four, none above the diagonal's least
            return np.full(self.n, 16.0), lengths
        return self.kernel.doubts(self.matrix.points, lengths)

    def _tested(self) -> Semidefinite:
        if self.matrix.whole is None and self.n > TESTED_ROWS:
            sample = self.test_on(np.arange(self.n))
            # A few odd rows may spoil the matrix, so each row is in some tested block too.
            count = -(-self.n // _TESTED_BLOCK)
            blocks = (self.test_on(np.arange(first, self.n, count)) for first in range(count))
            is_plain = all(each.centre is None for each in chain([sample], blocks))
            self.partly_tested = is_plain and not self.kernel.nearest_semidefinite
            if self.partly_tested:
                return replace(sample, matrix=np.empty(0))
            require_gram(self.n, copies=5)
        found = semidefinite(self.matrix.dense(), self.kernel, self.offset)
        self.matrix.whole = found.matrix
        return found

    def test_on(self, rows: Indices) -> Semidefinite:
        """Test the kernel on these rows, or on an even sample of them."""
        sample = rows[:: -(-len(rows) // TESTED_ROWS)]
        return semidefinite(self.matrix.among(sample), self.kernel, self.offset)


def explicit_features(kernel: Kernel, data: Examples, C: float) -> PolynomialFeatures | None:
    """A polynomial kernel's map, if its features are few or its Gram matrix would lose too much."""
    if type(kernel) is not Polynomial or not kernel.definite:
        return None
    features = PolynomialFeatures(kernel.degree, number(kernel.gamma), kernel.coef0)
    width = features.width(data.d)
    if width * data.n > MOST_CELLS / 8 or not fits_in_memory(40 * width * data.n):
        return None
    with np.errstate(over="ignore"):
        squares = features.gamma * squared_norms(data.X.astype(float, copy=False))
        diagonal = (squares + kernel.coef0) ** kernel.degree
    if not diagonal.max() < LARGEST_VALUE:  # the Gram matrix will say so
        return None
    lossy = np.median(diagonal) * min(C, 1e3) > _LARGEST_LOAD or squares.max() < kernel.coef0 / 1e4
    return features if width <= _FEW_FEATURES or lossy else None


_shared: ContextVar[list[KernelRows] | None] = ContextVar("shared_rows", default=None)


@contextmanager
def sharing_gram() -> Iterator[None]:
    """Within this block, solves on the same rows keep the kernel's values for one another."""
    token = _shared.set([])
    try:
        yield
    finally:
        _shared.reset(token)


def kernel_rows(data: Examples, kernel: Kernel, offset: bool) -> KernelRows:
    """The kernel's rows on this data: inside `sharing_gram`, the last ones if they are the same."""
    held = _shared.get()
    if held is None:
        return KernelRows(data, kernel, offset)
    if not any(
        r.examples.X is data.X
        and r.examples.y is data.y
        and (r.kernel, r.offset) == (kernel, offset)
        for r in held
    ):
        held.clear()
        held.append(KernelRows(data, kernel, offset))
    return held[0]


@dataclass(frozen=True, eq=False)
class Expansion:
    """θ = Σ coefficientₜ·φ(vectorₜ) over the support vectors, where coefficientₜ = αₜyₜ.

    `rows` are the user's numbers for them. A precomputed kernel has no `vectors`. `theta` is θ in a
    polynomial's own features, if it was solved in those: the sum may cancel to nothing in float64.
    """

    kernel: Kernel
    rows: Indices
    vectors: Matrix | OrNone
    coefficients: Array
    norm: float  # ‖θ‖
    theta: Array | None = None
    recentred: Array | None = None  # the scores with θ₀, on the monomials of [1, x − vectors[0]]

    @classmethod
    def of(cls, rows: Rows, answer: Answer, norm: float | None) -> "Expansion | None":
        """None on plain rows. The `norm` may be known better than float64 can find it."""
        if isinstance(rows, FeatureRows):
            kernel: Kernel = rows.features.kernel
            signed, theta = answer.alpha * rows.examples.y, answer.theta
        elif isinstance(rows, KernelRows):
            kernel, signed, theta = rows.kernel, answer.theta, None
            if rows.tested is not None and (discarded := rows.tested.discarded) is not None:
                signed = signed - discarded @ (signed @ discarded)  # so that K itself gives K₊u
        else:
            return None
        used, data = np.flatnonzero(signed), rows.examples
        norm = math.sqrt(rows.square(answer.theta)) if norm is None else norm
        vectors = None if isinstance(kernel, Precomputed) else data.X[used]
        return cls(
            kernel,
            data.row_numbers[used],
            vectors,
            signed[used],
            norm,
            theta,
            answer.variables.get(ABOUT_A_ROW),
        )

    @classmethod
    def joined(cls, several: Sequence["Expansion"]) -> "Expansion":
        """With a column of coefficients for each, so that a vector that they share is met once."""
        from scipy import sparse

        first, sizes = several[0], [len(each.rows) for each in several]
        rows, firsts, lines = np.unique(
            np.concatenate([each.rows for each in several]), return_index=True, return_inverse=True
        )
        values = np.concatenate([each.coefficients for each in several])
        places = lines, np.repeat(np.arange(len(several)), sizes)
        table = sparse.csr_array((values, places), shape=(len(rows), len(several)))
        vectors = None
        if first.vectors is not None:
            starts = np.cumsum([0, *sizes])
            own = [firsts[(firsts >= start) & (firsts < stop)] for start, stop in pairwise(starts)]
            pieces = [e.vectors[k - at] for e, k, at in zip(several, own, starts, strict=False)]
            stack = np.vstack if isinstance(first.vectors, np.ndarray) else sparse.vstack
            vectors = stack(pieces)[np.argsort(lines[np.concatenate(own)])]
        is_full = table.nnz > _THIN * len(rows) * len(several)
        return cls(first.kernel, rows, vectors, table.toarray() if is_full else table, math.nan)

    def decisions(self, X: Matrix, theta0: Any) -> Array:
        """θ·φ(x) + θ₀ for each row of a validated, and if need be standardized, matrix."""
        if self.theta is None:
            return self._sums(X) + theta0
        features, found = PolynomialFeatures(**vars(self.kernel)), np.empty(X.shape[0])
        step = 1 + (1 << 20) // len(self.theta)
        for place in (slice(start, start + step) for start in range(0, len(found), step)):
            if self.recentred is None:
                found[place] = features(X[place]) @ self.theta + theta0
            else:
                moved = Rows(X[place]).dense() - Rows(self.vectors[:1]).dense()
                base = np.column_stack([np.ones(len(moved)), moved])
                found[place] = features.monomials(base) @ self.recentred
        return found

    def _sums(self, X: Matrix) -> Array:
        if self.vectors is None:
            if self.coefficients.ndim > 1:
                return np.asarray(Rows(X[:, self.rows]).dense() @ self.coefficients)
            everywhere = np.zeros(X.shape[1])  # quicker than picking out the columns
            everywhere[self.rows] = self.coefficients
            return Rows(X).scores(everywhere)
        total = np.zeros((X.shape[0], *self.coefficients.shape[1:]))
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
    shared = np.square(np.bincount(X.indices) / X.shape[0]).sum()  # columns, by a pair of rows
    blas_wins = X.shape[1] <= 8 * shared + 60
    return X.toarray() if blas_wins and fits_in_memory(64 * cells) else X


def _in_form_of(X: Any, model: Matrix) -> Matrix:
    return as_dense(X) if isinstance(model, np.ndarray) else X
