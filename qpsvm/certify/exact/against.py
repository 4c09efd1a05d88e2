"""Judge a float64 answer against the exact optimum.

It passes if it is within tolerance of that optimum, once each margin and each entry of v has been
allowed what rounding the optimum itself to float64 would do to it.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Answer, Array
from qpsvm.certify.exact.optimum import Optimum
from qpsvm.certify.exact.rationals import Binary, floats, product
from qpsvm.certify.gap import Conditions, Residuals, feasible_alpha, row_terms
from qpsvm.core.problem import EPSILON, ROUNDING
from qpsvm.core.report import Report
from qpsvm.kernels.rows import KernelRows

if TYPE_CHECKING:
    from qpsvm.certify.family import FamilyProblem


def rounding_reach(problem: FamilyProblem, answer: Answer) -> Array:
    """How far rounding an optimum can move each margin."""
    sizes = problem.rows.magnitudes(answer.theta, answer.alpha)[0]
    if problem.form.nu is not None:  # ρ is inferred, and so has more error
        return ROUNDING * (sizes + abs(answer.theta0) + 1)
    return 2 * EPSILON * (sizes + abs(answer.theta0))


def against(posed: FamilyProblem, answer: Answer, best: Optimum, screened: Report) -> Report:
    tol, unit, rows = screened.tol, answer.level or 1.0, posed.rows
    problem, star, shortfalls = posed.at_level(unit), best.rounded(unit), best.shortfalls / unit
    loss, penalty, y = problem.form.loss, problem.form.penalty, problem.y
    least_sum = posed.least_sum / unit
    alpha, repair = feasible_alpha(problem, answer.alpha, least_sum)
    norm = math.sqrt(best.square) / unit

    reach = rounding_reach(problem, answer)
    if isinstance(rows, KernelRows):
        moves, distance, blur = _apart_by_kernel(problem, answer, best, unit)
        if reach.max() > math.sqrt(tol) and not np.allclose(
            answer.theta, star.theta, 4 * EPSILON, 0
        ):
            reach, blur = np.zeros(problem.n), 0.0  # so wide an allowance would let anything pass
        left = max(distance - blur, 0.0)
        primal = dual = left**2 / 2
    else:
        moves, left = (
            rows.scores(answer.theta - star.theta),
            float(np.hypot.reduce(answer.theta - star.theta, initial=0.0)),
        )
        distance = left + 2 * EPSILON * norm
        slope = penalty.l2 * star.theta + floats(best.point.x[problem.n :][: problem.d]) / unit
        change = problem.weighted_sum(alpha - star.alpha)
        doubt = ROUNDING * rows.magnitudes(answer.theta, alpha)[1]
        v = slope + (change - change.clip(-doubt, doubt))
        excess = problem.penalty.excess(v)
        repair = max(repair, excess - 1)
        primal = problem.penalty.stationarity(rows, answer.theta, slope, 0.0)
        dual = problem.penalty.stationarity(rows, star.theta, v / excess, 0.0)
        if penalty.l2:
            pulled = problem.penalty.theta_of(v) - problem.penalty.theta_of(slope)
            left = max(left, float(np.hypot.reduce(pulled, initial=0.0)))
    moves = y * (moves + (answer.theta0 - star.theta0)) - (answer.level - star.level) / unit
    own = shortfalls - (moves - moves.clip(-reach, reach))

    violation = 0.0 if problem.offset and star.level else float(answer.theta0 != 0)
    costs = problem.costs
    if problem.hard:
        violation = max(violation, float(own.max(where=costs > 0, initial=0.0)))
        own, costs = np.minimum(own - violation * (1 - own), 0.0), np.maximum(alpha, star.alpha)
    terms = {"stationarity": max(primal, 0.0) + max(dual, 0.0) * (not isinstance(rows, KernelRows))}
    for multipliers, each in ((star.alpha, own), (alpha, shortfalls)):
        for name, (a, b) in row_terms(loss, costs, multipliers, each).items():
            terms[name] = terms.get(name, 0.0) + float(a @ b)
    scale = (
        float(best.objective) / unit**2 + least_sum * star.level / unit
        if star.level
        else screened.scale
    )
    if least_sum:
        terms["level_slackness"] = float(
            star.level / unit * max(alpha.sum() - least_sum, 0.0)
            + bool(answer.level) * max(star.alpha.sum() - least_sum * (1 + ROUNDING), 0.0)
        )
    found = Residuals(violation, repair, terms)
    pinned = None if not penalty.l2 else left / norm if norm else math.inf if left else 0.0
    ok = (
        max(violation, repair) <= tol
        and found.gap <= tol * scale
        and (pinned or 0.0) <= 10 * math.sqrt(tol)
    )
    if posed.form.nu is not None:
        distance = math.inf
    margins = bool(answer.level) - own
    numbering = posed.data.source_rows
    return replace(
        screened,
        ok=ok,
        gap=found.gap / scale,
        measure=Conditions(
            loss, problem.costs, answer.alpha, own, numbering, tol, scale, pinned, found, found
        ),
        scale=scale,
        objective=float(best.objective) if ok else screened.objective,
        absolute_gap=found.gap + ROUNDING * abs(scale) if ok else screened.absolute_gap,
        terms=terms,
        primal_infeasibility=violation,
        dual_infeasibility=repair,
        theta_bound=distance * (1 + 1e-9) if penalty.l2 else math.inf,
        margins=margins if ok else screened.margins,
        theta_norm=norm if ok else None,
        by_rounding=ok,
        undecided=None,
    )


def _apart_by_kernel(
    problem: FamilyProblem, answer: Answer, best: Optimum, unit: float
) -> tuple[Array, float, float]:
    """The scores and the length of θ − θ*, and the length that rounding θ* would give it."""
    program, read = best.program, Binary()
    assert program.rows.gram is not None
    assert isinstance(problem.rows, KernelRows)
    apart = read.many(answer.theta) - best.alpha * program.signs / read.one(unit)
    scores = product(program.rows.gram, apart)
    distance = math.sqrt(max(product(scores, apart), 0))
    if problem.centre is not None:
        scores = scores - product(apart, read.many(problem.centre))
    lengths = problem.rows.doubts[1]
    return floats(scores), distance, 2 * EPSILON * float(lengths @ np.abs(answer.theta))
