"""The one family: a loss and a penalty. The checker and the solvers are written against it."""

import math
from dataclasses import dataclass

import numpy as np

from formulations.base import Array
from formulations.kernels import Kernel
from formulations.losses import Loss, hinge
from formulations.penalties import Penalty

HINGE, PLAIN = hinge(), Penalty()


@dataclass(frozen=True)
class CommonForm:
    """min R(θ) + C·Σ wₜ·ℓ(1 − mₜ), where C = ∞ makes mₜ ≥ 1 a constraint.

    A formulation's own objective is `unit` times this one. With a kernel, xₜ stands for φ(xₜ).
    With `nu` the margin's level ρ is free: the loss is ℓ(ρ − mₜ), and each row earns ν·ρ.
    """

    price: float  # of a unit of loss in the formulation's own objective, before any mean
    offset: bool
    loss: Loss = HINGE
    penalty: Penalty = PLAIN
    unit: float = 1.0
    kernel: Kernel | None = None
    nu: float | None = None
    mean_over: float | None = None  # the total weight, if the loss is a mean

    @property
    def C(self) -> float:
        return self.price / (self.unit * (self.mean_over or 1.0))

    @property
    def is_standard(self) -> bool:
        """Whether it is the soft or the hard margin."""
        return self.loss == HINGE and self.penalty.is_plain and self.nu is None

    def costs(self, weights: Array) -> Array:
        return np.where(weights > 0, math.inf, 0.0) if math.isinf(self.C) else self.C * weights
