"""The same cvxpy problem in terms that suit a solver, whose tolerances are partly absolute."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from formulations.base import Array, Declaration
from formulations.cvxpy_internals import (
    duals_of,
    store,
    substituted,
)
from formulations.model import Model
from qpsvm.certify.conic.matrices import UNCOMPILABLE, conic_form
from qpsvm.certify.conic.terms import constants_of, dense, magnitude, minimized
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import on_all_rows
from qpsvm.solvers.cvxpy.quirks import quirks_of
from qpsvm.solvers.cvxpy.run import Run, run_solver

_FAR = 1e6  # a bound with this much room at the origin is likely there only for form's sake


@dataclass(frozen=True, eq=False)
class Units:
    """The sizes that the solver sees as 1, and whether it sees the far bounds at all."""

    objective: float = 1.0
    variables: float = 1.0
    far_bounds: bool = True
    theta: Array | None = None  # for each entry of that variable, in place of `variables`


def rescaled_runs(
    declaration: Declaration, m: Model, solver: str, goal: Goal, judge: Callable[[Run], Attempt]
) -> Iterator[Attempt]:
    """Solve the declaration in one set of units after another, and judge each run."""
    problem = declaration.problem

    def attempt(units: Units, **settings: Any) -> Attempt:
        with rescaled(problem, units, m.theta_variable) as stand_in:
            run = run_solver(stand_in, solver, goal.tol / 1e4, goal, **settings)
        return judge(run)

    assert m.scales is not None
    scales = (m.scales, np.ones(m.d), np.maximum(m.scales, 1.0), np.sqrt(m.scales))
    has_theta = "theta" in declaration.variables
    for columns in {each.tobytes(): each for each in scales[: 4 if has_theta else 1]}.values():
        for units in starting_units(problem):
            if columns is not m.scales and not np.array_equal(columns, m.scales):
                units = replace(units, theta=m.scales / columns)
            yield (first := attempt(units))
            yield attempt(_better_units(problem, units, first))
            if first.claim == "user_limit" and quirks_of(solver).last_resort:
                yield attempt(units, **dict(quirks_of(solver).last_resort))
                return


def _better_units(problem: cp.Problem, units: Units, last: Attempt) -> Units:
    """The sizes that the last attempt found, or a guess at them if it found nothing."""
    if last.report is None or not 0 < last.report.scale < math.inf:
        return replace(units, objective=objective_size(problem, units.variables))
    if units.variables != 1:
        largest = max(float(np.abs(dense(each.value)).max()) for each in problem.variables())
        units = replace(units, variables=largest or units.variables)
    return replace(units, objective=last.report.scale)


def starting_units(problem: cp.Problem) -> Iterator[Units]:
    """The problem as written, and then the restatements that its form suggests."""
    yield Units()
    if any(_far(each).any() for each in problem.constraints):
        yield Units(far_bounds=False)
    try:
        form = conic_form(minimized(problem), problem.constraints, problem.variables())
    except UNCOMPILABLE:  # the check says so
        return
    if not form.b.any():  # with no constant to go by, the variables may be of any size
        size = float(np.median(form.natural_sizes)) or 1.0
        yield Units(objective_size(problem, size), size)


def objective_size(problem: cp.Problem, size: float) -> float:
    """The size of the objective's terms when every variable has this one."""
    sizes = {variable.id: np.full(variable.shape, size) for variable in problem.variables()}
    for variable in problem.variables():
        store(variable, sizes[variable.id])
    with np.errstate(all="ignore"):
        found = float(np.sum(magnitude(problem.objective.expr, sizes)))
    return found if 0 < found < math.inf else 1.0


@contextmanager
def rescaled(problem: cp.Problem, units: Units, theta: cp.Variable) -> Iterator[cp.Problem]:
    """A problem to solve in place of this one, which afterwards holds the answer."""
    size = units.variables
    twins = [
        (each, cp.Variable(each.shape, each.name(), **signs), factor)
        for each in problem.variables()
        if np.any(
            (factor := units.theta if each is theta and units.theta is not None else size) != 1
        )
        and (signs := _attributes(each)).keys() <= {"nonneg", "nonpos"}
    ]
    swaps = {id(each): cp.multiply(factor, twin) for each, twin, factor in twins}
    shown = [~_far(each) | units.far_bounds for each in problem.constraints]
    stand_ins = [
        _stand_in(each, rows, swaps, size)
        for each, rows in zip(problem.constraints, shown, strict=True)
    ]
    cost = (
        substituted(minimized(problem), swaps) if swaps else minimized(problem)
    ) / units.objective
    for variable in problem.variables():
        variable.value = None
    yield cp.Problem(cp.Minimize(cost), [each for each in stand_ins if each is not None])

    for variable, twin, factor in twins:
        store(variable, None if twin.value is None else factor * twin.value)
    for constraint, rows, stand_in in zip(problem.constraints, shown, stand_ins, strict=True):
        for place, dual in enumerate(duals_of(constraint)):
            found = 0.0 if stand_in is None else duals_of(stand_in)[place].value
            if found is not None and not rows.all():
                found = on_all_rows(found, np.flatnonzero(rows), rows.size).reshape(rows.shape)
            store(dual, None if found is None else units.objective / size * found)


def _stand_in(
    constraint: cp.Constraint, rows: Any, swaps: dict[int, cp.Expression], size: float
) -> cp.Constraint | None:
    if swaps:
        constraint = constraint.copy([substituted(arg, swaps) / size for arg in constraint.args])
    if rows.all():
        return constraint
    return cp.vec(constraint.expr, order="C")[np.flatnonzero(rows)] <= 0 if rows.any() else None


def _far(constraint: cp.Constraint) -> Any:
    """Which entries are inequalities with a huge constant on their roomy side."""
    if not isinstance(constraint, cp.constraints.Inequality):
        return np.False_
    return sum(constants_of(constraint.expr), np.zeros(constraint.shape)) <= -_FAR


def _attributes(variable: cp.Variable) -> dict[str, Any]:
    given = variable.attributes.items()
    return {name: value for name, value in given if value is not None and value is not False}
