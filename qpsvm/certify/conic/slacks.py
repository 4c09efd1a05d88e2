"""Make a formulation's own variables pay for exactly what the classifier does.

A solver leaves each constraint violated by a hair, which the feasibility condition allows. Where
slack is dear, the hair hides a real cost: the objective is then below that of the classifier.
"""

from collections.abc import Sequence

import cvxpy as cp
import numpy as np

from formulations.base import Array
from formulations.parts import Classifier
from qpsvm.certify.conic.terms import dense, magnitude, minimized, slope_in
from qpsvm.certify.gap import ROUNDING


def settle_slacks(problem: cp.Problem, held: Classifier, rounding: float = ROUNDING) -> None:
    """Move the variables outside `held` until the inequalities hold, and no further.

    A violation below `rounding` times the size of its terms is left alone.
    """
    fixed = {variable.id for variable in held.margins.variables()}
    inequalities = []
    for constraint in problem.constraints:
        if isinstance(constraint, cp.constraints.Inequality):
            inequalities.append(constraint.expr)
        else:
            fixed |= {variable.id for variable in constraint.variables()}
    slacks = [each for each in problem.variables() if each.id not in fixed and each.ndim < 2]
    with np.errstate(all="ignore"):
        for slack in slacks:
            _put(slack, dense(slack.value))
        _take_up(inequalities, slacks, rounding)
        for slack in slacks:
            _tighten(problem, inequalities, slack, rounding)


def _tighten(
    problem: cp.Problem, inequalities: Sequence[cp.Expression], slack: cp.Variable, rounding: float
) -> None:
    """Start the variable again from zero, and keep that if it is cheaper and no less feasible."""
    cost, value = minimized(problem).value, slack.value
    used = [each for each in inequalities if slack.id in {v.id for v in each.variables()}]
    before = [_violation(each, ROUNDING) for each in used]
    _put(slack, np.zeros(slack.shape))
    _take_up(used, [slack], rounding)
    after = (_violation(each, ROUNDING) for each in used)
    if not (
        minimized(problem).value < cost and all(map(np.all, map(np.less_equal, after, before)))
    ):
        slack.save_value(value)


def _take_up(
    inequalities: Sequence[cp.Expression], slacks: Sequence[cp.Variable], rounding: float
) -> None:
    """Mend each `expression ≤ 0` by a variable with an entry for each row, or else by a scalar."""
    for expression in inequalities:
        own = {variable.id for variable in expression.variables()}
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
                slack.save_value(value)


def _violation(expression: cp.Expression, rounding: float) -> Array:
    excess = dense(expression.value)
    if (excess <= 0).all():
        return np.zeros(excess.shape)
    sizes = {variable.id: np.abs(dense(variable.value)) for variable in expression.variables()}
    return np.where(excess <= rounding * dense(magnitude(expression, sizes)), 0.0, excess)


def _put(variable: cp.Variable, value: Array) -> None:
    variable.save_value(dense(variable.project(value)))
