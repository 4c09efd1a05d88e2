"""Read a data file of any supported format, or a bundled data set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from formulations.errors import InputError
from qpsvm.data.dataset import Dataset, as_dataset
from qpsvm.data.labels import Multiclass, distinct
from qpsvm.data.schema import Schema
from qpsvm.data.weights import ClassWeight
from qpsvm.io.readers.arrays import read_mat, read_npz
from qpsvm.io.readers.bundled import BUNDLED, read_bundled
from qpsvm.io.readers.columns import one_spelling
from qpsvm.io.readers.delimited import read_delimited
from qpsvm.io.readers.folders import read_folder
from qpsvm.io.readers.for_model import model_table
from qpsvm.io.readers.frames import read_arff, read_excel, read_parquet
from qpsvm.io.readers.libsvm import is_libsvm, read_libsvm
from qpsvm.io.readers.matrices import as_trained, without_dropped
from qpsvm.io.readers.options import DEFAULTS, ReadOptions
from qpsvm.io.readers.roles import grouped_table, training_table
from qpsvm.io.readers.sheet import Sheet
from qpsvm.io.readers.source import COMPRESSED, read_head, reading
from qpsvm.io.readers.table import Table


@dataclass(frozen=True)
class _Format:
    """`read` gives the cells of a table, or a ready matrix. It heeds only its `options`."""

    name: str
    read: Callable[[Path, ReadOptions, Dataset | None], Sheet | Table]
    options: tuple[str, ...] = ()


def _of_cells(name: str, read: Callable[..., Sheet], *options: str) -> _Format:
    return _Format(
        name,
        lambda path, given, trained: read(path, given, trained and trained.schema),
        ("label", "keep", "one_hot", "missing", *options),
    )


_BUNDLED = _of_cells("a bundled data set", lambda path, *_: read_bundled(_bundled_name(path)))
_DELIMITED = _of_cells(
    "a delimited file", read_delimited, "delimiter", "decimal", "header", "encoding"
)
_LIBSVM = _Format("a LIBSVM file", read_libsvm, ("index_base", "encoding"))
_FOLDER = _Format("a folder", read_folder, ("label", "keep", "missing"))
_EXCEL = _of_cells("an Excel file", read_excel, "sheet", "header", "decimal")
_BY_SUFFIX = {
    ".arff": _of_cells("an ARFF file", read_arff, "encoding"),
    ".parquet": _of_cells("a Parquet file", read_parquet),
    ".npz": _Format("an .npz file", lambda path, *_: read_npz(path)),
    ".mat": _Format("a .mat file", lambda path, *_: read_mat(path)),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), _EXCEL),
}


def read_table(
    source: str | Path, options: ReadOptions = DEFAULTS, groups: str | None = None
) -> Table:
    """The features and labels of a file, or of "iris", "breast_cancer" or "digits"."""
    with reading(source):
        kind = _format(source, options)
        found = kind.read(Path(source), options, None)
        if isinstance(found, Sheet):
            return (
                training_table(found, options)
                if groups is None
                else grouped_table(found, options, groups)
            )
        if groups is not None:
            raise InputError(f"--groups does not apply to {kind.name}")
        return (
            found if found.schema.serial_numbers or found.parts else without_dropped(found, options)
        )


def read_dataset(
    source: str | Path,
    options: ReadOptions = DEFAULTS,
    *,
    positive: Any = None,
    classes: Sequence[Any] | None = None,
    multiclass: Multiclass | None = None,
    class_weight: ClassWeight = None,
    standardize: bool = False,
    groups: str | None = None,
) -> Dataset:
    """A file as training data. Its `notes` say what was left out or filled in.

    The column `groups` is no feature: it goes to `extra["groups"]`, for `tune`.
    """
    table = read_table(source, options, groups)
    with reading(source):
        if table.labels is None:
            raise InputError("it has no labels")
        chosen = [each for each in (positive, *(classes or ())) if each is not None]
        labels, ignore_case, notes = one_spelling(table.labels, options.ignore_case, chosen)
        try:
            data = as_dataset(
                table.X,
                labels,
                positive=positive,
                classes=classes,
                multiclass=multiclass,
                class_weight=class_weight,
            )
        except InputError as error:
            if options.label or not table.label_name or table.parts or len(distinct(labels)) == 2:
                raise
            raise InputError(
                f"{error}. The labels are the last column, {table.label_name!r}; --label names "
                "another"
            ) from None
    if data.survey is not None and (lost := table.rows_read - int(data.survey.counts.sum())):
        notes += (f"{lost:,} of {table.rows_read:,} rows left out for missing cells",)
    data = replace(
        table.describe(data),
        notes=table.notes + notes,
        schema=replace(table.schema, ignore_case=ignore_case),
    ).filled_from(data.weights > 0)
    return data.standardized() if standardize else data


def read_for_model(
    source: str | Path, trained: Dataset, options: ReadOptions = DEFAULTS, carry: Sequence[str] = ()
) -> Table:
    """A file as the columns that a model was `trained` on, read the same way. Labels are optional.

    The columns in `carry` are kept beside them.
    """
    schema: Schema = trained.schema
    with reading(source):
        kind = _format(source, options)
        ignore_case = schema.ignore_case if options.ignore_case is None else options.ignore_case
        settled = replace(
            options, missing=options.missing or schema.missing, ignore_case=ignore_case
        )
        if kind is _FOLDER:
            return read_folder(Path(source), settled, trained, carry)
        found = kind.read(Path(source), options, trained)
        if isinstance(found, Sheet):
            return model_table(found, settled, trained, carry)
        if carry:
            raise InputError(f"--id does not apply to {kind.name}")
        return as_trained(found, options, trained)


def is_text(source: str | Path) -> bool:
    """Whether the format is one of those that are told from the content."""
    return _suffix(Path(source)) not in _BY_SUFFIX


def _format(source: str | Path, options: ReadOptions) -> _Format:
    path = Path(source)
    if path.is_file():
        if not (found := _BY_SUFFIX.get(_suffix(path))):
            looks_sparse = is_libsvm(read_head(path, options.encoding))
            found = _LIBSVM if looks_sparse and options.delimiter is None else _DELIMITED
    elif _bundled_name(path) in BUNDLED:
        found = _BUNDLED
    elif path.is_dir():
        found = _FOLDER
    elif path.exists():
        raise InputError("it is a stream; save it as a file")
    else:
        raise InputError(f"there is no such file (the bundled data sets are {', '.join(BUNDLED)})")
    options.refuse_all_but(found.options, found.name)
    return found


def _suffix(path: Path) -> str:
    inner = path.with_suffix("") if path.suffix.lower() in COMPRESSED else path
    return inner.suffix.lower()


def _bundled_name(path: Path) -> str:
    return str(path).replace("-", "_")
