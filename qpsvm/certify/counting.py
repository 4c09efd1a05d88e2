"""The problems that have no KKT conditions: an answer to them is recounted from the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from formulations.base import Answer, Array
from qpsvm.core.problem import Problem
from qpsvm.core.report import Basis, Report

_SCIP_GAP = 1e-6  # the finest that SCIP's bound can be relied on


@dataclass(frozen=True, eq=False)
class BaselineProblem(Problem):
    """The perceptron optimizes nothing, so no answer is optimal."""

    def screen(self, answer: Answer, tol: float, margins: Array | None = None) -> Report:
        margins = self.margins(answer.theta, answer.theta0) if margins is None else margins
        return Report(False, tol, margins=margins, undecided="there is no objective")

    def findings(self, answer: Answer, report: Report) -> dict[str, Any]:
        return super().findings(answer, report) | {"kkt": None}


@dataclass(frozen=True, eq=False)
class ZeroOneProblem(BaselineProblem):
    """An answer is optimal if its recount meets the lower bound that a solver has proved."""

    def complete(self, part: Answer, tol: float) -> Answer:
        """The classifier lengthened by a hair, so that a solver's tolerance is no mistake."""
        margins = self.margins(part.theta, part.theta0)
        return part.times((1 + 1e-12) / margins.min(where=margins > 1 - _SCIP_GAP, initial=1.0))

    def screen(
        self, answer: Answer, tol: float, margins: Array | None = None, bound: float = -np.inf
    ) -> Report:
        margins = self.margins(answer.theta, answer.theta0) if margins is None else margins
        given_up = self.data.weights[margins < 1].sum()
        objective = float(
            answer.theta @ answer.theta / 2 + self.formulation.get_params()["C"] * given_up
        )
        gap = abs(objective - bound) / objective
        ok = gap <= max(tol, _SCIP_GAP)
        return Report(ok, tol, gap, rests_on=Basis.SOLVER, objective=objective, margins=margins)

    def findings(self, answer: Answer, report: Report) -> dict[str, Any]:
        mistakes = {"mistake": (report.margins < 1).astype(float)}
        return super().findings(answer, report) | {"variables": mistakes}
