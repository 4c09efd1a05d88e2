"""How a delimited file is laid out: its delimiter, its header and its first row of data."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from formulations.errors import InputError
from qpsvm.io.readers.cells import as_number, as_number_or_fraction
from qpsvm.io.readers.options import WHITESPACE
from qpsvm.io.readers.source import is_comment

LABEL_NAMES = {"label", "class", "target", "y"}
_DELIMITERS = (",", ";", "\t", "|", WHITESPACE)
_SAMPLE_LINES = 20
_UNIT = re.compile(r"([^\W\d]|[\[(%°]).*|-?")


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
    header: list[str] | None
    skip: int  # lines above the data
    width: int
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


def find_delimiter(head: list[str]) -> str:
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


def find_layout(head: list[str], delimiter: str, wanted: bool | None, usual: bool | None) -> Layout:
    """`wanted` is the user's word on a header, and `usual` settles a first row of two readings."""
    everything = list(records(head, delimiter))
    rows = [row for row in everything if row.filled]
    plain = [row for row in rows if not is_comment(row.cells[0])]
    if not plain:
        raise InputError("it has no rows of data")
    body = _Body(plain)
    header, first = body.top(wanted, usual)
    if first is None:
        raise InputError("it has no rows of data")
    above = [row for row in rows if row.line < first.line]
    if header is None and wanted is not False and above and body.is_commented_header(above[-1]):
        header = Record(above[-1].line, _uncommented(above[-1].cells))
    names = None if header is None else header.cells
    if names and len(names) == body.width - 1 and body.ends_filled:
        names = ["", *names]  # R's write.table gives its row names no heading
    data = [row for row in rows[len(above) :] if not body.is_comment(row)]
    width = max(body.width, len(names or ()))
    for row in data:
        if row.width > width:
            raise InputError(f"line {row.line} has {row.width} cells where others have {width}")
    notes = tuple(
        f"line {row.line} is not data and was left out: {' '.join(row.filled)[:60]!r}"
        for row in above
        if row is not header and not is_comment(row.cells[0])
    )
    if commented := len(above) + len(data) < len(rows):
        notes += ("lines that start with # are comments and were left out",)
    skip = max((row.line for row in everything if row.line < first.line), default=0)
    width = max(width, *(len(row.cells) for row in data))
    return Layout(delimiter, names, skip, width, commented, notes)


class _Body:
    """The later rows, which are surely data, and against which the first ones are judged."""

    def __init__(self, rows: list[Record]) -> None:
        self.rows, self.later = rows, rows[len(rows) // 2 :][-_SAMPLE_LINES:]
        self.width = Counter(len(row.cells) for row in self.later).most_common(1)[0][0]
        self.ends_filled = any(row.width == self.width for row in self.later)
        votes: Counter[int] = Counter()
        for row in self.later:
            for column, value in enumerate(map(_number, row.cells)):
                votes[column] += -1 if value is None else not math.isnan(value)
        self.numeric = {column for column, vote in votes.items() if vote > 0}
        self.words = Counter(word for row in rows for word in self._words_of(row))

    def top(self, wanted: bool | None, usual: bool | None) -> tuple[Record | None, Record | None]:
        """The header, and the first row of data. Only a row that cannot be data is passed over."""
        start = next((place for place, row in enumerate(self.rows) if self._is_full(row)), 0)
        named = [row for row in self.rows[: start + 1] if self._is_wide(row) and self._names(row)]
        header = max(reversed(named), key=self._fit, default=None) if self.numeric else None
        if wanted is False and header is not None:
            return None, header
        rest = [row for row in self.rows if header is None or row.line > header.line]
        while rest and (self._is_units(rest[0]) if header else self._is_title(rest[0])):
            rest = rest[1:]
        if header is None and rest and self._is_header(rest[0], wanted, usual):
            header, rest = rest[0], rest[1:]
        return header, next(iter(rest), None)

    def is_comment(self, row: Record) -> bool:
        """In a column of text, a cell may well start with #."""
        return is_comment(row.cells[0]) and (0 in self.numeric or not self._is_full(row))

    def is_commented_header(self, row: Record) -> bool:
        bare = Record(row.line, _uncommented(row.cells))
        return is_comment(row.cells[0]) and len(bare.cells) == self.width and self._names(bare)

    def _words_of(self, row: Record) -> list[tuple[int, str]]:
        return [each for each in enumerate(row.cells) if each[1] and each[0] not in self.numeric]

    def _values(self, row: Record) -> list[float | None]:
        return [_number(cell) for i, cell in enumerate(row.cells) if i in self.numeric]

    def _has_number(self, row: Record) -> bool:
        return any(value is not None and not math.isnan(value) for value in self._values(row))

    def _is_familiar(self, row: Record) -> bool:
        return any(self.words[word] > 1 for word in self._words_of(row))

    def _is_full(self, row: Record) -> bool:
        return self.ends_filled <= (row.width >= self.width) and (
            self._has_number(row) and None not in self._values(row)
        )

    def _is_wide(self, row: Record) -> bool:
        return len(row.cells) >= self.width - 1 and 2 * len(row.filled) > min(self.width - 1, 4)

    def _fit(self, row: Record) -> tuple[bool, bool, int]:
        return not self._is_units(row), row.width <= self.width, len(set(row.filled))

    def _names(self, row: Record) -> bool:
        return None in self._values(row) and not (self._has_number(row) or self._is_familiar(row))

    def _is_title(self, row: Record) -> bool:
        values = [*map(_number, row.filled)]
        return not (self._is_wide(row) or self._is_familiar(row) or values[0] is not None)

    def _is_units(self, row: Record) -> bool:
        """Words under the numbers, and nothing where a class would be."""
        blank = {place for place, cell in enumerate(row.cells) if cell in ("", "-")}
        has_class = not blank or set(range(self.width)) - self.numeric - blank
        is_worded = None in self._values(row) or set(row.filled) == {"-"}
        return not has_class and is_worded and all(map(_UNIT.fullmatch, row.cells))

    def _is_header(self, row: Record, wanted: bool | None, usual: bool | None) -> bool:
        """For a first row that is not plainly words above numbers."""
        if wanted is not None:
            return wanted
        others = [each for each in self.rows if each.line > row.line]
        new = [
            all(other.cells[column : column + 1] != [cell] for other in others)
            for column, cell in enumerate(row.cells)
        ]
        if not (others or self.numeric) and usual is None:
            return True
        if any(
            is_new and c.lower() in LABEL_NAMES for c, is_new in zip(row.cells, new, strict=True)
        ):
            return True
        last = row.width - 1
        classes = Counter(other.cells[last] for other in others if other.width == row.width)
        odd_class = new[last] and bool(classes) and min(classes.values()) > 1
        if not self.numeric and all(new) and odd_class and usual is None:
            return True
        is_unclear = (
            None in self._values(row)
            or (odd_class and (last not in self.numeric or self._counts(row, 3)))
            or (not self.numeric and all(new))
            or self._counts(row, 3, start=0)
            or (self._counts(row, min(3, self.width)) and not self._has_whole_features(others))
        )
        if is_unclear and usual is None:
            raise InputError(
                f"line {row.line}, {' '.join(row.filled)[:60]!r}, could be a header or data: say "
                "which with --header or --no-header"
            )
        return bool(is_unclear and usual)

    def _counts(self, row: Record, fewest: int, start: int | None = None) -> bool:
        """Whether its numbers rise in even steps, as those of columns, years or bands do."""
        cells = [cell for cell in row.filled if _number(cell) is not None]
        if len(cells) < fewest or not all(map(str.isdecimal, cells)):
            return False
        steps = {int(b) - int(a) for a, b in pairwise(cells)}
        start = 0 if len(cells) < 3 else start
        return len(steps) == 1 and min(steps) > 0 and start in (None, int(cells[0]))

    def _has_whole_features(self, others: list[Record]) -> bool:
        features = [
            cell for row in others for cell in row.cells[1 - self.width : -1] or row.cells[:1]
        ]
        return not features or any(cell.lstrip("-").isdecimal() for cell in features)


def _number(cell: str) -> float | None:
    """With either decimal mark: the layout does not depend on which."""
    found = as_number_or_fraction(cell, ".")
    return as_number(cell, ",") if found is None else found


def _uncommented(cells: list[str]) -> list[str]:
    """The cells without the `#` that numpy.savetxt puts before a header."""
    first = cells[0].removeprefix("#").strip()
    return [first, *cells[1:]] if first else cells[1:]
