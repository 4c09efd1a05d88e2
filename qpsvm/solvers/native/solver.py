"""Our own solver, behind the interface that all share."""

from collections.abc import Iterator
from dataclasses import dataclass

from formulations.base import Answer
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import Problem
from qpsvm.solvers.fewer_rows import on_weighted_rows
from qpsvm.solvers.level import search_level
from qpsvm.solvers.native.active_set import LARGEST_BASIS
from qpsvm.solvers.native.kernel.strategy import solve_with_kernel
from qpsvm.solvers.native.strategy import solve_natively
from qpsvm.threads import ONE_THREAD


@dataclass(frozen=True)
class NativeSolver:
    name: str = "native"

    def supports(self, problem: Problem) -> bool:
        """Any loss under ½‖θ‖², and under an L1 term unless that needs sparse factors."""
        if not isinstance(problem, FamilyProblem):
            return False
        penalty = problem.form.penalty
        if penalty.is_plain or penalty.general is not None:
            return penalty.is_plain
        is_large = problem.rows.sparse and min(problem.n, problem.d) > LARGEST_BASIS
        return problem.smooth or not (problem.hard or problem.form.nu or is_large or not penalty.l1)

    def propose(
        self, problem: FamilyProblem, goal: Goal, start: Answer | None
    ) -> Iterator[Attempt]:
        if problem.form.kernel is not None:
            with ONE_THREAD:
                found = search_level(problem, goal, start, solve_with_kernel)
            yield found
        else:
            yield on_weighted_rows(problem, goal, start, solve_linear)


def solve_linear(problem: FamilyProblem, goal: Goal, start: Answer | None) -> Attempt:
    """Solve on plain rows whose costs are all positive."""
    return search_level(problem, goal, start, solve_natively)
