"""Call a cvxpy solver without its warnings, which would need the process's filters changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from formulations.base import Array


@dataclass(frozen=True, eq=False)
class Compiled:
    problem: cp.Problem
    data: Any
    chain: Any
    inverse: Any

    @classmethod
    def of(cls, problem: cp.Problem, solver: str, options: Mapping[str, Any]) -> "Compiled":
        return cls(problem, *problem.get_problem_data(solver.upper(), solver_opts=dict(options)))

    def solve(self, options: Mapping[str, Any]) -> Any:
        """From cold. The result is the solver's own."""
        return self.chain.solve_via_data(self.problem, self.data, False, False, dict(options))

    def read(self, result: Any) -> Any:
        """The solution that `problem.unpack` takes; None if the solver failed."""
        solution = self.chain.invert(result, self.inverse)
        usable = solution.status in (*cp.settings.SOLUTION_PRESENT, *cp.settings.INF_OR_UNB)
        return solution if usable else None

    def multipliers(self, result: Any) -> list[Array]:
        by_id = self.chain.solver.invert(result, self.inverse[-1]).dual_vars or {}
        return [np.asarray(each, dtype=float) for each in by_id.values()]
