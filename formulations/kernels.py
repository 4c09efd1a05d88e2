"""Kernels K(x, z) = φ(x)·φ(z). The duals need nothing else of the rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np

from formulations.base import Array, Examples, Matrix, as_dense
from formulations.errors import InputError, require_positive
from formulations.numbers import number

type Gamma = float | Literal["scale", "auto"]

# Beyond this γ‖x‖², writing ‖x − z‖² as ‖x‖² + ‖z‖² − 2x·z would lose more than two digits.
_FAR = 256.0
_NEGLIGIBLE_EXPONENT = -50.0
_BLOCK_CELLS = 1 << 20
LARGEST_VALUE = 1e150


class Kernel(ABC):
    """A kernel. Calling it on two matrices gives K between each row of one and of the other."""

    nearest_semidefinite = False  # whether that matrix may stand for an indefinite one
    ignores_shifts = False  # whether K(x + s, z + s) = K(x, z)

    @property
    def definite(self) -> bool:
        """Whether every Gram matrix is positive semidefinite by construction."""
        return False

    @property
    def title(self) -> str:
        return f"kernel {self!r}"

    @property
    def matrix_name(self) -> str:
        return f"the Gram matrix of {self!r}"

    def doubts(self, points: Matrix, lengths: Array) -> tuple[Array, Array]:
        """r and l, with which rounding moves K(xₛ, xₜ) by at most (rₛ + rₜ)·lₛ·lₜ half units.

        `points` are prepared, and `lengths` are the √K(xₜ, xₜ). Values from elsewhere are taken
        to be right to their last digit or two.
        """
        return np.full(len(lengths), 2.0), lengths

    def fading(self, squares: Array) -> Array:
        """The factor on K(x, z) when x gains entries, of this squared length, where z has 0."""
        return np.ones(len(squares))

    def fitted(self, data: Examples) -> Self:
        """The kernel with whatever it leaves to the data filled in."""
        return self

    def prepare(self, X: Matrix, about: Matrix) -> Matrix:
        """The rows in the form that `block` takes. Rows that are to meet share one `about`."""
        return X.astype(np.promote_types(X.dtype, float), copy=False)

    @abstractmethod
    def block(self, A: Matrix, B: Matrix) -> Array:
        """The kernel between prepared rows."""

    def gram(self, data: Examples) -> Array:
        """The whole matrix K(xₛ, xₜ)."""
        kernel = self.fitted(data)
        points = kernel.prepare(data.X, data.X)
        return kernel.block(points, points)

    def __call__(self, A: Any, B: Any) -> Array:
        A, B = (each.tocsr() if hasattr(each, "indptr") else np.atleast_2d(each) for each in (A, B))
        return self.block(self.prepare(A, B), self.prepare(B, B))


class _Scaled(Kernel):
    """A kernel with a γ. "scale" is 1/(d·variance of X) and "auto" is 1/d, as in scikit-learn."""

    gamma: Gamma

    def __post_init__(self) -> None:
        if not (isinstance(self.gamma, str) and self.gamma in ("scale", "auto")):
            require_positive(
                "gamma", self.gamma, 'or pass "scale" or "auto" to take it from the data'
            )
            object.__setattr__(self, "gamma", number(self.gamma))

    def fitted(self, data: Examples) -> Self:
        if not isinstance(self.gamma, str):
            return self
        variance = data.variance() if self.gamma == "scale" else 1.0
        gamma = 1 / (data.d * variance) if variance > 0 else 1.0
        return replace(self, gamma=gamma)  # type: ignore[type-var]

    @property
    def _gamma(self) -> float:
        if isinstance(self.gamma, str):
            raise InputError(
                f'gamma="{self.gamma}" has no value before a solve: give it as a number'
            )
        return self.gamma


@dataclass(frozen=True)
class RBF(_Scaled):
    """K(x, z) = exp(−γ‖x − z‖²).

    gamma="scale" is 1/(d·variance of X), with sample weights counted as repeats, and "auto" is 1/d.
    """

    gamma: Gamma = "scale"
    ignores_shifts = True
    title = "RBF kernel"

    @property
    def definite(self) -> bool:
        return True

    def fading(self, squares: Array) -> Array:
        return np.exp(-self._gamma * squares)

    def prepare(self, X: Matrix, about: Matrix) -> Matrix:
        """A dense row becomes [√(2γ)x, −γ‖x‖², 1], centred, so that a product is an exponent."""
        kind = np.promote_types(X.dtype, float)
        root = np.sqrt(kind.type(2 * self._gamma))
        if not isinstance(about, np.ndarray):
            from scipy import sparse

            return sparse.csr_array(X, dtype=float) * root
        lifted = np.empty((X.shape[0], X.shape[1] + 2), kind)
        centre = about[:: max(1, len(about) // 64)].mean(axis=0, dtype=float)
        points = np.subtract(as_dense(X), centre, out=lifted[:, :-2])
        points *= root
        lifted[:, -2], lifted[:, -1] = squared_norms(points) / -2, 1.0
        return lifted

    def doubts(self, points: Matrix, lengths: Array) -> tuple[Array, Array]:
        dense = isinstance(points, np.ndarray)
        squares = -2 * points[:, -2] if dense else squared_norms(points)
        # Far rows are subtracted directly, so only their own rounding grows with the distance.
        near = np.minimum(squares, 6 * _FAR)
        return (2 * _terms(points) + 8) * near + 4 * np.sqrt(squares) + 4, lengths

    def exponents(self, A: Matrix, B: Matrix, products: Array | None = None) -> Array:
        """−γ‖a − b‖² between prepared rows. Sparse ones may come with their inner `products`."""
        if isinstance(A, np.ndarray):
            if A.shape[1] <= max(len(A), len(B)) / 2:  # then a copy is cheaper than two additions
                exponents = _swapped(A) @ B.T if len(A) <= len(B) else A @ _swapped(B).T
            else:
                exponents = A[:, :-2] @ B[:, :-2].T
                exponents += A[:, -2:-1]
                exponents += B[:, -2].copy()
            own, others, A, B = A[:, -2], B[:, -2], A[:, :-2], B[:, :-2]
        else:
            own, others = squared_norms(A) / -2, squared_norms(B) / -2
            exponents = inner_products(A, B) if products is None else products
            exponents += own[:, None]
            exponents += others
        # Two rows can be near each other and far from the centre only if both are far.
        if own.min(initial=0) < -_FAR and others.min(initial=0) < -_FAR:
            far = np.flatnonzero(own < -_FAR)
            rows, columns = np.nonzero(exponents[far] > _NEGLIGIBLE_EXPONENT + 1e-13 * own.min())
            step = max(1, _BLOCK_CELLS * A.shape[0] // max(A.size, 1))
            for start in range(0, len(rows), step):
                s, t = far[rows[start : start + step]], columns[start : start + step]
                exponents[s, t] = squared_norms(A[s] - B[t]) / -2
        return exponents

    def block(self, A: Matrix, B: Matrix) -> Array:
        exponents = self.exponents(A, B)
        return np.exp(exponents, out=exponents)


@dataclass(frozen=True)
class Polynomial(_Scaled):
    """K(x, z) = (γ·x·z + coef0)^degree."""

    degree: int = 3
    gamma: Gamma = 1.0
    coef0: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.degree, Integral) or self.degree < 1:
            raise InputError(f"degree must be a whole number from 1 up, not {self.degree!r}")
        if not isinstance(self.coef0, Real) or not np.isfinite(self.coef0):
            raise InputError(f"coef0 must be a finite number, not {self.coef0!r}")
        object.__setattr__(self, "degree", int(self.degree))
        object.__setattr__(self, "coef0", number(self.coef0))

    @property
    def title(self) -> str:
        return f"polynomial kernel of degree {self.degree}"

    @property
    def definite(self) -> bool:
        return self.coef0 >= 0

    def doubts(self, points: Matrix, lengths: Array) -> tuple[Array, Array]:
        bases = self._gamma * squared_norms(points) + abs(self.coef0)
        return self.degree * (_terms(points) + 4) / 2, bases ** (self.degree / 2)

    def block(self, A: Matrix, B: Matrix) -> Array:
        base = inner_products(A, B)
        with np.errstate(over="ignore", invalid="ignore"):
            base *= self._gamma
            base += self.coef0
            power = base.copy()
            for bit in f"{self.degree:b}"[1:]:  # repeated squaring; `**` is twenty times slower
                power *= power
                if bit == "1":
                    power *= base
        return _moderate(power, self, "lower gamma or the degree, or standardize the columns")


@dataclass(frozen=True, repr=False)
class FunctionKernel(Kernel):
    """`function(A, B)` gives K between the rows of two matrices; with `pairwise`, of two rows.

    `nearest_semidefinite` puts that matrix in the place of an indefinite Gram matrix.
    """

    function: Callable[[Any, Any], Any]
    pairwise: bool = False
    nearest_semidefinite: bool = field(default=False, kw_only=True)

    def block(self, A: Matrix, B: Matrix) -> Array:
        shape = (A.shape[0], B.shape[0])
        expected = (
            f"the kernel {self!r} must take two matrices and return a number for each pair of "
            "their rows (for a function of two rows, pass FunctionKernel(function, pairwise=True))"
        )
        try:
            if self.pairwise:
                others = as_dense(B)
                values: Any = [[self.function(a, b) for b in others] for a in as_dense(A)]
            else:
                values = self.function(A, B.tocsr() if hasattr(B, "tocsr") else B)
            values = np.array(as_dense(values), float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{expected}; it failed with: {error}") from error
        if values.shape != shape:
            raise InputError(f"{expected}; it returned shape {values.shape} in place of {shape}")
        return _moderate(values, self, "a kernel's values must be finite")

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)


@dataclass(frozen=True, eq=False, repr=False)
class Precomputed(Kernel):
    """A Gram matrix: `matrix`, or else X itself. New rows are given as K against the training rows.

    Column t always belongs to the user's row t, so any subset of the rows is a problem too.
    `nearest_semidefinite` puts that matrix in the place of an indefinite one.
    """

    matrix: Any = None
    nearest_semidefinite: bool = field(default=False, kw_only=True)

    title = "precomputed kernel"

    @property
    def matrix_name(self) -> str:
        return "the Gram matrix"

    def block(self, A: Matrix, B: Matrix) -> Array:
        raise InputError("a precomputed kernel has values only on the rows that it was given")

    def gram(self, data: Examples) -> Array:
        rows, X = data.row_numbers, data.X
        if rows.max() >= data.d:
            raise InputError(f"a Gram matrix is square, but this one is {data.n:,} × {data.d:,}")
        whole = np.array_equal(rows, np.arange(data.d))
        return np.require(as_dense(X if whole else X[:, rows]), float, ["C", "W", "E"])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Precomputed)
            and self.nearest_semidefinite == other.nearest_semidefinite
            and (self.matrix is other.matrix or np.array_equal(self.matrix, other.matrix))
        )

    def __hash__(self) -> int:
        return hash(np.shape(self.matrix))

    def __repr__(self) -> str:
        return f"Precomputed({' × '.join(map(str, np.shape(self.matrix)))})"


_BY_NAME: dict[str, Callable[[], Kernel | None]] = {
    "linear": lambda: None,
    "rbf": RBF,
    "poly": Polynomial,
    "polynomial": Polynomial,
    "precomputed": Precomputed,
}


def as_kernel(given: Any) -> Kernel | None:
    """A kernel from itself, its name, a function or a Gram matrix. None is the plain x·z."""
    if given is None or isinstance(given, Kernel):
        return given
    if isinstance(given, str):
        if given.lower() not in _BY_NAME:
            raise InputError(f"unknown kernel {given!r}; choose from {', '.join(_BY_NAME)}")
        return _BY_NAME[given.lower()]()
    if isinstance(given, type):
        raise InputError(f"pass the kernel as {given.__name__}(), with the brackets")
    if callable(given):
        return FunctionKernel(given)
    if hasattr(given, "shape") or isinstance(given, list | tuple):
        return Precomputed(given)
    raise InputError(f"kernel must be RBF, Polynomial, a function or a Gram matrix, not {given!r}")


def inner_products(A: Matrix, B: Matrix) -> Array:
    """A·Bᵀ, dense. A sparse product is quickest with its smaller side dense, if that is small."""
    if isinstance(A, np.ndarray) or isinstance(B, np.ndarray):
        return A @ B.T
    few, many = (A, B) if A.shape[0] < B.shape[0] else (B, A)
    if few.shape[0] * few.shape[1] > min(50 * few.size, 4 * _BLOCK_CELLS):
        return (A @ B.T).toarray()
    products = many @ few.T.toarray()
    return products if many is A else products.T


def squared_norms(X: Matrix) -> Array:
    if isinstance(X, np.ndarray):
        return np.einsum("ij,ij->i", X, X)
    by_column = X.format == "csc"
    owners = X.indices if by_column else np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    return np.bincount(owners, X.data**2, X.shape[0]).astype(float, copy=False)


def _terms(X: Matrix) -> Array:
    """For each row, the most products that can round in an inner product with it."""
    is_dense = isinstance(X, np.ndarray)
    return np.full(len(X), X.shape[1]) if is_dense else np.diff(X.tocsr().indptr)


def _swapped(lifted: Array) -> Array:
    swapped = lifted.copy()
    swapped[:, -2], swapped[:, -1] = 1.0, lifted[:, -2]
    return swapped


def _moderate(values: Array, kernel: Kernel, advice: str) -> Array:
    if values.size and not -LARGEST_VALUE < values.min() <= values.max() < LARGEST_VALUE:
        raise InputError(f"the kernel {kernel!r} gives NaN or overflows on this data: {advice}")
    return values
