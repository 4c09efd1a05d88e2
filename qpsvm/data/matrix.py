"""Turn what a user passes as X into a matrix of finite numbers, copying only when it must."""

import sys
from typing import Any

import numpy as np

from formulations.base import Matrix
from formulations.errors import InputError
from qpsvm.data.chunks import NOT_IN_CHUNKS, is_chunked
from qpsvm.threads import threads_for

# Squares and their sums must stay inside float64.
LARGEST_VALUE = 1e100
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_BLOCK_CELLS = 1 << 20


def is_sparse(X: object) -> bool:
    return _is_instance(X, "scipy.sparse", "sparray") or _is_instance(X, "scipy.sparse", "spmatrix")


def column_names(X: object) -> tuple[str, ...] | None:
    """A DataFrame's column names; None for anything else."""
    columns = getattr(X, "columns", None)
    return None if columns is None else tuple(str(name) for name in columns)


def as_matrix(X: Any) -> Matrix:
    """X as a real array (of any numeric type, memory-mapped or not) or a canonical CSR array."""
    if is_chunked(X):
        raise InputError(NOT_IN_CHUNKS)
    names = column_names(X)
    matrix = _as_csr(X) if is_sparse(X) else _as_array(X, names)
    if matrix.ndim != 2:
        hint = "; for a single feature, pass X.reshape(-1, 1)" if matrix.ndim == 1 else ""
        raise InputError(f"X must have one row per example, but its shape is {matrix.shape}{hint}")
    if 0 in matrix.shape:
        raise InputError(f"X is empty: its shape is {matrix.shape}")
    if matrix.dtype.kind == "c":
        raise InputError("X holds complex numbers")
    _require_finite(matrix, names)
    return matrix


def _is_instance(X: object, module: str, name: str) -> bool:
    # A library that is not loaded made no object, so there is no need to load it to ask.
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(X, kind)


def _as_csr(X: Any) -> Matrix:
    from scipy import sparse

    matrix = sparse.csr_array(X)
    if not getattr(X, "has_canonical_format", False) or X.format != "csr":
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix if matrix.dtype.kind == "c" else matrix.astype(np.float64, copy=False)


def _as_array(X: Any, names: tuple[str, ...] | None) -> Matrix:
    if np.ma.is_masked(X):
        X = np.ma.filled(X.astype(float), np.nan)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError("the rows of X differ in length") from error
    if array.dtype.kind in "biufc" or array.ndim != 2:
        return array
    if array.dtype.kind in "mM":
        raise InputError("X holds dates or durations; convert them to numbers")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError):
        pass
    for (row, column), value in np.ndenumerate(array):
        try:
            float(value)
        except (TypeError, ValueError):
            place = _place(row, column, names)
            raise InputError(f"X has {str(value)!r} at {place}, which is not a number") from None
    raise InputError("X must hold numbers")


def _require_finite(X: Matrix, names: tuple[str, ...] | None) -> None:
    values = X.data if is_sparse(X) else X
    if values.dtype.kind != "f":
        return
    if values.dtype in _FLOATS and values.flags.forc:
        flat = values.ravel(order="K")
        with np.errstate(all="ignore"), threads_for(flat.size):
            if float(flat @ flat) < LARGEST_VALUE**2:  # one pass at memory speed
                return
    step = max(1, _BLOCK_CELLS * len(values) // max(values.size, 1))
    for start in range(0, len(values), step):
        bad = np.argwhere(~(np.abs(values[start : start + step], dtype=float) < LARGEST_VALUE))
        if len(bad):
            row = start + bad[0][0]
            if is_sparse(X):
                row, column = np.searchsorted(X.indptr, row, side="right") - 1, X.indices[row]
            else:
                column = bad[0][1]
            value = X[row, column]
            raise InputError(
                f"X has {'NaN' if np.isnan(value) else value} at {_place(row, column, names)}: "
                f"every value must be finite and below {LARGEST_VALUE:g} in size"
            )


def _place(row: Any, column: Any, names: tuple[str, ...] | None) -> str:
    return f"row {row}, column {repr(names[column]) if names else column}"
