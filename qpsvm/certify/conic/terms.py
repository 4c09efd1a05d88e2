"""How large a cvxpy expression is before its terms cancel."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import cvxpy as cp
import numpy as np

from formulations.base import Array, as_dense
from formulations.cvxpy_internals import (
    SOLUTION_PRESENT,
    AffAtom,
    Compiled,
    evaluated,
    store,
)
from formulations.expressions import addends, variable_ids

_NUDGE = 1e-6


def dense(value: Any) -> Array:
    return np.asarray(as_dense(value), dtype=float)


def minimized(problem: cp.Problem) -> cp.Expression:
    """The objective, negated if it is maximized."""
    objective = problem.objective
    return -objective.expr if isinstance(objective, cp.Maximize) else objective.expr


def solved_finely(problem: cp.Problem, tol: float) -> bool:
    """Whether Clarabel left values in a problem that the check itself poses."""
    accuracy = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tol)
    with suppress(cp.SolverError), np.errstate(all="ignore"):
        compiled = Compiled.of(problem, cp.CLARABEL, solver_opts=dict(accuracy))
        if solution := compiled.read(compiled.solve(accuracy)):
            problem.unpack(solution)
    return problem.status in SOLUTION_PRESENT


def terms_of(expression: cp.Expression) -> Iterator[Array]:
    """The value of each term of a sum that is not a constant."""
    return (k * dense(term.value) for k, term in addends(expression) if not term.is_constant())


def constants_of(expression: cp.Expression) -> Iterator[Array]:
    return (k * dense(term.value) for k, term in addends(expression) if term.is_constant())


def squares_in(expression: cp.Expression, variable: cp.Variable) -> float | None:
    """The size of the terms that are quadratic in the variable alone; None without any."""
    squares = [
        abs(factor * dense(term.value).item())
        for factor, term in addends(expression)
        if factor and variable_ids(term) == {variable.id}
        if term.is_quadratic() and not term.is_affine()
    ]
    return sum(squares) if squares else None


def slope_in(expression: cp.Expression, variable: cp.Variable) -> Array:
    """How the terms that are linear in the variable alone answer a rise of 1 in every entry."""
    terms = [
        (factor, term)
        for factor, term in addends(expression)
        if variable_ids(term) == {variable.id} and term.is_affine()
    ]
    value, slope = variable.value, np.zeros(expression.shape)
    for level, sign in ((1.0, 1), (0.0, -1)):
        store(variable, np.full(variable.shape, level))
        slope += sign * sum(factor * dense(term.value) for factor, term in terms)
    store(variable, value)
    return slope


def magnitude(expression: cp.Expression, sizes: Mapping[int, Array]) -> Any:
    """The expression with every term taken positive and every variable at its size, by id."""
    if isinstance(expression, cp.Variable):
        return sizes[expression.id]
    if expression.is_constant():
        return abs(expression.value)
    if isinstance(expression, AffAtom | cp.Pnorm) or expression.is_pwl():
        return abs(evaluated(expression, [magnitude(arg, sizes) for arg in expression.args]))
    # Any other atom may grow without bound, so ask how it answers a small change.
    values = [dense(arg.value) for arg in expression.args]
    nudged = [
        value if arg.is_constant() else value + _NUDGE * dense(magnitude(arg, sizes))
        for value, arg in zip(values, expression.args, strict=True)
    ]
    here = dense(expression.value)
    try:
        change = np.abs(dense(evaluated(expression, nudged)).reshape(here.shape) - here) / _NUDGE
    except ValueError:  # the change left the atom's domain
        return np.abs(here)
    return np.abs(here) + np.nan_to_num(change, posinf=0.0)
