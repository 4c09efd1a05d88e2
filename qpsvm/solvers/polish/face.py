"""The polish under any penalty but ½‖θ‖²: guess the zeros of θ too, and move onto that face."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from formulations.base import Answer, Array, Indices
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import EPSILON
from qpsvm.solvers.polish.sides import check_finished, guess_sides

# Guesses at the share of a margin below which an entry of θ is zero. The check must bear them out.
_NEGLIGIBLE = (1e-4, 1e-7, 1e-10, 0.0)
_LARGEST_FACE = 3000


def onto_face(problem: FamilyProblem, answer: Answer, goal: Goal) -> Attempt:
    margins = problem.margins(answer.theta, answer.theta0)
    alpha, v = guess_sides(problem, answer.alpha, margins), problem.weighted_sum(answer.alpha)
    free, best = np.flatnonzero(problem.is_free(alpha)), Attempt()
    for theta in with_zeros(answer.theta, problem.rows.spreads(problem.offset)):
        exact = _solved_on_face(problem, replace(answer, theta=theta, alpha=alpha), free, v)
        best = best.or_polished(check_finished(problem, exact, goal))
        if best.ok or goal.expired:
            break
    return best


def with_zeros(theta: Array, spreads: Array) -> Iterator[Array]:
    """θ with what seems to be zero at exactly zero: one guess after another, the boldest first."""
    pull = np.abs(theta) * spreads
    masks = [pull > share * pull.max() for share in _NEGLIGIBLE]
    if pull.max() < _NEGLIGIBLE[0]:
        masks.insert(0, np.zeros(len(theta), dtype=bool))
    for mask in {mask.tobytes(): mask for mask in masks}.values():
        yield np.where(mask, theta, 0.0)


def _solved_on_face(problem: FamilyProblem, guess: Answer, free: Indices, v: Array) -> Answer:
    """The least change that puts the free rows on the margin, and makes v the slope of R.

    Where R has no closed form, the solver's own `v` stands for its slope.
    """
    penalty, used = problem.form.penalty, np.flatnonzero(guess.theta)
    if not len(free) or not 0 < len(used) + problem.offset <= _LARGEST_FACE:
        return guess
    l2 = penalty.l2 if penalty.general is None else 0.0
    rows, y = problem.rows.take(free), problem.y[free]
    Z = rows.X[:, used].toarray() if rows.sparse else rows.dense()[:, used]
    Z = np.hstack([Z, np.ones((len(free), int(problem.offset)))])
    # A row with more room between its bounds takes more of the change.
    room = np.minimum(guess.alpha - problem.low, problem.high - guess.alpha)[free]
    say = np.sqrt(np.maximum(room / room.max(), 1e-4))
    curvature = np.append(np.full(len(used), l2), [0.0] * problem.offset)
    sizes = np.maximum(np.abs(Z).max(axis=0), np.sqrt(curvature / room.max()))
    sizes[sizes == 0] = 1.0
    curvature /= sizes**2
    U, strengths, V = np.linalg.svd(say[:, None] * Z / sizes, full_matrices=len(free) < len(sizes))
    rank = int(np.count_nonzero(strengths > 1e3 * EPSILON * strengths[0]))
    inverse, along = U[:, :rank] / strengths[:rank] @ V[:rank], V[rank:]

    theta, theta0, alpha = guess.theta.copy(), guess.theta0, guess.alpha.copy()
    for _ in range(2):  # the second round takes out what rounding left of the first
        slope = v if penalty.general else l2 * theta + penalty.l1 * np.sign(guess.theta)
        unmet = np.append((problem.weighted_sum(alpha) - slope)[used], alpha @ problem.y)
        unmet = unmet[: len(sizes)] / sizes
        step = (say * (y - theta0 - rows.scores(theta))) @ inverse
        if l2 and len(along):
            pull = along @ (unmet - curvature * step)
            step += np.linalg.lstsq(along * curvature @ along.T, pull)[0] @ along
        alpha[free] += y * say * (inverse @ (curvature * step - unmet))
        step /= sizes
        theta[used] += step[: len(used)]
        theta0 += float(step[len(used) :].sum())
    return replace(guess, theta=theta, theta0=theta0, alpha=alpha.clip(problem.low, problem.high))
