"""Compute a fold's kernel values once, for every setting to share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from formulations.base import Array, Matrix
from formulations.kernels import RBF, Kernel, Polynomial, Precomputed
from qpsvm.data.dataset import Dataset
from qpsvm.kernels.rows import KernelRows

# Past this, the columns that the solver asks for can be a small share of the whole matrix.
_MOST_ROWS = 5000


class _Tested(Precomputed):
    """A Gram matrix whose definiteness no solve need test again."""

    @property
    def definite(self) -> bool:
        return True


@dataclass(frozen=True)
class StoredKernels:
    """One fold under each of several kernels. The RBF kernels among them share their distances."""

    kernels: Sequence[Kernel | None]
    training: Dataset
    validation: Dataset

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
        if type(rows.kernel) is RBF and len(self._gammas) > 1:
            share = rows.kernel.gamma / max(self._gammas)
            among, across = (np.exp(scaled := share * each, out=scaled) for each in self._exponents)
        elif isinstance(kernel, Precomputed):
            among, across = rows.matrix.dense(), validation.X[:, training.row_numbers]
        else:
            among, across = rows.matrix.dense(), rows.kernel(self._new_rows, training.X)
        stored = Dataset(
            among,
            training.y,
            training.weights,
            training.classes,
            sample_weights=training.sample_weights,
        )
        return _Tested(), stored, replace(validation, X=across, given_means=None)

    @cached_property
    def _new_rows(self) -> Matrix:
        return self.training.encoded(self.validation.X)

    @cached_property
    def _gammas(self) -> set[Any]:
        return {each.fitted(self.training).gamma for each in self.kernels if type(each) is RBF}

    @cached_property
    def _exponents(self) -> tuple[Array, Array]:
        """At the largest γ, so that scaling them only shrinks their rounding."""
        kernel, X = RBF(max(self._gammas)), self.training.X
        centres = kernel.prepare(X, X)
        among = kernel.exponents(centres, centres)
        among = np.minimum(among, among.T)
        np.fill_diagonal(among, 0.0)
        return among, kernel.exponents(kernel.prepare(self._new_rows, X), centres)
