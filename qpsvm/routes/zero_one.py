"""The zero-one loss: `optimal` needs SCIP's proof and a recount that matches it."""

import numpy as np

from formulations.errors import InputError
from formulations.zero_one import ZeroOne, require_small
from qpsvm.core.attempt import Goal
from qpsvm.core.solution import Solution, Status
from qpsvm.data.dataset import Dataset
from qpsvm.solvers.other.zero_one import search

ZERO_ONE_SECONDS = 60.0  # when no time limit is given
_SCIP_GAP = 1e-6  # the finest that SCIP's bound can be relied on


def solve_zero_one(formulation: ZeroOne, data: Dataset, solver: str, goal: Goal) -> Solution:
    if solver not in ("auto", "scip"):
        raise InputError(f"the zero-one loss is mixed-integer: use the solver scip, not {solver}")
    rows = data.weighted_rows()
    require_small(rows)
    found = search(formulation, rows, goal)
    best, bound = found.best, found.lower_bound
    counted = f"The recount finds {best.mistakes.sum()} of {rows.n} rows short of the margin"
    gap = (best.objective - best.padding - bound) / best.objective
    claimed = None if found.given_up is None else rows.weights[found.given_up].sum()
    recounted = rows.weights[best.mistakes].sum()
    matches = claimed is not None and bool(np.isclose(claimed, recounted, rtol=1e-12, atol=0))
    if found.claim in ("optimal", "gaplimit") and matches and abs(gap) <= max(goal.tol, _SCIP_GAP):
        status, message = Status.OPTIMAL, f"{counted}, as SCIP does, and meets SCIP's lower bound."
    elif found.claim == "timelimit":
        status = Status.LIMIT
        message = f"The time limit ran out with the optimum at least {bound:.6g}. {counted}. "
        message += "Allow more time, or use fewer rows."
    else:
        status = Status.INACCURATE
        message = f'SCIP said "{found.claim}" with a bound of {bound:.9g}, which the data does not '
        message += f"bear out. {counted}. Try standardizing the columns."
    margins = data.y * (data.X @ best.theta + best.theta0)
    margins[data.weights > 0] = best.margins
    return Solution(
        formulation,
        data,
        status,
        "scip",
        f"{message} A mixed-integer program has no KKT conditions.",
        theta=best.theta,
        theta0=best.theta0,
        margins=margins,
        objective=best.objective,
        variables={"mistake": (margins < 1).astype(float)},
    )
