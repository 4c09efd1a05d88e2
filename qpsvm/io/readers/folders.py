"""A folder of Parquet files, which Dask reads a partition at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from formulations.errors import InputError
from qpsvm.data.dataset import Dataset
from qpsvm.extras import missing_extra
from qpsvm.io.readers.features import Feature, build_table
from qpsvm.io.readers.for_model import model_table
from qpsvm.io.readers.frames import as_sheet, library_for
from qpsvm.io.readers.options import Missing, ReadOptions
from qpsvm.io.readers.roles import training_table
from qpsvm.io.readers.sheet import Sheet
from qpsvm.io.readers.table import Table

_HEAD_ROWS = 1000


def read_folder(
    path: Path, options: ReadOptions, trained: Dataset | None, carry: Sequence[str] = ()
) -> Table:
    """The columns get their roles from the first rows. X, the labels and the `parts` are lazy."""
    try:
        import dask
        import dask.array as da
        import dask.dataframe as dd
    except ImportError:
        raise missing_extra("Dask, which a folder needs,", "dask") from None
    if not any(path.rglob("*.parq*")) and not any(path.rglob("*.pq")):
        raise InputError("it is a folder, and holds no Parquet files")
    with library_for("Parquet"):
        frame = dd.read_parquet(path.absolute())
        heads = (each.head(_HEAD_ROWS) for each in frame.partitions if len(each))
        head, count = as_sheet(next(heads, frame._meta)), len(frame)
    convert: Callable[[Sheet], Table]
    if trained is None:
        first = _first_for_training(head, options)
        features = [Feature(place) for place in first.schema.places or ()]
        label = first.schema.label_place
        convert = partial(build_table, features=features, label=label, options=options, notes=())
    else:
        convert = partial(model_table, options=options, trained=trained, carry=carry)
        first = convert(head)
    read = dask.delayed(partial(_table_of, convert, first))
    parts = [read(place, each) for place, each in enumerate(frame.to_delayed())]

    def column(name: str, like: Any) -> Any:
        shape = (np.nan, *like.shape[1:])
        pieces = [da.from_delayed(getattr(each, name), shape, meta=like[:0]) for each in parts]
        return da.concatenate(pieces, allow_unknown_chunksizes=True)

    labels = None if first.labels is None else column("labels", first.labels.astype(object))
    notes = tuple(each for each in first.notes if trained is None and "missing" not in each)
    lazy = replace(first, X=column("X", first.X), labels=labels, parts=parts, rows_read=count)
    return replace(lazy, source_rows=None, gaps=None, carried={}, notes=notes)


def _first_for_training(head: Sheet, options: ReadOptions) -> Table:
    if options.missing == Missing.MEAN:
        raise InputError("--missing mean does not apply to training on a folder: use drop-rows")
    first = training_table(head, options)
    for place, name in zip(first.schema.places or (), first.feature_names or (), strict=True):
        if name != head.names[place]:
            raise InputError(
                f"{head.title(place)} holds categories, and a folder's features must be numbers: "
                f"write it as 0/1 columns, or use --drop {head.argument(place)}"
            )
    return first


def _table_of(convert: Callable[[Sheet], Table], first: Table, place: int, frame: Any) -> Table:
    if not len(frame):
        return Table(first.X[:0], None if first.labels is None else first.labels[:0])
    try:
        table = convert(as_sheet(frame))
    except InputError as error:
        raise InputError(f"in chunk {place}: {error}") from None
    return replace(table, rows_read=len(frame))
