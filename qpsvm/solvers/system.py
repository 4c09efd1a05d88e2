"""The linear system behind every exact step: the interior point's, Newton's and the polish's.

With u = yα and a stiffness σₜ > 0 for each row, it is

    DΔθ − XᵀΔu = a,    ΣΔu = b,    XΔθ + Δθ₀ + Δu/σ = r.

where the diagonal D is the penalty's curvature. Eliminating Δu leaves a matrix of size d + 1, and
eliminating Δθ one of size n. Either takes one Cholesky factorization.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from formulations.base import Array, Indices
from qpsvm.core.problem import EPSILON
from qpsvm.data.rows import Rows
from qpsvm.threads import threads_to_factor

# Up to here the column form is used even on few rows: it is blind to the columns' units.
_FEW_COLUMNS = 48


class Cholesky:
    """A factor of a positive definite matrix, its diagonal raised if rounding made it singular.

    It takes the matrix's place in memory.
    """

    def __init__(self, matrix: Array, ridge: float = 0.0) -> None:
        """`ridge` is a share of the diagonal to add from the start."""
        self._diagonal, matrix = matrix.diagonal().copy(), np.ascontiguousarray(matrix)
        while ridge <= 1:
            if ridge:
                np.fill_diagonal(matrix, self._diagonal * (1 + ridge))
            with threads_to_factor(len(matrix)):
                self.triangle, failed = dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
            if not failed:
                return
            matrix[:] = np.tril(matrix) + np.tril(matrix, -1).T  # that half is untouched
            ridge = max(16 * ridge, 64 * EPSILON)
        raise np.linalg.LinAlgError("the matrix is not finite")

    @property
    def cancellation(self) -> float:
        """The least share of a diagonal entry left in its pivot. Near ε, the pivot is noise."""
        return float((self.triangle.diagonal() ** 2 / self._diagonal).min())

    @property
    def lower(self) -> Array:
        return np.tril(self.triangle)

    def solve(self, right: Array) -> Array:
        return dpotrs(self.triangle, right, lower=True)[0]


class ColumnSystem:
    """The form of size d + 1."""

    def __init__(
        self, rows: Rows, stiffness: Array, offset: bool, curvature: Array | float
    ) -> None:
        self._rows, self._stiffness, self._offset = rows, stiffness, offset
        self.factor = factor_moments(rows.moments(stiffness), offset, curvature)

    def solve(self, a: Array, b: float, r: Array) -> tuple[Array, float, Array]:
        """Δθ, Δθ₀ and Δu."""
        pull = self._stiffness * r
        theta, theta0 = solve_moments(
            self.factor, a + self._rows.combine(pull), pull.sum() - b if self._offset else None
        )
        change = self._rows.scores(theta)
        change += theta0
        change *= self._stiffness
        pull -= change
        return theta, theta0, pull


class RowSystem:
    """The form of size n."""

    def __init__(
        self, rows: Rows, stiffness: Array, offset: bool, curvature: Array | float
    ) -> None:
        self._units = curvature**-0.5
        if isinstance(curvature, np.ndarray):  # in these units of θ, the curvature is 1
            rows = Rows(
                (rows.X * self._units).tocsr() if rows.sparse else rows.dense() * self._units
            )
        self._rows, self._offset = rows, offset
        # ΣΔu is known, so adding a constant to the Gram matrix changes nothing, and it keeps the
        # matrix regular when the rows are independent only with their offset.
        self._constant = rows.typical_square if offset else 0.0
        matrix = rows.gram + self._constant
        matrix.ravel()[:: rows.n + 1] += 1 / stiffness
        self.factor = Cholesky(matrix)
        if offset:
            self._response = self.factor.solve(np.ones(rows.n))

    def solve(self, a: Array, b: float, r: Array) -> tuple[Array, float, Array]:
        """Δθ, Δθ₀ and Δu."""
        a = a * self._units
        change = self.factor.solve(r - self._rows.scores(a) + self._constant * b)
        theta0 = 0.0
        if self._offset:
            theta0 = float((change.sum() - b) / self._response.sum())
            change -= theta0 * self._response
        return (a + self._rows.combine(change)) * self._units, theta0, change


def linear_system(
    rows: Rows, stiffness: Array, offset: bool, curvature: Array | float = 1.0
) -> ColumnSystem | RowSystem:
    """Factor the smaller form. A curvature that is one number is 1, or 0 on tall rows."""
    form = ColumnSystem if rows.d <= max(rows.n, _FEW_COLUMNS) else RowSystem
    return form(rows, stiffness, offset, curvature)


def factor_for_cancelling(rows: Rows, weights: Array, index: Indices, offset: bool) -> Cholesky:
    """Its solve against [v, Σαy] gives the (θ, θ₀) whose margins, times `weights`, sum to those."""
    size = rows.d + offset
    moments = rows.moments(weights[index], index)[:size, :size].copy()
    np.fill_diagonal(moments, np.where(moments.diagonal() > 0, moments.diagonal(), 1.0))
    return Cholesky(moments)


def factor_moments(moments: Array, offset: bool, l2: Array | float = 1.0) -> Cholesky:
    """Factor `Rows.moments` plus the curvature of l2·½‖θ‖²."""
    size = len(moments)
    moments.ravel()[: -1 : size + 1] += l2
    return Cholesky(moments if offset else moments[:-1, :-1])


def solve_moments(factor: Cholesky, right: Array, right0: float | None) -> tuple[Array, float]:
    """Δθ and Δθ₀ from a factor of `factor_moments`; `right0` is None without an offset."""
    if right0 is None:
        return factor.solve(right), 0.0
    step = factor.solve(np.concatenate((right, (right0,))))
    return step[:-1], float(step[-1])
