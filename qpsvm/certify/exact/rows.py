"""The rows φ(xₜ) in rationals: written out, or as a Gram matrix."""

from functools import cached_property
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq

from formulations.base import Array, Examples, Indices
from formulations.gram import is_definite
from formulations.kernels import RBF, Polynomial
from qpsvm.certify.exact.rationals import (
    ONE,
    Binary,
    Rationals,
    as_flint,
    product,
    rationals,
    zeros,
)
from qpsvm.core.problem import EPSILON
from qpsvm.data.rows import Rows
from qpsvm.kernels.rows import FeatureRows, KernelRows

MOST_GRAM_ROWS = 600
CANCELS = "the exact optimum's scores would cancel to nothing in float64"
_MOST_CHARPOLY_ROWS = 60
_ROOT_BITS = 256


class TooLargeError(Exception):
    """The exact answer would take too long, or does not exist; the message says which."""


class ExactRows:
    """Plain rows. θ is `metric` times Σuₜxₜ, column by column."""

    gram: Rationals | None = None

    def __init__(self, data: Examples, reading: Binary) -> None:
        self.X, self.reading, self.width = data.X, reading, data.d
        self._near, self._steps = Rows(data.X), data.d + 8
        self._known: dict[int, Rationals] = {}

    @cached_property
    def metric(self) -> Rationals:
        return np.full(self.width, ONE, dtype=object)

    @cached_property
    def roots(self) -> Rationals:
        """What takes θ to the coordinates of the float64 problem: 1/√metric, all but exactly."""
        unit = 1 << _ROOT_BITS
        return rationals(
            fmpq((each.p * each.q * unit**2).isqrt(), each.p * unit) if each != 1 else ONE
            for each in self.metric
        )

    def take(self, index: Indices) -> Rationals:
        if new := [row for row in index.tolist() if row not in self._known]:
            self._known.update(zip(new, self._read(np.array(new)), strict=True))
        taken = np.empty((len(index), self.width), dtype=object)
        for place, row in enumerate(index.tolist()):
            taken[place] = self._known[row]
        return taken

    def combine(self, index: Indices, weights: Array) -> Rationals:
        """Σ wₜxₜ over these rows."""
        return self.reading.combine(weights, self.X[index])

    def estimate(self, theta: Array) -> tuple[Array, Array]:
        """The scores of θ·`roots` once rounded, and how far they can be from the true ones."""
        n = self._near.n
        if not theta.any():
            return np.zeros(n), np.zeros(n)
        sizes = self._near.magnitudes(theta, np.zeros(n))[0]
        return self._near.scores(theta), self._steps * EPSILON * sizes + 1e-190

    def _read(self, index: Indices) -> Rationals:
        return self.reading.many(Rows(self.X[index]).dense())


class ExactMonomials(ExactRows):
    """A polynomial's features without their square roots, which go into the metric."""

    def __init__(self, rows: FeatureRows, data: Examples, reading: Binary) -> None:
        super().__init__(data, reading)
        self._features, self.width = rows.features, rows.d
        self._near, self._steps = rows.uncentred, rows.d + 10 * rows.features.degree + 8

    @cached_property
    def metric(self) -> Rationals:
        features, read = self._features, self.reading.one
        base = [read(features.coef0)] * bool(features.coef0) + [
            read(features.gamma)
        ] * self.X.shape[1]
        return features.monomials(rationals(base)[None], _multinomial)[0]

    def about_first(self, index: Indices) -> Rationals:
        """For each of these rows, K(row, x) on the monomials of [1, x − the first of them]."""
        points, read = super()._read(index), self.reading.one
        slopes = points * read(self._features.gamma)
        at_first = product(slopes, points[0]) + read(self._features.coef0)
        return self._features.monomials(np.column_stack([at_first, slopes]), _multinomial)

    def combine(self, index: Indices, weights: Array) -> Rationals:
        return product(self.reading.many(weights), self.take(index))

    def _read(self, index: Indices) -> Rationals:
        constant = np.full((len(index), int(bool(self._features.coef0))), ONE, dtype=object)
        return self._features.monomials(np.hstack([constant, super()._read(index)]))


class ExactGram(ExactRows):
    """Rows with no columns, but with inner products."""

    def __init__(self, rows: KernelRows, data: Examples, reading: Binary) -> None:
        if data.n > MOST_GRAM_ROWS:
            raise TooLargeError(f"an exact Gram matrix takes at most {MOST_GRAM_ROWS} rows")
        super().__init__(data, reading)
        self.width, kernel = 0, rows.kernel
        if type(kernel) in (RBF, Polynomial):
            points = super()._read(np.arange(data.n))
            gram = _from_products(kernel, product(points, points.T), reading)
        else:
            gram = reading.many(kernel.gram(data))
        if not kernel.definite and not _is_semidefinite(gram, rows):
            raise TooLargeError("the Gram matrix is semidefinite only up to rounding")
        self.gram = gram

    def combine(self, index: Indices, weights: Array) -> Rationals:
        return zeros(0)

    def _read(self, index: Indices) -> Rationals:
        return zeros(len(index), 0)


def exact_rows(rows: Rows, data: Examples, reading: Binary) -> ExactRows:
    if isinstance(rows, FeatureRows):
        return ExactMonomials(rows, data, reading)
    return (
        ExactGram(rows, data, reading) if isinstance(rows, KernelRows) else ExactRows(data, reading)
    )


def rbf_bits(n: int) -> int:
    """How many bits of an RBF kernel's values are right. A ridge below them keeps it definite."""
    return 640 if n <= 30 else 240


def _multinomial(power: int, repeats: Any) -> Rationals:
    return fmpq(power) / repeats.astype(object)


def _from_products(kernel: Any, products: Rationals, reading: Binary) -> Rationals:
    gamma = reading.one(kernel.gamma)
    if isinstance(kernel, Polynomial):
        return (products * gamma + reading.one(kernel.coef0)) ** kernel.degree
    squares, bits = products.diagonal(), rbf_bits(len(products)) + 16
    unit = 2**bits

    def value(exponent: fmpq) -> fmpq:
        if not exponent:  # equal rows stay equal, so that what cancels in K cancels here
            return ONE + fmpq(2**15, unit)
        return fmpq(
            (arb(exponent if exponent > -bits else -bits).exp() * unit).mid().floor().unique_fmpz(),
            unit,
        )

    upper, gram = np.triu_indices(len(products)), zeros(*products.shape)
    exponents = (2 * products[upper] - squares[upper[0]] - squares[upper[1]]) * gamma
    with ctx.workprec(2 * bits):
        gram[upper] = gram.T[upper] = rationals(map(value, exponents))
    return gram


def _is_semidefinite(gram: Rationals, rows: KernelRows) -> bool:
    """Exactly so, on the α that the problem allows."""
    n = len(gram)
    if (gram != gram.T).any() or rows.tested is None or rows.tested.discarded is not None:
        return False
    if is_definite(rows.matrix.dense(), -4 * n * n * EPSILON):
        return True
    if rows.offset:
        gram = gram - gram[:1] - gram[:, :1] + gram[0, 0]
    matrix = as_flint(gram)
    if n > _MOST_CHARPOLY_ROWS:  # it is semidefinite if a basis of its rows is
        echelon, rank = matrix.rref()
        if rank > _MOST_CHARPOLY_ROWS:
            return False
        basis = [next(j for j in range(n) if echelon[i, j]) for i in range(rank)]
        matrix = as_flint(gram[np.ix_(basis, basis)])
    return all(each >= 0 for each in (-matrix).charpoly().coeffs())
