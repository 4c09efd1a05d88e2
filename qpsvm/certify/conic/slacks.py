"""Make a formulation's own variables pay for exactly what the classifier does.

A solver leaves each constraint violated by a hair, which the feasibility condition allows. Where
slack is dear, the hair hides a real cost: the objective is then below that of the classifier.
"""

from collections.abc import Sequence

import cvxpy as cp
import numpy as np

from formulations.base import Array, Declaration
from formulations.cvxpy_internals import (
    AddExpression,
    duals_of,
    store,
)
from formulations.expressions import variable_ids
from formulations.model import Model
from qpsvm.certify.conic.terms import dense, magnitude, minimized, slope_in
from qpsvm.core.problem import ROUNDING

_IDLE = 1e-5


def settle_slacks(problem: cp.Problem, m: Model, rounding: float = ROUNDING) -> None:
    """Move the variables other than θ and θ₀ until the inequalities hold, and no further.

    A violation below `rounding` times the size of its terms is left alone.
    """
    fixed = variable_ids(m.theta_variable, m.offset_variable)
    inequalities = []
    for constraint in problem.constraints:
        if isinstance(constraint, cp.constraints.Inequality):
            inequalities.append(constraint.expr)
        else:
            fixed |= variable_ids(constraint)
    slacks = [each for each in problem.variables() if each.id not in fixed and each.ndim < 2]
    with np.errstate(all="ignore"):
        for slack in slacks:
            _put(slack, dense(slack.value))
        _take_up(inequalities, slacks, rounding)
        for slack in slacks:
            _tighten(problem, inequalities, slack, rounding)


def own_shortfalls(declaration: Declaration, m: Model) -> Array | None:
    """How far each row is short of the formulation's own `margin` constraint, without its slack.

    The slack is any term of that constraint that has a value for each row, and is made of the
    formulation's own vectors of variables.
    """
    margin = declaration.constraints.get("margin")
    if not isinstance(margin, cp.constraints.Inequality) or margin.shape != (m.n,):
        return None
    classifier, shortfalls = variable_ids(m.theta_variable, m.offset_variable), np.zeros(m.n)
    for sign, side in zip((1, -1), margin.args, strict=True):
        for term in side.args if isinstance(side, AddExpression) else [side]:
            has_vector = any(not each.is_scalar() for each in term.variables())
            if not (has_vector and term.shape == (m.n,) and not variable_ids(term) & classifier):
                shortfalls += sign * dense(term.value)
    return shortfalls


def zero_idle_multipliers(problem: cp.Problem) -> None:
    """Of an inequality's slack and its multiplier one is zero: the smaller, each in its units."""
    for constraint in problem.constraints:
        if isinstance(constraint, cp.constraints.Inequality):
            dual, slack = duals_of(constraint)[0], -dense(constraint.expr.value)
            price = np.maximum(dense(dual.value), 0.0).reshape(slack.shape)
            room = np.abs(slack[np.isfinite(slack)]).max(initial=0.0)
            idle = (price * room < slack * price.max()) & (price < _IDLE * price.max())
            store(dual, np.where(idle, 0.0, price))


def _tighten(
    problem: cp.Problem, inequalities: Sequence[cp.Expression], slack: cp.Variable, rounding: float
) -> None:
    """Start the variable again from zero, and keep that if it is cheaper and no less feasible."""
    cost, value = minimized(problem).value, slack.value
    used = [each for each in inequalities if slack.id in variable_ids(each)]
    before = [_violation(each, ROUNDING) for each in used]
    _put(slack, np.zeros(slack.shape))
    _take_up(used, [slack], rounding)
    after = (_violation(each, ROUNDING) for each in used)
    if not (
        minimized(problem).value < cost and all(map(np.all, map(np.less_equal, after, before)))
    ):
        store(slack, value)


def _take_up(
    inequalities: Sequence[cp.Expression], slacks: Sequence[cp.Variable], rounding: float
) -> None:
    """Mend each `expression ≤ 0` by a variable with an entry for each row, or else by a scalar."""
    for expression in inequalities:
        own = variable_ids(expression)
        present = [each for each in slacks if each.id in own]
        alike = [each for each in present if each.shape == expression.shape]
        for slack in alike or [each for each in present if each.is_scalar()]:
            violation, value = _violation(expression, rounding), dense(slack.value)
            if not violation.any():
                break
            slope = slope_in(expression, slack)
            step = np.where(slope != 0, -violation / slope, 0.0)
            _put(slack, value + (step if alike else step.flat[np.abs(step).argmax()]))
            if not _violation(expression, rounding).max() < violation.max():
                store(slack, value)


def _violation(expression: cp.Expression, rounding: float) -> Array:
    excess = dense(expression.value)
    if (excess <= 0).all():
        return np.zeros(excess.shape)
    sizes = {variable.id: np.abs(dense(variable.value)) for variable in expression.variables()}
    return np.where(excess <= rounding * dense(magnitude(expression, sizes)), 0.0, excess)


def _put(variable: cp.Variable, value: Array) -> None:
    store(variable, dense(variable.project(value)))
