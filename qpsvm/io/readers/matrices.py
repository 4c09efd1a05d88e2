"""Dropped columns in the formats that hold a ready matrix: LIBSVM and .npz."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qpsvm.io.readers.options import ReadOptions
from qpsvm.io.readers.sheet import find_columns
from qpsvm.io.readers.table import Table


def without_dropped(table: Table, options: ReadOptions) -> Table:
    if not options.drop:
        return table
    names = table.feature_names or tuple(f"feature {i + 1}" for i in range(table.X.shape[1]))
    kept = np.delete(np.arange(len(names)), list(find_columns(options.drop, names, "--drop")))
    return replace(table, X=table.X[:, kept], feature_names=tuple(names[i] for i in kept))


def feature_columns(names: Sequence[str] | None) -> list[int] | None:
    """The columns that were kept, if these are the names that `without_dropped` gave them."""
    if names and all(re.fullmatch(r"feature [1-9]\d*", name) for name in names):
        return [int(name.split()[1]) - 1 for name in names]
    return None
