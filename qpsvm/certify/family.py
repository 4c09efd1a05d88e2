"""A member of the family, posed on data."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from formulations.base import Answer, Array, Indices, Mask, OrNone
from formulations.common_form import PLAIN, CommonForm
from formulations.errors import InputError
from formulations.formulation import Formulation
from qpsvm.certify import stages
from qpsvm.certify.gap import check_answer
from qpsvm.certify.offset import offset_interval
from qpsvm.certify.penalty import ClosedPenalty, PosedPenalty
from qpsvm.certify.recover import recover_alpha
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import EPSILON, Problem
from qpsvm.core.report import Report
from qpsvm.core.solution import Solution
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows
from qpsvm.threads import threads_for


@dataclass(frozen=True, eq=False)
class FamilyProblem(Problem):
    """min R(θ) + Σ cₜ·ℓ(1 − mₜ), with the penalty and the loss of `form` and these `costs`."""

    costs: Array
    form: CommonForm
    penalty: PosedPenalty = field(default_factory=ClosedPenalty, kw_only=True)
    # Where rows are merged: the most that their own loss can pass their means', and the share by
    # which the classifier may be lengthened before that changes.
    hidden_loss: float = field(default=0.0, kw_only=True)
    clearance: float = field(default=math.inf, kw_only=True)
    checks_alpha: ClassVar[bool] = True

    @classmethod
    def on(
        cls,
        formulation: Formulation,
        data: Dataset,
        form: CommonForm,
        rows: Rows,
        centre: Array | None,
    ) -> Self:
        penalty: PosedPenalty = ClosedPenalty(form.penalty)
        if form.penalty.general is not None:
            from qpsvm.certify.conic.penalty import ConicPenalty  # it loads cvxpy

            penalty = ConicPenalty(form.penalty, rows.spreads(form.offset))
        costs = form.costs(data.weights)
        source: dict[str, Any] = {"formulation": formulation, "data": data, "centre": centre}
        return cls(rows, data.y, costs, form, penalty=penalty, **source)

    def complete(self, part: Answer, tol: float) -> Answer:
        theta, theta0, alpha = part.theta, part.theta0, part.alpha
        if theta is None:
            theta = self.penalty.theta_of(self.weighted_sum(alpha))
        if theta0 is None:
            theta0 = sum(offset_interval(self, self.rows.scores(theta))) / 2
        level = part.level
        if math.isnan(level):
            level = 1.0 if self.form.nu is None else self.best_level(theta, theta0, alpha)
        if alpha is None:
            alpha = recover_alpha(self.at_level(level), theta, theta0, tol)
        return replace(part, theta=theta, theta0=theta0, alpha=alpha, level=level)

    def completions(
        self, part: Answer, tol: float, optimum: Callable[[], Answer | None]
    ) -> Iterator[Answer]:
        if part.theta is not None and self.formulation.kernel is not None:
            raise InputError("with a kernel there is no θ: give alpha, and theta0 if you have it")
        penalty = self.form.penalty
        if part.theta is None and (penalty.general or not penalty.l2) and (best := optimum()):
            part = replace(part, theta=best.theta)  # α does not determine it
        yield (own := self.complete(self.centred(part), tol))
        if part.alpha is not None and part.theta is not None:
            return
        best = optimum()
        if best is not None:
            yield from self._lent(part, own, best, tol)
        # In float64 α may give θ no digit at all, and a θ that is only within tol will not do.
        is_near = best is None or (
            part.alpha is not None
            and (self.form.nu or math.isclose(part.alpha.sum(), best.alpha.sum(), rel_tol=1e-6))
        )
        if is_near and (best := stages.exact_answer(self, best or own, tol)):
            yield from self._lent(part, own, best, tol)

    def _lent(self, part: Answer, own: Answer, best: Answer, tol: float) -> Iterator[Answer]:
        """The answer with the optimum's α or, if that verifies it, with the optimum's θ."""
        if part.alpha is None:
            level, square = best.level, self.rows.square(own.theta)
            if self.form.nu is not None and square:  # ρθ is unique, even where ρ is not
                level = level * math.sqrt(self.rows.square(best.theta) / square) or own.level
            yield replace(
                own, alpha=best.alpha * ((best.level or 1.0) / (level or 1.0)), level=level
            )
            return
        is_raw = math.isclose(part.alpha.sum(), self.least_sum, rel_tol=1e-6)  # as in ν's dual
        alpha = part.alpha / (best.level or 1.0) if is_raw else part.alpha
        theta = best.theta
        if self.form.nu is not None and best.level and alpha.sum() > 0:
            theta = theta * (alpha.sum() / best.alpha.sum())
        paired = self.complete(self.centred(replace(part, theta=theta, alpha=alpha)), tol)
        if self.certify(paired, tol).ok:
            yield paired

    def screen(self, answer: Answer, tol: float, margins: Array | None = None) -> Report:
        return check_answer(self, answer, tol, margins)

    def certify(self, answer: Answer, tol: float, deadline: float = math.inf) -> Report:
        return stages.certify(
            self, answer, check_answer(self, answer, tol, near=math.inf), deadline
        )

    def settle(self, attempt: Attempt, goal: Goal, finish: bool) -> Attempt:
        return stages.settle(self, attempt, goal, finish)

    def findings(self, answer: Answer, report: Report) -> dict[str, Any]:
        found = super().findings(answer, report)
        return (
            found | self._by_name(answer, report.margins)
            if self.formulation.lists_by_name
            else found
        )

    def theta_in(self, solution: Solution) -> Array | OrNone:
        """A solution's θ, as this problem holds one."""
        if self.form.kernel is not None:
            return None if solution.found_alpha is None else solution.found_alpha * self.y
        theta = solution.theta if solution.expansion is None else solution.expansion.theta
        fits = theta is not None and len(theta) == self.d
        return (
            theta
            if fits or solution.found_alpha is None
            else self.weighted_sum(solution.found_alpha)
        )

    def best_offsets(self, answer: Answer, optimum: Answer | None) -> tuple[float, float]:
        return offset_interval(self, self.rows.scores(answer.theta))

    def start_from(self, earlier: Solution) -> Answer | None:
        if earlier.witness is not None and self.hard:  # it is the direction in which α runs off
            return replace(self.origin(), alpha=earlier.witness * (self.costs > 0))
        if earlier.found_alpha is None or earlier.theta0 is None:
            return None
        theta = self.theta_in(earlier)
        theta0 = earlier.theta0 + self.shift_of_scores(theta) if self.offset else 0.0
        level = self.best_level(theta, theta0, earlier.found_alpha) if self.form.nu else 1.0
        start = Answer(theta, theta0, earlier.found_alpha, level)
        known = None if earlier.margins is None else earlier.formulation.common_form(earlier.data)
        if known is None or self.form.nu or known.nu or self.form.kernel:
            return start if self.form.nu or self.form.kernel else self.carried(start, self.costs)
        return self.carried(start, known.costs(earlier.data.weights))

    def carried(self, answer: Answer, old_costs: Array) -> Answer:
        """A start from the answer at other costs."""
        alpha = answer.alpha
        if not self.hard and ((alpha == old_costs) & (alpha > 0)).any():
            # Rows that paid the full price most likely still do, so α grows with the costs.
            shares = np.divide(alpha, old_costs, out=np.zeros(self.n), where=old_costs > 0)
            alpha = shares * self.costs
        return replace(answer, alpha=alpha.clip(self.low, self.high))

    @property
    def unit(self) -> float:
        return self.form.unit

    @property
    def offset(self) -> bool:
        return self.form.offset

    @property
    def has_exact_stage(self) -> bool:
        """Whether rational arithmetic can settle what float64 leaves open."""
        return self.form.penalty.general is None and not self.rows.is_merged

    @property
    def smooth(self) -> bool:
        """Whether the loss has no corner."""
        return self.form.loss.q > 0

    @property
    def hard(self) -> bool:
        """Whether the costs are infinite. Those of rows with no weight are zero even so."""
        return math.inf == self.form.C

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        return self.form.loss.bounds(self.costs)

    @property
    def low(self) -> Array:
        """The least α of each row."""
        return self._bounds[0]

    @property
    def high(self) -> Array:
        return self._bounds[1]

    @cached_property
    def ridge(self) -> Array:
        return self.form.loss.ridge(self.costs)

    @property
    def least_sum(self) -> float:
        """What Σα must reach, where the margin's level is free."""
        return self.form.nu * float(self.costs.sum()) if self.form.nu else 0.0

    @cached_property
    def typical_cost(self) -> float:
        return float(self.costs.sum()) / self.n

    @property
    def pass_work(self) -> float:
        """A compiled visit to every row, in numbers read; each has a fixed cost too."""
        return self.rows.cells + 24.0 * self.n

    def threads(self) -> AbstractContextManager[object]:
        """The BLAS threads that pay on this problem, for a `with` block."""
        rows = self.rows
        return threads_for(min(rows.cells, 1e6) if rows.sparse else rows.cells)

    def loss_at(self, margins: Array) -> float:
        """Σ cₜ·ℓ(1 − mₜ); for the hard margin zero, whether or not the constraints hold."""
        return 0.0 if self.hard else float(self.costs @ self.form.loss(1 - margins))

    def objective(self, theta: Array, margins: Array) -> float:
        return self.penalty.value(self.rows, theta) + self.loss_at(margins)

    def pulls(self, margins: Array, alpha: Array) -> Array:
        """The dual's slope in each α. At an optimum it is zero, or presses α against a bound."""
        return 1 - margins - self.ridge * alpha if self.smooth else 1 - margins

    def is_free(self, alpha: Array) -> Mask:
        """Whether each α is strictly between its bounds."""
        return (alpha > self.low) & (alpha < self.high)

    def take(self, index: Indices) -> Self:
        return replace(self, rows=self.rows.take(index), y=self.y[index], costs=self.costs[index])

    def at_level(self, level: float) -> Self:
        """The soft margin that a ν-SVM is, once divided by this ρ."""
        if self.form.nu is None:
            return self
        costs, hidden_loss = self.costs / (level or 1.0), self.hidden_loss / (level or 1.0)
        return replace(self, costs=costs, hidden_loss=hidden_loss, form=replace(self.form, nu=None))

    def under_plain_penalty(self) -> Self:
        return replace(self, form=replace(self.form, penalty=PLAIN), penalty=ClosedPenalty())

    def origin(self) -> Answer:
        """The answer that knows nothing: all zeros."""
        return Answer(np.zeros(self.d), 0.0, np.zeros(self.n))

    def best_level(self, theta: Array, theta0: float, alpha: Array | None) -> float:
        """The ρ at which this classifier costs least."""
        square, gain = self.rows.square(theta), self.least_sum
        if not theta.any() or (not square and (alpha is None or (alpha <= self.costs).all())):
            return 0.0
        if alpha is not None and alpha.sum() > 0:
            return gain / float(alpha.sum())
        return max(gain - self.loss_at(self.margins(theta, theta0)), EPSILON * gain) / square

    def _by_name(self, answer: Answer, margins: Array) -> dict[str, dict[str, Array]]:
        """The multipliers and the variables of the primal, in its own units."""
        form, level = self.form, answer.level
        multipliers = {"margin": form.unit * (level or 1.0) * answer.alpha}
        shortfalls = level * (1 - margins) * (self.costs > 0)
        variables = {} if self.hard else {"slack": form.loss.slack(shortfalls)}
        if form.nu is not None:
            variables["rho"] = np.array(level)
        elif not self.hard and not self.smooth and not form.loss.lo:
            multipliers["slack"] = form.unit * self.costs - multipliers["margin"]
        if self.penalty.rules:
            v = self.weighted_sum(answer.alpha)
            of_rules = self.penalty.as_conic(self.rows).multipliers(answer.theta, v)
            multipliers |= {name: form.unit * each for name, each in of_rules.items()}
        return {"multipliers": multipliers, "variables": variables}
