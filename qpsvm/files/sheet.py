"""Columns of cells, before anything is decided about their roles."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

from formulations.errors import InputError
from qpsvm.data.labels import listing

Column: TypeAlias = NDArray[Any]  # numbers, or objects where some cell is text
_NUMBERED = re.compile(r"column (\d+)")


@dataclass(frozen=True, eq=False)
class Sheet:
    columns: list[Column]
    names: tuple[str, ...]  # "column 3" where the file gives none
    has_header: bool = True
    decimal: str = "."
    notes: tuple[str, ...] = ()
    line_of: Callable[[int], int] | None = None

    def title(self, column: int) -> str:
        name = self.names[column]
        return name if number_in(name) else f"column {name!r}"

    def argument(self, column: int) -> str:
        """The column as one would type it after an option."""
        name = self.names[column]
        return name if re.fullmatch(r"\w[\w.-]*", name) else str(column + 1)

    def place(self, row: int, column: int) -> str:
        line = row + 1 if self.line_of is None else self.line_of(row)
        aside = "" if line == row + 1 else f" (line {line})"
        return f"row {row + 1}{aside}, {self.title(column)}"


def numbered(column: int) -> str:
    return f"column {column + 1}"


def number_in(name: str | None) -> int | None:
    """The 3 of "column 3"; None for a real name."""
    match = _NUMBERED.fullmatch(name or "")
    return int(match[1]) if match else None


def match_column(wanted: str, names: Sequence[str]) -> int | None:
    """The column of that name, or else the only one that differs from it in case or spaces."""
    if wanted in names:
        return names.index(wanted)
    near = [place for place, name in enumerate(names) if _folded(name) == _folded(wanted)]
    return near[0] if len(near) == 1 else None


def find_column(wanted: str, names: Sequence[str], option: str) -> int:
    """The column that an option gives by name or by number."""
    found = match_column(str(wanted), names)
    if found is not None:
        return found
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    known = f"numbered 1 to {len(names)}"
    if not all(map(number_in, names)):
        known = f"{listing(names)} ({known})"
    raise InputError(f"there is no column {wanted!r} for {option}; the columns are {known}")


def find_columns(wanted: Iterable[str], names: Sequence[str], option: str) -> set[int]:
    """As `find_column`, where one entry may list several with commas."""
    found = set()
    for entry in map(str, [wanted] if isinstance(wanted, str) else wanted):
        parts = [entry] if match_column(entry, names) is not None else entry.split(",")
        found |= {find_column(part.strip(), names, option) for part in parts}
    return found


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()
