"""Run a user's code that writes cvxpy, and take apart what it wrote."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from formulations.errors import InputError

if TYPE_CHECKING:
    import cvxpy as cp


def call_user(where: str, function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{where} raised {type(error).__name__}: {error}") from error


def require_constraints(owner: str, constraints: Mapping[str, object]) -> None:
    import cvxpy as cp

    for name, constraint in constraints.items():
        if not isinstance(constraint, cp.Constraint):
            kind = type(constraint).__name__
            raise InputError(f"{name!r} of {owner} must be one cvxpy constraint, not a {kind}")


def variable_ids(*parts: cp.Expression | cp.Constraint) -> set[int]:
    return {variable.id for part in parts for variable in part.variables()}


def addends(
    expression: cp.Expression, factor: float = 1.0
) -> Iterator[tuple[float, cp.Expression]]:
    """The terms of a sum, through brackets and scalar factors: each factor and what it scales."""
    from formulations.cvxpy_internals import (
        AddExpression,
        DivExpression,
        MulExpression,
        NegExpression,
        Promote,
    )

    args = expression.args
    if isinstance(expression, AddExpression | Promote):
        for arg in args:
            yield from addends(arg, factor)
    elif isinstance(expression, NegExpression):
        yield from addends(args[0], -factor)
    elif isinstance(expression, DivExpression) and args[1].is_scalar():
        yield from addends(args[0], factor / _number(args[1]))
    elif isinstance(expression, MulExpression) and all(arg.is_scalar() for arg in args):
        constant, rest = args if args[0].is_constant() else args[::-1]
        yield from addends(rest, factor * _number(constant))
    else:
        yield factor, expression


def _number(constant: cp.Expression) -> float:
    return float(np.asarray(constant.value).item())
