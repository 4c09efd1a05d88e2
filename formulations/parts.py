"""The pieces that the declarations are written with."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Array, Declaration, Examples, Reading
from formulations.gram import gram_factor, require_semidefinite
from formulations.kernels import Kernel

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True, eq=False)
class Classifier:
    """The unknowns θ and θ₀ of a primal, and the margins mₜ = yₜ(θ·xₜ + θ₀)."""

    theta: cp.Expression
    theta0: cp.Expression
    margins: cp.Expression


def classifier(data: Examples, offset: bool) -> Classifier:
    import cvxpy as cp
    from scipy import sparse

    if isinstance(data, Classifier):  # a `Model`, which brings its own variables
        return data
    # Through cp.multiply(y, X @ θ), cvxpy turns a bound of 0·∞ into 0, and hands HiGHS and PIQP
    # a wrong problem. So the labels go into the matrix.
    signed = sparse.diags_array(data.y) @ sparse.csr_array(data.X, dtype=float)
    theta = cp.Variable(data.d, name="theta")
    theta0 = cp.Variable(name="theta0") if offset else cp.Constant(0.0)
    return Classifier(theta, theta0, signed @ theta + data.y * theta0)


def primal(
    objective: cp.Minimize | cp.Maximize,
    constraints: Mapping[str, cp.Constraint],
    model: Classifier,
    unit: float = 1.0,
) -> Declaration:
    """A problem in θ and θ₀. The multiplier of its "margin" constraint, if any, is unit·α."""

    def read() -> Reading:
        multiplier = constraints["margin"].dual_value if "margin" in constraints else None
        return Reading(
            _vector(model.theta.value), _number(model.theta0.value), _vector(multiplier, unit)
        )

    return declared(objective, constraints, read)


def dual(
    objective: cp.Maximize,
    constraints: Mapping[str, cp.Constraint],
    alpha: cp.Variable,
    unit: float = 1.0,
) -> Declaration:
    """A problem in unit·α. The multiplier of its "balance" constraint, if any, is θ₀."""

    def read() -> Reading:
        theta0 = constraints["balance"].dual_value if "balance" in constraints else 0.0
        return Reading(None, _number(theta0), _vector(alpha.value, unit))

    return declared(objective, constraints, read)


def weighted_sum(data: Examples, alpha: cp.Variable, kernel: Kernel | None = None) -> cp.Expression:
    """v = Σαₜyₜxₜ. Its square costs n·d, where a quadratic form in the Gram matrix costs n².

    With a kernel the rows are those of a factor of the Gram matrix, which has the same products.
    """
    import cvxpy as cp

    rows = data.X
    if kernel is not None:
        gram = kernel.gram(data)
        if not kernel.definite:
            require_semidefinite(gram, "the Gram matrix")
        rows = gram_factor(gram)
    return rows.T @ cp.multiply(data.y, alpha)


def balance(data: Examples, alpha: cp.Variable, offset: bool) -> dict[str, cp.Constraint]:
    """Σαₜyₜ = 0, which a free offset demands."""
    return {"balance": data.y @ alpha == 0} if offset else {}


def declared(
    objective: cp.Minimize | cp.Maximize,
    constraints: Mapping[str, cp.Constraint],
    read: Callable[[], Reading],
) -> Declaration:
    import cvxpy as cp

    problem = cp.Problem(objective, list(constraints.values()))
    variables = {variable.name(): variable for variable in problem.variables()}
    return Declaration(problem, variables, constraints, read)


def _vector(value: Array | None, unit: float = 1.0) -> Array | None:
    return None if value is None else np.asarray(value, dtype=float).ravel() / unit


def _number(value: Array | float | None) -> float | None:
    return None if value is None else float(np.asarray(value).item())
