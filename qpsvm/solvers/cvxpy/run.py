"""Hand a cvxpy problem to a solver."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from formulations.base import Array, Examples, Matrix
from formulations.errors import InputError
from formulations.kernels import Kernel
from qpsvm.core.attempt import Goal
from qpsvm.kernels.rows import require_gram
from qpsvm.limits import require_memory
from qpsvm.solvers.cvxpy.quirks import quirks_of, solver_options

if TYPE_CHECKING:
    import cvxpy as cp

SMALL_ROWS = 500  # up to here a problem is always passed whole
MOST_ROWS = 500_000
_BYTES_PER_NUMBER = 300  # cvxpy's copies of the matrix, and the solver's factors
_INSTEAD = 'use fewer rows, or solver="native", which needs no copy of the data'


@dataclass(frozen=True, eq=False)
class Run:
    """The status that a solver claimed, with what cvxpy compiled and what the solver returned."""

    claim: str
    compiled: Any = None
    result: Any = None

    def all_multipliers(self) -> list[Array]:
        """Those of the constraints that the solver saw, which include the ones that cvxpy added."""
        if not self.compiled:
            return []
        _, chain, inverse = self.compiled
        by_id = chain.solver.invert(self.result, inverse[-1]).dual_vars or {}
        return [np.asarray(each, dtype=float) for each in by_id.values()]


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
    """Solve from cold, leaving the values in the variables."""
    import cvxpy as cp

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # "may be inaccurate": the check will say
        try:
            data, chain, inverse = problem.get_problem_data(
                solver.upper(), solver_opts=dict(quirks_of(solver).always)
            )
        except cp.SolverError:
            raise InputError(f"{solver} cannot solve this kind of problem; try clarabel") from None
        options = solver_options(solver, tol, goal.seconds_left)
        options |= dict(quirks_of(solver).always) | settings
        try:
            result = chain.solve_via_data(problem, data, False, False, options)
            if quirks_of(solver).interrupted(result):
                raise KeyboardInterrupt
            problem.unpack_results(result, chain, inverse)
        except (cp.SolverError, ValueError):
            return Run("solver_error")
    return Run(str(problem.status), (data, chain, inverse), result)
