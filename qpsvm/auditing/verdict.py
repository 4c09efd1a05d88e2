"""The report on someone else's answer."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from formulations.base import Answer, Array
from formulations.common_form import HINGE
from formulations.errors import InputError
from qpsvm import text
from qpsvm.auditing.diagnosis import Diagnosis, aligned_margins, rounds_to
from qpsvm.auditing.judge import Judge
from qpsvm.core.attempt import DEFAULT_TOL
from qpsvm.core.report import Report
from qpsvm.core.solution import Solution

_MOST_DECIMALS = 15


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(text.Printed):
    """Whether an answer is optimal and, if it is not, by how much and why.

    What needs the optimum is solved for when it is first read, and is None if there is no optimum.
    An answer that is verified at the default `tol` stands as the optimum itself.

    Attributes:
        ok: Whether the answer is optimal, by the same test as `solve` uses.
        verdict: "optimal", "not optimal", "not verified" or "cannot tell".
        kkt: Each condition.
        objective: The classifier's primal objective. It is ∞ if a constraint is broken.
        excess: (objective − optimum) / optimum.
        distance: ‖θ − θ*‖. With a kernel it is measured in the feature space.
        changed_predictions: How many training rows the optimum labels differently.
        diagnosis: What went wrong, where that can be told.
        optimum: The optimum, as a `Solution`.
    """

    judge: Judge
    candidate: Answer
    answer: Solution
    decimals: int | None = None
    notes: tuple[str, ...] = ()
    doubt: str = ""  # why the problem that it fails may not be the one that it was fitted on

    @cached_property
    def ok(self) -> bool:
        return (self.kkt.ok or self.by_decimals) and self._wrong_slack is None

    @cached_property
    def by_decimals(self) -> bool:
        """Whether the answer passes only as the optimum correctly rounded."""
        if self.kkt.ok or self.decimals is None:
            return False
        return bool(rounds_to(self.judge, self.candidate, self.decimals))

    @property
    def kkt(self) -> Report:
        return self.answer.kkt

    @property
    def gap(self) -> float:
        return self.kkt.gap

    @property
    def theta(self) -> Array | None:
        return self.answer.theta

    @property
    def theta0(self) -> float:
        return self.answer.theta0

    @property
    def alpha(self) -> Array | None:
        return self.answer.alpha

    @property
    def objective(self) -> float:
        """The classifier's primal objective, in the formulation's units; ∞ if it is infeasible."""
        return self.answer.objective

    @property
    def optimum(self) -> Solution | None:
        """The optimum's `theta`, `theta0`, `alpha` and `objective`."""
        # Passing a looser tolerance than the reference's does not make an answer the reference.
        if self.doubt:
            return None
        exact = self.kkt.ok and self.judge.tol <= DEFAULT_TOL
        return self.answer if exact else self.judge.optimum

    @property
    def excess(self) -> float | None:
        """(objective − optimum) / optimum."""
        if self.optimum is None:
            return None
        over, best = max(self.objective - self.optimum.objective, 0.0), abs(self.optimum.objective)
        return over / best if best else over and math.inf

    @cached_property
    def distance(self) -> float | None:
        """‖θ − θ*‖; with a kernel, in its feature space."""
        answer, best = self.answer, self.optimum
        if best is None:
            return None
        if answer.theta is not None and best.theta is not None:
            return float(np.hypot.reduce(answer.theta - best.theta, initial=0.0))
        if answer.alpha is None or best.alpha is None:
            return None
        moves = answer.margins - best.margins - self.judge.data.y * (answer.theta0 - best.theta0)
        return math.sqrt(max(float((answer.alpha - best.alpha) @ moves), 0.0))

    @cached_property
    def changed_predictions(self) -> int | None:
        """How many training rows the optimum labels differently."""
        if self.optimum is None:
            return None
        y = self.answer.signs
        best = aligned_margins(self.optimum, self.answer, y)
        return int(np.count_nonzero((self.answer.margins * y > 0) != (best * y > 0)))

    @cached_property
    def diagnosis(self) -> str:
        """What went wrong, where that can be told; otherwise empty."""
        if self.ok:
            return ""
        if self.doubt:
            return self.doubt
        if self.kkt.ok:
            return (
                f"The classifier is optimal, but the slack of row {self._wrong_slack}"
                " is not max(0, 1 − mₜ)."
            )
        solved = self.judge.solved
        if isinstance(solved, str):
            return solved
        with np.errstate(over="ignore", invalid="ignore"):
            answer, solved = map(self.judge.at_hand, (self.answer, solved))
            found = Diagnosis(self.judge, self.candidate, answer, solved, self.decimals)
            return " ".join(found.findings())

    @property
    def verdict(self) -> str:
        if self.ok:
            return (
                f"optimal, rounded to {self.decimals} decimals" if self.by_decimals else "optimal"
            )
        if self.doubt:
            return "cannot tell"
        known = self.optimum is not None or self.objective == math.inf
        return "not optimal" if known and not self.kkt.undecided else "not verified"

    def plot(self, ax: Any = None, **callouts: Any) -> Any:
        """Draw the answer against the optimum, and return the Axes. See `Solution.plot`."""
        from qpsvm.display.callouts import Callouts
        from qpsvm.display.separators import plot_verdict

        return plot_verdict(self, ax, Callouts(**callouts))

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name, as `--json` gives them."""
        names = (
            "ok verdict excess distance changed_predictions diagnosis objective gap theta theta0 "
            "by_decimals notes kkt"
        )
        best = self.optimum
        optimum = best and text.attributes(best, "objective theta theta0")
        found = text.attributes(self, names)
        found["label_name"] = self.judge.data.label_name
        return {"formulation": self.judge.title, **found, "optimum": optimum}

    def __str__(self) -> str:
        data, best = self.judge.data, self.optimum
        facts: list[tuple[str, Any]] = [("verdict", self.verdict), ("objective", self.objective)]
        if best is not None and best is not self.answer:
            facts += [
                ("optimum", best.objective),
                ("excess", percent(self.excess)),
                ("distance to θ*", text.cell(self.distance, 3)),
                ("changed predictions", f"{self.changed_predictions:,} of {data.total_rows:,}"),
            ]
        parts = [f"{self.judge.title} on {data.summary}\n{text.table(facts)}"]
        if not self.by_decimals:
            parts.append(str(self.kkt))
        remarks = [text.printable(each) for each in (self.diagnosis, *self.notes) if each]
        return "\n\n".join([*parts, "\n".join(remarks)]).rstrip()

    @cached_property
    def _wrong_slack(self) -> int | None:
        """The row whose given slack is furthest from max(0, 1 − mₜ), if any is far."""
        slack, form = self.candidate.variables.get("slack"), self.judge.form
        if slack is None or self.by_decimals:
            return None
        errors = np.abs(slack - (form.loss if form else HINGE).slack(1 - self.answer.margins))
        errors *= self.judge.data.weights > 0
        far = errors.max() > 10 * math.sqrt(self.judge.tol)
        return int(self.judge.data.row_numbers[errors.argmax()]) if far else None


def verdict_on(
    judge: Judge, candidate: Answer, decimals: int | None = None, notes: tuple[str, ...] = ()
) -> Verdict:
    require_decimals(decimals)
    if candidate.alpha is not None and not judge.problem.checks_alpha:
        raise InputError("α is checked only for a loss with a penalty: give θ and θ₀")
    with np.errstate(over="ignore", invalid="ignore"):  # a wild answer fails without warnings
        answer = judge.assess(candidate)
    if candidate.theta0 is None and answer.theta0:
        notes += (f"θ₀ was not given, so the best one was taken: {answer.theta0:.6g}.",)
    return Verdict(judge, candidate, answer, decimals, notes)


def require_decimals(decimals: Any) -> None:
    if decimals is not None and not (
        isinstance(decimals, Integral) and 0 <= int(decimals) <= _MOST_DECIMALS
    ):
        raise InputError(f"decimals is a whole number from 0 to {_MOST_DECIMALS}, not {decimals!r}")


def percent(excess: float | None) -> str:
    if excess is None or excess < 1e-4:
        return text.small(excess)
    if excess == math.inf:
        return "infeasible"
    return f"{100 * excess:.3g}%" if excess < 9 else f"{excess:.3g}×"
