"""cvxpy's solvers, raw, and qpsvm's own."""

import math
from dataclasses import dataclass

from formulations.base import Answer
from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.soft_margin import SoftMargin
from qpsvm.bench.machine import version
from qpsvm.bench.timed_solver import (
    DEFAULTS,
    ENDLESS,
    GAP_OVER_ERROR,
    LOOSE,
    Call,
    CannotPose,
    Ladder,
    Reply,
    TimedSolver,
    claim_of,
)
from qpsvm.core.attempt import DEFAULT_TOL
from qpsvm.core.solve import solve
from qpsvm.solvers.cvxpy.quirks import quirks_of, solver_options
from qpsvm.solvers.cvxpy.run import require_declarable
from qpsvm.solvers.native.warm_up import warm_up

_PACKAGES = {"highs": "highspy", "scip": "pyscipopt", "gurobi": "gurobipy", "copt": "coptpy"}
_PACKAGES |= {"proxqp": "proxsuite"}
_INTERIOR_POINT: tuple[str, ...] = ("clarabel", "piqp", "ecos", "cvxopt", "qoco")
_INTERIOR_POINT += ("gurobi", "mosek", "cplex", "copt", "xpress")


def package_version(solver: str) -> str:
    return version(_PACKAGES.get(solver, solver))


def ladder_of(solver: str, accuracy: float) -> Ladder:
    quirks = quirks_of(solver)
    start = GAP_OVER_ERROR * accuracy if solver in _INTERIOR_POINT else LOOSE
    return Ladder.near(start, quirks.finest, quirks.coarsest) if quirks.tolerances else DEFAULTS


@dataclass(frozen=True)
class ThroughCvxpy(TimedSolver):
    """The formulation as declared: no conditioning, no polish, a new problem for every solve."""

    solver: str
    modules = ("cvxpy",)

    @property
    def build(self) -> str:
        return f"{self.solver} {package_version(self.solver)}, cvxpy {version('cvxpy')}"

    def ladder(self, accuracy: float) -> Ladder:
        return ladder_of(self.solver, accuracy)

    def warm_up(self, formulation: Formulation) -> None:
        """Always on the same problem: on others, even of four points, HiGHS can cycle for ever."""
        super().warm_up(SoftMargin())

    def solve(self, call: Call) -> Reply:
        import cvxpy as cp

        from formulations.cvxpy_internals import Compiled

        formulation, data, tolerance, watch, _ = call
        try:
            require_declarable(data)
        except InputError as error:
            raise CannotPose(str(error)) from None
        options = solver_options(self.solver, tolerance, patience=ENDLESS)
        with watch:
            declaration = formulation.declare(data)
            problem = declaration.problem
            try:
                compiled = Compiled.of(problem, self.solver, solver_opts={})
            except cp.SolverError as error:
                raise CannotPose(str(error)) from None
            watch.compiled()
            compiled.unpack(compiled.solve(options))
        steps = problem.solver_stats.num_iters
        return Reply(declaration.read(), claim_of(problem.status, call), steps)


@dataclass(frozen=True)
class ThroughSolve(TimedSolver):
    """The whole call of `qpsvm.solve`, validation and check included."""

    solver: str
    modules = ("numba", "scipy.linalg", "scipy.sparse")
    must_claim = starts_warm = True

    @property
    def build(self) -> str:
        return f"{self.solver}, qpsvm {version('qpsvm')}"

    def ladder(self, accuracy: float) -> Ladder:
        """Its tolerance is a proved bound on the error, so it is asked for just that."""
        return Ladder((accuracy,))

    def warm_up(self, formulation: Formulation) -> None:
        warm_up()
        super().warm_up(formulation)

    def solve(self, call: Call) -> Reply:
        formulation, data, tolerance, watch, start = call
        # Plain arrays, so that validating them is timed; only a Dataset holds row numbers.
        is_plain = data.source_rows is None and (data.weights == 1).all()
        given = (data.X, data.y) if is_plain else (data,)
        try:
            with watch:
                found = solve(
                    formulation,
                    *given,
                    solver=self.solver,
                    tol=tolerance or DEFAULT_TOL,
                    warm_start=start,
                )
        except InputError as error:
            raise CannotPose(str(error)) from None
        level = float(found.variables.get("rho", math.nan))
        own = found.multipliers, found.variables
        answer = Answer(found.theta, found.theta0, found.alpha, level, *own)
        return Reply(answer, str(found.status), state=found)
