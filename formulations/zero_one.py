"""The loss that the hinge stands in for: a fixed price for each row short of the margin."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from formulations.base import Array, Declaration, Examples, as_dense
from formulations.errors import InputError, require_positive
from formulations.formulation import Formulation
from formulations.model import Model
from formulations.numbers import number
from formulations.parts import primal

MOST_ROWS = 500
MOST_COLUMNS = 1000


@dataclass(frozen=True, repr=False)
class ZeroOne(Formulation):
    """min ½‖θ‖² + C·#{t : yₜ(θ·xₜ + θ₀) < 1}.  Mixed-integer, so it has no KKT conditions."""

    name: ClassVar[str] = "zero-one"
    problem_kind = "integer"
    C: float = 1.0

    def __post_init__(self) -> None:
        require_positive("C", self.C, "C = 0 ignores the data")
        object.__setattr__(self, "C", number(self.C))

    def write(self, m: Model) -> Declaration:
        import cvxpy as cp

        require_small(m)
        mistake = cp.Variable(m.n, name="mistake", boolean=True)
        objective = cp.Minimize(cp.sum_squares(m.theta) / 2 + self.C * m.weights @ mistake)
        shortfalls = self.largest_shortfalls(m, self.cost_of_giving_up(m))
        margin = m.margins >= 1 - cp.multiply(shortfalls, mistake)
        return primal(objective, {"margin": margin}, m)

    def cost_of_giving_up(self, data: Examples) -> float:
        """The objective at θ = 0, where θ₀ = ±1 still serves the heavier class."""
        classes = data.weights[data.y > 0].sum(), data.weights[data.y < 0].sum()
        return self.C * float(min(classes) if self.offset else sum(classes))

    def largest_shortfalls(self, data: Examples, attained: float) -> Array:
        """The big-M of each row: a bound on 1 − mₜ at an optimum, from any objective `attained`.

        ½‖θ‖² ≤ attained bounds ‖θ‖. Without an offset, mₜ ≥ −‖θ‖‖xₜ‖. With one, either some row s
        of t's class has mₛ ≥ 1, so that mₜ ≥ 1 − ‖θ‖‖xₜ − xₛ‖, or none has, and then θ = 0 with
        θ₀ = −yₜ does as well and has mₜ = −1.
        """
        from scipy.spatial.distance import cdist

        X, longest = dense_rows(data), math.sqrt(2 * attained)
        if not self.offset:
            return 1 + longest * np.linalg.norm(X, axis=1)
        farthest = (cdist(X, X) * (data.y[:, None] == data.y)).max(axis=1)
        return np.maximum(longest * farthest, 2.0)


def dense_rows(data: Examples) -> Array:
    return np.asarray(as_dense(data.X), dtype=float)


def require_small(data: Examples) -> None:
    if data.n > MOST_ROWS or data.d > MOST_COLUMNS:
        raise InputError(
            f"the zero-one loss on {data.n:,} × {data.d:,} is past the limit of {MOST_ROWS} rows "
            f"and {MOST_COLUMNS:,} columns, since its search is exponential: use the soft margin"
        )
