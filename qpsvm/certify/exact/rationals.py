"""Arrays of rationals, and the two ways to read a float as one."""

import decimal
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import NDArray

from formulations.base import Array, Matrix, as_dense
from formulations.numbers import Quotient

type Rationals = NDArray[Any]  # of `fmpq`

ZERO, ONE = fmpq(0), fmpq(1)
# A sum of 2¹⁶ products of two 18-bit integers is exact in float64, so BLAS can do it.
_BITS, _TERMS = 18, 1 << 16
_TINY = 1e-300


@dataclass(frozen=True)
class Binary:
    """Reads a float as the number that it holds."""

    def one(self, value: float) -> fmpq:
        exact = value.fraction if isinstance(value, Quotient) else self._exact(float(value))
        return fmpq(*exact.as_integer_ratio())

    def many(self, values: Any) -> Rationals:
        distinct, places = np.unique(np.asarray(values, dtype=float), return_inverse=True)
        ratios = (fmpq(*self._exact(each).as_integer_ratio()) for each in distinct.tolist())
        return rationals(ratios)[places.reshape(np.shape(values))]

    def combine(self, weights: Array, X: Matrix) -> Rationals:
        """Σ wₜxₜ."""
        total = zeros(X.shape[1])
        for start in range(0, len(weights), _TERMS):
            block = X[start : start + _TERMS].astype(float)
            parts, exponents = zip(*_slices(weights[start : start + _TERMS].copy()), strict=True)
            values = block if isinstance(block, np.ndarray) else block.data
            for part, exponent in _slices(values):
                piece = (
                    part
                    if values is block
                    else type(X)((part, block.indices, block.indptr), block.shape)
                )
                for sums, more in zip(np.array(parts) @ piece, exponents, strict=True):
                    used = np.flatnonzero(sums)
                    total[used] += sums[used].astype(np.int64).astype(object) * fmpq(2) ** (
                        exponent + more
                    )
        return total

    def _exact(self, value: float) -> Any:
        return value


@dataclass(frozen=True)
class AsPrinted(Binary):
    """Reads a float as the decimal that it prints as, or as the fraction that it was given as."""

    fractions: Mapping[float, Fraction] = field(default_factory=dict)

    def combine(self, weights: Array, X: Matrix) -> Rationals:
        dense = as_dense(X)
        if self.fractions:
            return product(self.many(weights), self.many(dense))
        left, right = (
            rationals(map(self._exact, each.ravel().tolist())) for each in (weights, dense)
        )
        with decimal.localcontext(prec=decimal.MAX_PREC):
            sums = left @ right.reshape(dense.shape)
        return rationals(fmpq(*each.as_integer_ratio()) for each in sums)

    def _exact(self, value: float) -> Any:
        return self.fractions.get(value) or decimal.Decimal(repr(value))


def rationals(values: Iterable[Any]) -> Rationals:
    return np.fromiter(values, dtype=object)


def zeros(*shape: int) -> Rationals:
    return np.full(shape, ZERO, dtype=object)


def floats(values: Rationals) -> Array:
    """Rounded, except that no sign is lost to underflow."""
    rounded = np.fromiter(map(float, values), float, len(values))
    for place in np.flatnonzero(np.abs(rounded) < _TINY):
        if values[place]:
            rounded[place] = _TINY if values[place] > 0 else -_TINY
    return rounded


def as_flint(values: Rationals) -> fmpq_mat:
    return fmpq_mat(values.shape[0], values.shape[1], values.ravel().tolist())


def from_flint(matrix: fmpq_mat) -> Rationals:
    return rationals(matrix.entries()).reshape(matrix.nrows(), matrix.ncols())


def product(left: Rationals, right: Rationals) -> Any:
    """left @ right. FLINT clears the denominators once, where NumPy would at every sum."""
    A = left[None] if left.ndim == 1 else left
    B = right[:, None] if right.ndim == 1 else right
    found = from_flint(as_flint(A) * as_flint(B))
    return found.reshape(left.shape[:-1] + right.shape[1:])[()]


def _slices(values: Array) -> Iterator[tuple[Array, int]]:
    """Whole numbers and powers of two that add up to `values`, which are used up."""
    while True:
        exponent = int(np.frexp(max(values.max(initial=0.0), -values.min(initial=0.0)))[1]) - _BITS
        part = np.rint(np.ldexp(values, -exponent))
        yield part, exponent
        values -= np.ldexp(part, exponent)
        if not values.any():
            return
