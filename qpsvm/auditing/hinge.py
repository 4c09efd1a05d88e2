"""The judge of the five standard formulations."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from formulations.base import Array, CommonForm, StandardFormulation
from formulations.errors import InputError
from formulations.soft_margin import SoftMargin, SoftMarginDual
from qpsvm.auditing.candidate import Candidate
from qpsvm.auditing.judge import Assessment, Judge, PenalizedOffset, as_optimum
from qpsvm.auditing.squared import SquaredHingeJudge
from qpsvm.certify.family import Answer, Problem
from qpsvm.certify.gap import Dual, centred_answer, check_answer, feasible_alpha
from qpsvm.certify.offset import offset_interval
from qpsvm.certify.recover import alpha_within, recover_alpha
from qpsvm.core import solve as runner
from qpsvm.core.attempt import DEFAULT_TOL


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

    @property
    def has_offset(self) -> bool:
        return self.formulation.offset

    def assess(self, candidate: Candidate) -> Assessment:
        theta, alpha = candidate.theta, candidate.alpha
        if theta is not None and self.form.kernel is not None:
            raise InputError("with a kernel there is no θ: give alpha, and theta0 if you have it")
        found = self._assess(candidate)
        if found.kkt.ok or (theta is not None and alpha is not None) or self.optimum is None:
            return found
        # The part that was filled in may be at fault. The optimum's own suits any optimal answer.
        if alpha is None:
            return self._assess(replace(candidate, alpha=self.optimum.alpha))
        paired = self._assess(replace(candidate, theta=self._weights_of(self.optimum)))
        return paired if paired.kkt.ok else found

    def solve(self) -> Assessment | str:
        return as_optimum(runner.solve(self.formulation, self.data, tol=min(self.tol, DEFAULT_TOL)))

    def objective(self, answer: Assessment) -> float:
        if np.isinf(self.form.costs).any():  # a separator is told apart, whatever its scale
            return math.nan if answer.margins[self.data.weights > 0].min() > 0 else math.inf
        if answer.theta0 and not self.form.offset:
            return math.inf
        return self.form.unit * self.problem.objective(self._weights_of(answer), answer.margins)

    def has_optimal_alpha_near(self, alpha: Array, reach: float) -> bool:
        if super().has_optimal_alpha_near(alpha, reach):
            return True
        best = self.optimum
        if best is None or best.theta is None:
            return False
        other = alpha_within(self.problem, best.theta, best.margins, alpha - reach, alpha + reach)
        return other is not None and self._assess(Candidate(best.theta, None, other)).kkt.ok

    def neighbours(self) -> Iterator[tuple[str, Judge]]:
        data, offset, n = self.data, self.form.offset, float(self.data.weights.sum())
        C, kernel = float(self.form.costs.max() / data.weights.max()), self.form.kernel

        def posed(cost: float, offset: bool = offset) -> Judge:
            if kernel is None:
                return HingeJudge(data, self.tol, SoftMargin(cost, offset=offset))
            return HingeJudge(data, self.tol, SoftMarginDual(cost, offset=offset, kernel=kernel))

        if math.isfinite(C):
            halved, doubled = "θ·θ in place of ½‖θ‖²", "½‖θ‖² in place of θ·θ"
            yield f"the other convention for C (half the cost, as from {halved})", posed(C / 2)
            yield f"the other convention for C (twice the cost, as from {doubled})", posed(C * 2)
            yield "the problem with the mean loss in place of the sum (C/n)", posed(C / n)
            yield "the problem with the summed loss in place of the mean (nC)", posed(C * n)
        if offset:
            yield "the problem with no offset (θ₀ = 0, or a dual without Σαy = 0)", posed(C, False)
        else:
            yield "the problem with an offset, which this one lacks", posed(C, True)
        if kernel is not None:
            return
        if offset:
            penalized = PenalizedOffset(data, self.tol, posed(C, False), 1.0)
            yield "the problem with a penalized offset (a column of ones in X)", penalized
        if math.isfinite(C):
            yield "the squared hinge loss", SquaredHingeJudge(data, self.tol, C, offset)
            if offset:
                squared = SquaredHingeJudge(data, self.tol, C, offset=False)
                yield (
                    "the squared hinge loss with a penalized offset, which is LinearSVC's default",
                    PenalizedOffset(data, self.tol, squared, 1.0),
                )
            yield "the hard margin", posed(math.inf)

    def _weights_of(self, answer: Assessment) -> Array:
        """θ as the checker holds it: with a kernel, as the coefficients αₜyₜ."""
        if answer.theta is not None:
            return answer.theta
        assert answer.alpha is not None
        return answer.alpha * self.data.y

    def _assess(self, candidate: Candidate) -> Assessment:
        problem, dual = self.problem, None
        theta, theta0, alpha = candidate.theta, candidate.theta0, candidate.alpha
        if theta is None:
            assert alpha is not None
            theta = problem.weighted_sum(alpha)
        if alpha is None:
            scores = problem.rows.scores(theta)
        else:
            feasible, repair = feasible_alpha(problem, alpha)
            scores, v = problem.rows.scores_and_combination(theta, feasible * problem.y)
            dual = Dual(feasible, repair, v)
        if theta0 is None:
            centred = sum(offset_interval(problem, scores)) / 2
            theta0 = centred - problem.shift_of_scores(theta)
        else:
            centred = centred_answer(problem, theta, theta0, np.empty(0), scores).theta0
        scores += centred
        margins = np.multiply(scores, problem.y, out=scores)
        if alpha is None:
            alpha = recover_alpha(problem, theta, centred, self.tol, margins)
        kkt = check_answer(problem, Answer(theta, centred, alpha), self.tol, margins, dual)
        if self.data.source_rows is not None:
            kkt = replace(kkt, source_rows=self.data.source_rows)
        broken = kkt.beyond_rounding.primal > self.tol
        objective = math.inf if broken else self.form.unit * kkt.objective
        theta = theta if self.form.kernel is None else None
        return Assessment(theta, theta0, alpha, margins, objective, kkt)
