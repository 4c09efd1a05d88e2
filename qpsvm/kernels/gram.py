"""A Gram matrix that is computed a block at a time, and remembered as far as a budget allows."""

import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from types import ModuleType
from typing import Self

import numpy as np

from formulations.base import Array, Indices, Matrix
from formulations.kernels import RBF, Kernel
from qpsvm import jit
from qpsvm.limits import fits_in_memory
from qpsvm.threads import shared_out

BUDGET = 2 << 30  # bytes of remembered columns; each part of a problem gets half of its whole's
_BLOCK_CELLS = 1 << 16  # a block stays in the second-level cache
_LEAST_SIDE = 256  # of a block of long rows, so that the product runs at full speed

type Strips = list[tuple[slice, Matrix]]  # prepared rows, a few at a time, with their places


class Gram:
    """K on `points`, which `kernel` has prepared; or a matrix that is already `whole`."""

    def __init__(self, kernel: Kernel, points: Matrix, whole: Array | None = None) -> None:
        self.kernel, self.points, self.whole = kernel, points, whole
        self.n: int = (points if whole is None else whole).shape[0]
        self._slots = np.full(self.n, -1)
        self._used = self._clock = 0
        self._budget = BUDGET // (4 if _is_cheap(kernel, points) else 1)
        self._parent: tuple[Gram, Indices] | None = None

    @cached_property
    def diagonal(self) -> Array:
        if self.whole is not None:
            return self.whole.diagonal().copy()
        if isinstance(self.kernel, RBF):
            return np.ones(self.n)
        blocks = (self.points[place] for place in _slices(self.n, 64))
        return np.concatenate([self.kernel.block(each, each).diagonal() for each in blocks])

    @property
    def fits_budget(self) -> bool:
        """Whether the whole matrix may be held."""
        return 8 * self.n**2 <= self._budget and fits_in_memory(32 * self.n**2)

    def dense(self) -> Array:
        """The whole matrix, which is kept from then on."""
        if self.whole is None:
            self.whole = self.among(np.arange(self.n))
            self.__dict__.pop("_held", None)
        return self.whole

    def among(self, index: Indices) -> Array:
        """The square block on these rows, as a new array."""
        block = np.empty((len(index), len(index)))
        missing = self._copy_known(index, index, block, np.arange(len(index)))
        if 2 * len(missing) <= len(index):
            if len(missing):
                self._compute(index[missing], _strips(self.points[index]), block, missing)
            return block
        is_all = np.array_equal(index, np.arange(self.n))
        points = self.points if is_all else self.points[index]
        strips = _strips(points, _tile_side(points))

        def fill(last: int) -> None:
            rows = strips[last][0]
            few = points[rows]
            for place, strip in strips[: last + 1]:
                block[rows, place] = tile = _block(self.kernel, few, strip)
                if place != rows:
                    block[place, rows] = tile.T

        shared_out(
            fill, reversed(range(len(strips))), _cost(self.kernel, points, len(index) ** 2 / 2)
        )
        return block

    def block(self, rows: Indices, columns: Indices) -> Array:
        """The values between these rows and those, as a new array."""
        block = np.empty((len(rows), len(columns)))
        missing = self._copy_known(rows, columns, block, np.arange(len(rows)))
        if len(missing):
            self._compute(rows[missing], _strips(self.points[columns]), block, missing)
        return block

    def take(self, index: Indices) -> Self:
        """The Gram matrix of these rows alone."""
        if self.whole is not None:
            return type(self)(self.kernel, None, self.among(index))
        part = type(self)(self.kernel, self.points[index])
        part._parent, part._budget = (self, index), self._budget // 2
        return part

    def column(self, row: int) -> Array:
        if self.whole is not None:
            return self.whole[row]
        if self._slots[row] < 0:
            self._remember(np.array([row]))
        if self._slots[row] >= 0:
            return self._held[self._slots[row]]
        return _block(self.kernel, self.points[row : row + 1], self.points)[0]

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
            total += _sums(self.kernel, self._strips, self.points[others], u[others])
        return total

    @cached_property
    def _held(self) -> Array:
        budget = min(self._budget, 8 * self.n**2)
        while not fits_in_memory(4 * budget):
            budget //= 2
        return np.empty((budget // (8 * self.n), self.n))  # pages cost nothing until written

    @cached_property
    def _strips(self) -> Strips:
        return _strips(self.points)

    @cached_property
    def _last_use(self) -> Indices:
        return np.zeros(len(self._held), dtype=np.intp)

    def _remember(self, columns: Indices) -> None:
        """Hold as many of these columns as fit, in the slots that were longest out of use."""
        self._clock += 1
        slots = self._slots[columns]
        self._last_use[slots[slots >= 0]] = self._clock
        new = columns[slots < 0][: len(self._held) - np.count_nonzero(slots >= 0)]
        if not len(new):
            return
        vacated = np.argsort(self._last_use, kind="stable")[: len(new)]
        self._slots[np.isin(self._slots, vacated, kind="table")] = -1
        missing = np.arange(len(new))
        if self._parent is not None:
            parent, index = self._parent
            missing = parent._copy_known(index[new], index, self._held, vacated)
        self._compute(new[missing], self._strips, self._held, vacated[missing])
        self._slots[new], self._last_use[vacated] = vacated, self._clock
        self._used = max(self._used, int(vacated.max()) + 1)

    def _copy_known(
        self, rows: Indices, columns: Indices, target: Array, lines: Indices
    ) -> Indices:
        """Put in `target[lines]` what is quicker fetched than computed; says what is left."""
        if self.whole is not None:
            source, slots = self.whole, rows
        elif self._used and not _is_cheap(self.kernel, self.points):
            source, slots = self._held, self._slots[rows]
        elif self._parent is not None:
            parent, index = self._parent
            return parent._copy_known(index[rows], index[columns], target, lines)
        else:
            return np.arange(len(rows))
        if loops := _loops():
            # It takes no strided views.
            places, wanted = slots.copy(), columns.copy()
            shared_out(
                lambda few: loops.gather(source, places[few], wanted, target, lines[few]),
                _slices(len(rows), 1 + 4 * _BLOCK_CELLS // max(len(columns), 1)),
                len(rows) * len(columns),
            )
        else:
            for row in np.flatnonzero(slots >= 0):
                target[lines[row]] = source[slots[row]][columns]
        return np.flatnonzero(slots < 0)

    def _compute(self, rows: Indices, strips: Strips, target: Array, lines: Indices) -> None:
        def store(few: slice, place: slice, tile: Array) -> None:
            target[lines[few], place] = tile

        if len(rows):
            _each_tile(self.kernel, self.points[rows], strips, store)


class RidgedGram(Gram):
    """K plus a diagonal, which is what a smooth loss makes of the dual."""

    def __init__(self, plain: Gram, ridge: Array) -> None:
        super().__init__(plain.kernel, plain.points, plain.whole)
        self._plain, self._ridge, self._budget = plain, ridge, plain._budget
        if plain.whole is not None:
            self.whole = self.among(np.arange(self.n))

    @cached_property
    def diagonal(self) -> Array:
        return self._plain.diagonal + self._ridge

    def dense(self) -> Array:
        self._plain.dense()  # the check reads that one
        return super().dense()

    def among(self, index: Indices) -> Array:
        block = self._plain.among(index)
        block.ravel()[:: len(index) + 1] += self._ridge[index]
        return block

    def take(self, index: Indices) -> Self:
        return type(self)(self._plain.take(index), self._ridge[index])

    def times(self, u: Array) -> Array:
        return self._plain.times(u) + self._ridge * u


def kernel_sums(kernel: Kernel, points: Matrix, centres: Matrix, weights: Array) -> Array:
    """Σₜ weightₜ·K(centreₜ, x) for each of the prepared `points`, and each column of weights."""
    return _sums(kernel, _strips(points), centres, weights)


def _sums(kernel: Kernel, strips: Strips, centres: Matrix, weights: Array) -> Array:
    total = np.zeros((strips[-1][0].stop, *weights.shape[1:]))

    def add(few: slice, place: slice, tile: Array) -> None:
        total[place] += (weights[few].T @ tile).T

    _each_tile(kernel, centres, strips, add)
    return total


def _each_tile(
    kernel: Kernel, A: Matrix, strips: Strips, use: Callable[[slice, slice, Array], None]
) -> None:
    """K between A and the strips. One thread takes all of a strip, so sums keep their order."""
    height = 64 if isinstance(A, np.ndarray) and _is_cheap(kernel, A) else _LEAST_SIDE
    parts = [(rows, A[rows]) for rows in _slices(A.shape[0], height)]

    def down(strip: tuple[slice, Matrix]) -> None:
        for rows, few in parts:
            use(rows, strip[0], _block(kernel, few, strip[1]))

    shared_out(down, strips, _cost(kernel, A, A.shape[0] * strips[-1][0].stop))


def _strips(points: Matrix, most: int = 0) -> Strips:
    """Sparse ones are held by column, which says at once which rows share a column."""
    n, is_dense = points.shape[0], isinstance(points, np.ndarray)
    width = most or (1024 if is_dense else 4096)
    width = -(-n // (2 * -(-n // (2 * width)))) if n > _LEAST_SIDE // 2 else n  # an even number
    return [(at, points[at] if is_dense else points[at].tocsc()) for at in _slices(n, width)]


def _cost(kernel: Kernel, points: Matrix, entries: float) -> float:
    """In nanoseconds. A user's function is never called from another thread."""
    return kernel.definite * entries * (1.5 + points.size / max(points.shape[0], 1) / 20)


def _is_cheap(kernel: Kernel, points: Matrix) -> bool:
    """Whether an entry is computed as quickly as it is fetched from a scattered place."""
    if points is None or not kernel.definite:
        return False
    return bool(points.size <= points.shape[0] * (40 if isinstance(points, np.ndarray) else 15))


def _tile_side(points: Matrix) -> int:
    return _LEAST_SIDE * (1 if isinstance(points, np.ndarray) else 4)


def _loops() -> ModuleType | None:
    """The compiled loops, if they are loaded."""
    return sys.modules["qpsvm.kernels.gram_loops"] if "kernel" in jit.loaded else None


def _block(kernel: Kernel, A: Matrix, B: Matrix) -> Array:
    loops = _loops()
    if loops is None or type(kernel) is not RBF:
        return kernel.block(A, B)
    products = None
    if getattr(B, "format", "") == "csc":
        by_row, by_column = (
            (each.data, each.indices.astype(np.int32, copy=False), each.indptr.astype(np.int64))
            for each in (A, B)
        )
        products = loops.sparse_products(*by_row, *by_column, B.shape[0])
    return exp_in_place(kernel.exponents(A, B, products))


def exp_in_place(exponents: Array) -> Array:
    """Of a contiguous array."""
    if (loops := _loops()) is None:
        return np.exp(exponents, out=exponents)
    loops.exp_in_place(exponents.ravel(order="K"))
    return exponents


def _combination(matrix: Array, rows: Indices, weights: Array) -> Array:
    """Σ weights·matrix[rows], a few rows at a time, which keeps the rounding within `sum_depth`."""
    total, loops = np.zeros(matrix.shape[1]), _loops()
    if not loops and 3 * len(rows) >= len(matrix):  # reading the other rows too is quicker
        everywhere = np.zeros(len(matrix))
        everywhere[rows] = weights
        for place in _slices(len(matrix), _LEAST_SIDE):
            total += everywhere[place] @ matrix[place]
        return total
    step = _LEAST_SIDE // 4 if loops else min(max(32, _BLOCK_CELLS // matrix.shape[1]), _LEAST_SIDE)

    def combined(few: slice) -> Array:
        some, shares = rows[few], weights[few]
        return loops.combine_rows(matrix, some, shares) if loops else shares @ matrix[some]

    return sum(shared_out(combined, _slices(len(rows), step), len(rows) * len(total) / 2), total)


def sum_depth(terms: int) -> float:
    """The most roundings that one of this many terms meets in `Gram.times`."""
    return min(terms, _LEAST_SIDE + terms / 32) + 3


def _slices(count: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
