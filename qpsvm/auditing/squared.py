"""The judge of LIBLINEAR's squared hinge: min ½‖θ‖² or ‖θ‖₁, plus Σ cₜξₜ².

For α ≥ 0 with Σαy = 0 (and ‖v‖∞ ≤ 1, under the L1 penalty) the gap is again a sum of terms that
are never negative:

    primal − dual = ½‖θ − v‖² or Σ(|θⱼ| − θⱼvⱼ)  +  Σ αₜ·max(0, mₜ − 1)  +  Σ cₜ(ξₜ − αₜ/2cₜ)².
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from formulations.base import Array, CommonForm
from qpsvm.auditing.candidate import Candidate
from qpsvm.auditing.judge import Assessment, Judge
from qpsvm.auditing.newton import best_squared_offset, newton_steps, squared_objective
from qpsvm.certify.family import EPSILON, Problem
from qpsvm.certify.gap import allowed_gap, feasible_alpha
from qpsvm.core.attempt import DEFAULT_TOL
from qpsvm.core.report import Condition, Report, worst_rows

_EXACT = 1e-5  # of the tolerance: a reference this good leaves all of it to the answer


@dataclass(frozen=True, eq=False, repr=False)
class GapReport(Report):
    """Conditions that are already measured."""

    ok: bool
    gap: float
    measured: tuple[Condition, ...]

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.measured

    @property
    def verdict(self) -> str:
        failing = ", ".join(each.name.replace("_", " ") for each in self.measured if not each.ok)
        return f"Not verified: {failing}." if failing else "Optimal: every condition holds."


@dataclass(frozen=True, eq=False)
class SquaredHingeJudge(Judge):
    C: float
    offset: bool
    l1: bool = False
    takes_alpha: ClassVar[bool] = False

    @cached_property
    def problem(self) -> Problem:
        return Problem.pose(self.data, CommonForm(self.C * self.data.weights, self.offset, 1.0))

    @property
    def title(self) -> str:
        penalty = "‖θ‖₁" if self.l1 else "½‖θ‖²"
        return f"min {penalty} + CΣξ² (C={self.C!r}{'' if self.offset else ', offset=False'})"

    @property
    def has_offset(self) -> bool:
        return self.offset

    def assess(self, candidate: Candidate) -> Assessment:
        theta, problem = candidate.theta, self.problem
        assert theta is not None
        centred = (candidate.theta0 or 0.0) + problem.shift_of_scores(theta)
        if candidate.theta0 is None and self.offset:
            centred = best_squared_offset(problem, theta)
        margins = problem.margins(theta, centred)
        alpha = 2 * problem.costs * np.maximum(1 - margins, 0.0)
        found = self._assess(theta, centred, margins, alpha, self.tol)
        if found.kkt.ok or self.optimum is None or self.optimum.alpha is None:
            return found
        return self._assess(theta, centred, margins, self.optimum.alpha, self.tol)

    def solve(self) -> Assessment | str:
        tol, best = min(self.tol, DEFAULT_TOL), None
        for step, margins in newton_steps(self.problem, self.l1):
            found = self._assess(step.theta, step.theta0, margins, step.alpha, tol)
            if best is not None and best.kkt.ok and found.kkt.gap > best.kkt.gap / 2:
                break
            best = found
            if best.kkt.ok and best.kkt.gap <= _EXACT * tol:
                break
        if best is None or not best.kkt.ok:
            return "The optimum is not known: Newton's method did not reach a verified one."
        return best

    def objective(self, answer: Assessment) -> float:
        if answer.theta is None:
            return math.nan
        return squared_objective(self.problem, answer.theta, answer.margins, self.l1)

    def _assess(
        self, theta: Array, centred: float, margins: Array, alpha: Array, tol: float
    ) -> Assessment:
        problem, costs = self.problem, self.problem.costs
        alpha, _ = feasible_alpha(replace(problem, costs=np.where(costs > 0, np.inf, 0.0)), alpha)
        v = problem.weighted_sum(alpha)
        if self.l1:
            shrink = max(1.0, float(np.abs(v).max()))
            alpha = alpha / shrink
            stationarity = float(np.sum(np.abs(theta) - theta * (v / shrink)))
        else:
            stationarity = float((theta - v) @ (theta - v)) / 2
        implied = np.divide(alpha, 2 * costs, out=np.zeros(problem.n), where=costs > 0)
        terms = {
            "margin_slackness": alpha * np.maximum(margins - 1, 0.0),
            "slack_stationarity": costs * (np.maximum(1 - margins, 0.0) - implied) ** 2,
        }
        objective = squared_objective(problem, theta, margins, self.l1)
        if centred and not self.offset:
            unmet = Condition("primal_feasibility", abs(centred), 0.0, ok=False)
            report = GapReport(False, math.inf, (unmet,))
            return Assessment(theta, centred, alpha, margins, math.inf, report)
        gap = stationarity + sum(float(each.sum()) for each in terms.values())
        # The L1 penalty leaves θ itself unpinned, and so does a θ that is all rounding.
        pinned = objective if self.l1 else max(float(theta @ theta), EPSILON * objective)
        limit = allowed_gap(tol, objective, pinned) / objective

        def condition(name: str, size: float, most: float = tol) -> Condition:
            noise, source = 1e3 * EPSILON * objective, self.data.source_rows
            rows = worst_rows(terms[name], noise, source) if name in terms else ()
            return Condition(name, size / objective, most, size / objective <= most, rows)

        conditions = (
            condition("stationarity", stationarity),
            *(condition(name, float(each.sum())) for name, each in terms.items()),
            condition("duality_gap", gap, limit),
        )
        report = GapReport(all(each.ok for each in conditions), gap / objective, conditions)
        theta0 = centred - problem.shift_of_scores(theta)
        return Assessment(theta, theta0, alpha, margins, objective, report)
