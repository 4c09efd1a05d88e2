"""The dual in the signed multipliers u = yα: max y·u − ½uᵀKu over a box, with Σu = 0.

Under a smooth loss K has the ridge q/c on its diagonal.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from formulations.base import Answer, Array, Indices
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.offset import offset_interval
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.kernels.gram import Gram

_HAIR = 1e-6


@dataclass(frozen=True, eq=False)
class Box:
    """A point u with its bounds and the dual's slope y − Ku there. Solvers move it in place.

    At the optimum the slope is θ₀ where u is free, at most θ₀ at `low` and at least θ₀ at `high`.
    """

    u: Array
    slope: Array
    low: Array
    high: Array
    offset: bool

    @classmethod
    def at(cls, problem: FamilyProblem, alpha: Array) -> Self:
        """The box of the problem, at an α that is within its bounds."""
        u, ends = alpha * problem.y, (problem.low * problem.y, problem.high * problem.y)
        return cls(u, slope_at(problem, u), np.minimum(*ends), np.maximum(*ends), problem.offset)

    def take(self, index: Indices) -> Self:
        u, slope, low, high = (each[index] for each in (self.u, self.slope, self.low, self.high))
        return type(self)(u, slope, low, high, self.offset)

    @property
    def free(self) -> Indices:
        return np.flatnonzero((self.u > self.low) & (self.u < self.high))

    def pulls(self) -> tuple[Array, Array]:
        """The slope of each u that can rise, and minus the slope of each that can fall."""
        return (
            np.where(self.u < self.high, self.slope, -np.inf),
            np.where(self.u > self.low, -self.slope, -np.inf),
        )

    def violations(self) -> Array:
        """How far each slope is on the wrong side of the middle θ₀; negative where it is not."""
        up, down = self.pulls()
        middle = (up.max() - down.max()) / 2 if self.offset else 0.0
        if not np.isfinite(middle):  # nothing can move one of the ways, so no pair can move
            return np.full(len(up), -1.0)
        return np.maximum(up - middle, down + middle)

    def move(self, gram: Gram, index: Indices, target: Array) -> None:
        """Put the u at `index` at `target`, and bring every slope up to date."""
        change = np.zeros(gram.n)
        change[index] = target - self.u[index]
        self.u[index] = target
        self.slope[:] -= gram.times(change)

    def rebalance(self) -> None:
        """Put what rounding has added to Σu on the u that has most room. The slope hardly moves."""
        if self.offset:
            excess, room = self.u.sum(), np.minimum(self.u - self.low, self.high - self.u)
            if room.max() > abs(excess):
                self.u[room.argmax()] -= excess


def slope_at(problem: FamilyProblem, u: Array) -> Array:
    return problem.y - problem.rows.scores(u) - problem.ridge * u


def offset_at(problem: FamilyProblem, u: Array, scores: Array) -> float:
    """The best θ₀. Under a smooth loss the free rows give it without a search."""
    if problem.smooth and problem.offset and (free := problem.is_free(u * problem.y)).any():
        slopes = problem.y - scores - problem.ridge * u
        return float(np.average(slopes[free], weights=problem.costs[free]))
    return sum(offset_interval(problem, scores)) / 2


def checked(problem: FamilyProblem, u: Array, goal: Goal) -> Attempt:
    """Check the answer that u implies: θ = v, with the best offset."""
    found = _checked_as_it_is(problem, u, goal)
    shortfall = 1 - float(found.report.margins.min(where=problem.costs > 0, initial=1.0))
    if (
        found.report.gap > goal.tol
        and 0 < shortfall < _HAIR
        and not (problem.hard or problem.smooth)
    ):
        # Where C is far above every α, it prices rounding in the margins: so clear them.
        wider = u * (1 + 4 * shortfall)
        if (np.abs(wider) <= problem.costs).all():
            return found.or_better(_checked_as_it_is(problem, wider, goal))
    return found


def _checked_as_it_is(problem: FamilyProblem, u: Array, goal: Goal) -> Attempt:
    theta0 = offset_at(problem, u, problem.rows.scores(u))
    return problem.attempt(Answer(u.copy(), theta0, u * problem.y + 0.0), goal)
