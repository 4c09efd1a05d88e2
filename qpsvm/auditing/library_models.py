"""Judge the models that LIBSVM and LIBLINEAR wrote, on the data that they were trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from formulations.base import Answer, Array, Matrix
from formulations.errors import InputError
from formulations.kernels import RBF, Kernel, Polynomial, Precomputed
from formulations.soft_margin import SoftMargin, SoftMarginDual
from qpsvm.auditing.candidate import as_candidate
from qpsvm.auditing.judge import Judge, judge_of, liblinear_judge
from qpsvm.auditing.support_vectors import alpha_at, alpha_by_row
from qpsvm.core.inputs import require_in_memory
from qpsvm.data.dataset import Dataset
from qpsvm.data.labels import listing
from qpsvm.io.readers.model_files import LiblinearModel, LibraryModel, LibsvmModel


def with_their_rows(
    models: Sequence[LibraryModel], data: Dataset
) -> Iterator[tuple[LibraryModel, Dataset]]:
    """Each of the data's parts, after the model that was trained on it."""
    labels = sorted({label for each in models for label in each.labels})
    if labels != list(data.classes.labels):
        raise InputError(
            f"the model's labels are {listing(labels)}, and the data's "
            f"{listing(data.classes.labels)}"
        )
    by_labels = {frozenset(each.labels): each for each in models}
    for _, part in data.parts():
        classes = part.classes
        if classes.against_rest:  # LIBLINEAR gives the rest no class's weight
            part = replace(part, weights=np.where(part.y > 0, part.weights, part.counts))
        yield by_labels[frozenset(classes.labels[classes.against_rest :])], part


def orientation(model: LibraryModel, data: Dataset, chosen: bool) -> float:
    """+1 if the model's first label is the data's positive class, and −1 if it is the negative.

    Where the labels differ and the user has `chosen` the positive class, it is the model's greater.
    """
    if len(model.labels) == 1:
        return 1.0
    classes, (first, second) = data.classes, model.labels
    if {first, second} == {classes.negative, classes.positive}:
        return 1.0 if first == classes.positive else -1.0
    if not chosen:
        raise InputError(
            f"the model's labels are {first:g} and {second:g}, and the data's "
            f"{listing([classes.negative, classes.positive])}: say with --positive which class "
            f"the model calls {max(first, second):g}"
        )
    return 1.0 if first > second else -1.0


def model_answer(model: LibraryModel, data: Dataset, sign: float) -> Answer:
    require_in_memory(data)
    if isinstance(model, LiblinearModel):
        return as_candidate(data, sign * _theta(model.weights, data), sign * model.intercept)
    signed, theta0 = sign * model.coefficients, -sign * model.rho
    if model.kernel == "precomputed":  # index 0 holds the row's number
        serials = model.vectors[:, [0]].toarray().ravel().astype(int)
        places = data.schema.places
        own = np.take(places, data.row_numbers) if places else data.row_numbers + 1
        row_of = {serial: row for row, serial in enumerate(own.tolist())}
        rows = np.array([row_of.get(each, -1) for each in serials])
        return as_candidate(data, None, theta0, alpha_at(data, rows, signed))
    vectors = _vectors(model, data)
    theta = vectors.T @ signed if model.kernel == "linear" else None
    return as_candidate(data, theta, theta0, alpha_by_row(data, vectors, signed))


def own_judge(
    model: LibraryModel, data: Dataset, tol: float, C: float | None, free_bias: bool
) -> Judge:
    """The problem that the library was solving. `free_bias` is LIBLINEAR's -R."""
    if C is None:
        hint = "the libraries' default is 1"
        if isinstance(model, LibsvmModel):
            hint = f"its largest α is {np.abs(model.coefficients).max():.9g}, so C is at least that"
        raise InputError(f"a model file does not record C: give it with -C ({hint})")
    if isinstance(model, LibsvmModel):
        if model.kernel == "linear":
            return judge_of(SoftMargin(C), data, tol)
        return judge_of(SoftMarginDual(C, kernel=_kernel(model)), data, tol)
    bias = None if free_bias and model.bias > 0 else model.bias
    return liblinear_judge(data, tol, C, squared=model.squared, l1=model.l1, bias=bias)


def _kernel(model: LibsvmModel) -> Kernel:
    given = model.parameters
    if model.kernel == "polynomial":
        return Polynomial(int(given["degree"]), given["gamma"], given["coef0"])
    return RBF(given["gamma"]) if model.kernel == "rbf" else Precomputed()


def _theta(weights: Array, data: Dataset) -> Array:
    """Neither a model nor a sparse file counts the last columns if they are all zero."""
    if weights[data.d :].any() or (len(weights) < data.d and abs(data.X[:, len(weights) :]).sum()):
        raise InputError(f"the model has {len(weights):,} features and the data {data.d:,}")
    return np.append(weights, np.zeros(data.d))[: data.d]


def _vectors(model: LibsvmModel, data: Dataset) -> Matrix:
    """The support vectors in the data's columns, whose indices start at 1 unless it has a 0."""
    from_zero = model.vectors[:, [0]].nnz or data.schema.index_base == 0
    vectors = model.vectors[:, int(not from_zero) :]
    if vectors[:, data.d :].count_nonzero():
        raise InputError(f"the model has {vectors.shape[1]:,} features and the data {data.d:,}")
    vectors.resize((vectors.shape[0], data.d))
    return vectors
