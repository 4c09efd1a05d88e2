"""The records that formulations work with: the data, a cvxpy problem, and an answer to it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import cvxpy as cp

type Array = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Matrix = Any  # a two-dimensional NumPy array or a SciPy CSR array
type Constraints = Mapping[str, cp.Constraint]
# Marks a field that is None only until its record is complete, so that no use need test for it.
type OrNone = Any


def as_dense(values: Any) -> Any:
    """A sparse matrix as an array, and anything else as it is."""
    return values.toarray() if hasattr(values, "toarray") else values


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows xₜ, labels yₜ = ±1, weights wₜ, and by name any `extra` data that goes with the rows."""

    X: Matrix
    y: Array
    weights: Array
    extra: Mapping[str, NDArray[Any]] = field(default_factory=dict, kw_only=True)

    @property
    def n(self) -> int:
        return int(self.X.shape[0])

    @property
    def d(self) -> int:
        return int(self.X.shape[1])

    @property
    def row_numbers(self) -> Indices:
        return np.arange(self.n)

    @property
    def counts(self) -> Array:
        """How often each row counts in a mean or a variance: a class's weight has no part in it."""
        return self.weights

    def variance(self) -> float:
        """Of all the values in X together."""
        X, share = self.X.astype(float, copy=False), self.counts / self.counts.sum() / self.d
        mean = float(share @ X.sum(axis=1))
        if isinstance(X, np.ndarray):
            return float(share @ np.vecdot(apart := X - mean, apart))
        return float(share @ X.power(2).sum(axis=1)) - mean**2


@dataclass(frozen=True, eq=False)
class Answer:
    """A classifier and its multipliers, whoever found them. A part that is not known is None.

    α is in the units of the common form, where ½‖θ‖² gives θ = Σαₜyₜxₜ. The margin is at 1: a
    formulation that puts it at `level` has `level` times this θ, θ₀ and α as its own.
    """

    theta: Array | OrNone = None
    theta0: float | OrNone = None
    alpha: Array | OrNone = None
    level: float = 1.0
    multipliers: Mapping[str, Array] = field(default_factory=dict)  # of the named constraints
    variables: Mapping[str, Array] = field(default_factory=dict)  # other than θ and θ₀

    def times(self, factor: float) -> Self:
        """The answer with θ, θ₀ and α rescaled."""
        parts: dict[str, Any] = {"theta": self.theta, "theta0": self.theta0, "alpha": self.alpha}
        return replace(self, **{k: part * factor for k, part in parts.items() if part is not None})


@dataclass(frozen=True, eq=False)
class Declaration:
    """A formulation written out on data.

    Attributes:
        problem: The cvxpy problem.
        variables: Its variables, by name.
        constraints: Its constraints, by name.
        read: Call it once the problem is solved, for `theta`, `theta0` and `alpha`.
    """

    problem: cp.Problem
    variables: Mapping[str, cp.Variable]
    constraints: Constraints
    read: Callable[[], Answer]
    level: cp.Variable | None = None  # where the margin is, if it is not at 1
