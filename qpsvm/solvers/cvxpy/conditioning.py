"""Exact changes of variable that make a problem easier for a general solver.

Only two leave the problem as it is: a shift (with an offset), and one scale for all columns.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from formulations.base import Array, Examples, Reading
from qpsvm.certify.family import Problem


@dataclass(frozen=True, eq=False)
class Conditioning:
    """x ↦ (x − shift) / scale. The scale is a power of two, so dividing loses nothing."""

    shift: Array
    scale: float

    def apply(self, problem: Problem, weights: Array) -> Examples:
        rows = problem.rows
        X = rows.X if rows.sparse else rows.dense() - self.shift
        return Examples(X / self.scale, problem.y, weights)

    def undo(self, reading: Reading, problem: Problem) -> Reading:
        """The reading in the problem's own coordinates, with θ = v where the solver had no θ."""
        alpha = None if reading.alpha is None else reading.alpha / self.scale**2
        if reading.theta is not None:
            theta = reading.theta / self.scale
        elif alpha is not None:
            theta = problem.weighted_sum(alpha) - self.shift * float(alpha @ problem.y)
        else:
            return Reading(None, None, None)
        theta0 = None if reading.theta0 is None else reading.theta0 - float(theta @ self.shift)
        return Reading(theta, theta0, alpha)


def conditionings(problem: Problem) -> Iterator[Conditioning]:
    """Recipes to try in turn, since none suits all data.

    The first makes a typical column of size 1. The others go by the costs, by no scale at all, and
    by the largest and smallest columns.
    """
    rows = problem.rows
    shift = np.zeros(problem.d)
    if rows.sparse:
        sizes = np.array([math.sqrt(rows.typical_square)])
    else:
        X = rows.dense()
        if problem.offset:
            shift = X.mean(axis=0)
        sizes = (X - shift).std(axis=0) if problem.offset else np.sqrt((X * X).mean(axis=0))
        sizes = sizes[sizes > 1e-15 * sizes.max()] if sizes.any() else np.ones(1)
    scales = [float(np.median(sizes)), 1.0, float(sizes.max()), float(sizes.min())]
    if problem.hard:
        scales.append(scales[0] / 1e3)  # a thin margin makes θ large
    else:
        scales.insert(1, 1 / math.sqrt(problem.costs.mean()))
    for exponent in dict.fromkeys(2 * round(math.log2(scale) / 2) for scale in scales):
        yield Conditioning(shift, 2.0**exponent)
