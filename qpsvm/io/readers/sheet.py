"""Columns of cells, before anything is decided about their roles."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from formulations.errors import InputError
from qpsvm.data.labels import listing

type Column = NDArray[Any]  # numbers, or objects where some cell is text
type Matcher = Callable[[str], int | None]
_NUMBERED = re.compile(r"column (\d+)")


@dataclass(frozen=True, eq=False)
class Sheet:
    columns: list[Column]
    names: tuple[str, ...]  # "column 3" where the file gives none
    has_header: bool = True
    decimal: str = "."
    notes: tuple[str, ...] = ()
    line_of: Callable[[int], int] = lambda row: row + 1
    text_of: Callable[[int], Column] | None = None  # where parsing has changed the cells
    nominal: frozenset[int] = frozenset()  # the columns that the file declares to be categories
    counts: str = "line"  # what `line_of` numbers

    def written(self, column: int) -> Column:
        return self.columns[column] if self.text_of is None else self.text_of(column)

    def title(self, column: int) -> str:
        name = self.names[column]
        return name if number_in(name) else f"column {name!r}"

    def argument(self, column: int) -> str:
        """The column as one would type it after an option."""
        name = self.names[column]
        return name if re.fullmatch(r"\w[\w.-]*", name) else str(column + 1)

    def place(self, row: int, column: int) -> str:
        return f"{self.counts} {self.line_of(row)}, {self.title(column)}"


def numbered(column: int) -> str:
    return f"column {column + 1}"


def distinct_names(header: list[str]) -> tuple[str, ...]:
    names = [unicodedata.normalize("NFC", " ".join(name.split())) for name in header]
    seen: Counter[str] = Counter()
    for place, name in enumerate(names):
        seen[name] += 1
        if not name:
            names[place] = numbered(place)
        elif seen[name] > 1:
            names[place] = f"{name} ({seen[name]})"
    return tuple(names)


def number_in(name: str | None) -> int | None:
    """The 3 of "column 3"; None for a real name."""
    match = _NUMBERED.fullmatch(name or "")
    return int(match[1]) if match else None


def column_matcher(names: Sequence[str]) -> Matcher:
    """Finds the column of a name, or else the only one that differs in case, spaces or `_`."""
    exact = {name: place for place, name in enumerate(names)}
    near: dict[str, int | None] = {}
    for place, folded in enumerate(map(_folded, names)):
        near[folded] = None if folded in near else place
    return lambda wanted: exact[wanted] if wanted in exact else near.get(_folded(wanted))


def find_columns(wanted: Sequence[str], names: Sequence[str], option: str) -> set[int]:
    """The columns that an option gives by name or by number, perhaps several with commas."""
    if not wanted:
        return set()
    match, found = column_matcher(names), set()
    for entry in map(str, wanted):
        for part in [entry] if match(entry) is not None else map(str.strip, entry.split(",")):
            column = match(part)
            found.add(_column_numbered(part, names, option) if column is None else column)
    return found


def _column_numbered(wanted: str, names: Sequence[str], option: str) -> int:
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    known = f"numbered 1 to {len(names)}"
    if not all(map(number_in, names)):
        known = f"{listing(names)} ({known})"
    raise InputError(f"there is no column {wanted!r} for {option}; the columns are {known}")


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()
