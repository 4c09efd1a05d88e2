"""Tables that a library reads whole: ARFF, Excel and Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from formulations.errors import InputError
from qpsvm.data.labels import listing
from qpsvm.data.schema import Schema
from qpsvm.extras import missing_extra
from qpsvm.io.readers.delimited import read_delimited
from qpsvm.io.readers.options import ReadOptions
from qpsvm.io.readers.sheet import Column, Sheet, distinct_names
from qpsvm.io.readers.source import damage_in, open_text


def read_arff(path: Path, options: ReadOptions, _: Schema | None) -> Sheet:
    import arff
    import pandas as pd

    with open_text(path, options.encoding) as stream, damage_in("ARFF"):
        found = arff.load(stream)
    names = [name for name, _ in found["attributes"]]
    frame = pd.DataFrame(found["data"], columns=names)
    nominal = [name for name, kind in found["attributes"] if isinstance(kind, list)]
    return as_sheet(frame.astype(dict.fromkeys(nominal, "category")))


def read_parquet(path: Path, options: ReadOptions, _: Schema | None) -> Sheet:
    import pandas as pd

    with library_for("Parquet"):
        frame = pd.read_parquet(path.absolute())
    return as_sheet(frame)


def read_excel(path: Path, options: ReadOptions, known: Schema | None) -> Sheet:
    """A sheet is read as the CSV that it would be saved as, with every digit."""
    import pandas as pd

    with library_for("Excel"):
        book = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    filled = [name for name, frame in book.items() if frame.size]
    if not filled:
        raise InputError("it is empty")
    name = options.sheet or (filled[0] if len(filled) == 1 else None)
    if name not in filled:
        raise InputError(f"choose one of its sheets with --sheet: {listing(filled)}")
    text = book[name].to_csv(header=False, index=False)
    return read_delimited(text, replace(options, delimiter=","), known)


@contextmanager
def library_for(kind: str) -> Iterator[None]:
    try:
        with damage_in(kind):
            yield
    except ImportError:
        raise missing_extra(f"the reader for {kind}", kind.lower()) from None


def as_sheet(frame: Any) -> Sheet:
    if not frame.size:
        raise InputError("it has no rows of data")
    frame = frame.reset_index() if any(frame.index.names) else frame
    columns = [series for _, series in frame.items()]
    nominal = [place for place, series in enumerate(columns) if series.dtype == "category"]
    names = distinct_names([*map(str, frame.columns)])
    return Sheet([*map(_cells, columns)], names, nominal=frozenset(nominal), counts="row")


def _cells(series: Any) -> Column:
    if series.dtype.kind in "biuf" and series.dtype != "category":
        return series.to_numpy(float, na_value=np.nan) if series.hasnans else series.to_numpy()
    return np.where(series.isna(), np.nan, series.astype(str).to_numpy(object))
