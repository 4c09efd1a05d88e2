"""The KKT conditions of any convex cvxpy problem, at the values it holds now.

With the Lagrangian L = f − Σ⟨λ, slack⟩ and every λ in its dual cone, any feasible z has

    f(x) − f(z)  ≤  Σ⟨λ, slack(x)⟩  +  L(x) − L(z).

The first term is complementary slackness. The largest value of the second is stationarity, in a
form that needs no gradient, so kinks and variable attributes need no special case. Inexact
multipliers leave L unbounded, so z ranges over a box in which every variable may double, vanish
or grow to rival the constants it is compared with.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from formulations.base import Array
from formulations.errors import InputError, require_positive
from qpsvm.certify.conic.cones import Cone, Origin, Orthant, cone_of
from qpsvm.certify.conic.matrices import UNCOMPILABLE, ConicForm, conic_form
from qpsvm.certify.conic.terms import addends, dense, magnitude, minimized
from qpsvm.certify.family import EPSILON
from qpsvm.certify.problem_report import ProblemCondition, ProblemReport


class _UndecidedError(Exception):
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


def check_problem(
    problem: cp.Problem, *, tol: float = 1e-6, names: Mapping[str, cp.Constraint] | None = None
) -> ProblemReport:
    """Judge the values that `problem`'s variables and multipliers hold, and leave them as they are.

    Every residual is relative and must be at most `tol`. The report calls each constraint by its
    key in `names`, or else by its position.
    """
    if not isinstance(problem, cp.Problem):
        raise InputError(f"check_problem needs a cvxpy Problem, not a {type(problem).__name__}")
    require_positive("tol", tol)
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            _require_checkable(problem)
            return _check(problem, tol, {each.id: name for name, each in (names or {}).items()})
    except _UndecidedError as reason:
        return ProblemReport((), tol, undecided=str(reason))


def _require_checkable(problem: cp.Problem) -> None:
    leaves = [*problem.variables(), *problem.parameters()]
    if not problem.variables():
        raise _UndecidedError("the problem has no variables")
    if problem.is_mixed_integer():
        raise _UndecidedError("a problem with integer variables has no KKT conditions")
    if not problem.is_dcp():
        raise _UndecidedError("cvxpy cannot show that the problem is convex")
    if any(leaf.is_complex() for leaf in [*leaves, *problem.constants()]):
        raise _UndecidedError("complex numbers are not supported")
    for leaf in leaves:
        if leaf.value is None and problem.status in cp.settings.INF_OR_UNB:
            raise _UndecidedError(f'the solver said "{problem.status}" and left no values to check')
        if leaf.value is None:
            raise _UndecidedError(f"{leaf.name()} has no value: solve the problem first")
    for variable in problem.variables():
        if not np.isfinite(dense(variable.value)).all():
            raise _UndecidedError(f"{variable.name()} holds a value that is not finite")


def _check(problem: cp.Problem, tol: float, names: Mapping[int, str]) -> ProblemReport:
    objective, variables = minimized(problem), problem.variables()
    priced = [
        _price(names.get(each.id, f"constraint {position}"), each)
        for position, each in enumerate(problem.constraints)
    ]
    try:
        whole = conic_form(objective, problem.constraints, variables)
        relaxed = conic_form(objective - sum(each.term() for each in priced), [], variables)
    except UNCOMPILABLE as error:
        raise _UndecidedError(f"cvxpy cannot compile the Lagrangian: {error}") from None
    sizes = _variable_sizes(whole, variables, tol)
    feasibility = [_feasibility(each.name, each.cone, sizes, tol) for each in priced]
    feasibility += _domains(problem, sizes, tol)
    here = float(dense(objective.value).item())
    if not np.isfinite(here):
        if all(each.ok for each in feasibility):
            raise _UndecidedError("the objective is not finite here, at the edge of its domain")
        return ProblemReport(tuple(feasibility), tol)

    here -= sum(each.products().sum() for each in priced)
    slackness = sum(_slackness(each) for each in priced)
    radii = _end_to_end([sizes[variable.id] for variable in variables])
    entries = _end_to_end([dense(variable.value) for variable in variables])
    # A constant added to the objective must not excuse an error.
    terms = [dense(term.value).item() for term in addends(objective) if not term.is_constant()]
    scale, fallback = sum(map(abs, terms)), _smallest_stake(whole, radii)
    moves = whole.flat_directions(radii)
    lower, upper = relaxed.minimum_near(entries, radii, moves, max(scale, tol * fallback))
    may_be_zero = bool(abs(sum(terms)) <= 2 * (slackness + abs(here - lower)))
    if may_be_zero:  # and nothing is small relative to that
        scale = max(scale, fallback)
    bound, shown = max(here - lower, upper - here) / scale, abs(here - upper) / scale

    conditions = [
        *feasibility,
        *(_dual_feasibility(each, sizes, scale, tol) for each in priced),
        *(_complementarity(each, scale, tol) for each in priced),
        ProblemCondition("stationarity", "the Lagrangian", float(bound), ok=bool(bound <= tol)),
    ]
    unsettled = not bound <= tol and not shown > tol and all(c.ok for c in conditions[:-1])
    return ProblemReport(
        tuple(conditions),
        tol,
        gap=float(slackness / scale + bound),
        scale=scale,
        optimum_may_be_zero=may_be_zero,
        undecided="the Lagrangian could not be minimized accurately enough" if unsettled else None,
    )


def _cone(name: str, constraint: cp.Constraint) -> Cone:
    cone = cone_of(constraint)
    if cone is None:
        raise _UndecidedError(f"{name} is a {type(constraint).__name__}, which is not supported")
    return cone


def _price(name: str, constraint: cp.Constraint) -> _Priced:
    cone = _cone(name, constraint)
    given = cone.multipliers()
    if given is None or not np.isfinite(given).all():
        raise _UndecidedError(f"{name} has no finite multiplier: use a solver that returns them")
    repair = cone.shortfall(given, dual=True)
    multipliers = given + repair[:, None] * cone.inward(given.shape[1], dual=True)
    return _Priced(name, cone, dense(cone.slack().value), multipliers, repair)


def _end_to_end(values: Sequence[Array]) -> Array:
    return np.concatenate([np.ravel(value, order="F") for value in values])


def _variable_sizes(
    form: ConicForm, variables: Sequence[cp.Variable], tol: float
) -> dict[int, Array]:
    """Each entry's value or its natural size, whichever is larger, by the variable's id."""
    natural = abs(form.reader) @ form.natural_sizes()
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


def _row_sizes(cone: Cone, sizes: Mapping[int, Array], tol: float) -> Array:
    """What a violation is measured against: the terms of the row, but never far more than the
    constant they are compared with, or large terms that cancel would excuse anything."""
    terms = dense(magnitude(cone.slack(), sizes)).max(axis=1)
    if not isinstance(cone, Orthant):
        return terms
    constants = [abs(dense(t.value)) for t in addends(cone.constraint.expr) if t.is_constant()]
    cap = 10 * max((each[np.isfinite(each)].max(initial=0) for each in constants), default=0)
    return np.minimum(terms, cap or np.inf) + 4 * EPSILON / tol * terms


def _condition(name: str, subject: str, parts: Array, total: float, tol: float) -> ProblemCondition:
    worst = [int(entry) for entry in np.argsort(-parts)[:5] if parts[entry] > total / 100]
    ok = bool(total <= tol)
    return ProblemCondition(name, subject, float(total), ok, () if ok else tuple(worst))


def _feasibility(name: str, cone: Cone, sizes: Mapping[int, Array], tol: float) -> ProblemCondition:
    violation = cone.shortfall(dense(cone.slack().value), dual=False)
    relative = np.where(violation == 0, 0.0, violation / _row_sizes(cone, sizes, tol))
    relative = np.nan_to_num(relative, nan=np.inf, posinf=np.inf)
    return _condition("feasibility", name, relative, relative.max(), tol)


def _domains(
    problem: cp.Problem, sizes: Mapping[int, Array], tol: float
) -> Iterator[ProblemCondition]:
    """The variables' attributes and the atoms' domains, which carry no multipliers."""
    groups = {f"the attributes of {each.name()}": each.domain for each in problem.variables()}
    sides = [problem.objective.expr, *(arg for each in problem.constraints for arg in each.args)]
    groups["the atoms' domains"] = [each for side in sides for each in _atom_domains(side)]
    for name, constraints in groups.items():
        found = [_feasibility(name, _cone(name, each), sizes, tol) for each in constraints]
        if found:
            yield max(found, key=lambda condition: condition.residual)


def _atom_domains(expression: cp.Expression) -> Iterator[cp.Constraint]:
    if isinstance(expression, cp.atoms.atom.Atom) and not expression.is_constant():
        yield from (each for each in expression._domain() if each.variables())
        for arg in expression.args:
            yield from _atom_domains(arg)


def _dual_feasibility(
    each: _Priced, sizes: Mapping[int, Array], scale: float, tol: float
) -> ProblemCondition:
    rows = np.where(each.binds, _row_sizes(each.cone, sizes, tol), 0.0)
    parts = each.repair * rows / scale
    return _condition("dual_feasibility", each.name, parts, parts.max(), tol)


def _slackness(each: _Priced) -> float:
    products = each.products()
    return float(abs(products.sum()) if isinstance(each.cone, Origin) else np.abs(products).sum())


def _complementarity(each: _Priced, scale: float, tol: float) -> ProblemCondition:
    parts = np.abs(each.products()) / scale
    return _condition("complementarity", each.name, parts, _slackness(each) / scale, tol)
