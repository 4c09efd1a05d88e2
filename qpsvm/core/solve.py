"""The one runner: data → solver → θ, θ₀, α → polish → check → Solution."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

from formulations.base import Declaration, Formulation, StandardFormulation
from formulations.errors import InputError
from formulations.perceptron import Perceptron
from formulations.zero_one import ZeroOne
from qpsvm.core.attempt import DEFAULT_TOL, Goal
from qpsvm.core.inputs import kernel_data, kernel_of, rows_or_gram
from qpsvm.core.solution import Solution
from qpsvm.data.dataset import ClassWeight, as_dataset
from qpsvm.data.feature_map import FeatureMap
from qpsvm.kernels.rows import require_gram
from qpsvm.routes.general import solve_general
from qpsvm.routes.standard import solve_standard
from qpsvm.routes.zero_one import ZERO_ONE_SECONDS, solve_zero_one
from qpsvm.solvers.cvxpy.family import BYTES_PER_NUMBER, require_declarable
from qpsvm.solvers.cvxpy.quirks import solver_name
from qpsvm.solvers.other.perceptron import run_perceptron


def solve(
    formulation: Formulation,
    X: Any,
    y: Any = None,
    *,
    solver: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    polish: bool = True,
    sample_weight: Any = None,
    class_weight: ClassWeight = None,
    positive: Any = None,
    standardize: bool = False,
    features: Callable[[Any], Any] | None = None,
    warm_start: Solution | None = None,
) -> Solution:
    """Solve `formulation` on the data, and check the answer from the data.

    X is an array, a sparse matrix, a DataFrame or a `Dataset`. y holds any two labels; the greater
    is +1 unless `positive` names a class. `solver` is "auto", "native" or one of cvxpy's, which is
    never swapped for another. `warm_start` is a solution on the same rows, for the native solver.
    `features` maps X to φ(X), after any standardizing; the solution maps new rows the same way.

    Bad input raises `InputError`. A solve that ends badly returns, with its status.
    """
    began = perf_counter()
    goal = Goal.starting_now(tol, time_limit)
    require_formulation(formulation)
    solver = solver_name(solver)
    X = rows_or_gram(X, formulation)
    data = as_dataset(
        X, y, sample_weight=sample_weight, class_weight=class_weight, positive=positive
    )
    if standardize:
        data = data.standardized()
    feature_map = None if features is None else FeatureMap(features, data)
    if feature_map is not None:
        data = feature_map.mapped_data()
    formulation, data = kernel_data(formulation, data)
    if isinstance(formulation, StandardFormulation):
        solution = solve_standard(formulation, data, solver, goal, polish, warm_start)
    elif isinstance(formulation, ZeroOne):
        goal = Goal.starting_now(tol, time_limit or ZERO_ONE_SECONDS)
        solution = solve_zero_one(formulation, data, solver, goal)
    elif isinstance(formulation, Perceptron):
        solution = run_perceptron(formulation, data, solver, goal)
    else:
        solution = solve_general(formulation, data, solver, goal, polish)
    object.__setattr__(solution, "feature_map", feature_map)
    object.__setattr__(solution, "seconds", perf_counter() - began)
    return solution


def declare(formulation: Formulation, X: Any, y: Any = None, **labelling: Any) -> Declaration:
    """The formulation's cvxpy `.problem` on this data, with its `.variables` and `.constraints`.

    The keywords are those of `as_dataset`. Rows with no weight are left out.
    """
    require_formulation(formulation)
    data = as_dataset(rows_or_gram(X, formulation), y, **labelling)
    formulation, data = kernel_data(formulation, data)
    if kernel_of(formulation) is not None:
        require_gram(data.n, copies=BYTES_PER_NUMBER / 16)
    require_declarable(data)
    return formulation.declare(data.weighted_rows())


def require_formulation(formulation: object) -> None:
    if not isinstance(formulation, Formulation):
        given = getattr(formulation, "__name__", None)
        hint = f"{given}(), with the brackets" if given else "one such as qpsvm.SoftMargin(C=1.0)"
        raise InputError(f"expected a formulation, not {type(formulation).__name__}: pass {hint}")
