"""The one way in: what every entry point does with a formulation and the data."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypedDict

from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.kernels import Precomputed
from qpsvm.data.chunks import NOT_IN_CHUNKS, is_chunked
from qpsvm.data.dataset import Dataset, as_dataset
from qpsvm.data.labels import Multiclass
from qpsvm.data.matrix import as_matrix
from qpsvm.data.weights import ClassWeight
from qpsvm.kernels.rows import require_gram

_LINEAR_ONLY = (
    "on Dask data a formulation must be a loss and a penalty, with no kernel: map the rows with "
    "features=, or load them with .compute()"
)


class DataOptions(TypedDict, total=False):
    """The keywords that say how to take the data; `solve` describes them."""

    sample_weight: Any
    class_weight: ClassWeight
    positive: Any
    classes: Any
    extra: Mapping[str, Any] | None
    standardize: bool
    features: Callable[[Any], Any] | None


def prepare(
    formulation: Formulation, X: Any, y: Any, options: DataOptions
) -> tuple[Formulation, Dataset]:
    """The validated data, and the formulation with whatever it leaves to the data filled in."""
    return fitted(formulation, training_data(formulation, X, y, options))


def training_data(formulation: Formulation | None, X: Any, y: Any, options: DataOptions) -> Dataset:
    """The rows of one two-class problem, in memory."""
    if is_chunked(X):
        raise InputError(NOT_IN_CHUNKS)
    return require_one_problem(any_data(formulation, X, y, options))


def require_one_problem(data: Dataset) -> Dataset:
    return require_in_memory(require_two_classes(data))


def require_two_classes(data: Dataset) -> Dataset:
    if data.has_parts:
        raise InputError(
            f"this takes two classes: a Dataset of {data.classes} is for solve and tune"
        )
    return data


def require_in_memory(data: Dataset) -> Dataset:
    if data.survey is not None:
        raise InputError(NOT_IN_CHUNKS)
    return data


def any_data(
    formulation: Formulation | None,
    X: Any,
    y: Any,
    options: DataOptions,
    multiclass: Multiclass | None = None,
) -> Dataset:
    """Where there are no examples at all, X is the Gram matrix that the formulation holds."""
    if unknown := options.keys() - DataOptions.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    if formulation is not None:
        require_formulation(formulation)
        if formulation.kernel is not None and is_chunked(X):
            raise InputError(_LINEAR_ONLY)
        if isinstance(kernel := formulation.kernel, Precomputed):
            gram = X if kernel.matrix is None else kernel.matrix
            if shape := getattr(gram, "shape", ()):
                require_gram(min(shape), copies=2)  # before anything reads it
            X = gram if X is None else X
    labelling: dict[str, Any] = dict(options)
    standardize, features = labelling.pop("standardize", False), labelling.pop("features", None)
    return as_dataset(X, y, multiclass=multiclass, **labelling).transformed(standardize, features)


def fitted(formulation: Formulation, data: Dataset) -> tuple[Formulation, Dataset]:
    """The formulation with γ filled in, and the data with a precomputed kernel's rows as X."""
    kernel = formulation.kernel
    if data.survey is not None and (kernel or formulation.common_form(data) is None):
        raise InputError(_LINEAR_ONLY)
    if data.standardizer is not None and not isinstance(kernel, Precomputed):
        has_offset = formulation.offset and formulation.common_form(data) is not None
        data = data if (kernel.ignores_shifts if kernel else has_offset) else data.centred()
    if kernel is None:
        return formulation, data
    if not formulation.takes_kernel(data):
        raise InputError(
            f"{formulation.name} takes no kernel, since that needs the penalty ½‖θ‖²: map the "
            "rows with features= instead"
        )
    if not isinstance(kernel, Precomputed):
        return formulation.with_params(kernel=kernel.fitted(data)), data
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
            data = replace(data, X=X, standardizer=None, given_means=None)
    if not fits:
        raise InputError(
            f"a Gram matrix is square, with a row and a column for each of the {data.n:,} labels, "
            f"but this one is {shape[0]:,} × {shape[1]:,}"
        )
    return formulation, replace(data, feature_names=None)


def require_formulation(formulation: object) -> None:
    if not isinstance(formulation, Formulation):
        given = getattr(formulation, "__name__", None)
        hint = f"{given}(), with the brackets" if given else "one such as qpsvm.SoftMargin(C=1.0)"
        raise InputError(f"expected a formulation, not {type(formulation).__name__}: pass {hint}")


def is_left_out(formulation: object) -> bool:
    """Whether the data stands in the formulation's place, as in `tune(X, y)`."""
    if isinstance(formulation, type | str):
        require_formulation(formulation)
    return not isinstance(formulation, Formulation)
