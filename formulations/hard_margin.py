"""The hard margin and its dual: the widest band that holds no point."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

from formulations.base import Declaration, Examples
from formulations.common_form import CommonForm
from formulations.formulation import Formulation
from formulations.model import Model
from formulations.parts import balance, dual, primal, separation, weighted_sum, within_bounds


@dataclass(frozen=True, repr=False)
class MarginFormulation(Formulation):
    """`half=False` writes θ·θ in place of ½‖θ‖², which doubles the objective and multipliers."""

    half: bool = field(default=True, kw_only=True)

    @property
    def unit(self) -> float:
        return 1.0 if self.half else 2.0


@dataclass(frozen=True, repr=False)
class _Hard(MarginFormulation):
    def common_form(self, data: Examples) -> CommonForm:
        return CommonForm(math.inf, self.offset, unit=self.unit, kernel=self.kernel)


@dataclass(frozen=True, repr=False)
class HardMargin(_Hard):
    """min ½‖θ‖²  subject to  yₜ(θ·xₜ + θ₀) ≥ 1."""

    name: ClassVar[str] = "hard"

    def write(self, m: Model) -> Declaration:
        import cvxpy as cp

        objective = cp.Minimize(self.unit / 2 * cp.sum_squares(m.theta))
        return primal(objective, separation(m), m, self.unit)

    def dual(self) -> Formulation:
        return HardMarginDual(**self.get_params())


@dataclass(frozen=True, repr=False)
class HardMarginDual(_Hard):
    """max Σα − ½‖Σαₜyₜxₜ‖²  subject to  α ≥ 0, Σαₜyₜ = 0."""

    name: ClassVar[str] = "hard-dual"
    is_dual: ClassVar[bool] = True

    def write(self, m: Model) -> Declaration:
        import cvxpy as cp

        form, alpha = self.common_form(m), cp.Variable(m.n, name="alpha")
        v = weighted_sum(m, alpha)
        objective = cp.Maximize(cp.sum(alpha) - cp.sum_squares(v) / (2 * self.unit))
        bounds = within_bounds(alpha, *form.loss.bounds(form.costs(m.weights)))
        return dual(objective, bounds | balance(m, alpha), alpha, self.unit)

    def dual(self) -> Formulation:
        return HardMargin(**self.get_params())
