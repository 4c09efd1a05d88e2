"""How a saved model reads new rows. In version 1, only its columns' names told of that."""

import re
from typing import Any

from qpsvm.data.schema import Schema
from qpsvm.io.models.archive import Arrays, Header
from qpsvm.io.models.parts import numbers
from qpsvm.io.readers.sheet import number_in


def schema_from(described: Header, arrays: Arrays) -> Schema:
    if "schema" not in described:
        return _from_names(described["feature_names"], described["label_name"])
    fields: dict[str, Any] = dict(described["schema"])
    if "places" in arrays:
        places = numbers(arrays, "places", described["columns"])
        if places.dtype.kind != "i" or places.min() < 0 or places.max() >= fields["width"]:
            raise ValueError("places names columns that the file lacked")
        fields["places"] = tuple(places.tolist())
    return Schema(**fields)


def _from_names(names: list[str] | None, label_name: str | None) -> Schema:
    if not names:
        return Schema(index_base=1)
    for stem, base in (("index", 0), ("feature", 1)):
        if all(re.fullmatch(rf"{stem} \d+", name) for name in names) and label_name is None:
            return Schema(
                places=tuple(int(each.split()[1]) - base for each in names), index_base=base
            )
    columns = [number_in(name) for name in (label_name, *(each.split("=")[0] for each in names))]
    if not all(columns):
        return Schema(ignore_case=True, index_base=1)
    label, *places = (number - 1 for number in columns if number)
    return Schema(max(label, *places) + 1, tuple(places), label, False, ignore_case=True)
