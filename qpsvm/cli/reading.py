"""The options that say how to read a file and which classes to take from it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qpsvm.cli.output import note

if TYPE_CHECKING:
    from qpsvm.data.dataset import Dataset
    from qpsvm.files.read import ReadOptions

File = Annotated[
    str, typer.Argument(help="A CSV, LIBSVM or .npz file, or iris, breast_cancer or digits.")
]


def _option(words: str, panel: str = "Reading the file", **settings: Any) -> Any:
    return typer.Option(help=words, rich_help_panel=panel, show_default=False, **settings)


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
        from qpsvm.files.read import ReadOptions

        return ReadOptions(
            label=self.label,
            drop=tuple(self.drop or ()),
            keep=tuple(self.keep or ()),
            one_hot=tuple(self.one_hot or ()),
            missing=self.missing,
            delimiter=self.delimiter,
            decimal=self.decimal,
            header=self.header,
            encoding=self.encoding,
            index_base=self.index_base,
        )


@dataclass(frozen=True)
class DataOptions(FileOptions):
    positive: Annotated[str | None, _option("This class against the rest.", "Classes")] = None
    classes: Annotated[
        tuple[str, str] | None, _option("Only the rows of this pair.", "Classes", metavar="A B")
    ] = None
    balanced: Annotated[bool, _option("Weight the two classes equally.", "Classes")] = False
    standardize: Annotated[bool, _option("Give each column mean 0 and variance 1.")] = False

    def read(self, file: str) -> "Dataset":
        from qpsvm.files.read import read_dataset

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
