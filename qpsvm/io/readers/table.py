"""What every reader returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from formulations.base import Array, Indices, Matrix
from qpsvm.data.dataset import Dataset
from qpsvm.data.schema import Schema


@dataclass(frozen=True, eq=False)
class Table:
    """A file's features and labels, with a note for everything left out or filled in."""

    X: Matrix
    labels: NDArray[Any] | None
    feature_names: tuple[str, ...] | None = None
    label_name: str | None = None
    notes: tuple[str, ...] = ()
    source_rows: Indices | None = None  # each row's index in the file, if some were left out
    gaps: NDArray[Any] | None = None  # the cells of X that a mean fills
    schema: Schema = field(default_factory=Schema)
    carried: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # ids or groups, beside X
    unseen: Array | None = None  # each row's squared length in columns that a model lacks
    parts: Sequence[Any] = ()  # of a folder: a delayed table for each partition
    rows_read: int = 0  # of a folder or a partition, before any were left out

    def describe(self, data: Dataset) -> Dataset:
        """Data that was made from this table's X, with the names and row numbers of the file."""
        taken = slice(None) if data.source_rows is None else data.source_rows
        return replace(
            data,
            feature_names=self.feature_names,
            label_name=self.label_name,
            source_rows=data.source_rows if self.source_rows is None else self.source_rows[taken],
            gaps=None if self.gaps is None else self.gaps[taken],
            extra={name: each[taken] for name, each in self.carried.items()},
        )

    def __repr__(self) -> str:
        rows, columns = self.X.shape
        return f"Table({rows} × {columns}, {'un' if self.labels is None else ''}labelled)"
