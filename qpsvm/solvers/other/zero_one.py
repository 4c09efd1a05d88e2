"""The zero-one loss: SCIP chooses the rows to give up, and the rest is redone from the data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from operator import mul
from typing import Any, cast

import numpy as np

from formulations.base import Answer, Indices, Mask
from formulations.zero_one import ZeroOne, dense_rows, require_small
from qpsvm.certify.counting import ZeroOneProblem
from qpsvm.certify.witness import find_witness
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import Problem
from qpsvm.core.report import Basis
from qpsvm.data.dataset import Dataset
from qpsvm.solvers.cvxpy.quirks import missing_solver
from qpsvm.solvers.native.strategy import solve_natively
from qpsvm.solvers.other.kept_rows import (
    Recount,
    best_rows,
    margin_problem,
    needs_no_theta,
    refit,
)

_SECONDS = 60.0  # when no time limit is given
# SCIP takes a binary within its tolerance of 0 as 0, which leaks M times that into a margin.
# Past this M a row gets an indicator constraint, which has no M.
_LARGEST_M = 1e4
_OBJECTIVE_SIZE = 1e3  # SCIP's tolerances are absolute
_SETTINGS = {
    "numerics/feastol": 1e-7,
    "limits/gap": 5e-7,
    # General cuts, bound tightening and Ipopt cost more here than the nodes they save.
    "constraints/nonlinear/sepafreq": 1,
    "propagating/obbt/freq": -1,
    "nlp/disable": True,
    # Otherwise SCIP asks its LP solver for tolerances that it cannot give, and aborts.
    "constraints/nonlinear/tightenlpfeastol": False,
    "lp/checkprimfeas": False,
    "lp/checkdualfeas": False,
}


@dataclass(frozen=True, eq=False)
class Search:
    """SCIP's status, its lower bound, the rows it gave up, and the best classifier known."""

    claim: str
    lower_bound: float
    given_up: Mask | None
    best: Recount
    own: tuple[Mask, float] | None  # the rows that an optimum keeps and its objective, if proved


@dataclass(frozen=True)
class ZeroOneSolver:
    name: str = "scip"

    def supports(self, problem: Problem) -> bool:
        return problem.formulation.problem_kind == "integer"

    def propose(
        self, problem: ZeroOneProblem, goal: Goal, start: Answer | None
    ) -> Iterator[Attempt]:
        """`optimal` needs our own search or else SCIP's bound, and a recount that matches it."""
        data = problem.data.weighted_rows()
        require_small(data)
        data, formulation = replace(data, X=dense_rows(data)), cast(ZeroOne, problem.formulation)
        if goal.deadline == math.inf:
            goal = Goal.starting_now(goal.tol, _SECONDS)
        found = search(formulation, data, goal)
        best, bound = found.best, found.lower_bound
        claimed = math.nan if found.given_up is None else data.weights[found.given_up].sum()
        matches = np.isclose(claimed, data.weights[best.mistakes].sum(), rtol=1e-12, atol=0)
        proved = bound if matches and found.claim in ("optimal", "gaplimit") else -math.inf
        if (own := found.own) is not None:
            best, proved = refit(formulation, data, own[0], proved=True) or best, own[1]
        # Far from the origin, θ must be a little long for float64 to find margins of 1.
        if best.padding <= 5 * math.sqrt(goal.tol) * float(best.theta @ best.theta):
            proved += best.padding
        margins = problem.margins(best.theta, best.theta0)
        margins[problem.data.weights > 0] = best.margins
        answer = Answer(best.theta, best.theta0)
        report = problem.screen(answer, goal.tol, margins, proved)
        if report.ok and best.padding > goal.tol * 100 * report.objective:
            report = replace(report, objective=report.objective - best.padding)
        said = f"The recount finds {best.mistakes.sum()} of {data.n} rows short of the margin"
        if report.ok and own is not None:
            report = replace(report, rests_on=Basis.PROOF)
            said += ", and a search of the other choices proves that none is better."
        elif report.ok:
            said += ", as SCIP does, and meets SCIP's lower bound."
        elif found.claim == "timelimit":
            said = f"The time limit ran out with the optimum at least {bound:.6g}. {said}. "
            said += "Allow more time, or use fewer rows."
        else:
            said = (
                f'SCIP said "{found.claim}" with a bound of {bound:.9g}, which the data does not '
                f"bear out. {said}. Try standardizing the columns."
            )
        said += " A mixed-integer program has no KKT conditions."
        yield Attempt(answer, report, out_of_iterations=found.claim == "timelimit", message=said)


def search(formulation: ZeroOne, data: Dataset, goal: Goal) -> Search:
    if find_spec("pyscipopt") is None:
        raise missing_solver("scip")
    start = min(_guesses(formulation, data, goal), key=lambda each: each.objective)
    if own := best_rows(formulation, data, start.objective, goal):  # SCIP can then only agree
        goal = Goal.starting_now(goal.tol, min(max(goal.seconds_left, 1e-3), 1.0))
    start, conflicts = _dive(formulation, data, start, goal)
    claim, bound, given_up = _branch_and_bound(formulation, data, start, conflicts, goal)
    found = None if given_up is None else refit(formulation, data, ~given_up)
    best = found if found is not None and found.objective <= start.objective else start
    return Search(claim, bound, given_up, best, own)


def _guesses(formulation: ZeroOne, data: Dataset, goal: Goal) -> Iterator[Recount]:
    """Good classifiers, from soft margins. The lower their objective, the smaller every M."""
    subsets = [data.y > 0, data.y < 0] if formulation.offset else [data.y == 0]
    subsets.append(data.y != 0)
    for factor in (0.1, 1.0, 10.0):
        soft = solve_natively(
            margin_problem(formulation, data, data.y != 0, factor * formulation.C), goal
        )
        if soft.answer is not None:
            subsets += [soft.report.margins > least for least in (0.01, 0.3, 0.6, 0.99)]
    for kept in {each.tobytes(): each for each in subsets}.values():
        if (guess := refit(formulation, data, kept)) is not None:
            yield guess


def _dive(
    formulation: ZeroOne, data: Dataset, best: Recount, goal: Goal
) -> tuple[Recount, list[Indices]]:
    """Sets of rows that no optimum keeps whole, and a better classifier if one turns up.

    A large M leaves SCIP's relaxation blind, and these sets are what it goes by. Each dive gives up
    a row of one such set after another, sparing most of those that the best classifier keeps.
    """
    random, conflicts = np.random.default_rng(0), {}
    solves, reserve = data.n**2 // 2, 0.7 * goal.seconds_left
    while solves > 0 and best.mistakes.any():
        kept = ~best.mistakes | (random.random(data.n) < 0.5)
        while (rows := _conflict(formulation, data, kept, best.objective)) is not None:
            conflicts[rows.tobytes()] = rows
            kept[random.choice(rows)] = False
            solves -= 1
            if goal.seconds_left < reserve:
                break
        else:
            found = refit(formulation, data, kept)
            best = found if found is not None and found.objective < best.objective else best
        solves = solves - 2 if goal.seconds_left >= reserve else 0
    return best, list(conflicts.values())


def _conflict(formulation: ZeroOne, data: Dataset, kept: Mask, attained: float) -> Indices | None:
    """A few of the kept rows that are proved to need ½‖θ‖² above `attained`, if any θ will do."""
    if needs_no_theta(formulation, data, kept):
        return None
    witness = find_witness(margin_problem(formulation, data, kept), np.ones(kept.sum()))
    # A margin of at most γ takes ‖θ‖ ≥ 1/γ.
    if witness is None or not 2.01 * attained * witness.margin_bound**2 < 1:
        return None
    return np.flatnonzero(kept)[witness.weights > 0]


def _branch_and_bound(
    formulation: ZeroOne, data: Dataset, start: Recount, conflicts: list[Indices], goal: Goal
) -> tuple[str, float, Mask | None]:
    """SCIP is called directly because cvxpy has no indicator constraints."""
    from pyscipopt import SCIP_PARAMSETTING, Model, quicksum

    attained = 1.001 * start.objective
    unit, longest = attained / _OBJECTIVE_SIZE, math.sqrt(2 * attained)
    centre = data.X.mean(axis=0) if formulation.offset else np.zeros(data.d)
    scales = np.maximum(np.abs(data.X - centre).max(axis=0), 1 / longest)
    signed, prices = data.y[:, None] * (data.X - centre) / scales, formulation.C * data.weights

    model = Model()
    model.hideOutput()
    model.setSeparating(SCIP_PARAMSETTING.OFF)
    model.setHeuristics(SCIP_PARAMSETTING.FAST)
    model.setParams(_SETTINGS)
    known: list[tuple[Any, float]] = []

    def variable(at_start: float, **kind: Any) -> Any:
        known.append((model.addVar(**kind), float(at_start)))
        return known[-1][0]

    scaled = []
    for value, scale in zip((start.theta * scales).tolist(), scales.tolist(), strict=True):
        weight = 0.5 / scale**2 / unit
        entry = variable(value, lb=-longest * scale, ub=longest * scale)
        square = variable(weight * value**2, obj=1.0)
        model.addCons(weight * entry * entry <= square)
        # SCIP closes in on a square by tangents. Those at the start settle its case at once.
        model.addCons(weight * value * (2 * entry - value) <= square)
        scaled.append(entry)
    at_centre = start.theta0 + float(start.theta @ centre)
    theta0 = variable(at_centre, lb=None) if formulation.offset else 0.0
    mistakes = []
    for t, M in enumerate(formulation.largest_shortfalls(data, attained).tolist()):
        cost, affordable = min(prices[t], attained) / unit, float(prices[t] <= attained)
        mistakes.append(variable(start.mistakes[t], vtype="B", ub=affordable, obj=cost))
        margin = quicksum(map(mul, signed[t].tolist(), scaled)) + float(data.y[t]) * theta0
        if M <= _LARGEST_M:
            model.addCons(margin + M * mistakes[t] >= 1)
        else:
            indicator = model.addConsIndicator(-margin <= -1, mistakes[t], activeone=False)
            known.append((model.getSlackVarIndicator(indicator), max(1 - start.margins[t], 0.0)))
    for rows in conflicts:
        model.addCons(quicksum(mistakes[row] for row in rows) >= 1)

    hint = model.createSol()
    for each, value in known:
        model.setSolVal(hint, each, value)
    model.addSol(hint)
    model.setParam("limits/time", min(max(goal.seconds_left, 0.0), 1e19))
    try:
        model.optimizeNogil()
    except Exception as error:  # pyscipopt has no finer class for numerical trouble
        return str(error), 0.0, None
    if model.getStatus() == "userinterrupt":
        raise KeyboardInterrupt
    given_up = np.array(list(map(model.getVal, mistakes))) > 0.5 if model.getNSols() else None
    return model.getStatus(), max(unit * model.getDualbound(), 0.0), given_up
