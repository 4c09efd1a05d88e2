"""Validated training data, with what is needed to answer in the user's own terms."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array, Examples, Indices, Mask, Matrix, OrNone
from formulations.errors import InputError
from qpsvm.data.chunks import is_chunked
from qpsvm.data.labels import (
    NO_CLASS,
    Classes,
    Multiclass,
    SeveralClasses,
    as_labels,
    distinct,
    encode,
    encode_several,
    find_label,
    listing,
)
from qpsvm.data.matrix import as_matrix, column_names, is_sparse
from qpsvm.data.rows import Rows
from qpsvm.data.schema import Schema
from qpsvm.data.standardize import Standardizer, column_moments
from qpsvm.data.survey import Survey
from qpsvm.data.weights import (
    ClassWeight,
    as_weights,
    balancing_factors,
    class_factors,
    require_both_classes,
)
from qpsvm.limits import require_memory, require_width

# Marks what is of two classes wherever a problem is posed, so that no use there need test for it.
type OrSeveral = Any

_DESCRIBING = ("classes", "feature_names", "standardizer", "label_name", "schema")
_MOST_COPIED = 1 << 15  # cells of X; a copy of more would show in the time of a solve
_MOST_CENTRED = 1 << 22  # cells of a sparse X that standardizing makes dense unasked
_MOST_FRACTIONS = 100_000  # cells of X that are searched for them


@dataclass(frozen=True, eq=False)
class Dataset(Examples):
    """Finite rows and their classes, each class with some weight. Build one with `as_dataset`."""

    classes: Classes | OrSeveral
    feature_names: tuple[str, ...] | None = None
    standardizer: Standardizer | None = None  # already applied to X
    source_rows: Indices | None = None  # the user's index of each row, if some were left out
    label_name: str | None = None
    notes: tuple[str, ...] = ()  # what was left out or filled in while reading a file
    feature_map: "FeatureMap | None" = None  # already applied to X
    # The values that were given as fractions, for exact arithmetic to read as those.
    fractions: Mapping[float, Fraction] = field(default_factory=dict, kw_only=True)
    schema: Schema = field(default=Schema(), kw_only=True)
    gaps: Mask | None = field(default=None, kw_only=True)  # the cells of X that a mean fills
    sample_weights: Array | None = field(default=None, kw_only=True)  # before any class's factor
    # Where X is the caller's own array, the means that its columns had when it was given.
    given_means: Array | None = field(default=None, kw_only=True)
    # Where the rows are in chunks. X is then only this survey's sample, which stands for them.
    survey: Survey | OrNone = field(default=None, kw_only=True)

    @property
    def total_rows(self) -> int:
        return self.n if self.survey is None else sum(self.survey.sizes(self))

    @property
    def counts(self) -> Array:
        return self.weights if self.sample_weights is None else self.sample_weights

    @property
    def means(self) -> Array:
        """Each column's mean over the rows that count, before any standardizing."""
        return self._column_means() if self.given_means is None else self.given_means

    @property
    def is_as_given(self) -> bool:
        """False if the caller has since written to the array that X is."""
        if self.given_means is None:
            return True
        rounding = 1e-12 * Rows(self.X).spreads(centred=False) * self._scale
        return bool(np.allclose(self._column_means(), self.given_means, 1e-12, rounding))

    def require_as_given(self) -> None:
        if not self.is_as_given:
            raise InputError("X has been changed since the solve: solve again, or on a copy of it")

    @property
    def _scale(self) -> Array | float:
        return 1.0 if self.standardizer is None else self.standardizer.scale

    def _column_means(self) -> Array:
        if self.survey is not None:
            return column_moments(self.survey.moments_for(self))[0]
        used = self.counts > 0
        means = Rows(self.X).combine(used / np.count_nonzero(used))
        return means if self.standardizer is None else means * self._scale + self.standardizer.mean

    def variance(self) -> float:
        if self.standardizer is None or not is_sparse(self.X):
            return super().variance()
        return float(column_moments(self)[1].mean())  # as if it had been centred too

    @property
    def row_numbers(self) -> Indices:
        return np.arange(self.n) if self.source_rows is None else self.source_rows

    @property
    def summary(self) -> str:
        size = f"{self.total_rows:,} × {self.d:,}" + ", standardized" * bool(self.standardizer)
        column = "" if self.label_name is None else f" in {self.label_name!r}"
        return f"{size}, {self.classes}{column}"

    @property
    def has_parts(self) -> bool:
        return isinstance(self.classes, SeveralClasses)

    @property
    def several(self) -> SeveralClasses:
        """The classes of data that `has_parts`."""
        assert isinstance(self.classes, SeveralClasses)
        return self.classes

    @property
    def places(self) -> Indices:
        """Where each row's class is in `classes.labels`."""
        return self.classes.places(self.y)

    def parts(self) -> Iterator[tuple[Indices, Self]]:
        """Each two-class problem of several classes, after the positions of its rows."""
        several = self.several
        for part in several.parts.values():
            rows, data = np.arange(self.n), self
            if part.negative is not None:
                rows = np.flatnonzero((self.y == part.positive) | (self.y == part.negative))
                data = self.take(rows) if len(rows) < self.n else self
            signs, weights = np.where(data.y == part.positive, 1.0, -1.0), data.weights
            if several.balances_parts:
                weights = data.counts * balancing_factors(signs, data.counts)
            yield rows, replace(data, y=signs, weights=weights, classes=several.of_part(part))

    @cached_property
    def fingerprint(self) -> Array | None:
        """Two numbers that other rows, other labels or another order would change."""
        if not self.is_as_given or self.survey is not None:
            return None
        shares = np.random.RandomState(0).uniform(1, 2, self.n)  # a stream that never changes
        rows, mix = Rows(self.X), np.random.RandomState(1).uniform(1, 2, self.d)
        sizes = rows.magnitudes(np.zeros(self.d), shares)[1]
        return np.array(
            [
                mix @ (rows.combine(shares * self.y) / np.where(sizes, sizes, 1)),
                mix @ np.log1p(sizes),
            ]
        )

    def places_of(self, labels: NDArray[Any]) -> Indices:
        """For the labels of a new file, the place of the class that each names, if any."""
        places = np.full(len(labels), NO_CLASS)
        for label in distinct(labels):
            places[labels == label] = self.classes.place_of(label, self.schema.ignore_case is False)
        return places

    def weighted_rows(self) -> Self:
        """The data without its rows of no weight."""
        return self if self.weights.all() else self.take(np.flatnonzero(self.weights))

    def take(self, rows: Indices) -> Self:
        parts = {"X": self.X, "y": self.y, "weights": self.weights, "source_rows": self.row_numbers}
        parts |= {"gaps": self.gaps, "sample_weights": self.sample_weights}
        taken: dict[str, Any] = {k: each[rows] for k, each in parts.items() if each is not None}
        extra = {name: each[rows] for name, each in self.extra.items()}
        return replace(self, **taken, extra=extra, given_means=None)

    def filled_from(self, rows: Indices | Mask) -> Self:
        """The data with each missing cell at the mean of its column's known cells in `rows`."""
        if self.gaps is None:
            return self
        known = ~self.gaps[rows]
        means = self.X[rows].sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        return replace(self, X=np.where(self.gaps, means, self.X), given_means=None)

    def standardized(self) -> Self:
        """The data with every column at mean 0 and variance 1; a model remembers the map.

        A large sparse X is only scaled, until a problem needs it `centred`.
        """
        if self.standardizer is not None:
            return self
        standardizer = Standardizer.fit(
            self if self.survey is None else self.survey.moments_for(self)
        )
        X = standardizer.apply(self.X)
        scaled = replace(self, X=X, standardizer=standardizer, given_means=None)
        return scaled.centred() if self.n * self.d <= _MOST_CENTRED else scaled

    def centred(self) -> Self:
        """Standardized data with its columns at mean 0, even if that makes it dense."""
        if self.standardizer is None or not is_sparse(self.X):
            return self
        what = f"standardizing {self.n:,} × {self.d:,} sparse rows for this problem"
        require_memory(8.0 * self.n * self.d, what, "leave that out, or scale the columns yourself")
        shift, scale = column_moments(self)[0], self.standardizer.scale
        X = self.X.toarray()
        X -= shift
        return replace(self, X=X, standardizer=Standardizer(shift * scale, scale))

    def transformed(self, standardize: bool, features: Callable[[Any], Any] | None) -> Self:
        """The data standardized, and then mapped to φ(X), as far as each is asked for."""
        if self.feature_map is not None and (standardize or features is not None):
            raise InputError("this Dataset already has a feature map: pass the raw data")
        data = self.standardized() if standardize else self
        if features is None:
            return data
        mapping = FeatureMap(features, data.centred())
        X, unmapped = mapping.apply(mapping.inputs.X), replace(data, gaps=None, given_means=None)
        return replace(unmapped, X=X, feature_names=None, standardizer=None, feature_map=mapping)

    @property
    def inputs(self) -> "Dataset":
        """The data before any feature map: new rows must have its columns."""
        return self if self.feature_map is None else self.feature_map.inputs

    def new_rows(self, X: Any) -> Matrix:
        """A user's rows to predict, validated and encoded. Named columns may be in any order."""
        return self.encoded(as_matrix(self.own_columns(X)))

    def own_columns(self, X: Any) -> Any:
        names, given = self.inputs.feature_names, column_names(X)
        if names and given and given != names:
            if missing := [name for name in names if name not in given]:
                raise InputError(f"X lacks columns that the model needs: {listing(missing)}")
            X = X[[X.columns[given.index(name)] for name in names]]
        X = X if hasattr(X, "shape") else as_matrix(X)
        if len(X.shape) == 2 and X.shape[1] != self.inputs.d:
            raise InputError(f"X has {X.shape[1]} columns but the model has {self.inputs.d}")
        return X

    def without_rows(self) -> "DataWithoutRows":
        """Only what describes the data. A feature map keeps two rows to be known by."""
        mapping = self.feature_map and replace(
            self.feature_map, inputs=replace(self.inputs.without_rows(), X=self.inputs.X[:2].copy())
        )
        named = {name: getattr(self, name) for name in _DESCRIBING}
        return DataWithoutRows(
            *(np.empty((0, self.d)), np.empty(0), np.empty(0)),
            **named,
            feature_map=mapping,
            given_means=None if mapping else self.means,
            rows_trained_on=self.total_rows,
        )

    def encoded(self, X: Matrix) -> Matrix:
        """New rows, standardized and mapped as these were."""
        standardizer = self.inputs.standardizer
        X = X if standardizer is None else standardizer.apply(X)
        return X if self.feature_map is None else self.feature_map.apply(X)

    def __repr__(self) -> str:
        return f"Dataset({self.summary})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DataWithoutRows(Dataset):
    """All that describes training data that is not at hand. X has its columns and no rows."""

    rows_trained_on: int
    recorded_print: Array | None = None

    @property
    def fingerprint(self) -> Array | None:
        return self.recorded_print

    @property
    def is_as_given(self) -> bool:
        return True

    @property
    def n(self) -> int:
        return self.rows_trained_on


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """`function` takes a matrix of rows like those of `inputs`, and returns their φ(x)."""

    function: Callable[[Any], Any]
    inputs: Dataset

    def __post_init__(self) -> None:
        if not callable(self.function) or isinstance(self.function, type):
            raise InputError(
                "features must be a function of X, such as qpsvm.PolynomialFeatures(2), "
                f"not {self.function!r}"
            )

    def apply(self, X: Matrix) -> Matrix:
        features = self.function(X)
        try:
            mapped = as_matrix(features)
        except InputError as error:
            raise InputError(f"after the feature map, {error}") from None
        if mapped.shape[0] != X.shape[0]:
            raise InputError(f"the feature map made {mapped.shape[0]} rows out of {X.shape[0]}")
        return mapped


def as_dataset(
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    class_weight: ClassWeight = None,
    positive: Any = None,
    classes: Sequence[Any] | None = None,
    multiclass: Multiclass | None = None,
    extra: Mapping[str, Any] | None = None,
) -> Dataset:
    """Validate X and y. A `Dataset` passes through, so that one validation serves many solves.

    `positive` is the +1 class, against all others. `classes` keeps only the rows of a pair.
    X may be a Dask array or DataFrame: that takes one pass, and keeps only a sample.
    `multiclass` keeps any number of classes apart, for `solve` and `tune`. `extra` holds more data
    for each row, by name, which follows the rows wherever they go.
    """
    if isinstance(X, Dataset):
        own = getattr(X.classes, "multiclass", None)
        given = (y, sample_weight, class_weight, positive, classes)
        if any(each is not None for each in given) or multiclass not in (None, own):
            raise InputError("a Dataset already holds its labels and weights: pass it alone")
        return X if extra is None else replace(X, extra={**X.extra, **_per_row(extra, X.n)})
    if is_chunked(X):
        if extra is not None:
            raise InputError("extra is for a formulation's own build, which takes no Dask data")
        survey = Survey.of(X, y, sample_weight)
        data = as_dataset(
            survey.sample.X,
            survey.sample_labels,
            sample_weight=survey.sample.weights,
            class_weight=class_weight,
            positive=positive,
            classes=classes,
            multiclass=multiclass,
        )
        title = _title(y)
        return replace(
            data, feature_names=column_names(X), label_name=title, survey=survey, given_means=None
        )
    matrix = as_matrix(X)
    require_width(matrix.shape[1], f"a matrix of {matrix.shape[1]:,} columns")
    labels = as_labels(y, matrix.shape[0])
    weights = as_weights(sample_weight, len(labels))
    kept, more = None, {} if extra is None else _per_row(extra, len(labels))
    if classes is not None:
        kept = _rows_of(labels, classes, multiclass is None)
        matrix, labels, weights = matrix[kept], labels[kept], weights[kept]
        more = {name: each[kept] for name, each in more.items()}
    counts, balanced = None if class_weight is None else weights, class_weight == "balanced"
    if class_weight is not None:
        weights = weights * class_factors(class_weight, labels)
    named: Any
    if multiclass is None:
        signs, named = encode(labels, positive)
        if sample_weight is not None or class_weight is not None:
            require_both_classes(signs, weights, named)
    elif positive is not None:
        raise InputError("positive makes two classes of them all: give that or multiclass")
    else:
        signs, named = encode_several(labels, multiclass, weights > 0, balanced)
    if balanced:
        weights = weights * balancing_factors(signs, weights)
    names, fractions = (
        column_names(X),
        _fractions(X if matrix.size <= _MOST_FRACTIONS else None, sample_weight, class_weight),
    )
    is_small = matrix.size <= _MOST_COPIED
    data = Dataset(
        matrix.copy() if is_small else matrix,
        signs,
        weights,
        named,
        names,
        None,
        kept,
        _title(y),
        extra=more,
        fractions=fractions,
        sample_weights=counts,
    )
    return data if is_small else replace(data, given_means=data.means)


def _title(y: Any) -> str | None:
    """The name of a Series, so that a saved model finds its labels."""
    return str(y.name) if hasattr(y, "index") and getattr(y, "name", None) is not None else None


def _fractions(*given: Any) -> dict[float, Fraction]:
    found: dict[float, Fraction] = {}
    for values in given:
        if isinstance(values, Mapping):
            values = list(values.values())
        if values is not None and not is_sparse(values) and not isinstance(values, str):
            cells = np.asarray(values)
            if cells.dtype == object:
                found |= {float(each): each for each in cells.flat if type(each) is Fraction}
    return found


def _per_row(extra: Mapping[str, Any], n: int) -> dict[str, NDArray[Any]]:
    if not hasattr(extra, "items"):
        raise InputError('extra holds data for each row by name, as in extra={"group": z}')
    arrays = {
        str(name): each.tocsr(copy=True) if is_sparse(each) else np.array(each)
        for name, each in extra.items()
    }
    for name, each in arrays.items():
        if each.shape[:1] != (n,):
            raise InputError(
                f"lengths differ: X has {n} rows but extra[{name!r}] has shape {each.shape}"
            )
    return arrays


def _rows_of(labels: NDArray[Any], classes: Sequence[Any], is_pair: bool) -> Indices:
    present = distinct(labels)
    named = [find_label(wanted, present) for wanted in classes]
    if len(set(named)) < max(2, len(named)) or (is_pair and len(named) > 2):
        raise InputError(f"classes must name two different classes, not {list(classes)}")
    return np.flatnonzero(np.logical_or.reduce([labels == each for each in named]))
