"""How training rows were read from their file, so that new rows can be read the same way."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schema:
    """Places count the file's columns from 0. None stands for what the format does not have."""

    width: int | None = None  # of the file, with the label and the columns that were left out
    places: tuple[int, ...] | None = None  # of each feature, unless they are all the columns
    label_place: int | None = None
    header: bool | None = None
    decimal: str | None = None
    missing: str | None = None
    ignore_case: bool | None = None
    index_base: int | None = None
    serial_numbers: bool = False  # whether index 0 numbered the rows of a Gram matrix
