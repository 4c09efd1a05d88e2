"""What a kind of problem must provide for answers to it to be judged."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from formulations.base import Array
from qpsvm import text
from qpsvm.auditing.candidate import Candidate
from qpsvm.core.report import Report
from qpsvm.core.solution import Solution, Status
from qpsvm.data.dataset import Dataset
from qpsvm.data.matrix import is_sparse
from qpsvm.limits import require_memory


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(text.Printed):
    """A classifier with what it comes to on the data. An infeasible one has objective ∞."""

    theta: Array | None
    theta0: float
    alpha: Array | None
    margins: Array
    objective: float
    kkt: Report
    theta0_interval: tuple[float, float] | None = None

    def times(self, factor: float) -> "Assessment":
        """The classifier rescaled. Its objective and check are not brought up to date."""
        parts = {name: getattr(self, name) for name in ("theta", "theta0", "alpha", "margins")}
        return replace(self, **{k: part * factor for k, part in parts.items() if part is not None})

    def __str__(self) -> str:
        facts = {"objective": self.objective, "θ": text.vector(self.theta), "θ₀": self.theta0}
        return text.table(facts.items())


@dataclass(frozen=True, eq=False)
class Judge(ABC):
    """A problem posed on data. One judge serves many answers, and solves at most once."""

    data: Dataset
    tol: float
    takes_alpha: ClassVar[bool] = True

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def has_offset(self) -> bool: ...

    @abstractmethod
    def assess(self, candidate: Candidate) -> Assessment:
        """Check the candidate. A part that it lacks gets the best value that can be found."""

    @abstractmethod
    def solve(self) -> Assessment | str:
        """The verified optimum, or the reason that there is none."""

    @abstractmethod
    def objective(self, answer: Assessment) -> float:
        """This problem's objective at another's answer; NaN if that takes more than its margins."""

    def neighbours(self) -> Iterator[tuple[str, "Judge"]]:
        """The problems that are commonly solved in place of this one, each with its description."""
        yield from ()

    def has_optimal_alpha_near(self, alpha: Array, reach: float) -> bool:
        best = None if self.optimum is None else self.optimum.alpha
        return best is not None and bool(np.abs(alpha - best).max() <= reach)

    @cached_property
    def solved(self) -> Assessment | str:
        return self.solve()

    @property
    def optimum(self) -> Assessment | None:
        return None if isinstance(self.solved, str) else self.solved

    @cached_property
    def known_neighbours(self) -> list[tuple[str, "Judge"]]:
        return list(self.neighbours())


@dataclass(frozen=True, eq=False)
class PenalizedOffset(Judge):
    """LIBLINEAR's offset: θ₀ = scaling·w, where w is the weight of one more, constant, column."""

    plain: Judge  # the problem with no offset, on the data without that column
    scaling: float
    takes_alpha: ClassVar[bool] = False

    @cached_property
    def _widened(self) -> Judge:
        X, column = self.data.X, np.full((self.data.n, 1), self.scaling)
        require_memory(
            12 * (X.size + len(column)), "a copy of X with a constant column", "use fewer rows"
        )
        if is_sparse(X):
            from scipy import sparse

            wider = sparse.hstack([X, sparse.csr_array(column)], format="csr")
        else:
            wider = np.hstack([X, column])
        return replace(self.plain, data=replace(self.data, X=wider, feature_names=None))

    @property
    def title(self) -> str:
        return f"{self.plain.title} with a constant column of {self.scaling:g} for a penalized θ₀"

    @property
    def has_offset(self) -> bool:
        return True

    def assess(self, candidate: Candidate) -> Assessment:
        assert candidate.theta is not None
        theta = np.append(candidate.theta, (candidate.theta0 or 0.0) / self.scaling)
        return self._narrowed(self._widened.assess(replace(candidate, theta=theta, theta0=0.0)))

    def solve(self) -> Assessment | str:
        found = self._widened.solved
        return found if isinstance(found, str) else self._narrowed(found)

    def objective(self, answer: Assessment) -> float:
        if answer.theta is None:
            return math.nan
        theta = np.append(answer.theta, answer.theta0 / self.scaling)
        return self.plain.objective(replace(answer, theta=theta, theta0=0.0))

    def _narrowed(self, wide: Assessment) -> Assessment:
        assert wide.theta is not None
        theta0 = float(wide.theta[-1] * self.scaling)
        return replace(wide, theta=wide.theta[:-1], theta0=theta0, theta0_interval=None)


def as_optimum(solution: Solution) -> Assessment | str:
    if solution.status is Status.NOT_SEPARABLE:
        return f"The problem has no optimum. {solution.message}"
    if solution.status is not Status.OPTIMAL:
        return f"The optimum is not known: the reference solve ended as {solution.status}."
    theta0, margins, objective = solution.theta0, solution.margins, solution.objective
    assert theta0 is not None and margins is not None and objective is not None  # noqa: PT018
    assert solution.kkt is not None
    interval = solution.theta0_interval
    return Assessment(
        solution.theta, theta0, solution.alpha, margins, objective, solution.kkt, interval
    )
