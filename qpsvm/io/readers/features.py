"""Build the matrix and the labels from a sheet, once each column has its role."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from formulations.base import Array, Indices, Mask
from formulations.errors import InputError
from qpsvm.data.labels import listing
from qpsvm.data.matrix import LARGEST_VALUE
from qpsvm.io.readers.cells import as_number
from qpsvm.io.readers.columns import categories_of, labels_of, numbers_of
from qpsvm.io.readers.options import Missing, ReadOptions
from qpsvm.io.readers.sheet import Column, Sheet
from qpsvm.io.readers.table import Table
from qpsvm.limits import require_memory

_BLOCK_CELLS = 1 << 15
_FEWEST_BLOCK_ROWS = 512
_MOST_CELLS_NAMED = 5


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
    options: ReadOptions,
    notes: Sequence[str],
    means: Array | None = None,
    questions: Sequence[str] = (),
) -> Table:
    """A model gives the `means` of its features, to fill missing cells as they were in training.

    Any `questions` are raised, together with those about the cells.
    """
    n, missing = len(sheet.columns[0]), options.missing or Missing.ERROR
    require_memory(
        9.0 * n * len(features),
        f"a table of {n:,} × {len(features):,}",
        "leave out columns with --drop, above all any with many categories",
    )
    notes = [*sheet.notes, *notes]
    values, gaps, texts = _feature_values(sheet, features, options.ignore_case, notes)
    questions = [*questions, *_about_text(sheet, texts)]
    labels = None
    if label is not None:
        labels, unlabelled = labels_of(sheet.columns[label], sheet.decimal)
        if unlabelled.any() and missing == Missing.DROP_ROWS:
            gaps[label] = unlabelled
        elif unlabelled.any():
            questions.append(
                f"the label is missing at {sheet.place(int(unlabelled.argmax()), label)}: "
                "leave out such rows with --missing drop-rows"
            )
    _ask([*questions, *_about_gaps(sheet, gaps, missing, means is None)])
    names = tuple(feature.name(sheet) for feature in features)
    table = Table(_stack(values), labels, names, None if label is None else sheet.names[label])
    if gaps and missing == Missing.MEAN:
        cells = np.column_stack([gaps.get(each.column, np.zeros(n, bool)) for each in features])
        np.copyto(
            table.X, table.X.mean(axis=0, where=~cells) if means is None else means, where=cells
        )
        table = replace(table, gaps=cells)
        notes += [
            f"{sheet.title(column)}: its mean in the training rows fills {_cells(int(rows.sum()))}"
            for column, rows in gaps.items()
        ]
    elif gaps:
        dropped = np.logical_or.reduce(list(gaps.values()))
        if dropped.all():
            raise InputError("every row has a missing cell: use --missing mean, or --drop")
        kept = np.flatnonzero(~dropped)
        labels = None if labels is None else labels[kept]
        table = replace(table, X=table.X[kept], labels=labels, source_rows=kept)
        notes.append(
            f"{n - len(kept):,} of {n:,} rows left out for missing cells, the first on "
            f"{sheet.counts} {sheet.line_of(int(dropped.argmax()))}"
        )
    return replace(table, notes=tuple(notes))


def _feature_values(
    sheet: Sheet, features: Sequence[Feature], ignore_case: bool | None, notes: list[str]
) -> tuple[list[Column], dict[int, Mask], dict[int, Indices]]:
    """Each feature's values and, by column, any missing rows and any rows with text for numbers."""
    categories = cache(lambda column: categories_of(sheet.columns[column]))
    values, gaps, texts = [], {}, {}
    matched: dict[int, list[int]] = {}
    for feature in features:
        column, cells = feature.column, sheet.columns[feature.column]
        if feature.category is None:
            numbers, text_rows = numbers_of(cells, sheet.decimal)
            absent = _absent(sheet, column, numbers)
            if len(text_rows) and absent is not None:
                texts[column], absent[text_rows] = text_rows, False
        else:
            found = categories(column)
            codes = _codes_of(feature.category, found.values, cells, ignore_case, sheet.decimal)
            numbers, absent = np.isin(found.codes, codes), found.codes < 0
            matched.setdefault(column, []).extend(codes)
        values.append(numbers)
        if absent is not None and absent.any():
            gaps[column] = absent
    for column, codes in matched.items():
        if new := np.delete(categories(column).values, codes).tolist():
            notes.append(
                f"{sheet.title(column)} has values that the model never saw, which count as none "
                f"of its categories: {listing(new)}"
            )
    return values, gaps, texts


def _codes_of(
    category: str, values: list[str], cells: Column, ignore_case: bool | None, decimal: str
) -> list[int]:
    if cells.dtype.kind in "biuf" and category not in values:  # parsing has made 07 into 7
        number = as_number(category, decimal)
        return [code for code, value in enumerate(values) if as_number(value, ".") == number]
    key = str.casefold if ignore_case else str
    wanted = key(category)
    return [code for code, value in enumerate(map(key, values)) if value == wanted]


def _absent(sheet: Sheet, column: int, numbers: Column) -> Mask | None:
    with np.errstate(all="ignore"):
        if numbers.dtype.kind != "f" or float(numbers @ numbers) < LARGEST_VALUE**2:  # not with NaN
            return None
    if (huge := np.abs(numbers, dtype=float) >= LARGEST_VALUE).any():
        row = int(huge.argmax())
        raise InputError(
            f"{sheet.place(row, column)} is {numbers[row]}: every value must be finite and below "
            f"{LARGEST_VALUE:g} in size"
        )
    return np.isnan(numbers)


def _ask(questions: Sequence[str]) -> None:
    if len(questions) > 1:
        numbered = (f"({place}) {each}." for place, each in enumerate(questions, 1))
        raise InputError(f"{len(questions)} things need a decision. {' '.join(numbered)}")
    if questions:
        raise InputError(questions[0])


def _about_text(sheet: Sheet, texts: dict[int, Indices]) -> Iterator[str]:
    worded = [i for i, rows in texts.items() if 2 * len(rows) > len(sheet.columns[i])]
    if len(worded) > 1:
        yield (
            f"these columns hold text: {', '.join(map(sheet.argument, worded))}. Use --one-hot for "
            "a 0/1 feature per value (--one-hot all for all), --drop, or --label for the class"
        )
        texts = {column: rows for column, rows in texts.items() if column not in worded}
    for column, (row, *_) in list(texts.items())[:_MOST_CELLS_NAMED]:
        cell, name = str(sheet.columns[column][row]), sheet.argument(column)
        problem = f"{sheet.place(row, column)} has {cell[:60]!r}, which is not a number"
        if as_number(cell, "," if sheet.decimal == "." else ".") is not None:
            yield f"{problem} with {sheet.decimal!r} as the decimal mark: see --decimal"
        elif column not in worded:
            yield f"{problem}: mend the cell, or use --drop {name} or --one-hot {name}"
        else:
            yield (
                f"{problem}: use --label {name} if this is the class, --one-hot {name} for a 0/1 "
                f"feature per value, or --drop {name}"
            )
    if more := list(texts)[_MOST_CELLS_NAMED:]:
        yield f"these columns have such cells too: {', '.join(map(sheet.argument, more))}"


def _about_gaps(sheet: Sheet, gaps: dict[int, Mask], missing: str, training: bool) -> Iterator[str]:
    if empty := [column for column, rows in gaps.items() if training and rows.all()]:
        yield (
            f"every cell of {', '.join(map(sheet.title, empty))} is missing: use "
            f"--drop {','.join(map(sheet.argument, empty))}"
        )
    if missing == Missing.ERROR and (gaps := {i: gaps[i] for i in gaps if i not in empty}):
        row, column = min((int(rows.argmax()), column) for column, rows in gaps.items())
        total = _cells(sum(int(rows.sum()) for rows in gaps.values()))
        where = f", in {', '.join(map(sheet.argument, gaps))}" * (len(gaps) > 1)
        yield (
            f"a value is missing at {sheet.place(row, column)} ({total} in all{where}): leave "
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
