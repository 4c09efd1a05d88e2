"""What a row pays for falling short of the margin, by u = 1 − m.

Each loss is three numbers:  ℓ(u) = max over a in [lo, hi] of a·u − q·a²/2.  At an optimum a row of
cost c has α = c·a, so the three also give the dual: lo·c ≤ α ≤ hi·c, and a term −q·α²/(2c).
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Array, Constraints
from formulations.errors import InputError, require_positive
from formulations.numbers import number

if TYPE_CHECKING:
    import cvxpy as cp

__all__ = ["Loss", "hinge", "huber", "pinball", "squared", "squared_hinge"]


@dataclass(frozen=True, repr=False)
class Loss:
    """One of the losses below. Calling it on u gives ℓ(u)."""

    lo: float
    hi: float
    q: float
    name: str = field(compare=False)

    def __call__(self, u: Array) -> Array:
        if not self.q:
            return np.maximum(u, self.lo * u if self.lo else 0.0)
        a = np.clip(u / self.q, self.lo, self.hi)
        return a * (u - self.q / 2 * a)

    def bounds(self, costs: Array) -> tuple[Array, Array]:
        """The least and the greatest α of rows with these costs."""

        def times(end: float) -> Array:
            if math.isinf(end):
                return np.where(costs > 0, end, 0.0)
            return costs if end == 1 else end * costs if end else np.zeros(len(costs))

        return times(self.lo), times(self.hi)

    def slack(self, u: Array) -> Array:
        """The value of `write`'s slack, which is signed only where both sides pay."""
        return u if self.lo else np.maximum(u, 0.0)

    def ridge(self, costs: Array) -> Array:
        """q/c: the curvature that each row's α has in the dual."""
        return np.divide(self.q, costs, out=np.zeros(len(costs)), where=costs > 0)

    def write(self, margins: cp.Expression, costs: Array) -> tuple[cp.Expression, Constraints]:
        """Σ cₜ·ℓ(1 − mₜ) through a slack for each row. The multiplier of "margin" is α."""
        import cvxpy as cp

        slack = cp.Variable(len(costs), name="slack")
        margin = 1 - slack == margins if self.lo else margins >= 1 - slack
        if math.isinf(self.hi):
            return costs @ cp.square(slack) / (2 * self.q), {"margin": margin}
        if self.q:
            return costs @ cp.huber(slack, self.q) / (2 * self.q), {"margin": margin}
        if self.lo:
            return costs @ cp.maximum(slack, self.lo * slack), {"margin": margin}
        return costs @ slack, {"margin": margin, "slack": slack >= 0}

    def __repr__(self) -> str:
        return self.name


def hinge() -> Loss:
    """max(0, u)."""
    return Loss(0.0, 1.0, 0.0, "hinge()")


def squared_hinge() -> Loss:
    """max(0, u)²."""
    return Loss(0.0, math.inf, 0.5, "squared_hinge()")


def huber(width: float) -> Loss:
    """The hinge with its corner rounded: u²/(2·width) from 0 to `width`, then u − width/2."""
    require_positive("width", width, "a corner of no width is the hinge")
    return Loss(0.0, 1.0, number(width), f"huber({float(width):g})")


def pinball(tau: float) -> Loss:
    """max(u, −τu): a row beyond the margin pays too, at the rate τ."""
    if not isinstance(tau, Real) or not 0 <= float(tau) < math.inf:
        raise InputError(f"tau must be a finite number from 0 up, not {tau!r}")
    return Loss(-number(tau) or 0.0, 1.0, 0.0, f"pinball({float(tau):g})")


def squared() -> Loss:
    """u², on either side of the margin."""
    return Loss(-math.inf, math.inf, 0.5, "squared()")
