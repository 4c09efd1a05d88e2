"""What is recorded about one cell of the grid."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Outcome(StrEnum):
    """How a cell ended, in our judgement and not the solver's."""

    SOLVED = "solved"  # the answer is within the accuracy asked for
    MISSED = "missed"  # there is an answer, and it is not
    LIMIT = "limit"
    OUTRUN = "outrun"  # stopped in a race, once another solver had clearly won
    FAILED = "failed"  # an exception, or no answer
    CRASHED = "crashed"
    OUT_OF_MEMORY = "out_of_memory"
    UNSUPPORTED = "unsupported"  # the solver cannot pose this problem
    UNJUDGED = "unjudged"  # there is an answer, and no verified optimum to hold it against


class Point(NamedTuple):
    """The true error at some time: of an iterate, or of a whole solve at some tolerance."""

    seconds: float
    error: float
    iterations: float
    tolerance: float


@dataclass(frozen=True, kw_only=True)
class Row:
    """One solver on one problem at one accuracy. NaN stands for what could not be measured."""

    data: str
    n: int
    d: int
    formulation: str
    solver: str
    accuracy: float  # NaN at the solver's defaults
    outcome: Outcome
    seconds: float = math.nan  # the median if solved, and otherwise the time limit
    measured_seconds: float = math.nan  # of the answer, right or wrong, that `error` is for
    error: float = math.nan  # the objective above the optimum, relative
    status: str = ""  # the solver's own claim
    status_true: bool | None = None  # None if it claimed neither an optimum nor that there is none
    verified: bool = False  # the checker's verdict on the raw answer and its own multipliers
    gap: float = math.nan
    primal_residual: float = math.nan
    dual_residual: float = math.nan
    iterations: float = math.nan
    warm: bool = False  # whether each solve of a sequence started from the one before
    tolerance: float = math.nan  # what the solver was asked for
    min_seconds: float = math.nan
    max_seconds: float = math.nan
    compile_seconds: float = math.nan
    solve_seconds: float = math.nan
    cpu_seconds: float = math.nan
    runs: int = 0
    peak_memory_mb: float = math.nan
    time_limit: float
    threads: int
    jobs: int = 1  # cells at a time on the host, or for each Dask worker
    host: str
    message: str = ""
    cell: str  # a digest of everything that the measurement depends on
    trace: tuple[Point, ...] = ()
