"""From a screening in float64 to a proof. Rounding counts against an answer here, never for it.

The gap is taken again, with each margin and v as far wrong as rounding can have left them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from formulations.base import Answer, Array
from qpsvm.certify.gap import row_terms
from qpsvm.certify.rounding import HALF_UNIT, PAIRWISE, Measurement, finer, rough
from qpsvm.certify.steering import cost_of_steering
from qpsvm.core.report import Condition, Report

if TYPE_CHECKING:
    from qpsvm.certify.family import FamilyProblem


@dataclass(frozen=True)
class Bound:
    """True bounds for the classifier lengthened by `lift` of itself, in the common units."""

    gap: float
    objective: float
    objective_error: float
    lift: float
    square: float  # ‖θ‖²
    square_error: float
    curved: float | None  # at most the size of the penalty's squares


def with_rounding(posed: FamilyProblem, answer: Answer, report: Report) -> tuple[Report, float]:
    """The screening's report with true bounds, and the lift of the classifier that they are for.

    Only an answer that has passed the screening is worth more passes over the data.
    """
    if not answer.level or not math.isfinite(report.absolute_gap):
        return undecided(report, math.inf) if report.ok else report, 0.0
    problem, point = posed.at_level(answer.level), _repaired(answer, report)
    for measured in _measurements(problem, point, report):
        bound = _bound(posed, problem, point, measured, report, 0.0)
        if not report.ok:
            return replace(report, **_true_bounds(posed, bound)), 0.0
        if _suffices(posed, bound, report):
            return _proved(posed, answer, report, bound), 0.0
        if not problem.hard and (lift := _lift(problem, point.alpha, measured, report.tol)):
            lifted = _bound(posed, problem, point, measured, report, lift)
            if _suffices(posed, lifted, report):
                return _proved(posed, answer, report, lifted), lift
    report = replace(report, **_true_bounds(posed, bound))
    return undecided(report, report.absolute_gap / report.scale), 0.0


def is_blurred(posed: FamilyProblem, answer: Answer, screened: Report) -> bool:
    """Whether rounding is so large beside what a screening found that its rejection says little."""
    if not answer.level or screened.dual_infeasibility > screened.tol:
        return False
    problem, point = posed.at_level(answer.level), _repaired(answer, screened)
    measured = next(_measurements(problem, point, screened))
    if screened.primal_infeasibility > screened.tol:
        return screened.primal_infeasibility <= np.max(measured.errors)
    return _bound(posed, problem, point, measured, screened, 0.0).gap > 1.5 * screened.absolute_gap


def undecided(report: Report, share: float, why: str = "") -> Report:
    """For an answer that only rounding stands between and a proof."""
    reason = f"rounding in float64 hides whether it is optimal{why and ', and '}{why}"
    rounding = Condition("rounding", share, report.tol, False)
    measure = partial(_followed_by, report.measure, rounding)
    return replace(report, ok=False, by_rounding=False, undecided=reason, measure=measure)


def _followed_by(
    measure: Callable[[], tuple[Condition, ...]], last: Condition
) -> tuple[Condition, ...]:
    """If the `last` holds, it is a proof, and so all the others hold too."""
    others = (each for each in measure() if each.name != last.name)
    return (*(replace(each, ok=each.ok or last.ok) for each in others), last)


def _measurements(problem: FamilyProblem, point: Answer, report: Report) -> Iterator[Measurement]:
    apart = math.sqrt(2 * report.terms["stationarity"])
    if problem.hard and (short := report.primal_infeasibility):
        # The screening has divided θ by its least margin.
        apart += math.sqrt(problem.rows.square(point.theta)) * short / max(1 - short, HALF_UNIT)
    first = rough(problem, point, report.margins, apart, problem.offset)
    if problem.form.penalty.is_plain:
        yield first
    yield from finer(problem, point, first, problem.offset)


def _lift(problem: FamilyProblem, alpha: Array, measured: Measurement, tol: float) -> float:
    """What clears the rows that may be a hair short, and that pay more for that than α is."""
    most = measured.shortfalls + measured.errors
    dear = (problem.high - alpha > alpha - problem.low) & (most < tol / 2)
    return 1.01 * float(most.max(where=dear, initial=0.0))


def _bound(
    posed: FamilyProblem,
    problem: FamilyProblem,
    point: Answer,
    measured: Measurement,
    report: Report,
    lift: float,
) -> Bound:
    alpha, u, errors, loss = point.alpha, measured.shortfalls, measured.errors, problem.form.loss
    theta, rows, penalty = point.theta, problem.rows, problem.penalty
    if problem.hard:  # only a separator bounds anything
        short = float((u + errors).max(where=problem.costs > 0, initial=0.0))
        lift = 1.01 * short / (1 - short) if short < 0.5 else 1 / HALF_UNIT
    if lift:
        u, errors, theta = u - lift * (1 - u), errors * (1 + lift), theta * (1 + lift)
    square = max(measured.square, 0.0) * (1 + lift) ** 2
    if measured.v is None:
        stationarity = (measured.apart + lift * math.sqrt(square + measured.square_error)) ** 2 / 2
    else:
        v, doubt = measured.v, measured.v_errors
        excess = penalty.excess(np.abs(v) + doubt)
        stationarity = math.inf
        if 1 + report.tol / 100 < excess < 1.001 and posed.form.nu is None:
            stationarity = cost_of_steering(problem, alpha, theta, measured, np.abs(u) + errors)
        if not stationarity < (excess - 1) * report.scale:
            alpha, v = (alpha / excess, v / excess) if excess > 1 else (alpha, v)
            stationarity = penalty.stationarity(rows, theta, v, report.tol * report.scale, doubt)

    if problem.smooth:
        found = sum(float(a @ b) for a, b in row_terms(loss, problem.costs, alpha, u).values())
        # Each term is a smooth function of u that is never negative, so its root moves no faster.
        blur = errors + 4 * HALF_UNIT * np.abs(u)
        stiff = problem.costs * ((u + blur > 0) | (alpha != 0) | bool(loss.lo))
        slackness = (math.sqrt(max(found, 0.0)) + math.sqrt(stiff @ blur**2 / (2 * loss.q))) ** 2
    else:
        slackness = float((alpha - problem.low) @ np.maximum(errors - u, 0.0))
        if not problem.hard:
            slackness += float((problem.high - alpha) @ np.maximum(errors + u, 0.0))
    mending = _mending(posed, problem, point.level, alpha, u, errors, measured.imbalance)
    gap = (stationarity + slackness + mending + problem.hidden_loss) * (1 + 1e-6) + 1e-300

    curved: float | None
    if problem.form.penalty.is_plain:
        size = curved = square / 2
    else:
        size, curved = penalty.value(rows, theta), penalty.curved_part(rows, theta)
    objective = size + (0.0 if problem.hard else float((problem.costs * loss(u)).sum()))
    error = measured.weighted_error * (1 + lift) + measured.square_error / 2
    error += (PAIRWISE + min(rows.d, 1e4)) * HALF_UNIT * abs(objective)
    least = curved and max(curved - measured.square_error / 2, 0.0)
    return Bound(gap, objective, error, lift, square, measured.square_error, least)


def _mending(
    posed: FamilyProblem,
    problem: FamilyProblem,
    level: float,
    alpha: Array,
    u: Array,
    errors: Array | float,
    imbalance: float,
) -> float:
    """What it can add to the gap to make the dual's equalities hold exactly."""
    change = imbalance
    if posed.form.nu is not None:
        total = float(alpha.sum())
        change += abs(total - posed.least_sum / level) + 2 * PAIRWISE * HALF_UNIT * total
    if not change:
        return 0.0
    room = np.minimum(alpha - problem.low, problem.high - alpha)
    freest = [int(room.argmax())]
    if posed.form.nu and problem.offset:
        freest.append(int((room * (problem.y != problem.y[freest[0]])).argmax()))
        room[freest[1]] *= problem.y[freest[0]] != problem.y[freest[1]]
    if room[freest].min() > 2 * change:
        # A free α takes the change, and its row is on the margin or all but.
        blur = errors if isinstance(errors, float) else errors[freest].max()
        pulls = np.abs(u[freest])
        if problem.smooth:
            ridge = problem.ridge[freest]
            pulls = (
                np.abs(u[freest] - ridge * alpha[freest]) + 2 * change * ridge + HALF_UNIT * pulls
            )
        return 2 * change * float(pulls.max() + blur)
    if posed.form.nu is not None:  # no edge of the margin lies beyond all the rows
        return 4 * change * float(np.max(np.abs(u) + errors) + 1)
    sizes = np.abs(alpha)
    return 4 * change * float(sizes @ (np.abs(u) + errors)) / float(sizes.sum())


def _suffices(posed: FamilyProblem, bound: Bound, report: Report) -> bool:
    tol, scale = report.tol, min(report.scale, abs(bound.objective))
    if max(report.primal_infeasibility, report.dual_infeasibility, bound.lift) > tol:
        return False
    if bound.lift > posed.clearance:
        return False
    if bound.square_error > 10 * math.sqrt(tol) * bound.square:
        return False
    if bound.curved is not None:
        floor = (
            posed.gap_at_zero(report.repaired, report.scale)
            if not (posed.has_exact_stage or bound.square)
            else 0.0
        )
        if not bound.gap <= max(100 * tol * bound.curved, floor):
            return False
    scale = report.scale if posed.form.penalty.general else scale  # its value may be negative
    return bound.gap + bound.objective_error <= tol * scale < math.inf


def _repaired(answer: Answer, screened: Report) -> Answer:
    return Answer(answer.theta, answer.theta0, screened.repaired, answer.level)


def _true_bounds(posed: FamilyProblem, bound: Bound) -> dict[str, Any]:
    l2 = posed.form.penalty.l2 * (posed.form.nu is None and posed.form.penalty.general is None)
    reach = math.sqrt(2 * bound.gap / l2) if l2 else math.inf
    reach += bound.lift * math.sqrt(2 * bound.square)
    return {"absolute_gap": bound.gap + bound.objective_error, "theta_bound": reach}


def _proved(posed: FamilyProblem, answer: Answer, report: Report, bound: Bound) -> Report:
    objective, level = bound.objective, answer.level
    if posed.form.nu is not None:
        # At an optimum it is −½‖θ‖². That does not cancel, but it has only half the gap's digits.
        earned = posed.least_sum / level
        blur = bound.objective_error + PAIRWISE * HALF_UNIT * earned
        low, high = objective - earned - bound.gap - blur, objective - earned + blur
        objective = level**2 * min(max(-bound.square / 2, low), high)
    rounding = max((bound.gap + bound.objective_error) / report.scale - report.gap, 0.0)
    return replace(
        report,
        **_true_bounds(posed, bound),
        objective=objective,
        theta_norm=math.sqrt(bound.square),
        measure=partial(
            _followed_by, report.measure, Condition("rounding", rounding, report.tol, True)
        ),
    )
