"""How a delimited file is laid out: its delimiter, decimal mark, header and first row of data."""

import csv
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from formulations.errors import InputError
from qpsvm.io.readers.cells import as_number, decimal_mark
from qpsvm.io.readers.options import WHITESPACE, ReadOptions
from qpsvm.io.readers.source import is_comment

_DELIMITERS = (",", ";", "\t", "|", WHITESPACE)
_LABEL_NAMES = {"label", "labels", "class", "target", "y", "outcome", "category"}
_SAMPLE_LINES = 20
_SAMPLE_CELLS = 20_000


@dataclass(frozen=True)
class Record:
    """A row of cells, and the line of the file on which it ends."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def width(self) -> int:
        return max((place for place, cell in enumerate(self.cells, 1) if cell), default=0)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal: str
    header: list[str] | None
    skip: int  # records above the data
    width: int
    bare_returns: bool  # whether a lone carriage return ends any line
    commented: bool  # whether comments stand among the rows
    notes: tuple[str, ...]


def records(lines: Iterable[str], delimiter: str) -> Iterator[Record]:
    if delimiter == WHITESPACE:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield Record(reader.line_num, [cell.strip() for cell in cells])
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} cannot be split into cells ({error})") from None


def find_layout(head: list[str], options: ReadOptions) -> Layout:
    delimiter = options.delimiter or _find_delimiter(head)
    everything = list(records(head, delimiter))
    rows = [row for row in everything if row.filled]
    if not rows:
        raise InputError("it has no rows of data")
    plain = [row for row in rows if not is_comment(row.cells[0])] or rows
    sample = islice((cell for row in reversed(plain) for cell in row.cells), _SAMPLE_CELLS)
    decimal = options.decimal or decimal_mark(sample)
    body = _Body(plain[len(plain) // 2 :], decimal)
    header, start = _find_header(rows, body, options.header)
    data = [row for row in rows[start:] if not is_comment(row.cells[0]) or body.resembles(row)]
    if not data:
        raise InputError("it has no rows of data")
    names = None if header is None else _names(header, body)
    width = max(body.width, len(names or ()))
    for row in data:
        if row.width > width:
            raise InputError(f"line {row.line} has {row.width} cells where others have {width}")
    notes = tuple(
        f"line {row.line} is not data and was left out: {' '.join(row.filled)[:60]!r}"
        for row in rows[:start]
        if row is not header and not is_comment(row.cells[0])
    )
    if header is not None and options.header is None and body.resembles(header):
        notes += (f"line {header.line} is taken as the header; --no-header makes it data",)
    width = max(width, *(len(row.cells) for row in data))
    commented = len(data) < len(rows) - start
    if commented:
        notes += ("lines that start with # are comments and were left out",)
    skip, bare_returns = everything.index(data[0]), any(line.endswith("\r") for line in head)
    return Layout(delimiter, decimal, names, skip, width, bare_returns, commented, notes)


def _find_delimiter(head: list[str]) -> str:
    # The last lines of the head are data, whatever stands above it.
    lines = [line.strip(" \r\n") for line in head if line.strip() and not is_comment(line)]
    lines = lines[len(lines) // 2 :][-_SAMPLE_LINES:]
    common = [mark for mark in _DELIMITERS if 2 * sum(mark in line for line in lines) > len(lines)]
    if len(common) < 2:
        return common[0] if common else ","
    import clevercsv

    # Padding beside a delimiter is not a second delimiter.
    sample = "\n".join(" ".join(filter(None, line.split(" "))) for line in lines)
    for mark in _DELIMITERS[:-1]:
        sample = sample.replace(f"{mark} ", mark).replace(f" {mark}", mark)
    dialect = clevercsv.Detector().detect(sample, delimiters=common, method="consistency")
    if dialect is None or not dialect.delimiter:
        choices = " or ".join(map(repr, common))
        raise InputError(f"its cells could be split at {choices}: say which with --delimiter")
    return str(dialect.delimiter)


class _Body:
    """Rows that are surely data, against which the first rows of the file are judged."""

    def __init__(self, rows: list[Record], decimal: str) -> None:
        self.decimal = decimal
        self.width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
        votes: Counter[int] = Counter()
        for row in rows[-_SAMPLE_LINES:]:
            for column, cell in enumerate(row.cells):
                number = as_number(cell, decimal)
                votes[column] += -1 if number is None else not math.isnan(number)
        self.numeric = {column for column, vote in votes.items() if vote > 0}
        self.ends_filled = any(row.width == self.width for row in rows)
        words = Counter(
            (column, cell)
            for row in rows
            for column, cell in enumerate(row.cells)
            if cell and column not in self.numeric
        )
        self.repeated = {word for word, count in words.items() if count > 1}

    def tally(self, row: Record) -> tuple[int, int]:
        """How many numbers and how many words the row has where the data has numbers."""
        values = [as_number(c, self.decimal) for i, c in enumerate(row.cells) if i in self.numeric]
        words = values.count(None)
        return sum(value is not None and not math.isnan(value) for value in values), words

    def resembles(self, row: Record) -> bool:
        if is_comment(row.cells[0]) and (0 in self.numeric or len(row.cells) != self.width):
            return False
        if not self.numeric:
            return len(row.cells) >= self.width and len(row.filled) >= min(2, self.width)
        numbers, words = self.tally(row)
        if words:
            familiar = not self.repeated.isdisjoint(enumerate(row.cells))
            return (numbers >= words or familiar) and row.width >= self.width
        if len(row.cells) == 1 < self.width:
            return False  # a title, even if it is a year
        return numbers > 0 or "?" in row.cells

    def could_be_named_by(self, row: Record) -> bool:
        width = len(_uncommented(row))
        if is_comment(row.cells[0]):
            # A header may be commented out, but so may a row of data.
            numbers, words = self.tally(Record(row.line, _uncommented(row)))
            if self.width not in (width, len(row.cells)) or numbers > words:
                return False
        return len(row.cells) >= self.width - 1 and 2 * len(row.filled) > min(self.width - 1, 4)


def _find_header(rows: list[Record], body: _Body, wanted: bool | None) -> tuple[Record | None, int]:
    """The header, if any, and the place in `rows` of the first row of data."""
    start = next((place for place, row in enumerate(rows) if body.resembles(row)), len(rows))
    above = [row for row in rows[:start] if body.could_be_named_by(row)]
    above = [row for row in above if not is_comment(row.cells[0])] or above[-1:]
    if wanted is False:
        plain = [row for row in above if not is_comment(row.cells[0])]
        return None, rows.index(plain[0]) if plain else start
    header = max(
        reversed(above),
        key=lambda row: (row.width <= body.width, len(set(row.filled))),
        default=None,
    )
    if header is not None:
        # Under the header only a row of words, such as units, is passed over.
        below = range(rows.index(header) + 1, start)
        return header, next((place for place in below if not body.tally(rows[place])[1]), start)
    if start < len(rows) and (wanted or _is_header(rows[start], rows[start + 1 :], body)):
        return rows[start], start + 1
    return None, start


def _is_header(row: Record, rest: list[Record], body: _Body) -> bool:
    """Whether a first row that could pass for data holds names, such as years or `0,1,2`."""
    cells = row.cells
    fresh = [
        all(other.cells[column : column + 1] != [cell] for other in rest)
        for column, cell in enumerate(cells)
    ]
    if not body.numeric:
        return all(fresh)
    if any(new and cell.lower() in _LABEL_NAMES for cell, new in zip(cells, fresh, strict=True)):
        return True
    counts = [int(cell) for cell in cells if cell.isdecimal()]
    counting = len(counts) > 1 and all(b == a + 1 for a, b in pairwise(counts))
    words = body.tally(row)[1]
    if counting and len(counts) >= len(cells) - 2:
        if words or not cells[0] or (len(counts) > 3 and counts[0] < 2 and fresh[-1]):
            return True
        if len(counts) == len(cells) and counts[0] == 0 and fresh[-1] and len(rest) > 3:
            return True
    if words:
        word = next(cells[i] for i in body.numeric if as_number(cells[i], body.decimal) is None)
        raise InputError(
            f"line {row.line} has both numbers and the text {word!r}, so it could be a header or "
            "data: say which with --header or --no-header"
        )
    return False


def _uncommented(row: Record) -> list[str]:
    """The cells without the `#` that numpy.savetxt puts before a header."""
    first = row.cells[0].removeprefix("#").strip()
    return [first, *row.cells[1:]] if first or not row.cells[0] else row.cells[1:]


def _names(header: Record, body: _Body) -> list[str]:
    lone_hash = header.cells[0] == "#" and len(header.cells) == body.width
    names = header.cells if lone_hash else _uncommented(header)
    # R's write.table gives its row names no heading.
    return ["", *names] if len(names) == body.width - 1 and body.ends_filled else names
