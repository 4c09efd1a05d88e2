"""Newton's method on a loss whose corner is rounded off, for tall data.

Over a zone of some width around the margin the loss is quadratic, so that for the hinge

    αₜ = cₜ·clip(½ + (1 − mₜ) / width, 0, 1).

Only the rows in the zone enter the Hessian, and as it narrows they become the rows on the margin.
A loss that is smooth already has a zone of its own, and is never made narrower than that.
"""

from dataclasses import dataclass, replace

import numpy as np

from formulations.base import Answer, Array, Indices
from formulations.losses import Loss
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Goal
from qpsvm.data.rows import Rows
from qpsvm.solvers.native.newton_step import Quadratic

_MOST_STEPS = 14
_WORTH_UPDATING = 1 << 21  # cells
_SETTLED = 3e-3  # mean squared movement of the zone's rows in a step, in widths


@dataclass(frozen=True, eq=False)
class Smoothed:
    """The optimum at one width, roughly."""

    answer: Answer
    margins: Array
    width: float
    zone: Indices
    quadratic: Quadratic  # of the last step
    settled: bool  # False if Newton's method stalled


def smooth(
    problem: FamilyProblem,
    goal: Goal,
    theta: Array,
    theta0: float,
    margins: Array,
    width: float,
    centre: Array | None = None,
) -> Smoothed:
    """Minimize the smoothed objective from (θ, θ₀), whose `margins` are given.

    `centre` is the α/c that each row has on the margin itself, in place of the middle of its range.
    """
    goal.running("Newton")
    rows, y, costs = problem.rows, problem.y, problem.costs
    loss, usual = _rounded(problem.form.loss, width)
    middle = usual if centre is None else centre
    signed_costs, q = costs * y, loss.q
    is_final = q == problem.form.loss.q and problem.form.penalty.is_plain
    level = (1 + q * middle - margins) / q  # α/c before clipping
    # A start may break the constraints on θ, and the whole of a step keeps them.
    settled, must_move = False, bool(problem.penalty.rules)
    earlier, v, quadratic = None, theta, Quadratic(problem, np.empty(0, np.intp), costs[:0], 0.0)
    for _ in range(_MOST_STEPS):
        share = level.clip(loss.lo, loss.hi)
        zone = np.flatnonzero(share == level)
        stiffness = costs[zone] / q
        held = float(stiffness.sum()) or float(costs.mean()) / q
        quadratic = quadratic.then(zone, stiffness, held)
        signed = share * signed_costs
        v, imbalance, earlier = _combined(rows, signed, earlier, v), float(signed.sum()), signed
        step = quadratic.step(theta, v, imbalance)
        decrease = float(step.theta @ v) + step.theta0 * imbalance - step.slope
        must_move = must_move and not all(c.ok for c in problem.penalty.violations(theta, 1e-6))
        must_move = must_move or step.slope == -np.inf
        if settled := not decrease > 0 and not must_move:
            break
        drop = problem.margins(step.theta / q, step.theta0 / q)
        length = (
            1.0
            if must_move
            else _line_search(level, share, drop, costs, loss, decrease, step.curvature)
        )
        if not step.curvature and not must_move:
            length = _shortened(length, level, drop, costs, loss, step.slope)
        theta, theta0 = theta + length * step.theta, theta0 + length * step.theta0
        drop *= length
        level -= drop
        enough = _SETTLED * q**2 * held if centre is None else q * costs @ (share - centre) ** 2
        if is_final:  # a whole step that leaves every row on its piece ends at the optimum
            moved = level.clip(loss.lo, loss.hi)
            is_exact = length == 1 and np.count_nonzero(moved == level) == len(zone)
            enough = np.inf if is_exact and (moved[zone] == level[zone]).all() else enough * 1e-9
        settled, must_move = not must_move and bool(decrease <= enough), False
        if settled or goal.expired:
            break
    share = level.clip(loss.lo, loss.hi)
    zone = np.flatnonzero(share == level)
    share *= costs
    level *= -q
    level += 1 + q * middle
    return Smoothed(Answer(theta, theta0, share), level, width, zone, quadratic, settled)


def narrowed(problem: FamilyProblem, wide: Smoothed, ratio: float) -> tuple[Answer, Array]:
    """The answer and margins predicted for `ratio` times the width, if the zone kept its rows."""
    if problem.smooth:
        return wide.answer, wide.margins
    band = problem.take(wide.zone) if 4 * len(wide.zone) < problem.n else problem
    answer, quadratic = wide.answer, wide.quadratic
    alpha = answer.alpha if band is problem else answer.alpha[wide.zone]
    pull = (alpha - band.costs * _rounded(problem.form.loss, 1.0)[1]) * band.y * (1 - ratio)
    pull *= band.is_free(alpha)
    more, more0 = band.rows.combine(pull), float(pull.sum())
    if problem.form.penalty.is_plain:
        step, step0 = quadratic.solve(None, more, more0)
    else:
        v, imbalance = problem.weighted_sum(answer.alpha), float(answer.alpha @ problem.y)
        stiffer, (loss, middle) = (
            quadratic.times(1 / ratio),
            _rounded(problem.form.loss, ratio * wide.width),
        )
        step, step0, slope, _ = stiffer.step(
            answer.theta, v + more / ratio, imbalance + more0 / ratio
        )
        level, drop = middle + (1 - wide.margins) / loss.q, problem.margins(step, step0) / loss.q
        length = _shortened(1.0, level, drop, problem.costs, loss, slope)
        step, step0 = length * step, length * step0
    theta, theta0 = answer.theta + step, answer.theta0 + step0
    return Answer(theta, theta0, answer.alpha), problem.margins(theta, theta0)


def _combined(rows: Rows, signed: Array, earlier: Array | None, v: Array) -> Array:
    """Σuₜxₜ. On large data it is updated from the `earlier` u and its v, if few have changed."""
    if earlier is not None and rows.cells > _WORTH_UPDATING:
        changed = np.flatnonzero(signed != earlier)
        if 8 * len(changed) < rows.n:
            return v + rows.take(changed).combine(signed[changed] - earlier[changed])
    return rows.combine(signed)


def _rounded(loss: Loss, width: float) -> tuple[Loss, float]:
    """The loss with a zone of this width, and α/c on the margin itself."""
    if loss.q:
        return replace(loss, q=max(loss.q, width)), 0.0
    return replace(loss, q=width / (loss.hi - loss.lo)), (loss.lo + loss.hi) / 2


def _shortened(
    length: float, level: Array, drop: Array, costs: Array, loss: Loss, slope: float
) -> float:
    """The length, cut until the objective falls. With no square in the penalty, a step can be so
    long that a slope near zero at its end says nothing."""
    reach, before = float(np.abs(drop).max()), None
    while length * reach > 1:
        before = loss(loss.q * level) if before is None else before
        if costs @ (loss(loss.q * (level - length * drop)) - before) + length * slope < 0:
            break
        length /= 4
    return length


def _line_search(
    level: Array,
    share: Array,
    drop: Array,
    costs: Array,
    loss: Loss,
    decrease: float,
    curvature: float,
) -> float:
    """A length up to 1 at which the slope, which rises from −`decrease`, is near zero."""
    moved = (level - drop).clip(loss.lo, loss.hi)
    moved -= share
    moved *= drop
    low, low_slope = 0.0, -decrease
    high, high_slope = 1.0, curvature - decrease - loss.q * float(costs @ moved)
    if high_slope <= 0.1 * decrease:
        return 1.0
    changing = np.flatnonzero(moved)
    level, share, drop = level[changing], share[changing], drop[changing]
    weights = loss.q * costs[changing] * drop
    for _ in range(30):
        length = low - low_slope * (high - low) / (high_slope - low_slope)
        moved = (level - length * drop).clip(loss.lo, loss.hi) - share
        slope = length * curvature - decrease - float(weights @ moved)
        if abs(slope) <= 0.1 * decrease:
            break
        # Halving the far end's slope keeps the secant from creeping up on the root from one side.
        if slope < 0:
            low, low_slope, high_slope = length, slope, high_slope / 2
        else:
            high, high_slope, low_slope = length, slope, low_slope / 2
    return length
