"""A Gram matrix as rows: K = F·Fᵀ, so that a kernel's dual is the plain dual on F."""

import math
from dataclasses import dataclass

import numpy as np

from formulations.base import Array, Examples
from formulations.errors import InputError
from formulations.kernels import Kernel

_EPSILON = float(np.finfo(float).eps)
# A matrix may have passed through single precision, so that much of an error counts as rounding.
_SINGLE = 4 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True, eq=False)
class Semidefinite:
    """The positive semidefinite `matrix` that stands for a given one.

    It is so once its diagonal is raised by `doubt` of itself. Where Σαy = 0, a `centre` that was
    taken out of the given matrix moves only θ₀, by centre·u. Where negative eigenvalues were taken
    out, `discarded` holds their eigenvectors.
    """

    matrix: Array
    doubt: float
    centre: Array | None = None
    discarded: Array | None = None
    note: str = ""


def kernel_factor(kernel: Kernel, data: Examples, offset: bool) -> Array:
    """Rows whose inner products are the kernel's values on the data."""
    gram = kernel.gram(data)
    return gram_factor(gram if kernel.definite else semidefinite(gram, kernel, offset).matrix)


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


def semidefinite(gram: Array, kernel: Kernel, offset: bool) -> Semidefinite:
    """Refuse a matrix that is not symmetric, or on which the dual is not concave."""
    what = kernel.matrix_name
    work = np.abs(gram - gram.T)
    s, t = divmod(int(work.argmax()), len(gram))
    if work[s, t] > _SINGLE * np.abs(gram).max():
        raise InputError(
            f"{what} is not symmetric: it has {gram[s, t]:g} at row {s}, column {t}, "
            f"and {gram[t, s]:g} at row {t}, column {s}"
        )
    asymmetry = float(work[s, t] and work[s, t] / np.abs(gram).max())
    for doubt in (4 * len(gram) * _EPSILON, _SINGLE * math.sqrt(len(gram))):
        if is_definite(gram, doubt):
            return Semidefinite(gram, max(doubt, asymmetry))
        if offset:
            means = gram.mean(axis=0)
            centred = gram - (means + means[:, None]) + (means.mean() + np.abs(gram).max())
            if is_definite(centred, doubt):
                return Semidefinite(centred, max(doubt, asymmetry), centre=means)
        if kernel.nearest_semidefinite:
            return _nearest(gram, what)
    from scipy.linalg import eigvalsh

    least = eigvalsh(gram[:2000, :2000], subset_by_index=(0, 0))[0]
    raise InputError(
        f"{what} is indefinite, not positive semidefinite: it has an eigenvalue of {least:.3g} or "
        "below, so the dual is not concave. Use a true kernel, or take the nearest semidefinite "
        "matrix: give nearest_semidefinite=True to Precomputed or FunctionKernel, or "
        "--nearest-semidefinite to the command"
    )


def is_definite(gram: Array, shift: float) -> bool:
    """Whether it has a Cholesky factor once its diagonal is raised by this share of itself."""
    from scipy.linalg.lapack import dpotrf

    work = gram.copy()
    work.ravel()[:: len(gram) + 1] += shift * _squared_lengths(gram)
    return not dpotrf(work.T, overwrite_a=True, clean=False)[1]


def _nearest(gram: Array, what: str) -> Semidefinite:
    values, vectors = np.linalg.eigh((gram + gram.T) / 2)
    negative = values < 0
    factor = vectors[:, ~negative] * np.sqrt(values[~negative])
    distance = float(np.linalg.norm(values[negative]))
    note = (
        f"In place of {what} this uses the nearest semidefinite one, at a distance of "
        f"{distance:.3g} ({100 * distance / np.linalg.norm(values):.3g}% of its Frobenius norm). "
        f"The least eigenvalue was {values[0]:.3g}."
    )
    return Semidefinite(factor @ factor.T, 0.0, discarded=vectors[:, negative], note=note)


def _squared_lengths(gram: Array) -> Array:
    diagonal = gram.diagonal()
    return np.maximum(diagonal, 1e-8 * float(np.abs(diagonal).max()) or 1e-300)
