"""The compiled loops of the active-set method.

A basis of independent rows is held on the margin. One violating row at a time moves its α, the
basis adjusting, until it reaches the margin and joins, or reaches its bound. A basis row whose α
reaches a bound on the way leaves. Everything is in u = yα.

The basis's Gram matrix, plus a constant when there is an offset and the ridge of a smooth loss, is
RᵀR with R in `factor`.
"""

from typing import Any

import numpy as np

from formulations.base import Array
from qpsvm.data.compiled import add, compiled, dot, inlined, span, squared_norm
from qpsvm.solvers.native.triangular import back, forward, inner, remove

SOLVED, UNFINISHED, STUCK = range(3)
# The columns of the table of rows.
LABEL, U, LOW, HIGH, RIDGE = range(5)
# The lines of the table of the basis: R⁻ᵀ1, two work vectors, and each u as θ last heard of it.
ONES, COLUMN, DIRECTION, APPLIED = range(4)
# The entries of the state, which carries over from one call to the next.
OFFSET, SIZE, ACTIVE, WORK = range(4)

_DEPENDENT = 2e-14  # a pivot this small, relative to its diagonal entry, is rounding
_NOISE = 1e-13  # of a margin, relative to the largest
_GREED = 0.2  # a round takes the rows that violate at least this share of the worst
_REGROW = 1e-3  # all rows are priced again when the worst has shrunk by this


@compiled
def prepare(
    values: Any,
    columns: Any,
    starts: Any,
    y: Array,
    costs: Array,
    loss: tuple[float, float, float],
    alpha: Array,
    d: int,
    offset: bool,
) -> tuple[Array, Array, Array, Any]:
    """The table of rows, θ, the state and the order of pricing, for a start at `alpha`."""
    n, (lo, hi, q) = len(y), loss
    table, theta, state = np.empty((n, 5)), np.zeros(d), np.zeros(4)
    excess = 0.0
    for row in range(n):
        table[row, LABEL], table[row, U] = y[row], y[row] * alpha[row]
        least, most = y[row] * lo * costs[row] if lo else 0.0, y[row] * hi * costs[row]
        table[row, LOW], table[row, HIGH] = min(least, most), max(least, most)
        table[row, RIDGE] = q / costs[row]
        excess += table[row, U]
    for stage in range(2 if offset else 0):  # make Σu = 0, sparing the α at a bound if possible
        for row in range(n):
            is_free = table[row, LOW] < table[row, U] < table[row, HIGH]
            if table[row, U] * excess > 0 and (stage or is_free):
                cut = np.sign(excess) * min(abs(table[row, U]), abs(excess))
                table[row, U] -= cut
                excess -= cut
    order, free = np.empty(n, np.int64), 0
    for row in range(n):
        if table[row, U] != 0:
            begin, end = span(starts, row, d)
            add(values, columns, begin, end, table[row, U], theta)
        order[row] = row
        if table[row, LOW] < table[row, U] < table[row, HIGH]:
            order[row], order[free] = order[free], row
            free += 1
    state[ACTIVE] = free  # a warm start's free rows go first: they are most of the basis
    return table, theta, state, order


@compiled
def pivot(
    values: Any,
    columns: Any,
    starts: Any,
    table: Array,
    theta: Array,
    state: Array,
    order: Any,
    basis: Any,
    factor: Array,
    lines: Array,
    constant: float,
    budget: float,
) -> int:
    """Pivot until no row violates, or the work reaches `budget`. `constant` is 0 if no offset."""
    n, d = len(order), len(theta)
    held, violations, scratch = np.zeros(n, np.bool_), np.empty(n), np.zeros(d)
    for place in range(int(state[SIZE])):
        held[basis[place]] = True
    reach, enough = np.inf, 0.0
    while state[WORK] < budget:
        active, kept, worst, largest = int(state[ACTIVE]), 0, 0.0, 1.0
        for place in range(active):
            row = order[place]
            begin, end = span(starts, row, d)
            score = dot(values, columns, begin, end, theta) + state[OFFSET]
            want = _target(table, row) - score
            movable = table[row, U] != table[row, HIGH if want > 0 else LOW]
            violations[kept] = abs(want) if movable and not held[row] else 0.0
            worst, largest = max(worst, violations[kept]), max(largest, abs(score))
            if movable or abs(want) <= reach:
                order[place], order[kept] = order[kept], row
                kept += 1
        state[WORK] += active * (len(values) / n + 12) + 100
        noise = _NOISE * (largest + abs(state[OFFSET]))
        if active == n and worst <= noise:
            _refine(values, columns, starts, table, theta, state, basis, factor, lines, constant)
            return SOLVED
        if active == n:
            enough = _REGROW * worst
        elif worst <= max(noise, enough):
            state[ACTIVE], reach = n, reach if enough else 0.1
            continue
        state[ACTIVE], reach = kept, worst

        threshold, stride = max(noise, _GREED * worst), _stride(kept)
        place = 0
        for _ in range(kept):
            place += stride - kept if place + stride >= kept else stride
            row = order[place]
            if violations[place] <= threshold or held[row]:
                continue
            begin, end = span(starts, row, d)
            want = _target(table, row) - state[OFFSET] - dot(values, columns, begin, end, theta)
            state[WORK] += end - begin + 24
            if abs(want) <= threshold or table[row, U] == table[row, HIGH if want > 0 else LOW]:
                continue
            if not _move(
                values, columns, starts, table, theta, state, basis, factor, lines, constant,
                held, scratch, row, want,
            ):  # fmt: skip
                return STUCK
            if state[WORK] >= budget:
                break
    return UNFINISHED


@inlined
def _move(
    values: Any,
    columns: Any,
    starts: Any,
    table: Array,
    theta: Array,
    state: Array,
    basis: Any,
    factor: Array,
    lines: Array,
    constant: float,
    held: Any,
    scratch: Array,
    row: int,
    want: float,
) -> bool:
    """Move `row`, whose score is `want` short of its label. False if unbounded or out of room."""
    d, size, offset = len(theta), int(state[SIZE]), constant > 0
    ones, column, direction = lines[ONES], lines[COLUMN], lines[DIRECTION]
    begin, end = span(starts, row, d)
    add(values, columns, begin, end, 1.0, scratch)
    for place in range(size):
        first, last = span(starts, basis[place], d)
        column[place] = -constant - dot(values, columns, first, last, scratch)
    add(values, columns, begin, end, -1.0, scratch)
    forward(factor, size, column)
    diagonal = squared_norm(values, begin, end) + constant + table[row, RIDGE]
    sign, bound = (1.0, table[row, HIGH]) if want > 0 else (-1.0, table[row, LOW])
    before, want, bounded = table[row, U], abs(want), True
    while True:
        state[WORK] += size * (size + 24) / 2 + 150
        rest = diagonal - inner(column, column, size)
        if offset and size == 0:  # alone, the row can only move θ₀
            state[OFFSET] += sign * want
            joins = True
            break
        change0 = _respond(factor, size, lines, -1.0, offset)
        curvature = 0.0
        if rest > _DEPENDENT * diagonal and (size < d + offset or table[row, RIDGE] > 0):
            curvature = rest + change0**2 * inner(ones, ones, size)
        length, leaving = abs(bound - table[row, U]), -1
        joins = curvature > 0 and want < length * curvature
        if joins:
            length = want / curvature
        for place in range(size):
            rate, other = sign * direction[place], basis[place]
            room = table[other, HIGH if rate > 0 else LOW] - table[other, U]
            if abs(rate) > 1e-11 and abs(room) < length * abs(rate):
                length, leaving, joins = abs(room / rate), place, False
        if length == np.inf:
            bounded = False
            break
        _shift(table, basis, size, direction, sign * length)
        state[OFFSET] += sign * length * change0
        moved = min(max(table[row, U] + sign * length, table[row, LOW]), table[row, HIGH])
        table[row, U] = moved if joins or leaving >= 0 else bound
        want = max(want - length * curvature, 0.0)
        if leaving < 0:
            break
        other = basis[leaving]
        table[other, U] = table[other, HIGH if sign * direction[leaving] > 0 else LOW]
        first, last = span(starts, other, d)
        add(values, columns, first, last, table[other, U] - lines[APPLIED, leaving], theta)
        held[other] = False
        size -= 1
        for place in range(leaving, size):
            basis[place], lines[APPLIED, place] = basis[place + 1], lines[APPLIED, place + 1]
        remove(factor, size, leaving, column, ones)

    add(values, columns, begin, end, table[row, U] - before, theta)
    _update_theta(values, columns, starts, table, theta, basis, size, lines)
    state[WORK] += 2 * size * (end - begin + 12)
    state[SIZE] = size
    if joins and size < len(basis):
        for place in range(size):
            factor[place, size] = -column[place]
        factor[size, size] = np.sqrt(rest)
        ones[size] = (1 + inner(ones, column, size)) / factor[size, size]
        basis[size], lines[APPLIED, size], held[row] = row, table[row, U], True
        state[SIZE] = size + 1
    return bounded and not (joins and size == len(basis))


@inlined
def _refine(
    values: Any,
    columns: Any,
    starts: Any,
    table: Array,
    theta: Array,
    state: Array,
    basis: Any,
    factor: Array,
    lines: Array,
    constant: float,
) -> None:
    """Take out the drift that the updates left in the basis's margins."""
    size = int(state[SIZE])
    for place in range(size):
        begin, end = span(starts, basis[place], len(theta))
        score = state[OFFSET] + dot(values, columns, begin, end, theta)
        lines[COLUMN, place] = _target(table, basis[place]) - score
    forward(factor, size, lines[COLUMN])
    state[OFFSET] += _respond(factor, size, lines, 0.0, constant > 0)
    _shift(table, basis, size, lines[DIRECTION], 1.0)
    for place in range(size):  # not from the change in u, which rounding to u's size would lose
        begin, end = span(starts, basis[place], len(theta))
        add(values, columns, begin, end, lines[DIRECTION, place], theta)


@compiled
def _target(table: Array, row: int) -> float:
    """The score that a free row has at an optimum."""
    return table[row, LABEL] - table[row, RIDGE] * table[row, U]


@compiled
def _respond(factor: Array, size: int, lines: Array, total: float, offset: bool) -> float:
    """Solve RᵀR·direction + Δθ₀ = Rᵀ·column with Σdirection = `total`; returns Δθ₀."""
    ones, column, direction = lines[ONES], lines[COLUMN], lines[DIRECTION]
    change0 = 0.0
    if offset and size:
        change0 = (inner(ones, column, size) - total) / inner(ones, ones, size)
    for place in range(size):
        direction[place] = column[place] - change0 * ones[place]
    back(factor, size, direction)
    return change0


@compiled
def _shift(table: Array, basis: Any, size: int, direction: Array, length: float) -> None:
    for place in range(size):
        row = basis[place]
        moved = table[row, U] + length * direction[place]
        table[row, U] = min(max(moved, table[row, LOW]), table[row, HIGH])


@inlined
def _update_theta(
    values: Any,
    columns: Any,
    starts: Any,
    table: Array,
    theta: Array,
    basis: Any,
    size: int,
    lines: Array,
) -> None:
    for place in range(size):
        begin, end = span(starts, basis[place], len(theta))
        add(values, columns, begin, end, table[basis[place], U] - lines[APPLIED, place], theta)
        lines[APPLIED, place] = table[basis[place], U]


@compiled
def _stride(count: int) -> int:
    """A step that visits all of `count` places in a scattered order: files are often sorted."""
    stride = int(0.618 * count) + 1
    while np.gcd(stride, count) > 1:
        stride -= 1
    return stride
