"""A formulation posed on data: what solvers answer, and what judges their answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np

from formulations.base import Answer, Array, OrNone
from formulations.formulation import Formulation
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.report import Report
from qpsvm.core.solution import Solution
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows
from qpsvm.kernels.rows import Expansion

EPSILON = float(np.finfo(float).eps)
ROUNDING = 8 * EPSILON  # of a sum, relative to the sum of its terms' sizes
FINEST_GAP = 1e-12  # relative: what a check within a box can resolve


@dataclass(frozen=True, eq=False)
class Problem(ABC):
    """`rows` are the user's less `centre`, and so an answer's θ₀ is the score at the centre.

    With a kernel, an answer's θ holds the coefficients αₜyₜ. A problem on some of the rows keeps
    the `formulation` and the `data` that it came from.
    """

    rows: Rows
    y: Array
    centre: Array | None = field(default=None, kw_only=True)
    formulation: Formulation | OrNone = field(default=None, kw_only=True)
    data: Dataset | OrNone = field(default=None, kw_only=True)
    checks_alpha: ClassVar[bool] = False  # whether an α from elsewhere can be judged

    def complete(self, part: Answer, tol: float) -> Answer:
        """The answer with each part that it lacks at the best value that can be found."""
        return part

    def completions(
        self, part: Answer, tol: float, optimum: Callable[[], Answer | None]
    ) -> Iterator[Answer]:
        """Ways to complete an answer from elsewhere, in the user's coordinates, cheapest first.

        The `optimum` may lend a part that is missing, since its own suit any optimal answer.
        """
        yield self.complete(self.centred(part), tol)

    @abstractmethod
    def screen(self, answer: Answer, tol: float, margins: Array | None = None) -> Report:
        """The check in float64 that solvers steer by. The answer's `margins` spare a pass."""

    def certify(self, answer: Answer, tol: float, deadline: float = np.inf) -> Report:
        """The verdict on a complete, finite answer, as it stands."""
        return self.screen(answer, tol)

    def settle(self, attempt: Attempt, goal: Goal, finish: bool) -> Attempt:
        """A solver's screened attempt with its verdict. `finish` lets exact arithmetic move it."""
        return attempt

    def attempt(self, answer: Answer, goal: Goal, margins: Array | None = None) -> Attempt:
        return Attempt(answer, self.screen(answer, goal.tol, margins))

    def findings(self, answer: Answer, report: Report) -> dict[str, Any]:
        """The fields of a `Solution` for a solver's answer."""
        return self.as_it_stands(answer, report)

    def as_it_stands(self, answer: Answer, report: Report) -> dict[str, Any]:
        """The fields that any answer has, in the user's terms."""
        theta, expansion = answer.theta, Expansion.of(self.rows, answer, report.theta_norm)
        return {
            "theta": theta if expansion is None else None,
            "expansion": expansion,
            "theta0": self._offset_at(answer, -1),
            "alpha": answer.alpha,
            "margins": report.margins,
            "objective": None if np.isnan(report.objective) else self.unit * report.objective,
            "kkt": report,
        }

    def start_from(self, earlier: Solution) -> Answer | None:
        """A warm start from a solution on the same rows, if it can be used."""
        return None

    @property
    def unit(self) -> float:
        """The formulation's own objective, for each unit of a report's."""
        return 1.0

    @property
    def n(self) -> int:
        return self.rows.n

    @property
    def d(self) -> int:
        return self.rows.d

    def margins(self, theta: Array, theta0: float) -> Array:
        margins = self.rows.scores(theta)
        margins += theta0
        margins *= self.y
        return margins

    def weighted_sum(self, alpha: Array) -> Array:
        """v = Σαₜyₜxₜ."""
        return self.rows.combine(alpha * self.y)

    def gap_at_zero(self, alpha: Array, scale: float) -> float:
        """The largest gap at which θ = 0 passes with no proof that it is exactly right.

        It is the finest that a conic check resolves, and small beside what any column could give.
        """
        sizes = self.rows.magnitudes(np.zeros(self.d), alpha)[1]
        return FINEST_GAP * min(scale, 1e3 * float(sizes.min(where=sizes > 0, initial=np.inf)) ** 2)

    def shift_of_scores(self, theta: Array) -> float:
        """θ·centre: add it to the user's θ₀ to get this problem's."""
        return 0.0 if self.centre is None else float(theta @ self.centre)

    def centred(self, answer: Answer, optimum: Answer | None = None) -> Answer:
        """An answer that is in the user's coordinates, moved to the problem's centre.

        Far from the origin θ₀ is large and its last digit coarse. It is read as the best offset
        within that rounding, so that the rounding excuses θ₀ and nothing else.
        """
        if self.centre is None or answer.theta0 is None:
            return answer
        theta = self.weighted_sum(answer.alpha) if answer.theta is None else answer.theta
        moved = self._offset_at(replace(answer, theta=theta), 1)
        doubt = EPSILON * (abs(answer.theta0) + float(np.abs(theta) @ np.abs(self.centre)))
        best = np.clip(moved, *self.best_offsets(replace(answer, theta=theta), optimum))
        return replace(answer, theta0=float(np.clip(best, moved - doubt, moved + doubt)))

    def _offset_at(self, answer: Answer, sign: int) -> float:
        """θ₀ ± θ·centre, rounded once, since the terms are large and may cancel."""
        if self.centre is None:
            return float(answer.theta0)
        used = np.flatnonzero(self.centre * answer.theta)
        pairs = zip(answer.theta[used].tolist(), self.centre[used].tolist(), strict=True)
        return float(
            Fraction(answer.theta0) + sign * sum(Fraction(a) * Fraction(b) for a, b in pairs)
        )

    def best_offsets(self, answer: Answer, optimum: Answer | None) -> tuple[float, float]:
        """The range of θ₀ that suits the answer's θ best, as far as that can be told."""
        return (-np.inf, np.inf) if optimum is None else (optimum.theta0, optimum.theta0)


def on_all_rows(values: Array | float, kept: Any, n: int) -> Array:
    """A value for each of n rows, from those of the `kept` ones: the others get zero."""
    everywhere = np.zeros(n)
    everywhere[kept] = values
    return everywhere
