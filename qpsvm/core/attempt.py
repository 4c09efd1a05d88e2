"""What a solver is asked for, and what it comes back with."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Self

from formulations.base import Answer, Array, OrNone
from formulations.errors import InputError, require_positive
from qpsvm.core.report import Report

DEFAULT_TOL = 1e-8
WORK_BETWEEN_LOOKS = 3e7  # numbers that a compiled loop reads between looks at the clock and Ctrl-C


@dataclass(frozen=True)
class Goal:
    """The accuracy to reach and the moment to give up, with a record of the methods that ran."""

    tol: float = DEFAULT_TOL
    deadline: float = math.inf
    polish: bool = True  # whether a cvxpy solver may be helped
    breaks_ties: bool = True  # whether it matters which of several optimal α is given
    methods: dict[str, None] = field(default_factory=dict)

    @classmethod
    def starting_now(cls, tol: float, time_limit: float | None, polish: bool = True) -> Self:
        require_positive("tol", tol)
        if tol >= 1:
            raise InputError(f"tol is a relative gap, so it must be below 1, not {tol:g}")
        if time_limit is None:
            return cls(float(tol), polish=polish)
        require_positive("time_limit", time_limit, infinite=True)
        return cls(float(tol), perf_counter() + time_limit, polish)

    @property
    def seconds_left(self) -> float:
        return self.deadline - perf_counter()

    @property
    def expired(self) -> bool:
        return self.seconds_left <= 0

    def running(self, method: str) -> None:
        self.methods[method] = None


@dataclass(frozen=True, eq=False)
class Witness:
    """Weights that sum to 1 in each class (over all rows, without an offset).

    No separator has a margin above `margin_bound`. `proves` says that there is no separator at all:
    for a solver, as far as float64 can tell, and for good once the attempt is settled.
    """

    weights: Array
    margin_bound: float
    proves: bool


@dataclass(frozen=True, eq=False)
class Attempt:
    """What a solver found: an answer with its check, a witness against any answer, or neither."""

    answer: Answer | OrNone = None
    report: Report | OrNone = None
    witness: Witness | None = None
    raw: Answer | None = None  # a named solver's own, before the polish
    rows_seen: int | None = None  # by a named solver
    claim: str = ""  # what a named solver said of its own work
    out_of_iterations: bool = False
    offsets: tuple[float, float] | None = None  # all the θ₀ that are as good as the answer's
    message: str = ""  # from a solver that has more to say than the status does
    exact_start: Callable[[], Answer | None] | None = None  # may give a better one than the answer

    @property
    def ok(self) -> bool:
        return self.report is not None and self.report.ok

    @property
    def refuted(self) -> bool:
        return self.witness is not None and self.witness.proves

    @property
    def settled(self) -> bool:
        return self.ok or self.refuted

    def or_better(self, other: "Attempt") -> "Attempt":
        if self.refuted or other.refuted:
            return self if self.settled else other
        if self.report is None or other.report is None:
            return other if self.report is None else self
        return other if other.report.doubt < self.report.doubt else self

    def or_polished(self, polished: "Attempt") -> "Attempt":
        """A verified polish wins: its exact zeros are worth more than a smaller gap."""
        return polished if polished.ok else self.or_better(polished)


def first_settled(attempts: Iterable[Attempt], goal: Goal) -> Attempt:
    """Go through the attempts until one settles the problem or time runs out; else the best."""
    best = Attempt()
    for attempt in attempts:
        best = best.or_better(attempt)
        if best.settled or (goal.expired and best.answer is not None):
            break
    return best
