"""The best offsets for a given θ."""

import numpy as np

from formulations.base import Array
from qpsvm.certify.family import Problem

# Weights such as 0.1 + 0.2 and 0.3 are meant to tie.
_TIE = 1e-12


def offset_interval(problem: Problem, scores: Array) -> tuple[float, float]:
    """The θ₀ that minimize the loss when θ·xₜ = `scores`.

    The loss is piecewise linear in θ₀, with a kink at each yₜ − θ·xₜ. Its slope starts at minus the
    positives' total cost and rises by cₜ at each kink, so the minimizers are a weighted quantile.
    For the hard margin it is the one θ₀ that is equally far from both classes.
    """
    if not problem.offset:
        return 0.0, 0.0
    kinks, costs, positive = problem.y - scores, problem.costs, problem.y > 0
    if not costs.all():
        kept = costs > 0
        kinks, costs, positive = kinks[kept], costs[kept], positive[kept]
    if problem.hard:
        middle = float(kinks[positive].max() + kinks[~positive].min()) / 2
        return middle, middle
    if costs.min() == costs.max():
        count = int(np.count_nonzero(positive))
        kinks.partition(count)
        return float(kinks[:count].max()), float(kinks[count])
    order = np.argsort(kinks)
    risen, total = np.cumsum(costs[order]), costs @ positive
    low, high = np.searchsorted(risen, [total * (1 - _TIE), total * (1 + _TIE)])
    last = len(order) - 1
    return float(kinks[order[min(low, last)]]), float(kinks[order[min(high, last)]])


def best_offset(problem: Problem, theta: Array) -> float:
    """The midpoint of the best offsets."""
    low, high = offset_interval(problem, problem.rows.scores(theta))
    return (low + high) / 2
