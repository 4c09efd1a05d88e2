"""The judge of a convex formulation outside the common form.

The answer gives θ and θ₀. The formulation's other variables get the best values that those allow,
and its multipliers are the optimum's, which suit every optimal answer. `check_problem` decides.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import cvxpy as cp
import numpy as np

from formulations.base import Array, Declaration, Formulation
from formulations.custom import Constrained, Model
from formulations.errors import InputError
from formulations.parts import classifier
from formulations.variants import NuSVM
from qpsvm import runner
from qpsvm.data.rows import Rows
from qpsvm.kkt.general import check_problem
from qpsvm.kkt.problem_report import ProblemCondition, ProblemReport
from qpsvm.solution import Solution
from qpsvm.solvers.declared import run_solver
from qpsvm.solvers.outcome import DEFAULT_TOL, Goal
from qpsvm.verify.candidate import Candidate
from qpsvm.verify.judge import Assessment, Judge, as_optimum


@dataclass(frozen=True, eq=False)
class GeneralJudge(Judge):
    formulation: Formulation
    takes_alpha: ClassVar[bool] = False

    @property
    def title(self) -> str:
        return repr(self.formulation)

    @cached_property
    def _solution(self) -> Solution:
        rows, tol = self.data.weighted_rows(), min(self.tol, DEFAULT_TOL)
        return runner.solve(self.formulation, rows, tol=tol)

    @cached_property
    def _declared(self) -> tuple[Model, Declaration]:
        rows = self._solution.data
        model = Model.on(rows, classifier(rows, self.formulation.offset))
        declaration = self.formulation.declare(model)
        if declaration.variables.get("theta") is not model.theta:
            raise InputError(
                f"{self.title} is not written in θ: set the variables of qpsvm.declare(...), and "
                "pass its problem to qpsvm.check_problem"
            )
        return model, declaration

    @property
    def _sense(self) -> float:
        return -1.0 if isinstance(self._declared[1].problem.objective, cp.Maximize) else 1.0

    @property
    def _divided_by_rho(self) -> bool:
        """The ν-SVM's classifier is stated with its margin at 1: the variables are ρ times it."""
        base = self.formulation
        while isinstance(base, Constrained):
            base = base.base
        return isinstance(base, NuSVM)

    def solve(self) -> Assessment | str:
        best = as_optimum(self._solution)
        if isinstance(best, str) or best.theta is None:
            return best
        margins = self._margins(best.theta, best.theta0)
        return replace(best, alpha=None, margins=margins, objective=self._sense * best.objective)

    def objective(self, answer: Assessment) -> float:
        return math.nan

    def assess(self, candidate: Candidate) -> Assessment:
        theta, best = candidate.theta, self.optimum
        assert theta is not None
        _, declaration = self._declared
        problem, completed = declaration.problem, self._complete(theta, candidate.theta0)
        theta0 = completed or candidate.theta0 or 0.0
        margins = self._margins(theta, theta0)
        if completed is None or (theta0 and not self.formulation.offset):
            unmet = ProblemCondition("feasibility", "the constraints", math.inf, ok=False)
            report = ProblemReport((unmet,), self.tol)
        elif best is None:
            report = ProblemReport((), self.tol, undecided="there are no optimal multipliers")
        else:
            self._load_multipliers()
            report = check_problem(problem, tol=self.tol, names=declaration.constraints)
            if problem.objective.expr.has_quadratic_term():
                report = replace(report, details=(*report.details, self._nearness(margins, best)))
        feasible = all(each.name != "feasibility" for each in report.failures)
        objective = self._sense * float(problem.objective.value) if feasible else math.inf
        return Assessment(theta, theta0, None, margins, objective, report)

    def _complete(self, theta: Array, theta0: float | None) -> float | None:
        """Give every variable its value. Returns θ₀, or None if no values were found."""
        model, declaration = self._declared
        unit = declaration.variables["rho"] if self._divided_by_rho else cp.Constant(1.0)
        given = [(model.theta, theta * unit)]
        if theta0 is not None and self.formulation.offset:
            given.append((model.theta0, theta0 * unit))
        problem, fixed = declaration.problem, {variable.id for variable, _ in given}
        if any(each.id not in fixed for each in problem.variables()):
            # A constraint on the answer alone is the check's to judge, with its tolerance.
            open_ones = [c for c in problem.constraints if {v.id for v in c.variables()} - fixed]
            rest = cp.Problem(
                problem.objective, open_ones + [part == value for part, value in given]
            )
            if not run_solver(rest, "clarabel", self.tol / 1e4, Goal()).startswith("optimal"):
                return None
        for variable, value in given:
            variable.value = value.value
        return float(model.theta0.value / (unit.value or 1.0)) if theta0 is None else theta0

    def _load_multipliers(self) -> None:
        for name, constraint in self._declared[1].constraints.items():
            duals = constraint.dual_variables
            ends = np.cumsum([dual.size for dual in duals])[:-1]
            parts = np.split(np.ravel(self._solution.multipliers[name]), ends)
            for dual, part in zip(duals, parts, strict=True):
                dual.save_value(part.reshape(dual.shape))

    def _margins(self, theta: Array, theta0: float) -> Array:
        return self.data.y * (Rows(self.data.X).scores(theta) + theta0)

    def _nearness(self, margins: Array, best: Assessment) -> ProblemCondition:
        """A gap that is small beside a large loss does not pin θ, so the scores must agree too."""
        y = self.data.y
        if self._divided_by_rho and (rho := self._solution.variables["rho"]):
            margins = margins * self._declared[1].variables["rho"].value / rho
        apart, spread = np.std((margins - best.margins) * y), np.std(best.margins * y)
        residual = float(apart / max(float(spread), DEFAULT_TOL) / 10) ** 2
        return ProblemCondition("distance", "θ to the optimum", residual, residual <= self.tol)
