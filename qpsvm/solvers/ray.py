"""A witness from an α that is running off to infinity, as it does when nothing separates."""

import numpy as np

from formulations.base import Array
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.witness import check_witness, find_witness
from qpsvm.core.attempt import Goal, Witness
from qpsvm.solvers.system import factor_for_cancelling

_FEW_COLUMNS = 200  # up to here a search among the rows is quick, and names the fewest
_MOST_COLUMNS = 8000
_ROUNDS = 12


def witness_from(problem: FamilyProblem, alpha: Array, goal: Goal) -> Witness | None:
    """The best witness near the direction of `alpha`."""
    if _FEW_COLUMNS < problem.d < min(problem.n, _MOST_COLUMNS) and alpha.max() > 0:
        projected = _project(problem, alpha.clip(0.0) / alpha.max(), goal)
        if projected is not None or goal.expired:
            return projected
    return find_witness(problem, alpha)


def _project(problem: FamilyProblem, weights: Array, goal: Goal) -> Witness | None:
    """Scale the weights as little as gives Σwₜyₜxₜ = 0, and drop those that go to zero."""
    size = problem.d + problem.offset
    for _ in range(_ROUNDS):
        if goal.expired or not weights.any():
            break
        index = np.flatnonzero(weights)
        unmet = np.append(problem.weighted_sum(weights), weights @ problem.y)[:size]
        step = factor_for_cancelling(problem.rows, weights, index, problem.offset).solve(unmet)
        factors = 1 - problem.margins(step[: problem.d], step[-1] if problem.offset else 0.0)
        weights = np.where(factors > 0.1, factors * weights, 0.0)
        if np.abs(factors[index] - 1).max() < 1e-3:
            witness = check_witness(problem, weights)
            if witness is not None and witness.proves:
                return witness
    return None
