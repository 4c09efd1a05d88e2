"""Relatives of the soft margin, written the way that users write their own."""

from __future__ import annotations

from fractions import Fraction
from numbers import Real
from typing import TYPE_CHECKING, ClassVar

from formulations import losses
from formulations.custom import Custom
from formulations.errors import InputError, require_positive
from formulations.numbers import number

if TYPE_CHECKING:
    import cvxpy as cp


class _Priced(Custom):
    C: float = 1.0

    def __post_init__(self) -> None:
        require_positive("C", self.C, "C = 0 ignores the data")
        vars(self).update({k: number(v) for k, v in vars(self).items() if isinstance(v, Fraction)})
        self.loss()  # refuses bad settings now, and not at the solve


class L1SVM(_Priced):
    """min ‖θ‖₁ + CΣ max(0, 1 − mₜ).  A linear program, with a sparse θ."""

    name: ClassVar[str] = "l1"

    def penalty(self, theta: cp.Expression) -> cp.Expression:
        import cvxpy as cp

        return cp.norm1(theta)


class ElasticNetSVM(_Priced):
    """min r‖θ‖₁ + (1 − r)·½‖θ‖² + CΣ max(0, 1 − mₜ), where r is `l1_ratio`."""

    name: ClassVar[str] = "elastic-net"
    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.l1_ratio, Real) or not 0 <= self.l1_ratio <= 1:
            raise InputError(f"l1_ratio must be from 0 to 1, not {self.l1_ratio!r}")

    def penalty(self, theta: cp.Expression) -> cp.Expression:
        import cvxpy as cp

        return self.l1_ratio * cp.norm1(theta) + (1 - self.l1_ratio) / 2 * cp.sum_squares(theta)


class SquaredHinge(_Priced):
    """min ½‖θ‖² + CΣ max(0, 1 − mₜ)²."""

    name: ClassVar[str] = "squared-hinge"

    def loss(self) -> losses.Loss:
        return losses.squared_hinge()


class HuberSVM(_Priced):
    """The soft margin, with the hinge's corner rounded over `width`."""

    name: ClassVar[str] = "huber"
    width: float = 0.5

    def loss(self) -> losses.Loss:
        return losses.huber(self.width)


class PinballSVM(_Priced):
    """min ½‖θ‖² + CΣ max(1 − mₜ, τ(mₜ − 1)).  The margin follows a quantile of each class."""

    name: ClassVar[str] = "pinball"
    tau: float = 0.5

    def loss(self) -> losses.Loss:
        return losses.pinball(self.tau)


class LeastSquaresSVM(_Priced):
    """min ½‖θ‖² + CΣ (1 − mₜ)².  Ridge regression on the labels."""

    name: ClassVar[str] = "least-squares"

    def loss(self) -> losses.Loss:
        return losses.squared()


SHIPPED = tuple(_Priced.__subclasses__())
