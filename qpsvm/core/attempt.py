"""What a solver is asked for, and what it comes back with."""

import math
from dataclasses import dataclass
from time import perf_counter
from typing import Self

from formulations.errors import InputError, require_positive
from qpsvm.certify.family import Answer, Problem
from qpsvm.certify.gap import KKTReport, check_answer
from qpsvm.certify.witness import Witness

DEFAULT_TOL = 1e-8
WORK_BETWEEN_LOOKS = 3e7  # numbers that a compiled loop reads between looks at the clock and Ctrl-C


@dataclass(frozen=True)
class Goal:
    """The accuracy to reach, and the moment to give up."""

    tol: float = DEFAULT_TOL
    deadline: float = math.inf

    @classmethod
    def starting_now(cls, tol: float, time_limit: float | None) -> Self:
        require_positive("tol", tol)
        if tol >= 1:
            raise InputError(f"tol is a relative gap, so it must be below 1, not {tol:g}")
        if time_limit is None:
            return cls(float(tol))
        require_positive("time_limit", time_limit, infinite=True)
        return cls(float(tol), perf_counter() + time_limit)

    @property
    def seconds_left(self) -> float:
        return self.deadline - perf_counter()

    @property
    def expired(self) -> bool:
        return self.seconds_left <= 0


@dataclass(frozen=True, eq=False)
class Checked:
    """An answer with its check."""

    answer: Answer
    report: KKTReport

    @classmethod
    def of(cls, problem: Problem, answer: Answer, goal: Goal) -> Self:
        return cls(answer, check_answer(problem, answer, goal.tol))

    @property
    def ok(self) -> bool:
        return self.report.ok

    def or_better(self, other: "Checked | None") -> "Checked":
        better = other is not None and other.report.shortfall < self.report.shortfall
        return other if other is not None and better else self

    def or_polished(self, polished: "Checked | None") -> "Checked":
        """A verified polish wins: its exact zeros are worth more than a smaller gap."""
        return polished if polished is not None and polished.ok else self.or_better(polished)


@dataclass(frozen=True, eq=False)
class Outcome:
    """The best that a solver found: an answer, a witness against any answer, or neither."""

    best: Checked | None
    witness: Witness | None = None
    raw: KKTReport | None = None  # the check before the polish, where there was a separate one
    claim: str = ""  # what a named solver said of its own work
    out_of_iterations: bool = False

    @property
    def settled(self) -> bool:
        verified = self.best is not None and self.best.ok
        return verified or (self.witness is not None and self.witness.proves)

    def or_better(self, other: "Outcome") -> "Outcome":
        if self.settled or other.settled:
            return self if self.settled else other
        return other if self.best is None or self.best.or_better(other.best) is other.best else self
