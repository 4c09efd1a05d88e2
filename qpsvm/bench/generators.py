"""Seeded data of any size, for scaling studies that need no download."""

from collections.abc import Callable
from numbers import Integral

import numpy as np
from numpy.random import Generator

from formulations.base import Array, Matrix
from formulations.errors import InputError
from qpsvm.limits import require_memory

_WORDS_PER_ROW = 40


def generate(kind: str, n: int, d: int, *, seed: int = 0) -> tuple[Matrix, Array]:
    """X with n rows and d columns, and labels ±1 in equal numbers.

    - "separable": Gaussian classes either side of a band of width 1 that holds no point.
    - "overlapping": Gaussian classes 2 apart, so that the best classifier errs on 16%.
    - "sparse": CSR rows of unit length that resemble text, with a few words to a row.
    - "badly-scaled": "overlapping" with columns off-centre and scaled from 1e-3 to 1e3.
    """
    make = _KINDS.get(kind.replace("_", "-").replace(" ", "-"))
    if make is None:
        raise InputError(f"there is no generator {kind!r}; choose from {', '.join(_KINDS)}")
    for name, value, least in (("n", n, 2), ("d", d, 1), ("seed", seed, 0)):
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    size = 48 * (n * _WORDS_PER_ROW + d) if make is _sparse else 8 * n * (d + 4)
    require_memory(size, f"{kind} data of {n:,} × {d:,}", "ask for fewer rows or columns")
    random = np.random.default_rng(seed)
    y = random.permutation(np.resize([1.0, -1.0], n))
    return make(random, y, d), y


def _overlapping(random: Generator, y: Array, d: int) -> Array:
    direction = _direction(random, d)
    return _moved(random.standard_normal((len(y), d)), y, direction)


def _separable(random: Generator, y: Array, d: int) -> Array:
    direction = _direction(random, d)
    X = random.standard_normal((len(y), d))
    along = X @ direction
    return _moved(X, y * (0.5 + np.abs(along)) - along, direction)


def _badly_scaled(random: Generator, y: Array, d: int) -> Array:
    X = _overlapping(random, y, d)
    X += random.uniform(-10, 10, d)
    X *= random.permutation(np.logspace(3, -3, d))
    return X


def _sparse(random: Generator, y: Array, d: int) -> Matrix:
    from scipy import sparse

    n, per_row = len(y), min(_WORDS_PER_ROW, max(1, d // 10))
    rows = np.repeat(np.arange(n), per_row)
    words = ((d + 1) ** random.random(len(rows))).astype(np.intp) - 1  # Zipf's law
    # A quarter of the words are drawn from the class's own half of the vocabulary.
    telling = random.random(len(rows)) < 0.25
    words = np.minimum(np.where(telling, words // 2 * 2 + (y[rows] > 0), words), d - 1)
    X = sparse.csr_array((np.log(2.0 + words), (rows, words)), shape=(n, d))
    X.data /= np.repeat(np.sqrt(X.power(2).sum(axis=1)), np.diff(X.indptr))
    return X


def _direction(random: Generator, d: int) -> Array:
    direction = random.standard_normal(d)
    return direction / np.linalg.norm(direction)


def _moved(X: Array, distances: Array, direction: Array) -> Array:
    """X with each row moved along `direction`, in place: X may fill most of the memory."""
    from scipy.linalg.blas import dger

    return np.asarray(dger(1.0, direction, distances, a=X.T, overwrite_a=True).T)


_KINDS: dict[str, Callable[[Generator, Array, int], Matrix]] = {
    "separable": _separable,
    "overlapping": _overlapping,
    "sparse": _sparse,
    "badly-scaled": _badly_scaled,
}
