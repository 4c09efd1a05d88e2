"""Choose the native method."""

from qpsvm.kkt.problem import Answer, Problem
from qpsvm.solvers.native.interior_point import interior_point
from qpsvm.solvers.outcome import Goal, Outcome


def solve_natively(problem: Problem, goal: Goal, start: Answer | None = None) -> Outcome:
    return interior_point(problem, goal)


def warm_up() -> None:
    """Load the compiled loops now."""
