"""The soft margin and its dual: points may lie inside the margin, at a price C."""

import math
from dataclasses import dataclass
from typing import ClassVar

from formulations.base import Declaration, Examples
from formulations.common_form import CommonForm
from formulations.errors import require_positive
from formulations.formulation import Formulation
from formulations.hard_margin import HardMargin, HardMarginDual, MarginFormulation
from formulations.model import Model
from formulations.numbers import number
from formulations.parts import balance, dual, primal, weighted_sum


@dataclass(frozen=True, repr=False)
class _Soft(MarginFormulation):
    C: float = 1.0

    def __post_init__(self) -> None:
        why = "C = 0 ignores the data, and below it mistakes are rewarded"
        require_positive("C", self.C, why, infinite=True)
        object.__setattr__(self, "C", number(self.C))

    def common_form(self, data: Examples) -> CommonForm:
        return CommonForm(self.C, self.offset, unit=self.unit, kernel=self.kernel)


@dataclass(frozen=True, repr=False)
class SoftMargin(_Soft):
    """min ½‖θ‖² + CΣξ  subject to  yₜ(θ·xₜ + θ₀) ≥ 1 − ξₜ, ξ ≥ 0.  C = ∞ is the hard margin."""

    name: ClassVar[str] = "soft"

    def write(self, m: Model) -> Declaration:
        import cvxpy as cp

        if math.isinf(self.C):
            return HardMargin(half=self.half).write(m)
        slack = cp.Variable(m.n, name="slack")
        cost = self.unit / 2 * cp.sum_squares(m.theta) + self.C * m.weights @ slack
        constraints = {"margin": m.margins >= 1 - slack, "slack": slack >= 0}
        return primal(cp.Minimize(cost), constraints, m, self.unit)

    def dual(self) -> Formulation:
        return SoftMarginDual(**self.get_params())


@dataclass(frozen=True, repr=False)
class SoftMarginDual(_Soft):
    """max Σα − ½‖Σαₜyₜxₜ‖²  subject to  0 ≤ α ≤ C, Σαₜyₜ = 0."""

    name: ClassVar[str] = "soft-dual"
    is_dual: ClassVar[bool] = True

    def write(self, m: Model) -> Declaration:
        import cvxpy as cp

        if math.isinf(self.C):
            return HardMarginDual(half=self.half).write(m)
        alpha = cp.Variable(m.n, name="alpha")
        v = weighted_sum(m, alpha)
        objective = cp.Maximize(cp.sum(alpha) - cp.sum_squares(v) / (2 * self.unit))
        bounds = {"lower": alpha >= 0, "upper": alpha <= self.C * m.weights}
        return dual(objective, bounds | balance(m, alpha), alpha, self.unit)

    def dual(self) -> Formulation:
        return SoftMargin(**self.get_params())
