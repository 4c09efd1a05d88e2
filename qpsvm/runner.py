"""The one runner: data → solver → θ, θ₀, α → polish → check → Solution."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from formulations.base import Array, Declaration, Formulation, Indices, StandardFormulation
from formulations.errors import InputError
from formulations.perceptron import Perceptron
from formulations.zero_one import ZeroOne
from qpsvm.baseline import run_perceptron
from qpsvm.conclusion import conclude, on_all_rows
from qpsvm.data.dataset import ClassWeight, Dataset, as_dataset
from qpsvm.data.feature_map import FeatureMap
from qpsvm.data.kernel_data import kernel_data, kernel_of, rows_or_gram
from qpsvm.data.kernel_rows import require_gram
from qpsvm.kkt.check import KKTReport
from qpsvm.kkt.problem import Answer, Problem
from qpsvm.other_routes import ZERO_ONE_SECONDS, solve_general, solve_zero_one
from qpsvm.solution import Solution
from qpsvm.solvers.declared import BYTES_PER_NUMBER, require_declarable, solve_declared
from qpsvm.solvers.kernel.route import solve_with_kernel
from qpsvm.solvers.native.strategy import solve_natively
from qpsvm.solvers.outcome import DEFAULT_TOL, Checked, Goal, Outcome
from qpsvm.solvers.quirks import solver_name

_SECOND_OPINION_CELLS = 100_000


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
        solution = _solve_standard(formulation, data, solver, goal, polish, warm_start)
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


def _solve_standard(
    formulation: StandardFormulation,
    data: Dataset,
    solver: str,
    goal: Goal,
    polishing: bool,
    warm_start: Solution | None,
) -> Solution:
    form = formulation.common_form(data.weights)
    whole = Problem.pose(data, form)
    if form.kernel is not None:
        solver = "native" if solver == "auto" else solver
        start = _earlier_alpha(warm_start, data)
        outcome = solve_with_kernel(formulation, whole, solver, goal, polishing, start)
        return conclude(formulation, data, whole, form.unit, outcome, solver, goal)
    kept = None if form.costs.all() else np.flatnonzero(form.costs)
    problem = whole if kept is None else whole.take(kept)

    def declared(name: str) -> Outcome:
        require_declarable(data)
        weights = data.weights if kept is None else data.weights[kept]
        return solve_declared(formulation, problem, weights, name, goal, polishing)

    if solver in ("auto", "native"):
        outcome = solve_natively(problem, goal, _start(warm_start, whole, kept))
        unsure = not outcome.settled and not goal.expired
        second_opinion = solver == "auto" and unsure and data.X.size <= _SECOND_OPINION_CELLS
        solver = "native"
        if second_opinion and (other := declared("clarabel")).settled:
            outcome, solver = other, "clarabel"
    else:
        outcome = declared(solver)
    if kept is not None:
        outcome = _with_all_rows(outcome, whole, kept, goal)
    return conclude(formulation, data, whole, form.unit, outcome, solver, goal)


def _earlier_alpha(earlier: Solution | None, data: Dataset) -> Array | None:
    if earlier is not None and earlier.data.n != data.n:
        raise InputError(f"warm_start is a solution on other data: {earlier.data.summary}")
    return None if earlier is None else earlier.alpha


def _start(earlier: Solution | None, problem: Problem, kept: Indices | None) -> Answer | None:
    if earlier is None or earlier.theta is None or earlier.theta0 is None or earlier.alpha is None:
        return None
    if (earlier.data.n, earlier.data.d) != (problem.n, problem.d):
        raise InputError(f"warm_start is a solution on other data: {earlier.data.summary}")
    theta0 = earlier.theta0 + problem.shift_of_scores(earlier.theta) if problem.offset else 0.0
    alpha = earlier.alpha
    if isinstance(earlier.kkt, KKTReport) and not problem.hard:
        # Rows that paid the full price most likely still do, so α grows with the costs.
        old = earlier.kkt.costs
        if ((alpha == old) & (alpha > 0)).any():
            alpha = np.divide(alpha, old, out=np.zeros(problem.n), where=old > 0) * problem.costs
    alpha = alpha.clip(0.0, problem.costs)
    return Answer(earlier.theta, theta0, alpha if kept is None else alpha[kept])


def _with_all_rows(outcome: Outcome, whole: Problem, kept: Indices, goal: Goal) -> Outcome:
    """Put the rows of no weight back, so that row numbers are the user's."""
    spread = partial(on_all_rows, kept=kept, n=whole.n)
    best, witness, raw = outcome.best, outcome.witness, outcome.raw
    return replace(
        outcome,
        best=best
        and Checked.of(whole, replace(best.answer, alpha=spread(best.answer.alpha)), goal),
        witness=witness and replace(witness, weights=spread(witness.weights)),
        raw=raw and replace(raw, source_rows=kept),
    )
