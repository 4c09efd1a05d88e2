"""Every member whose penalty has a closed form, as one program in rationals.

The primal unknowns z are θ, then θ₀ and ρ where there are any. The dual unknowns x are α, then for
each entry of z the slope w of its corner: that of l1·|θⱼ|, or of the wall at ρ = 0. With aₜ such
that the shortfall of row t is bₜ − aₜ·z, the optimum has

    Σαₜaₜ = g + h∘z + w,

and each x is at the bound that its *pull* presses it to: bₜ − aₜ·z − rₜαₜ for αₜ, and zⱼ for wⱼ.
With a Gram matrix z has no θ, and α's pull has −yₜΣαₛyₛK(xₛ, xₜ) in its place.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from flint import fmpq

from formulations.base import Array, Examples, Indices, Mask
from qpsvm.certify.exact.rationals import ONE, ZERO, Binary, Rationals, floats, product, zeros
from qpsvm.certify.exact.rows import exact_rows
from qpsvm.core.problem import EPSILON

if TYPE_CHECKING:
    from qpsvm.certify.family import FamilyProblem

_TRUSTED = 1e3  # a pull in float64 is used if it is this many times its rounding


class Program:
    """`low` and `high` bound x, and hold None where it has no bound."""

    def __init__(self, problem: FamilyProblem, data: Examples, reading: Binary) -> None:
        form, read = problem.form, reading.one
        self.problem, self.reading, self.weights = problem, reading, data.weights
        self.rows = rows = exact_rows(problem.rows, data, reading)
        self.n, self.y, self.signs = data.n, data.y, data.y.astype(int).astype(object)
        self.has_level = form.nu is not None
        self.m = rows.width + form.offset + self.has_level
        self.target = ZERO if self.has_level else ONE

        self.unit = read(form.unit)
        total = reading.combine(data.weights, np.ones((self.n, 1)))[0] if form.mean_over else ONE
        self.C = ONE if problem.hard else read(form.price) / (self.unit * total)
        self.shares = [
            None if math.isinf(end) or (end and problem.hard) else read(end) * self.C
            for end in (form.loss.lo, form.loss.hi)
        ]
        self.l2 = read(form.penalty.l2)
        self.softness = read(form.loss.q) / self.C
        self.h, self.g, corners = zeros(self.m), zeros(self.m), zeros(self.m)
        self.h[: rows.width] = self.l2 / rows.metric
        corners[: rows.width] = read(form.penalty.l1)
        self.low, self.high = (
            np.concatenate([self._for_each_row(share), sign * corners])
            for share, sign in zip(self.shares, (-1, 1), strict=True)
        )
        if form.nu is not None:
            self.g[-1], self.low[-1] = -read(form.nu) * self.C * total, None

    def ridge(self, index: Indices) -> Rationals:
        return self.softness / self.reading.many(
            np.where(self.weights[index], self.weights[index], 1)
        )

    def matrix(self, index: Indices) -> Rationals:
        """The aₜ of these rows."""
        matrix = np.full((len(index), self.m), -ONE, dtype=object)
        matrix[:, : self.rows.width] = self.rows.take(index)
        flipped = self.y[index] < 0
        matrix[flipped, : self.rows.width] *= -1
        if self.problem.offset:
            matrix[~flipped, self.rows.width] = ONE
        return matrix

    def combine(self, chosen: Mask, weights: Array) -> Rationals:
        """Σ wₜaₜ over the chosen rows."""
        index = np.flatnonzero(chosen)
        if not len(index):
            return zeros(self.m)
        weights, y = weights[index], self.y[index]
        flat = np.column_stack([y, -np.ones(len(y))])[:, [self.problem.offset, self.has_level]]
        return np.append(self.rows.combine(index, weights * y), self.reading.combine(weights, flat))

    def gram(self, index: Indices, others: Indices) -> Rationals:
        assert self.rows.gram is not None
        signs = np.outer(self.signs[index], self.signs[others])
        return self.rows.gram[np.ix_(index, others)] * signs

    def exact_shortfalls(self, index: Indices, z: Rationals, x: Rationals | None) -> Rationals:
        """Of these rows. Without x, it is how they change for each step along z."""
        used = np.flatnonzero(z)
        shortfalls = -product(self.matrix(index)[:, used], z[used])
        if x is None:
            return shortfalls
        if self.rows.gram is not None:
            support = np.flatnonzero(x[: self.n])
            shortfalls -= product(self.gram(index, support), x[support])
        return shortfalls + self.target

    def exact_pulls(self, index: Indices, z: Rationals, x: Rationals | None) -> Rationals:
        shortfalls = self.exact_shortfalls(index, z, x)
        return (
            shortfalls - self.ridge(index) * x[index]
            if self.softness and x is not None
            else shortfalls
        )

    def pulls(self, z: Rationals, x: Rationals | None, wanted: Mask) -> Array:
        """The `wanted` ones, rounded but with their true signs; the others are zero."""
        width, of_rows = self.rows.width, wanted[: self.n]
        theta0 = z[width] if self.problem.offset else ZERO
        constant = (z[-1] if self.has_level else ZERO) + (ZERO if x is None else self.target)
        # Each class's constant is exact, so that scores far smaller than it still count.
        pulls = floats(np.array([constant + theta0, constant - theta0]))[(self.y > 0).astype(int)]
        scores, errors = self.rows.estimate(floats(z[:width] * self.rows.roots))
        if x is not None and self.softness:
            given = np.flatnonzero(of_rows)
            springs = floats(self.ridge(given) * x[given])
            errors[given] += 4 * EPSILON * np.abs(springs)
            scores[given] += self.y[given] * springs
        errors += 4 * EPSILON * np.abs(pulls)
        pulls -= self.y * scores
        unsure = ~(np.abs(pulls) >= _TRUSTED * errors) | (
            x is not None and self.rows.gram is not None
        )
        index = np.flatnonzero(unsure & of_rows)
        pulls[index] = floats(self.exact_pulls(index, z, x))
        return np.where(wanted, np.append(pulls, floats(z)), 0.0)

    def _for_each_row(self, share: fmpq | None) -> Rationals:
        distinct, places = np.unique(self.weights, return_inverse=True)
        ends = [share and share * self.reading.one(each) if each else ZERO for each in distinct]
        return np.array(ends, dtype=object)[places]
