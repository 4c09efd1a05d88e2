"""Dropped columns and limits for the formats that hold a ready matrix: LIBSVM and .npz."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from formulations.errors import InputError
from qpsvm.files.options import ReadOptions
from qpsvm.files.sheet import find_columns
from qpsvm.files.table import Table
from qpsvm.limits import require_memory

_MOST_FEATURES = 2**31 - 1
_BYTES_PER_FEATURE = 128  # a solve keeps several dense vectors of this length, and reports one


def require_width(width: int, what: str) -> None:
    """Refuse a sparse matrix whose θ could not be held, however few its entries."""
    instead = "renumber the features that occur from 1, or hash them into fewer"
    if width > _MOST_FEATURES:
        raise InputError(
            f"{what} means a θ of {8 * width // 10**9:,} GB, and the limit is "
            f"{_MOST_FEATURES:,} features: {instead}"
        )
    require_memory(_BYTES_PER_FEATURE * width, what, instead)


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
