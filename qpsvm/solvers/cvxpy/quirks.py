"""What differs from one cvxpy solver to the next, in one table."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from formulations.errors import InputError
from qpsvm.extras import missing_extra

_FINEST_TOLERANCE = 1e-12
_SHORTEST_TIME = 1e-3
_SLOW = 2e7  # the work allowed to a solver that takes thousands of steps, or dense ones


@dataclass(frozen=True)
class Quirks:
    """A solver's names for its options, and how it shows that it swallowed a Ctrl-C."""

    tolerances: tuple[str, ...] = ()
    finest: float = _FINEST_TOLERANCE
    coarsest: float = math.inf
    time: str | None = None
    iterations: str | None = None
    patience: int = 0  # iterations enough for a hard problem, and an end to a hopeless one
    interrupted: Callable[[Any], bool] = lambda raw: False
    always: tuple[tuple[str, Any], ...] = ()  # options for when qpsvm checks the answer itself
    needs: tuple[tuple[str, Any], ...] = ()  # options without which it misses a fine tolerance
    group: str | None = None  # the keyword under which cvxpy takes its options
    most_work: float = 1e9  # in a step, past which it may be deaf to the clock and to Ctrl-C
    rough: tuple[float, ...] = ()  # tolerances to try first, where the polish may finish the work
    last_resort: tuple[tuple[str, float], ...] = ()  # options for when its patience ran out


QUIRKS = {
    "OSQP": Quirks(
        ("eps_abs", "eps_rel"),
        time="time_limit",
        iterations="max_iter",
        patience=20_000,
        interrupted=lambda raw: raw.info.status == "interrupted",
        rough=(1e-3, 1e-5),
        # On a linear program its step size never settles. Fixed, it gets near enough to a vertex
        # for its own polish to finish.
        last_resort=(
            ("adaptive_rho", False),
            ("rho", 1.0),
            ("eps_abs", 1e-6),
            ("eps_rel", 1e-6),
            ("max_iter", 100_000),
            ("polish_refine_iter", 10),
        ),
    ),
    "CLARABEL": Quirks(
        ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
        time="time_limit",
        iterations="max_iter",
        patience=300,
        always=(("accept_unknown", True),),  # hand over the last point, even after a stall
    ),
    "SCS": Quirks(
        ("eps_abs", "eps_rel"),
        time="time_limit_secs",
        iterations="max_iters",
        patience=20_000,
        interrupted=lambda raw: raw["info"]["status"] == "interrupted",
        rough=(1e-3, 1e-5),
    ),
    "HIGHS": Quirks(
        ("primal_feasibility_tolerance", "dual_feasibility_tolerance"),
        finest=1e-10,
        time="time_limit",
        iterations="qp_iteration_limit",
        patience=50_000,
        needs=(("qp_regularization_value", 1e-12),),
        most_work=_SLOW,
    ),
    "PIQP": Quirks(
        ("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel"),
        iterations="max_iter",
        patience=300,
    ),
    "SCIP": Quirks(
        ("numerics/feastol",),
        finest=1e-9,
        coarsest=1e-3,
        time="limits/time",
        interrupted=lambda raw: raw["model"].getStatus() == "userinterrupt",
        most_work=_SLOW,
    ),
    "ECOS": Quirks(("abstol", "reltol", "feastol"), iterations="max_iters", patience=300),
    "CVXOPT": Quirks(
        ("abstol", "reltol", "feastol"),
        finest=1e-7,  # past this its steps break down, and it returns no point at all
        iterations="max_iters",
        patience=300,
        needs=(("kktsolver", "robust"), ("refinement", 2)),
        most_work=_SLOW,
    ),
    "PROXQP": Quirks(("eps_abs",), iterations="max_iter", patience=20_000, most_work=_SLOW),
    "QPALM": Quirks(("eps_abs", "eps_rel"), iterations="max_iter", patience=20_000),
    "GUROBI": Quirks(("BarConvTol", "BarQCPConvTol"), time="TimeLimit"),
    "MOSEK": Quirks(
        tuple(
            f"MSK_DPAR_INTPNT_{kind}TOL_{what}"
            for kind in ("", "CO_")
            for what in ("PFEAS", "DFEAS", "REL_GAP")
        ),
        time="MSK_DPAR_OPTIMIZER_MAX_TIME",
        group="mosek_params",
    ),
    "CPLEX": Quirks(
        ("barrier.convergetol", "barrier.qcpconvergetol"), time="timelimit", group="cplex_params"
    ),
    "COPT": Quirks(("FeasTol", "DualTol"), finest=1e-9, coarsest=1e-4, time="TimeLimit"),
    "XPRESS": Quirks(("bargapstop", "barprimalstop", "bardualstop"), time="timelimit"),
    "QOCO": Quirks(("abstol", "reltol"), iterations="max_iters", patience=300),
    "DAQP": Quirks(
        ("primal_tol",), coarsest=1e-3, iterations="iter_limit", patience=50_000, most_work=_SLOW
    ),
}
_EXTRAS = {"SCS": "solvers", "HIGHS": "solvers", "PIQP": "solvers", "SCIP": "scip"}


def quirks_of(solver: str) -> Quirks:
    """A solver that is not in the table runs at its own defaults."""
    return QUIRKS.get(solver.upper(), Quirks())


def solver_options(
    solver: str, tol: float | None, seconds: float = math.inf, patience: int | None = None
) -> dict[str, Any]:
    """The keywords that ask `solver` for this accuracy (None: its default) within this time."""
    quirks = quirks_of(solver)
    options: dict[str, Any] = {}
    if tol is not None:
        options |= dict.fromkeys(quirks.tolerances, min(max(tol, quirks.finest), quirks.coarsest))
        options |= dict(quirks.needs)
        if quirks.iterations:
            options[quirks.iterations] = patience or quirks.patience
    if quirks.time and math.isfinite(seconds):
        options[quirks.time] = max(seconds, _SHORTEST_TIME)
    return {quirks.group: options} if quirks.group else options


@cache
def installed_solvers() -> tuple[str, ...]:
    import cvxpy as cp

    return tuple(sorted(name.lower() for name in cp.installed_solvers()))


def missing_solver(name: str) -> InputError:
    """The error for a solver that one of the extras would install."""
    return missing_extra(f"the solver {name}", _EXTRAS[name.upper()])


def solver_name(given: object) -> str:
    """The name in lower case: "auto", "native", or a solver that cvxpy has installed."""
    name = str(given).lower()
    if name in ("auto", "native") or name in installed_solvers():
        return name
    if name.upper() in _EXTRAS:
        raise missing_solver(name)
    known = ", ".join(("auto", "native", *installed_solvers()))
    raise InputError(f"unknown solver {given!r}; the installed ones are {known}")
