"""Read one column of cells as numbers, as categories or as labels."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.base import Indices
from formulations.errors import InputError
from qpsvm.data.labels import listing
from qpsvm.io.readers.cells import as_number, as_text
from qpsvm.io.readers.sheet import Column

_EXACT_INTEGERS = 2**53


@dataclass(frozen=True, eq=False)
class Categories:
    """A column as its distinct values, and each row's place among them (−1 where missing)."""

    values: list[str]
    codes: Indices


def numbers_of(column: Column, decimal: str) -> tuple[Column, Indices]:
    """The column as numbers, NaN where there is none, and the rows that hold text."""
    if column.dtype.kind in "biuf":
        return column, np.empty(0, dtype=np.intp)
    codes, cells = _factorize(column)
    parsed = [*(as_number(cell, decimal) for cell in cells), math.nan]
    is_text = np.array([number is None for number in parsed])
    return np.array(parsed, dtype=float)[codes], np.flatnonzero(is_text[codes])


def categories_of(column: Column, ignore_case: bool | None = False) -> Categories:
    """With `ignore_case`, spellings that differ only in case go under the commonest of them."""
    codes, cells = _factorize(column)
    texts = [as_text(cell) for cell in cells]
    counts = np.bincount(codes + 1, minlength=len(cells) + 1)[1:]
    by_count = [text for place in np.argsort(-counts, kind="stable") if (text := texts[place])]
    key = str.casefold if ignore_case else str
    spelling = {key(text): text for text in reversed(by_count)}
    keys = sorted(spelling)
    values = [spelling[each] for each in keys]
    places = {each: place for place, each in enumerate(keys)}
    recode = np.array([*(places[key(text)] if text else -1 for text in texts), -1])
    # The greater label is the positive class, and a stray capital must not decide that.
    return Categories(values if values == sorted(values) else keys, recode[codes])


def labels_of(column: Column, decimal: str) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The labels (numbers if all are, else text), and where they are missing."""
    if column.dtype.kind in "biuf":
        return _whole_if_possible(column), np.isnan(column)
    categories = categories_of(column)
    gaps = categories.codes < 0
    numbers = np.array([as_number(value, decimal) for value in categories.values], dtype=float)
    if np.isnan(numbers).any():
        return np.array(categories.values)[categories.codes], gaps
    labels = _whole_if_possible(np.append(numbers, math.nan)[categories.codes])
    truths = {value.lower() for value in categories.values} <= {"true", "false"}
    return labels.astype(bool) if truths else labels, gaps


def one_spelling(
    labels: NDArray[Any], ignore_case: bool | None, chosen: Sequence[Any]
) -> tuple[NDArray[Any], bool | None, tuple[str, ...]]:
    """The labels with their case settled, the `ignore_case` for a model to keep, and any note.

    Unasked, spellings are merged only where that alone leaves two classes to train on.
    """
    if labels.dtype.kind != "U" or ignore_case is False:
        return labels, ignore_case, ()
    spellings = np.unique(labels).tolist()
    kinds = Counter(map(str.casefold, spellings))
    twins = [each for each in spellings if kinds[each.casefold()] > 1]
    if not twins:
        return labels, ignore_case, ()
    if ignore_case or (len(kinds) == 2 and not chosen):
        merged = categories_of(labels, ignore_case=True)
        note = f"labels that differ only in case are one class: {listing(twins)}"
        return np.array(merged.values)[merged.codes], ignore_case, (note,)
    if len(kinds) > 1 and any(kinds[str(each).casefold()] > 1 for each in chosen):
        raise InputError(
            f"the labels {listing(twins)} differ only in case: make them one class with "
            "--ignore-case, or keep them apart with --no-ignore-case"
        )
    return labels, False, ()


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
