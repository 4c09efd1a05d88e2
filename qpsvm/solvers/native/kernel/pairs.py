"""Sequential minimal optimization: move the best pair of multipliers, again and again.

The second of a pair is chosen by the gain it promises (Fan, Chen and Lin, 2005). Without an offset
one multiplier moves alone. The searches keep a value and its place in one integer, which lets them
run in vector instructions.
"""

from typing import Any

import numpy as np
from numba import njit

from formulations.base import Array
from qpsvm.data.compiled import compiled_in_order

_PLACE = (1 << 16) - 1  # the low bits of a key; a block has fewer rows than this
_BARRED = 1e200
_FLAT = 1e-14  # the least curvature, relative to the diagonal
_SIGNATURE = (
    "int64(float64[:, ::1], float64[::1], float64[::1], float64[::1], float64[::1], float64, int64)"
)


@njit(inline="always")
def _bits(value: float) -> Any:
    return np.float64(value).view(np.int64)


@njit(inline="always")
def _key(value: float, place: int) -> int:
    """An integer that is ordered as `value` is, and ends in `place`."""
    bits = _bits(value)
    return ((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~_PLACE) | place


@compiled_in_order(_SIGNATURE)
def move_pairs(
    K: Array, u: Array, slope: Array, low: Array, high: Array, enough: float, most: int
) -> int:
    """Move u and its slope until no two slopes are 2·`enough` out of order. Returns the moves."""
    n = len(u)
    halves, no_rise, no_fall = np.empty(n), np.empty(n), np.empty(n)
    top = -np.inf
    for t in range(n):
        halves[t] = K[t, t] / 2
        no_rise[t] = 0.0 if u[t] < high[t] else _BARRED
        no_fall[t] = 0.0 if u[t] > low[t] else _BARRED
        top = max(top, slope[t] - no_rise[t])
    best = _key(-np.inf, 0)
    for t in range(n):  # a key has few digits, so slopes are measured from the top
        best = max(best, _key(slope[t] - no_rise[t] - top, t))
    for moves in range(most):
        i = best & _PLACE
        rising, top, half = K[i], slope[i] - no_rise[i], halves[i]
        flat = _FLAT * half + 1e-100
        best = 0
        for t in range(n):
            apart = top - slope[t] - no_fall[t]
            curvature = half + halves[t] - rising[t]
            gain = apart * apart / (curvature if curvature > flat else flat)
            bits = _bits(gain if apart > 2 * enough else 0.0)
            best = max(best, (bits & ~_PLACE) | t)
        if best <= _PLACE:
            return moves
        j = best & _PLACE
        falling = K[j]
        step = (top - slope[j]) / (2 * max(half + halves[j] - rising[j], flat))
        room_i, room_j = high[i] - u[i], u[j] - low[j]
        step = min(step, room_i, room_j)
        u[i] = high[i] if step == room_i else u[i] + step
        u[j] = low[j] if step == room_j else u[j] - step
        for t in (i, j):
            no_rise[t] = 0.0 if u[t] < high[t] else _BARRED
            no_fall[t] = 0.0 if u[t] > low[t] else _BARRED
        best = _key(-np.inf, 0)
        for t in range(n):
            moved = slope[t] - step * (rising[t] - falling[t])
            slope[t] = moved
            best = max(best, _key(moved - no_rise[t] - top, t))
    return most


@compiled_in_order(_SIGNATURE)
def move_singly(
    K: Array, u: Array, slope: Array, low: Array, high: Array, enough: float, most: int
) -> int:
    """Move u and its slope until no slope that can be followed is over `enough`."""
    n = len(u)
    i, step = 0, 0.0
    for moves in range(most + 1):
        column, best = K[i], 0
        for t in range(n):
            moved = slope[t] - step * column[t]
            slope[t] = moved
            room = high[t] - u[t] if moved > 0 else u[t] - low[t]
            pull = abs(moved) if room > 0 else 0.0
            best = max(best, (_bits(pull) & ~_PLACE) | t)
        i = best & _PLACE
        if best <= _PLACE or abs(slope[i]) <= enough or moves == most:
            break
        target = min(max(u[i] + slope[i] / max(K[i, i], 1e-100), low[i]), high[i])
        step, u[i] = target - u[i], target
    return moves
