"""The last stage of a verdict: find the exact optimum, and judge by it or hand it over."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from formulations.base import Answer
from formulations.kernels import RBF
from qpsvm.certify.exact.against import against, rounding_reach
from qpsvm.certify.exact.optimum import Optimum
from qpsvm.certify.exact.rationals import AsPrinted, Binary, floats
from qpsvm.certify.exact.rows import TooLargeError, exact_rows, rbf_bits
from qpsvm.certify.exact.witness import balanced
from qpsvm.core.attempt import Attempt, Goal, Witness
from qpsvm.core.problem import EPSILON, on_all_rows
from qpsvm.core.report import Report
from qpsvm.kernels.rows import ABOUT_A_ROW, FeatureRows

if TYPE_CHECKING:
    from qpsvm.certify.family import FamilyProblem

_SECONDS = 5.0
_MOST_PRINTED_CELLS = 10_000


def judged(problem: FamilyProblem, answer: Answer, report: Report, deadline: float) -> Report:
    """The verdict on an answer as it stands. Small data may also be read as it prints."""
    readings = [Binary()]
    if problem.data.X.size <= _MOST_PRINTED_CELLS:
        readings.append(AsPrinted(problem.data.fractions))
    found: Any = None
    for reading in readings:
        best = _optimum(problem, reading, answer, deadline, canonical=False)
        if best.witness is not None:
            return found or replace(report, ok=False, wording="Not optimal: there is no optimum.")
        again = against(problem, answer, best, report)
        if again.ok and found is not None:
            wording = "Optimal: for the data as it prints, it is the exact optimum, rounded."
            return replace(again, theta_bound=found.theta_bound, wording=wording)
        if again.ok:
            return again
        found = found or again
    return found


def finished(problem: FamilyProblem, start: Answer, goal: Goal) -> Attempt:
    """The exact optimum rounded to float64, or an exact witness."""
    goal.running("exact")
    if problem.hard and not start.theta.any() and problem.form.kernel is None:
        # A witness needs only its own rows, so the whole program is not set up for it.
        found = balanced(problem, exact_rows(problem.rows, problem.data, Binary()), start.alpha)
        if found is not None:
            return Attempt(
                witness=Witness(on_all_rows(floats(found[1]), found[0], problem.n), 0.0, True)
            )
    best = _optimum(problem, Binary(), start, goal.deadline, canonical=True)
    if best.witness is not None:
        return Attempt(witness=Witness(floats(best.witness), 0.0, True))
    answer = best.rounded()
    if isinstance(problem.rows, FeatureRows) and answer.theta.any():
        answer = replace(answer, variables={ABOUT_A_ROW: best.about_a_row()})
    for each in (*_lifted(problem, answer, best, goal.tol), answer):
        if (report := against(problem, each, best, problem.screen(each, goal.tol))).ok:
            break
    room = float(best.room) / (answer.level or 1.0)
    return Attempt(each, report, offsets=(each.theta0 - room, each.theta0 + room))


def _lifted(posed: FamilyProblem, answer: Answer, best: Optimum, tol: float) -> list[Answer]:
    """Where c dwarfs α, a margin that is a digit short is costly, and one a digit long is not."""
    if posed.formulation.kernel or posed.smooth or posed.form.loss.lo or posed.hard:
        return []
    problem, reach = posed.at_level(answer.level), rounding_reach(posed, answer)
    on_margin = np.abs(best.shortfalls / (answer.level or 1.0)) <= reach
    dear = on_margin & (answer.alpha < problem.high / 2)
    lift = 2 * float(reach.max(where=dear, initial=0.0))
    matters = problem.costs @ dear * lift > tol / 100 * answer.alpha.sum()
    return [replace(answer.times(1 + lift), alpha=answer.alpha)] * bool(matters)


def _optimum(
    problem: FamilyProblem, reading: Binary, start: Answer, deadline: float, canonical: bool
) -> Optimum:
    try:
        # An RBF kernel always separates, so its α only grows: stop once no float could hold it.
        hopeless = canonical and problem.hard and isinstance(problem.form.kernel, RBF)
        most = 1 / EPSILON if hopeless else math.inf
        best = Optimum.near(
            problem, problem.data, reading, start, _SECONDS, deadline, canonical, most
        )
        if best.witness is not None:
            return best
        total = float(np.abs(best.rounded().alpha).sum()) * float(best.level or 1)
        hidden = Binary().one(total / EPSILON) ** 2 / 2 ** rbf_bits(problem.n)
        if isinstance(problem.form.kernel, RBF) and 0 < best.square < hidden:
            raise TooLargeError("the kernel's values would need more digits")
    except OverflowError:
        raise TooLargeError("the exact optimum is past the range of float64") from None
    return best
