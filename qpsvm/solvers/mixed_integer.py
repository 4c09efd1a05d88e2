"""The zero-one loss: SCIP chooses the rows to give up, and the rest is redone from the data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array, CommonForm, Examples
from formulations.zero_one import ZeroOne, dense_rows
from qpsvm.kkt.problem import EPSILON, Problem
from qpsvm.solvers.native.strategy import solve_natively
from qpsvm.solvers.outcome import Goal
from qpsvm.solvers.quirks import missing_solver

# SCIP takes a binary within its tolerance of 0 as 0, which leaks M times that into a margin.
# Past this M a row gets an indicator constraint, which has no M.
_LARGEST_M = 1e4
_FEASIBILITY = 1e-8
_OBJECTIVE_SIZE = 1e3  # SCIP's tolerances are absolute


@dataclass(frozen=True, eq=False)
class Recount:
    """A classifier with its mistakes and its objective, both computed from the data."""

    theta: Array
    theta0: float
    margins: Array
    objective: float
    padding: float = 0.0  # what it adds to the objective to keep margins at 1 through rounding

    @property
    def mistakes(self) -> NDArray[np.bool_]:
        return self.margins < 1


@dataclass(frozen=True, eq=False)
class Search:
    """SCIP's status, its lower bound, the rows it gave up, and the best classifier known."""

    claim: str
    lower_bound: float
    given_up: NDArray[np.bool_] | None
    best: Recount


def search(formulation: ZeroOne, data: Examples, goal: Goal) -> Search:
    if find_spec("pyscipopt") is None:
        raise missing_solver("scip")
    data = Examples(dense_rows(data), data.y, data.weights)
    start = min(_guesses(formulation, data, goal), key=lambda each: each.objective)
    claim, bound, given_up = _branch_and_bound(formulation, data, start, goal)
    found = None if given_up is None else _refit(formulation, data, ~given_up)
    best = found if found is not None and found.objective <= start.objective else start
    return Search(claim, bound, given_up, best)


def _recount(formulation: ZeroOne, data: Examples, theta: Array, theta0: float) -> Recount:
    margins = data.y * (data.X @ theta + theta0)
    objective = theta @ theta / 2 + formulation.C * data.weights[margins < 1].sum()
    return Recount(theta, float(theta0), margins, float(objective))


def _refit(formulation: ZeroOne, data: Examples, kept: NDArray[np.bool_]) -> Recount | None:
    """The widest margin on the kept rows; None if no separator of them is found."""
    X, y = data.X[kept], data.y[kept]
    if not kept.any() or (formulation.offset and np.ptp(y) == 0):
        return _recount(formulation, data, np.zeros(data.d), y[0] if kept.any() else 0.0)
    form = CommonForm(np.full(len(y), np.inf), formulation.offset, 1.0)
    problem = Problem.pose(Examples(X, y, np.ones(len(y))), form)
    found = solve_natively(problem, Goal(), None).best
    if found is None or not found.ok:
        return None
    theta = found.answer.theta
    theta0 = found.answer.theta0 - problem.shift_of_scores(theta)
    # A margin of 1 − 1e-16 is a mistake, so stay clear of 1 by what rounding can do to a score.
    rounding = (2 + math.sqrt(data.d)) * EPSILON * (np.abs(X) @ np.abs(theta) + abs(theta0))
    least = float((y * (X @ theta + theta0) - rounding).min())
    if least <= 0:
        return None
    padded = _recount(formulation, data, theta / least, theta0 / least)
    return replace(padded, padding=float(theta @ theta / 2 * (least**-2 - 1)))


def _guesses(formulation: ZeroOne, data: Examples, goal: Goal) -> Iterator[Recount]:
    """Good classifiers, from soft margins. The lower their objective, the smaller every M."""
    subsets = [data.y > 0, data.y < 0] if formulation.offset else [data.y == 0]
    subsets.append(data.y != 0)
    for factor in (0.1, 1.0, 10.0):
        form = CommonForm(factor * formulation.C * data.weights, formulation.offset, 1.0)
        soft = solve_natively(Problem.pose(data, form), goal, None).best
        if soft is not None:
            subsets += [soft.report.margins > least for least in (0.01, 0.3, 0.6, 0.99)]
    for kept in {each.tobytes(): each for each in subsets}.values():
        if (guess := _refit(formulation, data, kept)) is not None:
            yield guess


def _branch_and_bound(
    formulation: ZeroOne, data: Examples, start: Recount, goal: Goal
) -> tuple[str, float, NDArray[np.bool_] | None]:
    """SCIP is called directly because cvxpy has no indicator constraints."""
    from pyscipopt import Model, quicksum

    attained = 1.001 * start.objective
    unit, longest = attained / _OBJECTIVE_SIZE, math.sqrt(2 * attained)
    X = data.X - data.X.mean(axis=0) if formulation.offset else data.X
    scales = np.maximum(np.abs(X).max(axis=0), 1 / longest)
    signed, prices = data.y[:, None] * X / scales, formulation.C * data.weights

    model = Model()
    model.hideOutput()
    model.setParam("numerics/feastol", _FEASIBILITY)
    # Ipopt only proposes points, and the refit makes those exact anyway.
    model.setParam("nlp/disable", True)
    scaled = [model.addVar(lb=-longest * scale, ub=longest * scale) for scale in scales]
    theta0 = model.addVar(lb=None) if formulation.offset else 0.0
    squares = [model.addVar() for _ in scales]
    for square, entry, scale in zip(squares, scaled, scales, strict=True):
        model.addCons(entry * entry * float(0.5 / scale**2 / unit) <= square)
    mistakes = [model.addVar(vtype="B", ub=float(price <= attained)) for price in prices]
    shortfalls = formulation.largest_shortfalls(data, attained)
    for row, label, mistake, M in zip(signed, data.y, mistakes, shortfalls, strict=True):
        terms = (float(x) * entry for x, entry in zip(row, scaled, strict=True))
        margin = quicksum(terms) + float(label) * theta0
        if M <= _LARGEST_M:
            model.addCons(margin + float(M) * mistake >= 1)
        else:
            model.addConsIndicator(-margin <= -1, mistake, activeone=False)
    costs = np.minimum(prices, attained) / unit
    loss = quicksum(float(cost) * mistake for cost, mistake in zip(costs, mistakes, strict=True))
    model.setObjective(quicksum(squares) + loss)
    hint = model.createPartialSol()
    for mistake, value in zip(mistakes, start.mistakes, strict=True):
        model.setSolVal(hint, mistake, float(value))
    model.addSol(hint)
    model.setParam("limits/time", min(max(goal.seconds_left, 0.0), 1e19))
    model.optimizeNogil()

    if model.getStatus() == "userinterrupt":
        raise KeyboardInterrupt
    given_up = (
        np.array([model.getVal(each) > 0.5 for each in mistakes]) if model.getNSols() else None
    )
    return model.getStatus(), max(unit * model.getDualbound(), 0.0), given_up
