"""On large data, give a named solver the formulation's own problem on the rows that matter.

Our own methods only say which rows those are. The solver starts from cold, the polish starts from
the solver's answer, and the check reads every row.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from formulations.base import Answer, Array, Indices
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.witness import check_witness
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.report import largest
from qpsvm.data.rows import Rows, equal_rows
from qpsvm.solvers.cvxpy.family import polished, solve_declared
from qpsvm.solvers.cvxpy.run import MOST_ROWS, SMALL_ROWS
from qpsvm.solvers.fewer_rows import Method, on_distinct_rows, solve_on_band
from qpsvm.solvers.native.newton_step import LARGEST_HESSIAN
from qpsvm.solvers.native.smoothing import narrowed, smooth
from qpsvm.solvers.native.solver import NativeSolver, solve_linear
from qpsvm.solvers.native.strategy import solve_smooth
from qpsvm.solvers.native.tall import few_rows, solve_tall
from qpsvm.solvers.stand_ins import with_moments

_SPARE_ROWS = 100  # near the margin, beside those on it
_CHEAP = 1e6  # rows × columns², if dense
_NARROWEST = 1e-6
_MOST_COPIES = 30  # of a row, on average, that the choice of a band allows for


def solve_guided(solver: str, problem: FamilyProblem, goal: Goal, start: Answer | None) -> Attempt:
    """A `start` that already settles the problem spares the search for its rows."""
    declared = partial(solve_declared, solver)
    if not goal.polish or problem.n <= SMALL_ROWS:
        return declared(problem, goal, None)
    with problem.threads():
        found = _guided(problem, goal, partial(declared, loosely=True), start)
    if found is None:
        return declared(problem, goal, None, loosely=True)
    if found.settled or found.out_of_iterations or goal.expired or problem.n > MOST_ROWS:
        return found
    return found.or_better(declared(problem, goal, None))


def _guided(
    problem: FamilyProblem, goal: Goal, declared: Method, start: Answer | None
) -> Attempt | None:
    """None where no guide is cheaper than the whole problem."""
    guide = Attempt() if start is None else problem.attempt(start, goal)
    if start is not None and problem.hard and not guide.ok:
        guide = Attempt(witness=check_witness(problem, start.alpha))
    if guide.settled:
        pass
    elif NativeSolver().supports(problem) and (problem.smooth or problem.form.penalty.is_plain):
        guide = solve_linear(problem, goal, start)
    elif problem.d > LARGEST_HESSIAN or problem.n <= few_rows(problem):
        return None
    elif problem.hard:
        guide = solve_linear(problem.under_plain_penalty(), goal, None)
    elif problem.smooth:
        guide = solve_smooth(problem, goal, None)
    else:
        return solve_tall(problem, goal, None, partial(_finish, declared))
    if guide.witness is not None and guide.refuted:
        return _on_band(
            declared, problem, goal, replace(problem.origin(), alpha=guide.witness.weights)
        )
    if guide.answer is None:
        return None
    if problem.smooth and np.count_nonzero(problem.is_free(guide.answer.alpha)) > 8 * problem.d + 8:
        return _on_stand_ins(declared, problem, goal, guide.answer)
    return _on_band(declared, problem, goal, guide.answer)


def _finish(declared: Method, problem: FamilyProblem, goal: Goal, rough: Answer) -> Attempt:
    """The rows that smoothing has left: all of them if that is cheap, or else a narrower band."""
    cheap = problem.rows.sparse or problem.n * problem.d**2 <= _CHEAP
    if cheap and problem.n <= 2 * few_rows(problem):
        return on_distinct_rows(declared, problem, goal, rough)
    margins, free = problem.margins(rough.theta, rough.theta0), problem.is_free(rough.alpha)
    width = 2 * float(np.abs(margins[free] - 1).max(initial=_NARROWEST))
    while True:
        smoothed = smooth(problem, goal, rough.theta, rough.theta0, margins, width)
        few = len(smoothed.zone) <= problem.d + 10 and width < 0.01
        if few or width < _NARROWEST or not smoothed.settled or goal.expired:
            return _on_band(declared, problem, goal, smoothed.answer)
        (rough, margins), width = narrowed(problem, smoothed, 1 / 4), width / 4


def _on_band(declared: Method, problem: FamilyProblem, goal: Goal, guide: Answer) -> Attempt:
    """The guide's free rows and some more near its margin. Of a crowd, some stand for all."""
    at_level = problem.at_level(guide.level)
    room = np.minimum(guide.alpha - at_level.low, at_level.high - guide.alpha)
    distance = np.abs(problem.margins(guide.theta, guide.theta0) - 1)
    free, band = np.flatnonzero(room > 0), np.zeros(problem.n, dtype=bool)
    # Rows that tie are often sorted, so the choice among them is scattered.
    freedom = room[free] * np.random.default_rng(0).random(len(free))
    most = len(free) if problem.smooth else problem.d + SMALL_ROWS // 2
    band[_first_distinct(problem, free, freedom, most)] = True
    others = np.flatnonzero(room <= 0)
    band[_first_distinct(problem, others, -distance[others], _SPARE_ROWS)] = True
    if problem.hard:
        inside = guide.alpha
    else:
        span = np.where(np.isinf(at_level.high), np.inf, at_level.high - at_level.low)
        inside = np.nan_to_num((guide.alpha - at_level.low) / span).clip(0.0, 1.0)
    return solve_on_band(
        problem, goal, guide, band, inside, problem.n, partial(on_distinct_rows, declared)
    )


def _first_distinct(problem: FamilyProblem, rows: Indices, merit: Array, count: int) -> Indices:
    """The rows of most merit, as many as make `count` once equal rows are merged."""
    best = largest(merit, _MOST_COPIES * count)
    rows = rows[best[np.argsort(-merit[best], kind="stable")]]
    firsts, groups = equal_rows(problem.rows.take(rows), problem.y[rows])
    return rows[np.isin(groups, np.argsort(firsts)[:count])]


def _on_stand_ins(declared: Method, problem: FamilyProblem, goal: Goal, guide: Answer) -> Attempt:
    free, points, costs, labels = problem.is_free(guide.alpha), [], [], []
    for label in (-1.0, 1.0):
        for part in (free, guide.alpha == problem.high):
            if (weights := problem.costs * (part & (problem.y == label))).any():
                rows, shares = _same_moments(problem.rows, weights, guide.theta, part is free)
                points.append(rows)
                costs.append(shares * weights.sum())
                labels.append(np.full(len(rows), label))
    few = Rows(np.vstack(points))
    reduced = replace(problem, rows=few, y=np.concatenate(labels), costs=np.concatenate(costs))
    found = declared(reduced, goal, None)
    if found.answer is None:
        return found

    def on_every_row(answer: Answer) -> Answer:
        return problem.complete(replace(answer, alpha=None), goal.tol)

    best = polished(problem, problem.attempt(on_every_row(found.answer), goal), goal)
    return replace(found, answer=best.answer, report=best.report, raw=on_every_row(found.raw))  # type: ignore[arg-type]


def _same_moments(rows: Rows, weights: Array, theta: Array, second: bool) -> tuple[Array, Array]:
    """Rows and their shares with this mean and, if `second`, this covariance."""
    used = np.flatnonzero(weights)
    weights = weights / weights.sum()
    mean = rows.combine(weights)
    if not second:
        return mean[None], np.ones(1)
    covariance = rows.moments(weights[used], used)[:-1, :-1] - np.outer(mean, mean)
    scores = rows.scores(theta) - float(mean @ theta)
    return with_moments(mean, covariance, theta, float(weights @ scores**3))
