"""Choose C or λ on held-out rows, then test the choice once."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Unpack

import numpy as np

from formulations.base import Array
from formulations.errors import InputError, require_positive
from formulations.formulation import Formulation
from formulations.hinge import C_from_lam, RegularizedHinge, lam_from_C
from formulations.soft_margin import SoftMargin
from qpsvm.core.attempt import DEFAULT_TOL
from qpsvm.core.inputs import DataOptions, fitted, require_formulation, training_data
from qpsvm.core.solution import Solution, Status
from qpsvm.core.solve import solve
from qpsvm.data.dataset import Dataset
from qpsvm.studies.jobs import run_all, worker_count
from qpsvm.studies.splits import Fold, Split, split_rows
from qpsvm.studies.stored_kernel import with_stored_kernel
from qpsvm.studies.tuning import Candidate, Tuning, best_of

DEFAULT_CS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)
DEFAULT_LAMS = (1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6)


class _Point(NamedTuple):
    formulation: Formulation
    C: float
    lam: float


class _Score(NamedTuple):
    status: Status
    training_error: float = math.nan
    validation_error: float = math.nan


def tune(
    formulation: Formulation | Any,
    X: Any = None,
    y: Any = None,
    Cs: Iterable[float] | None = None,
    *,
    lams: Iterable[float] | None = None,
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
    """Choose among `Cs` or `lams` by validation error; a tie goes to more regularization.

    `tune(X, y)` takes the soft margin, or with `lams` the hinge form. The rows are split 60/20/20,
    stratified. `folds` cross-validates on the rows outside the test part instead: it is a number,
    a scikit-learn splitter, or pairs of training and validation rows, which leave the rest for the
    test. Standardizing and the means for missing cells are fitted on each training part.
    `time_limit` is for each solve.
    The other keywords are those of `solve`.

    The choice is refitted on every row outside the test part, and only then is that part read.
    """
    if isinstance(formulation, type | str):
        require_formulation(formulation)
    if not isinstance(formulation, Formulation):
        default = SoftMargin() if lams is None else RegularizedHinge(1.0)
        formulation, X, y, Cs = default, formulation, X, y if Cs is None else Cs
    # These two are fitted on each training part, which must not see the held-out rows.
    transform = options.pop("standardize", False), options.pop("features", None)
    data = training_data(formulation, X, y, options)
    if data.standardizer is not None:
        raise InputError(
            "this Dataset was standardized on all its rows, the held-out ones too: pass the raw "
            "data and standardize=True"
        )
    _, data = fitted(formulation, data)  # γ="scale" is left for each training part to fill in
    split = split_rows(data, folds, validation_size, test_size, seed)
    grid = _grid(formulation, Cs, lams, float(data.weights[split.development].sum()))
    fit = partial(solve, solver=solver, tol=tol, time_limit=time_limit)
    candidates = _validate(grid, data, split, transform, fit, n_jobs)

    solution, test_error = None, None
    if best := best_of(candidates):
        filled = data.filled_from(split.development)
        solution = fit(best[0].formulation, filled.take(split.development).transformed(*transform))
        if solution.status is Status.OPTIMAL and len(split.test):
            test_error = _error(solution, filled.take(split.test))
    return Tuning(data, split, candidates, solution, test_error)


def _grid(
    formulation: Formulation,
    Cs: Iterable[float] | None,
    lams: Iterable[float] | None,
    total_weight: float,
) -> list[_Point]:
    """The candidates, most regularized first. C and λ are matched on the rows of the refit."""
    if Cs is not None and lams is not None:
        raise InputError("give Cs or lams, not both: λ is 1/(nC)")
    hinge, half = formulation.price_name == "lam", formulation.get_params().get("half", True)
    if lams is not None or (hinge and Cs is None):
        values = _values("lams", DEFAULT_LAMS if lams is None else lams)
        pairs = [(C_from_lam(lam, total_weight, half=half), lam) for lam in reversed(values)]
    else:
        values = _values("Cs", DEFAULT_CS if Cs is None else Cs)
        pairs = [
            (C, 0.0 if math.isinf(C) else lam_from_C(C, total_weight, half=half)) for C in values
        ]
    if hinge:
        return [_Point(formulation.with_params(lam=lam), C, lam) for C, lam in pairs]
    return [_Point(formulation.with_C(C, total_weight), C, lam) for C, lam in pairs]


def _values(name: str, given: Iterable[float]) -> list[float]:
    values = list(given) if np.iterable(given) else []
    if not values:
        raise InputError(f"{name} must be a list of at least one value, not {given!r}")
    for value in values:
        require_positive(f"each of {name}", value, infinite=name == "Cs")
    return sorted(set(map(float, values)))


def _validate(
    grid: Sequence[_Point],
    data: Dataset,
    split: Split,
    transform: tuple[bool, Any],
    fit: Callable[..., Solution],
    n_jobs: int | None,
) -> tuple[Candidate, ...]:
    # A cut in the path costs a warm start, so it is cut only to give idle workers something to do.
    pieces = min(len(grid), max(1, worker_count(n_jobs) // len(split.folds)))
    cuts = [len(grid) * piece // pieces for piece in range(pieces + 1)]
    tasks = (
        (grid[start:stop], data, fold, transform, fit)
        for fold in split.folds
        for start, stop in pairwise(cuts)
    )
    scores = [score for stretch in run_all(_score_path, tasks, n_jobs) for score in stretch]
    sizes = np.array([[data.weights[part].sum() for part in fold] for fold in split.folds])
    return tuple(
        _candidate(point, scores[place :: len(grid)], sizes) for place, point in enumerate(grid)
    )


def _score_path(
    grid: Sequence[_Point],
    data: Dataset,
    fold: Fold,
    transform: tuple[bool, Any],
    fit: Callable[..., Solution],
) -> list[_Score]:
    data = data.filled_from(fold.training)
    training = data.take(fold.training).transformed(*transform)
    validation = data.take(fold.validation)
    formulations = [point.formulation for point in grid]
    _, training = fitted(formulations[0], training)
    if kernel := formulations[0].kernel:
        kernel, training, validation = with_stored_kernel(
            kernel, formulations[0].offset, training, validation
        )
        formulations = [each.with_params(kernel=kernel) for each in formulations]
    scores, last = [], None
    for formulation in formulations:
        solution = fit(formulation, training, warm_start=last)
        if solution.status is Status.OPTIMAL and solution.zero_one_risk is not None:
            last = solution
            scores.append(_Score(last.status, solution.zero_one_risk, _error(last, validation)))
        else:
            scores.append(_Score(solution.status))
    return scores


def _candidate(point: _Point, scores: Sequence[_Score], sizes: Array) -> Candidate:
    """Pool the folds; `sizes` holds each one's training and validation weight."""
    status = max((score.status for score in scores), key=list(Status).index)  # the worst
    errors = np.array([score[1:] for score in scores])
    training, validation = np.average(errors, axis=0, weights=sizes).tolist()
    spread = float(errors[:, 1].std()) if len(scores) > 1 else math.nan
    return Candidate(*point, status, training, validation, spread, tuple(errors[:, 1].tolist()))


def _error(solution: Solution, held_out: Dataset) -> float:
    """The weighted share of mistakes. A score of exactly 0 is one."""
    mistakes = held_out.y * solution.decision_function(held_out.X) <= 0
    return float(held_out.weights @ mistakes / held_out.weights.sum())
