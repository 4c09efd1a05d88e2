"""The soft margin and its dual: points may enter the band, at a price C."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from formulations.base import Array, CommonForm, Declaration, Examples
from formulations.errors import require_positive
from formulations.hard_margin import DualFormulation, HardMargin, HardMarginDual, MarginFormulation
from formulations.parts import balance, classifier, dual, primal, weighted_sum


@dataclass(frozen=True, repr=False)
class _Soft(MarginFormulation):
    C: float = 1.0

    def __post_init__(self) -> None:
        why = "C = 0 ignores the data, and below it mistakes are rewarded"
        require_positive("C", self.C, why, infinite=True)
        object.__setattr__(self, "C", float(self.C))

    def common_form(self, weights: Array) -> CommonForm:
        if math.isinf(self.C):
            return HardMargin(offset=self.offset, half=self.half).common_form(weights)
        return CommonForm(self.C / self.unit * weights, self.offset, self.unit)

    def for_rows_divided_by(self, scale: float) -> Self:
        return replace(self, C=self.C * scale**2)


@dataclass(frozen=True, repr=False)
class SoftMargin(_Soft):
    """min ½‖θ‖² + CΣξ  subject to  yₜ(θ·xₜ + θ₀) ≥ 1 − ξₜ, ξ ≥ 0.  C = ∞ is the hard margin."""

    name: ClassVar[str] = "soft"

    def declare(self, data: Examples) -> Declaration:
        import cvxpy as cp

        if math.isinf(self.C):
            return HardMargin(offset=self.offset, half=self.half).declare(data)
        model = classifier(data, self.offset)
        slack = cp.Variable(data.n, name="slack")
        objective = cp.Minimize(
            self.unit / 2 * cp.sum_squares(model.theta) + self.C * data.weights @ slack
        )
        constraints = {"margin": model.margins >= 1 - slack, "slack": slack >= 0}
        return primal(objective, constraints, model, self.unit)


@dataclass(frozen=True, repr=False)
class SoftMarginDual(DualFormulation, _Soft):
    """max Σα − ½‖Σαₜyₜxₜ‖²  subject to  0 ≤ α ≤ C, Σαₜyₜ = 0."""

    name: ClassVar[str] = "soft-dual"

    def __post_init__(self) -> None:
        _Soft.__post_init__(self)
        DualFormulation.__post_init__(self)

    def declare(self, data: Examples) -> Declaration:
        import cvxpy as cp

        if math.isinf(self.C):
            hard = HardMarginDual(offset=self.offset, half=self.half, kernel=self.kernel)
            return hard.declare(data)
        alpha = cp.Variable(data.n, name="alpha")
        v = weighted_sum(data, alpha, self.kernel)
        objective = cp.Maximize(cp.sum(alpha) - cp.sum_squares(v) / (2 * self.unit))
        bounds = {"lower": alpha >= 0, "upper": alpha <= self.C * data.weights}
        return dual(objective, bounds | balance(data, alpha, self.offset), alpha, self.unit)
