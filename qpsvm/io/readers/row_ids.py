"""Tell a column that names the rows from one that measures them."""

import re

import numpy as np

from qpsvm.io.readers.columns import categories_of, numbers_of
from qpsvm.io.readers.sheet import Column, Sheet, number_in

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(row|uu|gu)?id|id[\W_].*|unnamed: \d+)|.*[a-z](Id|ID)")
# These also name measurements ("body mass index"), so the values must agree.
_SERIAL_NAME = re.compile(
    r"(?i)#|index|idx|key|row|(row|sample|case|record|serial|patient|customer|subject|obs)?"
    r"[\W_]*(code)?[\W_]*(no|nr|num|number|code|name|names|index)?\.?"
)
_TEXT_ID = re.compile(r"[^\W\d].*|[0-9a-fA-F-]{16,}")
# In fewer rows, a measurement can count upwards or never repeat by chance.
_ENOUGH_TO_COUNT = 10
_ENOUGH_TO_BE_DISTINCT = 20
_MOSTLY = 0.9
_LONG_NUMBER = 10_000


def looks_like_id(sheet: Sheet, column: int, *, alone: bool = False) -> bool:
    """Judge by name, then by values. The only feature (`alone`) is judged by name alone."""
    name, cells = sheet.names[column], sheet.columns[column]
    if alone and not _ID_NAME.fullmatch(name):
        return False
    first = cells[0]
    if isinstance(first, float) and np.isfinite(first) and not first.is_integer():
        return False
    if _ID_NAME.fullmatch(name):
        return True
    unnamed = column == 0 and number_in(name) is not None
    suggestive = bool(_SERIAL_NAME.fullmatch(name)) or (unnamed and sheet.has_header)
    numbers, text_rows = numbers_of(cells, sheet.decimal)
    if 2 * len(text_rows) > len(cells):
        return (suggestive or column == 0) and _are_names(cells, suggestive)
    if numbers.dtype.kind == "b" or (numbers.dtype.kind == "f" and not _are_whole(numbers)):
        return False
    if suggestive:
        return (unnamed and sheet.has_header) or _mostly_distinct(numbers)
    return _counts_rows(numbers, column == 0) or (unnamed and _are_serial_numbers(numbers))


def _are_whole(numbers: Column) -> bool:
    return bool(np.isfinite(numbers).all() and (numbers == np.rint(numbers)).all())


def _mostly_distinct(numbers: Column) -> bool:
    return int(np.count_nonzero(np.diff(np.sort(numbers)))) + 1 >= _MOSTLY * len(numbers)


def _counts_rows(numbers: Column, is_first: bool) -> bool:
    """Whether these are n consecutive integers, in any order."""
    n, low = len(numbers), int(numbers.min())
    enough = _ENOUGH_TO_COUNT if is_first and low in (0, 1) else _ENOUGH_TO_BE_DISTINCT
    if n < enough or low < 0 or int(numbers.max()) - low != n - 1:
        return False
    return bool(np.diff(np.sort(numbers)).all())


def _are_serial_numbers(numbers: Column) -> bool:
    if len(numbers) < _ENOUGH_TO_BE_DISTINCT or numbers.min() < 0:
        return False
    ascending = bool((numbers[1:] > numbers[:-1]).all())
    return ascending or (np.median(numbers) >= _LONG_NUMBER and _mostly_distinct(numbers))


def _are_names(cells: Column, suggestive: bool) -> bool:
    values = categories_of(cells).values
    if suggestive:
        return len(values) >= _MOSTLY * len(cells)
    distinct = len(values) == len(cells) >= _ENOUGH_TO_COUNT
    return distinct and all(map(_TEXT_ID.fullmatch, values))
