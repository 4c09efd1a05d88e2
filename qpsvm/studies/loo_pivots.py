"""Follow the optimum as one row's α is taken away, after Cauwenberghs and Poggio.

The optimum moves linearly until a row reaches the margin or a free α reaches a bound. The matrix
[[yᵢyⱼxᵢ·xⱼ, y], [yᵀ, 0]] is swept once on θ₀ and the rows that are held on the margin. A column of
that tableau then says how their α, and the other rows' margins, respond. Each later sweep is kept
as a rank-one correction, so that every left-out row starts from the same tableau.

Nothing here is trusted: the point that it ends at only feeds the bound in `loo_bounds`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpstrf

from formulations.base import Array, Indices
from qpsvm.data.compiled import compiled

_MOST_SWEEPS = 600
_DEPENDENT = 1e-12  # a pivot this small, relative to the row's squared norm
# Of the rows that are already on the margin, this much give lets the fastest enter first.
_GIVE = 1e-10


class Tableau(NamedTuple):
    """The working rows at the optimum. The last index of `entries` and of `held` is θ₀'s."""

    entries: Array
    held: NDArray[np.bool_]
    alpha: Array
    costs: Array
    excess: Array  # margin − 1
    squares: Array
    rank: int


def lowering(
    products: Array,
    working: Array,
    columns: Array,
    left_out: Array,
    places: Indices,
    offset: bool,
    rank: int,
    worth: float,
) -> Callable[[slice], tuple[Array, Array]]:
    """Lower each left-out row's α until α + worth·margin = 0, moving the α of the working rows.

    `working` and `left_out` have a line for each of y, α, c, the margin and ‖x‖. `products` holds
    xᵢ·xⱼ among the working rows, and `columns[k]` the same for the k-th left-out row, which is
    working row `places[k]`, or −1. The result takes some of the left-out rows, and gives for each
    the working rows' Δα, and its own Δα beside Δθ₀.
    """
    y, alpha, costs, margins, norms = working
    own_y, own_alpha, _, own_margins, own_norms = left_out
    held = np.append(_independent(products, (alpha > 0) & (alpha < costs), offset), offset)
    shift = 0.0
    if offset and held.sum() == 1:  # θ₀ is an interval, and at its end a row is on the margin
        nearest = np.abs(margins - 1).argmin()
        held[nearest], shift = True, (1 - margins[nearest]) * y[nearest]

    matrix, pulls = np.empty((len(y) + 1, len(y) + 1)), np.empty((len(own_y), len(y) + 1))
    _sign_and_border(products, y, y, matrix[:-1])
    _sign_and_border(columns, own_y, y, pulls)
    matrix[-1] = np.append(y, 0.0)
    squares = own_norms**2 - _sweep_all(matrix, pulls, held)
    tableau = Tableau(matrix, held, alpha, costs, margins + shift * y - 1, norms**2, rank + offset)
    starts = np.column_stack([own_alpha, own_margins + shift * own_y, squares])

    def follow(part: slice) -> tuple[Array, Array]:
        changes, falls = np.zeros(pulls[part].shape), np.zeros(len(pulls[part]))
        _follow_each(tableau, pulls[part], starts[part], places[part], worth, changes, falls)
        return changes[:, :-1], np.column_stack([-falls, changes[:, -1] + shift])

    return follow


def _sign_and_border(products: Array, own_y: Array, y: Array, lines: Array) -> None:
    np.multiply(products, y, out=lines[:, :-1])
    lines[:, -1] = 1.0
    lines *= own_y[:, None]


def _sweep_all(matrix: Array, pulls: Array, held: NDArray[np.bool_]) -> Array:
    """Sweep on `held`, in place; returns what each left-out row's diagonal entry loses."""
    border = matrix[held]
    right = np.hstack([border, pulls[:, held].T])
    right[:, np.flatnonzero(held)] = -np.eye(len(border))
    try:
        response, shares = np.hsplit(np.linalg.solve(border[:, held], right), [len(matrix)])
    except np.linalg.LinAlgError:  # the search then goes nowhere, and the rows are refitted
        response, shares = np.hsplit(np.zeros(right.shape), [len(matrix)])
    lost = np.vecdot(pulls[:, held], shares.T)
    pulls -= shares.T @ border
    pulls[:, held] = shares.T
    matrix -= border.T @ response
    matrix[held], matrix[:, held] = response, response.T
    return lost


def _independent(products: Array, free: NDArray[np.bool_], offset: bool) -> NDArray[np.bool_]:
    """As many of the free rows as are independent, with their offset if there is one."""
    rows, chosen = np.flatnonzero(free), np.zeros(len(free), bool)
    if len(rows):
        block = products[rows][:, rows]
        block += offset * (block.diagonal().mean() or 1.0)
        _, order, rank, _ = dpstrf(block, tol=_DEPENDENT * block.diagonal().max())
        chosen[rows[order[:rank] - 1]] = True
    return chosen


@compiled
def _follow_each(
    tableau: Tableau,
    pulls: Array,
    starts: Array,
    places: Indices,
    worth: float,
    changes: Array,
    falls: Array,
) -> None:
    """`pulls[k]` is a left-out row's column, and `starts[k]` its α, margin and diagonal entry."""
    size = len(tableau.alpha)
    sweeps, column = np.empty((_MOST_SWEEPS, size + 3)), np.empty(size + 1)
    for k in range(len(pulls)):
        pull, change, margin, square = pulls[k], changes[k], starts[k, 1], starts[k, 2]
        held, excess = tableau.held.copy(), tableau.excess.copy()
        below, above = tableau.alpha.copy(), tableau.costs - tableau.alpha
        count, swept = int(held[:size].sum()), 0
        # A row that must change sides, and the way that its α or its margin then moves.
        turning, way = -1, -1.0
        if places[k] >= 0:
            below[places[k]] = above[places[k]] = 0.0
            turning = places[k] if held[places[k]] else -1

        for _ in range(_MOST_SWEEPS // 2):
            remaining = starts[k, 0] - falls[k] + worth * margin
            if remaining <= 0:
                break
            if turning >= 0:
                _column(tableau.entries, sweeps, swept, turning, column)
                if held[turning]:
                    singular = held[size] and count == 1
                else:
                    small = column[turning] <= _DEPENDENT * tableau.squares[turning]
                    singular = small or count >= tableau.rank
                if not singular:
                    count += -1 if held[turning] else 1
                    square -= _sweep(sweeps[swept], column, turning, held, pull)
                    swept, turning = swept + 1, -1

            # A row that cannot turn alone drives instead, until another can turn with it.
            flow, fall = (pull, 1.0) if turning < 0 else (column, 0.0)
            way, own_rate = (-1.0, -square) if turning < 0 else (way, way * pull[turning])
            exchanging, sliding = turning >= 0 and not held[turning], turning >= 0 and held[turning]
            if exchanging:
                step = above[turning] if way > 0 else below[turning]
            else:
                step = remaining / (fall - worth * min(own_rate, 0.0))
            blocking = -1
            for i in range(size):
                rate = way * flow[i]  # of the margin; if the row is held, of −α
                spare = below[i] if rate > 0 else above[i]
                if held[i]:
                    room = np.inf if sliding else spare + _GIVE * min(below[i] + above[i], worth)
                elif exchanging or spare <= 0:
                    room = np.inf
                else:
                    room = max(0.0, -excess[i] if rate > 0 else excess[i]) + _GIVE
                if room < step * abs(rate):
                    step, blocking = room / abs(rate), i
            rate = way * flow[blocking]
            if blocking >= 0:
                spare = below[blocking] if rate > 0 else above[blocking]
                step = max(0.0, spare / abs(rate) if held[blocking] else -excess[blocking] / rate)
            if not step < np.inf:
                break

            for i in range(size):
                moved = step * way * flow[i]
                lost = moved if held[i] else 0.0
                change[i], below[i], above[i] = change[i] - lost, below[i] - lost, above[i] + lost
                excess[i] += moved - lost
            change[size] -= step * way * flow[size] * held[size]
            falls[k] += step * fall
            margin += step * own_rate
            if exchanging:
                change[turning] += step * way
                below[turning] += step * way
                above[turning] -= step * way
            elif sliding:
                excess[turning] += step * way

            if blocking < 0:
                if not exchanging:
                    break
                turning = -1  # it went from one bound to the other
                continue
            if held[blocking]:
                (below if rate > 0 else above)[blocking] = 0.0
            if turning < 0:
                turning, way = blocking, np.sign(rate if held[blocking] else -rate)
                continue
            for row in (blocking, turning):
                _column(tableau.entries, sweeps, swept, row, column)
                square -= _sweep(sweeps[swept], column, row, held, pull)
                swept += 1
            turning = -1


@compiled
def _column(entries: Array, sweeps: Array, swept: int, row: int, column: Array) -> None:
    """A column of the tableau after `swept` sweeps."""
    for i in range(len(column)):
        column[i] = entries[row, i]
    for sweep in sweeps[:swept]:
        turned, way = int(sweep[-2]), sweep[-1]
        if turned == row:
            for i in range(len(column)):
                column[i] = sweep[i] * (way / sweep[row])
            column[row] = -1 / sweep[row]
        else:
            _correct(column, sweep, turned, way)


@compiled
def _sweep(record: Array, column: Array, row: int, held: NDArray[np.bool_], pull: Array) -> float:
    """Turn `row`; returns what the left-out row's diagonal entry loses.

    `record` gets the row's column, then its number, then +1 if it is now held and −1 if not.
    """
    for i in range(len(column)):
        record[i] = column[i]
    held[row] = not held[row]
    record[-2], record[-1] = row, 1.0 if held[row] else -1.0
    lost = pull[row] ** 2 / column[row]
    _correct(pull, column, row, record[-1])
    return lost


@compiled
def _correct(column: Array, pivots: Array, turned: int, way: float) -> None:
    """What a sweep on `turned`, whose column was `pivots`, does to another column."""
    factor = column[turned] / pivots[turned]
    for i in range(len(column)):
        column[i] -= factor * pivots[i]
    column[turned] = way * factor
