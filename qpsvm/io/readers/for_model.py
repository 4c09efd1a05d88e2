"""Find a model's columns in a new table: by name where both have names, and else by place."""

from collections.abc import Sequence
from dataclasses import replace

from formulations.errors import InputError
from qpsvm.data.dataset import Dataset
from qpsvm.data.labels import NO_CLASS, listing
from qpsvm.io.readers.columns import labels_of
from qpsvm.io.readers.features import Feature, build_table
from qpsvm.io.readers.options import Missing, ReadOptions
from qpsvm.io.readers.roles import chosen_features, is_named_id, named_label, undropped
from qpsvm.io.readers.sheet import Matcher, Sheet, column_matcher, find_columns, number_in
from qpsvm.io.readers.table import Table


def model_table(
    sheet: Sheet, options: ReadOptions, trained: Dataset, carry: Sequence[str]
) -> Table:
    """The label is optional. The columns in `carry` are kept beside the features, as written."""
    names, label, left = (
        trained.feature_names,
        named_label(sheet, options),
        undropped(sheet, options),
    )
    carried = sorted(find_columns(carry, sheet.names, "--id"))
    if names and sheet.has_header and not all(number_in(name.partition("=")[0]) for name in names):
        features = _by_name(sheet, names)
        if label is None and trained.label_name is not None:
            label = column_matcher(sheet.names)(trained.label_name)
            label = label if label in left else None
    else:
        features, label = _by_place(sheet, trained, label, left, carried)
    used = [feature.column for feature in features]
    for column in {*used} - {*left} | {*used} & {label}:
        option = "--label" if column == label else "--drop"
        raise InputError(f"the model needs {sheet.title(column)} as a feature: leave out {option}")
    for column in chosen_features(sheet, options, used)[1]:
        if Feature(column) in features:
            raise InputError(f"the model takes {sheet.title(column)} as numbers, not as --one-hot")
    notes: list[str] = []
    if unused := [sheet.names[i] for i in left if i not in {label, *used, *carried}]:
        notes.append(f"columns that the model does not use were left out: {listing(unused)}")
    if label is not None:
        gaps = labels_of(sheet.columns[label], sheet.decimal)[1]
        if gaps.all() or (gaps.any() and options.missing != Missing.DROP_ROWS):
            notes.append(f"the labels are not used: {sheet.title(label)} has missing cells")
            label = None
    table = build_table(sheet, features, label, options, notes, trained.means)
    rows = slice(None) if table.source_rows is None else table.source_rows
    ids = {sheet.names[column]: sheet.written(column)[rows] for column in carried}
    return replace(table, feature_names=names, carried=ids)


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


def _by_place(
    sheet: Sheet, trained: Dataset, label: int | None, left: list[int], carried: list[int]
) -> tuple[list[Feature], int | None]:
    """A file is laid out like the training file, with or without the label, or else it has just
    the features, perhaps with the label last."""
    schema, names, width = trained.schema, trained.feature_names or (), len(sheet.names)
    headings = [name.partition("=")[0] for name in names] or range(trained.d)
    places = schema.places if schema.places and schema.label_place is not None else headings
    sources = list(dict.fromkeys(places))
    columns = [column for column in left if column != label]
    if len(columns) > len(sources):
        columns = [i for i in columns if i not in carried and not is_named_id(sheet, i)]
    one_more = label is None and len(columns) == len(sources) + 1
    as_trained, at = None, schema.label_place
    if schema.places and at is not None:
        if width == schema.width and label in (None, at):
            as_trained = list(dict.fromkeys(schema.places))
        elif width + 1 == schema.width and label is None:
            as_trained, at = [place - (place > at) for place in dict.fromkeys(schema.places)], None
    ends_with_classes = one_more and _holds_classes(sheet, columns[-1], trained)
    if as_trained and set(as_trained) <= set(left):
        is_unclear = at is None and ends_with_classes and as_trained != columns[:-1]
        columns, label = as_trained, at if at in left else None
    elif not (is_unclear := one_more and not ends_with_classes) and one_more:
        label = columns.pop()
    if is_unclear:
        raise InputError(
            "it has one column more than the model takes: name the label with --label, or the "
            "other column with --drop"
        )
    if len(columns) != len(sources):
        raise InputError(
            f"the model takes {len(sources)} columns and it has {len(columns)}, matched by "
            "position for want of names: see --label and --drop"
        )
    column_of = dict(zip(sources, columns, strict=True))
    categories = [name.partition("=")[2] or None for name in names] or [None] * trained.d
    return [*map(Feature, map(column_of.__getitem__, places), categories)], label


def _holds_classes(sheet: Sheet, column: int, trained: Dataset) -> bool:
    labels, gaps = labels_of(sheet.columns[column], sheet.decimal)
    if gaps.all() or labels.dtype.kind == "U":
        return True  # neither can be a feature
    known = trained.places_of(labels[~gaps]) != NO_CLASS
    return bool(known.all() or (known.any() and labels.dtype.kind != "f"))
