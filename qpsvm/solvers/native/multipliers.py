"""The method of multipliers, for data too large both ways to factor. It needs no compiled loop.

The smoothed hinge is centred on the last α, so a zone of any width leads to the exact optimum. Each
round is a few steps of Newton's method, by conjugate gradients.
"""

from formulations.base import Answer
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.solvers.native.coordinate import descent_steps
from qpsvm.solvers.native.smoothing import smooth
from qpsvm.solvers.polish.sides import check_finished

_STIFFEST = 100  # a row's stiffness times its square: the number of gradients grows with its root


def method_of_multipliers(problem: FamilyProblem, goal: Goal, start: Answer | None) -> Attempt:
    """Go on for as long as six rounds halve the gap."""
    goal.running("multipliers")
    answer, gaps = start or problem.origin(), []
    margins, stiffness = problem.margins(answer.theta, answer.theta0), 2.0
    while True:
        width, centre = descent_steps(problem) / stiffness, answer.alpha / problem.costs
        smoothed = smooth(problem, goal, answer.theta, answer.theta0, margins, width, centre)
        answer, margins = smoothed.answer, smoothed.margins
        found = check_finished(problem, answer, goal)
        gaps.append(found.report.doubt[1])
        if found.ok or goal.expired or (len(gaps) > 6 and not gaps[-1] < gaps[-7] / 2):
            return found
        stiffness = min(2 * stiffness, _STIFFEST)
