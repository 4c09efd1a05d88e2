"""Build the matrix and the labels from a sheet, once each column has its role."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array
from formulations.errors import InputError
from qpsvm.data.labels import listing
from qpsvm.data.matrix import LARGEST_VALUE
from qpsvm.io.readers.cells import as_number
from qpsvm.io.readers.columns import categories_of, fold, labels_of, numbers_of
from qpsvm.io.readers.options import Missing
from qpsvm.io.readers.sheet import Column, Sheet
from qpsvm.io.readers.table import Table
from qpsvm.limits import require_memory

_BLOCK_CELLS = 1 << 15
_FEWEST_BLOCK_ROWS = 512


@dataclass(frozen=True)
class Feature:
    """A column's numbers or, with a `category`, 1 where the column has that value."""

    column: int
    category: str | None = None

    def name(self, sheet: Sheet) -> str:
        name = sheet.names[self.column]
        return name if self.category is None else f"{name}={self.category}"


def build_table(
    sheet: Sheet,
    features: Sequence[Feature],
    label: int | None,
    missing: Missing | str,
    notes: Sequence[str],
    means: Array | None = None,
) -> Table:
    """A model gives the `means` of its features, to fill missing cells as they were in training."""
    n = len(sheet.columns[0])
    require_memory(
        9.0 * n * len(features),
        f"a table of {n:,} × {len(features):,}",
        "leave out columns with --drop, above all any with many categories",
    )
    notes = [*sheet.notes, *notes]
    values, gaps = _feature_values(sheet, features, notes)
    labels = None
    if label is not None:
        labels, unlabelled, said = labels_of(sheet.columns[label], sheet.decimal)
        notes += said
        if unlabelled.any():
            if missing != Missing.DROP_ROWS:
                raise InputError(
                    f"the label is missing at {sheet.place(int(unlabelled.argmax()), label)}: "
                    "leave out such rows with --missing drop-rows"
                )
            gaps[label] = unlabelled
    kept = None
    if gaps:
        if means is None:
            _refuse_empty_columns(sheet, gaps)
        if missing == Missing.ERROR:
            raise InputError(_about_gaps(sheet, gaps))
        if missing == Missing.MEAN:
            for place, feature in enumerate(features):
                if (rows := gaps.get(feature.column)) is not None:
                    mean = values[place][~rows].mean() if means is None else means[place]
                    values[place] = np.where(rows, mean, values[place])
            origin = "this file" if means is None else "the training data"
            notes += [
                f"{sheet.title(column)}: its mean in {origin} fills {_cells(rows.sum())}"
                for column, rows in gaps.items()
            ]
        else:
            dropped = np.logical_or.reduce(list(gaps.values()))
            if dropped.all():
                raise InputError("every row has a missing cell: use --missing mean, or --drop")
            kept = np.flatnonzero(~dropped)
            values, labels = [v[kept] for v in values], None if labels is None else labels[kept]
            notes.append(
                f"{n - len(kept):,} of {n:,} rows left out for missing cells, the first on line "
                f"{sheet.line_of(int(dropped.argmax()))}"
            )
    names = tuple(feature.name(sheet) for feature in features)
    label_name = None if label is None else sheet.names[label]
    return Table(_stack(values), labels, names, label_name, tuple(notes), kept)


def _feature_values(
    sheet: Sheet, features: Sequence[Feature], notes: list[str]
) -> tuple[list[Column], dict[int, NDArray[np.bool_]]]:
    """Each feature's values, and the missing rows of each column that has any."""
    categories = cache(lambda column: categories_of(sheet.columns[column]))
    values, gaps = [], {}
    matched: dict[int, set[int]] = {}
    for feature in features:
        column = feature.column
        if feature.category is None:
            numbers, absent = _numbers(sheet, column)
        else:
            found = categories(column)
            code = _code_of(feature.category, found.values)
            numbers, absent = found.codes == code, found.codes < 0
            matched.setdefault(column, set()).add(code)
        values.append(numbers)
        if absent is not None and absent.any():
            gaps[column] = absent
    for column, codes in matched.items():
        if new := [v for code, v in enumerate(categories(column).values) if code not in codes]:
            notes.append(
                f"{sheet.title(column)} has values that the model never saw, which count as none "
                f"of its categories: {listing(new)}"
            )
    return values, gaps


def _code_of(category: str, values: list[str]) -> int:
    if category in values:
        return values.index(category)
    near = (code for code, value in enumerate(values) if fold(value) == fold(category))
    return next(near, len(values))


def _numbers(sheet: Sheet, column: int) -> tuple[Column, NDArray[np.bool_] | None]:
    numbers, text_rows = numbers_of(sheet.columns[column], sheet.decimal)
    if len(text_rows):
        raise InputError(_about_text(sheet, column, int(text_rows[0]), len(text_rows)))
    with np.errstate(all="ignore"):
        if numbers.dtype.kind != "f" or numbers @ numbers < LARGEST_VALUE**2:  # False with a NaN
            return numbers, None
    if (huge := np.abs(numbers) >= LARGEST_VALUE).any():
        row = int(huge.argmax())
        raise InputError(
            f"{sheet.place(row, column)} is {numbers[row]}: every value must be finite and below "
            f"{LARGEST_VALUE:g} in size"
        )
    return numbers, np.isnan(numbers)


def _about_text(sheet: Sheet, column: int, row: int, count: int) -> str:
    cell, name = str(sheet.columns[column][row]), sheet.argument(column)
    problem = f"{sheet.place(row, column)} has {cell[:60]!r}, which is not a number"
    other_mark = "," if sheet.decimal == "." else "."
    if as_number(cell, other_mark) is not None:
        return f"{problem} with {sheet.decimal!r} as the decimal mark: see --decimal"
    if 2 * count <= len(sheet.columns[column]):
        return f"{problem}: mend the cell, or use --drop {name} or --one-hot {name}"
    return (
        f"{problem}: use --label {name} if this is the class, --one-hot {name} for a 0/1 feature "
        f"per value (--one-hot all for every text column), or --drop {name}"
    )


def _refuse_empty_columns(sheet: Sheet, gaps: dict[int, NDArray[np.bool_]]) -> None:
    for column, rows in gaps.items():
        if rows.all():
            raise InputError(
                f"every cell of {sheet.title(column)} is missing: leave it out with "
                f"--drop {sheet.argument(column)}"
            )


def _about_gaps(sheet: Sheet, gaps: dict[int, NDArray[np.bool_]]) -> str:
    row, column = min((int(rows.argmax()), column) for column, rows in gaps.items())
    total = sum(int(rows.sum()) for rows in gaps.values())
    return (
        f"a value is missing at {sheet.place(row, column)} ({_cells(total)} in all): leave "
        "out such rows with --missing drop-rows, or fill the cells with --missing mean"
    )


def _cells(count: int) -> str:
    return f"{count:,} missing cell{'' if count == 1 else 's'}"


def _stack(columns: list[Column]) -> Array:
    """A row-major matrix, filled by blocks of rows that stay in the cache."""
    X = np.empty((len(columns[0]), len(columns)))
    step = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // len(columns))
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        X[rows] = np.array([column[rows] for column in columns], dtype=float).T
    return X
