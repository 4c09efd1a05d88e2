"""The options that say how to read a file and which classes to take from it."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from formulations.errors import InputError
from formulations.numbers import number
from qpsvm.cli.options import options_in
from qpsvm.cli.output import note, with_progress

if TYPE_CHECKING:
    from qpsvm.data.dataset import Dataset
    from qpsvm.data.weights import ClassWeight
    from qpsvm.io.readers.options import ReadOptions

File = Annotated[
    str,
    typer.Argument(
        help="CSV, LIBSVM, ARFF, Excel, Parquet, .mat or .npz; a folder of Parquet files; or iris, "
        "breast_cancer or digits."
    ),
]


_option = options_in("Reading the file", show_default=False)
_class_option = options_in("Classes", show_default=False)

Scheduler = Annotated[
    str | None, _option("Read a folder on the Dask cluster at this address.", metavar="ADDRESS")
]
Multiclass = Annotated[
    str | None, _class_option("Take all the classes: ovo in pairs, or ovr each against the rest.")
]


@dataclass(frozen=True)
class FileOptions:
    label: Annotated[
        str | None, _option("The label column, by name or number from 1; by default the last.")
    ] = None
    drop: Annotated[list[str] | None, _option("Leave this column out; repeatable.")] = None
    keep: Annotated[list[str] | None, _option("Use this column as a feature, not an id.")] = None
    one_hot: Annotated[
        list[str] | None,
        _option("Make a 0/1 feature per value of this column; 'all' for all text."),
    ] = None
    missing: Annotated[str | None, _option("For missing cells: error, drop-rows or mean.")] = None
    delimiter: Annotated[str | None, _option("One character, 'tab' or 'space'.")] = None
    decimal: Annotated[str | None, _option("The decimal mark, '.' or ','.")] = None
    header: Annotated[bool | None, _option("Whether a row names the columns.")] = None
    encoding: Annotated[str, _option("Such as cp1252 or utf-16; by default utf-8.")] = "utf-8"
    index_base: Annotated[int | None, _option("A LIBSVM file's first index, 0 or 1.")] = None
    sheet: Annotated[str | None, _option("The sheet of an Excel file.")] = None
    ignore_case: Annotated[bool | None, _option("Whether Cat and cat are one value.")] = None

    def read_options(self) -> "ReadOptions":
        from qpsvm.io.readers.options import ReadOptions

        return ReadOptions(**{each.name: getattr(self, each.name) for each in fields(FileOptions)})


@dataclass(frozen=True)
class DataOptions(FileOptions):
    positive: Annotated[str | None, _class_option("This class against the rest.")] = None
    classes: Annotated[
        tuple[str, str] | None, _class_option("Only the rows of this pair.", metavar="A B")
    ] = None
    balanced: Annotated[bool, _class_option("Weight the classes equally.")] = False
    class_weight: Annotated[
        list[str] | None,
        _class_option("Multiply a class's C, as -wi does; repeatable.", metavar="LABEL=WEIGHT"),
    ] = None
    standardize: Annotated[bool, _option("Give each column mean 0 and variance 1.")] = False

    @property
    def weighting(self) -> "ClassWeight":
        if not self.class_weight:
            return "balanced" if self.balanced else None
        if self.balanced:
            raise InputError("give --balanced or --class-weight, not both")
        weights: dict[str, float] = {}
        for setting in self.class_weight:
            label, _, given = setting.rpartition("=")
            if label in weights:
                raise InputError(f"--class-weight is given twice for {label!r}")
            try:
                weights[label] = number(given if label else "")
            except ValueError:
                raise InputError(f"--class-weight {setting}: write LABEL=WEIGHT") from None
        return weights

    def read(self, file: str, kernel: str = "linear", **choices: Any) -> "Dataset":
        """`choices` are further keywords of `read_dataset`."""
        from qpsvm.io.readers.read import read_dataset

        options = replace(self.read_options(), precomputed=kernel.lower() == "precomputed")
        choices |= {"positive": self.positive, "classes": self.classes}
        choices |= {"class_weight": self.weighting, "standardize": self.standardize}
        data = with_progress(f"Reading {file}", lambda _: read_dataset(file, options, **choices))
        for each in data.notes:
            note(each)
        return data


def on_scheduler(address: str | None, file: str) -> AbstractContextManager[None]:
    """Without an address, a folder is read by this process's own threads."""
    if address is None:
        return nullcontext()
    if not Path(file).is_dir():
        raise InputError("--scheduler is for a folder of Parquet files")
    from qpsvm.workers.cluster import on_cluster

    return on_cluster(address)
