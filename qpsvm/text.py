"""Plain-text tables, and users' text made safe to print."""

import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from html import escape
from typing import Any


def printable(text: object) -> str:
    """`text` with control characters spelled out, so that a label cannot drive the terminal."""
    shown = str(text)
    if shown.isprintable():
        return shown
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in shown)


def spreadsheet_safe(value: Any) -> Any:
    """A CSV cell that no spreadsheet runs: text that starts like a formula gets a leading quote."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def cell(value: Any, digits: int = 6) -> str:
    """A value as a table shows it: a dash for nothing."""
    if value is None or (isinstance(value, float) and value != value):
        return "–"
    return f"{value + 0.0:.{digits}g}" if isinstance(value, float) else printable(value)


def small(value: float | None) -> str:
    """A residual, of which only the size matters."""
    return f"{value:.1e}" if value and value == value else cell(value)


def vector(values: Any, most: int = 6, digits: int = 6) -> str:
    """The first few entries of a vector."""
    if values is None:
        return cell(None)
    shown = ", ".join(cell(float(value), digits) for value in values[:most])
    return f"[{shown}{', …' if len(values) > most else ''}]"


def screen_width() -> int:
    """The terminal's columns. Output that goes elsewhere has no limit."""
    on_screen = sys.stdout is not None and sys.stdout.isatty() and sys.stdout is not sys.stderr
    return shutil.get_terminal_size().columns if on_screen else sys.maxsize


def table(rows: Iterable[Sequence[Any]], keys: int = 0) -> str:
    """Left-aligned columns. A header is simply the first row.

    With `keys`, a table too wide for the terminal goes on below, repeating its first columns.
    """
    columns = [[*map(cell, column)] for column in zip(*rows, strict=True)]
    if not keys:
        return _side_by_side(columns)
    blocks = _blocks(columns, keys, room := screen_width())
    while len(blocks) > 1 and room and len(even := _blocks(columns, keys, room)) == len(blocks):
        blocks, room = even, room - 1
    return "\n\n".join(map(_side_by_side, blocks))


def long_table(arrays: Mapping[str, Any]) -> str:
    """What `table` would make of these columns, quick enough for millions of rows."""
    return _side_by_side([[name, *_cells(values)] for name, values in arrays.items()])


def _blocks(columns: list[list[str]], keys: int, room: int) -> list[list[list[str]]]:
    blocks = [columns[: keys + 1]]
    for column in columns[keys + 1 :]:
        if sum(_width(each) + 2 for each in blocks[-1]) + _width(column) > room:
            blocks.append(columns[:keys])
        blocks[-1].append(column)
    return blocks


def _cells(values: Any) -> Iterable[str]:
    if values.dtype.kind in "iu":
        return map(str, values.tolist())
    if values.dtype.kind == "f" and (values == values).all():
        return map("{:.6g}".format, (values + 0.0).tolist())
    return map(cache(cell), values.tolist())


def _width(column: list[str]) -> int:
    return max(map(len, column))


def _side_by_side(columns: list[list[str]]) -> str:
    line = "  ".join(f"%-{_width(column)}s" for column in columns)
    return "\n".join((line % row).rstrip() for row in zip(*columns, strict=True))


class Printed:
    """A result whose `str` is also what a prompt and a notebook show."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"


def attributes(result: object, names: str) -> dict[str, Any]:
    """Those that `names` lists, with spaces between them."""
    return {name: getattr(result, name) for name in names.split()}
