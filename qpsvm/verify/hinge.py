"""The judge of the five standard formulations."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from formulations.base import Array, CommonForm, StandardFormulation
from formulations.hard_margin import HardMargin
from formulations.soft_margin import SoftMargin
from qpsvm import runner
from qpsvm.kkt.check import KKTReport, centred_answer, check_answer
from qpsvm.kkt.offset import offset_interval
from qpsvm.kkt.problem import Answer, Problem
from qpsvm.kkt.recover import alpha_within, recover_alpha
from qpsvm.solvers.outcome import DEFAULT_TOL
from qpsvm.verify.candidate import Candidate
from qpsvm.verify.judge import Assessment, Judge, PenalizedOffset, as_optimum
from qpsvm.verify.squared import SquaredHingeJudge


@dataclass(frozen=True, eq=False)
class HingeJudge(Judge):
    formulation: StandardFormulation

    @cached_property
    def form(self) -> CommonForm:
        return self.formulation.common_form(self.data.weights)

    @cached_property
    def problem(self) -> Problem:
        return Problem.pose(self.data, self.form)

    @property
    def title(self) -> str:
        return repr(self.formulation)

    def assess(self, candidate: Candidate) -> Assessment:
        theta, alpha = candidate.theta, candidate.alpha
        found = self._assess(candidate)
        if found.kkt.ok or (theta is not None and alpha is not None) or self.optimum is None:
            return found
        # The part that was filled in may be at fault. The optimum's own suits any optimal answer.
        if alpha is None:
            return self._assess(replace(candidate, alpha=self.optimum.alpha))
        paired = self._assess(replace(candidate, theta=self.optimum.theta))
        return paired if paired.kkt.ok else found

    def solve(self) -> Assessment | str:
        return as_optimum(runner.solve(self.formulation, self.data, tol=min(self.tol, DEFAULT_TOL)))

    def objective(self, answer: Assessment) -> float:
        if answer.theta is None or np.isinf(self.form.costs).any():
            return math.nan
        if answer.theta0 and not self.form.offset:
            return math.inf
        return self.form.unit * self.problem.objective(answer.theta, answer.margins)

    def has_optimal_alpha_near(self, alpha: Array, reach: float) -> bool:
        best = self.optimum
        if best is None or best.theta is None or super().has_optimal_alpha_near(alpha, reach):
            return best is not None
        other = alpha_within(self.problem, best.theta, best.margins, alpha - reach, alpha + reach)
        return other is not None and self._assess(Candidate(best.theta, None, other)).kkt.ok

    def neighbours(self) -> Iterator[tuple[str, Judge]]:
        data, offset, n = self.data, self.form.offset, float(self.data.weights.sum())
        C = float(self.form.costs.max() / data.weights.max())

        def posed(cost: float, offset: bool = offset) -> Judge:
            return HingeJudge(data, self.tol, SoftMargin(cost, offset=offset))

        if math.isfinite(C):
            halved, doubled = "θ·θ in place of ½‖θ‖²", "½‖θ‖² in place of θ·θ"
            yield f"the other convention for C (half the cost, as from {halved})", posed(C / 2)
            yield f"the other convention for C (twice the cost, as from {doubled})", posed(C * 2)
            yield "the problem with the mean loss in place of the sum (C/n)", posed(C / n)
            yield "the problem with the summed loss in place of the mean (nC)", posed(C * n)
        if offset:
            yield "the problem with no offset (θ₀ = 0, or a dual without Σαy = 0)", posed(C, False)
            penalized = PenalizedOffset(data, self.tol, posed(C, False), 1.0)
            yield "the problem with a penalized offset (a column of ones in X)", penalized
        else:
            yield "the problem with an offset, which this one lacks", posed(C, True)
        if math.isfinite(C):
            yield "the squared hinge loss", SquaredHingeJudge(data, self.tol, C, offset)
            if offset:
                squared = SquaredHingeJudge(data, self.tol, C, offset=False)
                yield (
                    "the squared hinge loss with a penalized offset, which is LinearSVC's default",
                    PenalizedOffset(data, self.tol, squared, 1.0),
                )
            if self.optimum is not None and self.optimum.margins[data.weights > 0].min() < 1:
                yield "the hard margin", HingeJudge(data, self.tol, HardMargin(offset=offset))

    def _assess(self, candidate: Candidate) -> Assessment:
        problem, theta, theta0, alpha = (
            self.problem,
            candidate.theta,
            candidate.theta0,
            candidate.alpha,
        )
        if theta is None:
            assert alpha is not None
            theta = problem.weighted_sum(alpha)
        scores = problem.rows.scores(theta)
        if theta0 is None:
            centred = sum(offset_interval(problem, scores)) / 2
            theta0 = centred - problem.shift_of_scores(theta)
        else:
            centred = centred_answer(problem, theta, theta0, np.empty(0), scores).theta0
        scores += centred
        margins = np.multiply(scores, problem.y, out=scores)
        if alpha is None:
            alpha = recover_alpha(problem, theta, centred, self.tol, margins)
        kkt: KKTReport = check_answer(problem, Answer(theta, centred, alpha), self.tol, margins)
        if self.data.source_rows is not None:
            kkt = replace(kkt, source_rows=self.data.source_rows)
        feasible = kkt.beyond_rounding.primal <= self.tol
        objective = self.form.unit * kkt.objective if feasible else math.inf
        return Assessment(theta, theta0, alpha, margins, objective, kkt)
