"""Read a data file of any supported format, or a bundled data set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from formulations.base import Array
from formulations.errors import InputError
from qpsvm.data.dataset import ClassWeight, Dataset, as_dataset
from qpsvm.data.labels import distinct
from qpsvm.io.readers.bundled import BUNDLED, read_bundled
from qpsvm.io.readers.delimited import read_delimited
from qpsvm.io.readers.libsvm import is_libsvm, read_libsvm, read_libsvm_for_model
from qpsvm.io.readers.npz import read_npz, read_npz_for_model
from qpsvm.io.readers.options import DEFAULTS, ReadOptions
from qpsvm.io.readers.roles import model_table, training_table
from qpsvm.io.readers.sheet import Sheet
from qpsvm.io.readers.source import read_head, reading
from qpsvm.io.readers.table import Table

_OF_COLUMNS = ("label", "keep", "one_hot", "missing")
_OF_TEXT = ("delimiter", "decimal", "header")


def read_table(source: str | Path, options: ReadOptions = DEFAULTS) -> Table:
    """The features and labels of a file, or of "iris", "breast_cancer" or "digits"."""
    with reading(source):
        found = _open(source, options)
        if isinstance(found, Sheet):
            return training_table(found, options)
        return (read_npz if _is_npz(found) else read_libsvm)(found, options)


def read_dataset(
    source: str | Path,
    options: ReadOptions = DEFAULTS,
    *,
    positive: Any = None,
    classes: Sequence[Any] | None = None,
    class_weight: ClassWeight = None,
    standardize: bool = False,
) -> Dataset:
    """A file as training data of two classes. Its `notes` say what was left out or filled in."""
    table = read_table(source, options)
    with reading(source):
        if table.labels is None:
            raise InputError("it has no labels")
        try:
            data = as_dataset(
                table.X, table.labels, positive=positive, classes=classes, class_weight=class_weight
            )
        except InputError as error:
            if options.label or not table.label_name or len(distinct(table.labels)) == 2:
                raise
            raise InputError(
                f"{error}. The labels are the last column, {table.label_name!r}; --label names "
                "another"
            ) from None
    rows = data.source_rows
    if table.source_rows is not None:
        rows = table.source_rows if rows is None else table.source_rows[rows]
    data = replace(
        data,
        feature_names=table.feature_names,
        label_name=table.label_name,
        notes=table.notes,
        source_rows=rows,
    )
    return data.standardized() if standardize else data


def read_for_model(
    source: str | Path,
    feature_names: Sequence[str] | None,
    n_features: int,
    label_name: str | None,
    options: ReadOptions = DEFAULTS,
    means: Array | None = None,
) -> Table:
    """A file as the columns that a model was trained on, in its order. Labels are optional.

    `means` fill missing cells, where the options ask for that, in place of the file's own.
    """
    with reading(source):
        found = _open(source, options)
        if isinstance(found, Sheet):
            return model_table(found, feature_names, n_features, label_name, options, means)
        reader = read_npz_for_model if _is_npz(found) else read_libsvm_for_model
        return reader(found, options, feature_names, n_features)


def _open(source: str | Path, options: ReadOptions) -> Sheet | Path:
    """The cells of a table, or the path of a file that holds a ready matrix."""
    name = str(source).replace("-", "_")
    if name in BUNDLED and not Path(source).is_file():
        options.refuse("a bundled data set", *_OF_TEXT, "index_base")
        return read_bundled(name)
    path = _existing(source)
    if _is_npz(path):
        options.refuse("an .npz file", *_OF_COLUMNS, *_OF_TEXT, "index_base")
        return path
    head = read_head(path, options.encoding)
    if options.delimiter is None and is_libsvm(head):
        options.refuse("a LIBSVM file", *_OF_COLUMNS, *_OF_TEXT)
        return path
    options.refuse("a delimited file", "index_base")
    return read_delimited(path, head, options)


def _existing(source: str | Path) -> Path:
    path = Path(source)
    if not path.exists():
        raise InputError(f"there is no such file (the bundled data sets are {', '.join(BUNDLED)})")
    if not path.is_file():
        raise InputError("it is a folder" if path.is_dir() else "it is a stream; save it as a file")
    return path


def _is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"
