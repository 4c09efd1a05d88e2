"""On large data, give a named solver the formulation's own problem on the rows that matter.

Our own methods only say which rows those are. The solver starts from cold, the polish starts from
the solver's answer, and the check reads every row.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from formulations.base import Answer, Array
from formulations.common_form import PLAIN
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.penalty import ClosedPenalty
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.report import largest
from qpsvm.data.rows import Rows
from qpsvm.solvers.cvxpy.family import polished, solve_declared
from qpsvm.solvers.cvxpy.run import MOST_ROWS
from qpsvm.solvers.fewer_rows import Method, solve_on_band
from qpsvm.solvers.native.newton_step import LARGEST_HESSIAN
from qpsvm.solvers.native.solver import NativeSolver, solve_linear
from qpsvm.solvers.native.strategy import solve_smooth
from qpsvm.solvers.native.tall import few_rows, solve_tall

SMALL_ROWS = 500  # up to here a problem is passed whole
_SPARE_ROWS = 100  # near the margin, beside those on it


def solve_guided(solver: str, problem: FamilyProblem, goal: Goal, _: Answer | None) -> Attempt:
    declared = partial(solve_declared, solver)
    if not goal.polish or problem.n <= SMALL_ROWS:
        return declared(problem, goal, None)
    with problem.threads():
        found = _guided(problem, goal, partial(declared, loosely=True))
    if found is None:
        return declared(problem, goal, None, loosely=True)
    if found.settled or found.out_of_iterations or goal.expired or problem.n > MOST_ROWS:
        return found
    return found.or_better(declared(problem, goal, None))


def _guided(problem: FamilyProblem, goal: Goal, declared: Method) -> Attempt | None:
    """None where no guide is cheaper than the whole problem."""
    if NativeSolver().supports(problem):
        guide = solve_linear(problem, goal, None)
    elif problem.d > LARGEST_HESSIAN or problem.n <= few_rows(problem):
        return None
    elif problem.hard:
        form = replace(problem.form, penalty=PLAIN)
        guide = solve_linear(replace(problem, form=form, penalty=ClosedPenalty()), goal, None)
    elif problem.smooth:
        guide = solve_smooth(problem, goal, None)
    else:
        return solve_tall(problem, goal, None, partial(_on_band, declared))
    if guide.witness is not None and guide.refuted:
        return _on_band(
            declared, problem, goal, replace(problem.origin(), alpha=guide.witness.weights)
        )
    if guide.answer is None:
        return None
    if problem.smooth and np.count_nonzero(problem.is_free(guide.answer.alpha)) > 8 * problem.d + 8:
        return _on_stand_ins(declared, problem, goal, guide.answer)
    return _on_band(declared, problem, goal, guide.answer)


def _on_band(declared: Method, problem: FamilyProblem, goal: Goal, guide: Answer) -> Attempt:
    """The guide's free rows and some more near its margin. Of a crowd, the freest stand for all."""
    at_level = problem.at_level(guide.level)
    room = np.minimum(guide.alpha - at_level.low, at_level.high - guide.alpha)
    free = np.flatnonzero(room > 0)
    band = np.zeros(problem.n, dtype=bool)
    most = len(free) if problem.smooth else 2 * problem.d + SMALL_ROWS // 2
    # Rows that tie are often sorted, so the choice among them is scattered.
    scatter = np.random.default_rng(0).random(len(free))
    band[free[largest(room[free] * scatter, most)]] = True
    distance = np.abs(problem.margins(guide.theta, guide.theta0) - 1)
    band[largest(np.where(room > 0, -np.inf, -distance), _SPARE_ROWS)] = True
    if problem.hard:
        inside = guide.alpha
    else:
        span = np.where(np.isinf(at_level.high), np.inf, at_level.high - at_level.low)
        inside = np.nan_to_num((guide.alpha - at_level.low) / span).clip(0.0, 1.0)
    return solve_on_band(problem, goal, guide, band, inside, problem.n, declared)


def _on_stand_ins(declared: Method, problem: FamilyProblem, goal: Goal, guide: Answer) -> Attempt:
    """Where the loss is quadratic, a few rows with the same moments have the same loss."""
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
    """Rows and their shares with this mean and, if `second`, this covariance.

    They lie at two scores, those of Gauss's rule, which are within the range of the scores that
    they stand for. So they stay on the same piece of the loss.
    """
    used = np.flatnonzero(weights)
    weights = weights / weights.sum()
    mean = rows.combine(weights)
    if not second:
        return mean[None], np.ones(1)
    covariance = rows.moments(weights[used], used)[:-1, :-1] - np.outer(mean, mean)
    scores = rows.scores(theta) - float(mean @ theta)
    spread = float(np.sqrt(weights @ scores**2))
    ends, shares, drift = np.zeros(2), np.full(2, 0.5), np.zeros(rows.d)
    if spread > 1e-9:
        skew = float(weights @ (scores / spread) ** 3)
        ends = skew / 2 + np.array([-1.0, 1.0]) * np.sqrt(1 + skew**2 / 4)
        shares = np.abs(ends[::-1]) / (ends[1] - ends[0])
        drift = rows.combine(weights * scores) / spread
    sizes = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    variances, axes = np.linalg.eigh((covariance - np.outer(drift, drift)) / np.outer(sizes, sizes))
    kept, heavy = variances > 1e-13, int(shares.argmax())
    across = (axes * np.sqrt(np.abs(variances)) * sizes[:, None]).T[kept]
    across = np.vstack([across, -across, np.zeros(rows.d)])
    across *= np.sqrt(len(across) / 2 / shares[heavy])
    points = np.vstack([mean + ends[heavy] * drift + across, mean + ends[1 - heavy] * drift])
    return points, np.append(np.full(len(across), shares[heavy] / len(across)), shares[1 - heavy])
