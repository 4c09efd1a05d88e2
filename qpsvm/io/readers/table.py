"""What every reader returns."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from formulations.base import Indices, Matrix


@dataclass(frozen=True, eq=False)
class Table:
    """A file's features and labels, with a note for everything left out or filled in."""

    X: Matrix
    labels: NDArray[Any] | None
    feature_names: tuple[str, ...] | None = None
    label_name: str | None = None
    notes: tuple[str, ...] = ()
    source_rows: Indices | None = None  # each row's index in the file, if some were left out

    def __repr__(self) -> str:
        rows, columns = self.X.shape
        return f"Table({rows} × {columns}, {'un' if self.labels is None else ''}labelled)"
