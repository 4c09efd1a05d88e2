"""Newton's method on a face of the box: the exact step, and the polish built from it."""

import math

import numpy as np
from scipy.linalg.blas import dtrsv

from formulations.base import Array, Indices
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.gap import feasible_alpha
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import EPSILON
from qpsvm.core.report import largest
from qpsvm.kernels.gram import Gram
from qpsvm.solvers.native.kernel.box import Box, checked, slope_at
from qpsvm.solvers.system import Cholesky

LARGEST_FACE = 6000
_ROUNDS = 20
_RIDGE = 1e-12  # a step's relative error is ε over this, where K is singular


def polish_kernel(problem: FamilyProblem, gram: Gram, alpha: Array, goal: Goal) -> Attempt:
    """From an α whose zeros are about right, the exact one: solve on its face, and free the rows
    that contradict it. The rounds are few, so a poor answer stays poor.
    """
    box = Box.at(problem, np.clip(alpha, problem.low, problem.high))
    box.rebalance()
    box = Box.at(problem, feasible_alpha(problem, box.u * problem.y)[0])
    best, index = checked(problem, box.u, goal), box.free
    for _ in range(_ROUNDS):
        if best.ok or goal.expired or len(index) > LARGEST_FACE:
            break
        climb_face(gram, box, index, goal)
        box.rebalance()
        best = checked(problem, box.u, goal).or_better(best)
        box.slope[:] = slope_at(problem, box.u)
        index = _widened_face(box)
    return best


def _widened_face(box: Box) -> Indices:
    """The free rows, and those that most want to leave a bound, each way."""
    free, violated = box.free, box.violations() > 0
    for pull in box.pulls():
        pull[free] = -np.inf
        worst = largest(pull, 16 + len(free) // 4)
        free = np.union1d(free, worst[violated[worst] & (pull[worst] > -np.inf)])
    return free


def climb_face(gram: Gram, box: Box, index: Indices, goal: Goal, most_stops: int = 1 << 30) -> int:
    """Move the u at `index` toward their joint optimum, holding each at a bound that it meets.

    Every step raises the dual. Returns how many met a bound.
    """
    size = len(index)
    if size <= box.offset:
        return 0
    lower, face = _factor(gram.among(index)), box.take(index)
    if lower is None:
        return 0
    # With K = LLᵀ the step is L⁻ᵀ times the part of L⁻¹·slope that no constraint's normal spans.
    pull = dtrsv(lower, face.slope - (face.slope.mean() if box.offset else 0.0), lower=1)
    normals = np.empty((min(size, most_stops) + 1, size))
    moving, count = np.ones(size), 0
    normal = moving if box.offset else None
    for stops in range(min(size - box.offset, most_stops) + 1):
        if normal is not None:
            normal = dtrsv(lower, normal, lower=1)
            for _ in range(2):  # the second pass removes what rounding left of the first
                normal -= (normals[:count] @ normal) @ normals[:count]
            normals[count] = normal = normal / math.sqrt(normal @ normal)
            pull -= (normal @ pull) * normal
            count += 1
        if count == size or goal.expired:
            break
        step = dtrsv(lower, pull, lower=1, trans=1) * moving
        if box.offset:
            step -= moving * (step.sum() / (size - stops))
        ends = np.where(step > 0, face.high, face.low)
        reach = np.divide(ends - face.u, step, out=np.full(size, np.inf), where=step != 0)
        first = int(reach.argmin())
        length = min(max(float(reach[first]), 0.0), 1.0)
        face.u[:] += length * step
        if length == 1:
            break
        face.u[first], moving[first] = ends[first], 0.0
        pull *= 1 - length
        normal = np.zeros(size)
        normal[first] = 1.0
    box.move(gram, index, face.u.clip(face.low, face.high))
    return stops


def _factor(matrix: Array) -> Array | None:
    """L of K plus a little on the diagonal, which turns a singular K's rays into long steps."""
    diagonal = matrix.diagonal()
    np.fill_diagonal(matrix, np.maximum(diagonal, EPSILON**2 * diagonal.max() or _RIDGE))
    try:
        return Cholesky(matrix, _RIDGE).triangle
    except np.linalg.LinAlgError:
        return None
