"""Choose among the columns of a format that holds a ready matrix."""

from dataclasses import replace

import numpy as np

from formulations.errors import InputError
from qpsvm.data.dataset import Dataset
from qpsvm.io.readers.options import ReadOptions
from qpsvm.io.readers.sheet import find_columns
from qpsvm.io.readers.table import Table


def without_dropped(table: Table, options: ReadOptions) -> Table:
    if not options.drop:
        return table
    names = tuple(f"feature {i + 1}" for i in range(table.X.shape[1]))
    kept = np.delete(np.arange(len(names)), list(find_columns(options.drop, names, "--drop")))
    return replace(
        table,
        X=table.X[:, kept],
        feature_names=tuple(names[i] for i in kept),
        schema=replace(table.schema, width=len(names), places=tuple(kept.tolist())),
    )


def matrix_places(trained: Dataset) -> list[int] | None:
    """The columns that a model kept of a ready matrix, if not all."""
    schema = trained.schema
    return list(schema.places) if schema.places and schema.label_place is None else None


def as_trained(table: Table, options: ReadOptions, trained: Dataset) -> Table:
    """The model's columns: those that it kept in training, or else those left by `--drop`."""
    places, width = matrix_places(trained), table.X.shape[1]
    left = without_dropped(table, options)
    if places and width != trained.d and width > max(places):
        if options.drop and not set(places) <= set(left.schema.places or ()):
            raise InputError("the model needs a column that --drop names: leave it out")
        left = replace(table, X=table.X[:, places])
    if left.X.shape[1] != trained.d:
        raise InputError(f"the model takes {trained.d} columns and it has {left.X.shape[1]}")
    return replace(left, feature_names=trained.feature_names)
