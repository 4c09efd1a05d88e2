"""Compiled loops for `gram`, which uses them once a large problem has loaded this module."""

import math
from typing import Any

import numpy as np

from formulations.base import Array, Indices
from qpsvm.data.compiled import compiled_in_order

_LOG2_E = 1 / math.log(2)
# ln 2 in two parts, the first so short that k times it is exact.
_LN2_HEAD, _LN2_TAIL = 0.693145751953125, 1.4286068203094173e-06
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_TAYLOR = np.array([1 / math.factorial(power) for power in range(14)])
# Smaller values become 0: they are nothing beside the diagonal's 1, and their products would be
# subnormal numbers, which are a hundred times slower.
_LEAST = -80.0


@compiled_in_order("void(float64[::1])")
def exp_in_place(values: Array) -> None:
    """eˣ = 2ᵏ·eʳ with |r| ≤ ½ ln 2, correct to the last digit or so, for x below 700.

    It runs in vector instructions. Without AVX-512, NumPy's takes one number at a time.
    """
    for place in range(len(values)):
        x = values[place]
        shifted = x * _LOG2_E + _ROUNDER
        k = shifted - _ROUNDER
        r = (x - k * _LN2_HEAD) - k * _LN2_TAIL
        square, even, odd = r * r, _TAYLOR[12], _TAYLOR[13]
        for power in range(10, -1, -2):  # two chains, which the processor runs side by side
            even = even * square + _TAYLOR[power]
            odd = odd * square + _TAYLOR[power + 1]
        scale = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
        values[place] = (even + r * odd) * scale if x > _LEAST else 0.0


@compiled_in_order("float64[::1](float64[:, ::1], intp[::1], float64[::1])")
def combine_rows(matrix: Array, rows: Indices, weights: Array) -> Array:
    """Σ weights·matrix[rows], without the copy that indexing makes."""
    total = np.zeros(matrix.shape[1])
    fours = len(rows) - len(rows) % 4
    for k in range(0, fours, 4):
        a, b, c, d = matrix[rows[k]], matrix[rows[k + 1]], matrix[rows[k + 2]], matrix[rows[k + 3]]
        p, q, r, s = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for t in range(len(total)):
            total[t] += (p * a[t] + q * b[t]) + (r * c[t] + s * d[t])
    for k in range(fours, len(rows)):
        a, p = matrix[rows[k]], weights[k]
        for t in range(len(total)):
            total[t] += p * a[t]
    return total


@compiled_in_order("void(float64[:, ::1], intp[::1], intp[::1], float64[:, ::1], intp[::1])")
def gather(matrix: Array, rows: Indices, columns: Indices, target: Array, lines: Indices) -> None:
    """target[lines] = matrix[rows][:, columns], but for the rows that are negative."""
    for k in range(len(rows)):
        if rows[k] >= 0:
            source, copy = matrix[rows[k]], target[lines[k]]
            for t in range(len(columns)):
                copy[t] = source[np.uintp(columns[t])]


_STORED = "float64[::1], int32[::1], int64[::1]"


@compiled_in_order(f"float64[:, ::1]({_STORED}, {_STORED}, intp)")
def sparse_products(
    values: Array, columns: Any, starts: Any, others: Array, owners: Any, firsts: Any, count: int
) -> Array:
    """A·Bᵀ for A in CSR form and `count` rows B in CSC form, at the cost of the shared columns."""
    products = np.zeros((len(starts) - 1, count))
    for row in range(len(products)):
        line = products[row]
        for k in range(starts[row], starts[row + 1]):
            column, value = np.uint64(columns[k]), values[k]
            for place in range(np.uint64(firsts[column]), np.uint64(firsts[column + np.uint64(1)])):
                line[np.uint32(owners[place])] += value * others[place]
    return products
