"""The options that say how to read a file and which classes to take from it."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated

import typer

from qpsvm.cli.options import options_in
from qpsvm.cli.output import note, with_progress

if TYPE_CHECKING:
    from qpsvm.data.dataset import Dataset
    from qpsvm.io.readers.options import ReadOptions

File = Annotated[
    str, typer.Argument(help="A CSV, LIBSVM or .npz file, or iris, breast_cancer or digits.")
]


_option = options_in("Reading the file", show_default=False)
_class_option = options_in("Classes", show_default=False)


@dataclass(frozen=True)
class FileOptions:
    label: Annotated[
        str | None, _option("The label column, by name or number from 1; by default the last.")
    ] = None
    drop: Annotated[list[str] | None, _option("Leave this column out; repeatable.")] = None
    keep: Annotated[list[str] | None, _option("Use this column though it looks like an id.")] = None
    one_hot: Annotated[
        list[str] | None,
        _option("Make a 0/1 feature per value of this column; 'all' for all text."),
    ] = None
    missing: Annotated[str, _option("For missing cells: error (default), drop-rows or mean.")] = (
        "error"
    )
    delimiter: Annotated[str | None, _option("One character, 'tab' or 'space'.")] = None
    decimal: Annotated[str | None, _option("The decimal mark, '.' or ','.")] = None
    header: Annotated[bool | None, _option("Whether a row names the columns.")] = None
    encoding: Annotated[str, _option("Such as cp1252 or utf-16; by default utf-8.")] = "utf-8"
    index_base: Annotated[int | None, _option("A LIBSVM file's first index, 0 or 1.")] = None

    def read_options(self) -> "ReadOptions":
        from qpsvm.io.readers.options import ReadOptions

        return ReadOptions(**{each.name: getattr(self, each.name) for each in fields(ReadOptions)})


@dataclass(frozen=True)
class DataOptions(FileOptions):
    positive: Annotated[str | None, _class_option("This class against the rest.")] = None
    classes: Annotated[
        tuple[str, str] | None, _class_option("Only the rows of this pair.", metavar="A B")
    ] = None
    balanced: Annotated[bool, _class_option("Weight the two classes equally.")] = False
    standardize: Annotated[bool, _option("Give each column mean 0 and variance 1.")] = False

    def read(self, file: str) -> "Dataset":
        from qpsvm.io.readers.read import read_dataset

        data = read_dataset(
            file,
            self.read_options(),
            positive=self.positive,
            classes=self.classes,
            class_weight="balanced" if self.balanced else None,
            standardize=self.standardize,
        )
        for each in data.notes:
            note(each)
        return data

    def read_with_progress(self, file: str) -> "Dataset":
        return with_progress(f"Reading {file}", lambda _: self.read(file))
