"""Bring a formulation's kernel and the data together."""

from dataclasses import replace
from typing import Any, TypeVar

from formulations.base import Formulation
from formulations.errors import InputError
from formulations.kernels import Kernel, Precomputed
from qpsvm.data.dataset import Dataset
from qpsvm.data.matrix import as_matrix
from qpsvm.kernels.rows import require_gram

Posed = TypeVar("Posed", bound=Formulation)


def kernel_of(formulation: object) -> Kernel | None:
    return getattr(formulation, "kernel", None)


def rows_or_gram(X: Any, formulation: object) -> Any:
    """X; or, where there are no examples at all, the Gram matrix that the formulation holds."""
    kernel = kernel_of(formulation)
    if not isinstance(kernel, Precomputed):
        return X
    gram = X if kernel.matrix is None else kernel.matrix
    if shape := getattr(gram, "shape", ()):
        require_gram(min(shape), copies=2)  # before anything reads it
    return gram if X is None else X


def kernel_data(formulation: Posed, data: Dataset) -> tuple[Posed, Dataset]:
    """The formulation with γ filled in, and the data with a precomputed kernel's rows as X."""
    kernel = kernel_of(formulation)
    if kernel is None:
        return formulation, data
    if not isinstance(kernel, Precomputed):
        return replace(formulation, kernel=kernel.fitted(data)), data  # type: ignore[call-arg]
    if kernel.matrix is None and data.standardizer is not None:
        raise InputError("a Gram matrix cannot be standardized: standardize the rows it came from")
    if kernel.matrix is None:
        shape, fits = data.X.shape, data.source_rows is not None or data.n == data.d
    else:
        matrix = as_matrix(kernel.matrix)
        shape, count = matrix.shape, int(data.row_numbers.max()) + 1
        fits = shape[1] == shape[0] >= count and (data.source_rows is not None or count == shape[0])
        if fits:
            X = matrix if data.source_rows is None else matrix[data.source_rows]
            data = replace(data, X=X, standardizer=None)
    if not fits:
        raise InputError(
            f"a Gram matrix is square, with a row and a column for each of the {data.n:,} labels, "
            f"but this one is {shape[0]:,} × {shape[1]:,}"
        )
    return formulation, replace(data, feature_names=None)
