"""A smooth loss is piecewise quadratic, so Newton's method ends by itself on the right piece."""

from formulations.base import Answer
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.solvers.native.newton_step import LARGEST_HESSIAN
from qpsvm.solvers.native.smoothing import smooth
from qpsvm.solvers.polish.sides import check_finished

_EXACT = 1e-14  # a relative gap that no further step would improve
_MOST_STALLS = 3


def newton(
    problem: FamilyProblem, goal: Goal, start: Answer, width: float = 0.0, rounds: int = 100
) -> Attempt:
    """Newton's method from `start`, at first with the loss's curved zone widened to `width`."""
    theta, theta0, best, stalls = start.theta, start.theta0, Attempt(), 0
    margins = problem.margins(theta, theta0)
    for _ in range(rounds):
        smoothed = smooth(problem, goal, theta, theta0, margins, width)
        theta, theta0, margins = smoothed.answer.theta, smoothed.answer.theta0, smoothed.margins
        if width > problem.form.loss.q and not goal.expired:
            width /= 4
            continue
        found = check_finished(problem, smoothed.answer, goal)
        margins = problem.margins(theta, theta0) if not found.answer.theta.any() else margins
        gains = best.report is None or found.report.doubt[1] < best.report.doubt[1] / 2
        falls = best.report is None or found.report.objective < best.report.objective * (1 - 1e-12)
        best, stalls = best.or_better(found), 0 if gains or falls else stalls + 1
        done = best.ok and (
            best.report.gap <= _EXACT or not gains or problem.d > 2 * LARGEST_HESSIAN
        )
        if done or stalls >= _MOST_STALLS or goal.expired:
            break
    return best
