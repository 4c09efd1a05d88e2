"""Decide which columns of a sheet are features and which is the label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from formulations.base import Array
from formulations.errors import InputError
from qpsvm.data.labels import listing
from qpsvm.io.readers.columns import categories_of, labels_of, numbers_of
from qpsvm.io.readers.features import Feature, build_table
from qpsvm.io.readers.options import Missing, ReadOptions
from qpsvm.io.readers.row_ids import looks_like_id
from qpsvm.io.readers.sheet import Matcher, Sheet, column_matcher, find_columns, number_in
from qpsvm.io.readers.table import Table

_ALL_TEXT = "all"


def training_table(sheet: Sheet, options: ReadOptions) -> Table:
    """The label is the last column left, unless one is named; the rest but ids are features."""
    columns = _undropped(sheet, options)
    if len(columns) < 2:
        hint = "; see --delimiter" if len(sheet.names) == 1 else ""
        raise InputError(f"it needs a label column and at least one feature{hint}")
    label = _named_label(sheet, options)
    if label is None:
        label = columns[-1]
    columns = [column for column in columns if column != label]
    encoded = _one_hot_columns(sheet, columns, options)
    columns, notes = _without_ids(sheet, columns, options)
    if not columns:
        raise InputError(f"no feature is left: {notes[0]}")
    features = []
    for column in columns:
        values = categories_of(sheet.columns[column]).values if column in encoded else []
        features += [Feature(column, value) for value in values] or [Feature(column)]
        if values:
            notes.append(f"{sheet.title(column)} is a 0/1 feature for each of {listing(values)}")
    return build_table(sheet, features, label, options.missing, notes)


def model_table(
    sheet: Sheet,
    names: Sequence[str] | None,
    n_features: int,
    label_name: str | None,
    options: ReadOptions,
    means: Array | None,
) -> Table:
    """The model's features, by name where both sides have names and else by position."""
    label = _named_label(sheet, options)
    notes: list[str] = []
    sources = [name.partition("=")[0] for name in names or ()]
    if names and sheet.has_header and not all(map(number_in, sources)):
        features = _by_name(sheet, names)
        if label is None and label_name is not None:
            label = column_matcher(sheet.names)(label_name)
    else:
        sources = sources or [str(place) for place in range(n_features)]
        wanted = list(dict.fromkeys(sources))
        columns, label = _as_in_training(sheet, wanted, label_name, label, options) or _in_order(
            sheet, len(wanted), label, options
        )
        column_of = dict(zip(wanted, columns, strict=True))
        features = [
            Feature(column_of[source], name.partition("=")[2] or None)
            for source, name in zip(sources, names or sources, strict=True)
        ]
    used = {label, *(feature.column for feature in features)}
    if unused := [sheet.names[i] for i in _undropped(sheet, options) if i not in used]:
        notes.append(f"columns that the model does not use were left out: {listing(unused)}")
    if label is not None:
        gaps = labels_of(sheet.columns[label], sheet.decimal)[1]
        if gaps.all() or (gaps.any() and options.missing != Missing.DROP_ROWS):
            notes.append(f"the labels are not used: {sheet.title(label)} has missing cells")
            label = None
    table = build_table(sheet, features, label, options.missing, notes, means)
    return replace(table, feature_names=tuple(names) if names else None)


def _undropped(sheet: Sheet, options: ReadOptions) -> list[int]:
    dropped = find_columns(options.drop, sheet.names, "--drop")
    return [column for column in range(len(sheet.names)) if column not in dropped]


def _named_label(sheet: Sheet, options: ReadOptions) -> int | None:
    if options.label is None:
        return None
    label, *others = find_columns([options.label], sheet.names, "--label")
    if others:
        raise InputError(f"--label takes one column, not {options.label!r}")
    return label


def _asked_one_hot(sheet: Sheet, options: ReadOptions) -> list[str]:
    return [name for name in options.one_hot if name != _ALL_TEXT or name in sheet.names]


def _one_hot_columns(sheet: Sheet, columns: list[int], options: ReadOptions) -> set[int]:
    named = _asked_one_hot(sheet, options)
    chosen = find_columns(named, sheet.names, "--one-hot")
    if len(named) < len(options.one_hot):
        for column in columns:
            numbers, text_rows = numbers_of(sheet.columns[column], sheet.decimal)
            # A column of numbers with a typing error in it is no text column.
            if len(text_rows) > np.isfinite(numbers).sum():
                chosen.add(column)
    return chosen


def _without_ids(
    sheet: Sheet, columns: list[int], options: ReadOptions
) -> tuple[list[int], list[str]]:
    asked = find_columns(options.keep, sheet.names, "--keep")
    asked |= find_columns(_asked_one_hot(sheet, options), sheet.names, "--one-hot")
    kept: list[int] = []
    notes = []
    for column in columns:
        alone = not kept and column == columns[-1]
        if column not in asked and looks_like_id(sheet, column, alone=alone):
            notes.append(
                f"{sheet.title(column)} looks like a row id and was left out; "
                f"--keep {sheet.argument(column)} makes it a feature"
            )
        else:
            kept.append(column)
    return kept, notes


def _by_name(sheet: Sheet, names: Sequence[str]) -> list[Feature]:
    match = column_matcher(sheet.names)
    found = [_named_feature(name, match) for name in names]
    lacking = [name.split("=")[0] for name, each in zip(names, found, strict=True) if not each]
    if lacking:
        raise InputError(
            f"it lacks columns that the model needs: {listing(list(dict.fromkeys(lacking)))}"
        )
    return [feature for feature in found if feature]


def _named_feature(name: str, match: Matcher) -> Feature | None:
    """The column called `name`, or the category that `name` spells as column=value."""
    cuts = [len(name), *(place for place, character in enumerate(name) if character == "=")]
    for cut in cuts:
        column = match(name[:cut])
        if column is not None:
            return Feature(column, name[cut + 1 :] or None)
    return None


def _as_in_training(
    sheet: Sheet, wanted: list[str], label_name: str | None, label: int | None, options: ReadOptions
) -> tuple[list[int], int | None] | None:
    """The columns of a file laid out like the model's headerless one, with or without labels."""
    numbers = [number for name in wanted if (number := number_in(name))]
    label_number, width = number_in(label_name), len(sheet.names)
    if len(numbers) < len(wanted) or label_number is None:
        return None
    columns = [number - 1 for number in numbers]
    full_width = max(*numbers, label_number)
    if width == full_width - 1 and label is None:
        columns = [column - (column >= label_number) for column in columns]
    elif width == full_width and label in (None, label_number - 1):
        label = label_number - 1
    else:
        return None
    return (columns, label) if set(columns) <= set(_undropped(sheet, options)) else None


def _in_order(
    sheet: Sheet, count: int, label: int | None, options: ReadOptions
) -> tuple[list[int], int | None]:
    columns = [column for column in _undropped(sheet, options) if column != label]
    if len(columns) > count:
        columns = _without_ids(sheet, columns, options)[0]
    if label is None and len(columns) == count + 1:
        label = columns.pop()
    if len(columns) != count:
        raise InputError(
            f"the model takes {count} columns and it has {len(columns)}, matched by position for "
            "want of names: see --label, --drop and --keep"
        )
    return columns, label
