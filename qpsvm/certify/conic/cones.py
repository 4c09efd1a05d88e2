"""Every cvxpy constraint as "these rows lie in a cone", with its multipliers in the dual cone."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy import constraints as kinds

from formulations.base import Array
from formulations.cvxpy_internals import (
    duals_of,
)


class Cone(ABC):
    """A constraint seen as a matrix with one row for each cone that it holds."""

    def __init__(self, constraint: cp.Constraint) -> None:
        self.constraint = constraint

    def slack(self) -> cp.Expression:
        """The rows that must lie in the cone. The Lagrangian is f − ⟨multipliers, slack⟩."""
        return self.arrange(self.constraint.args)

    def multipliers(self) -> Array | None:
        """The constraint's dual values, laid out as the slack is."""
        values = [dual.value for dual in duals_of(self.constraint)]
        if any(value is None for value in values):
            return None
        shaped = (
            cp.Constant(np.reshape(value, dual.shape, order="F"))
            for value, dual in zip(values, duals_of(self.constraint), strict=True)
        )
        return np.asarray(self.arrange(list(shaped)).value, dtype=float)

    def arrange(self, parts: Sequence[cp.Expression]) -> cp.Expression:
        return cp.hstack([_column(part) for part in parts])

    def inward(self, width: int, *, dual: bool) -> Array:
        """A direction into the cone."""
        return np.ones(width)

    @abstractmethod
    def shortfall(self, rows: Array, *, dual: bool) -> Array:
        """How far each row must move inward to lie in the cone, or in its dual."""


class Orthant(Cone):
    def slack(self) -> cp.Expression:
        sign = 1 if isinstance(self.constraint, kinds.NonNeg) else -1
        return _column(sign * self.constraint.expr)

    def multipliers(self) -> Array | None:
        (dual,) = duals_of(self.constraint)
        if dual.value is None:
            return None
        return np.reshape(dual.value, dual.shape, order="F").astype(float).reshape(-1, 1)

    def shortfall(self, rows: Array, *, dual: bool) -> Array:
        return np.maximum(-rows[:, 0], 0)


class Origin(Orthant):
    """An equality, whose multiplier may have either sign."""

    def shortfall(self, rows: Array, *, dual: bool) -> Array:
        return np.zeros(len(rows)) if dual else np.abs(rows[:, 0])


class SecondOrder(Cone):
    def arrange(self, parts: Sequence[cp.Expression]) -> cp.Expression:
        t, X = parts
        return cp.hstack([_column(t), _one_cone_a_row(X, self.constraint.axis)])

    def inward(self, width: int, *, dual: bool) -> Array:
        return np.eye(1, width)[0]

    def shortfall(self, rows: Array, *, dual: bool) -> Array:
        return np.maximum(np.linalg.norm(rows[:, 1:], axis=1) - rows[:, 0], 0)


class Semidefinite(Cone):
    @property
    def side(self) -> int:
        return int(self.constraint.args[0].shape[-1])

    def arrange(self, parts: Sequence[cp.Expression]) -> cp.Expression:
        return cp.reshape(parts[0], (parts[0].size // self.side**2, self.side**2), order="C")

    def multipliers(self) -> Array | None:
        rows = super().multipliers()
        return None if rows is None else self._symmetric(rows).reshape(rows.shape)

    def inward(self, width: int, *, dual: bool) -> Array:
        return np.eye(self.side).ravel()

    def shortfall(self, rows: Array, *, dual: bool) -> Array:
        return np.maximum(-np.linalg.eigvalsh(self._symmetric(rows))[:, 0], 0)

    def _symmetric(self, rows: Array) -> Array:
        matrices = rows.reshape(-1, self.side, self.side)
        return (matrices + matrices.mT) / 2


class Curved(Cone):
    """A cone with no formula for the shortfall, which bisection finds."""

    @abstractmethod
    def strictly_holds(self, rows: Array, *, dual: bool) -> Any:
        """Whether each row is in the interior."""

    def shortfall(self, rows: Array, *, dual: bool) -> Array:
        inward = self.inward(rows.shape[1], dual=dual)
        low, high = np.zeros(len(rows)), 1e3 * np.abs(rows).sum(axis=1)
        for _ in range(70):
            middle = (low + high) / 2
            inside = self.strictly_holds(rows + middle[:, None] * inward, dual=dual)
            low, high = np.where(inside, low, middle), np.where(inside, middle, high)
        return np.where(low > 0, high, 0.0)


class Exponential(Curved):
    """y·exp(x/y) ≤ z, whose dual is −u·exp(v/u − 1) ≤ w."""

    def inward(self, width: int, *, dual: bool) -> Array:
        return np.array([-1.0, 1.0, 1.0])

    def strictly_holds(self, rows: Array, *, dual: bool) -> Any:
        x, y, z = rows.T
        if dual:
            x, y = x - y, -x
        return (y > 0) & (z > 0) & (x < y * np.log(z / y))


class Power(Curved):
    """Π wᵢ^aᵢ ≥ |z|, whose dual is Π (wᵢ/aᵢ)^aᵢ ≥ |z|."""

    def arrange(self, parts: Sequence[cp.Expression]) -> cp.Expression:
        if isinstance(self.constraint, kinds.PowCone3D):
            return super().arrange(parts)
        return cp.hstack([_one_cone_a_row(parts[0], self.constraint.axis), _column(parts[1])])

    def inward(self, width: int, *, dual: bool) -> Array:
        return np.append(np.ones(width - 1), 0.0)

    def strictly_holds(self, rows: Array, *, dual: bool) -> Any:
        alpha = self.constraint.alpha
        if isinstance(self.constraint, kinds.PowCone3D):
            powers = cp.hstack([_column(alpha), _column(1 - alpha)]).value
        else:
            powers = _one_cone_a_row(alpha, self.constraint.axis).value
        bases = rows[:, :-1] / powers if dual else rows[:, :-1]
        return (bases > 0).all(axis=1) & (np.prod(bases**powers, axis=1) > np.abs(rows[:, -1]))


_CONES: tuple[tuple[tuple[type, ...], type[Cone]], ...] = (
    ((kinds.Inequality, kinds.NonNeg, kinds.NonPos), Orthant),
    ((kinds.Equality, kinds.Zero), Origin),
    ((kinds.SOC,), SecondOrder),
    ((kinds.PSD,), Semidefinite),
    ((kinds.ExpCone,), Exponential),
    ((kinds.PowCone3D, kinds.PowConeND), Power),
)


def cone_of(constraint: cp.Constraint) -> Cone | None:
    """None for a kind of constraint that has no test here."""
    return next((cone(constraint) for types, cone in _CONES if isinstance(constraint, types)), None)


def _column(expression: cp.Expression) -> cp.Expression:
    return cp.reshape(expression, (expression.size, 1), order="C")


def _one_cone_a_row(X: cp.Expression, axis: int) -> cp.Expression:
    if X.ndim < 2:
        return _column(X).T
    return X.T if axis == 0 else X
