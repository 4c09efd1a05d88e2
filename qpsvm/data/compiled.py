"""Compiled ways to touch one row. Importing this loads Numba, so only large work does.

A compiled loop takes the data as `Rows.arrays` gives it: (values, columns, starts), where
`columns` and `starts` are None for dense rows. Numba drops the branch that does not apply.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from formulations.base import Array


def _can_cache() -> bool:
    """Numba refuses `cache=True` when it can write neither beside the source nor in the home."""
    try:
        njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


CACHE = _can_cache()
# Reordering sums lets them use vector units. The other fast-math flags would break c = ∞.
_SETTINGS = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
compiled = njit(cache=CACHE, **_SETTINGS)
inlined = njit(forceinline=True, **_SETTINGS)  # a call with many arrays costs more than a short row
_CACHE_LINE = 64
_LINES_AHEAD = 4  # the processor's own prefetcher takes over from there


def compiled_in_order(signature: str) -> Any:
    """Compile at once, with every sum in the order written: for loops that rely on its rounding."""
    return njit(signature, cache=CACHE, **(_SETTINGS | {"fastmath": {"contract"}}))


@intrinsic
def _prefetch_address(context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        read, keep, data = word(0), word(3), word(1)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), read, keep, data])

    return types.void(types.uint64), generate


@compiled
def prefetch(array: Any, index: int, lines: int) -> None:
    """Ask for memory ahead of its use, which hides the cost of visiting rows in random order."""
    address = np.uint64(array.ctypes.data) + np.uint64(index * array.itemsize)
    for line in range(lines):
        _prefetch_address(address + np.uint64(line * _CACHE_LINE))


@compiled
def span(starts: Any, row: int, d: int) -> tuple[Any, Any]:
    """Where the row's numbers lie in `values`."""
    if starts is None:
        return np.uint64(row) * np.uint64(d), np.uint64(row + 1) * np.uint64(d)
    return np.uint64(starts[row]), np.uint64(starts[row + 1])


@compiled
def prefetch_row(values: Any, columns: Any, begin: int, end: int) -> None:
    lines = min(_LINES_AHEAD, int(end - begin) // 8 + 2)
    prefetch(values, begin, lines)
    if columns is not None:
        prefetch(columns, begin, (lines + 2) // 2)


@compiled
def dot(values: Any, columns: Any, begin: int, end: int, theta: Array) -> float:
    total = 0.0
    for k in range(begin, end):
        total += values[k] * theta[k - begin if columns is None else np.uint64(columns[k])]
    return total


@compiled
def add(values: Any, columns: Any, begin: int, end: int, factor: float, theta: Array) -> None:
    for k in range(begin, end):
        theta[k - begin if columns is None else np.uint64(columns[k])] += factor * values[k]


@compiled
def squared_norm(values: Any, begin: int, end: int) -> float:
    total = 0.0
    for k in range(begin, end):
        total += np.float64(values[k]) * values[k]
    return total


@compiled
def sparse_moments(
    values: Any, columns: Any, starts: Any, index: Any, weights: Array, d: int
) -> Array:
    """`Rows.moments` at the cost of each row's stored pairs."""
    moments = np.zeros((d + 1, d + 1))
    for place, row in enumerate(index):
        begin, end = span(starts, row, d)
        for k in range(begin, end):
            line, weighted = moments[columns[k]], weights[place] * values[k]
            add(values, columns, k, end, weighted, line)
            line[d] += weighted
        moments[d, d] += weights[place]
    for first in range(0, d + 1, 32):  # a strip at a time, which stays in the cache
        for i in range(first, d + 1):
            for j in range(first, min(first + 32, i)):  # a row's columns may come in any order
                moments[i, j] = moments[j, i] = moments[i, j] + moments[j, i]
    return moments
