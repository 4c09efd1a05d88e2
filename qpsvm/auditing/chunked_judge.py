"""A judge of answers on rows in chunks. Each answer takes a pass, and the optimum a few more."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from formulations.base import Answer, Array
from qpsvm.auditing.judge import Judge
from qpsvm.core.attempt import DEFAULT_TOL, Goal
from qpsvm.core.problem import Problem
from qpsvm.core.solution import Solution
from qpsvm.core.solve import solved_in_chunks
from qpsvm.solvers.chunked.passes import Passes


@dataclass(frozen=True, eq=False)
class ChunkedJudge(Judge):
    """`data` is the sample, which serves only to guess what went wrong."""

    @cached_property
    def problem(self) -> Problem:
        return self._passes.sample

    @cached_property
    def neighbours(self) -> list[tuple[str, Judge]]:
        return []  # each would take a solve

    def assess(self, candidate: Answer) -> Solution:
        outcome = self._passes.check(candidate, Goal(self.tol))
        small = self._as_solution(outcome.problem, candidate, outcome.attempt)
        return self._passes.solution(small, outcome, candidate.alpha)

    def at_hand(self, solution: Solution) -> Solution:
        scores = self.data.X @ solution.theta + solution.theta0
        return replace(solution, margins=self.data.y * scores, alpha=None)

    def has_optimal_alpha_near(self, alpha: Array, reach: float) -> bool:
        best: Any = self.optimum
        return best is not None and bool(np.abs(alpha - best.alpha).max() <= reach)

    def _solve(self) -> Solution:
        return solved_in_chunks(self._passes, "auto", Goal(min(self.tol, DEFAULT_TOL)))

    @cached_property
    def _passes(self) -> Passes:
        return Passes(self.formulation, self.data)
