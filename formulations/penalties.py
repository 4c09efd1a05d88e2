"""The penalty R(θ), and its conjugate R*(v) = max over θ of v·θ − R(θ), which the dual needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Array, Constraints
from formulations.expressions import addends

if TYPE_CHECKING:
    import cvxpy as cp

type Written = tuple[cp.Expression, Constraints]


@dataclass(frozen=True)
class Penalty:
    """R(θ) = l1·‖θ‖₁ + l2·½‖θ‖², or else `general`, which has at least these two terms.

    `general` takes θ and gives the whole of R, with any constraints on θ by name.
    """

    l1: float = 0.0
    l2: float = 1.0
    general: Callable[[cp.Expression], Written] | None = None

    @classmethod
    def of(cls, write: Callable[[cp.Expression], cp.Expression], theta: cp.Variable) -> Penalty:
        """The convex function that `write` gives, in closed form if it is written as one."""
        import cvxpy as cp

        l1, l2, closed = 0.0, 0.0, True
        for factor, term in addends(write(theta)):
            on_theta = bool(term.args) and term.args[0] is theta
            if on_theta and isinstance(term, cp.norm1):
                l1 += factor
            elif on_theta and isinstance(term, cp.quad_over_lin) and term.args[1].is_constant():
                l2 += 2 * factor / float(term.args[1].value)
            elif factor:
                closed = False
        return cls(l1, l2, None if closed and l1 + l2 else lambda theta: (write(theta), {}))

    @property
    def is_plain(self) -> bool:
        """Whether it is ½‖θ‖², which alone sees the rows only through inner products."""
        return self.general is None and not self.l1 and self.l2 == 1

    def value(self, theta: Array) -> float:
        """The two terms in closed form."""
        return float(self.l1 * np.abs(theta).sum() + self.l2 * (theta @ theta) / 2)

    def write(self, theta: cp.Expression) -> Written:
        import cvxpy as cp

        if self.general is not None:
            return self.general(theta)
        terms = [self.l1 * cp.norm1(theta)] if self.l1 else []
        terms += [self.l2 / 2 * cp.sum_squares(theta)] if self.l2 else []
        return sum(terms[1:], terms[0]), {}

    def conjugate(self, v: cp.Expression) -> Written:
        """R*(v), with the constraints under which it is finite."""
        import cvxpy as cp

        if self.general is not None:
            # R* is the support function of R's epigraph, in the direction (v, −1).
            point, conjugate = cp.Variable(v.size + 1), cp.Variable(name="conjugate")
            value, rules = self.general(point[:-1])
            support = cp.suppfunc(point, [value <= point[-1], *rules.values()])
            return conjugate, {"conjugate": conjugate >= support(cp.hstack([v, -np.ones(1)]))}
        if not self.l2:
            return cp.Constant(0.0), {"ball": cp.abs(v) <= self.l1}
        return cp.sum_squares(cp.pos(cp.abs(v) - self.l1) if self.l1 else v) / (2 * self.l2), {}
