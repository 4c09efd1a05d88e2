"""A convex formulation that is no member of the family, judged as the cvxpy problem that it is."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import cvxpy as cp
import numpy as np

from formulations.base import Answer, Array, Declaration, Indices, OrNone
from formulations.cvxpy_internals import (
    duals_of,
    store,
)
from formulations.errors import InputError
from formulations.expressions import variable_ids
from formulations.model import Model
from qpsvm.certify.conic.check import Certificate, check_values
from qpsvm.certify.conic.slacks import own_shortfalls, settle_slacks
from qpsvm.certify.conic.terms import minimized, solved_finely
from qpsvm.certify.proof import undecided
from qpsvm.core.problem import ROUNDING, Problem, on_all_rows
from qpsvm.core.report import Basis, Condition, Report


@dataclass(frozen=True, eq=False)
class ConicProblem(Problem):
    """It is declared once, on the rows that have weight. An answer is judged by loading it."""

    certificates: list[Certificate] = field(default_factory=list, kw_only=True)  # from a solver

    @cached_property
    def model(self) -> Model:
        rows = self.rows if len(self._kept) == self.n else self.rows.take(self._kept)
        return Model.on(
            self.data.weighted_rows(),
            self.formulation.offset,
            scales=rows.spreads(self.formulation.offset),
            centre=self.centre,
            centred=rows.X if rows.sparse else rows.dense(),
        )

    @cached_property
    def declaration(self) -> Declaration:
        declaration = self.formulation.write(self.model)
        if declaration.problem.is_mixed_integer():
            raise InputError(
                f"{self.formulation!r} has integer variables, so no answer could be checked"
            )
        parts = {f"the constraint {k!r}": each for k, each in declaration.constraints.items()}
        for name, part in {"the objective": declaration.problem.objective, **parts}.items():
            if not part.is_dcp():
                raise InputError(
                    f"{name} of {self.formulation!r} is not convex by cvxpy's rules (DCP)"
                )
        return declaration

    def read(self) -> Answer:
        """The answer that the declaration holds, with each slack at what the classifier needs."""
        settle_slacks(self.declaration.problem, self.model)
        answer = self.declaration.read()
        alpha: OrNone = (
            None if answer.alpha is None else on_all_rows(answer.alpha, self._kept, self.n)
        )
        if self.formulation.is_dual:
            theta = self.weighted_sum(alpha) if answer.theta is None else answer.theta
            return replace(answer, theta=theta, theta0=answer.theta0 or 0.0, alpha=alpha)
        theta0 = float(self.model.offset_variable.value) / (answer.level or 1.0)
        return replace(answer, theta0=theta0, alpha=alpha)

    def load(self, answer: Answer) -> None:
        """Put the answer into the declaration. Its variables go by order: names may be made up."""
        declaration, m = self.declaration, self.model
        own = [each for k, each in declaration.variables.items() if k not in ("theta", "theta0")]
        for variable, value in zip(own, answer.variables.values(), strict=False):
            store(variable, np.reshape(value, variable.shape))
        if not self.formulation.is_dual:
            store(m.theta_variable, (answer.level or 1.0) * answer.theta * m.scales)
            if m.offset:
                store(m.offset_variable, np.array((answer.level or 1.0) * answer.theta0))
        for name, constraint in declaration.constraints.items():
            duals, given = duals_of(constraint), answer.multipliers.get(name)
            ends = np.cumsum([dual.size for dual in duals])[:-1]
            parts = [None] * len(duals) if given is None else np.split(np.ravel(given), ends)
            for dual, part in zip(duals, parts, strict=True):
                store(dual, None if part is None else part.reshape(dual.shape))

    def screen(self, answer: Answer, tol: float, margins: Array | None = None) -> Report:
        margins = self.margins(answer.theta, answer.theta0)
        stray = answer.theta0 and not self.formulation.offset
        if stray or (self._has_own_variables and not answer.variables):
            unmet = (Condition("feasibility", math.inf, tol, False, subject="the constraints"),)
            infeasible = Report(False, tol, measure=partial(tuple, unmet), rests_on=Basis.BOX)
            return replace(infeasible, primal_infeasibility=math.inf, margins=margins)
        self.load(answer)
        problem, names = self.declaration.problem, self.declaration.constraints
        pinned = None if self.formulation.is_dual else self.model.theta_variable
        report = check_values(problem, tol, names, pinned, next(iter(self.certificates), None))
        is_flat = report.ok and answer.alpha is not None and not answer.theta.any()
        is_pinned = is_flat and any(each.name == "distance" for each in report.details)
        blur = max(report.absolute_gap, ROUNDING * report.scale)
        if is_pinned and blur > self.gap_at_zero(answer.alpha, report.scale):
            report = undecided(replace(report, wording=""), report.gap)
        return replace(report, margins=margins)

    def completions(
        self, part: Answer, tol: float, optimum: Callable[[], Answer | None]
    ) -> Iterator[Answer]:
        """The other variables get the best values that θ and θ₀ allow. The multipliers are the
        optimum's, which suit every optimal answer."""
        if part.variables:  # a solver's answer to the whole declaration
            theta = self.weighted_sum(part.alpha) if part.theta is None else part.theta
            level = 1.0 if self.declaration.level is None else part.level
            yield self.centred(replace(part, theta=theta, level=level))
            return
        if self.formulation.is_dual:
            raise InputError(
                f"{self.formulation!r} is not written in θ: set the variables of "
                "qpsvm.declare(...), and pass its problem to qpsvm.check_problem"
            )
        best = optimum()
        given = self.centred(part, best)
        if given.theta0 and not self.formulation.offset:
            yield replace(given, level=1.0)
            return
        if best is not None:  # where slack is very dear, solving for it adds too much error
            theta0 = best.theta0 if given.theta0 is None else given.theta0
            self.load(replace(best, theta=given.theta, theta0=theta0))
            yield self.read()
        yield self._with_the_rest(given, best, tol)

    def findings(self, answer: Answer, report: Report) -> dict[str, Any]:
        def per_row(values: Array) -> Array:
            fits = values.shape == self._kept.shape
            return on_all_rows(values, self._kept, self.n) if fits else values

        found = super().findings(answer, report)
        if self.formulation.is_dual or report.primal_infeasibility == math.inf:
            shortfalls = None
        else:
            self.load(answer)
            shortfalls = own_shortfalls(self.declaration, self.model)
        if shortfalls is not None:
            found["shortfalls"] = 1 - report.margins
            found["shortfalls"][self._kept] = shortfalls / (answer.level or 1.0)
        if isinstance(self.declaration.problem.objective, cp.Maximize) and found["objective"]:
            found["objective"] *= -1
        return found | {
            "multipliers": {name: per_row(each) for name, each in answer.multipliers.items()},
            "variables": {name: per_row(each) for name, each in answer.variables.items()},
        }

    @cached_property
    def _kept(self) -> Indices:
        return np.flatnonzero(self.data.weights)

    @property
    def _has_own_variables(self) -> bool:
        return bool(self.declaration.variables.keys() - {"theta", "theta0"})

    def _with_the_rest(self, given: Answer, best: Answer | None, tol: float) -> Answer:
        """Solve for every variable that is not given. Without any, the answer is infeasible."""
        m, problem, level = self.model, self.declaration.problem, self.declaration.level
        unit = cp.Constant(1.0) if level is None else level
        held = [(m.theta_variable, given.theta * m.scales * unit)]
        if given.theta0 is not None and m.offset:
            held.append((m.offset_variable, given.theta0 * unit))
        fixed = variable_ids(*(variable for variable, _ in held))
        if variable_ids(problem) - fixed:
            # A constraint on the answer alone is the check's to judge, with its tolerance.
            kept = [each for each in problem.constraints if variable_ids(each) - fixed]
            size = 1.0
            if best is not None:  # some of the solver's tolerances are absolute
                self.load(best)
                size = abs(float(problem.objective.value)) or 1.0
            cost = cp.Minimize(minimized(problem) / size)
            rest = cp.Problem(cost, kept + [variable == value for variable, value in held])
            if not solved_finely(rest, tol / 1e4):
                return replace(given, theta0=given.theta0 or 0.0, level=1.0)
        for variable, value in held:
            store(variable, np.asarray(value.value))
        sizes = {
            k: sum(each.size for each in duals_of(c))
            for k, c in self.declaration.constraints.items()
        }
        none = {name: np.zeros(size) for name, size in sizes.items()}
        return replace(self.read(), multipliers=none if best is None else best.multipliers)
