"""The soft margin as regularized risk, and the conversion between its λ and C."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from formulations.base import Array, CommonForm, Declaration, Examples, StandardFormulation
from formulations.errors import require_positive
from formulations.parts import classifier, primal


@dataclass(frozen=True, repr=False)
class RegularizedHinge(StandardFormulation):
    """min (λ/2)‖θ‖² + (1/n)Σ max(0, 1 − yₜ(θ·xₜ + θ₀)).  With weights, n is their sum."""

    name: ClassVar[str] = "hinge"
    lam: float

    def __post_init__(self) -> None:
        require_positive("lam", self.lam, "without λ > 0 nothing keeps the margin wide")
        object.__setattr__(self, "lam", float(self.lam))

    def declare(self, data: Examples) -> Declaration:
        import cvxpy as cp

        model = classifier(data, self.offset)
        risk = data.weights @ cp.pos(1 - model.margins) / data.weights.sum()
        return primal(cp.Minimize(self.lam / 2 * cp.sum_squares(model.theta) + risk), {}, model)

    def common_form(self, weights: Array) -> CommonForm:
        return CommonForm(C_from_lam(self.lam, weights.sum()) * weights, self.offset, self.lam)

    def for_rows_divided_by(self, scale: float) -> Self:
        return replace(self, lam=self.lam / scale**2)


def lam_from_C(C: float, n: float, *, half: bool = True) -> float:
    """The λ that poses the same problem as C on n rows (or total weight n): λ = 1/(nC)."""
    require_positive("C", C)
    require_positive("n", n)
    return (1.0 if half else 2.0) / float(n * C)


def C_from_lam(lam: float, n: float, *, half: bool = True) -> float:
    """The C that poses the same problem as λ on n rows (or total weight n): C = 1/(nλ)."""
    require_positive("lam", lam)
    return lam_from_C(lam, n, half=half)  # the map is its own inverse
