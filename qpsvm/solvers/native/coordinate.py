"""Dual coordinate descent: one α at a time, in random order. `sweeps` has the loops.

A step costs one row, so it is the quickest way on sparse and on easy data. It stalls when the
columns differ in scale or C is large. The offset is a multiplier on Σαy = 0, with a penalty.
"""

import numpy as np

from formulations.base import Answer
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import WORK_BETWEEN_LOOKS, Goal


class CoordinateDescent:
    """A descent that can be stopped, read and resumed."""

    def __init__(self, problem: FamilyProblem, start: Answer | None = None) -> None:
        from qpsvm.solvers.native import sweeps

        self._sweeps, self._arrays = sweeps, problem.rows.arrays
        self._penalty = _penalty(problem)
        loss = problem.form.loss
        alpha = np.zeros(problem.n) if start is None else start.alpha
        self._table, self._theta, self._state = sweeps.prepare(
            *self._arrays, problem.y, problem.costs, alpha, problem.d, self._penalty, float(loss.q)
        )
        self._state[sweeps.OFFSET] = 0.0 if start is None else start.theta0
        self._state[[sweeps.LO, sweeps.HI, sweeps.Q]] = loss.lo, loss.hi, loss.q
        self._order = np.arange(problem.n, dtype=np.uint32)

    def run(self, tol: float, budget: float, goal: Goal) -> bool:
        """Go on until the gap seems within `tol`, or the work done in all reaches `budget`."""
        goal.running("coordinate descent")
        sweeps = self._sweeps
        while self.work < budget and not goal.expired:
            stint = min(budget, self.work + WORK_BETWEEN_LOOKS)
            progress = self._table, self._theta, self._state, self._order
            if sweeps.sweep(*self._arrays, *progress, self._penalty, tol, stint):
                return True
        return False

    @property
    def work(self) -> float:
        """In numbers read."""
        return float(self._state[self._sweeps.WORK])

    @property
    def gap(self) -> float:
        """The relative gap as the last sweep saw it: an estimate."""
        return float(self._state[self._sweeps.GAP])

    @property
    def answer(self) -> Answer:
        alpha = self._table[:, self._sweeps.ALPHA].copy()
        return Answer(self._theta.copy(), float(self._state[self._sweeps.OFFSET]), alpha)


def descent_steps(problem: FamilyProblem) -> float:
    """A step moves α by about 1/‖x‖², so this many take it across its range."""
    return problem.typical_cost * problem.rows.typical_square


def _penalty(problem: FamilyProblem) -> float:
    """Small beside ‖x‖², which it slows, yet enough that an imbalance of a few C moves θ₀."""
    if not problem.offset:
        return 0.0
    square = problem.rows.typical_square
    return 0.05 * square + min(0.01 / problem.typical_cost, 5 * square)
