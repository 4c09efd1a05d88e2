"""The compiled loops of dual coordinate descent.

Rows are visited at three rates: all of them rarely, those not firmly at a bound in every sweep, and
the few that a sweep left furthest from their condition many times over. Slow modes, such as two
nearly equal rows trading their α, involve few rows, and the last kind of visit ends them cheaply.
"""

from typing import Any

import numpy as np

from formulations.base import Array
from qpsvm.data.compiled import add, compiled, dot, prefetch, prefetch_row, span, squared_norm

# The columns of the table that keeps each row's numbers on one cache line.
LABEL, COST, ALPHA, STEP = range(4)
# The entries of the state, which carries over from one call to the next.
OFFSET, IMBALANCE, DUAL_SUM, GAIN, ACTIVE, REACH, GAP, FULL_GAP, SEED, WORK, OVERSHOOT = range(11)
LO, HI, Q = range(11, 14)  # the loss
VISIT_WORK = 24  # a visit's fixed cost, in numbers read
_AHEAD = 4
_OVERSHOOT = 1.4  # over-relaxation, used while the gap falls slowly
_REACH = (
    0.3  # a row at a bound is left out once its margin is this share of the worst violation off
)
_REGROW = 0.01  # all rows are visited again when the gap has shrunk by this
_HOT = 0.2  # of the worst violation
_HOT_EFFORT = 0.5  # of a sweep's visits


@compiled
def prepare(
    values: Any,
    columns: Any,
    starts: Any,
    y: Array,
    costs: Array,
    alpha: Array,
    d: int,
    penalty: float,
    q: float,
) -> tuple[Array, Array, Array]:
    """The table of rows, θ and the state for a start at `alpha`."""
    table, theta, state = np.empty((len(y), 4)), np.zeros(d), np.zeros(14)
    for row in range(len(y)):
        begin, end = span(starts, row, d)
        table[row, LABEL], table[row, COST], table[row, ALPHA] = y[row], costs[row], alpha[row]
        table[row, STEP] = 1 / max(
            squared_norm(values, begin, end) + penalty + q / costs[row], 1e-100
        )
        if alpha[row] != 0:
            add(values, columns, begin, end, alpha[row] * y[row], theta)
            state[IMBALANCE] += alpha[row] * y[row]
            state[DUAL_SUM] += alpha[row]
    state[ACTIVE], state[GAIN], state[OVERSHOOT] = len(y), 1.0, 1.0
    state[REACH] = state[GAP] = state[FULL_GAP] = np.inf
    return table, theta, state


@compiled
def sweep(
    values: Any,
    columns: Any,
    starts: Any,
    table: Array,
    theta: Array,
    state: Array,
    order: Any,
    penalty: float,
    tol: float,
    budget: float,
) -> bool:
    """Sweep until a pass over all rows puts the gap within `tol`, or the work reaches `budget`."""
    n, d = len(order), len(theta)
    violations, hot = np.empty(n), np.empty_like(order)
    while state[WORK] < budget:
        active, imbalance = int(state[ACTIVE]), state[IMBALANCE]
        kept, gap, held_gap = _visit(
            values, columns, starts, table, theta, state, order, active, penalty, violations
        )
        worst = 0.0
        for place in range(kept):
            worst = max(worst, violations[place])

        if not state[Q]:  # θ can be lifted clear of every shortfall
            gap = min(gap, held_gap + worst * state[DUAL_SUM])

        # With no α free, the imbalance stays put while θ₀ creeps: then move it faster.
        state[GAIN] = 2 * state[GAIN] if state[IMBALANCE] == imbalance and worst == 0 else 1.0
        state[OFFSET] += min(max(state[GAIN] * penalty * state[IMBALANCE], -0.5), 0.5)

        squared = squared_norm(theta, np.uint64(0), np.uint64(d))
        state[WORK] += d / 4
        objective = state[DUAL_SUM] / 2 if state[Q] else state[DUAL_SUM] - squared / 2
        scale = max(min(objective, 50 * squared), 1e-300)
        state[OVERSHOOT] = 1.0 if gap / scale < 0.5 * state[GAP] else _OVERSHOOT
        state[GAP] = gap / scale
        if penalty:
            state[GAP] = max(state[GAP], abs(state[IMBALANCE]) / max(state[DUAL_SUM], 1e-300))
        state[ACTIVE], state[REACH] = kept, _REACH * worst
        if active == n:
            state[FULL_GAP] = state[GAP]
            if state[GAP] <= tol:
                return True
        elif gap / scale <= max(tol / 2, _REGROW * min(state[FULL_GAP], 1.0)):
            state[ACTIVE] = n

        count = 0
        for place in range(kept):
            hot[count] = order[place]
            count += violations[place] > _HOT * worst
        for _ in range(min(int(_HOT_EFFORT * kept / (count + 8)), 200) if count else 0):
            _visit(values, columns, starts, table, theta, state, hot, count, penalty, violations)
    return False


@compiled
def _visit(
    values: Any,
    columns: Any,
    starts: Any,
    table: Array,
    theta: Array,
    state: Array,
    order: Any,
    count: int,
    penalty: float,
    violations: Array,
) -> tuple[int, float, float]:
    """Step the first `count` rows of `order`, shuffled, noting each one's violation.

    Those not firmly at a bound go to the front. Returns their number, the rows' terms of the gap,
    and those terms with α in place of c − α.
    """
    d, offset, reach, overshoot = len(theta), state[OFFSET], state[REACH], state[OVERSHOOT]
    imbalance, dual_sum, lo, hi, q = (
        state[IMBALANCE],
        state[DUAL_SUM],
        state[LO],
        state[HI],
        state[Q],
    )
    state[SEED] += 1
    _shuffle(order, count, np.uint64(state[SEED]))
    kept, gap, held_gap, work = 0, 0.0, 0.0, VISIT_WORK * (count + 8)
    for place in range(count):
        if place + 2 * _AHEAD < count:
            if starts is not None:
                prefetch(starts, order[place + 2 * _AHEAD], 1)
            coming = order[place + _AHEAD]
            prefetch(table, 4 * coming, 1)
            begin, end = span(starts, coming, d)
            prefetch_row(values, columns, begin, end)
        row = order[place]
        begin, end = span(starts, row, d)
        label, cost, alpha = table[row, LABEL], table[row, COST], table[row, ALPHA]
        score = dot(values, columns, begin, end, theta) + offset + penalty * imbalance
        shortfall = 1 - label * score - (q * alpha / cost if q else 0.0)
        work += int(end - begin)
        least, most = lo * cost if lo else 0.0, hi * cost
        room = most - alpha if shortfall > 0 else alpha - least
        violations[kept] = 0.0
        if room > 0:
            room = min(room, abs(shortfall) * cost / (2 * q)) if q else room
            gap += abs(shortfall) * room if shortfall else 0.0
            held_gap += abs(shortfall) * (alpha - least)
            violations[kept] = abs(shortfall)
            moved = min(max(alpha + shortfall * overshoot * table[row, STEP], least), most)
            add(values, columns, begin, end, (moved - alpha) * label, theta)
            imbalance += (moved - alpha) * label
            dual_sum += moved - alpha
            table[row, ALPHA] = moved
            work += int(end - begin)
        elif abs(shortfall) > reach:
            continue
        order[place], order[kept] = order[kept], row
        kept += 1
    state[IMBALANCE], state[DUAL_SUM] = imbalance, dual_sum
    state[WORK] += work
    return kept, gap, held_gap


@compiled
def _shuffle(order: Any, count: int, seed: int) -> None:
    """Fisher and Yates's shuffle on a linear congruential stream, so that runs repeat."""
    stream = seed * np.uint64(0x9E3779B97F4A7C15)
    for last in range(count - 1, 0, -1):
        stream = stream * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((stream >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32)
        order[last], order[other] = order[other], order[last]
