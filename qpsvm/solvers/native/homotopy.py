"""Follow the hinge's optimum as C grows. It moves along a line until some row changes sides.

A basis of independent rows is held on the margin. Ties are taken one pivot at a time, in steps of
no length: the fastest row first or, should that cycle, the lowest. A row that depends on the basis
keeps its margin, and so never enters.
Everything is in u = yα, and the inverse of the basis's matrix is bordered by θ₀ at index 0.

`follow` is array code, so that it runs as it stands, or compiled where that pays.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from formulations.base import Array, Indices
from qpsvm import jit

GOING, ENDED, FULL, STUCK = range(4)
OUTSIDE, ON, INSIDE = range(3)  # a row's role
# The lines of the table of rows. SHARE is α/c off the basis, and OPEN whether the row may enter.
LABEL, COST, SHARE, OPEN, ROLE = range(5)
# The entries of the state, which carries over from one call to the next.
C, OFFSET, SIZE, STEPS, CHANGES, STALLS = range(6)
# The entries of a record: where a stretch of the path begins, and what holds there.
AT, THETA0, SQUARE, THETA = range(4)


def follow(
    F: Array,
    is_gram: bool,
    offset: bool,
    table: Array,
    state: Array,
    theta: Array,
    basis: Indices,
    u: Array,
    held: Array,
    inverse: Array,
    records: Array,
    changes: Indices,
) -> int:
    """Pivot until `records` is full. F holds the rows, or is their Gram matrix.

    Then θ stands for the rows' scores less θ₀. `held` has the basis's lines of F, from index 1 on.
    A change is a record's number, a row and its new role.
    """
    y, costs, share = table[LABEL], table[COST], table[SHARE]
    is_open, role = table[OPEN], table[ROLE]
    n, size, price, theta0 = len(y), int(state[SIZE]), state[C], state[OFFSET]
    paying = y * costs * share
    drift, imbalance = paying @ F, paying.sum()
    steps = count = 0
    ending = GOING
    for _ in range(4 * len(records)):
        if steps == len(records) or count + n > len(changes):
            break
        if size + 1 == len(basis):
            ending = FULL
            break
        rows, lines = basis[1 : size + 1], held[1 : size + 1]
        matrix, signs = inverse[: size + 1, : size + 1].copy(), y[rows]

        # The rates of change, and the point itself, each refined until the basis is on the margin.
        slope, rates, right = drift.copy(), np.zeros(size + 1), np.zeros(size + 1)
        for _ in range(3):
            right[0] = imbalance + rates[1:].sum()
            right[1:] = (slope[rows] if is_gram else lines @ slope) + rates[0]
            step = matrix @ right
            rates -= step
            slope -= step[1:] @ lines
        right[0] = price * imbalance + u[1 : size + 1].sum()
        right[1:] = (theta[rows] if is_gram else lines @ theta) + theta0 - signs
        step = matrix @ right
        theta0 -= step[0]
        u[1 : size + 1] -= step[1:]
        theta -= step[1:] @ lines
        scores = theta if is_gram else F @ theta
        beyond = y * (scores + theta0) - 1
        speeds = y * ((slope if is_gram else F @ slope) + rates[0])

        # How far C can go before a row reaches the margin, or an α a bound.
        nearing = speeds * (2 * share - 1) * is_open
        noise = 1e-10 * (1 + np.abs(beyond)) / price
        times = np.where(nearing > noise, np.maximum(-beyond / (speeds + 1e-300), 0.0), np.inf)
        alpha, growth, tops = signs * u[1 : size + 1], signs * rates[1:], costs[rows]
        falling, gaining = growth < -1e-11 * tops * (alpha / (price * tops) + 1e-6), growth - tops
        to_zero = np.where(falling, np.maximum(-alpha / (growth - 1e-300), 0.0), np.inf)
        room = np.maximum(price * tops - alpha, 0.0)
        to_top = np.where(gaining > 1e-11 * tops, room / (gaining + 1e-300), np.inf)
        times[rows] = np.minimum(to_zero, to_top)
        tied = times <= times.min() + 1e-13 * price
        nearing[rows] = 1e300
        row = np.argmax(np.where(tied, nearing, -1.0)) if state[STALLS] < 5 * n else np.argmax(tied)
        length = times[row]

        if length > 1e-10 * price:
            state[STALLS], ahead = 0, min(length, price) / 2
            clear = np.abs(beyond + ahead * speeds) > 1e-9 * min(1.0, 1e3 * ahead / price)
            now = np.where(clear, 2 * share, 1.0)
            now[rows] = ON
            if offset and size == 1:  # with no free α, θ₀ has room and no row need be on the margin
                middle = (alpha[0] + ahead * growth[0]) / ((price + ahead) * tops[0])
                if min(middle, 1 - middle) < 1e-10 and np.count_nonzero(now == ON) == 1:
                    now[rows[0]] = 2 * np.rint(middle)
            moved = np.flatnonzero(now != role)
            if len(moved):
                role[:] = now
                changes[count : count + len(moved), 0] = steps
                changes[count : count + len(moved), 1] = moved
                changes[count : count + len(moved), 2] = now[moved].astype(np.int64)
                count += len(moved)
                record = records[steps]
                record[AT], record[THETA0] = price, theta0
                record[SQUARE] = price * (paying @ scores) + u[1 : size + 1] @ scores[rows]
                record[THETA:] = theta[: len(record) - THETA]
                steps += 1
        state[STALLS] += 1
        if length == np.inf or state[STALLS] > 20 * n:
            # A row that was shut out as dependent may yet be on its way to the margin.
            is_still = (speeds * (2 * share - 1) <= 1e3 * noise).all()
            ending = ENDED if length == np.inf and is_still else STUCK
            break
        price, theta0 = price + length, theta0 + length * rates[0]
        theta += length * slope
        u[1 : size + 1] += length * rates[1:]

        found = np.flatnonzero(rows == row)
        if len(found):  # it leaves, at a bound
            place = found[0] + 1
            share[row] = 1.0 * (to_top[place - 1] < to_zero[place - 1])
            is_open[:] = 1.0
            pivot, rest = matrix[place].copy(), size
            if size > offset:
                matrix -= np.outer(pivot, pivot / pivot[place])
            matrix[place], matrix[:, place] = matrix[rest], matrix[:, rest].copy()
            matrix[place, place] = matrix[rest, rest]
            inverse[: size + 1, : size + 1] = matrix
            basis[place], u[place], held[place] = basis[rest], u[rest], held[rest]
            size -= 1
            is_open[basis[1 : size + 1]] = 0.0
            turn = y[row] * costs[row] * share[row]
            paying[row], imbalance = turn, imbalance + turn
            drift += turn * F[row]
            if size >= offset:
                continue
            # No row holds θ₀, so it slides until one that can restore the balance meets the margin.
            way = 1.0 if imbalance > 0 else -1.0
            gaps = way * (y - (theta if is_gram else F @ theta) - theta0)
            gaps = np.where(way * y * (2 * share - 1) > 0, np.maximum(gaps, 0.0), np.inf)
            row = np.argmin(gaps)
            theta0 += way * gaps[row]

        line = F[row]
        diagonal, is_open[row] = line[row] if is_gram else line @ line, 0.0
        if offset and size == 0:
            inverse[0, 0], inverse[0, 1], inverse[1, 0], inverse[1, 1] = -diagonal, 1.0, 1.0, 0.0
        else:
            right[0] = 1.0
            right[1:] = line[rows] if is_gram else lines @ line
            response = matrix @ right
            apart = line - response[1:] @ lines
            again = np.zeros(size + 1)
            again[0] = 1 - response[1:].sum()
            again[1:] = (apart[rows] if is_gram else lines @ apart) - response[0]
            again = matrix @ again
            response += again
            apart -= again[1:] @ lines
            rest_of_it = apart[row] - response[0] if is_gram else apart @ apart
            if not rest_of_it > (1e-12 if is_gram else 1e-20) * diagonal:
                continue  # it depends on the basis, and only rounding moved it
            ratios = response / rest_of_it
            inverse[: size + 1, : size + 1] = matrix + np.outer(response, ratios)
            inverse[size + 1, : size + 1] = -ratios
            inverse[: size + 1, size + 1] = -ratios
            inverse[size + 1, size + 1] = 1 / rest_of_it
        size += 1
        basis[size], u[size], held[size] = row, price * paying[row], line
        drift -= paying[row] * line
        imbalance -= paying[row]
        paying[row] = share[row] = 0.0
    state[C], state[OFFSET], state[SIZE] = price, theta0, size
    state[STEPS], state[CHANGES] = steps, count
    return ending


@cache
def compiled_follow() -> Callable[..., int]:
    from qpsvm.data.compiled import compiled_in_order

    vector, matrix = "float64[::1]", "float64[:, ::1]"
    kinds: list[Any] = [matrix, "boolean", "boolean", matrix, vector, vector, "intp[::1]", vector]
    kinds += [matrix, matrix, matrix, "intp[:, ::1]"]
    return compiled_in_order(f"int64({', '.join(kinds)})")(follow)


PATH_LOOPS = jit.Loops("path", compiled_follow)
