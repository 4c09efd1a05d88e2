"""Compute a fold's kernel values once, for every C to share."""

from dataclasses import replace

from formulations.kernels import Kernel, Polynomial, Precomputed
from qpsvm.data.dataset import Dataset
from qpsvm.kernels.rows import KernelRows

# Past this, the columns that the solver asks for can be a small share of the whole matrix.
_MOST_ROWS = 5000


class _Tested(Precomputed):
    """A Gram matrix whose definiteness no solve need test again."""

    @property
    def definite(self) -> bool:
        return True


def with_stored_kernel(
    kernel: Kernel, offset: bool, training: Dataset, validation: Dataset
) -> tuple[Kernel, Dataset, Dataset]:
    """The same fold with each row given as K against the training rows, where that pays."""
    # A polynomial's own features are better conditioned than its Gram matrix.
    if isinstance(kernel, Polynomial) or training.n + validation.n > _MOST_ROWS:
        return kernel, training, validation
    rows = KernelRows(training, kernel, offset)
    is_changed = rows.centre is not None or kernel.nearest_semidefinite
    if is_changed or rows.partly_tested or not rows.matrix.fits_budget:
        return kernel, training, validation
    if isinstance(kernel, Precomputed):
        across = validation.X[:, training.row_numbers]
    else:
        across = rows.kernel(training.encoded(validation.X), training.X)
    stored = Dataset(rows.matrix.dense(), training.y, training.weights, training.classes)
    return _Tested(), stored, replace(validation, X=across)
