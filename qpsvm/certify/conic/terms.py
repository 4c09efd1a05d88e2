"""How large a cvxpy expression is before its terms cancel."""

from collections.abc import Iterator, Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from scipy import sparse

from formulations.base import Array

_NUDGE = 1e-6


def dense(value: Any) -> Array:
    return np.asarray(value.toarray() if sparse.issparse(value) else value, dtype=float)


def minimized(problem: cp.Problem) -> cp.Expression:
    """The objective, negated if it is maximized."""
    objective = problem.objective
    return -objective.expr if isinstance(objective, cp.Maximize) else objective.expr


def addends(expression: cp.Expression) -> Iterator[cp.Expression]:
    """The terms of a sum, through brackets and scalar factors."""
    args = expression.args
    if isinstance(expression, AddExpression | Promote):
        for arg in args:
            yield from addends(arg)
    elif isinstance(expression, NegExpression):
        yield from (-term for term in addends(args[0]))
    elif isinstance(expression, DivExpression) and args[1].is_scalar():
        yield from (term / args[1] for term in addends(args[0]))
    elif isinstance(expression, MulExpression) and all(arg.is_scalar() for arg in args):
        factor, rest = args if args[0].is_constant() else args[::-1]
        yield from (cp.multiply(factor, term) for term in addends(rest))
    else:
        yield expression


def slope_in(expression: cp.Expression, variable: cp.Variable) -> Array:
    """How the terms that are linear in the variable alone answer a rise of 1 in every entry."""
    terms = [
        term
        for term in addends(expression)
        if term.is_affine() and [each.id for each in term.variables()] == [variable.id]
    ]
    value, slope = variable.value, np.zeros(expression.shape)
    for level, sign in ((1.0, 1), (0.0, -1)):
        variable.save_value(np.full(variable.shape, level))
        slope += sign * sum(dense(term.value) for term in terms)
    variable.save_value(value)
    return slope


def magnitude(expression: cp.Expression, sizes: Mapping[int, Array]) -> Any:
    """The expression with every term taken positive and every variable at its size, by id."""
    if isinstance(expression, cp.Variable):
        return sizes[expression.id]
    if expression.is_constant():
        return abs(expression.value)
    if isinstance(expression, AffAtom | cp.Pnorm) or expression.is_pwl():
        return abs(expression.numeric([magnitude(arg, sizes) for arg in expression.args]))
    # Any other atom may grow without bound, so ask how it answers a small change.
    values = [dense(arg.value) for arg in expression.args]
    nudged = [
        value if arg.is_constant() else value + _NUDGE * dense(magnitude(arg, sizes))
        for value, arg in zip(values, expression.args, strict=True)
    ]
    here = dense(expression.value)
    try:
        change = np.abs(dense(expression.numeric(nudged)).reshape(here.shape) - here) / _NUDGE
    except ValueError:  # the change left the atom's domain
        return np.abs(here)
    return np.abs(here) + np.nan_to_num(change, posinf=0.0)
