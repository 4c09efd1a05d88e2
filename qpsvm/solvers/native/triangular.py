"""Compiled work on the leading `size` rows and columns of an upper triangular factor R.

Indices are unsigned, which spares Numba a test for negative ones and lets the loops vectorize.
"""

import numpy as np

from formulations.base import Array
from qpsvm.data.compiled import compiled


@compiled
def inner(left: Array, right: Array, size: int) -> float:
    total = 0.0
    for k in range(np.uint64(size)):
        total += left[k] * right[k]
    return total


@compiled
def forward(factor: Array, size: int, right: Array) -> None:
    """Overwrite `right` with R⁻ᵀ·right."""
    for i in range(np.uint64(size)):
        value = right[i] = right[i] / factor[i, i]
        for k in range(i + np.uint64(1), np.uint64(size)):
            right[k] -= value * factor[i, k]


@compiled
def back(factor: Array, size: int, right: Array) -> None:
    """Overwrite `right` with R⁻¹·right."""
    for done in range(size):
        i, known = np.uint64(size - 1 - done), 0.0
        for k in range(i + np.uint64(1), np.uint64(size)):
            known += factor[i, k] * right[k]
        right[i] = (right[i] - known) / factor[i, i]


@compiled
def remove(factor: Array, size: int, place: int, first: Array, second: Array) -> None:
    """Delete a column, leaving `size`, and rotate R and two forward solves back into shape."""
    one = np.uint64(1)
    for i in range(np.uint64(size + 1)):
        for k in range(np.uint64(max(place, int(i) - 1)), np.uint64(size)):
            factor[i, k] = factor[i, k + one]
    for i in range(np.uint64(place), np.uint64(size)):
        below = i + one
        radius = np.sqrt(factor[i, i] ** 2 + factor[below, i] ** 2)
        cos, sin = factor[i, i] / radius, factor[below, i] / radius
        for k in range(i, np.uint64(size)):
            upper, lower = factor[i, k], factor[below, k]
            factor[i, k], factor[below, k] = cos * upper + sin * lower, cos * lower - sin * upper
        for vector in (first, second):
            upper, lower = vector[i], vector[below]
            vector[i], vector[below] = cos * upper + sin * lower, cos * lower - sin * upper
