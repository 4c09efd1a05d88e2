"""What a formulation is written with."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from formulations.base import Array, Examples, Matrix, OrNone

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True, eq=False)
class Model(Examples):
    """What a formulation is written with: the `m` of `Custom.build` and of `subject_to`.

    Attributes:
        X: The rows that have any weight, with `y` (±1), `weights`, `n` and `d`.
        extra: What was given as `extra=`, by name. It follows the rows through every split.
        theta: θ, as a cvxpy expression.
        theta0: θ₀, which is the constant 0 with `offset=False`.
        margins: yₜ(θ·xₜ + θ₀). Prefer it to writing the product out, since it is centred and
            scaled for the solver.
    """

    offset: bool
    whole: Examples  # the rows that these stand for: the same, unless some are merged
    scales: Array | OrNone = None  # of the columns
    centre: Array | None = None
    centred: Matrix | None = None  # X − centre

    @classmethod
    def on(cls, data: Examples, offset: bool, **conditioning: Any) -> Self:
        return cls(data.X, data.y, data.weights, offset, data, extra=data.extra, **conditioning)

    @cached_property
    def total_weight(self) -> float:
        """What a mean over the rows divides by."""
        return float(self.whole.weights.sum())

    @cached_property
    def theta(self) -> cp.Expression:
        import cvxpy as cp

        if self.scales is None:
            return self.theta_variable
        return cp.multiply(1 / self.scales, self.theta_variable)

    @cached_property
    def theta0(self) -> cp.Expression:
        at_centre = self.offset_variable
        return at_centre if self.centre is None else at_centre - self.centre @ self.theta

    @cached_property
    def margins(self) -> cp.Expression:
        from scipy import sparse

        # Through cp.multiply(y, X @ θ), cvxpy turns a bound of 0·∞ into 0, and hands HiGHS and PIQP
        # a wrong problem. So the labels go into the matrix.
        rows = self.X if self.centred is None else self.centred
        signed = sparse.csr_array(rows, dtype=float, copy=True)
        signed.data *= np.repeat(self.y, np.diff(signed.indptr))
        if self.scales is not None:
            signed.data /= self.scales[signed.indices]
        return signed @ self.theta_variable + self.y * self.offset_variable

    @cached_property
    def theta_variable(self) -> cp.Variable:
        """θ times the columns' scales."""
        import cvxpy as cp

        return cp.Variable(self.d, name="theta")

    @cached_property
    def offset_variable(self) -> cp.Expression:
        """The score at the centre."""
        import cvxpy as cp

        return cp.Variable(name="theta0") if self.offset else cp.Constant(0.0)
