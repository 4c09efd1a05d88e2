"""What is recorded about one cell of the grid."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Outcome(StrEnum):
    """How a cell ended, in our judgement and not the solver's.

    Attributes:
        SOLVED: Every run was accurate enough.
        MISSED: An answer was not.
        LIMIT: It was stopped at the time limit.
        OUTRUN: It was stopped in a race.
        FAILED: It raised an error or gave no answer. See also `crashed` and `out_of_memory`.
        UNSUPPORTED: The solver cannot pose this problem.
        UNJUDGED: There is no verified optimum to hold its answer against.
    """

    SOLVED = "solved"
    MISSED = "missed"
    LIMIT = "limit"
    OUTRUN = "outrun"
    FAILED = "failed"
    CRASHED = "crashed"
    OUT_OF_MEMORY = "out_of_memory"
    UNSUPPORTED = "unsupported"
    UNJUDGED = "unjudged"


class Point(NamedTuple):
    """The true error at some time: of an iterate, or of a whole solve at some tolerance."""

    seconds: float
    error: float
    iterations: float
    tolerance: float


@dataclass(frozen=True, kw_only=True)
class Row:
    """One solver on one problem at one accuracy. NaN stands for what could not be measured.

    Attributes:
        outcome: Our judgement. `message` says more.
        seconds: The median time if it is solved, and otherwise the time limit. Beside it are
            `min_seconds`, `max_seconds`, `cpu_seconds`, `compile_seconds` (cvxpy's share) and
            `solve_seconds` (the rest).
        error: The objective above the optimum, relative. Where a solver missed or was stopped, it
            is that of its nearest answer, which took `measured_seconds`.
        status: The solver's own claim. `status_true` says whether that was true.
        verified: The check's verdict on the raw answer, with `gap`, `primal_residual` and
            `dual_residual`. An answer without multipliers is not verified, and nor is a bare
            claim that the data is not separable.
        tolerance: What the solver was asked for. `accuracy` is NaN at its defaults.
        iterations: As the solver tells them.
        warm: Whether each solve of a sequence started from the one before.
        peak_memory_mb: Above what the worker already held. It is measured on Linux only.
        cell: A digest of everything that the measurement depends on.
    """

    data: str
    n: int
    d: int
    formulation: str
    solver: str
    accuracy: float
    outcome: Outcome
    seconds: float = math.nan
    measured_seconds: float = math.nan
    error: float = math.nan
    status: str = ""
    status_true: bool | None = None
    verified: bool = False
    gap: float = math.nan
    primal_residual: float = math.nan
    dual_residual: float = math.nan
    iterations: float = math.nan
    warm: bool = False
    tolerance: float = math.nan
    min_seconds: float = math.nan
    max_seconds: float = math.nan
    compile_seconds: float = math.nan
    solve_seconds: float = math.nan
    cpu_seconds: float = math.nan
    runs: int = 0
    peak_memory_mb: float = math.nan
    time_limit: float
    threads: int
    jobs: int = 1
    host: str
    message: str = ""
    cell: str
    trace: tuple[Point, ...] = ()
