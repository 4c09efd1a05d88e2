"""From what the user names to the solvers that take part."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any

from formulations.errors import InputError
from qpsvm.bench.builtin import ThroughCvxpy, ThroughSolve
from qpsvm.bench.functions import Function
from qpsvm.bench.peers import Intelex, Liblinear, Libsvm, PiqpOnGram, Rehline
from qpsvm.bench.programs import ThroughQpsolvers
from qpsvm.bench.timed_solver import TimedSolver
from qpsvm.catalog import load_object
from qpsvm.extras import missing_extra
from qpsvm.solvers.cvxpy.quirks import solver_name

type Solver = str | Callable[..., Any]
type Solvers = Solver | Iterable[Solver] | Mapping[str, Solver]

_PEERS: dict[str, Callable[[str], TimedSolver]] = {
    "libsvm": Libsvm,
    "libsvm-gram": partial(Libsvm, on_gram=True),
    "intelex": Intelex,
    "liblinear": Liblinear,
    "liblinear-primal": partial(Liblinear, dual=False),
    "liblinear-bias": partial(Liblinear, bias=10.0),
    "rehline": Rehline,
    "piqp-gram": PiqpOnGram,
}
_EXTRAS = {"rehline": "peers", "sklearnex": "intelex", "piqp": "solvers"}


def timed_solvers(solvers: Solvers, dual_on: str) -> list[TimedSolver]:
    """A mapping gives each solver the name that its rows will carry."""
    if dual_on not in ("gram", "factor"):
        raise InputError(f"dual_on is 'gram' or 'factor', not {dual_on!r}")
    if isinstance(solvers, str) or callable(solvers):
        solvers = [solvers]
    if not isinstance(solvers, Mapping):
        listed = list(dict.fromkeys(_normal(each) for each in solvers))
        solvers = dict(zip(numbered(map(_default_name, listed)), listed, strict=True))
    if not solvers:
        raise InputError("there is no solver to benchmark")
    on_factor = dual_on == "factor"
    return [_timed_solver(str(name), _normal(each), on_factor) for name, each in solvers.items()]


def numbered(names: Iterable[str]) -> list[str]:
    """The names, with a number on each that has been used before."""
    taken: list[str] = []
    for name in names:
        distinct, count = name, 1
        while distinct in taken:
            count += 1
            distinct = f"{name} ({count})"
        taken.append(distinct)
    return taken


def _normal(solver: Any) -> Solver:
    if isinstance(solver, str):
        return solver if ":" in solver else solver.lower()
    if not callable(solver):
        raise InputError(f"a solver is a name or a function, not {solver!r}")
    return solver


def _of_qpsolvers(name: str) -> str:
    if not find_spec("qpsolvers"):
        raise missing_extra("qpsolvers", "qpsolvers")
    from qpsolvers import available_solvers

    if name not in available_solvers:
        raise InputError(
            f"qpsolvers has no {name!r} installed, only {', '.join(available_solvers)}"
        )
    return name


def _default_name(solver: Solver) -> str:
    if isinstance(solver, str):
        return solver
    return getattr(getattr(solver, "func", solver), "__name__", type(solver).__name__).strip("<>")


def _timed_solver(name: str, solver: Solver, on_factor: bool) -> TimedSolver:
    if callable(solver):
        return Function.of(name, solver, on_factor)
    if ":" in solver:
        return Function.of(name, load_object(solver), on_factor)
    if solver in _PEERS:
        peer = _PEERS[solver](name)
        if (package := peer.modules[0].partition(".")[0]) in _EXTRAS and not find_spec(package):
            raise missing_extra(f"the solver {solver}", _EXTRAS[package])
        return peer
    if solver.startswith("qp-"):
        return ThroughQpsolvers(name, _of_qpsolvers(solver.removeprefix("qp-")), on_factor)
    try:
        solver = solver_name(solver)
    except InputError as error:
        others = f"{', '.join(_PEERS)}, qp-NAME for the solvers of qpsolvers, and FILE.py:function"
        raise InputError(f"{error}; a benchmark also takes {others}") from None
    return (ThroughSolve if solver in ("native", "auto") else ThroughCvxpy)(name, solver)
