"""What one cell says: a number, text, or nothing."""

import math
import re
import unicodedata
from collections.abc import Iterable

from formulations.errors import InputError

MISSING_MARKS = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
# These name classes and categories too, so they are gaps only among numbers.
_GAPS = {"-", "--", "–", "—", ".", "none", "na", *(mark.lower() for mark in MISSING_MARKS)}
_TRUTH = {"true": 1.0, "false": 0.0}
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,'’\s]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.'’\s]\d{3})+(,\d*)?"),
}


def as_number(cell: object, decimal: str) -> float | None:
    """The nearest float64; NaN for a gap, and None for text."""
    if isinstance(cell, float):
        return cell
    text = str(cell).strip().lower().replace("−", "-")
    if text in _GAPS:
        return math.nan
    if text in _TRUTH:
        return _TRUTH[text]
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^\d+\-{decimal}]", "", text)
    if "_" in text or (decimal == "," and "." in text):
        return None
    try:
        return float(text.replace(decimal, "."))
    except ValueError:
        return None


def as_number_or_fraction(cell: object, decimal: str) -> float | None:
    top, slash, bottom = str(cell).partition("/")
    parts = as_number(top, decimal), as_number(bottom, decimal)
    return (
        parts[0] / parts[1]
        if slash and parts[0] is not None and parts[1]
        else as_number(cell, decimal)
    )


def as_text(cell: object) -> str | None:
    """The cell as a category or a class, without stray spaces; None if it is missing."""
    if isinstance(cell, float):
        return None if math.isnan(cell) else repr(float(cell)).removesuffix(".0")
    text = unicodedata.normalize("NFC", " ".join(str(cell).split()))
    return None if text in MISSING_MARKS else text


def decimal_mark(cells: Iterable[str], delimiter: str, usual: str | None) -> str:
    """The mark of the first cell that only one mark makes a number, or else the `usual` one.

    `1,234` could have either. So could `1.234`, between delimiters that go with decimal commas.
    """
    unclear = None
    for cell in cells:
        if "," in cell or "." in cell:
            point, comma = as_number(cell, "."), as_number(cell, ",")
            if (point is None) != (comma is None):
                return "," if point is None else "."
            if point is not None and not math.isnan(point):
                if "," not in cell and delimiter in ", ":
                    return "."
                unclear = cell
    if unclear and usual is None:
        raise InputError(
            f"the mark in {unclear!r} could be for decimals or for thousands: give the decimal "
            "mark with --decimal ',' or --decimal '.'"
        )
    return usual or "."
