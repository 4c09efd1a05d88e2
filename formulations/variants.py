"""Three relatives of the soft margin, written the way that users write their own."""

from dataclasses import replace
from typing import ClassVar

from formulations.base import Declaration, Examples, Reading
from formulations.custom import Built, Custom, Model
from formulations.errors import InputError, require_positive


class _Priced(Custom):
    C: float = 1.0

    def __post_init__(self) -> None:
        require_positive("C", self.C, "C = 0 ignores the data")


class L1SVM(_Priced):
    """min ‖θ‖₁ + CΣξ  subject to  mₜ ≥ 1 − ξₜ, ξ ≥ 0.  A linear program, with a sparse θ."""

    name: ClassVar[str] = "l1"

    def build(self, m: Model) -> Built:
        import cvxpy as cp

        slack = cp.Variable(m.n, name="slack", nonneg=True)
        return cp.norm1(m.theta) + self.C * m.weights @ slack, {"margin": m.margins >= 1 - slack}


class SquaredHinge(_Priced):
    """min ½‖θ‖² + CΣξ²  subject to  mₜ ≥ 1 − ξₜ."""

    name: ClassVar[str] = "squared-hinge"

    def build(self, m: Model) -> Built:
        import cvxpy as cp

        slack = cp.Variable(m.n, name="slack")
        cost = cp.sum_squares(m.theta) / 2 + self.C * m.weights @ cp.square(slack)
        return cost, {"margin": m.margins >= 1 - slack}


class NuSVM(Custom):
    """min ½‖θ‖² − νρ + (1/n)Σξ  subject to  mₜ ≥ ρ − ξₜ, ξ ≥ 0, ρ ≥ 0.

    At most a share ν of the rows lie inside the margin, and at least that share are support
    vectors. θ, θ₀ and α are reported divided by ρ, which puts the margin at 1 as everywhere else.
    """

    name: ClassVar[str] = "nu"
    nu: float = 0.5

    def __post_init__(self) -> None:
        require_positive("nu", self.nu)
        if self.nu > 1:
            raise InputError(f"nu is a share of the rows, so it is at most 1, not {self.nu:g}")

    def build(self, m: Model) -> Built:
        import cvxpy as cp

        shares = m.weights / m.weights.sum()
        most = 2 * min(shares[m.y > 0].sum(), shares[m.y < 0].sum())
        if self.offset and self.nu > most * (1 + 1e-12):
            raise InputError(
                f"nu = {self.nu:g} is too large for this data: it can be at most twice the "
                f"smaller class's share, {most:.6g}"
            )
        slack = cp.Variable(m.n, name="slack", nonneg=True)
        rho = cp.Variable(name="rho", nonneg=True)
        cost = cp.sum_squares(m.theta) / 2 - self.nu * rho + shares @ slack
        return cost, {"margin": m.margins >= rho - slack}

    def declare(self, data: Examples) -> Declaration:
        plain = super().declare(data)

        def read() -> Reading:
            found, rho = plain.read(), float(plain.variables["rho"].value or 1.0)
            parts = (found.theta, found.theta0, found.alpha)
            return Reading(*(None if part is None else part / rho for part in parts))  # type: ignore[arg-type]

        return replace(plain, read=read)
