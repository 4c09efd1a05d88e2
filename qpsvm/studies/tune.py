"""Choose settings on held-out rows, then test the choice once."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import groupby, pairwise
from operator import add
from typing import Any, NamedTuple, Unpack

import numpy as np

from formulations.base import Array
from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.hinge import RegularizedHinge
from formulations.kernels import Kernel
from formulations.soft_margin import SoftMargin
from qpsvm.core.attempt import DEFAULT_TOL, Goal
from qpsvm.core.inputs import (
    DataOptions,
    any_data,
    fitted,
    is_left_out,
    require_in_memory,
)
from qpsvm.core.solution import Solution, Status
from qpsvm.core.solve import solve, solve_prepared
from qpsvm.data.dataset import Dataset
from qpsvm.data.labels import Multiclass
from qpsvm.solvers.cvxpy.quirks import solver_name
from qpsvm.studies.grids import (
    DEFAULT_PRICES,
    Grid,
    Point,
    as_grid,
    default_gammas,
    leaves_gamma_open,
    points,
)
from qpsvm.studies.jobs import run_all, worker_count
from qpsvm.studies.scores import HeldOut, Scoring, scorer_for
from qpsvm.studies.splits import Fold, Split, split_rows
from qpsvm.studies.stored_kernel import Distances, StoredKernels
from qpsvm.studies.tuning import Candidate, Tuning, best_of


class _Score(NamedTuple):
    status: Status
    training_error: float = math.nan
    held_out: HeldOut | None = None


def tune(
    formulation: Formulation | Any,
    X: Any = None,
    y: Any = None,
    Cs: Iterable[float] | None = None,
    *,
    lams: Iterable[float] | None = None,
    grid: Grid | None = None,
    scoring: Scoring | None = None,
    groups: Any = None,
    multiclass: Multiclass | None = None,
    folds: Any = None,
    validation_size: float | None = None,
    test_size: float | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    solver: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    **options: Unpack[DataOptions],
) -> Tuning:
    """Choose settings on held-out rows, refit the choice, and test it once.

    The other keywords are those of `solve`, and `time_limit` is for each solve.

    Args:
        formulation: `tune(X, y)` takes the soft margin or, with `lams`, the hinge form.
        Cs: Values of C. With no grid at all, 13 from 0.001 to 1000. `inf` is the hard margin.
        lams: Values of λ. For the hinge form with no grid, 13 from 1 to 1e-6.
        grid: Values for any settings of the formulation or its kernel, by name. With no grid at
            all, an RBF kernel's gamma="scale" is also varied, from 1/16 to 16 times that.
        scoring: A scikit-learn scorer or its name. The highest mean over the folds wins. It sees
            two classes as ±1, and the sample weights but not the class weights.
        groups: A value for each row. Rows that share one stay in the same part.
        folds: Cross-validate on the rows outside the test part. It is a number of stratified
            folds, a scikit-learn splitter, or pairs of training and validation positions. With
            pairs, the test part is the rows that no pair holds.
        validation_size: A share of all the rows; 0.2 by default.
        test_size: Likewise. 0 keeps no test part.
        seed: Fixes the split and the folds.
        n_jobs: Workers, as in joblib.
    """
    if is_left_out(formulation):
        default = SoftMargin() if lams is None else RegularizedHinge(1.0)
        formulation, X, y, Cs = default, formulation, X, y if Cs is None else Cs
    # These two are fitted on each training part, which must not see the held-out rows.
    transform = options.pop("standardize", False), options.pop("features", None)
    data = require_in_memory(any_data(formulation, X, y, options, multiclass))
    if data.standardizer is not None:
        raise InputError(
            "this Dataset was standardized on all its rows, the held-out ones too: pass the raw "
            "data and standardize=True"
        )
    _, data = fitted(formulation, data)  # γ="scale" is left for each training part to fill in
    split = split_rows(data, folds, validation_size, test_size, seed, groups)
    if scoring is not None:
        scorer_for(scoring)

    def development() -> Dataset:
        return data.filled_from(split.development).take(split.development).transformed(*transform)

    if not (varied := as_grid(grid, C=Cs, lam=lams)):
        varied = {formulation.price_name: list(DEFAULT_PRICES[formulation.price_name])}
        if leaves_gamma_open(formulation):
            varied["gamma"] = default_gammas(development())
    tried = points(formulation, varied, float(data.weights[split.development].sum()))
    Goal.starting_now(tol, time_limit)
    fit = partial(_fit, solver_name(solver), tol, time_limit)
    is_same_in_every_fold = transform == (False, None) and data.gaps is None
    distances = Distances(data.X, split.development) if is_same_in_every_fold else None
    kernels = [point.formulation.kernel for point in tried]
    score_fold = partial(_score_fold, transform, kernels, distances, fit, scoring)
    candidates = _validate(tried, data, split, score_fold, n_jobs)
    solution, test = None, None
    if best := best_of(candidates):
        solution = solve(
            best[0].formulation, development(), solver=solver, tol=tol, time_limit=time_limit
        )
        if solution.status is Status.OPTIMAL and len(split.test):
            rows = data.filled_from(split.development).take(split.test)
            test = HeldOut.of(solution, rows, scoring)
    return Tuning(data, split, candidates, solution, test, scoring)


def _validate(
    grid: Sequence[Point],
    data: Dataset,
    split: Split,
    score_fold: Callable[..., list[_Score]],
    n_jobs: int | None,
) -> tuple[Candidate, ...]:
    # Each path runs along the first setting, with the others held.
    first = [next(iter(point.params.values())) for point in grid]
    paths = first.count(first[0])
    order = np.arange(len(grid)).reshape(-1, paths).T.ravel()
    # A cut in a path costs a warm start, so it is cut only to give idle workers something to do.
    pieces = min(len(grid), max(1, worker_count(n_jobs) // len(split.folds)))
    cuts = [len(grid) * piece // pieces for piece in range(pieces + 1)]
    tasks = (
        ([grid[place] for place in order[start:stop]], data, fold)
        for fold in split.folds
        for start, stop in pairwise(cuts)
    )
    scores = [score for stretch in run_all(score_fold, tasks, n_jobs) for score in stretch]
    sizes = np.array([[data.weights[part].sum() for part in fold] for fold in split.folds])
    return tuple(
        _candidate(point, scores[place :: len(grid)], sizes)
        for point, place in zip(grid, np.argsort(order), strict=True)
    )


def _fit(
    solver: str,
    tol: float,
    seconds: float | None,
    formulation: Formulation,
    data: Dataset,
    start: Any,
) -> Solution:
    goal = replace(Goal.starting_now(tol, seconds), breaks_ties=False)
    return solve_prepared(*fitted(formulation, data), solver, goal, start)


def _score_fold(
    transform: tuple[bool, Any],
    kernels: list[Kernel | None],
    distances: Distances | None,
    fit: Callable[..., Solution],
    scoring: Scoring | None,
    grid: Sequence[Point],
    data: Dataset,
    fold: Fold,
) -> list[_Score]:
    data, formulations = data.filled_from(fold.training), [point.formulation for point in grid]
    _, training = fitted(formulations[0], data.take(fold.training).transformed(*transform))
    stored = StoredKernels(kernels, training, data.take(fold.validation), fold, distances)
    scores = []
    for (kernel, offset), path in groupby(formulations, lambda each: (each.kernel, each.offset)):
        used, rows, validation = stored.fold_for(kernel, offset)
        last = None
        for each in path:
            solution = fit(each if used is kernel else each.with_params(kernel=used), rows, last)
            if solution.status is Status.OPTIMAL and solution.zero_one_risk is not None:
                last, held_out = solution, HeldOut.of(solution, validation, scoring)
                scores.append(_Score(solution.status, solution.zero_one_risk, held_out))
            else:
                scores.append(_Score(solution.status))
    return scores


def _candidate(point: Point, scores: Sequence[_Score], sizes: Array) -> Candidate:
    """Pool the folds; `sizes` holds each one's training and validation weight."""
    status = Status.worst(score.status for score in scores)
    errors = np.array(
        [(s.training_error, s.held_out.error if s.held_out else math.nan) for s in scores]
    )
    training, validation = np.average(errors, axis=0, weights=sizes).tolist()
    spread = float(errors[:, 1].std()) if len(scores) > 1 else math.nan
    parts = [score.held_out for score in scores if score.held_out]
    pooled: tuple[Any, ...] = ()
    if len(parts) == len(scores):
        mean = float(np.mean([part.score for part in parts]))
        pooled = mean, reduce(add, (part.confusion for part in parts))
    return Candidate(
        *point, status, training, validation, spread, tuple(errors[:, 1].tolist()), *pooled
    )
