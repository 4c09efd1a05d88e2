"""Compute a fold's kernel values once, for every setting to share."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from formulations.base import Array, Indices, Matrix
from formulations.kernels import RBF, Kernel, Polynomial, Precomputed
from qpsvm.data.dataset import Dataset
from qpsvm.kernels.gram import exp_in_place
from qpsvm.kernels.rows import KernelRows
from qpsvm.studies.splits import Fold

# Past this, the columns that the solver asks for can be a small share of the whole matrix.
_MOST_ROWS = 5000


class _Tested(Precomputed):
    """A Gram matrix whose definiteness no solve need test again."""

    @property
    def definite(self) -> bool:
        return True


@dataclass(frozen=True)
class Distances:
    """An RBF kernel's exponents among the ascending `rows` of X, for every fold and γ to share."""

    X: Matrix
    rows: Indices
    _known: list[tuple[RBF, Array]] = field(default_factory=list)

    def of(self, fold: Fold, kernel: RBF) -> tuple[RBF, Array, Array]:
        """The kernel that first asked, with its exponents for the fold's two parts."""
        if not self._known:
            self._known.append((kernel, _exponents_among(self.X[self.rows], kernel)))
        kernel, among = self._known[0]
        training, validation = (self.rows.searchsorted(part) for part in fold)
        return kernel, among[training].take(training, 1), among[validation].take(training, 1)


@dataclass(frozen=True)
class StoredKernels:
    """One fold under each of the `kernels`. It has `distances` if all folds see the rows alike."""

    kernels: list[Kernel | None]
    training: Dataset
    validation: Dataset
    fold: Fold
    distances: Distances | None

    def fold_for(
        self, kernel: Kernel | None, offset: bool
    ) -> tuple[Kernel | None, Dataset, Dataset]:
        """The same fold with each row given as K against the training rows, where that pays."""
        training, validation = self.training, self.validation
        # A polynomial's own features are better conditioned than its Gram matrix.
        is_large = training.n + validation.n > _MOST_ROWS
        if kernel is None or isinstance(kernel, Polynomial) or is_large:
            return kernel, training, validation
        rows = KernelRows(training, kernel, offset)
        if not rows.serves_parts or not rows.matrix.fits_budget:
            return kernel, training, validation
        if type(rows.kernel) is RBF:
            known, *exponents = self._exponents
            among, across = (exp_in_place(rows.kernel.gamma / known.gamma * e) for e in exponents)
        elif isinstance(kernel, Precomputed):
            among, across = rows.matrix.dense(), validation.X[:, training.row_numbers]
        else:
            among, across = rows.matrix.dense(), rows.kernel(self._new_rows, training.X)
        weights = training.weights
        stored = Dataset(
            among, training.y, weights, training.classes, sample_weights=training.counts
        )
        return _Tested(), stored, replace(validation, X=across, given_means=None)

    @cached_property
    def _new_rows(self) -> Matrix:
        return self.training.encoded(self.validation.X)

    @cached_property
    def _exponents(self) -> tuple[Any, Array, Array]:
        """At the largest γ, so that scaling them only shrinks their rounding."""
        X, each_rbf = self.training.X, {each for each in self.kernels if type(each) is RBF}
        kernel = RBF(max(each.fitted(self.training).gamma for each in each_rbf))
        if self.distances is not None and len(self.distances.rows) <= _MOST_ROWS:
            return self.distances.of(self.fold, kernel)
        across = kernel.exponents(kernel.prepare(self._new_rows, X), kernel.prepare(X, X))
        return kernel, _exponents_among(X, kernel), np.ascontiguousarray(across)


def _exponents_among(X: Matrix, kernel: RBF) -> Array:
    points = kernel.prepare(X, X)
    among = kernel.exponents(points, points)
    among = np.minimum(among, among.T, order="C")
    np.fill_diagonal(among, 0.0)
    return among
