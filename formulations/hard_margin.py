"""The hard margin and its dual: the widest band that holds no point."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from formulations.base import Array, CommonForm, Declaration, Examples, StandardFormulation
from formulations.kernels import as_kernel
from formulations.parts import balance, classifier, dual, primal, weighted_sum


@dataclass(frozen=True, repr=False)
class MarginFormulation(StandardFormulation):
    """`half=False` writes θ·θ in place of ½‖θ‖², which doubles the objective and multipliers."""

    half: bool = field(default=True, kw_only=True)

    @property
    def unit(self) -> float:
        return 1.0 if self.half else 2.0


@dataclass(frozen=True, repr=False)
class DualFormulation(MarginFormulation):
    """A dual sees the rows only through inner products, so a kernel may stand in for them.

    `kernel` is `RBF`, `Polynomial`, a function of two matrices, a Gram matrix or "precomputed".
    """

    kernel: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "kernel", as_kernel(self.kernel))

    def common_form(self, weights: Array) -> CommonForm:
        form: CommonForm = super().common_form(weights)  # type: ignore[safe-super]
        return form if self.kernel is None else replace(form, kernel=self.kernel)


@dataclass(frozen=True, repr=False)
class _Hard(MarginFormulation):
    def common_form(self, weights: Array) -> CommonForm:
        return CommonForm(np.where(weights > 0, math.inf, 0.0), self.offset, self.unit)

    def for_rows_divided_by(self, scale: float) -> Self:
        return self


@dataclass(frozen=True, repr=False)
class HardMargin(_Hard):
    """min ½‖θ‖²  subject to  yₜ(θ·xₜ + θ₀) ≥ 1."""

    name: ClassVar[str] = "hard"

    def declare(self, data: Examples) -> Declaration:
        import cvxpy as cp

        model = classifier(data, self.offset)
        objective = cp.Minimize(self.unit / 2 * cp.sum_squares(model.theta))
        return primal(objective, {"margin": model.margins >= 1}, model, self.unit)


@dataclass(frozen=True, repr=False)
class HardMarginDual(DualFormulation, _Hard):
    """max Σα − ½‖Σαₜyₜxₜ‖²  subject to  α ≥ 0, Σαₜyₜ = 0."""

    name: ClassVar[str] = "hard-dual"

    def declare(self, data: Examples) -> Declaration:
        import cvxpy as cp

        alpha = cp.Variable(data.n, name="alpha")
        v = weighted_sum(data, alpha, self.kernel)
        objective = cp.Maximize(cp.sum(alpha) - cp.sum_squares(v) / (2 * self.unit))
        constraints = {"lower": alpha >= 0, **balance(data, alpha, self.offset)}
        return dual(objective, constraints, alpha, self.unit)
