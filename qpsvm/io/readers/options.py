"""What a user can say about how a file is read."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import StrEnum

from formulations.errors import InputError

WHITESPACE = " "
_OF_ANY_FILE = ("drop", "ignore_case", "precomputed")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": WHITESPACE, "comma": ",", "semicolon": ";"}


class Missing(StrEnum):
    """What to do about a missing cell."""

    ERROR = "error"
    DROP_ROWS = "drop-rows"
    MEAN = "mean"


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Each field is also an option of the command, as `--one-hot` is.

    A column is given by its name or by its number, counted from 1. What is left as None is told
    from the file. An option that does not apply to the file's format is refused.

    Attributes:
        label: The label column; by default the last one that is not dropped.
        drop: Columns to leave out.
        keep: Columns to use as features, although they look like row ids.
        one_hot: Columns that become a 0/1 feature for each value. "all" is every text column.
        missing: "error", "drop-rows" (the rest keep their numbers) or "mean" (of the training
            rows). By default it is an error, unless the model was trained otherwise.
        delimiter: One character, "tab" or "space".
        decimal: "." or ",".
        header: Whether the first row holds names.
        encoding: Such as "cp1252". UTF-8 may have a byte-order mark.
        index_base: The index of a LIBSVM file's first feature: 0 or 1.
        sheet: The sheet of an Excel file that has several.
        ignore_case: Whether `Cat` and `cat` are one value. By default categories stay apart, and
            labels are merged only if that leaves exactly two classes.
        precomputed: Whether a LIBSVM file may be a kernel file. It is `--kernel precomputed`.
    """

    label: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    one_hot: Sequence[str] = ()
    missing: Missing | str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    index_base: int | None = None
    sheet: str | None = None
    ignore_case: bool | None = None
    precomputed: bool = False

    def __post_init__(self) -> None:
        for name in ("drop", "keep", "one_hot"):
            given = getattr(self, name) or ()
            listed = [given] if isinstance(given, str | int) else given
            object.__setattr__(self, name, tuple(map(str, listed)))
        if self.missing not in (None, *Missing):
            raise InputError(f"--missing is one of {', '.join(Missing)}, not {self.missing!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}")
        if self.index_base not in (None, 0, 1):
            raise InputError(f"--index-base is 0 or 1, not {self.index_base!r}")
        if self.delimiter is not None:
            delimiter = _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
            if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
                raise InputError(
                    f"--delimiter is one ASCII character, 'tab' or 'space', not {delimiter!r}"
                )
            object.__setattr__(self, "delimiter", delimiter)

    def refuse_all_but(self, heeded: Sequence[str], source: str) -> None:
        """Stop at any other option that was given: it would have no effect on `source`."""
        for name in (each.name for each in fields(self)):
            if name not in (*heeded, *_OF_ANY_FILE) and getattr(self, name) != getattr(
                DEFAULTS, name
            ):
                raise InputError(f"--{name.replace('_', '-')} does not apply to {source}")


DEFAULTS = ReadOptions()
