"""What a benchmark needs to know of a solver, whoever wrote it."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from formulations.base import Answer
from formulations.common_form import CommonForm
from formulations.formulation import Formulation
from qpsvm.bench.stopwatch import Stopwatch
from qpsvm.data.dataset import Dataset, as_dataset

# More iterations than fit in any time limit: when accuracy is asked for, only the clock stops it.
ENDLESS = 1_000_000_000
LOOSE = 1e-2
# A solver that stops on its gap seldom has an error this many times below its tolerance.
GAP_OVER_ERROR = 100
_DECADES = tuple(float(f"1e-{power}") for power in range(1, 15))


class CannotPose(NotImplementedError):
    """The solver has no way to state this problem. The message says why."""


@dataclass(frozen=True, eq=False)
class Reply:
    """What a solver returned, untouched, in the user's coordinates."""

    answer: Answer
    status: str  # its own claim, in the words of `Status` where one fits
    iterations: Any = None
    state: Any = None  # what the next solve of a sequence starts from


class Call(NamedTuple):
    """One solve, to be made inside `with watch`. A tolerance of None is the solver's defaults."""

    formulation: Formulation
    data: Dataset
    tolerance: float | None
    watch: Stopwatch
    start: Any = None  # the `state` of the reply before, in a sequence


@dataclass(frozen=True)
class Ladder:
    """The tolerances that a solver can be given, loosest first, and where to start among them."""

    rungs: tuple[float | None, ...]
    start: int = 0

    @classmethod
    def near(cls, tolerance: float, finest: float = 0.0, coarsest: float = 1.0) -> Ladder:
        rungs = tuple(rung for rung in _DECADES if finest <= rung <= coarsest)
        return cls(rungs, sum(rung > 1.5 * tolerance for rung in rungs[:-1]))


DEFAULTS = Ladder((None,))


@dataclass(frozen=True)
class TimedSolver(ABC):
    name: str
    modules: ClassVar[tuple[str, ...]] = ()  # loaded once, before any worker is forked
    # Whether an answer counts only if the solver itself stands by it.
    must_claim: ClassVar[bool] = False

    @property
    @abstractmethod
    def build(self) -> str:
        """Changes when the solver does, so that a resumed run keeps no stale row."""

    @property
    def starts_warm(self) -> bool:
        return False

    def ladder(self, accuracy: float) -> Ladder:
        """By default the climb starts loose, in case a tight tolerance takes far longer."""
        return Ladder.near(LOOSE)

    def warm_up(self, formulation: Formulation) -> None:
        """Pay the costs that a process pays once, on a problem of four points."""
        data = as_dataset([[1.0, 2], [2, 1], [-1, -2], [-2, 0]], [1, 1, -1, -1])
        self.solve(Call(formulation, data, None, Stopwatch(lambda _: None)))

    @abstractmethod
    def solve(self, call: Call) -> Reply | Iterator[Reply]:
        """Its answer, or its iterates."""


def claim_of(status: object, call: Call) -> str:
    """A solver's own word in those of `Status`. With no separator, the dual is unbounded."""
    word = str(status).lower().rpartition(".")[2].removeprefix("piqp_")
    if re.search("infeasible|unbounded", word) and not re.search("almost|inacc", word):
        form = call.formulation.common_form(call.data)
        if form is not None and form.is_standard:
            return "not_separable"
    return {"solved": "optimal", "user_limit": "limit"}.get(word, word)


def soft_margin_form(formulation: Formulation, data: Dataset) -> CommonForm:
    """The costs for a solver that knows only the soft margin."""
    form = formulation.common_form(data)
    if form is None or not form.is_standard:
        raise CannotPose("it solves only the standard soft margin")
    if float("inf") == form.C:
        raise CannotPose("it has no hard margin, and a large C is a different problem")
    return form
