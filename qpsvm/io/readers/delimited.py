"""Delimited text: CSV, TSV and their kin."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from formulations.errors import InputError
from qpsvm.data.schema import Schema
from qpsvm.io.readers.cells import MISSING_MARKS, as_text, decimal_mark
from qpsvm.io.readers.layout import Layout, Record, find_delimiter, find_layout, records
from qpsvm.io.readers.options import WHITESPACE, ReadOptions
from qpsvm.io.readers.sheet import Column, Sheet, distinct_names, numbered
from qpsvm.io.readers.source import head_of, is_comment, open_text, text_codec
from qpsvm.limits import require_memory

_BLOCK_BYTES = 1 << 20


def read_delimited(source: Path | str, options: ReadOptions, known: Schema | None = None) -> Sheet:
    """A file, or the text of one. What is `known` from training settles what has two readings."""
    known = known or Schema()
    opened: Callable[[], IO[str]] = (
        partial(open_text, source, options.encoding)
        if isinstance(source, Path)
        else partial(StringIO, source, newline="")
    )
    with opened() as stream:
        head = head_of(stream)
    delimiter = options.delimiter or find_delimiter(head)
    layout = find_layout(head, delimiter, options.header, known.header)
    size = source.stat().st_size if isinstance(source, Path) else len(source)
    rows = size * len(head) / sum(map(len, head))
    require_memory(
        2 * 8 * rows * layout.width,  # the columns, then the matrix
        f"a table of about {rows:,.0f} × {layout.width:,}",
        "use fewer rows, a LIBSVM file if it is sparse, or a memory-mapped array from Python",
    )
    text = _Text(opened, layout)
    decimal = options.decimal or decimal_mark(text.marked_cells(), delimiter, known.decimal)
    # Given a path, pandas reads on several threads; but it miscounts any unusual lines.
    top = "".join(head[: layout.skip])
    is_plain = not (layout.commented or '"' in top or any(line.endswith("\r") for line in head))
    columns = []
    if isinstance(source, Path) and is_plain and size > _BLOCK_BYTES:
        padded, codec = _has_spaces(source, len(top)), text_codec(options.encoding)
        columns = _parse(source.absolute(), layout, decimal, padded, encoding=codec)
    if not columns or any(map(_is_mixed, columns)):
        columns = _parse(StringIO("".join(text.lines())), layout, decimal, True, low_memory=False)
    if empty := _empty_rows(columns):
        # A row of missing marks is data with gaps; only a row with nothing in it is no row.
        blank = text.blank_rows(empty)
        columns = [np.delete(column, blank) for column in columns]
    header = layout.header or []
    header = header + [""] * (len(columns) - len(header))
    used = [i for i, column in enumerate(columns) if header[i] or not _is_empty(column)]
    # Empty columns at the edges are a spreadsheet's margins, or a delimiter that ends each line.
    edges = slice(used[0], used[-1] + 1) if used else slice(0, len(columns))
    notes = layout.notes
    if edges.stop < len(columns) and not layout.header:
        notes += (f"{numbered(edges.stop)} is empty and was left out",)
    return Sheet(
        columns[edges],
        distinct_names(header[edges]),
        bool(layout.header),
        decimal,
        notes,
        text.line_of,
        lambda column: text.as_written(edges.start + column),
    )


@dataclass(frozen=True)
class _Text:
    """Walks through the rows of data, for what pandas does not tell."""

    opened: Callable[[], IO[str]]
    layout: Layout

    def lines(self) -> Iterator[str]:
        """Every line, with those that hold no data made blank."""
        with self.opened() as stream:
            for place, line in enumerate(stream):
                is_data = place >= self.layout.skip and not (
                    self.layout.commented and is_comment(line)
                )
                yield line.rstrip("\r\n") * is_data + "\n"

    def rows(self) -> Iterator[Record]:
        return (row for row in records(self.lines(), self.layout.delimiter) if row.filled)

    def marked_cells(self) -> Iterator[str]:
        comma = '"' if self.layout.delimiter == "," else ","
        lines = (line for line in self.lines() if "." in line or comma in line)
        return (cell for row in records(lines, self.layout.delimiter) for cell in row.cells)

    def blank_rows(self, suspects: set[int]) -> list[int]:
        # These are the rows that pandas returns: it passes over lines with no delimiter or text.
        every = records(self.lines(), self.layout.delimiter)
        rows = islice((row for row in every if row.cells[1:] or row.filled), max(suspects) + 1)
        return [place for place, row in enumerate(rows) if place in suspects and not row.filled]

    def line_of(self, row: int) -> int:
        return next((each.line for each in islice(self.rows(), row, None)), row + 1)

    def as_written(self, column: int) -> Column:
        return np.array(["".join(row.cells[column : column + 1]) for row in self.rows()], object)


def _has_spaces(path: Path, start: int) -> bool:
    """Passing over spaces slows pandas by a third, so a large file is first searched for one."""
    with path.open("rb") as stream:
        stream.seek(start)
        return any(b" " in block for block in iter(partial(stream.read, _BLOCK_BYTES), b""))


def _parse(source: Any, layout: Layout, decimal: str, padded: bool, **more: Any) -> list[Column]:
    import pandas as pd

    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):  # its default loses the last digit
        more["float_precision"] = "round_trip"
    try:
        frame = pd.read_csv(
            source,
            sep=r"\s+" if layout.delimiter == WHITESPACE else layout.delimiter,
            decimal=decimal,
            header=None,
            names=range(layout.width),
            skiprows=layout.skip,
            skipinitialspace=padded,
            na_values=MISSING_MARKS,
            keep_default_na=False,
            **more,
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


def _is_mixed(column: Column) -> bool:
    """Whether pandas read it in pieces, and took some for numbers: there 07 has become 7."""
    import pandas as pd

    return pd.api.types.infer_dtype(column).startswith("mixed")


def _is_empty(column: Column) -> bool:
    return as_text(column[0]) is None and bool(_gaps(column).all())


def _empty_rows(columns: list[Column]) -> set[int]:
    rows = np.flatnonzero(_gaps(columns[-1]))
    for column in columns[:-1]:
        rows = rows[_gaps(column[rows])]
    return set(rows.tolist())
