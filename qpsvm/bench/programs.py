"""General solvers of quadratic programs. Their matrices are built off the clock."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from formulations.base import Answer, Array
from formulations.errors import InputError
from formulations.formulation import Formulation
from qpsvm.bench.builtin import ladder_of, package_version
from qpsvm.bench.machine import version
from qpsvm.bench.timed_solver import ENDLESS, Call, CannotPose, Ladder, Reply, TimedSolver, claim_of
from qpsvm.data.dataset import Dataset
from qpsvm.io.export import QuadraticProgram, quadratic_program
from qpsvm.limits import fits_in_memory
from qpsvm.solvers.cvxpy.quirks import solver_options

_TAKE_A_START = ("osqp", "scs", "proxqp", "qpalm", "daqp", "qpoases")


@dataclass(frozen=True, eq=False)
class Matrices:
    program: QuadraticProgram
    formulation: Formulation
    data: Dataset

    def answer(self, x: Array | None, y: Array | None) -> Answer:
        """From a point and any multipliers, signed so that Px + q + Aᵀy = 0."""
        if x is None:
            return Answer()
        program, parts = self.program, self.program.split(x)
        named = np.char.rstrip(np.array(program.rows, str), "0123456789")
        theta0 = None if self.formulation.offset else 0.0
        if self.formulation.is_dual:
            given = {} if y is None else dict(zip(named, y, strict=False))
            if "total" in named and y is None:
                raise CannotPose("ν's dual gives ρ only as a multiplier, and it returns none")
            level = -given.get("total", -1.0) or 1.0
            if "balance" in given:
                theta0 = float(given["balance"] / (-program.q[0] or level))
            return Answer(None, theta0, parts["alpha"] / level, level)
        alpha, level = None, program.variables.level_at(x)
        # A loss in the objective has no name: cvxpy writes its margins as the first constraint.
        margins = named == ("margin" if "margin" in named else named[:1])
        if y is not None and np.count_nonzero(margins) == self.data.n:
            alpha = -y[: len(named)][margins] / (program.variables.unit * level)
        slack = {"slack": parts["slack"]} if "slack" in parts else {}
        theta0 = float(parts["theta0"][0]) if theta0 is None else theta0
        return Answer(parts["theta"], theta0, alpha, math.nan, variables=slack)


def matrices(call: Call, on_factor: bool) -> Matrices:
    formulation, data = call.formulation, call.data
    form = formulation.common_form(data)
    if form is None or form.penalty.general is not None:
        raise CannotPose("matrices are made only for a loss with an L1 or L2 penalty")
    if formulation.kernel is not None and not formulation.is_dual:
        raise CannotPose("with a kernel, matrices are made only for the dual")
    if formulation.is_dual and not form.penalty.l2:
        raise CannotPose("under an L1 penalty the dual's α gives no θ to judge")
    try:
        return _built(_Hashable(formulation), data, on_factor)
    except InputError as error:
        raise CannotPose(str(error)) from None


@dataclass(frozen=True)
class _Hashable:
    """A user's formulation may hold an array, which has no hash."""

    formulation: Formulation

    def __hash__(self) -> int:
        return hash(repr(self.formulation))


@lru_cache(maxsize=1)  # a cell asks again at each tolerance and repeat
def _built(key: _Hashable, data: Dataset, on_factor: bool) -> Matrices:
    program = quadratic_program(key.formulation, data, factor=on_factor)
    return Matrices(program, key.formulation, data)


@dataclass(frozen=True)
class ThroughQpsolvers(TimedSolver):
    solver: str
    on_factor: bool = False
    modules = ("cvxpy", "qpsolvers")

    @property
    def build(self) -> str:
        own = package_version(self.solver)
        return f"{self.solver} {own}, qpsolvers {version('qpsolvers')}, {self.on_factor}"

    @property
    def starts_warm(self) -> bool:
        return self.solver in _TAKE_A_START

    def ladder(self, accuracy: float) -> Ladder:
        return ladder_of(self.solver, accuracy)

    def solve(self, call: Call) -> Reply:
        import qpsolvers

        posed = matrices(call, self.on_factor)
        program, count = posed.program, posed.program.constraints
        is_equality = program.l[:count] == program.u[:count]
        problem = qpsolvers.Problem(**self._arguments(program, is_equality))
        options = solver_options(self.solver, call.tolerance, patience=ENDLESS)
        with call.watch:
            found = qpsolvers.solve_problem(problem, self.solver, call.start, **options)
        y = np.zeros(count)
        for rows, part, sign in ((is_equality, found.y, 1), (~is_equality, found.z, -1)):
            if rows.any():
                y[rows] = math.nan if part is None else sign * np.asarray(part, float)
        facts = found.extras | {name: _fact(found.extras, name) for name in ("status", "iter")}
        status = "optimal" if found.found else claim_of(facts["status"] or "limit", call)
        x = None if found.x is None else np.asarray(found.x, float)
        answer = posed.answer(x, y if np.isfinite(y).all() else None)
        return Reply(answer, status, facts["iter"] or facts.get("iterations"), x)

    def _arguments(self, program: QuadraticProgram, is_equality: Any) -> dict[str, Any]:
        """Dense for a solver that takes only that, or that can and has a dense P."""
        import qpsolvers

        count, size, A = program.constraints, len(program.q), program.A.tocsr()
        is_dense = self.solver not in qpsolvers.sparse_solvers or (
            self.solver in qpsolvers.dense_solvers and 4 * program.P.nnz > size**2
        )
        if is_dense and not fits_in_memory(40 * size * (size + count)):
            raise CannotPose(f"it needs dense matrices, and {size:,} variables do not fit")
        shaped = (lambda matrix: matrix.toarray()) if is_dense else sparse.csc_matrix
        found = {"P": shaped(program.P), "q": program.q.copy()}
        if len(rows := np.flatnonzero(is_equality)):
            found |= {"A": shaped(A[rows]), "b": program.l[rows]}
        if len(rows := np.flatnonzero(~is_equality)):
            found |= {"G": shaped(-A[rows]), "h": -program.l[rows]}
        if len(bounded := A[count:].indices):
            found |= {"lb": np.full(size, -np.inf), "ub": np.full(size, np.inf)}
            found["lb"][bounded], found["ub"][bounded] = program.l[count:], program.u[count:]
        return found


def _fact(extras: dict[str, Any], name: str) -> Any:
    return extras.get(name, getattr(extras.get("info"), name, None))
