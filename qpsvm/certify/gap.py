"""The KKT check of the common form. It alone decides whether an answer is optimal.

For any (θ, θ₀) and any feasible α,

    primal − dual = ½‖θ − v‖² + Σ αₜ·max(0, mₜ − 1) + Σ (cₜ − αₜ)·max(0, 1 − mₜ).

No term is negative, so the gap is summed without cancellation and names the rows at fault, and
‖θ − θ*‖ ≤ √(2·gap). An infeasible answer is repaired first, and the repair is its residual.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from formulations.base import Array, Indices
from qpsvm.certify.family import EPSILON, Answer, Problem
from qpsvm.certify.offset import offset_interval
from qpsvm.core.report import Condition, Report, worst_rows

ROUNDING = 8 * EPSILON  # of a sum, relative to the sum of its terms' sizes
# The exact rounding allowance costs a pass; it is skipped when this many estimates fall short.
_ESTIMATE_SLACK = 1e3
_EXCUSABLE_GAP = 1e-5  # where rounding is larger than this, float64 cannot tell what is optimal


@dataclass(frozen=True)
class Residuals:
    """The two relative infeasibilities, and the three terms of the gap in the common units."""

    primal: float
    dual: float
    stationarity: float
    margin_slackness: float
    bound_slackness: float

    @property
    def gap(self) -> float:
        return self.stationarity + self.margin_slackness + self.bound_slackness


@dataclass(frozen=True, eq=False, repr=False)
class KKTReport(Report):
    """The check of one answer. `gap` is relative to the objective."""

    tol: float
    objective: float  # in the common form's units, as are `absolute_gap` and the residuals
    theta_norm: float
    residuals: Residuals
    beyond_rounding: Residuals  # what is left of them when rounding is allowed for
    margins: Array
    alpha: Array  # as given, before any repair
    costs: Array
    source_rows: Indices | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "ok", self._passes(self.beyond_rounding))
        object.__setattr__(self, "gap", _ratio(self.absolute_gap, self.objective))

    @property
    def absolute_gap(self) -> float:
        return self.residuals.gap

    @property
    def theta_bound(self) -> float:
        """‖θ − θ*‖ is at most this."""
        return math.sqrt(2 * self.absolute_gap)

    @property
    def by_rounding(self) -> bool:
        """Whether the answer passes only because rounding explains its residuals."""
        return self.ok and not self._passes(self.residuals)

    @property
    def shortfall(self) -> tuple[bool, float]:
        """Orders answers from best to worst."""
        return not self.ok, self.gap + self.residuals.primal + self.residuals.dual

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        alpha = np.clip(self.alpha, 0.0, self.costs)
        over, under = np.maximum(self.margins - 1, 0.0), np.maximum(1 - self.margins, 0.0)
        hard = np.isinf(self.costs)
        noise = 1e3 * EPSILON
        terms = {
            "primal_feasibility": (under * hard, noise),
            "dual_feasibility": (np.abs(self.alpha - alpha), noise * alpha.max()),
            "margin_slackness": (alpha * over, noise * self.objective),
            "bound_slackness": (
                np.where(hard, 0, self.costs - alpha) * under,
                noise * self.objective,
            ),
        }
        rows = {name: worst_rows(*term, self.source_rows) for name, term in terms.items()}
        excused = self._measures(self.beyond_rounding)
        return tuple(
            Condition(name, residual, limit, excused[name][0] <= limit, rows.get(name, ()))
            for name, (residual, limit) in self._measures(self.residuals).items()
        )

    @property
    def verdict(self) -> str:
        if self.by_rounding:
            return "Optimal: rounding alone explains what is over its limit."
        if self.ok:
            return "Optimal: every condition holds."
        failing = (each.name.replace("_", " ") for each in self.conditions if not each.ok)
        return f"Not verified: {', '.join(failing)}."

    def to_dict(self) -> dict[str, Any]:
        extras = ("tol", "absolute_gap", "theta_bound", "by_rounding")
        return super().to_dict() | {name: getattr(self, name) for name in extras}

    def _measures(self, found: Residuals) -> dict[str, tuple[float, float]]:
        tol, objective = self.tol, self.objective
        return {
            "primal_feasibility": (found.primal, tol),
            "dual_feasibility": (found.dual, tol),
            "stationarity": (_ratio(found.stationarity, objective), tol),
            "margin_slackness": (_ratio(found.margin_slackness, objective), tol),
            "bound_slackness": (_ratio(found.bound_slackness, objective), tol),
            "duality_gap": (_ratio(found.gap, objective), tol),
            "theta_bound": (_ratio(math.sqrt(2 * found.gap), self.theta_norm), 10 * math.sqrt(tol)),
        }

    def _passes(self, found: Residuals) -> bool:
        allowed = allowed_gap(self.tol, self.objective, self.theta_norm**2)
        return (
            found.primal <= self.tol and found.dual <= self.tol and found.gap <= allowed < math.inf
        )


class Dual(NamedTuple):
    """What `feasible_alpha` makes of an α, and the v of that."""

    alpha: Array
    repair: float
    v: Array


def allowed_gap(tol: float, objective: float, squared_norm: float) -> float:
    """The largest gap with gap ≤ tol·objective and √(2·gap) ≤ 10√tol·‖θ‖."""
    return tol * min(objective, 50 * squared_norm)


def check_answer(
    problem: Problem,
    answer: Answer,
    tol: float,
    margins: Array | None = None,
    dual: Dual | None = None,
) -> KKTReport:
    """Judge a finite answer, in a pass for its `margins` and one for its `dual`, unless known."""
    theta = answer.theta
    if margins is None:
        margins = problem.margins(theta, answer.theta0)
    alpha, repair = feasible_alpha(problem, answer.alpha) if dual is None else dual[:2]
    v = problem.weighted_sum(alpha) if dual is None else dual.v
    found = _residuals(problem, theta, v, margins, alpha, repair)
    if answer.theta0 and not problem.offset:
        found = replace(found, primal=max(found.primal, abs(answer.theta0)))
    norm = math.sqrt(problem.rows.square(theta))
    objective = problem.objective(theta, margins)
    report = KKTReport(tol, objective, norm, found, found, margins, answer.alpha, problem.costs)
    if report.ok or report.gap > _EXCUSABLE_GAP or (answer.theta0 and not problem.offset):
        return report

    row_size = math.sqrt(problem.rows.typical_square)
    margin_noise = _ESTIMATE_SLACK * ROUNDING * (row_size * norm + abs(answer.theta0))
    v_noise = _ESTIMATE_SLACK * ROUNDING * row_size * float(alpha.sum())
    mass = float((alpha if problem.hard else problem.costs).sum())
    if not found.gap <= tol * objective + margin_noise * mass + v_noise * v_noise:
        return report
    of_scores, of_v = problem.rows.magnitudes(theta, alpha)
    # Take the margins and v as near to satisfying the conditions as their rounding allows.
    reach = ROUNDING * (of_scores + abs(answer.theta0))
    excess = margins - 1
    nearest_margins = 1 + (excess - excess.clip(-reach, reach))
    of_v *= ROUNDING
    nearest_v = theta + ((v - theta) - (v - theta).clip(-of_v, of_v))
    left = _residuals(problem, theta, nearest_v, nearest_margins, alpha, repair)
    return replace(report, beyond_rounding=left)


def centred_answer(
    problem: Problem, theta: Array, theta0: float, alpha: Array, scores: Array | None = None
) -> Answer:
    """An answer given in the user's coordinates, moved to the problem's centre.

    Far from the origin θ₀ is large and its last digit coarse. It is read as the best offset within
    that rounding, so that the rounding excuses θ₀ and nothing else.
    """
    if problem.centre is None:
        return Answer(theta, theta0, alpha)
    centred = theta0 + problem.shift_of_scores(theta)
    doubt = offset_doubt(problem, theta, theta0)
    scores = problem.rows.scores(theta) if scores is None else scores
    best = np.clip(centred, *offset_interval(problem, scores))
    return Answer(theta, float(np.clip(best, centred - doubt, centred + doubt)), alpha)


def offset_doubt(problem: Problem, theta: Array, theta0: float) -> float:
    """What rounding can do to the user's θ₀ on its way to the problem's centre."""
    if problem.centre is None:
        return 0.0
    return ROUNDING * (abs(theta0) + float(np.abs(theta) @ np.abs(problem.centre)))


def feasible_alpha(problem: Problem, given: Array) -> tuple[Array, float]:
    """α clipped to its bounds with the heavier class scaled down, and the relative change."""
    alpha = np.minimum(np.maximum(given, 0.0), problem.costs)
    moved = given != alpha
    repair = 0.0
    if moved.any():
        repair = _ratio(float(np.abs(given - alpha).max()), float(np.abs(given).max()))
    if problem.offset:
        total, imbalance = float(alpha.sum()), float((alpha * problem.y).sum())
        repair = max(repair, _ratio(abs(imbalance), total))
        if abs(imbalance) > ROUNDING * total:
            heavier = problem.y == math.copysign(1.0, imbalance)
            alpha *= 1 - heavier * min(1.0, 2 * abs(imbalance) / (total + abs(imbalance)))
    return alpha, repair


def _residuals(
    problem: Problem, theta: Array, v: Array, margins: Array, alpha: Array, repair: float
) -> Residuals:
    violation = 0.0
    if problem.hard:
        lowest = float(margins.min(where=problem.costs > 0, initial=1.0))
        violation = 1 - lowest
        if lowest <= 0:  # no rescaling makes this a separator, so nothing bounds the optimum
            return Residuals(violation, repair, math.inf, math.inf, 0.0)
        theta, margins = theta / lowest, margins / lowest
    excess = margins - 1
    over = np.maximum(excess, 0.0)
    under = np.subtract(over, excess, out=excess)
    bound_slackness = 0.0 if problem.hard else float((problem.costs - alpha) @ under)
    stationarity = problem.rows.square(theta - v) / 2
    return Residuals(violation, repair, stationarity, float(alpha @ over), bound_slackness)


def _ratio(part: float, whole: float) -> float:
    if part == 0:
        return 0.0
    return part / whole if 0 < whole < math.inf and part == part else math.inf
