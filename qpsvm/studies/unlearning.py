"""Follow the optimum as one row's α is taken away, after Cauwenberghs and Poggio.

The optimum moves linearly until a row reaches the margin or a free α reaches a bound. Each such
pivot updates a Cholesky factor of the free rows' matrix. Nothing here is trusted: the point that
it ends at only feeds the bound in `loo_bounds`.
"""

import numpy as np

from formulations.base import Array, Indices
from qpsvm.data.compiled import compiled

# Keeps the factor regular when free rows are dependent; relative to the diagonal.
_RIDGE = 1e-12
# Of the rows that are already on the margin, this much give lets the fastest enter first.
_GIVE = 1e-10
_LOWER, _FREE, _UPPER = -1.0, 0.0, 1.0  # also the direction in which a margin nears 1


@compiled
def unlearn(
    products: Array,
    signs: Array,
    alpha: Array,
    costs: Array,
    margins: Array,
    offset: bool,
    columns: Array,
    places: Indices,
    starts: Array,
    worth: float,
    changes: Array,
    ends: Array,
) -> None:
    """Lower each left-out row's α until α + worth·margin = 0, moving the α of the working rows.

    `products` holds yᵢyⱼxᵢ·xⱼ for the working rows, and `columns[k]` the same between them and the
    k-th left-out row, whose position among them is `places[k]`, or −1. `starts[k]` is that row's
    sign, α, margin and squared norm. `changes[k]` receives the working rows' Δα, and `ends[k]` the
    row's own Δα and Δθ₀.
    """
    size = len(signs)
    factor, free = np.zeros((size, size)), np.empty(size, np.intp)
    first_sides, count = np.empty(size), 0
    for i in range(size):
        first_sides[i] = _LOWER if alpha[i] <= 0 else _UPPER if alpha[i] >= costs[i] else _FREE
        if first_sides[i] == _FREE:
            _enter(factor, free, count, products, i)
            count += 1
    first_factor, first_free = factor[:count, :count].copy(), free[:count].copy()
    direction, response, rates = np.empty(size), np.empty(size), np.empty(size)

    for k in range(len(places)):
        sign, margin, square = starts[k, 0], starts[k, 2], starts[k, 3]
        column, change = columns[k], changes[k]
        sides, excess, count = first_sides.copy(), margins - 1, len(first_free)
        for a in range(count):
            free[a] = first_free[a]
            for b in range(a, count):
                factor[a, b] = first_factor[a, b]
        if places[k] >= 0:
            sides[places[k]] = _FREE  # so that it never enters
            for a in range(count):
                if free[a] == places[k]:
                    _leave(factor, free, count, a)
                    count -= 1
                    break

        for _ in range(2 * size + 16):
            remaining = starts[k, 1] + ends[k, 0] + worth * margin
            if remaining <= 0:
                break
            # With no free row nothing can balance a change in α, so θ₀ moves alone.
            fall, drift = (0.0, -sign) if offset and count == 0 else (1.0, 0.0)
            for a in range(count):
                direction[a], response[a] = column[free[a]], signs[free[a]]
            _solve(factor, count, direction)
            if offset and count:
                _solve(factor, count, response)
                imbalance, give = -sign, 0.0
                for a in range(count):
                    imbalance += signs[free[a]] * direction[a]
                    give += signs[free[a]] * response[a]
                drift = imbalance / give
                for a in range(count):
                    direction[a] -= drift * response[a]
            own_rate = drift * sign - fall * square
            for i in range(size):
                rates[i] = drift * signs[i] - fall * column[i]
            for a in range(count):
                row, speed = products[free[a]], direction[a]
                own_rate += speed * column[free[a]]
                for i in range(size):
                    rates[i] += speed * row[i]

            step, entering, leaving = remaining / (fall - worth * min(own_rate, 0.0)), -1, -1
            for i in range(size):
                room = max(0.0, -sides[i] * excess[i]) + _GIVE
                if room < step * sides[i] * rates[i]:
                    step, entering = room / abs(rates[i]), i
            if entering >= 0:
                step = max(0.0, -excess[entering] / rates[entering])
            for a in range(count):
                held = alpha[free[a]] + change[free[a]]
                room = max(0.0, held if direction[a] < 0 else costs[free[a]] - held)
                if room < step * abs(direction[a]):
                    step, entering, leaving = room / abs(direction[a]), -1, a

            for i in range(size):
                excess[i] += step * rates[i]
            for a in range(count):
                change[free[a]] += step * direction[a]
            margin += step * own_rate
            ends[k, 0] -= step * fall
            ends[k, 1] += step * drift
            if leaving >= 0:
                sides[free[leaving]] = _LOWER if direction[leaving] < 0 else _UPPER
                _leave(factor, free, count, leaving)
                count -= 1
            elif entering >= 0:
                sides[entering] = _FREE
                _enter(factor, free, count, products, entering)
                count += 1
            else:
                break


@compiled
def _solve_transposed(factor: Array, count: int, values: Array) -> None:
    for a in range(count):
        values[a] /= factor[a, a]
        solved, row, rest = values[a], factor[a, a + 1 : count], values[a + 1 : count]
        for b in range(len(row)):
            rest[b] -= solved * row[b]


@compiled
def _solve(factor: Array, count: int, values: Array) -> None:
    """Solve RᵀR·x = values in place, where R is the upper triangle of `factor`."""
    _solve_transposed(factor, count, values)
    for a in range(count - 1, -1, -1):
        total, row, rest = values[a], factor[a, a + 1 : count], values[a + 1 : count]
        for b in range(len(row)):
            total -= row[b] * rest[b]
        values[a] = total / factor[a, a]


@compiled
def _enter(factor: Array, free: Indices, count: int, products: Array, row: int) -> None:
    border = np.empty(count)
    for a in range(count):
        border[a] = products[row, free[a]]
    _solve_transposed(factor, count, border)
    left = products[row, row]
    for a in range(count):
        factor[a, count] = border[a]
        left -= border[a] ** 2
    factor[count, count] = np.sqrt(max(left, 0.0) + _RIDGE * (products[row, row] or 1.0))
    free[count] = row


@compiled
def _leave(factor: Array, free: Indices, count: int, place: int) -> None:
    """Drop a column of the factor, and rotate what is left back into a triangle."""
    for a in range(count):
        for b in range(max(place, a - 1), count - 1):
            factor[a, b] = factor[a, b + 1]
    for a in range(place, count - 1):
        free[a] = free[a + 1]
        upper, lower = factor[a, a : count - 1], factor[a + 1, a : count - 1]
        length = np.hypot(upper[0], lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        for b in range(len(upper)):
            upper[b], lower[b] = cos * upper[b] + sin * lower[b], cos * lower[b] - sin * upper[b]
