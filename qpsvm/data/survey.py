"""The first pass over rows in chunks: it validates them, counts them and draws a sample."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array, Examples, Indices, Matrix
from formulations.errors import InputError
from qpsvm.data.chunks import Chunk, Chunks
from qpsvm.data.labels import as_labels, distinct, listing
from qpsvm.data.matrix import as_matrix
from qpsvm.data.rows import Rows
from qpsvm.data.weights import as_weights

SAMPLE_CELLS = 1 << 22
MOST_COLUMNS = 2000
_MOST_LABELS = 1000
_ROWS_A_COLUMN = 20
_BLOCK_CELLS = 1 << 18


class _Stratum(NamedTuple):
    """The rows of one label in one chunk."""

    chunk: int
    label: Any
    size: int
    total: float
    mean: Array
    variance: Array
    positions: Indices  # of the sample, in the chunk
    X: Array
    weights: Array  # that stand for the whole stratum


@dataclass(frozen=True, eq=False)
class Survey:
    """Some rows of each label from each chunk, at weights that add up to those of all its rows.

    So the sample has every class in its true share, however rare it is and however X is sorted.
    """

    chunks: Chunks
    labels: tuple[Any, ...]
    counts: Indices  # of rows, by chunk and label
    moments: Examples  # two rows for each label, with its mean and variance; y holds its place
    sample: Examples  # y holds the label's place
    numbers: Indices  # of the sample's rows
    copies: Array  # how many rows each of them stands for

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> Self:
        chunks, d = Chunks.of(X, y, sample_weight), X.shape[1]
        if d > MOST_COLUMNS:
            raise InputError(f"rows in chunks may have {MOST_COLUMNS:,} columns, and X has {d:,}")
        quota = rows_within(SAMPLE_CELLS, d) / len(chunks)
        strata = chunks.fold(partial(_strata, quota), _joined)
        if not strata:
            raise InputError("X is empty")
        labels = distinct(np.array([each.label for each in strata], dtype=object))
        places = np.array([labels.index(each.label) for each in strata])
        counts = np.zeros((len(chunks), len(labels)), np.intp)
        counts[[each.chunk for each in strata], places] = [each.size for each in strata]
        starts = np.cumsum([0, *counts.sum(axis=1)])
        sizes = [len(each.X) for each in strata]
        rows = np.concatenate([each.X for each in strata])
        weights = np.concatenate([each.weights for each in strata])
        return cls(
            chunks,
            tuple(labels),
            counts,
            _moments(strata, places),
            Examples(rows, np.repeat(places, sizes), weights),
            np.concatenate([starts[each.chunk] + each.positions for each in strata]),
            np.repeat([each.size / len(each.X) for each in strata], sizes),
        )

    @property
    def sample_labels(self) -> NDArray[Any]:
        return np.array(self.labels)[self.sample.y.astype(np.intp)]

    def places_of(self, data: Examples) -> Indices:
        """The label's place for each row of data that was made from the sample."""
        return self.sample.y[data.row_numbers].astype(np.intp)

    def sizes(self, data: Examples) -> list[int]:
        """How many rows each chunk has of the labels that the data has."""
        return self.counts[:, np.unique(self.places_of(data))].sum(axis=1).tolist()

    def moments_for(self, data: Examples) -> Examples:
        """A few rows with the mean and the variance of all those that the data stands for."""
        used = np.isin(self.moments.y, self.places_of(data))
        return Examples(self.moments.X[used], self.moments.y[used], self.moments.weights[used])


def rows_within(cells: int, d: int) -> int:
    return max(cells // max(d, 8), _ROWS_A_COLUMN * d)


def validated(chunk: Chunk) -> tuple[Matrix, NDArray[Any], Array]:
    """Its X, labels and weights."""
    X = as_matrix(chunk.X)
    return X, as_labels(chunk.y, X.shape[0]), as_weights(chunk.weights, X.shape[0])


def dense_blocks(X: Matrix) -> Any:
    """A few rows at a time, with their places: in float64, and each row's numbers together."""
    step = max(256, _BLOCK_CELLS // X.shape[1])
    for start in range(0, X.shape[0], step):
        place = slice(start, start + step)
        yield place, np.ascontiguousarray(Rows(X[place]).dense(), dtype=float)


def _strata(quota: float, chunk: Chunk) -> list[_Stratum]:
    if not chunk.X.shape[0]:
        return []
    X, labels, weights = validated(chunk)
    present, random = list(dict.fromkeys(distinct(labels))), np.random.default_rng(chunk.place)
    if len(present) > _MOST_LABELS:
        raise InputError(
            f"y has {len(present):,} values ({listing(present)}), which are no classes"
        )
    members = [labels == label for label in present]
    origin = Rows(X[:1]).dense()[0]  # about a row, a far column's variance keeps its digits
    sums, squares = np.zeros((2, len(present), X.shape[1]))
    for place, block in dense_blocks(X):
        shares, apart = np.array([each[place] for each in members]) * weights[place], block - origin
        sums += shares @ apart
        squares += shares @ np.square(apart, out=apart)
    found = []
    for label, rows, first, second in zip(present, members, sums, squares, strict=True):
        total, count = float(weights @ rows), int(np.count_nonzero(rows))
        pool = np.flatnonzero(rows & (weights > 0) if total else rows)
        size = min(len(pool), max(2, round(quota / len(present))))
        taken = np.sort(random.choice(pool, size, replace=False, shuffle=False))
        # Whole numbers, so that without weights they add up to the count exactly.
        raised = weights[taken] * (len(pool) // size + (np.arange(size) < len(pool) % size))
        mean = first / (total or 1)
        variance = (second / (total or 1) - mean**2).clip(0)
        sample = taken, Rows(X[taken]).dense(), raised * (total / (raised.sum() or 1))
        found.append(_Stratum(chunk.place, label, count, total, origin + mean, variance, *sample))
    return found


def _joined(*lists: list[_Stratum]) -> list[_Stratum]:
    return [each for strata in lists for each in strata]


def _moments(strata: list[_Stratum], places: Indices) -> Examples:
    totals, means, variances = (
        np.array([getattr(each, name) for each in strata]) for name in ("total", "mean", "variance")
    )
    rows, weights = [], []
    for place in range(places.max() + 1):
        own = places == place
        shares, first = totals[own] / (totals[own].sum() or 1), means[own][0]
        mean = first + shares @ (means[own] - first)
        spread = np.sqrt(shares @ (variances[own] + (means[own] - mean) ** 2))
        rows += [mean - spread, mean + spread]
        weights += [totals[own].sum() / 2] * 2
    return Examples(
        np.array(rows), np.floor(np.arange(len(rows)) / 2, dtype=float), np.array(weights)
    )
