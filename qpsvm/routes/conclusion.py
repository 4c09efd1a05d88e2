"""Turn a solver's outcome on the common form into a Solution in the user's terms."""

from dataclasses import replace

import numpy as np

from formulations.base import Array, Indices, StandardFormulation
from qpsvm.certify.family import EPSILON, Problem
from qpsvm.certify.offset import offset_interval
from qpsvm.core.attempt import Checked, Goal, Outcome
from qpsvm.core.solution import Solution, Status
from qpsvm.data.dataset import Dataset
from qpsvm.kernels.rows import TESTED_ROWS, Expansion, KernelRows

_NO_WIDTH = 1e-11  # of a θ₀ interval, in units of the margin
_PARTLY_TESTED = (
    "The check assumes a positive semidefinite kernel. That was tested on a sample of the rows "
    f"and on the support vectors, up to {TESTED_ROWS:,} of each."
)


def conclude(
    formulation: StandardFormulation,
    data: Dataset,
    problem: Problem,
    unit: float,
    outcome: Outcome,
    solver: str,
    goal: Goal,
) -> Solution:
    witness, best = outcome.witness, outcome.best
    if witness is not None and witness.proves:
        message = _not_separable(problem.offset)
        status = Status.NOT_SEPARABLE
        return Solution(formulation, data, status, solver, message, witness=witness.weights)
    bound = None if witness is None else witness.margin_bound
    if best is None:
        status, message = _unverified(outcome, solver, goal, bound)
        return Solution(formulation, data, status, solver, message, margin_bound=bound)

    best, (low, high) = _at_middle_offset(problem, best, goal)
    answer, report = best.answer, best.report
    if data.source_rows is not None:
        report = replace(report, source_rows=data.source_rows)
    status, message = (Status.OPTIMAL, "") if best.ok else _unverified(outcome, solver, goal, bound)
    shift = problem.shift_of_scores(answer.theta)
    expansion = None
    if isinstance(problem.rows, KernelRows):
        expansion = Expansion.of(problem.rows, answer.theta, report.theta_norm)
        if problem.hard and not best.ok and not goal.expired:
            message += " The margin may be too thin for a Gram matrix to hold: use the soft margin."
        if problem.rows.partly_tested:
            message = f"{message} {_PARTLY_TESTED}".strip()
    return Solution(
        formulation,
        data,
        status,
        solver,
        message,
        theta=answer.theta if expansion is None else None,
        expansion=expansion,
        theta0=float(answer.theta0 - shift),
        theta0_interval=(low - shift, high - shift),
        alpha=answer.alpha,
        margins=report.margins,
        objective=unit * report.objective,
        kkt=report,
        raw_kkt=report if outcome.raw is None else outcome.raw,
        margin_bound=bound,
    )


def _at_middle_offset(
    problem: Problem, best: Checked, goal: Goal
) -> tuple[Checked, tuple[float, float]]:
    """The answer with θ₀ at the middle of its interval, and that interval."""
    answer, report = best.answer, best.report
    theta0 = float(answer.theta0)
    if not problem.offset or (problem.hard and best.ok):
        return best, (theta0, theta0)
    # A free α would pay for any room that θ₀ had, so a small gap rules an interval out.
    freest = np.minimum(answer.alpha, problem.costs - answer.alpha).max()
    if best.ok and 2 * report.absolute_gap + EPSILON * report.objective < _NO_WIDTH * freest:
        return best, (theta0, theta0)
    low, high = offset_interval(problem, report.margins * problem.y - theta0)
    if high - low <= _NO_WIDTH and best.ok:
        return best, (theta0, theta0)
    moved = Checked.of(problem, replace(answer, theta0=(low + high) / 2), goal)
    return (moved if moved.ok or not best.ok else best), (low, high)


def _not_separable(offset: bool) -> str:
    proof = (
        "No hyperplane separates the classes: the witness is a point in both convex hulls."
        if offset
        else "No hyperplane through the origin separates the classes: the witness weights the "
        "rows so that Σwₜyₜxₜ = 0."
    )
    return f"{proof} Use the soft margin{'' if offset else ', or allow an offset'}."


def _unverified(
    outcome: Outcome, solver: str, goal: Goal, margin_bound: float | None
) -> tuple[Status, str]:
    others = '"clarabel"' if solver == "native" else '"native"'
    advice = f"Try solver={others}, or standardize the columns."
    if margin_bound is not None:
        advice = f"No separator has a margin above {margin_bound:.3g}. {advice}"
    answered = outcome.best is not None or margin_bound is not None
    return unverified(solver, outcome.claim, goal, advice, answered, outcome.out_of_iterations)


def unverified(
    solver: str, claim: str, goal: Goal, advice: str, answered: bool, out_of_iterations: bool
) -> tuple[Status, str]:
    """The status and the message of a solve that the check did not pass."""
    if goal.expired:
        return Status.LIMIT, "The time limit ran out. Allow more time, or loosen tol."
    if out_of_iterations:
        return Status.LIMIT, f"{solver} ran out of iterations. {advice}"
    said = f'{solver} said "{claim}"' if claim else f"{solver} stopped"
    if not answered:
        return Status.FAILED, f"{said} and left no answer to check. {advice}"
    return Status.INACCURATE, f"{said}, but the check does not bear it out. {advice}"


def on_all_rows(values: Array, kept: Indices, n: int) -> Array:
    """A value for each of n rows, from those of the `kept` ones: the others get zero."""
    everywhere = np.zeros(n)
    everywhere[kept] = values
    return everywhere
