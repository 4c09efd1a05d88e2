"""The KKT conditions of the family, measured in float64. `proof` then allows for the rounding.

For any (θ, θ₀) and any feasible α, with uₜ = 1 − mₜ and α*ₜ the multiplier that uₜ calls for,

    primal − dual = [R(θ) + R*(v) − θ·v] + Σ (α*ₜ − αₜ)(uₜ − q·α*ₜ/cₜ) + Σ q·(α*ₜ − αₜ)²/(2cₜ).

For the soft margin that is ½‖θ − v‖² + Σ αₜ·max(0, mₜ − 1) + Σ (cₜ − αₜ)·max(0, 1 − mₜ). No term is
negative, so the gap is summed without cancellation and names the rows at fault. An infeasible
answer is repaired first, and the repair is its residual.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Answer, Array, Indices
from formulations.losses import Loss
from qpsvm.core.problem import EPSILON, FINEST_GAP, ROUNDING
from qpsvm.core.report import Condition, Report, worst_rows

if TYPE_CHECKING:
    from qpsvm.certify.family import FamilyProblem

# The exact rounding allowance costs a pass; it is skipped when this many estimates fall short.
_ESTIMATE_SLACK = 1e3
_NEAR_GAP = 1e-5  # past this a solver goes on, whatever rounding might explain


def allowed_gap(tol: float, objective: float, squared_norm: float) -> float:
    """The largest gap with gap ≤ tol·objective and √(2·gap) ≤ 10√tol·‖θ‖."""
    return tol * min(objective, 50 * squared_norm)


def check_answer(
    posed: FamilyProblem,
    answer: Answer,
    tol: float,
    margins: Array | None = None,
    near: float = _NEAR_GAP,
) -> Report:
    """Screen a finite answer, in one pass for its v and one for its `margins`, unless known.

    It also passes if its gap is `near` and rounding could explain it: a solver can do no better.
    """
    problem, theta, rows = posed.at_level(answer.level), answer.theta, posed.rows
    least_sum = posed.least_sum / (answer.level or 1.0)
    alpha, repair = feasible_alpha(problem, answer.alpha, least_sum)
    if margins is None:
        margins, v = rows.scores_and_combination(theta, alpha * problem.y)
        margins += answer.theta0
        margins *= problem.y
    else:
        v = problem.weighted_sum(alpha)
    # At level 0 the margin is where a margin of 1 is otherwise, and no objective is left to go by.
    relative = margins if answer.level else margins + 1
    objective = problem.objective(theta, relative)
    scale = objective if answer.level else rows.typical_square * least_sum**2
    curved = problem.penalty.curved_part(rows, theta)
    check = _Check(problem, tol, scale, curved, alpha, repair, least_sum * bool(answer.level))
    stray_offset = 0.0 if problem.offset else abs(answer.theta0)

    found = left = check.residuals(theta, v, relative, stray_offset)
    if not check.passes(found) and not stray_offset and _ratio(found.gap, scale) <= near:
        left = _beyond_rounding(check, answer, v, relative, found)
    ok = check.passes(left)
    source_rows = None if posed.data is None else posed.data.source_rows
    numbering = source_rows if source_rows is not None and len(source_rows) == posed.n else None
    return Report(
        ok,
        tol,
        _ratio(found.gap, scale),
        Conditions(
            *(problem.form.loss, problem.costs, answer.alpha, 1 - relative, numbering),
            *(tol, scale, check.pinned(found), found, left),
        ),
        problem.penalty.rests_on,
        scale,
        answer.level**2 * (objective - least_sum) if answer.level else objective,
        found.gap,
        found.terms,
        left.primal,
        found.dual,
        margins=margins,
        by_rounding=ok and not check.passes(found),
        repaired=alpha,
        form=posed.form,
    )


def feasible_alpha(
    problem: FamilyProblem, given: Array, least_sum: float = 0.0
) -> tuple[Array, float]:
    """α clipped to its bounds with the heavier side scaled down, and the relative change."""
    alpha = np.minimum(np.maximum(given, problem.low), problem.high)
    repair = 0.0
    if (given != alpha).any():
        repair = _ratio(float(np.abs(given - alpha).max()), float(np.abs(given).max()))
    if problem.offset:
        signed = alpha * problem.y
        total = float((np.abs(alpha) if problem.form.loss.lo else alpha).sum())
        imbalance = float(signed.sum())
        repair = max(repair, _ratio(abs(imbalance), total))
        if abs(imbalance) > ROUNDING * total:
            heavier = signed * imbalance > 0
            alpha *= 1 - heavier * min(1.0, 2 * abs(imbalance) / (total + abs(imbalance)))
    if least_sum and (lacking := least_sum - float(alpha.sum())) > ROUNDING * least_sum:
        repair = max(repair, lacking / least_sum)
        groups = (problem.y > 0, problem.y < 0) if problem.offset else (problem.y != 0,)
        for group in groups:
            room = (problem.high - alpha) * group
            alpha += room * min(1.0, lacking / len(groups) / (float(room.sum()) or 1.0))
    return alpha, repair


def row_terms(
    loss: Loss, costs: Array, alpha: Array, shortfalls: Array
) -> dict[str, tuple[Array, Array]]:
    """Complementary slackness: for each condition, two factors whose products are its terms."""
    if not loss.q:
        over = np.maximum(-shortfalls, 0.0)
        terms = {"margin_slackness": (alpha - loss.lo * costs if loss.lo else alpha, over)}
        return terms | {"bound_slackness": (costs - alpha, over + shortfalls)}
    # Between q·lo and q·hi the shortfall itself sets α, and beyond them α belongs at a bound.
    within = np.clip(shortfalls, loss.q * loss.lo, loss.q * loss.hi)
    beyond, apart = shortfalls - within, costs * within / loss.q - alpha
    terms = {}
    if loss.lo > -math.inf:
        terms["margin_slackness"] = (-apart, np.maximum(-beyond, 0.0))
    if loss.hi < math.inf:
        terms["bound_slackness"] = (apart, np.maximum(beyond, 0.0))
    return terms | {"slack_stationarity": (apart, loss.ridge(costs) * apart / 2)}


@dataclass(frozen=True)
class Residuals:
    """The two relative infeasibilities, and the terms of the gap in the common units."""

    primal: float
    dual: float
    terms: dict[str, float]
    rules: Sequence[Condition] = ()

    @property
    def gap(self) -> float:
        return sum(self.terms.values())


@dataclass(frozen=True, eq=False)
class _Check:
    """The check of one feasible α, against whichever margins and v it is shown."""

    problem: FamilyProblem
    tol: float
    scale: float
    curved: float | None
    alpha: Array
    repair: float
    least_sum: float

    @property
    def pinning(self) -> float:
        """The largest gap that pins θ: √(2·gap) ≤ 10√tol·‖θ‖."""
        if self.curved is None:
            return math.inf
        penalty = self.problem.form.penalty
        floor = (
            FINEST_GAP
            if not (self.problem.has_exact_stage or self.curved)
            else ROUNDING**2
            if penalty.l1
            else 0.0
        )
        return max(100 * self.tol * self.curved, floor * self.scale)

    @property
    def allowed(self) -> float:
        return min(self.tol * self.scale, self.pinning)

    def pinned(self, found: Residuals) -> float | None:
        """The bound on θ's relative distance from the optimum."""
        return (
            None
            if self.curved is None
            else 10 * math.sqrt(self.tol * _ratio(found.gap, self.pinning))
        )

    def passes(self, found: Residuals) -> bool:
        feasible = found.primal <= self.tol and found.dual <= self.tol
        return feasible and found.gap <= self.allowed < math.inf

    def residuals(self, theta: Array, v: Array, margins: Array, stray: float = 0.0) -> Residuals:
        problem, alpha, violation = self.problem, self.alpha, stray
        if problem.hard:
            lowest = float(margins.min(where=problem.costs > 0, initial=1.0))
            violation = max(violation, 1 - lowest)
            if lowest <= 0:  # no rescaling makes this a separator, so nothing bounds the optimum
                terms = {"stationarity": math.inf, "margin_slackness": math.inf}
                return Residuals(violation, self.repair, terms | {"bound_slackness": 0.0})
            theta, margins = theta / lowest, margins / lowest
        if (excess := problem.penalty.excess(v)) > 1:
            alpha, v = alpha / excess, v / excess
        terms = {"stationarity": problem.penalty.stationarity(problem.rows, theta, v, self.allowed)}
        for name, factors in row_terms(
            problem.form.loss, problem.costs, alpha, 1 - margins
        ).items():
            idle = problem.hard and name == "bound_slackness"
            terms[name] = 0.0 if idle else float(factors[0] @ factors[1])
        if problem.hidden_loss:
            terms["merged_rows"] = problem.hidden_loss
        if self.least_sum:
            terms["level_slackness"] = max(float(alpha.sum()) - self.least_sum, 0.0)
        rules = problem.penalty.violations(theta, self.tol)
        violation = max([violation, *(each.residual for each in rules)])
        return Residuals(violation, self.repair, terms, rules)


def _beyond_rounding(
    check: _Check, answer: Answer, v: Array, margins: Array, found: Residuals
) -> Residuals:
    """What is left of the residuals, with the margins and v as near to right as rounding allows."""
    problem, theta, alpha = check.problem, answer.theta, check.alpha
    penalty, rows = problem.form.penalty, problem.rows
    if penalty.is_plain:
        row_size = math.sqrt(rows.typical_square)
        score_size = row_size * math.sqrt(rows.square(theta)) + abs(answer.theta0)
        v_noise = _ESTIMATE_SLACK * ROUNDING * row_size * float(np.abs(alpha).sum())
        mass = float((alpha if problem.hard else problem.costs).sum())
        noise = _ESTIMATE_SLACK * ROUNDING * score_size * mass + v_noise * v_noise
        if check.tol * check.scale + noise < found.gap < math.inf:
            return found
    of_scores, of_v = rows.magnitudes(theta, alpha)
    reach, of_v = ROUNDING * (of_scores + abs(answer.theta0)), ROUNDING * of_v
    nearest_margins = margins + problem.pulls(margins, alpha).clip(-reach, reach)
    if penalty.general is None:
        corners = np.where(theta, penalty.l1 * np.sign(theta), v.clip(-penalty.l1, penalty.l1))
        wanted = penalty.l2 * theta + corners
        v = wanted + ((v - wanted) - (v - wanted).clip(-of_v, of_v))
    left = check.residuals(theta, v, nearest_margins)
    if check.least_sum and left.terms["level_slackness"] <= ROUNDING * check.least_sum:
        return replace(left, terms=left.terms | {"level_slackness": 0.0})
    return left


@dataclass(frozen=True, eq=False)
class Conditions:
    """Lists the conditions, with the rows at fault. It does not hold on to X."""

    loss: Loss
    costs: Array
    alpha: Array  # as given, before any repair
    shortfalls: Array
    source_rows: Indices | None
    tol: float
    scale: float
    pinned: float | None
    found: Residuals
    beyond_rounding: Residuals

    def __call__(self) -> tuple[Condition, ...]:
        alpha, noise = self.alpha.clip(*self.loss.bounds(self.costs)), 1e3 * EPSILON
        hard = np.isinf(self.costs)
        factors = row_terms(self.loss, np.where(hard, alpha, self.costs), alpha, self.shortfalls)
        terms = {name: (a * b, noise * self.scale) for name, (a, b) in factors.items()}
        terms["primal_feasibility"] = (self.shortfalls * hard, noise)
        terms["dual_feasibility"] = (np.abs(self.alpha - alpha), noise * alpha.max())
        rows = {name: worst_rows(*term, self.source_rows) for name, term in terms.items()}
        excused = self._measures(self.beyond_rounding)
        conditions = (
            Condition(name, residual, limit, excused[name][0] <= limit, rows.get(name, ()))
            for name, (residual, limit) in self._measures(self.found).items()
        )
        return (*self.found.rules, *conditions)

    def _measures(self, found: Residuals) -> dict[str, tuple[float, float]]:
        tol, relative = self.tol, {**found.terms, "duality_gap": found.gap}
        measures = {
            "primal_feasibility": (found.primal, tol),
            "dual_feasibility": (found.dual, tol),
        }
        measures |= {name: (_ratio(term, self.scale), tol) for name, term in relative.items()}
        if self.pinned is not None:
            left = 1.0 if found is self.found else math.sqrt(_ratio(found.gap, self.found.gap))
            measures["theta_bound"] = (left and left * self.pinned, 10 * math.sqrt(tol))
        return measures


def _ratio(part: float, whole: float) -> float:
    if part == 0:
        return 0.0
    return part / whole if 0 < whole < math.inf and part == part else math.inf
