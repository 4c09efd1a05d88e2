"""Read one column of cells as numbers, as categories or as labels."""

import math
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.base import Indices
from qpsvm.io.readers.cells import as_number, as_text
from qpsvm.io.readers.sheet import Column

_EXACT_INTEGERS = 2**53


@dataclass(frozen=True, eq=False)
class Categories:
    """A column as its distinct values, and each row's place among them (−1 where missing)."""

    values: list[str]
    codes: Indices
    respelt: tuple[str, str] | None  # one spelling that was read as another


def numbers_of(column: Column, decimal: str) -> tuple[Column, Indices]:
    """The column as numbers, NaN where there is none, and the rows that hold text."""
    if column.dtype.kind in "biuf":
        return column, np.empty(0, dtype=np.intp)
    codes, cells = _factorize(column)
    parsed = [*(as_number(cell, decimal) for cell in cells), math.nan]
    is_text = np.array([number is None for number in parsed])
    return np.array(parsed, dtype=float)[codes], np.flatnonzero(is_text[codes])


def categories_of(column: Column) -> Categories:
    """Spellings that differ only in case are one category, under the commonest of them."""
    codes, cells = _factorize(column)
    texts = [as_text(cell) for cell in cells]
    counts = np.bincount(codes + 1, minlength=len(cells) + 1)[1:]
    by_count = [text for place in np.argsort(-counts, kind="stable") if (text := texts[place])]
    spelling = {fold(text): text for text in reversed(by_count)}
    key: Callable[[str], str] = fold
    if len(spelling) == 1:  # case is all that tells the values apart
        spelling, key = {text: text for text in by_count}, str
    keys = sorted(spelling)
    values = [spelling[each] for each in keys]
    changed = [(text, spelling[key(text)]) for text in by_count if text != spelling[key(text)]]
    if changed and values != sorted(values):
        # The greater label is the positive class, and a stray capital must not decide that.
        values, changed = keys, [(text, key(text)) for text in by_count if text != key(text)]
    places = {each: place for place, each in enumerate(keys)}
    recode = np.array([*(places[key(text)] if text else -1 for text in texts), -1])
    return Categories(values, recode[codes], changed[0] if changed else None)


def labels_of(column: Column, decimal: str) -> tuple[NDArray[Any], NDArray[np.bool_], list[str]]:
    """The labels (numbers if all are, else text), where they are missing, and any notes."""
    if column.dtype.kind in "biuf":
        return _whole_if_possible(column), np.isnan(column), []
    categories = categories_of(column)
    gaps = categories.codes < 0
    numbers = np.array([as_number(value, decimal) for value in categories.values], dtype=float)
    if not np.isnan(numbers).any():
        labels = _whole_if_possible(np.append(numbers, math.nan)[categories.codes])
        truths = {fold(value) for value in categories.values} <= {"true", "false"}
        return labels.astype(bool) if truths else labels, gaps, []
    notes = []
    if categories.respelt:
        given, read = categories.respelt
        notes.append(f"labels that differ only in case are one class: {given!r} is {read!r}")
    return np.array(categories.values)[categories.codes], gaps, notes


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _whole_if_possible(labels: Column) -> Column:
    if labels.dtype.kind != "f":
        return labels
    known = np.where(np.isnan(labels), 0, labels)
    whole = (np.abs(known) < _EXACT_INTEGERS).all() and (known == np.rint(known)).all()
    return known.astype(np.int64) if whole else labels


def _factorize(column: Column) -> tuple[Indices, list[Any]]:
    if column.dtype.kind == "U":  # not from pandas, so spare its import
        cells, codes = np.unique(column, return_inverse=True)
    else:
        import pandas as pd

        codes, cells = pd.factorize(column)
    return codes, cells.tolist()
