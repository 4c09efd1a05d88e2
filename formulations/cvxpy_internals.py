"""Every name of cvxpy's that its manual does not promise. No other file may use one.

Importing this loads cvxpy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression as AddExpression
from cvxpy.atoms.affine.affine_atom import AffAtom as AffAtom
from cvxpy.atoms.affine.binary_operators import DivExpression as DivExpression
from cvxpy.atoms.affine.binary_operators import MulExpression as MulExpression
from cvxpy.atoms.affine.promote import Promote as Promote
from cvxpy.atoms.affine.unary_operators import NegExpression as NegExpression
from cvxpy.atoms.atom import Atom as Atom
from cvxpy.lin_ops.lin_utils import ID_COUNTER
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from cvxpy.settings import INF_OR_UNB as INF_OR_UNB
from cvxpy.settings import SOLUTION_PRESENT as SOLUTION_PRESENT

from formulations.base import Array, Indices


def store(variable: cp.Variable, value: Any) -> None:
    """Set its value, even to one that breaks its attributes."""
    variable.save_value(value)


def duals_of(constraint: cp.Constraint) -> list[cp.Variable]:
    """The variables that hold its multiplier: a cone has several."""
    return list(constraint.dual_variables)


def own_domain(atom: Atom) -> list[cp.Constraint]:
    """Where the atom is finite, leaving out the domains of its arguments."""
    return list(atom._domain())


def evaluated(atom: Atom, arguments: Sequence[Any]) -> Any:
    return atom.numeric(arguments)


def substituted(expression: cp.Expression, swaps: Mapping[int, cp.Expression]) -> cp.Expression:
    """A copy with other expressions in place of the objects that have these `id`s."""
    return expression.tree_copy(swaps)


def next_id() -> int:
    return int(ID_COUNTER.count)


def continue_ids_from(count: int) -> None:
    """So that, in another process, new variables are told from those of a problem sent to it."""
    ID_COUNTER.count = count


@dataclass(frozen=True, eq=False)
class Compiled:
    """A problem as a solver gets it. Solving it this way raises none of cvxpy's warnings."""

    problem: cp.Problem
    data: Any
    _chain: Any
    _inverse: Any

    @classmethod
    def of(cls, problem: cp.Problem, solver: str, **settings: Any) -> Self:
        return cls(problem, *problem.get_problem_data(solver.upper(), **settings))

    def solve(self, options: Mapping[str, Any]) -> Any:
        """From cold. The result is the solver's own."""
        return self._chain.solve_via_data(self.problem, self.data, False, False, dict(options))

    def read(self, result: Any) -> Any:
        """The solution that `problem.unpack` takes; None if the solver failed."""
        solution = self._chain.invert(result, self._inverse)
        solution.attr = {}  # a solver's own objects could not leave its process
        return solution if solution.status in (*SOLUTION_PRESENT, *INF_OR_UNB) else None

    def unpack(self, result: Any) -> None:
        """End as `problem.solve` does, with its statistics and its errors."""
        self.problem.unpack_results(result, self._chain, self._inverse)

    def multipliers(self, result: Any) -> list[Array]:
        """Of the constraints that the solver saw."""
        by_id = self._chain.solver.invert(result, self._inverse[-1]).dual_vars or {}
        return [np.asarray(each, dtype=float) for each in by_id.values()]

    def columns_of(self, variable: cp.Variable) -> Indices | None:
        """Where its entries are in the solver's vector; None if it was split up or dropped."""
        program = self.data["param_prob"]
        own, *others = self._stand_ins.get(variable.id, [variable.id])
        if others or own not in program.id_to_var:
            return None
        return program.var_id_to_col[own] + np.arange(program.id_to_var[own].size)

    @property
    def variables(self) -> list[cp.Variable]:
        """With those that cvxpy added."""
        return list(self.data["param_prob"].variables)

    @property
    def constraints(self) -> list[cp.Constraint]:
        """With those that cvxpy added, the equalities first."""
        listed = self.data["param_prob"].constraints
        return sorted(listed, key=lambda each: not isinstance(each, cp.constraints.Zero))

    @property
    def constant(self) -> float:
        """Of the objective."""
        return float(self._inverse[-1]["offset"])

    @property
    def clarabel_cones(self) -> list[Any]:
        return list(dims_to_solver_cones(self.data["dims"]))

    @cached_property
    def _stand_ins(self) -> Mapping[int, list[int]]:
        return dict(self._chain.compose_var_id_map())
