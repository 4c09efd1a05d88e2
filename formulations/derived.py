"""Formulations that are made from another: its dual, and itself with more constraints."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from formulations.base import Constraints, Declaration, Examples
from formulations.common_form import CommonForm
from formulations.errors import InputError
from formulations.expressions import call_user, require_constraints, variable_ids
from formulations.formulation import Formulation
from formulations.model import Model
from formulations.parts import balance, declared, dual, weighted_sum, within_bounds
from formulations.penalties import Penalty, Written

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True, repr=False)
class Derived(Formulation):
    """Its settings are those of `base`."""

    base: Formulation

    def __post_init__(self) -> None:
        vars(self).update(offset=self.base.offset, kernel=self.base.kernel)

    def get_params(self) -> dict[str, Any]:
        return self.base.get_params()

    def with_params(self, **values: Any) -> Self:
        return replace(self, base=self.base.with_params(**values))

    @property
    def price_name(self) -> str:
        return self.base.price_name

    def with_C(self, C: float, total_weight: float) -> Self:
        return replace(self, base=self.base.with_C(C, total_weight))


@dataclass(frozen=True, repr=False)
class Dual(Derived):
    """max Σα − Σ q·αₜ²/(2cₜ) − R*(v)  subject to  lo·cₜ ≤ αₜ ≤ hi·cₜ, Σαₜyₜ = 0."""

    is_dual: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["name"] = f"{self.base.name}-dual"

    def common_form(self, data: Examples) -> CommonForm:
        form = self.base.common_form(data)
        if form is None:
            raise InputError(
                f"{self.base!r} has no dual here: that takes a loss and a convex penalty, with "
                "constraints on θ alone"
            )
        return form

    def write(self, m: Model) -> Declaration:
        import cvxpy as cp

        form = self.common_form(m.whole)
        costs = form.costs(m.weights)
        alpha = cp.Variable(m.n, name="alpha")
        constraints = within_bounds(alpha, *form.loss.bounds(costs)) | balance(m, alpha)
        v = weighted_sum(m, alpha)
        if not form.penalty.is_plain:  # θ is then not v itself, but this constraint's multiplier
            v = cp.Variable(m.d, name="v")
            constraints["stationarity"] = weighted_sum(m, alpha) - v == 0
        conjugate, where_finite = form.penalty.conjugate(v)
        gain = cp.sum(alpha) - conjugate
        if form.loss.q:
            gain -= form.loss.ridge(costs) @ cp.square(alpha) / 2
        unit = form.unit if m.scales is None else 1.0  # a small λ in front costs a solver digits
        return dual(
            cp.Maximize(unit * gain), {**constraints, **where_finite}, alpha, gain_unit=unit
        )

    def dual(self) -> Formulation:
        return self.base

    def __repr__(self) -> str:
        return f"{self.base!r}.dual()"


@dataclass(frozen=True, repr=False)
class Constrained(Derived):
    """`base` with more constraints. Those on θ alone are part of its penalty."""

    rules: tuple[tuple[str, Callable[[Any], cp.Constraint]], ...]
    lists_by_name: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel is not None:
            raise InputError("constraints cannot be added to a formulation with a kernel")
        for name, rule in self.rules:
            if not callable(rule):
                raise InputError(f"{name} must be a function, as in lambda m: m.theta >= 0")
        name = "+".join([self.base.name, *dict(self.rules)])
        vars(self).update(name=name, is_dual=self.base.is_dual)

    def common_form(self, data: Examples) -> CommonForm | None:
        import cvxpy as cp

        form = None if self.is_dual else self.base.common_form(data)
        if form is None or form.nu is not None:  # its rules are on ρ times the classifier
            return None
        theta = cp.Variable(data.d)
        try:
            added = self._added(data, theta=theta).values()
        except InputError:  # they use more than θ, or `write` will say what is wrong
            return None
        if variable_ids(*added) - {theta.id} or not all(each.is_dcp() for each in added):
            return None
        general = partial(self._penalty, form.penalty, data)
        return replace(form, penalty=replace(form.penalty, general=general)) if added else form

    def write(self, m: Model) -> Declaration:
        base = self.base.write(m)
        # A dual has no θ to constrain, only its α.
        names = () if self.is_dual else ("theta", "theta0", "margins")
        added = self._added(m.whole, **{**base.variables, **{k: getattr(m, k) for k in names}})
        if taken := added.keys() & base.constraints.keys():
            raise InputError(f"{self.base!r} already has a constraint named {min(taken)!r}")
        whole = declared(base.problem.objective, {**base.constraints, **added}, base.read)
        return replace(whole, level=base.level)

    def _penalty(self, own: Penalty, data: Examples, theta: cp.Expression) -> Written:
        value, constraints = own.write(theta)
        return value, {**constraints, **self._added(data, theta=theta)}

    def _added(self, data: Examples, /, **unknowns: Any) -> Constraints:
        scope = unknowns | {k: getattr(data, k) for k in ("X", "y", "weights", "extra", "n", "d")}
        where = "the constraint {!r}, which may use " + f"{', '.join(scope)},"
        added = {
            name: call_user(where.format(name), rule, SimpleNamespace(**scope))
            for name, rule in self.rules
        }
        require_constraints(self.name, added)
        return added

    def __repr__(self) -> str:
        return f"{self.base!r}.subject_to({', '.join(dict(self.rules))})"
