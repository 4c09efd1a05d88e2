"""The pieces that the declarations are written with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from formulations.base import Answer, Array, Constraints, Declaration, as_dense
from formulations.model import Model

if TYPE_CHECKING:
    import cvxpy as cp


def primal(
    objective: cp.Minimize | cp.Maximize, constraints: Constraints, m: Model, unit: float = 1.0
) -> Declaration:
    """A problem in θ and θ₀. The multiplier of its "margin" constraint, if any, is unit·α."""

    def read() -> Answer:
        margin = constraints.get("margin")
        alpha = None if margin is None else _vector(multiplier_of(margin), unit)
        per_row = alpha is not None and len(alpha) == m.n
        return Answer(_vector(m.theta.value), _number(m.theta0.value), alpha if per_row else None)

    return declared(objective, constraints, read)


def dual(
    objective: cp.Maximize,
    constraints: Constraints,
    alpha: cp.Variable,
    unit: float = 1.0,
    gain_unit: float = 1.0,
) -> Declaration:
    """A problem in unit·α.

    The multiplier of "balance" is gain_unit·θ₀, and that of "stationarity" is gain_unit·θ.
    """

    def read() -> Answer:
        theta0 = constraints["balance"].dual_value if "balance" in constraints else 0.0
        theta = constraints["stationarity"].dual_value if "stationarity" in constraints else None
        return Answer(
            _vector(theta, gain_unit), _number(theta0, gain_unit), _vector(alpha.value, unit)
        )

    return declared(objective, constraints, read)


def weighted_sum(m: Model, alpha: cp.Variable) -> cp.Expression:
    """v = Σαₜyₜxₜ. Its square costs n·d, where a quadratic form in the Gram matrix costs n²."""
    import cvxpy as cp

    return m.X.T @ cp.multiply(m.y, alpha)


def balance(m: Model, alpha: cp.Variable) -> dict[str, cp.Constraint]:
    """Σαₜyₜ = 0, which a free offset demands."""
    return {"balance": m.y @ alpha == 0} if m.offset else {}


def within_bounds(alpha: cp.Variable, low: Array, high: Array) -> dict[str, cp.Constraint]:
    """The bounds on α, but for a side that has none."""
    lower = {"lower": alpha >= low} if np.isfinite(low).any() else {}
    return lower | ({"upper": alpha <= high} if np.isfinite(high).any() else {})


def separation(m: Model) -> dict[str, cp.Constraint]:
    """mₜ ≥ 1, on every row that has any weight."""
    return {"margin": m.margins >= (1 if m.weights.all() else np.where(m.weights, 1, -np.inf))}


def declared(
    objective: cp.Minimize | cp.Maximize, constraints: Constraints, read: Callable[[], Answer]
) -> Declaration:
    """`read` gives θ, θ₀ and α; the named multipliers and variables are added to them."""
    import cvxpy as cp

    problem = cp.Problem(objective, list(constraints.values()))
    variables: dict[str, cp.Variable] = {}
    for variable in problem.variables():
        taken = variable.name() in variables
        variables[f"{variable.name()} {len(variables)}" if taken else variable.name()] = variable

    def read_all() -> Answer:
        own = {k: each.value for k, each in variables.items() if k not in ("theta", "theta0")}
        multipliers = {name: multiplier_of(each) for name, each in constraints.items()}
        return replace(read(), multipliers=_known(multipliers), variables=_known(own))

    return Declaration(problem, variables, constraints, read_all)


def multiplier_of(constraint: cp.Constraint) -> Any:
    """A cone's multiplier comes in parts, which are laid end to end."""
    from formulations.cvxpy_internals import duals_of

    parts = [each.value for each in duals_of(constraint)]
    if any(part is None for part in parts):
        return None
    return parts[0] if len(parts) == 1 else np.concatenate([np.ravel(part) for part in parts])


def _known(values: dict[str, Any]) -> dict[str, Array]:
    return {
        name: np.array(as_dense(value), dtype=float)
        for name, value in values.items()
        if value is not None
    }


def _vector(value: Array | None, unit: float = 1.0) -> Array | None:
    return None if value is None else np.asarray(value, dtype=float).ravel() / unit


def _number(value: Array | float | None, unit: float = 1.0) -> float | None:
    return None if value is None else float(np.asarray(value).item()) / unit
