"""A Gram matrix as rows: K = F·Fᵀ, so that a kernel's dual is the plain dual on F."""

import math

import numpy as np

from formulations.base import Array, Examples
from formulations.errors import InputError
from formulations.kernels import Kernel

_EPSILON = float(np.finfo(float).eps)
# A matrix may have passed through single precision, so that much of an error counts as rounding.
_ROUNDING = 4 * float(np.finfo(np.float32).eps)


def kernel_factor(kernel: Kernel, data: Examples) -> Array:
    """Rows whose inner products are the kernel's values on the data."""
    gram = kernel.gram(data)
    if not kernel.definite:
        require_semidefinite(gram, "the Gram matrix")
    return gram_factor(gram)


def gram_factor(gram: Array) -> Array:
    """F with F·Fᵀ = K up to rounding, and as few columns as K has rank, largest pivot first."""
    from scipy.linalg.lapack import dpstrf

    # Rows are brought to one length first, so that a long one does not hide the short ones.
    lengths = np.sqrt(_squared_lengths(gram))
    scaled = gram / lengths / lengths[:, None]
    upper, order, rank, _ = dpstrf(scaled.T, 4 * math.sqrt(len(gram)) * _EPSILON, overwrite_a=True)
    factor = np.zeros((len(gram), max(rank, 1)))
    factor[order - 1, :rank] = np.triu(upper[:rank]).T
    factor *= lengths[:, None]
    return factor


def require_semidefinite(gram: Array, what: str) -> None:
    """Refuse a matrix that is not symmetric, or has an eigenvalue more negative than rounding."""
    from scipy.linalg import eigvalsh
    from scipy.linalg.lapack import dpotrf

    n, squares = len(gram), _squared_lengths(gram)
    work = np.abs(gram - gram.T)
    s, t = divmod(int(work.argmax()), n)
    if work[s, t] > _ROUNDING * squares.max():
        raise InputError(
            f"{what} is not symmetric: it has {gram[s, t]:g} at row {s}, column {t}, "
            f"and {gram[t, s]:g} at row {t}, column {s}"
        )
    work[:] = gram
    work.ravel()[:: n + 1] += _ROUNDING * math.sqrt(n) * squares
    failed_at = dpotrf(work.T, overwrite_a=True, clean=False)[1]
    if failed_at:
        rows = n if n <= 1000 else failed_at
        least = eigvalsh(gram[:rows, :rows], subset_by_index=(0, 0))[0]
        raise InputError(
            f"{what} is indefinite, not positive semidefinite: it has an eigenvalue of {least:.3g} "
            "or below, so it holds no inner products and the dual is not concave. Use a true "
            "kernel, or add a constant to the diagonal"
        )


def _squared_lengths(gram: Array) -> Array:
    diagonal = gram.diagonal()
    return np.maximum(diagonal, 1e-8 * float(np.abs(diagonal).max()) or 1e-300)
