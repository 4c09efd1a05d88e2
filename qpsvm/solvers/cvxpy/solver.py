"""One of cvxpy's solvers, behind the interface that all share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from formulations.base import Answer
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import Problem
from qpsvm.solvers.cvxpy.run import require_declarable
from qpsvm.solvers.fewer_rows import on_weighted_rows
from qpsvm.solvers.native.kernel.strategy import through_factor


@dataclass(frozen=True)
class CvxpySolver:
    name: str

    def supports(self, problem: Problem) -> bool:
        return problem.formulation.problem_kind == "convex"

    def propose(self, problem: Any, goal: Goal, start: Answer | None) -> Iterator[Attempt]:
        # These load cvxpy.
        from qpsvm.solvers.cvxpy.conic import conic_attempts
        from qpsvm.solvers.cvxpy.guided import solve_guided

        solve = partial(solve_guided, self.name)
        if not isinstance(problem, FamilyProblem):
            require_declarable(problem.data)
            yield from conic_attempts(self.name, problem, goal)
        elif problem.form.kernel is not None:
            require_declarable(problem.data, problem.form.kernel)
            yield through_factor(problem, goal, solve)
        else:
            yield on_weighted_rows(problem, goal, start, solve)
