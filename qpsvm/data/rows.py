"""The one way that solvers and the checker touch the data.

Dense, sparse, float32 and memory-mapped X all pass through here. A large X is never copied: what
BLAS cannot read in place is converted a block at a time.
"""

import math
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Any

import numpy as np

from formulations.base import Array, Indices, Matrix, as_dense
from qpsvm import jit
from qpsvm.data.matrix import is_sparse
from qpsvm.threads import shared_out

_BLOCK_CELLS = 1 << 16  # a block stays in the second-level cache
_COPY_CELLS = 1 << 19  # up to here a converted copy is cheaper than converting on every pass
LONGEST_SUM = 1 << 16  # rows in one product, which bounds its rounding
_HALF_EPSILON = 2.0**-53
_SAMPLE_ROWS = 64
_SPREAD_ROWS = 2000
# A column this many spreads from zero costs a Gram matrix three digits, so it is centred.
_FAR = 32.0
_THIN = 0.25  # past this share of stored cells, BLAS on dense blocks beats a loop over pairs


class Rows:
    """The rows xₜ − shift, as float64."""

    is_merged = False

    def __init__(self, X: Matrix, shift: Array | None = None) -> None:
        self.n, self.d = X.shape
        self.sparse = not isinstance(X, np.ndarray)
        self._given, self.centre = X, shift
        if self.sparse:
            X, shift = X if shift is None else _shift_sparse(X, shift), None
        elif X.size <= _COPY_CELLS:
            X, shift = np.ascontiguousarray(X if shift is None else X - shift, dtype=float), None
        self.X, self.shift = X, shift
        self.direct = self.sparse or (shift is None and X.dtype == float and X.flags.forc)

    @property
    def cells(self) -> int:
        """How many numbers one pass reads."""
        return int(self.X.size)

    @property
    def compilable(self) -> bool:
        """Whether compiled loops can read X in place."""
        return self.sparse or (self.direct and self.X.flags.c_contiguous)

    @cached_property
    def arrays(self) -> tuple[Any, Any, Any]:
        """(values, columns, starts) for compiled loops, in the types they are built for."""
        if not self.sparse:
            return _read_only(np.ascontiguousarray(self.dense()).ravel()), None, None
        X = self.X
        columns = (
            X.indices.view(np.uint32) if X.indices.itemsize == 4 else X.indices.astype(np.uint32)
        )
        return _read_only(X.data), _read_only(columns), _read_only(X.indptr.astype(np.uint64))

    def scores(self, theta: Array) -> Array:
        """X·θ, for one θ or, in a single pass, for each row of a matrix."""
        if self.sparse:
            return (self.X @ theta.T).T
        if self.direct:
            return theta @ self.X.T
        scores = np.empty((*theta.shape[:-1], self.n))
        for place, block in self._blocks():
            scores[..., place] = theta @ block.T
        return scores

    def combine(self, weights: Array) -> Array:
        """Xᵀ·u, for one u or for each column of a matrix."""
        if self.sparse:
            return self._transposed @ weights
        if weights.ndim > 1 and weights.shape[1] <= 4 and self.cells > _COPY_CELLS:
            # BLAS would first pack X, which costs more than these few products with each block.
            parts = ([each[at] @ block for each in weights.T] for at, block in self._blocks())
            return reduce(np.add, parts, np.zeros((weights.shape[1], self.d))).T
        if self.direct and self.n <= LONGEST_SUM:
            return (weights.T @ self.X).T
        if self.direct:
            places = (slice(start, start + LONGEST_SUM) for start in range(0, self.n, LONGEST_SUM))
            return reduce(np.add, ((weights[place].T @ self.X[place]).T for place in places))
        return reduce(np.add, ((weights[place].T @ block).T for place, block in self._blocks()))

    def scores_and_combination(self, theta: Array, weights: Array) -> tuple[Array, Array]:
        """X·θ and Xᵀ·u. Rows that need converting are converted once for both."""
        if self.direct:
            return self.scores(theta), self.combine(weights)
        scores, combination = np.empty(self.n), np.zeros(self.d)
        for place, block in self._blocks():
            scores[place] = block @ theta
            combination += weights[place] @ block
        return scores, combination

    def square(self, theta: Array) -> float:
        """‖θ‖²."""
        return float(theta @ theta)

    def take(self, index: Indices) -> "Rows":
        if self.sparse or not self.X.flags.c_contiguous:
            return Rows(self.X[index], self.shift)
        return Rows(self.X.take(index, axis=0), self.shift)

    def joined(self, index: Indices, extra: Array) -> "Rows":
        """The rows at `index`, followed by the dense rows `extra`."""
        if self.sparse:
            from scipy import sparse

            return Rows(sparse.vstack([self.X[index], sparse.csr_array(extra)], format="csr"))
        joined = np.empty((len(index) + len(extra), self.d))
        for place, block in self._blocks(index):
            joined[place] = block
        joined[len(index) :] = extra
        return Rows(joined)

    def dense(self) -> Array:
        """All the rows at once: for a few rows only."""
        return self.X.toarray() if self.sparse else self._converted(self.X)

    def without_empty_columns(self) -> "Rows":
        """Sparse rows on just the columns they use, which keeps every inner product."""
        if not self.sparse:
            return self
        used, indices = np.unique(self.X.indices, return_inverse=True)
        shape = (self.n, max(len(used), 1))
        return Rows(type(self.X)((self.X.data, indices, self.X.indptr), shape=shape))

    def moments(self, weights: Array, index: Indices | None = None) -> Array:
        """Σ wₜ[xₜ, 1][xₜ, 1]ᵀ over the rows at `index`: of size d + 1."""
        count, roots = self.n if index is None else len(index), np.sqrt(weights)
        if self.sparse and self.cells < _THIN * self.n * self.d:
            return self._sparse_moments(weights, np.arange(self.n) if index is None else index)

        def of_share(share: range) -> Array:
            moments = np.zeros((self.d + 1, self.d + 1))
            for place, block in self._blocks(index, 4 * self.d, share):
                scaled = np.empty((block.shape[0], self.d + 1))
                np.multiply(as_dense(block), roots[place, None], scaled[:, :-1])
                scaled[:, -1] = roots[place]
                moments += scaled.T @ scaled
            return moments

        cost = count * self.d * (1 + self.d / 40)
        if cost < 1e6:
            return of_share(range(count))
        parts = 2 if count < 40 * self.d else 4
        shares = (range(count * k // parts, count * (k + 1) // parts) for k in range(parts))
        return reduce(np.add, shared_out(of_share, shares, cost))

    def _sparse_moments(self, weights: Array, index: Indices) -> Array:
        if "sparse" in jit.loaded:
            from qpsvm.data.compiled import sparse_moments

            return sparse_moments(*self.arrays, index, weights, self.d)
        X, moments = self.X[index], np.empty((self.d + 1, self.d + 1))
        weighted = X.T.multiply(weights).tocsr()
        moments[:-1, :-1] = (weighted @ X).toarray()
        moments[-1] = moments[:, -1] = np.append(weighted.sum(axis=1), weights.sum())
        return moments

    @cached_property
    def gram(self) -> Array:
        """X·Xᵀ: of size n."""
        if self.sparse:
            return (self.X @ self._transposed).toarray()
        if self.direct:
            return self.X @ self.X.T
        step = max(256, _COPY_CELLS // self.n)
        columns = (slice(start, start + step) for start in range(0, self.d, step))
        parts = (Rows(self.X[:, c], None if self.shift is None else self.shift[c]) for c in columns)
        return reduce(np.add, (block @ block.T for block in map(Rows.dense, parts)))

    @cached_property
    def typical_square(self) -> float:
        """About the mean of ‖xₜ‖², from a sample where that is cheaper; never zero."""
        if self.sparse or self.n < 8 * _SAMPLE_ROWS:
            return self._squares / self.n or 1.0
        sample = self._converted(self.X[:: self.n // (4 * _SAMPLE_ROWS)])
        return float(np.vdot(sample, sample)) / len(sample) or 1.0

    def spreads(self, centred: bool) -> Array:
        """The size of each column, about its middle if `centred`, from a sample; never zero."""
        if self.sparse:
            sizes = np.zeros(self.d)
            np.maximum.at(sizes, self.X.indices, np.abs(self.X.data))
        else:
            X = self._converted(self.X[:: max(1, self.n // _SPREAD_ROWS)])
            low, high = X.min(axis=0), X.max(axis=0)
            sizes = np.maximum(high, -low)
            sizes = np.where(high > low, (high - low) / 2, sizes.clip(1)) if centred else sizes
        return np.exp2(np.round(np.log2(np.where(sizes > 0, sizes, 1.0))), dtype=float)

    def magnitudes(self, theta: Array, weights: Array) -> tuple[Array, Array]:
        """|X|·|θ| and |X|ᵀ·|u|: the sizes that rounding in `scores` and `combine` goes with."""
        of_scores, of_combination = np.empty(self.n), np.zeros(self.d)
        theta, weights = np.abs(theta), np.abs(weights)
        for place, block in [(slice(None), self.X)] if self.sparse else self._blocks():
            sizes = abs(block)
            of_scores[place] = sizes @ theta
            of_combination += sizes.T @ weights[place]
        return of_scores, of_combination

    @property
    def length(self) -> float:
        """The Frobenius norm, which no row's length exceeds."""
        return math.sqrt(self._squares) * (1 + 1e-6) + 1e-150

    @cached_property
    def _squares(self) -> float:
        blocks = [self.X.data if self.sparse else self.X] if self.direct else self._all_blocks()
        flat = (block.ravel(order="K") for block in blocks)
        return sum(float(values @ values) for values in flat)

    @property
    def entry_errors(self) -> float:
        """The Frobenius norm of the rounding in the rows themselves, in half units."""
        return 0.0 if self.centre is None else self.length

    def precisely(self, index: Indices, real: type[np.floating]) -> tuple[Matrix, Matrix]:
        """These rows in a given precision, and the sizes that their own rounding goes with."""
        block = self._given[index].astype(real, copy=False)
        if self.centre is not None:
            block = _shift_sparse(block, self.centre) if self.sparse else block - self.centre
        return block, abs(block)

    def doubts_of(self, index: Indices) -> Array | None:
        """How far these rows may be from the true ones, in any precision."""
        return None

    def _all_blocks(self) -> Iterator[Matrix]:
        return (block for _, block in self._blocks())

    @cached_property
    def _transposed(self) -> Matrix:
        return self.X.T

    def _converted(self, block: Matrix) -> Matrix:
        return block.astype(float, copy=False) if self.shift is None else block - self.shift

    def _blocks(
        self, index: Indices | None = None, at_least: int = 1, share: range | None = None
    ) -> Iterator[tuple[slice, Matrix]]:
        share = range(self.n if index is None else len(index)) if share is None else share
        step = max(at_least, _BLOCK_CELLS // self.d)
        for start in share[::step]:
            place = slice(start, min(start + step, share.stop))
            if index is None:
                yield place, self._converted(self.X[place])
            elif self.sparse or not self.X.flags.c_contiguous:
                yield place, self._converted(self.X[index[place]])
            else:
                yield place, self._converted(self.X.take(index[place], axis=0))


class MergedRows(Rows):
    """Rows of which the last are means of others, each within `doubts` of the true mean."""

    is_merged = True

    def __init__(self, X: Array, doubts: Array) -> None:
        super().__init__(X)
        self._doubts = doubts

    @property
    def entry_errors(self) -> float:
        return self.length + float(np.linalg.norm(self._doubts)) / _HALF_EPSILON

    def doubts_of(self, index: Indices) -> Array:
        doubts, merged = np.abs(self.X[index]) * _HALF_EPSILON, index - (self.n - len(self._doubts))
        doubts[merged >= 0] += self._doubts[merged[merged >= 0]]
        return doubts


def equal_rows(rows: Rows, y: Array) -> tuple[Indices, Indices]:
    """The first row of each set of equal ones, and the set of each row, by a random projection."""
    if not rows.n:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    direction = np.random.default_rng(0).uniform(1, 2, rows.d) / rows.spreads(False)
    # In BLAS a row's rounding depends on its place.
    marks = rows.X @ direction if rows.sparse else np.einsum("ij,j->i", rows.X, direction)
    return np.unique(marks + 1j * y, return_index=True, return_inverse=True)[1:]


def far_centre(X: Matrix) -> Array | None:
    """A shift for the columns that lie far from zero for their spread; None if there are none.

    With an offset any shift gives the same problem, so a sample's midrange will do.
    """
    n, d = X.shape
    step = max(1, n // (_SAMPLE_ROWS if d < 200 else _SAMPLE_ROWS // 6))
    if not is_sparse(X):
        columns, sample = np.arange(d), X[::step].astype(float, copy=False)
    else:
        # Only a column that every row holds can be far from zero, and shifting it adds no entry.
        shortest = int(np.diff(X.indptr).argmin())
        columns = X.indices[X.indptr[shortest] : X.indptr[shortest + 1]]
        for row in range(0, n, max(1, n // 4)):
            held = X.indices[X.indptr[row] : X.indptr[row + 1]]
            columns = np.intersect1d(columns, held, assume_unique=True)
            if not len(columns):
                return None
        sample = X[::step][:, columns].toarray()
    low, high = sample.min(axis=0), sample.max(axis=0)
    spread = high - low
    # A column that seems constant is measured against the others, so that mere ones stay put.
    far = np.abs(low) > _FAR * np.where(spread > 0, spread, spread.max())
    if not far.any():
        return None
    centre = np.zeros(d)
    centre[columns[far]] = (low + spread / 2)[far]
    return centre


def _shift_sparse(X: Matrix, shift: Array) -> Matrix:
    from scipy import sparse

    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(shift[None, :])


def _read_only(values: Any) -> Any:
    """Numba compiles once per array type, and read-only is the type that every array can have."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view
