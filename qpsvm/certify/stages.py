"""The way to a verdict on a member of the family: float64 where that proves it, else rationals."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Answer
from qpsvm.certify.offset import middle_level, middle_offset
from qpsvm.certify.proof import is_blurred, undecided, with_rounding
from qpsvm.certify.witness import is_certain, unproved
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import EPSILON
from qpsvm.core.report import Basis, Report
from qpsvm.data.rows import Rows
from qpsvm.kernels.rows import KernelRows

if TYPE_CHECKING:
    from qpsvm.certify.family import FamilyProblem


def certify(
    problem: FamilyProblem, answer: Answer, screened: Report, deadline: float = math.inf
) -> Report:
    report, _ = with_rounding(problem, answer, screened)
    doubtful = not report.ok and problem.has_exact_stage
    if doubtful and (screened.ok or is_blurred(problem, answer, screened)):
        from qpsvm.certify.exact.verdict import TooLargeError, judged  # it loads FLINT

        try:
            report = judged(problem, answer, report, deadline)
        except TooLargeError as reason:
            report = undecided(report, report.absolute_gap / report.scale, str(reason))
    return _with_basis(problem, answer, report)


def settle(problem: FamilyProblem, attempt: Attempt, goal: Goal, finish: bool) -> Attempt:
    witness, answer, penalty = attempt.witness, attempt.answer, problem.form.penalty
    if witness is not None and witness.proves:
        if is_certain(problem, witness):
            return attempt
        attempt = replace(attempt, witness=unproved(problem, witness))
        answer = replace(problem.origin(), alpha=witness.weights)
    elif answer is not None:
        attempt = _in_floats(problem, attempt, goal, finish)
        if not finish or (attempt.ok and _is_held(problem, attempt)):
            return attempt
        if attempt.ok:
            attempt = replace(attempt, report=undecided(attempt.report, math.inf))
    elif finish:
        answer = replace(problem.origin(), alpha=witness.weights) if witness else problem.origin()
    if witness is not None and witness.proves:  # whether rows can be separated is no matter of R
        problem = problem.under_plain_penalty() if problem.form.penalty.general else problem
        finish = finish and problem.form.penalty == penalty
    if answer is None or not problem.has_exact_stage:
        return attempt
    if goal.expired and not (witness is not None and witness.proves):
        return attempt
    from qpsvm.certify.exact.rows import CANCELS, TooLargeError  # these load FLINT
    from qpsvm.certify.exact.verdict import finished

    try:
        exact = finished(problem, (attempt.exact_start and attempt.exact_start()) or answer, goal)
        if exact.ok and not _is_held(problem, exact):
            raise TooLargeError(CANCELS)
    except TooLargeError as reason:
        if attempt.report is None or not attempt.report.undecided:
            return replace(
                attempt, message=f"{attempt.message} No proof was found: {reason}.".strip()
            )
        share = attempt.report.absolute_gap / attempt.report.scale
        return replace(attempt, report=undecided(attempt.report, share, str(reason)))
    if not exact.refuted and not (exact.ok and finish):
        return attempt
    report = exact.report and _with_basis(problem, exact.answer, exact.report)
    return replace(
        attempt,
        answer=exact.answer,
        report=report,
        witness=exact.witness,
        offsets=exact.offsets,
        raw=attempt.raw or (attempt.answer if attempt.claim else None),
        message="",
    )


def exact_answer(problem: FamilyProblem, start: Answer, tol: float) -> Answer | None:
    """The exact optimum, rounded, if there is one to be had."""
    if not problem.has_exact_stage:
        return None
    from qpsvm.certify.exact.verdict import TooLargeError, finished  # it loads FLINT

    try:
        return finished(problem, start, Goal(tol)).answer
    except TooLargeError:
        return None


def _in_floats(problem: FamilyProblem, attempt: Attempt, goal: Goal, finish: bool) -> Attempt:
    answer, screened, offsets = middle_offset(
        problem, *middle_level(problem, attempt.answer, attempt.report)
    )
    if finish:
        report, lift = with_rounding(problem, answer, screened)
        if lift and problem.form.kernel is None:  # hand over the very point that was proved
            factor = 1 + 2 * lift
            lifted = replace(answer.times(factor), alpha=answer.alpha)
            again, _ = with_rounding(problem, lifted, problem.screen(lifted, goal.tol))
            if again.ok:
                answer, report, offsets = lifted, again, (factor * offsets[0], factor * offsets[1])
        report = _with_basis(problem, answer, report)
    else:
        report = certify(problem, answer, screened, goal.deadline)
    raw = answer if attempt.raw is attempt.answer else attempt.raw
    return replace(attempt, answer=answer, report=report, offsets=offsets, raw=raw)


def _is_held(problem: FamilyProblem, attempt: Attempt) -> bool:
    """Whether the classifier, as a user gets it, gives the training rows the proved margins."""
    answer, report, kernel = attempt.answer, attempt.report, problem.formulation.kernel
    if not report.by_rounding and (problem.centre is None or isinstance(problem.rows, KernelRows)):
        return True
    if isinstance(problem.rows, KernelRows):
        noise = EPSILON * problem.rows.magnitudes(answer.theta, answer.alpha)[0].max()
        return bool(
            noise <= (math.sqrt(report.tol) if problem.rows.kernel.definite else 100 * report.tol)
        )
    # Plain rows are as coarse as their scores, so there only a changed label counts.
    allowed = 0.5 if kernel is None else math.sqrt(report.tol)
    shift = 0.0 if problem.centre is None else np.abs(answer.theta) @ np.abs(problem.centre)
    if EPSILON * problem.d * (shift + problem.rows.length * np.linalg.norm(answer.theta)) < allowed:
        return True
    found, X = problem.as_it_stands(answer, report), problem.data.X
    if kernel is None:
        scores = Rows(X).scores(answer.theta) + found["theta0"]
    else:
        scores = found["expansion"].decisions(X, found["theta0"])
    errors = np.abs(scores * problem.y - report.margins)
    return bool((errors <= allowed * np.maximum(np.abs(report.margins), 1)).all())


def _with_basis(problem: FamilyProblem, answer: Answer, report: Report) -> Report:
    """A kernel from elsewhere is semidefinite only up to a doubt, which must be small beside α."""
    rows = problem.rows
    if not isinstance(rows, KernelRows) or rows.tested is None:
        return report
    hidden = rows.tested.doubt * float(np.abs(rows.matrix.diagonal) @ answer.theta**2)
    if report.ok and hidden > 10 * math.sqrt(report.tol) * report.scale:
        report = undecided(report, math.inf, "the Gram matrix is semidefinite only up to rounding")
    return replace(report, rests_on=Basis.KERNEL)
