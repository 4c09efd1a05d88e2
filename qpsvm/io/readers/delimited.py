"""Delimited text: CSV, TSV and their kin."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import partial
from io import StringIO
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from formulations.errors import InputError
from qpsvm.io.readers.cells import MISSING_MARKS, as_text
from qpsvm.io.readers.layout import Layout, Record, find_layout, records
from qpsvm.io.readers.options import WHITESPACE, ReadOptions
from qpsvm.io.readers.sheet import Column, Sheet, numbered
from qpsvm.io.readers.source import is_comment, open_text, text_codec
from qpsvm.limits import require_memory

_BLOCK_BYTES = 1 << 20


def read_delimited(path: Path, head: list[str], options: ReadOptions) -> Sheet:
    layout = find_layout(head, options)
    rows = path.stat().st_size * len(head) / sum(map(len, head))
    require_memory(
        2 * 8 * rows * layout.width,  # the columns, then the matrix
        f"a table of about {rows:,.0f} × {layout.width:,}",
        "use fewer rows, a LIBSVM file if it is sparse, or a memory-mapped array from Python",
    )
    columns = _parse(path, layout, options.encoding, _may_be_padded(path, head[: layout.skip]))
    line_of = partial(_line_of, path, layout, options.encoding)
    empty = _empty_rows(columns)
    if len(empty):
        # A row of missing marks is data with gaps; only a row with nothing in it is no row.
        blank = _blank_rows(path, layout, options.encoding, empty)
        columns = [np.delete(column, blank) for column in columns]
    if not len(columns[0]):
        raise InputError("it has no rows of data")
    header = layout.header or []
    header = header + [""] * (len(columns) - len(header))
    used = [i for i, column in enumerate(columns) if header[i] or not _is_empty(column)]
    # Empty columns at the edges are a spreadsheet's margins, or a delimiter that ends each line.
    edges = slice(used[0], used[-1] + 1) if used else slice(0, len(columns))
    notes = layout.notes
    if edges.stop < len(columns) and not layout.header:
        notes += (f"{numbered(edges.stop)} is empty and was left out",)
    names = _distinct_names(header[edges])
    return Sheet(columns[edges], names, bool(layout.header), layout.decimal, notes, line_of)


def _may_be_padded(path: Path, above_data: list[str]) -> bool:
    """Passing over spaces slows pandas by a third, so a large file is first searched for one."""
    if path.stat().st_size < _BLOCK_BYTES:
        return True
    with path.open("rb") as stream:
        stream.seek(sum(map(len, above_data)))
        return any(b" " in block for block in iter(partial(stream.read, _BLOCK_BYTES), b""))


def _parse(path: Path, layout: Layout, encoding: str, padded: bool) -> list[Column]:
    import pandas as pd

    # Given a path, pandas reads on several threads; but it miscounts lines after a lone return.
    source: Path | StringIO = path.absolute()
    if layout.commented or layout.bare_returns:
        source = StringIO("".join(_lines(path, layout, encoding)))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame = pd.read_csv(
                source,
                sep=r"\s+" if layout.delimiter == WHITESPACE else layout.delimiter,
                decimal=layout.decimal,
                header=None,
                names=range(layout.width),
                skiprows=layout.skip,
                skipinitialspace=padded,
                na_values=MISSING_MARKS,
                keep_default_na=False,
                encoding=text_codec(encoding),
            )
    except pd.errors.ParserError as error:
        if ragged := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            usual, line, found = ragged.groups()
            raise InputError(f"line {line} has {found} cells where others have {usual}") from None
        if unclosed := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            raise InputError(f"a quote on line {int(unclosed[1]) + 1} is never closed") from None
        raise InputError(f"it cannot be split into cells ({str(error).strip()})") from None
    return [series.to_numpy() for _, series in frame.items()]


def _gaps(column: Column) -> NDArray[np.bool_]:
    import pandas as pd

    return np.asarray(pd.isna(column))


def _is_empty(column: Column) -> bool:
    return as_text(column[0]) is None and bool(_gaps(column).all())


def _empty_rows(columns: list[Column]) -> set[int]:
    rows = np.flatnonzero(_gaps(columns[-1]))
    for column in columns[:-1]:
        rows = rows[_gaps(column[rows])]
    return set(rows.tolist())


def _lines(path: Path, layout: Layout, encoding: str) -> Iterator[str]:
    with open_text(path, encoding) as stream:
        for line in stream:
            yield "\n" if layout.commented and is_comment(line) else line.rstrip("\r\n") + "\n"


def _data_records(path: Path, layout: Layout, encoding: str) -> Iterator[Record]:
    return islice(records(_lines(path, layout, encoding), layout.delimiter), layout.skip, None)


def _blank_rows(path: Path, layout: Layout, encoding: str, suspects: set[int]) -> list[int]:
    # These are the rows that pandas returns: it passes over lines with no delimiter or text.
    rows = (row for row in _data_records(path, layout, encoding) if row.cells[1:] or row.filled)
    return [
        place
        for place, row in enumerate(islice(rows, max(suspects) + 1))
        if place in suspects and not row.filled
    ]


def _line_of(path: Path, layout: Layout, encoding: str, row: int) -> int:
    lines = (each.line for each in _data_records(path, layout, encoding) if each.filled)
    return next(islice(lines, row, None), row + 1)


def _distinct_names(header: list[str]) -> tuple[str, ...]:
    names = [unicodedata.normalize("NFC", " ".join(name.split())) for name in header]
    seen: Counter[str] = Counter()
    for place, name in enumerate(names):
        seen[name] += 1
        if not name:
            names[place] = numbered(place)
        elif seen[name] > 1:
            names[place] = f"{name} ({seen[name]})"
    return tuple(names)
