"""The exact leave-one-out error, beside the bound that the support vectors give."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from formulations.base import Indices
from formulations.formulation import Formulation
from formulations.hinge import C_from_lam
from formulations.soft_margin import SoftMargin
from qpsvm import text
from qpsvm.core.attempt import DEFAULT_TOL, Goal
from qpsvm.core.inputs import DataOptions, is_left_out, training_data
from qpsvm.core.solution import Solution, Status
from qpsvm.core.solve import solve
from qpsvm.data.rows import Rows, equal_rows
from qpsvm.studies.jobs import run_all, worker_count
from qpsvm.studies.loo_bounds import MISTAKE, RIGHT, UNDECIDED, Bounds

_ZERO_SCORE = 1e-12  # relative to the terms that a score is the sum of


@dataclass(frozen=True, eq=False, repr=False)
class LeaveOneOut(text.Printed):
    """Which rows are misclassified when each is left out.

    Attributes:
        errors: How many are, or None unless every row has a verdict. `mistakes` lists them.
        error_rate: Their weighted share.
        bound: The number of support vectors.
        refits: How many rows needed a solve of their own.
        unverified: The rows with no verdict. `ok` says that there are none, and `message` why.
        solution: The solve on all the rows.
    """

    solution: Solution
    mistakes: Indices
    unverified: Indices
    refits: int
    out_of_time: bool = False

    @property
    def ok(self) -> bool:
        return not len(self.unverified)

    @property
    def n(self) -> int:
        """How many rows were left out in turn: those with any weight."""
        return int(np.count_nonzero(self.solution.data.weights))

    @property
    def errors(self) -> int | None:
        """How many rows are mistakes; None unless every row has a verdict."""
        return len(self.mistakes) if self.ok else None

    @property
    def error_rate(self) -> float | None:
        """The weighted share of rows that are mistakes."""
        data = self.solution.data
        wrong = np.isin(data.row_numbers, self.mistakes)
        return float(data.weights @ wrong / data.weights.sum()) if self.ok else None

    @property
    def bound(self) -> int | None:
        """How many support vectors there are; None without a verified α."""
        return self.solution.support_count if self.solution.status is Status.OPTIMAL else None

    @property
    def message(self) -> str:
        if self.solution.status is not Status.OPTIMAL:
            return f"The solve on all rows ended {self.solution.status}. {self.solution.message}"
        least, unknown = len(self.mistakes), len(self.unverified)
        if unknown:
            rows = text.vector(self.unverified, digits=12)
            cause = f"The refits without rows {rows} were not verified"
            if self.out_of_time:
                cause = f"The time limit ran out with {unknown:,} rows to go"
            return f"{cause}, so there are from {least} to {least + unknown} errors."
        if self.bound is not None and least > self.bound:
            return "The bound can fail, as here, when no α is strictly between its bounds."
        return ""

    def to_dict(self) -> dict[str, Any]:
        names = "ok message n errors error_rate bound mistakes unverified refits"
        return text.attributes(self, names)

    def __str__(self) -> str:
        def of_n(count: int | None) -> str | None:
            return None if count is None else f"{count} of {self.n} ({count / self.n:.2%})"

        facts = [
            ("errors", of_n(self.errors)),
            ("bound (support vectors)", of_n(self.bound)),
            ("refits", self.refits),
        ]
        heading = f"Leave-one-out for {self.solution.formulation!r} on {self.solution.data.summary}"
        return f"{heading}\n{text.table(facts)}\n\n{self.message}".rstrip()


def loocv(
    formulation: Formulation | Any,
    X: Any = None,
    y: Any = None,
    *,
    n_jobs: int | None = None,
    solver: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    **options: Unpack[DataOptions],
) -> LeaveOneOut:
    """Count the rows that the classifier trained on all the others gets wrong.

    `loocv(X, y)` takes the soft margin. C, not λ, is held fixed, and a score of 0 is a mistake.
    Bounds settle most rows; the rest are refitted. `time_limit` bounds the whole call, and the rows
    that it does not reach are `unverified`.
    """
    if is_left_out(formulation):
        formulation, X, y = SoftMargin(), formulation, X if y is None else y
    workers = worker_count(n_jobs)
    data = training_data(formulation, X, y, options)
    goal, fit = Goal.starting_now(tol, time_limit), partial(solve, solver=solver, tol=tol)
    solution = fit(formulation, data, time_limit=time_limit)
    verdicts, refits = np.full(data.n, UNDECIDED, np.int8), 0
    if solution.status is Status.OPTIMAL:
        if bounds := Bounds.of(solution, goal):
            verdicts = bounds.at_a_glance()
        pending = np.flatnonzero((verdicts == UNDECIDED) & (data.weights > 0))
        # Equal rows of equal weight leave the same problem behind.
        firsts, twins = np.arange(len(pending)), np.arange(len(pending))
        if bounds:
            marks = (data.y * data.weights)[pending]
            firsts, twins = equal_rows(Rows(solution.data.X[pending]), marks)
        found, count = np.empty(len(firsts), np.int8), min(workers, len(firsts))
        ends = time.time() + goal.seconds_left  # on a clock that other processes share
        tasks = ((solution, pending[firsts[k::count]], fit, ends) for k in range(count))
        for k, (settled, more) in enumerate(run_all(_settle, tasks, n_jobs)):
            found[k::count], refits = settled, refits + more
        verdicts[pending] = found[twins]
    verdicts[data.weights == 0] = RIGHT
    numbers = data.row_numbers
    return LeaveOneOut(
        solution, numbers[verdicts == MISTAKE], numbers[verdicts == UNDECIDED], refits, goal.expired
    )


def _settle(
    solution: Solution, rows: Indices, fit: Callable[..., Solution], ends: float
) -> tuple[NDArray[np.int8], int]:
    """A verdict for each of `rows`, and how many of them took a refit."""
    goal = Goal(deadline=time.perf_counter() + ends - time.time())
    bounds, refits = Bounds.of(solution, goal), 0
    verdicts = bounds.by_search(rows) if bounds else np.full(len(rows), UNDECIDED, np.int8)
    for place in np.flatnonzero(verdicts == UNDECIDED):
        if (seconds := goal.seconds_left) <= 0:
            break
        verdicts[place] = _refit(solution, rows[place], partial(fit, time_limit=seconds))
        refits += 1
    return verdicts, refits


def _refit(solution: Solution, row: int, fit: Callable[..., Solution]) -> int:
    formulation, data = solution.formulation, solution.data
    weights = data.weights.copy()
    weights[row] = 0.0
    if formulation.price_name != "C":
        C = C_from_lam(formulation.get_params()[formulation.price_name], data.weights.sum())
        formulation = formulation.with_C(C, weights.sum())
    if formulation.offset and not weights[data.y == data.y[row]].any():
        return MISTAKE  # one class is left, and θ₀ alone gives every point its label
    refit = fit(formulation, replace(data, weights=weights), warm_start=solution)
    if refit.status is not Status.OPTIMAL or refit.margins is None:
        return UNDECIDED
    noise = _ZERO_SCORE * (formulation.offset + np.abs(refit.margins[weights > 0]).max())
    return RIGHT if refit.margins[row] > noise else MISTAKE
