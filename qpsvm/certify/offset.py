"""The best offsets for a given θ, and the middle of them where there are many."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Answer, Array
from qpsvm.core.problem import EPSILON
from qpsvm.core.report import Report

if TYPE_CHECKING:
    from qpsvm.certify.family import FamilyProblem

# Weights such as 0.1 + 0.2 and 0.3 are meant to tie.
_TIE = 1e-12
_NO_WIDTH = 1e-11  # of a θ₀ interval, in units of the margin


def offset_interval(problem: FamilyProblem, scores: Array) -> tuple[float, float]:
    """The θ₀ that minimize the loss when θ·xₜ = `scores`.

    A loss with a corner is piecewise linear in θ₀, with a kink at each yₜ − θ·xₜ where its slope
    rises in proportion to cₜ. So the minimizers are a weighted quantile. For the hard margin it is
    the one θ₀ that is equally far from both classes.
    """
    if not problem.offset:
        return 0.0, 0.0
    kinks, costs, positive = problem.y - scores, problem.costs, problem.y > 0
    if problem.smooth:
        return _level_stretch(problem, kinks)
    if not costs.all():
        kept = costs > 0
        kinks, costs, positive = kinks[kept], costs[kept], positive[kept]
    if problem.hard:
        middle = float(kinks[positive].max() + kinks[~positive].min()) / 2
        return middle, middle
    lo = problem.form.loss.lo
    if not lo and costs.min() == costs.max():
        count = int(np.count_nonzero(positive))
        kinks.partition(count)
        return float(kinks[:count].max()), float(kinks[count])
    order = np.argsort(kinks)
    risen, total = np.cumsum(costs[order]), costs @ np.where(positive, 1.0, -lo) / (1 - lo)
    low, high = np.searchsorted(risen, [total * (1 - _TIE), total * (1 + _TIE)])
    last = len(order) - 1
    return float(kinks[order[min(low, last)]]), float(kinks[order[min(high, last)]])


def best_offset(problem: FamilyProblem, theta: Array) -> float:
    """The midpoint of the best offsets."""
    return sum(offset_interval(problem, problem.rows.scores(theta))) / 2


def middle_offset(
    posed: FamilyProblem, answer: Answer, report: Report
) -> tuple[Answer, Report, tuple[float, float]]:
    """The answer with θ₀ at the middle of its interval, its check, and that interval."""
    problem, theta0 = posed.at_level(answer.level), float(answer.theta0)
    unmoved = answer, report, (theta0, theta0)
    if not problem.offset or not answer.level or (problem.hard and report.ok):
        return unmoved
    # A free α would pay for any room that θ₀ had, so a small gap rules an interval out.
    freest = np.minimum(answer.alpha - problem.low, problem.high - answer.alpha).max()
    spare = 0.0 if problem.smooth else 2 * report.absolute_gap + EPSILON * report.scale
    if report.ok and spare < _NO_WIDTH * freest:
        return unmoved
    low, high = offset_interval(problem, report.margins * problem.y - theta0)
    if high - low <= _NO_WIDTH and report.ok:
        return unmoved
    moved = replace(answer, theta0=(low + high) / 2)
    again = posed.screen(moved, report.tol)
    return (
        (moved, again, (low, high)) if again.ok or not report.ok else (answer, report, (low, high))
    )


def middle_level(problem: FamilyProblem, answer: Answer, report: Report) -> tuple[Answer, Report]:
    """A ν-SVM's answer with each class's edge of the margin midway between where it may be.

    An edge has room where none of its class has a free α. LIBSVM takes the same middle.
    """
    if problem.form.nu is None or not answer.level or not report.ok:
        return answer, report
    y, alpha, edges = problem.y, answer.alpha, []
    reach, below_cost = (
        report.margins - y * answer.theta0,
        alpha * answer.level < problem.costs * (1 - _TIE),
    )
    for side in (y > 0, y < 0) if problem.offset else (y != 0,) * 2:
        low = float(reach.max(where=side & (alpha > 0), initial=-np.inf))
        high = float(reach.min(where=side & below_cost, initial=np.inf))
        edges.append(low if high == np.inf else (low + high) / 2)
    level, theta0 = (edges[1] + edges[0]) / 2, (edges[1] - edges[0]) / 2
    if not level > 0 or abs(level - 1) + abs(theta0 - answer.theta0) <= _NO_WIDTH:
        return answer, report
    moved = Answer(answer.theta / level, theta0 / level, alpha / level, answer.level * level)
    again = problem.screen(moved, report.tol)
    return (moved, again) if again.ok else (answer, report)


def _level_stretch(problem: FamilyProblem, kinks: Array) -> tuple[float, float]:
    """Where a smooth loss has no slope in θ₀: a point, unless every α is at a bound there."""
    from scipy.optimize import brentq

    loss, y, signed_costs = problem.form.loss, problem.y, problem.costs * problem.y

    def imbalance(theta0: float, tie: float) -> float:
        shares = np.clip(y * (kinks - theta0) / loss.q, loss.lo, loss.hi)
        return float(signed_costs @ shares + tie * (problem.costs @ np.abs(shares)))

    def root(tie: float) -> float:
        ends = float(kinks.min()) - 1, float(kinks.max()) + 1
        return float(brentq(imbalance, *ends, args=(tie,), xtol=1e-17, maxiter=200, disp=False))

    low, high = root(-_TIE), root(_TIE)
    return (low, high) if high - low > 1e3 * _TIE * max(1, abs(low)) else (root(0.0),) * 2
