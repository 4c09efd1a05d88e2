"""Decide which columns of a training file are features and which is the label.

Nothing is guessed: what has two readings becomes a question, and all are asked at once.
"""

import re
from dataclasses import replace

import numpy as np

from formulations.errors import InputError
from qpsvm.data.labels import listing
from qpsvm.data.schema import Schema
from qpsvm.io.readers.columns import categories_of, numbers_of
from qpsvm.io.readers.features import Feature, build_table
from qpsvm.io.readers.layout import LABEL_NAMES
from qpsvm.io.readers.options import ReadOptions
from qpsvm.io.readers.sheet import Sheet, find_columns, number_in
from qpsvm.io.readers.table import Table

_ALL_TEXT = "all"
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(row|uu|gu)?id|id[\W_](no|nr|num|number|code)\.?|unnamed: 0(\.\d+)?"
    r"|(row|sample|case|record|serial|patient|customer)[\W_]*(code[\W_]*)?(no|nr|number)\.?)"
    r"|.*[a-z](Id|ID)"
)
_COUNTER_NAME = re.compile(r"(?i)#|index|idx|row|obs|(s[lr]?[\W_]*)?n[or]\.?")
_FEWEST_SERIALS = 10  # in fewer rows, a measurement can pass for them by chance
_LONG_NUMBER = 10_000


def training_table(sheet: Sheet, options: ReadOptions) -> Table:
    """The label is the last column left, unless one is named; the rest but ids are features."""
    columns = undropped(sheet, options)
    if len(columns) < 2:
        hint = "; see --delimiter" if len(sheet.names) == 1 else ""
        raise InputError(f"it needs a label column and at least one feature{hint}")
    named = named_label(sheet, options)
    label = columns[-1] if named is None else named
    columns = [column for column in columns if column != label]
    kept, encoded = chosen_features(sheet, options, columns)
    ids = [column for column in columns if column not in kept and is_named_id(sheet, column)]
    notes = [
        f"{sheet.title(column)} is a row id and was left out; --keep {sheet.argument(column)} "
        "makes it a feature"
        for column in ids
    ]
    if not (columns := [column for column in columns if column not in ids]):
        raise InputError(f"no feature is left: {notes[0]}")
    unsettled = [column for column in columns if column not in kept]
    questions = _about_the_label(sheet, unsettled, label) if named is None else []
    questions += [
        f"{sheet.title(column)} could be a row id or a feature: say which with "
        f"--drop {sheet.argument(column)} or --keep {sheet.argument(column)}"
        for column in unsettled
        if len(columns) > 1 and _could_be_id(sheet, column)
    ]
    features = []
    for column in columns:
        values = []
        if column in encoded or _is_category(sheet, column, _ALL_TEXT in options.one_hot):
            values = categories_of(sheet.columns[column], options.ignore_case).values
            notes.append(f"{sheet.title(column)} is a 0/1 feature for each of {listing(values)}")
        features += [Feature(column, value) for value in values] or [Feature(column)]
    table = build_table(sheet, features, label, options, notes, questions=questions)
    places = tuple(feature.column for feature in features)
    has_decimals = any(sheet.columns[place].dtype.kind == "f" for place in places)
    decimal = options.decimal or (sheet.decimal if has_decimals else None)
    schema = Schema(len(sheet.names), places, label, sheet.has_header, decimal, options.missing)
    return replace(table, schema=schema)


def grouped_table(sheet: Sheet, options: ReadOptions, groups: str) -> Table:
    """The training table without the column of `groups`, which it carries as numbers."""
    column, *others = find_columns([groups], sheet.names, "--groups")
    if others or column == named_label(sheet, options):
        raise InputError(f"--groups takes one column that is not the label, not {groups!r}")
    table = training_table(sheet, replace(options, drop=(*options.drop, sheet.names[column])))
    codes = categories_of(sheet.written(column), options.ignore_case).codes
    rows = np.arange(len(codes)) if table.source_rows is None else table.source_rows
    if codes[rows].min() < 0:
        raise InputError(
            f"the group is missing at {sheet.place(rows[codes[rows].argmin()], column)}"
        )
    return replace(table, carried={"groups": codes[rows]})


def undropped(sheet: Sheet, options: ReadOptions) -> list[int]:
    dropped = find_columns(options.drop, sheet.names, "--drop")
    return [column for column in range(len(sheet.names)) if column not in dropped]


def named_label(sheet: Sheet, options: ReadOptions) -> int | None:
    if options.label is None:
        return None
    label, *others = find_columns([options.label], sheet.names, "--label")
    if others:
        raise InputError(f"--label takes one column, not {options.label!r}")
    if label not in undropped(sheet, options):
        raise InputError(f"{sheet.title(label)} is given to both --label and --drop")
    return label


def chosen_features(
    sheet: Sheet, options: ReadOptions, possible: list[int]
) -> tuple[set[int], set[int]]:
    """The columns that the user calls features, and those among them to be one-hot."""
    named = [name for name in options.one_hot if name != _ALL_TEXT or name in sheet.names]
    encoded = find_columns(named, sheet.names, "--one-hot")
    kept = find_columns(options.keep, sheet.names, "--keep") | encoded
    for column in kept.difference(possible):
        option = "--one-hot" if column in encoded else "--keep"
        raise InputError(f"{option} has no effect on {sheet.title(column)}, which is no feature")
    return kept, encoded


def is_named_id(sheet: Sheet, column: int) -> bool:
    """By its name, or for having none at the left of a header. No id is a fraction or a flag."""
    if not (_ID_NAME.fullmatch(sheet.names[column]) or _is_unnamed_first(sheet, column)):
        return False
    numbers, text_rows = numbers_of(sheet.columns[column], sheet.decimal)
    known = numbers[np.isfinite(numbers)].astype(float)
    is_flag = len(known) > 2 and np.isin(known, (0, 1)).all()
    return bool(len(text_rows)) or not (is_flag or (known % 1).any())


def _is_unnamed_first(sheet: Sheet, column: int) -> bool:
    return sheet.has_header and column == 0 and number_in(sheet.names[0]) is not None


def _could_be_id(sheet: Sheet, column: int) -> bool:
    """Only a column whose name says nothing, or says that it counts, is judged by its values."""
    name, numbers = sheet.names[column], sheet.columns[column]
    if _is_unnamed_first(sheet, column):
        return True
    if (number_in(name) is None and not _COUNTER_NAME.fullmatch(name)) or numbers.dtype.kind == "b":
        return False
    if len(numbers) < _FEWEST_SERIALS or numbers.dtype.kind not in "iuf" or numbers[0] % 1:
        return False
    steps = np.diff(np.sort(numbers))
    if (numbers % 1 != 0).any() or numbers.min() < 0:
        return False
    is_long = np.median(numbers) >= _LONG_NUMBER and np.count_nonzero(steps) >= 0.9 * len(steps)
    return bool((steps == 1).all() or (column == 0 and (is_long or (np.diff(numbers) > 0).all())))


def _about_the_label(sheet: Sheet, features: list[int], last: int) -> list[str]:
    # Beside a last column that is plainly the class, y is a coordinate.
    rivals = LABEL_NAMES - {"y"} if sheet.names[last].lower() in LABEL_NAMES else LABEL_NAMES
    found = [column for column in features if sheet.names[column].lower() in rivals]
    return [
        f"the label could be {sheet.title(column)} or the last, {sheet.title(last)}: say which "
        f"with --label {sheet.argument(column)} or --label {sheet.argument(last)}"
        for column in found
    ]


def _is_category(sheet: Sheet, column: int, all_text: bool) -> bool:
    """Whether the file declares it one (0 and 1 need no coding), or else `all_text` does."""
    if not all_text and column not in sheet.nominal:
        return False
    numbers, text_rows = numbers_of(sheet.columns[column], sheet.decimal)
    known = numbers[np.isfinite(numbers)]
    if column in sheet.nominal:
        return bool(len(text_rows)) or not np.isin(known, (0, 1)).all()
    return len(text_rows) > len(known)  # numbers with a typing error among them are no text
