"""One interface for all solvers, and the table that says which is tried when."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from formulations.base import Answer
from formulations.errors import InputError
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Attempt, Goal, first_settled
from qpsvm.core.problem import Problem
from qpsvm.solvers.cvxpy.solver import CvxpySolver
from qpsvm.solvers.exact_start import exact_start
from qpsvm.solvers.native.solver import NativeSolver
from qpsvm.solvers.other.perceptron import PerceptronSolver
from qpsvm.solvers.other.zero_one import ZeroOneSolver

_NEAR = 1e-5
_ROOM = 0.01
_SECOND_OPINION_CELLS = 100_000


class Solver(Protocol):
    @property
    def name(self) -> str: ...

    def supports(self, problem: Problem) -> bool: ...

    def propose(self, problem: Any, goal: Goal, start: Answer | None) -> Iterator[Attempt]:
        """Attempts at a problem that it supports, each judged by that problem's `certify`."""


# What each name may mean, in the order of trying. Any other name is one of cvxpy's solvers.
_TABLE: dict[str, tuple[Solver, ...]] = {
    "auto": (NativeSolver(), PerceptronSolver(), ZeroOneSolver(), CvxpySolver("clarabel")),
    "native": (NativeSolver(), PerceptronSolver()),
    "scip": (ZeroOneSolver(), CvxpySolver("scip")),
}


def solvers_for(problem: Problem, name: str) -> list[Solver]:
    """The solvers to try in turn. A second is tried only where that is cheap, or under L1."""
    found = [each for each in _TABLE.get(name, (CvxpySolver(name),)) if each.supports(problem)]
    if not found:
        able = next(each.name for each in _TABLE["auto"] if each.supports(problem))
        raise InputError(
            f"{name} cannot solve {problem.formulation!r}: use the solver "
            f"{'auto' if able == 'perceptron' else able}"
        )
    is_cheap = problem.formulation.kernel is None and problem.data.X.size <= _SECOND_OPINION_CELLS
    is_sparsifying = isinstance(problem, FamilyProblem) and problem.form.penalty.l1
    return found if is_cheap or is_sparsifying else found[:1]


def answer(
    problem: Problem, solver: str, goal: Goal, start: Answer | None = None
) -> tuple[str, Attempt]:
    """The first solver's best attempt, unless a later one settles what that did not."""
    found = []
    for each in solvers_for(problem, solver):
        attempt = first_settled(each.propose(problem, goal, start), goal)
        is_ours = solver in ("auto", "native")
        judged = _judged(problem, attempt, goal, is_ours)
        if is_ours and attempt.ok and not judged.ok and attempt.report.gap > _ROOM * goal.tol:
            # It stopped at the very tolerance, which leaves the proof no room for rounding.
            finer = replace(goal, tol=_ROOM * goal.tol)
            if closer := first_settled(each.propose(problem, finer, attempt.answer), goal).answer:
                judged = judged.or_better(
                    _judged(problem, problem.attempt(closer, goal), goal, True)
                )
        found.append((each.name, judged))
        if found[-1][1].settled:
            return found[-1]
        if goal.expired:
            break
    return found[0]


def _judged(problem: Problem, attempt: Attempt, goal: Goal, is_ours: bool) -> Attempt:
    """Exact arithmetic may finish the answer, but a named solver's poor one stays poor."""
    is_near = attempt.settled or (attempt.report is not None and attempt.report.gap <= _NEAR)
    if isinstance(problem, FamilyProblem):
        attempt = replace(attempt, exact_start=partial(exact_start, problem, attempt, goal))
    return problem.settle(attempt, goal, is_ours or (goal.polish and is_near))
