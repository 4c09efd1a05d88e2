"""cvxpy's solvers, raw, and qpsvm's own."""

import math
from dataclasses import dataclass

from formulations.base import Answer
from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.soft_margin import SoftMargin
from qpsvm.bench.machine import version
from qpsvm.bench.stopwatch import Stopwatch
from qpsvm.bench.timed_solver import (
    DEFAULTS,
    ENDLESS,
    GAP_OVER_ERROR,
    LOOSE,
    CannotPose,
    Ladder,
    Reply,
    TimedSolver,
)
from qpsvm.core.attempt import DEFAULT_TOL
from qpsvm.core.solve import solve
from qpsvm.data.dataset import Dataset
from qpsvm.solvers.cvxpy.quirks import quirks_of, solver_options
from qpsvm.solvers.cvxpy.run import require_declarable
from qpsvm.solvers.native.warm_up import warm_up

_PACKAGES = {"highs": "highspy", "scip": "pyscipopt", "gurobi": "gurobipy", "copt": "coptpy"}
_INTERIOR_POINT: tuple[str, ...] = ("clarabel", "piqp", "ecos", "cvxopt", "qoco")
_INTERIOR_POINT += ("gurobi", "mosek", "cplex", "copt", "xpress")
# The dual of a problem with no separator is unbounded.
_NO_SEPARATOR = ("infeasible", "unbounded")


@dataclass(frozen=True)
class ThroughCvxpy(TimedSolver):
    """The formulation as declared: no conditioning, no polish, a new problem for every solve."""

    solver: str
    modules = ("cvxpy",)

    @property
    def build(self) -> str:
        package = _PACKAGES.get(self.solver, self.solver)
        return f"{self.solver} {version(package)}, cvxpy {version('cvxpy')}"

    def ladder(self, accuracy: float) -> Ladder:
        quirks = quirks_of(self.solver)
        start = GAP_OVER_ERROR * accuracy if self.solver in _INTERIOR_POINT else LOOSE
        return Ladder.near(start, quirks.finest, quirks.coarsest) if quirks.tolerances else DEFAULTS

    def warm_up(self, formulation: Formulation) -> None:
        """Always on the same problem: on others, even of four points, HiGHS can cycle for ever."""
        super().warm_up(SoftMargin())

    def solve(
        self, formulation: Formulation, data: Dataset, tolerance: float | None, watch: Stopwatch
    ) -> Reply:
        import cvxpy as cp

        try:
            require_declarable(data)
        except InputError as error:
            raise CannotPose(str(error)) from None
        options = solver_options(self.solver, tolerance, patience=ENDLESS)
        with watch:
            declaration = formulation.declare(data)
            problem = declaration.problem
            try:
                compiled, chain, inverse = problem.get_problem_data(
                    self.solver.upper(), solver_opts={}
                )
            except cp.SolverError as error:
                raise CannotPose(str(error)) from None
            watch.compiled()
            raw = chain.solve_via_data(problem, compiled, False, False, options)
            problem.unpack_results(raw, chain, inverse)
        status = "limit" if problem.status == "user_limit" else problem.status
        form = formulation.common_form(data)
        if form is not None and form.is_standard and status in _NO_SEPARATOR:
            status = "not_separable"
        return Reply(declaration.read(), status)


@dataclass(frozen=True)
class ThroughSolve(TimedSolver):
    """The whole call of `qpsvm.solve`, validation and check included."""

    solver: str
    modules = ("numba", "scipy.linalg", "scipy.sparse")
    must_claim = True

    @property
    def build(self) -> str:
        return f"{self.solver}, qpsvm {version('qpsvm')}"

    def ladder(self, accuracy: float) -> Ladder:
        """Its tolerance is a proved bound on the error, so it is asked for just that."""
        return Ladder((accuracy,))

    def warm_up(self, formulation: Formulation) -> None:
        warm_up()
        super().warm_up(formulation)

    def solve(
        self, formulation: Formulation, data: Dataset, tolerance: float | None, watch: Stopwatch
    ) -> Reply:
        # Plain arrays, so that validating them is timed; only a Dataset holds row numbers.
        is_plain = data.source_rows is None and (data.weights == 1).all()
        given = (data.X, data.y) if is_plain else (data,)
        try:
            with watch:
                found = solve(formulation, *given, solver=self.solver, tol=tolerance or DEFAULT_TOL)
        except InputError as error:
            raise CannotPose(str(error)) from None
        level = float(found.variables.get("rho", math.nan))
        own = found.multipliers, found.variables
        return Reply(Answer(found.theta, found.theta0, found.alpha, level, *own), str(found.status))
