"""The moves of `pairs` in NumPy, for problems too small to wait for Numba."""

import numpy as np

from formulations.base import Array
from qpsvm.solvers.native.kernel.box import Box

_FLAT = 1e-14


def move_plainly(K: Array, box: Box, enough: float, most: int) -> int:
    """Move the box until no violation is over `enough`. Returns the moves."""
    u, slope, low, high = box.u, box.slope, box.low, box.high
    diagonal = K.diagonal().copy()
    flat = _FLAT * diagonal.max() + 1e-100
    for moves in range(most):
        up, down = box.pulls()
        i = up.argmax()
        if box.offset:
            apart = np.maximum(up[i] + down, 0.0)
            if apart.max() <= 2 * enough:
                return moves
            curvature = np.maximum(diagonal[i] + diagonal - 2 * K[i], flat)
            j = (apart * apart / curvature).argmax()
            step = min(apart[j] / curvature[j], high[i] - u[i], u[j] - low[j])
            u[i] = high[i] if step == high[i] - u[i] else u[i] + step
            u[j] = low[j] if step == u[j] - low[j] else u[j] - step
            slope -= step * (K[i] - K[j])
        else:
            i = np.maximum(up, down).argmax()
            if max(up[i], down[i]) <= enough:
                return moves
            target = min(max(u[i] + slope[i] / max(diagonal[i], flat), low[i]), high[i])
            slope -= (target - u[i]) * K[i]
            u[i] = target
    return most
