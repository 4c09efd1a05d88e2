"""What rounding adds to a column that was computed from the others.

In float64 such a column adds nothing. In exact arithmetic its rounding errors are one more column,
which a witness or an optimum at θ = 0 has to cancel too.
"""

import numpy as np

from formulations.base import Array, Matrix, as_dense

MOST_COLUMNS = 400
_DEPENDENT = 1e-13  # an eigenvalue of the moments, relative to the largest
_RESOLVED = 1e-20  # of an entry, where the largest of its column is about 1
_SPLITTER = 1.5 * 2.0**30  # adding it rounds a number below 1 to 22 bits


def hidden_columns(X: Matrix, offset: bool) -> Array:
    """Those columns, with entries of about size 1. There are none on most data."""
    Z = np.column_stack([as_dense(X), np.ones((X.shape[0], int(offset)))])
    Z = np.ldexp(Z, -np.frexp(np.abs(Z).max(axis=0))[1])
    squares, axes = np.linalg.eigh(Z.T @ Z)
    is_weak = squares <= _DEPENDENT * squares[-1]
    rest, strong = _precise_product(Z, axes[:, is_weak]), axes[:, ~is_weak]
    for _ in range(3):  # each round takes out more of what the other columns explain
        rest -= Z @ (strong / squares[~is_weak] @ (strong.T @ (Z.T @ rest)))
    columns, sizes, _ = np.linalg.svd(rest, full_matrices=False)
    root = np.sqrt(len(Z))
    return root * columns[:, sizes > _RESOLVED * root]


def _precise_product(A: Array, B: Array) -> Array:
    """A·B to some 22 more bits. The products of the leading bits add up without rounding."""
    top_of_A, top_of_B = ((each + _SPLITTER) - _SPLITTER for each in (A, B))
    return top_of_A @ top_of_B + (top_of_A @ (B - top_of_B) + (A - top_of_A) @ B)
