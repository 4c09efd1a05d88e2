"""Hand a cvxpy problem to a solver."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from formulations.base import Array, Examples, Matrix
from formulations.errors import InputError
from formulations.kernels import Kernel
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.kernels.rows import require_gram
from qpsvm.limits import require_memory
from qpsvm.solvers.cvxpy.quirks import quirks_of, solver_options
from qpsvm.text import printable

if TYPE_CHECKING:
    import cvxpy as cp

    from formulations.cvxpy_internals import Compiled

SMALL_ROWS = 500  # up to here a problem is always passed whole
MOST_ROWS = 500_000
_BYTES_PER_NUMBER = 300  # cvxpy's copies of the matrix, and the solver's factors
_GRACE = 1.0  # seconds past the limit, for a solver to hand over what it has
_INSTEAD = 'use fewer rows, or solver="native", which needs no copy of the data'


@dataclass(frozen=True, eq=False)
class Run:
    """The status that a solver claimed, or else its `error`, if it gave one."""

    claim: str
    # Those of the constraints that the solver saw, which include the ones that cvxpy added.
    multipliers: Callable[[], list[Array]] | None = None  # None if it left no values
    error: str = ""
    compiled: Compiled | None = None  # with the solver's own `result`, if it ran in this process
    result: Any = None

    def attempt(self) -> Attempt:
        """What it said, with no answer yet."""
        stopped = self.claim == "user_limit"
        return Attempt(claim=self.claim, out_of_iterations=stopped, message=self.error)


def require_declarable(data: Examples, kernel: Kernel | None = None) -> None:
    """Refuse data that cvxpy cannot hold, or would take hours over."""
    if kernel is not None:
        require_gram(data.n, copies=_BYTES_PER_NUMBER / 16)  # its factor is half of a square
    require_room(data.X)


def require_room(X: Matrix) -> None:
    n, d = X.shape
    what = f"a cvxpy problem on {n:,} × {d:,}"
    if n > MOST_ROWS:
        raise InputError(f"{what} is past the limit of {MOST_ROWS:,} rows: {_INSTEAD}")
    require_memory(_BYTES_PER_NUMBER * (X.size + 8 * n + 4 * d), what, _INSTEAD)


def run_solver(
    problem: cp.Problem, solver: str, tol: float | None, goal: Goal, **settings: Any
) -> Run:
    """Solve from cold, leaving the values in the variables.

    Few solvers heed the clock or Ctrl-C while they set up or factor, and some abort when memory
    runs out. So a large problem goes to a worker, which can be ended.
    """
    order = _Order(problem, solver, tol, goal.seconds_left, settings)
    if _work(problem) < quirks_of(solver).most_work or not hasattr(os, "fork"):
        run, solution = order.carry_out()
    else:
        run, solution = _in_worker(order)
    if solution is not None:
        problem.unpack(solution)
    return run


@dataclass(frozen=True, eq=False)
class _Order:
    problem: cp.Problem
    solver: str
    tol: float | None
    seconds: float
    settings: Mapping[str, Any]

    @np.errstate(all="ignore")
    def carry_out(self) -> tuple[Run, Any]:
        import cvxpy as cp

        from formulations.cvxpy_internals import Compiled

        began, solver, quirks = perf_counter(), self.solver, quirks_of(self.solver)
        try:
            compiled = Compiled.of(self.problem, solver, solver_opts=dict(quirks.always))
        except cp.SolverError:
            raise InputError(f"{solver} cannot solve this kind of problem; try clarabel") from None
        options = solver_options(solver, self.tol, self.seconds - (perf_counter() - began))
        try:
            result = compiled.solve({**options, **dict(quirks.always), **self.settings})
            if quirks.interrupted(result):
                raise KeyboardInterrupt
            solution = compiled.read(result)
        except MemoryError:
            raise
        except Exception as error:  # each solver has classes of its own
            said = " ".join(str(error).removeprefix(f"Solver '{solver.upper()}' failed:").split())
            return Run("solver_error", error=f"Its error: {printable(said)}"), None
        if solution is None:
            return Run("solver_error"), None
        multipliers = partial(compiled.multipliers, result)
        return Run(str(solution.status), multipliers, "", compiled, result), solution


def _work(problem: cp.Problem) -> float:
    """About the arithmetic of one step, if the factors of its matrices fill in."""
    matrices = (each.value for each in problem.constants() if each.ndim == 2)
    return sum(min(each.shape) ** 2 * max(each.shape) + 500.0 * each.size for each in matrices)


def _in_worker(order: _Order) -> tuple[Run, Any]:
    from formulations.cvxpy_internals import next_id
    from qpsvm.workers.spare import run_apart
    from qpsvm.workers.worker import Cause, WorkerLost

    if order.seconds <= 0:
        return Run("user_limit"), None
    try:
        found = run_apart(_far_side, (order, next_id()), order.seconds + _GRACE)
    except WorkerLost as loss:
        if loss.cause is Cause.LIMIT:
            return Run("user_limit"), None
        raise InputError(
            f"{order.solver} did not finish, most likely for lack of memory ({loss}): use fewer "
            "rows or columns"
        ) from None
    if isinstance(found, InputError):
        raise found
    return found


def _far_side(given: tuple[_Order, int], _: object) -> tuple[Run, Any] | InputError:
    """Only plain values go back: a solver's own objects cannot leave its process."""
    from formulations.cvxpy_internals import continue_ids_from

    order, first_id = given
    continue_ids_from(first_id)
    try:
        run, solution = order.carry_out()
    except InputError as error:
        return error
    if run.multipliers is None:
        return run, None
    return Run(run.claim, partial(list, run.multipliers())), solution
