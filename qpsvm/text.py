"""Plain-text tables, and users' text made safe to print."""

from collections.abc import Iterable, Sequence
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


def table(rows: Iterable[Sequence[Any]]) -> str:
    """Left-aligned columns. A header is simply the first row."""
    cells = [[cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    return "\n".join(lines)


class Printed:
    """A result whose `str` is also what a prompt and a notebook show."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"
