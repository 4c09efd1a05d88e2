"""The ν-SVM and its dual: the hinge, with the margin's level ρ left free."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from formulations.base import Answer, Declaration, Examples
from formulations.common_form import CommonForm
from formulations.errors import InputError, require_positive
from formulations.formulation import Formulation
from formulations.model import Model
from formulations.numbers import number
from formulations.parts import balance, dual, primal, weighted_sum


@dataclass(frozen=True, repr=False)
class _Nu(Formulation):
    nu: float = 0.5

    def __post_init__(self) -> None:
        require_positive("nu", self.nu)
        if self.nu > 1:
            raise InputError(
                f"nu is a share of the rows, so it is at most 1, not {float(self.nu):g}"
            )
        object.__setattr__(self, "nu", number(self.nu))

    def common_form(self, data: Examples) -> CommonForm:
        total = float(data.weights.sum())
        most = 1 - abs(float(data.weights @ data.y)) / total
        if self.offset and self.nu > most * (1 + 1e-12):
            raise InputError(
                f"nu = {self.nu:g} is too large for this data: it can be at most twice the "
                f"smaller class's share, {most:.6g}"
            )
        return CommonForm(1.0, self.offset, kernel=self.kernel, nu=self.nu, mean_over=total)


@dataclass(frozen=True, repr=False)
class NuSVM(_Nu):
    """min ½‖θ‖² − νρ + (1/n)Σξ  subject to  mₜ ≥ ρ − ξₜ, ξ ≥ 0, ρ ≥ 0.

    At most a share ν of the rows lie inside the margin, and at least that share are support
    vectors. θ, θ₀ and α are reported divided by ρ, which puts the margin at 1 as everywhere else.
    """

    name: ClassVar[str] = "nu"
    lists_by_name: ClassVar[bool] = True

    def write(self, m: Model) -> Declaration:
        import cvxpy as cp

        shares = self.common_form(m.whole).costs(m.weights)
        slack = cp.Variable(m.n, name="slack", nonneg=True)
        rho = cp.Variable(name="rho", nonneg=True)
        cost = cp.sum_squares(m.theta) / 2 - self.nu * shares.sum() * rho + shares @ slack
        declaration = primal(cp.Minimize(cost), {"margin": m.margins >= rho - slack}, m)
        return replace(_divided_by(declaration, lambda: rho.value), level=rho)

    def dual(self) -> Formulation:
        return NuSVMDual(**self.get_params())


@dataclass(frozen=True, repr=False)
class NuSVMDual(_Nu):
    """max −½‖Σαₜyₜxₜ‖²  subject to  0 ≤ α ≤ 1/n, Σαₜyₜ = 0, Σα ≥ ν, whose multiplier is ρ."""

    name: ClassVar[str] = "nu-dual"
    is_dual: ClassVar[bool] = True

    def write(self, m: Model) -> Declaration:
        import cvxpy as cp

        shares = self.common_form(m.whole).costs(m.weights)
        alpha = cp.Variable(m.n, name="alpha")
        objective = cp.Maximize(-cp.sum_squares(weighted_sum(m, alpha)) / 2)
        total = cp.sum(alpha) >= self.nu * shares.sum()
        bounds = {"lower": alpha >= 0, "upper": alpha <= shares, "total": total}
        declaration = dual(objective, bounds | balance(m, alpha), alpha)
        return _divided_by(declaration, lambda: total.dual_value)

    def dual(self) -> Formulation:
        return NuSVM(**self.get_params())


def _divided_by(declaration: Declaration, level: Callable[[], Any]) -> Declaration:
    def read() -> Answer:
        rho = max(float(np.asarray(level() or 0.0)), 0.0)
        return replace(declaration.read().times(1 / (rho or 1.0)), level=rho)

    return replace(declaration, read=read)
