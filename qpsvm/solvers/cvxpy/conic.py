"""Solve a formulation outside the common form, and judge it by the general check."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import cvxpy as cp
import numpy as np
from scipy import sparse

from formulations.base import Array, Declaration, Examples, Formulation, Reading
from formulations.custom import Model
from formulations.errors import InputError
from formulations.parts import Classifier
from qpsvm.certify.conic.check import check_problem
from qpsvm.certify.conic.slacks import settle_slacks
from qpsvm.certify.conic.terms import addends, dense, minimized
from qpsvm.certify.gap import ROUNDING
from qpsvm.certify.problem_report import ProblemCondition, ProblemReport
from qpsvm.core.attempt import Goal
from qpsvm.data.rows import Rows, far_centre
from qpsvm.solvers.cvxpy.family import run_solver
from qpsvm.solvers.cvxpy.quirks import quirks_of
from qpsvm.solvers.cvxpy.rescaling import Units, objective_size, restated, starting_units

_FINEST_GAP = 1e-12  # what the general check can resolve
_HOPELESS = 1e-4  # a gap that no zeroing will mend
# Guesses at the share below which a value is zero. The check has to bear them out.
_NEGLIGIBLE = (1e-7, 1e-9, 1e-11)
_IDLE = 1e-5


@dataclass(frozen=True, eq=False)
class Attempt:
    """What one run of the solver left, in the user's coordinates. No report means no answer."""

    claim: str
    report: ProblemReport | None = None
    raw: ProblemReport | None = None
    reading: Reading | None = None
    objective: float | None = None
    multipliers: dict[str, Array] = field(default_factory=dict)
    variables: dict[str, Array] = field(default_factory=dict)
    margins: Array | None = None  # these keep the digits that θ₀ loses far from the origin

    @property
    def ok(self) -> bool:
        return self.report is not None and self.report.ok

    @property
    def doubt(self) -> tuple[bool, bool, float]:
        residuals = [each.residual for each in self.report.details] if self.report else []
        return not self.ok, self.report is None, max(residuals, default=math.inf)


def solve_custom(
    formulation: Formulation, data: Examples, solver: str, goal: Goal, polishing: bool
) -> Attempt:
    """Try each change of variable with the same solver until one checks."""
    attempts = []
    for attempt in _attempts(formulation, data, solver, goal, polishing):
        attempts.append(attempt)
        if attempt.ok or goal.expired or not polishing:
            break
    return min(attempts, key=lambda attempt: attempt.doubt)


def _attempts(
    formulation: Formulation, data: Examples, solver: str, goal: Goal, polishing: bool
) -> Iterator[Attempt]:
    for model in _models(data, formulation.offset):
        declaration = formulation.declare(model)
        _require_convex(formulation, declaration)
        attempt = partial(_attempt, declaration, model, solver, goal, polishing)
        for units in starting_units(declaration.problem):
            first = attempt(units)
            yield first
            yield attempt(_better_units(declaration.problem, units, first))
            if first.claim == "user_limit" and quirks_of(solver).last_resort:
                yield attempt(units, last_resort=True)
                return


def _models(data: Examples, offset: bool) -> Iterator[Model]:
    """The same unknowns through better-scaled variables. θ and θ₀ become expressions in those,
    so the problem stays as written, whatever the formulation does with them."""
    centre = far_centre(data.X) if offset else None
    rows = Rows(data.X, centre)
    X = sparse.csr_array(rows.X if rows.sparse else rows.dense())
    largest = dense(abs(X).max(axis=0)).ravel()
    sizes = 2.0 ** np.round(np.log2(np.where(largest > 0, largest, 1.0)))
    recipes = (sizes, np.ones(data.d), np.maximum(sizes, 1.0), np.sqrt(sizes))
    for scales in {recipe.tobytes(): recipe for recipe in recipes}.values():
        scaled = cp.Variable(data.d, name="theta")
        theta = cp.multiply(1 / scales, scaled)
        at_centre = cp.Variable(name="theta0") if offset else cp.Constant(0.0)
        margins = cp.multiply(data.y, (X @ sparse.diags_array(1 / scales)) @ scaled + at_centre)
        theta0 = at_centre if centre is None else at_centre - centre @ theta
        yield Model.on(data, Classifier(theta, theta0, margins))


def _better_units(problem: cp.Problem, units: Units, last: Attempt) -> Units:
    """The sizes that the last attempt found, or a guess at them if it found nothing."""
    if last.report is None or not last.report.scale > 0:
        return replace(units, objective=objective_size(problem, units.variables))
    if units.variables != 1:
        largest = max(float(np.abs(each).max()) for each in last.variables.values())
        units = replace(units, variables=largest or units.variables)
    return replace(units, objective=last.report.scale)


def _require_convex(formulation: Formulation, declaration: Declaration) -> None:
    if declaration.problem.is_mixed_integer():
        raise InputError(f"{formulation!r} has integer variables, so no answer could be checked")
    parts = {f"the constraint {name!r}": each for name, each in declaration.constraints.items()}
    for name, part in {"the objective": declaration.problem.objective, **parts}.items():
        if not part.is_dcp():
            raise InputError(f"{name} of {formulation!r} is not convex by cvxpy's rules (DCP)")


def _attempt(
    declaration: Declaration,
    model: Model,
    solver: str,
    goal: Goal,
    polishing: bool,
    units: Units,
    *,
    last_resort: bool = False,
) -> Attempt:
    problem = declaration.problem
    with restated(problem, units) as stand_in:
        claim = run_solver(stand_in, solver, goal.tol / 1e4, goal, last_resort)
    values = [variable.value for variable in problem.variables()]
    if claim == "solver_error" or any(v is None or not np.isfinite(dense(v)).all() for v in values):
        return Attempt(claim)
    report = raw = _check(declaration, model, goal)
    if polishing or raw.optimum_may_be_zero:
        report = _with_exact_zeros(declaration, model, goal, raw)
    reading = declaration.read()
    return Attempt(
        claim,
        report,
        raw,
        reading,
        float(problem.objective.value),
        {name: _dual_value(each) for name, each in declaration.constraints.items()},
        {name: dense(each.value) for name, each in declaration.variables.items()},
        _margins(model, reading),
    )


def _margins(model: Model, reading: Reading) -> Array | None:
    """The model's margins at the scale of the reading, which for the ν-SVM is another."""
    if reading.theta is None or not reading.theta.any():
        return None
    return model.margins.value * (np.abs(reading.theta).max() / np.abs(model.theta.value).max())


def _duals(problem: cp.Problem) -> list[cp.Variable]:
    return [dual for constraint in problem.constraints for dual in constraint.dual_variables]


def _dual_value(constraint: cp.Constraint) -> Array:
    """A cone's multiplier comes in parts, which are laid end to end."""
    parts = [np.array(dual.value, dtype=float) for dual in constraint.dual_variables]
    return parts[0] if len(parts) == 1 else np.concatenate([part.ravel() for part in parts])


def _check(declaration: Declaration, model: Model, goal: Goal) -> ProblemReport:
    """The general check, and one more condition where the objective holds a square of θ: a gap
    that is small beside the whole objective says nothing of θ unless it is small beside that."""
    problem = declaration.problem
    settle_slacks(problem, model)
    report = check_problem(problem, tol=goal.tol, names=declaration.constraints)
    own = {variable.id for variable in model.theta.variables()}
    squares = [
        abs(float(term.value))
        for term in addends(problem.objective.expr)
        if {variable.id for variable in term.variables()} == own
        and term.is_quadratic()
        and not term.is_affine()
    ]
    if not squares or not math.isfinite(report.gap):
        return report
    residual = (
        report.gap * report.scale / max(100 * sum(squares), _FINEST_GAP / goal.tol * report.scale)
    )
    pinned = ProblemCondition("distance", "θ to the optimum", residual, residual <= goal.tol)
    return replace(report, details=(*report.details, pinned))


def _with_exact_zeros(
    declaration: Declaration, model: Model, goal: Goal, raw: ProblemReport
) -> ProblemReport:
    """Zero what seems to be zero in θ and the multipliers, and keep that if it checks."""
    problem = declaration.problem
    found = [(leaf, leaf.value) for leaf in [*problem.variables(), *_duals(problem)]]
    if any(value is None for _, value in found):
        return raw

    def restore() -> None:
        for leaf, value in found:
            leaf.save_value(value)

    if not raw.gap < _HOPELESS:
        saving = _clear_margins(problem, model, goal.tol)
        restore()
        if not saving > raw.gap * raw.scale / 4:
            return raw
    for _ in _guesses_of_zeros(problem, model, raw.optimum_may_be_zero):
        _clear_margins(problem, model, goal.tol)
        report = _check(declaration, model, goal)
        if report.ok:
            return report
        restore()
    return raw


def _clear_margins(problem: cp.Problem, model: Model, tol: float) -> float:
    """Lengthen the classifier by a hair, if that costs less than slack. Returns the saving."""
    if model.margins.value is None:  # a dual has no θ
        return 0.0
    shortfalls = 1 - model.margins.value
    hair = shortfalls.max(where=shortfalls < tol / 4, initial=0.0)
    noise = ROUNDING * float(np.abs(model.margins.value).max())
    found = [(variable, variable.value) for variable in model.margins.variables()]

    def cost_at(factor: float) -> float:
        for variable, value in found:
            variable.save_value(factor * value)
        settle_slacks(problem, model, rounding=0.0)
        return float(minimized(problem).value)

    plain, lengthened = cost_at(1.0), cost_at(1 + hair + min(4 * noise, tol / 4))
    return plain - (lengthened if lengthened < plain else cost_at(1.0))


def _guesses_of_zeros(problem: cp.Problem, model: Model, all_may_be: bool) -> Iterator[None]:
    """Put one guess after another into the variables, the boldest first."""
    if all_may_be:
        for variable in problem.variables():
            variable.save_value(np.zeros(variable.shape))
        yield
    (scaled,) = model.theta.variables()
    guesses: list[Array | None] = [None]  # a dual has no θ
    if scaled.id in {variable.id for variable in problem.variables()}:
        low, high = (dense(end(axis=0)).ravel() for end in (model.X.min, model.X.max))
        reach = np.maximum(high, -low) if model.theta0.is_constant() else high - low
        pull = reach * np.abs(model.theta.value)
        size = np.abs(model.margins.value).max()
        masks = (pull >= share * size for share in (*_NEGLIGIBLE, 0.0))
        guesses = list(
            {mask.tobytes(): np.where(mask, scaled.value, 0.0) for mask in masks}.values()
        )
    for guess in guesses:
        _zero_idle_multipliers(problem)
        scaled.value = guess
        yield


def _zero_idle_multipliers(problem: cp.Problem) -> None:
    """Of an inequality's slack and its multiplier one is zero: the smaller, each in its units."""
    for constraint in problem.constraints:
        if isinstance(constraint, cp.constraints.Inequality):
            dual, slack = constraint.dual_variables[0], -dense(constraint.expr.value)
            price = np.maximum(dense(dual.value), 0.0).reshape(slack.shape)
            room = np.abs(slack[np.isfinite(slack)]).max(initial=0.0)
            idle = (price * room < slack * price.max()) & (price < _IDLE * price.max())
            dual.save_value(np.where(idle, 0.0, price))
