"""The KKT conditions of any convex cvxpy problem, at the values it holds now.

With the Lagrangian L = f − Σ⟨λ, slack⟩ and every λ in its dual cone, any feasible z has

    f(x) − f(z)  ≤  Σ⟨λ, slack(x)⟩  +  L(x) − L(z).

The first term is complementary slackness. The largest value of the second is stationarity, in a
form that needs no gradient, so kinks and variable attributes need no special case. Inexact
multipliers leave L unbounded, so z ranges over a box in which every variable may double, vanish
or grow to rival the constants it is compared with.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import cvxpy as cp
import numpy as np

from formulations.base import Array
from formulations.cvxpy_internals import (
    INF_OR_UNB,
    Atom,
    Compiled,
    own_domain,
)
from formulations.errors import InputError, require_positive
from qpsvm.certify.conic.cones import Cone, Origin, Orthant, cone_of
from qpsvm.certify.conic.matrices import UNCOMPILABLE, ConicForm, compiled_form, conic_form
from qpsvm.certify.conic.terms import (
    constants_of,
    dense,
    magnitude,
    minimized,
    squares_in,
    terms_of,
)
from qpsvm.core.problem import EPSILON, FINEST_GAP
from qpsvm.core.report import Basis, Condition, Report, names_of


class UndecidedError(Exception):
    """The check cannot be made; the message says why."""


@dataclass(frozen=True, eq=False)
class _Priced:
    """A constraint's slack, and its multipliers once moved into the dual cone by `repair`."""

    name: str
    cone: Cone
    slack: Array
    multipliers: Array
    repair: Array

    @property
    def binds(self) -> Any:
        """False for the entries of a bound at infinity."""
        return np.isfinite(self.slack).all(axis=1)

    def products(self) -> Array:
        return np.where(self.binds, np.sum(self.multipliers * self.slack, axis=1), 0.0)

    def term(self) -> cp.Expression:
        if self.binds.all():
            return cp.sum(cp.multiply(self.multipliers, self.cone.slack()))
        rows = np.flatnonzero(self.binds)
        return cp.sum(cp.multiply(self.multipliers[rows], self.cone.slack()[rows]))


@dataclass(frozen=True, eq=False)
class Certificate:
    """Clarabel's point and multipliers for a problem as it was compiled.

    Nothing of it is trusted: a bound on the Lagrangian is computed from it, in place of a solve.
    """

    form: ConicForm
    point: Array
    multipliers: Array
    by_constraint: list[Any]  # the same multipliers, as each of the problem's cones has them

    @classmethod
    def of(cls, compiled: Compiled, result: Any) -> list[Self]:
        """One, or none if the run is of no use."""
        form, cones = compiled_form(compiled), [*map(cone_of, compiled.problem.constraints)]
        if form is None or not np.isfinite(result.z).all():
            return []
        by_constraint = [cone and cone.multipliers() for cone in cones]
        return [cls(form, np.array(result.x), np.array(result.z), by_constraint)]


def check_problem(
    problem: cp.Problem, *, tol: float = 1e-6, names: Mapping[str, cp.Constraint] | None = None
) -> Report:
    """Judge the values that a convex problem's variables and multipliers hold now.

    The problem need not be an SVM, and it is left as it is. Its constraints may be equalities,
    inequalities, `SOC`, `PSD`, `ExpCone`, `PowCone3D` and `PowConeND`. With any other, with integer
    or complex variables, or with a value missing, the report's `undecided` gives the reason.

    Args:
        problem: A cvxpy problem that has been solved.
        tol: The most that each relative residual may be.
        names: What the report should call the constraints. By default it numbers them.
    """
    if not isinstance(problem, cp.Problem):
        raise InputError(f"check_problem needs a cvxpy Problem, not a {type(problem).__name__}")
    require_positive("tol", tol)
    return check_values(problem, tol, names or {})


def check_values(
    problem: cp.Problem,
    tol: float,
    names: Mapping[str, cp.Constraint],
    pinned: cp.Variable | None = None,
    certificate: Certificate | None = None,
) -> Report:
    """Where the objective holds a square of the `pinned` variable there is one more condition: a
    gap that is small beside the whole objective says nothing of it unless it is small beside that.
    """
    try:
        with np.errstate(all="ignore"):
            _require_checkable(problem)
            by_id = {each.id: name for name, each in names.items()}
            return _check(problem, tol, by_id, pinned, certificate)
    except UndecidedError as reason:
        return Report(False, tol, rests_on=Basis.BOX, undecided=str(reason))


def _require_checkable(problem: cp.Problem) -> None:
    leaves = [*problem.variables(), *problem.parameters()]
    if not problem.variables():
        raise UndecidedError("the problem has no variables")
    if problem.is_mixed_integer():
        raise UndecidedError("a problem with integer variables has no KKT conditions")
    if not problem.is_dcp():
        raise UndecidedError("cvxpy cannot show that the problem is convex")
    if any(leaf.is_complex() for leaf in [*leaves, *problem.constants()]):
        raise UndecidedError("complex numbers are not supported")
    for leaf in leaves:
        if leaf.value is None and problem.status in INF_OR_UNB:
            raise UndecidedError(f'the solver said "{problem.status}" and left no values to check')
        if leaf.value is None:
            raise UndecidedError(f"{leaf.name()} has no value: solve the problem first")
    for variable in problem.variables():
        if not np.isfinite(dense(variable.value)).all():
            raise UndecidedError(f"{variable.name()} holds a value that is not finite")


def _check(
    problem: cp.Problem,
    tol: float,
    names: Mapping[int, str],
    pinned: cp.Variable | None,
    certificate: Certificate | None,
) -> Report:
    objective, variables = minimized(problem), problem.variables()
    priced = [
        _price(names.get(each.id, f"constraint {position}"), each)
        for position, each in enumerate(problem.constraints)
    ]
    whole = (
        certificate.form if certificate else _compiled(objective, problem.constraints, variables)
    )
    sizes = _variable_sizes(whole, variables, tol)
    conditions = [feasibility(each.name, each.cone, sizes, tol, each.slack) for each in priced]
    conditions += domain_conditions(problem, sizes, tol)
    value = float(dense(objective.value).item())
    if not np.isfinite(value):
        if all(each.ok for each in conditions):
            raise UndecidedError("the objective is not finite here, at the edge of its domain")
        return _report(conditions, tol)

    here = value - sum(each.products().sum() for each in priced)
    slackness = sum(_slackness(each) for each in priced)
    radii = _end_to_end([sizes[variable.id] for variable in variables])
    # A constant added to the objective must not excuse an error.
    terms = [term.item() for term in terms_of(objective)]
    scale, fallback = sum(map(abs, terms)), _smallest_stake(whole, radii)
    moves = whole.flat_directions(radii)
    if certificate is None:
        relaxed = _compiled(objective - sum(each.term() for each in priced), [], variables)
        entries = _end_to_end([dense(variable.value) for variable in variables])
        lower, upper = relaxed.minimum_near(entries, radii, moves, max(scale, tol * fallback))
    else:
        lower = whole.bound_from(certificate.point, certificate.multipliers, radii, moves)
        lower -= sum(map(partial(_repricing, sizes), priced, certificate.by_constraint))
        upper = lower
    # Nothing is small beside an optimum of zero, so there the gap is held against the stakes.
    spread = slackness + abs(here - lower)
    if abs(sum(terms)) <= max(1.001 * spread, min(2 * spread, FINEST_GAP * fallback)):
        scale = max(scale, min(fallback, max(_unit_stake(whole), FINEST_GAP * fallback)))
    bound, shown = max(here - lower, upper - here) / scale, abs(here - upper) / scale

    conditions += [_dual_feasibility(each, sizes, scale, tol) for each in priced]
    conditions += [_complementarity(each, scale, tol) for each in priced]
    unsettled = not bound <= tol and not shown > tol and all(each.ok for each in conditions)
    conditions.append(_condition("stationarity", "the Lagrangian", np.empty(0), bound, tol))
    gap = float(slackness / scale + bound)
    if pinned is not None and (squares := squares_in(objective, pinned)) is not None:
        residual = gap * scale / (100 * squares or FINEST_GAP / tol * scale)
        conditions.append(_condition("distance", "θ to the optimum", np.empty(0), residual, tol))
    report = _report(
        conditions, tol, gap=gap, absolute_gap=gap * scale, scale=scale, objective=value
    )
    if unsettled:
        reason = "the Lagrangian could not be minimized accurately enough"
        return replace(report, undecided=reason, wording="")
    return report


def _report(conditions: Sequence[Condition], tol: float, **figures: Any) -> Report:
    def worst(name: str) -> float:
        return max((each.residual for each in conditions if each.name == name), default=0.0)

    failing = names_of(tuple(each for each in conditions if not each.ok))
    return Report(
        not failing,
        tol,
        measure=partial(tuple, conditions),
        rests_on=Basis.BOX,
        primal_infeasibility=worst("feasibility"),
        dual_infeasibility=worst("dual_feasibility"),
        wording=f"not optimal to {tol:g}; failing: {failing}"
        if failing
        else f"the KKT conditions hold to {tol:g}",
        **figures,
    )


def _compiled(
    objective: cp.Expression, constraints: Sequence[cp.Constraint], variables: Sequence[cp.Variable]
) -> ConicForm:
    try:
        return conic_form(objective, constraints, variables)
    except UNCOMPILABLE as error:
        raise UndecidedError(f"cvxpy cannot compile the Lagrangian: {error}") from None


def _repricing(sizes: Mapping[int, Array], each: _Priced, earlier: Array) -> float:
    """The most that the change from the `earlier` multipliers moves the Lagrangian, in the box."""
    change = np.abs(each.multipliers - earlier)[each.binds]
    if not change.any():
        return 0.0
    return 2 * float(np.sum(change * dense(magnitude(each.cone.slack(), sizes))[each.binds]))


def cone_named(name: str, constraint: cp.Constraint) -> Cone:
    cone = cone_of(constraint)
    if cone is None:
        raise UndecidedError(f"{name} is a {type(constraint).__name__}, which is not supported")
    return cone


def _price(name: str, constraint: cp.Constraint) -> _Priced:
    cone = cone_named(name, constraint)
    given = cone.multipliers()
    if given is None or not np.isfinite(given).all():
        raise UndecidedError(f"{name} has no finite multiplier: use a solver that returns them")
    repair = cone.shortfall(given, dual=True)
    multipliers = given + repair[:, None] * cone.inward(given.shape[1], dual=True)
    return _Priced(name, cone, dense(cone.slack().value), multipliers, repair)


def _end_to_end(values: Sequence[Array]) -> Array:
    return np.concatenate([np.ravel(value, order="F") for value in values])


def _variable_sizes(
    form: ConicForm, variables: Sequence[cp.Variable], tol: float
) -> dict[int, Array]:
    """Each entry's value or its natural size, whichever is larger, by the variable's id."""
    natural = abs(form.reader) @ form.natural_sizes
    values = [np.abs(dense(variable.value)) for variable in variables]
    overall = max(natural.max(), *(value.max() for value in values))
    if not natural.any() and (overall <= tol or not form.b.any()):
        natural, overall = natural + 1, 1.0  # a problem without any scale, solved at the origin
    sizes = {}
    parts = np.split(natural, np.cumsum([variable.size for variable in variables])[:-1])
    for variable, value, part in zip(variables, values, parts, strict=True):
        own = part.reshape(variable.shape, order="F")
        largest = max(value.max(), own.max())
        borrowed = largest if own.any() or largest > tol * overall else overall
        sizes[variable.id] = np.maximum(value, np.where(own > 0, own, borrowed or 1.0))
    return sizes


def _smallest_stake(form: ConicForm, radii: Array) -> float:
    """What one of the cheaper variables adds to the objective at its own size."""
    sizes = form.with_auxiliaries(np.abs(form.lift(radii)))
    stakes = np.abs(form.c) * sizes + 0.01 * form.P.diagonal() * sizes**2
    stakes = stakes[stakes > 0]
    return float(min(np.median(stakes), 100 * stakes.min())) if stakes.size else 1.0


def _unit_stake(form: ConicForm) -> float:
    """The most that a variable of size 1 adds. Large variables must not excuse a large gap."""
    return float(max(np.abs(form.c).max(initial=0.0), form.P.diagonal().max(initial=0.0))) or 1.0


def _row_sizes(cone: Cone, sizes: Mapping[int, Array], tol: float) -> Array:
    """What a violation is measured against: the terms of the row, but never far more than the
    constant they are compared with, or large terms that cancel would excuse anything."""
    terms = dense(magnitude(cone.slack(), sizes)).max(axis=1)
    if not isinstance(cone, Orthant):
        return terms
    constants = map(abs, constants_of(cone.constraint.expr))
    cap = 10 * max((each[np.isfinite(each)].max(initial=0) for each in constants), default=0)
    return np.minimum(terms, cap or np.inf) + 4 * EPSILON / tol * terms


def _condition(name: str, subject: str, parts: Array, total: float, tol: float) -> Condition:
    ok = bool(total <= tol)
    worst = [] if ok else [int(k) for k in np.argsort(-parts)[:5] if parts[k] > total / 100]
    return Condition(name, float(total), tol, ok, tuple(worst), subject)


def feasibility(
    name: str, cone: Cone, sizes: Mapping[int, Array], tol: float, slack: Array | None = None
) -> Condition:
    relative = cone.shortfall(dense(cone.slack().value) if slack is None else slack, dual=False)
    if relative.any():
        relative = np.where(relative == 0, 0.0, relative / _row_sizes(cone, sizes, tol))
        relative = np.nan_to_num(relative, nan=np.inf, posinf=np.inf)
    return _condition("feasibility", name, relative, relative.max(), tol)


def domain_conditions(
    problem: cp.Problem, sizes: Mapping[int, Array], tol: float
) -> Iterator[Condition]:
    """The variables' attributes and the atoms' domains, which carry no multipliers."""
    groups = {f"the attributes of {each.name()}": each.domain for each in problem.variables()}
    sides = [problem.objective.expr, *(arg for each in problem.constraints for arg in each.args)]
    groups["the atoms' domains"] = [each for side in sides for each in _atom_domains(side)]
    for name, constraints in groups.items():
        found = [feasibility(name, cone_named(name, each), sizes, tol) for each in constraints]
        if found:
            yield max(found, key=lambda condition: condition.residual)


def _atom_domains(expression: cp.Expression) -> Iterator[cp.Constraint]:
    if isinstance(expression, Atom) and not expression.is_constant():
        yield from (each for each in own_domain(expression) if each.variables())
        for arg in expression.args:
            yield from _atom_domains(arg)


def _dual_feasibility(
    each: _Priced, sizes: Mapping[int, Array], scale: float, tol: float
) -> Condition:
    parts = each.repair
    if parts.any():
        parts = parts * np.where(each.binds, _row_sizes(each.cone, sizes, tol), 0.0) / scale
    return _condition("dual_feasibility", each.name, parts, parts.max(), tol)


def _slackness(each: _Priced) -> float:
    products = each.products()
    return float(abs(products.sum()) if isinstance(each.cone, Origin) else np.abs(products).sum())


def _complementarity(each: _Priced, scale: float, tol: float) -> Condition:
    parts = np.abs(each.products()) / scale
    return _condition("complementarity", each.name, parts, _slackness(each) / scale, tol)
