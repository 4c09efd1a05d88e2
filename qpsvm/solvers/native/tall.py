"""Tall data: narrow in on the few rows that matter, and solve exactly on those.

A sample says roughly where the margin is. Smoothing then narrows round by round, and whenever most
rows are far from its zone the work moves to the band that is left.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from formulations.base import Answer, Array, Mask
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.solvers.fewer_rows import Method, nearest_margin, solve_on_band
from qpsvm.solvers.native.direct import solve_directly
from qpsvm.solvers.native.smoothing import Smoothed, narrowed, smooth
from qpsvm.solvers.polish.sides import correct_sides

_FIRST_WIDTH = 4.0
_WARM_WIDTH = 0.25
_LAST_WIDTH = 1e-7
_NARROWING = 0.25
_BAND_WIDTHS = 1.5
_SAMPLE_STEP = 8
_LARGE_CELLS = 1 << 23  # past this, a band is copied only when it is a small share


def few_rows(problem: FamilyProblem) -> int:
    """Up to here an exact method is the quickest way."""
    few = max(700, 4 * problem.d)
    if problem.rows.sparse and not problem.form.penalty.is_plain:
        # A general solver pays by the stored number, and a step of Newton's method by d³.
        return max(few, problem.d**2 * problem.n // max(problem.rows.cells, 1))
    return few


def solve_tall(
    problem: FamilyProblem, goal: Goal, start: Answer | None, finish: Method = solve_directly
) -> Attempt:
    """`finish` solves exactly on the rows that are left."""
    if problem.hard:
        return _solve_hard(problem, goal)
    start, width = estimate(problem, goal) if start is None else (start, _WARM_WIDTH)
    return narrow_in(problem, goal, start, width, finish)


def _solve_hard(problem: FamilyProblem, goal: Goal) -> Attempt:
    """With no row allowed inside the margin, the worst objectors to any sample lead to the rest."""
    band, inside = np.zeros((2, problem.n), dtype=bool)
    band[:: math.ceil(problem.n / few_rows(problem))] = True
    found = solve_on_band(problem, goal, problem.origin(), band, inside, problem.n, solve_directly)
    return (
        found if found.settled or goal.expired else found.or_better(solve_directly(problem, goal))
    )


def narrow_in(
    problem: FamilyProblem, goal: Goal, start: Answer, width: float, finish: Method = solve_directly
) -> Attempt:
    """Solve from a classifier whose margins are right to within about `width`."""
    if problem.n <= few_rows(problem):
        return finish(problem, goal, start)
    margins = problem.margins(start.theta, start.theta0)
    share = 1 / 6 if problem.rows.cells > _LARGE_CELLS else 1 / 3
    crowd = problem.n / 2
    while width > _LAST_WIDTH:
        smoothed = smooth(problem, goal, start.theta, start.theta0, margins, width)
        if goal.expired:
            return problem.attempt(smoothed.answer, goal)
        if not smoothed.settled:
            return _after_stall(problem, goal, smoothed, finish)
        start, margins = narrowed(problem, smoothed, _NARROWING)
        band = _band(problem, smoothed, margins)
        width *= _NARROWING
        if np.count_nonzero(band) <= max(share * problem.n, few_rows(problem)):
            first = partial(narrow_in, width=width, finish=finish)
            found = solve_on_band(
                problem, goal, start, band, margins < 1, problem.n / 2, first, finish
            )
            if found.settled or goal.expired:
                return found
            break
        if len(smoothed.zone) > 0.8 * crowd and width < 0.02:
            # The zone has stopped shrinking, so its rows are the ones on the margin.
            if not problem.form.penalty.is_plain:
                return finish(problem, goal, smoothed.answer)
            if (exact := correct_sides(problem, smoothed.answer, goal, 6)).ok:
                return exact
        crowd = len(smoothed.zone)
    return finish(problem, goal, start)


def _after_stall(problem: FamilyProblem, goal: Goal, stalled: Smoothed, finish: Method) -> Attempt:
    """Newton stalls on a crowded zone, of which few rows may matter: grow a band from its edge."""
    size = 2 * few_rows(problem)
    if 8 * size < problem.n:
        margins = stalled.margins + stalled.width / 2
        band = nearest_margin(margins, size)
        found = solve_on_band(
            problem, goal, stalled.answer, band, margins < 1, problem.n / 4, finish
        )
        if found.settled or goal.expired:
            return found
    return finish(problem, goal, stalled.answer)


def _band(problem: FamilyProblem, smoothed: Smoothed, margins: Array) -> Mask:
    """The rows that may yet change sides: near the margin, for how fast they are moving."""
    reach = np.abs(margins - smoothed.margins)
    reach *= 4
    reach += _BAND_WIDTHS * smoothed.width
    band = np.abs(margins - 1) < reach
    band[smoothed.zone] = True
    if np.count_nonzero(band) < few_rows(problem) / 2:
        band |= nearest_margin(margins, few_rows(problem) // 2)
    return band


def estimate(problem: FamilyProblem, goal: Goal) -> tuple[Answer, float]:
    """A classifier from a sample, and the width at which to go on."""
    if problem.n < _SAMPLE_STEP * max(500, 10 * problem.d):
        return problem.origin(), _FIRST_WIDTH
    sample = _sample(problem)
    start, width = estimate(sample, goal)
    margins = sample.margins(start.theta, start.theta0)
    while True:
        smoothed = smooth(sample, goal, start.theta, start.theta0, margins, width)
        # The sample's margins are off by about this, and a zone narrower than that misleads Newton.
        losing = np.count_nonzero(smoothed.answer.alpha)
        doubt = width * math.sqrt(problem.d * losing) / max(len(smoothed.zone), 1)
        narrowest = max(0.02, 1.01 * problem.form.loss.q)
        if doubt > width or width < narrowest or not smoothed.settled or goal.expired:
            return smoothed.answer, width
        start, margins = narrowed(sample, smoothed, _NARROWING)
        width *= _NARROWING
        if doubt > width / 2:
            return start, width


def _sample(problem: FamilyProblem) -> FamilyProblem:
    """Some rows of each class, at costs that stand for all of it; a rare class keeps more."""
    size = problem.n // _SAMPLE_STEP
    generator = np.random.default_rng(0)
    picked, costs = [], []
    for label in (-1.0, 1.0):
        rows = np.flatnonzero(problem.y == label)
        step = max(1, min(_SAMPLE_STEP, 4 * len(rows) // size))
        starts = np.arange(0, len(rows) - step + 1, step)
        picked.append(rows[starts + generator.integers(step, size=len(starts))])
        costs.append(problem.costs[picked[-1]] * step)
    return replace(problem.take(np.concatenate(picked)), costs=np.concatenate(costs))
