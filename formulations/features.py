"""Explicit feature maps φ, which give the primals what a kernel gives the duals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulations.base import Array, as_dense
from formulations.errors import InputError
from formulations.kernels import Polynomial

MOST_CELLS = 1 << 28  # 2 GB


@dataclass(frozen=True)
class PolynomialFeatures:
    """The monomials up to `degree`, weighted so that φ(x)·φ(z) = (γ·x·z + coef0)^degree."""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 1.0

    def __post_init__(self) -> None:
        if self.kernel.gamma == "scale":
            raise InputError("a feature map is the same on all data: give gamma as a number")
        if self.coef0 < 0:
            raise InputError(f"with coef0 = {self.coef0:g} below 0 there are no real features")

    @property
    def kernel(self) -> Polynomial:
        """The kernel that gives the same classifier."""
        return Polynomial(self.degree, self.gamma, self.coef0)

    def width(self, d: int) -> int:
        """How many features d columns become."""
        return math.comb(d + (self.coef0 > 0) + self.degree - 1, self.degree)

    def __call__(self, X: Any) -> Array:
        n, d = np.shape(X)
        if n * self.width(d) > MOST_CELLS:
            raise InputError(
                f"{self!r} would make {n:,} × {self.width(d):,} features, past the limit of "
                f"{MOST_CELLS:,} numbers: use a dual with kernel={self.kernel!r}"
            )
        X = np.asarray(as_dense(X))
        real = np.longdouble if X.dtype == np.longdouble else np.float64
        base = np.sqrt(real(self.gamma)) * X.astype(real, copy=False)
        if self.coef0:
            base = np.hstack([np.full((n, 1), np.sqrt(real(self.coef0))), base])
        return self.monomials(base, lambda power, repeats: np.sqrt(real(power) / repeats))

    def monomials(self, base: Any, growth: Callable[[int, Any], Any] | None = None) -> Any:
        """Every product of `degree` columns of `base`, in any kind of number.

        A monomial grows by a factor no earlier than its last, which it then holds `repeats` times,
        and by growth(power, repeats). Their ratios multiply up to the multinomial coefficient.
        """
        features, last, repeats = base, np.arange(base.shape[1]), np.ones(base.shape[1], int)
        for power in range(2, self.degree + 1):
            parent = np.repeat(np.arange(len(last)), base.shape[1] - last)
            factor = np.concatenate([np.arange(start, base.shape[1]) for start in last])
            repeats = np.where(factor == last[parent], repeats[parent] + 1, 1)
            features, last = features[:, parent], factor
            features *= base[:, factor]
            if growth is not None:
                features *= growth(power, repeats)
        return features
