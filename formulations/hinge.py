"""The soft margin as regularized risk, and the conversion between its λ and C."""

from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar, Self

from formulations.base import Declaration, Examples
from formulations.common_form import CommonForm
from formulations.errors import require_positive
from formulations.formulation import Formulation
from formulations.model import Model
from formulations.numbers import Quotient, as_printed, number
from formulations.parts import primal


@dataclass(frozen=True, repr=False)
class RegularizedHinge(Formulation):
    """min (λ/2)‖θ‖² + (1/n)Σ max(0, 1 − yₜ(θ·xₜ + θ₀)).  With weights, n is their sum."""

    name: ClassVar[str] = "hinge"
    lam: float

    def __post_init__(self) -> None:
        require_positive("lam", self.lam, "without λ > 0 nothing keeps the margin wide")
        object.__setattr__(self, "lam", number(self.lam))

    def write(self, m: Model) -> Declaration:
        import cvxpy as cp

        risk = m.weights @ cp.pos(1 - m.margins) / m.total_weight
        return primal(cp.Minimize(self.lam / 2 * cp.sum_squares(m.theta) + risk), {}, m)

    def common_form(self, data: Examples) -> CommonForm:
        total = float(data.weights.sum())
        return CommonForm(1.0, self.offset, unit=self.lam, kernel=self.kernel, mean_over=total)

    @property
    def price_name(self) -> str:
        return "lam"

    def with_C(self, C: float, total_weight: float) -> Self:
        return self.with_params(lam=lam_from_C(C, total_weight))


def lam_from_C(C: float, n: float, *, half: bool = True) -> float:
    """The λ that poses the same problem as C on n rows (or total weight n): λ = 1/(nC)."""
    require_positive("C", C)
    require_positive("n", n)
    if isinstance(C, Quotient | Fraction):
        return Quotient((1 if half else 2) / (as_printed(n) * as_printed(C)))
    return (1.0 if half else 2.0) / float(n * C)


def C_from_lam(lam: float, n: float, *, half: bool = True) -> float:
    """The C that poses the same problem as λ on n rows (or total weight n): C = 1/(nλ)."""
    require_positive("lam", lam)
    return lam_from_C(lam, n, half=half)  # the map is its own inverse
