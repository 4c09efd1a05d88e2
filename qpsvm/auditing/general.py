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

from formulations.base import Array, CommonForm, Declaration, Examples, Formulation
from formulations.custom import Constrained, Model
from formulations.errors import InputError
from formulations.parts import Classifier, classifier
from formulations.variants import NuSVM
from qpsvm.auditing.candidate import Candidate
from qpsvm.auditing.judge import Assessment, Judge, as_optimum
from qpsvm.certify.conic.check import check_problem
from qpsvm.certify.conic.slacks import settle_slacks
from qpsvm.certify.family import Problem
from qpsvm.certify.gap import offset_doubt
from qpsvm.certify.problem_report import ProblemCondition, ProblemReport
from qpsvm.core import solve as runner
from qpsvm.core.attempt import DEFAULT_TOL, Goal
from qpsvm.core.solution import Solution
from qpsvm.solvers.cvxpy.family import run_solver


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
    def _problem(self) -> Problem:
        """The rows about their centre, where the offset is a variable of moderate size."""
        return Problem.pose(self.data, CommonForm(self.data.weights, self.has_offset, 1.0))

    @cached_property
    def _unknowns(self) -> Classifier:
        kept = self._problem.take(np.flatnonzero(self.data.weights))
        X = kept.rows.X if kept.rows.sparse else kept.rows.dense()
        return classifier(Examples(X, kept.y, kept.costs), self.has_offset)

    @cached_property
    def _declaration(self) -> Declaration:
        model, centre = self._unknowns, self._problem.centre
        theta0 = model.theta0 if centre is None else model.theta0 - centre @ model.theta
        stated = Model.on(self._solution.data, replace(model, theta0=theta0))
        declaration = self.formulation.declare(stated)
        if declaration.variables.get("theta") is not model.theta:
            raise InputError(
                f"{self.title} is not written in θ: set the variables of qpsvm.declare(...), and "
                "pass its problem to qpsvm.check_problem"
            )
        return declaration

    @property
    def _sense(self) -> float:
        return -1.0 if isinstance(self._declaration.problem.objective, cp.Maximize) else 1.0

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
        # Far from the origin θ₀ has lost digits that the margins still hold.
        scores = self._problem.rows.scores(best.theta)
        offsets = best.margins * self._solution.data.y - scores[self.data.weights > 0]
        margins = self.data.y * (scores + np.median(offsets))
        return replace(best, alpha=None, margins=margins, objective=self._sense * best.objective)

    def objective(self, answer: Assessment) -> float:
        return math.nan

    @property
    def has_offset(self) -> bool:
        return self.formulation.offset

    def assess(self, candidate: Candidate) -> Assessment:
        theta, best = candidate.theta, self.optimum
        assert theta is not None
        if candidate.theta0 and not self.has_offset:
            return self._infeasible(theta, candidate.theta0, candidate.theta0)
        shift = self._problem.shift_of_scores(theta)
        given = None if candidate.theta0 is None else candidate.theta0 + shift

        def assessed(centred: float) -> Assessment:
            theta0 = centred - shift if candidate.theta0 is None else candidate.theta0
            return self._as_it_stands(theta, theta0, centred)

        borrowed = None
        if best is not None:
            centred = self._centred_offset(best)
            if given is not None:  # the rounding of θ₀ excuses θ₀, and nothing else
                doubt = offset_doubt(self._problem, theta, given - shift)
                given = centred = float(np.clip(centred, given - doubt, given + doubt))
            self._borrow_the_optimums_rest(theta, centred)
            borrowed = assessed(centred)
            if borrowed.kkt.ok:
                return borrowed
        claim, centred = self._complete(theta, given)
        if claim.startswith("optimal"):
            completed = assessed(centred)
            dearer = borrowed is not None and borrowed.objective < completed.objective
            return borrowed if borrowed and dearer and not completed.kkt.ok else completed
        if borrowed is not None and borrowed.objective < math.inf:
            return borrowed
        if claim.startswith("infeasible"):
            return self._infeasible(theta, centred - shift, centred)
        raise InputError(f"the other variables of {self.title} could not be found: {claim}")

    def _centred_offset(self, answer: Assessment) -> float:
        if answer.theta is None or not self.has_offset:
            return 0.0
        scores = self._problem.rows.scores(answer.theta)
        return float(np.median(answer.margins * self.data.y - scores))

    def _infeasible(self, theta: Array, theta0: float, centred: float) -> Assessment:
        unmet = ProblemCondition("feasibility", "the constraints", math.inf, ok=False)
        margins = self._problem.margins(theta, centred)
        return Assessment(theta, theta0, None, margins, math.inf, ProblemReport((unmet,), self.tol))

    def _as_it_stands(self, theta: Array, theta0: float, centred: float) -> Assessment:
        """Judge the values that the declaration's variables hold."""
        problem, margins = self._declaration.problem, self._problem.margins(theta, centred)
        settle_slacks(problem, self._unknowns)
        report = self._report(margins, self.optimum)
        feasible = all(each.name != "feasibility" for each in report.failures)
        objective = self._sense * float(problem.objective.value) if feasible else math.inf
        return Assessment(theta, theta0, None, margins, objective, report)

    def _borrow_the_optimums_rest(self, theta: Array, centred: float) -> None:
        """Where slack is very dear, solving for it afresh adds more error than is allowed."""
        model, known = self._unknowns, self._solution.variables
        named = self._declaration.variables.items()
        others = [variable for name, variable in named if name not in ("theta", "theta0")]
        for variable, value in zip(others, known.values(), strict=True):
            variable.save_value(np.reshape(value, variable.shape))
        unit = float(known["rho"]) if self._divided_by_rho else 1.0
        model.theta.value = unit * theta
        if self.has_offset:
            model.theta0.value = unit * centred

    def _report(self, margins: Array, best: Assessment | None) -> ProblemReport:
        if best is None:
            return ProblemReport((), self.tol, undecided="there are no optimal multipliers")
        self._load_multipliers()
        problem = self._declaration.problem
        report = check_problem(problem, tol=self.tol, names=self._declaration.constraints)
        if not problem.objective.expr.has_quadratic_term():
            return report
        return replace(report, details=(*report.details, self._nearness(margins, best)))

    def _complete(self, theta: Array, centred: float | None) -> tuple[str, float]:
        """Give every variable its value. Returns the solver's status, and the centred θ₀."""
        model, problem = self._unknowns, self._declaration.problem
        unit = self._declaration.variables["rho"] if self._divided_by_rho else cp.Constant(1.0)
        given = [(model.theta, theta * unit)]
        if centred is not None and self.has_offset:
            given.append((model.theta0, centred * unit))
        claim, fixed = "optimal", {variable.id for variable, _ in given}
        if any(each.id not in fixed for each in problem.variables()):
            # A constraint on the answer alone is the check's to judge, with its tolerance.
            kept = [
                each for each in problem.constraints if {v.id for v in each.variables()} - fixed
            ]
            # Some of the solver's tolerances are absolute, so the objective is brought near 1.
            size = abs(self._solution.objective or 1.0)
            rest = cp.Problem(
                problem.objective * (1 / size), kept + [part == value for part, value in given]
            )
            claim = run_solver(rest, "clarabel", self.tol / 1e4, Goal())
        if not claim.startswith("optimal"):
            return claim, centred or 0.0
        for variable, value in given:
            variable.value = value.value
        if centred is None:
            centred = float(model.theta0.value / (unit.value or 1.0))
        return claim, centred

    def _load_multipliers(self) -> None:
        for name, constraint in self._declaration.constraints.items():
            duals = constraint.dual_variables
            ends = np.cumsum([dual.size for dual in duals])[:-1]
            parts = np.split(np.ravel(self._solution.multipliers[name]), ends)
            for dual, part in zip(duals, parts, strict=True):
                dual.save_value(part.reshape(dual.shape))

    def _nearness(self, margins: Array, best: Assessment) -> ProblemCondition:
        """A gap that is small beside a large loss does not pin θ, so the scores must agree too."""
        y = self.data.y
        if self._divided_by_rho and (rho := self._solution.variables["rho"]):
            margins = margins * self._declaration.variables["rho"].value / rho
        apart, spread = np.std((margins - best.margins) * y), np.std(best.margins * y)
        residual = float(apart / max(float(spread), DEFAULT_TOL) / 10) ** 2
        return ProblemCondition("distance", "θ to the optimum", residual, residual <= self.tol)
