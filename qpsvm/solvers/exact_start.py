"""A start for exact arithmetic that already allows for the data's hidden columns.

From any other it would need hundreds of pivots in rationals to find what one more solve finds.
"""

import math
from dataclasses import replace

import numpy as np

from formulations.base import Answer
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.hidden_columns import MOST_COLUMNS, hidden_columns
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.data.rows import Rows
from qpsvm.limits import fits_in_memory
from qpsvm.solvers.fewer_rows import on_weighted_rows
from qpsvm.solvers.native.solver import solve_linear

_SHOWN = 1e-2  # the size that a hidden column is given, beside a typical one
_SAMPLED_ROWS = 2000


def exact_start(problem: FamilyProblem, attempt: Attempt, goal: Goal) -> Answer | None:
    """None unless the attempt cancels v, with a witness or θ = 0, and there are such columns."""
    is_flat = attempt.answer is not None and not attempt.answer.theta.any()
    cancels = attempt.refuted or (is_flat and problem.form.penalty.is_plain)
    if not cancels or problem.formulation.kernel is not None:
        return None
    X, n, d = problem.rows.X, problem.n, problem.d
    if d >= min(n, MOST_COLUMNS) or not fits_in_memory(48 * n * d):
        return None
    if not hidden_columns(X[:: 1 + n // _SAMPLED_ROWS], problem.offset).size:
        return None
    size = _SHOWN * math.sqrt(problem.rows.typical_square / d)
    shown = np.hstack([problem.rows.dense(), size * hidden_columns(X, problem.offset)])
    wider = replace(problem.under_plain_penalty(), rows=Rows(shown), centre=None)
    found = on_weighted_rows(wider, replace(goal, methods={}), None, solve_linear)
    if found.witness is not None and found.refuted:
        return replace(problem.origin(), alpha=found.witness.weights)
    return found.answer and replace(found.answer, theta=np.zeros(d))
