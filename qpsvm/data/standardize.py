"""Per-column standardizing. It changes the problem, so it happens only when asked."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from formulations.base import Array, Examples, Matrix
from qpsvm.data.matrix import is_sparse


def column_moments(data: Examples) -> tuple[Array, Array]:
    """Each column's mean and variance, weighted, so that a weight still means repeating the row."""
    X, share = data.X, data.counts / data.counts.sum()
    mean = X.T @ share
    if not is_sparse(X):
        return mean, share @ (X - mean) ** 2
    row_share = np.repeat(share, np.diff(X.indptr))
    stored = np.bincount(X.indices, row_share * (X.data - mean[X.indices]) ** 2, data.d)
    absent = 1 - np.bincount(X.indices, row_share, data.d)
    full = np.bincount(X.indices, minlength=data.d) == data.n
    return mean, stored + np.where(full, 0.0, absent.clip(0)) * mean**2


@dataclass(frozen=True, eq=False)
class Standardizer:
    """x ↦ (x − mean) / scale. One that is fitted on sparse rows only scales them."""

    mean: Array
    scale: Array

    @classmethod
    def fit(cls, data: Examples) -> Self:
        mean, variance = column_moments(data)
        spread = np.sqrt(variance)
        # What spread a constant column shows is the rounding of its mean.
        constant = spread <= 8 * np.sqrt(data.n) * np.finfo(float).eps * np.abs(mean)
        return cls(np.zeros(data.d) if is_sparse(data.X) else mean, np.where(constant, 1.0, spread))

    def apply(self, X: Matrix) -> Matrix:
        if not is_sparse(X):
            return (X - self.mean) / self.scale
        if self.mean.any():
            return self.apply(X.toarray())
        scaled = X.copy()
        scaled.data /= self.scale[scaled.indices]
        return scaled
