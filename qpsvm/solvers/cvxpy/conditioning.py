"""Exact changes of variable that make a member of the family easier for a general solver.

Under ½‖θ‖² the rows can be shifted (with an offset), turned, and divided by one scale if the costs
grow with its square. Under any other penalty the columns' scales go into the variable for θ.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from formulations.base import Answer, Array, OrNone
from formulations.model import Model
from qpsvm.certify.family import FamilyProblem


@dataclass(frozen=True, eq=False)
class Conditioning:
    """x ↦ (x − shift)·axes / scale. The scale is a power of two, so dividing loses nothing."""

    shift: Array
    scale: float = 1.0
    axes: Array | None = None  # orthonormal columns that span the rows
    level: float = 1.0  # the ρ that the solver sees as 1

    def model(self, problem: FamilyProblem) -> Model:
        rows, plain = problem.rows, problem.form.penalty.is_plain
        X = rows.X if rows.sparse else rows.dense() - self.shift
        X = X if self.axes is None else X @ self.axes
        weights = np.ones(problem.n) if problem.hard else problem.costs / problem.form.C
        weights = weights * (self.scale**2 / self.level)
        scales = None if plain else rows.spreads(problem.offset)
        return Model(X / self.scale, problem.y, weights, problem.offset, problem.data, scales)

    def undo(self, answer: Answer, problem: FamilyProblem) -> Answer:
        """The answer in the problem's own coordinates, with θ = v where the solver had no θ."""
        unit = 1.0 if answer.level else self.level  # at level 0, nothing was divided by it
        alpha: OrNone = None if answer.alpha is None else answer.alpha * (unit / self.scale**2)
        if answer.theta is not None:
            theta = (answer.theta if self.axes is None else self.axes @ answer.theta) / self.scale
        else:
            theta = problem.weighted_sum(alpha) - self.shift * float(alpha @ problem.y)
        theta0 = None if answer.theta0 is None else answer.theta0 - float(theta @ self.shift)
        level = answer.level * self.level
        return replace(answer, theta=theta, theta0=theta0, alpha=alpha, level=level)


def conditionings(problem: FamilyProblem, guide: Answer | None) -> Iterator[Conditioning]:
    """Recipes to try in turn, since none suits all data.

    The first makes a typical column of size 1. The others go by the costs, by no scale at all, and
    by the largest and smallest columns.
    """
    rows, axes = problem.rows, None
    shift = np.zeros(problem.d)
    if rows.sparse:
        sizes = np.array([math.sqrt(rows.typical_square)])
    else:
        X = rows.dense()
        if problem.offset:  # a column with many zeros keeps them, which a sparse solver repays
            shift = X.mean(axis=0) * (4 * np.count_nonzero(X, axis=0) > 3 * problem.n)
        sizes = np.sqrt(((X - shift) ** 2).mean(axis=0))
        sizes = sizes[sizes > 1e-15 * sizes.max()] if sizes.any() else np.ones(1)
    if not problem.form.penalty.is_plain:
        yield Conditioning(shift)
        return
    if not rows.sparse and problem.d > problem.n:
        axes = np.linalg.qr((X - shift).T)[0]
    level = 1.0
    if problem.form.nu is not None:
        typical = float(np.median(sizes)) ** 2 * problem.least_sum / 10
        level = guide.level if guide is not None and guide.level else typical
    scales = [float(np.median(sizes)), 1.0, float(sizes.max()), float(sizes.min())]
    if problem.hard:
        scales.append(scales[0] / 1e3)  # a thin margin makes θ large
    else:
        scales.insert(1, math.sqrt(level / np.median(problem.costs)))
    for exponent in dict.fromkeys(2 * round(math.log2(scale) / 2) for scale in scales):
        yield Conditioning(shift, 2.0**exponent, axes, level)
