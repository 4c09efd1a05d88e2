"""Newton's method on the squared hinge, whose loss is a quadratic on the rows inside the margin.

Under the L1 penalty each step stays in one orthant, where ‖θ‖₁ is linear.
"""

from collections.abc import Callable, Iterator

import numpy as np

from formulations.base import Array, Indices
from qpsvm.certify.family import Answer, Problem
from qpsvm.core.report import largest
from qpsvm.data.rows import Rows

_MOST_STEPS = 1000
_LARGEST_HESSIAN = 600  # past this many columns, conjugate gradients
_DAMPING = 1e-13  # of the diagonal: lets a singular Hessian give a direction
_FIRST_COLUMNS = 8


def squared_objective(problem: Problem, theta: Array, margins: Array, l1: bool) -> float:
    penalty = np.abs(theta).sum() if l1 else theta @ theta / 2
    return float(penalty + problem.costs @ np.maximum(1 - margins, 0.0) ** 2)


def best_squared_offset(problem: Problem, theta: Array) -> float:
    """The θ₀ at which the loss has no slope."""
    kinks = problem.y - problem.rows.scores(theta)
    low, width = float(kinks.min()), float(np.ptp(kinks))
    return low + width * _step_length(problem, (kinks - low) * problem.y, width * problem.y, 0, 0)


def newton_steps(problem: Problem, l1: bool) -> Iterator[tuple[Answer, Array]]:
    """Each iterate with its margins. Its α is the one that the next step's model predicts."""
    theta, theta0 = np.zeros(problem.d), 0.0
    for _ in range(_MOST_STEPS):
        margins = problem.margins(theta, theta0)
        curvature = 2 * problem.costs * (margins < 1)
        alpha = curvature * (1 - margins)
        v, imbalance = problem.weighted_sum(alpha), float(alpha @ problem.y)
        if l1:
            signs, step, step0 = _orthant_step(problem, curvature, theta, v, imbalance)
            penalty_slope, penalty_curve = float(signs @ step), 0.0
        else:
            step, step0 = _solve(problem, None, curvature, v - theta, imbalance)
            penalty_slope, penalty_curve = float(theta @ step), float(step @ step)
        moves = problem.margins(step, step0)
        yield Answer(theta, theta0, np.maximum(alpha - curvature * moves, 0.0)), margins

        length = _step_length(problem, 1 - margins, moves, penalty_slope, penalty_curve)
        moved = theta + length * step
        if l1:
            moved, length = _within_orthant(
                problem, Answer(theta, theta0, alpha), step, step0, length
            )
        if np.array_equal(moved, theta) and theta0 + length * step0 == theta0:
            return
        theta, theta0 = moved, theta0 + length * step0


def _solve(
    problem: Problem, columns: Indices | None, curvature: Array, descent: Array, descent0: float
) -> tuple[Array, float]:
    """The Newton step on all columns under the L2 penalty, or on `columns` under the L1."""
    rows, ridge = problem.rows, float(columns is None)
    if columns is not None:
        rows = Rows(rows.X[:, columns], None if rows.shift is None else rows.shift[columns])
    inside = np.flatnonzero(curvature)
    size = rows.d + problem.offset
    target, ridges = np.append(descent, descent0)[:size], np.append(np.full(rows.d, ridge), 0.0)
    if rows.d <= _LARGEST_HESSIAN:
        hessian = (rows.moments(curvature[inside], inside) + np.diag(ridges))[:size, :size]
        scale = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0))
        scaled = hessian / np.outer(scale, scale) + _DAMPING * np.eye(size)
        found = np.linalg.solve(scaled, target / scale) / scale
    else:
        found = _conjugate_gradients(rows.take(inside), curvature[inside], ridges[:size], target)
    return found[: rows.d], float(found[-1]) if problem.offset else 0.0


def _conjugate_gradients(rows: Rows, curvature: Array, ridges: Array, target: Array) -> Array:
    from scipy.sparse.linalg import LinearOperator, cg

    size = len(target)
    if not rows.n:
        return target
    squares = Rows(rows.X.power(2) if rows.sparse else rows.dense() ** 2)
    diagonal = np.append(squares.combine(curvature), curvature.sum())[:size] + ridges
    diagonal[diagonal == 0] = 1.0

    def product(step: Array) -> Array:
        pull = curvature * (rows.scores(step[: rows.d]) + step[rows.d :].sum())
        loss = np.append(rows.combine(pull), pull.sum())[:size]
        return loss + (ridges + _DAMPING * diagonal) * step

    def operator(apply: Callable[[Array], Array]) -> LinearOperator:
        return LinearOperator((size, size), apply, dtype=float)

    return cg(
        operator(product), target, rtol=1e-4, maxiter=500, M=operator(lambda r: r / diagonal)
    )[0]


def _orthant_step(
    problem: Problem, curvature: Array, theta: Array, v: Array, imbalance: float
) -> tuple[Array, Array, float]:
    """The orthant's signs and the step in it. Some zeros with |vⱼ| > 1 are let in."""
    signs = np.sign(theta)
    entering = np.flatnonzero((theta == 0) & (np.abs(v) > 1))
    entering = entering[
        largest(np.abs(v[entering]), _FIRST_COLUMNS + int(np.count_nonzero(theta)) // 2)
    ]
    signs[entering] = np.sign(v[entering])
    while True:
        step, columns = np.zeros(problem.d), np.flatnonzero(signs)
        if not len(columns):
            return signs, step, imbalance / (curvature.sum() or 1.0) * problem.offset
        step[columns], step0 = _solve(problem, columns, curvature, (v - signs)[columns], imbalance)
        backwards = (theta == 0) & (step * signs < 0)
        if not backwards.any():
            return signs, step, step0
        signs[backwards] = 0.0


def _step_length(problem: Problem, room: Array, moves: Array, slope: float, curve: float) -> float:
    """Where the objective stops falling, up to the whole step."""
    from scipy.optimize import brentq

    pulls = 2 * problem.costs * moves

    def derivative(length: float) -> float:
        return slope + curve * length - float(pulls @ np.maximum(room - length * moves, 0.0))

    if derivative(1.0) <= 0 or derivative(0.0) >= 0:  # the second happens only by rounding
        return 1.0
    return float(brentq(derivative, 0.0, 1.0, xtol=1e-300, rtol=1e-10, disp=False))


def _within_orthant(
    problem: Problem, start: Answer, step: Array, step0: float, length: float
) -> tuple[Array, float]:
    """Stop at the first weight to reach zero, unless going on with such weights held is better."""
    theta = start.theta
    reach = np.divide(-theta, step, out=np.full(problem.d, np.inf), where=theta * step < 0)

    def at(length: float) -> Array:
        return np.where(reach <= length, 0.0, theta + length * step)

    def objective(length: float) -> float:
        margins = problem.margins(at(length), start.theta0 + length * step0)
        return squared_objective(problem, at(length), margins, l1=True)

    first = float(reach.min())
    if first < length:
        to_beat = objective(first)
        while length > first and objective(length) >= to_beat:
            length = max(length / 4, first)
    return at(length), length
