"""Checked access to an archive's arrays, and the checks on a function that is given again."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array, Matrix
from formulations.errors import InputError
from qpsvm.data.matrix import is_sparse
from qpsvm.io.models.archive import Arrays

_CSR = ("data", "indices", "indptr")


def numbers(arrays: Arrays, name: str, *shape: int) -> NDArray[Any]:
    values = arrays[name]
    if values.shape != shape or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise ValueError(f"{name} is not {' × '.join(map(str, shape))} finite numbers")
    return values


def matrix_parts(name: str, X: Matrix) -> Arrays:
    return {f"{name}_{part}": getattr(X, part) for part in _CSR} if is_sparse(X) else {name: X}


def matrix(arrays: Arrays, name: str, n: int, d: int) -> Matrix:
    if name in arrays:
        return numbers(arrays, name, n, d)
    from scipy import sparse

    X = sparse.csr_array(tuple(arrays[f"{name}_{part}"] for part in _CSR), shape=(n, d))
    X.check_format(full_check=True)
    return X


def require_function(supplied: Any, keyword: str, original: str) -> None:
    if supplied is None:
        raise InputError(
            f"it needs the function {original}, and a model holds no code: open it in Python with "
            f"qpsvm.load(path, {keyword}=that_function)"
        )


def require_same_values(found: Array, saved: Array, keyword: str, original: str) -> None:
    size = np.abs(saved).max(initial=0)
    if found.shape != saved.shape or not np.allclose(found, saved, rtol=0, atol=1e-9 * size):
        raise InputError(f"{keyword}= gives other values than {original} did when it was saved")
