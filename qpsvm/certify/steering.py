"""Under ‖θ‖₁ alone the dual needs every |vⱼ| ≤ 1, and rounding may leave some a hair above it.

Shrinking all of α by that hair costs the same share of the objective, which on many rows is too
much. The free α can steer v there instead, at next to no cost, since their rows are on the margin.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Array
from qpsvm.certify.rounding import Measurement
from qpsvm.core.report import largest

if TYPE_CHECKING:
    from qpsvm.certify.family import FamilyProblem

_MOST_COLUMNS = 1000
_SINGULAR = 1e-10  # far more than rounding can do to a singular value of columns of length 1


def cost_of_steering(
    problem: FamilyProblem, alpha: Array, theta: Array, measured: Measurement, pulls: Array
) -> float:
    """A bound on what stationarity adds to the gap that way; ∞ if the free α may not suffice.

    `pulls` bounds the size of each row's shortfall.
    """
    l1, v, doubt = problem.form.penalty.l1, measured.v, measured.v_errors
    is_tight = (theta != 0) | (np.abs(v) + doubt > l1 * (1 - 1e-6))
    size = int(np.count_nonzero(is_tight)) + problem.offset
    room = np.minimum(alpha - problem.low, problem.high - alpha)
    free = largest(room, 2 * size)
    free = free[room[free] > 1e-4 * room.max()]
    if problem.smooth or not size <= len(free) <= 2 * _MOST_COLUMNS or (theta * v < 0).any():
        return math.inf
    band = problem.rows.take(free)
    columns = band.X[:, is_tight].toarray() if band.sparse else band.dense()[:, is_tight]
    system = np.column_stack([columns, np.ones((len(free), int(problem.offset)))])
    lacking = np.abs(np.abs(v) - l1)[is_tight] + doubt[is_tight]
    lacking = np.append(lacking, [measured.imbalance] * problem.offset)
    lengths = np.linalg.norm(system, axis=0).clip(1e-300)
    least = np.linalg.svd(system / lengths, compute_uv=False)[-1] - _SINGULAR
    # The least change of the free α that does it is no longer than this.
    change = 1.01 * float(np.linalg.norm(lacking / lengths)) / least if least > 0 else math.inf
    if not change < room[free].min():
        return math.inf
    drift = change * band.magnitudes(theta, np.ones(len(free)))[1]
    is_safe = (np.abs(v) + doubt + drift)[~is_tight].max(initial=0.0) <= l1
    return change * float(np.linalg.norm(pulls[free])) if is_safe else math.inf
