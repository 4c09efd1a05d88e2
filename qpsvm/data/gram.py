"""A Gram matrix that is computed a block at a time, and remembered as far as a budget allows."""

import sys
from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np

from formulations.base import Array, Indices, Matrix
from formulations.kernels import RBF, Kernel
from qpsvm.limits import fits_in_memory

BUDGET = 512 << 20  # bytes of remembered columns
_BLOCK_CELLS = 1 << 16  # a block stays in the second-level cache
_LEAST_SIDE = 256  # of a block of long rows, so that the product runs at full speed


class Gram:
    """K on `points`, which `kernel` has prepared; or a matrix that is already `whole`."""

    def __init__(self, kernel: Kernel, points: Matrix, whole: Array | None = None) -> None:
        self.kernel, self.points, self.whole = kernel, points, whole
        self.n: int = (points if whole is None else whole).shape[0]
        self._slots = np.full(self.n, -1)
        self._used = 0

    @cached_property
    def diagonal(self) -> Array:
        if self.whole is not None:
            return self.whole.diagonal().copy()
        if isinstance(self.kernel, RBF):
            return np.ones(self.n)
        blocks = (self.points[place] for place in _slices(self.n, 64))
        return np.concatenate([self.kernel.between(each, each).diagonal() for each in blocks])

    @property
    def worth_holding(self) -> bool:
        """Whether so many columns were needed that the whole matrix would be no great cost."""
        return 4 * self._used > self.n and len(self._held) == self.n

    def dense(self) -> Array:
        """The whole matrix, which is kept from then on."""
        if self.whole is None:
            self.whole = self.among(np.arange(self.n))
            self.__dict__.pop("_held", None)
        return self.whole

    def among(self, index: Indices) -> Array:
        """The square block on these rows, as a new array."""
        if self.whole is not None:
            block = np.empty((len(index), len(index)))
            for place in _slices(len(index), max(4, _BLOCK_CELLS // self.n)):
                self.whole[index[place]].take(index, axis=1, out=block[place], mode="clip")
            return block
        points, block = self.points[index], np.empty((len(index), len(index)))
        for place in _slices(len(index), _LEAST_SIDE // 2):
            part = _between(self.kernel, points[place], points[: place.stop])
            block[place, : place.stop] = part
            block[: place.start, place] = part[:, : place.start].T
        return block

    def take(self, index: Indices) -> Self:
        """The Gram matrix of these rows alone."""
        if self.whole is not None:
            return type(self)(self.kernel, None, self.among(index))
        return type(self)(self.kernel, self.points[index])

    def column(self, row: int) -> Array:
        if self.whole is not None:
            return self.whole[row]
        if self._slots[row] < 0:
            self._remember(np.array([row]))
        if self._slots[row] >= 0:
            return self._held[self._slots[row]]
        return self.kernel.between(self.points[row : row + 1], self.points)[0]

    def times(self, u: Array) -> Array:
        """K·u, from the columns where u is not zero."""
        used = np.flatnonzero(u)
        if self.whole is not None:
            return _combination(self.whole, used, u[used])
        self._remember(used)
        slots = self._slots[used]
        held, others = used[slots >= 0], used[slots < 0]
        total = _combination(self._held[: self._used], self._slots[held], u[held])
        if len(others):
            total += kernel_sums(self.kernel, self.points, self.points[others], u[others])
        return total

    def sizes(self, u: Array) -> Array:
        """A bound on |K|·|u|, which the rounding of `times` goes with."""
        lengths = np.sqrt(np.abs(self.diagonal))
        return lengths * float(lengths @ np.abs(u))

    @cached_property
    def _held(self) -> Array:
        budget = min(BUDGET, 8 * self.n**2)
        while not fits_in_memory(4 * budget):
            budget //= 2
        return np.empty((budget // (8 * self.n), self.n))  # pages cost nothing until written

    def _remember(self, columns: Indices) -> None:
        new = columns[self._slots[columns] < 0][: len(self._held) - self._used]
        if not len(new):
            return
        target = self._held[self._used : self._used + len(new)]
        for rows, place, block in _blocks(self.kernel, self.points[new], self.points):
            target[rows, place] = block
        self._slots[new] = np.arange(self._used, self._used + len(new))
        self._used += len(new)


def kernel_sums(kernel: Kernel, points: Matrix, centres: Matrix, weights: Array) -> Array:
    """Σₜ weightₜ·K(centreₜ, x) for each of the prepared `points`."""
    total = np.zeros(points.shape[0])
    for rows, place, block in _blocks(kernel, centres, points):
        total[place] += weights[rows] @ block
    return total


def _blocks(kernel: Kernel, A: Matrix, B: Matrix) -> Iterator[tuple[slice, slice, Array]]:
    """K between A and B, in tiles."""
    dense = isinstance(A, np.ndarray)
    height = min(A.shape[0], _LEAST_SIDE if not dense or A.shape[1] > 64 else 64)
    width = _BLOCK_CELLS // max(height, 1) * (1 if dense else 32)
    strips = [(place, B[place]) for place in _slices(B.shape[0], width)]
    for rows in _slices(A.shape[0], max(height, 1)):
        few = A[rows]
        for place, strip in strips:
            yield rows, place, _between(kernel, few, strip)


def _between(kernel: Kernel, A: Matrix, B: Matrix) -> Array:
    """`kernel.between`; by the compiled exp where some large problem has already loaded it."""
    compiled = getattr(sys.modules.get("qpsvm.data.compiled_exp"), "exp_in_place", None)
    if compiled is None or type(kernel) is not RBF:
        return kernel.between(A, B)
    values = np.ascontiguousarray(kernel.exponents(A, B))
    compiled(values.ravel())
    return values


def _combination(matrix: Array, rows: Indices, weights: Array) -> Array:
    """Σ weights·matrix[rows], reading the other rows only if that is quicker."""
    if 3 * len(rows) >= len(matrix):
        everywhere = np.zeros(len(matrix))
        everywhere[rows] = weights
        return everywhere @ matrix
    total = np.zeros(matrix.shape[1])
    for place in _slices(len(rows), max(4, _BLOCK_CELLS // matrix.shape[1])):
        total += weights[place] @ matrix[rows[place]]
    return total


def _slices(count: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
