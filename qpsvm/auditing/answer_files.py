"""Files of answers: a table of candidates, one a row, or the vector that a solver gave back."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from formulations.base import Answer, Array
from formulations.errors import InputError
from formulations.formulation import Formulation
from qpsvm.auditing.candidate import as_candidate
from qpsvm.core.inputs import require_in_memory
from qpsvm.data.dataset import Dataset
from qpsvm.data.labels import listing
from qpsvm.data.schema import Schema
from qpsvm.io.compiled_program import CompiledProgram, Variables
from qpsvm.io.readers.cells import as_number, as_number_or_fraction, as_text
from qpsvm.io.readers.delimited import read_delimited
from qpsvm.io.readers.options import ReadOptions
from qpsvm.io.readers.sheet import Sheet, column_matcher
from qpsvm.io.readers.source import open_text, reading

_ANSWERS = Schema(header=False, decimal=".")  # what settles a first row or a mark of two readings
_OFFSETS = {"b", "bias", "intercept", "offset"}
_STEMS = {"theta": "theta", "θ": "theta", "w": "theta", "coef": "theta", "alpha": "alpha"}
_STEMS |= {"α": "alpha", "slack": "slack", "xi": "slack", "ξ": "slack"}
_NUMBERED = re.compile(rf"({'|'.join(_STEMS)})(\d{{0,9}})")


@dataclass(frozen=True, eq=False)
class Entry:
    """One answer of a file, or the reason that it could not be read."""

    name: str
    answer: Answer | str


def read_answers(
    path: Path, formulation: Formulation, data: Dataset, encoding: str = "utf-8"
) -> tuple[list[Entry], tuple[str, ...]]:
    """The file's answers, and notes on what in it was left out."""
    notes: tuple[str, ...] = ()
    with reading(path):
        if path.suffix.lower() == ".npy":
            rows = _array(path)
        elif path.suffix.lower() == ".sol":
            variables = CompiledProgram(formulation, require_in_memory(data)).variables
            parts = variables.split(_named_values(path, variables.names, encoding))
            return [Entry("row 1", as_candidate(data, **parts))], notes
        else:
            sheet = read_delimited(path, ReadOptions(encoding=encoding), _ANSWERS)
            width, height = len(sheet.columns), len(sheet.columns[0])
            if sheet.has_header and (width > 1 or _key(sheet.names[0]) == "theta1"):
                return _named_columns(sheet, data)
            rows = np.array([_numbers(sheet, row, range(width)) for row in range(height)])
            notes = sheet.notes
        exported = cache(partial(_exported, formulation, data))
        entries = [
            Entry(f"row {place}", as_candidate(data, **_split(vector, formulation, data, exported)))
            for place, vector in enumerate(rows.T if rows.shape[1] == 1 else rows, 1)
        ]
        return entries, notes


def _array(path: Path) -> Array:
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")  # never a pickle, nor a size it lacks
        values = np.array(mapped.astype(float, casting="same_kind"), ndmin=2)
    except (ValueError, TypeError) as error:
        raise InputError(f"it is no array of numbers ({error})") from None
    if values.ndim > 2 or not values.size:
        raise InputError(f"it must hold a vector, but its shape is {values.shape}")
    return values


def _named_values(path: Path, names: Sequence[str], encoding: str) -> Array:
    """The `name value` lines of HiGHS, SCIP and Gurobi. SCIP leaves out the zeros."""
    places = {name: place for place, name in enumerate(names)}
    found: dict[int, float] = {}
    with open_text(path, encoding) as stream:
        for number, line in enumerate(stream, 1):
            if line.startswith("# Dual solution"):
                break
            name, value, *_ = *line.split(), "", ""
            if name in places:
                parsed = as_number(value, ".")
                if parsed is None or not value:
                    raise InputError(f"line {number} has {value[:60]!r} in place of a number")
                found[places[name]] = parsed
            elif _NUMBERED.fullmatch(name):
                raise InputError(f"line {number} has {name}, which is no variable of this problem")
    if not found:
        raise InputError(f"it gives a value to none of the variables {listing(names)}")
    vector = np.zeros(len(names))
    vector[list(found)] = list(found.values())
    return vector


def _exported(formulation: Formulation, data: Dataset) -> Variables | None:
    try:
        return CompiledProgram(formulation, require_in_memory(data)).variables
    except InputError:
        return None


def _split(
    vector: Array, formulation: Formulation, data: Dataset, compiled: Callable[[], Variables | None]
) -> Mapping[str, Any]:
    """A vector without names: the exported problem's variables, θ and then θ₀, or α."""
    is_classifier = len(vector) == data.d + formulation.offset
    variables = None if is_classifier and not formulation.is_dual else compiled()
    if variables is not None and len(vector) == variables.size:
        return variables.split(vector)
    if is_classifier:
        return {"theta": vector[: data.d], "theta0": vector[data.d :].sum()}
    if len(vector) == data.total_rows:
        return {"alpha": vector}
    exported = "" if variables is None else f"{variables.size:,} for the exported problem, "
    raise InputError(
        f"its vector has {len(vector):,} values, and needs {exported}"
        f"{data.d + formulation.offset:,} for θ{' and then θ₀' * formulation.offset}, or "
        f"{data.total_rows:,} for α"
    )


def _named_columns(sheet: Sheet, data: Dataset) -> tuple[list[Entry], tuple[str, ...]]:
    roles = _roles(sheet.names, data)
    used = {column for columns in roles.values() for column in columns}
    others = [column for column in range(len(sheet.names)) if column not in used]
    notes = sheet.notes
    if others[1:]:
        notes += (f"these columns were not used: {listing([sheet.names[i] for i in others[1:]])}",)

    def entries() -> Iterator[Entry]:
        for row in range(len(sheet.columns[0])):
            name = (as_text(sheet.columns[others[0]][row]) if others else None) or f"row {row + 1}"
            given = {
                part: columns
                for part, columns in roles.items()
                if any(as_text(sheet.columns[column][row]) for column in columns)
            }
            try:
                parts = {part: _numbers(sheet, row, columns) for part, columns in given.items()}
                if "theta0" in roles and "theta" in parts and "theta0" not in parts:
                    _numbers(sheet, row, roles["theta0"])  # an empty θ₀ is not filled in for it
                yield Entry(name, as_candidate(data, **parts))
            except InputError as error:
                yield Entry(name, str(error))

    return list(entries()), notes


def _roles(names: Sequence[str], data: Dataset) -> dict[str, list[int]]:
    """The columns of each part of an answer, in order."""
    by_feature = list(map(column_matcher(names), data.feature_names or ()))
    features = [] if None in by_feature else [each for each in by_feature if each is not None]
    numbered: dict[str, list[tuple[int, int]]] = {}
    offsets = []
    for column, key in enumerate(map(_key, names)):
        if column in features:
            continue
        if key in _OFFSETS:
            offsets.append(column)
        elif match := _NUMBERED.fullmatch(key):
            numbered.setdefault(_STEMS[match[1]], []).append((int(match[2] or 1), column))
    weights = sorted(numbered.get("theta", ()))
    # theta0 is the offset, unless another column is, or w0 begins a count of exactly d weights.
    if weights and weights[0][0] == 0 and not offsets:
        counts_from_zero = len(weights) == data.d and _key(names[weights[0][1]])[0] in "wc"
        offsets = [] if counts_from_zero else [weights.pop(0)[1]]
    numbered["theta"] = weights
    roles = {part: [column for _, column in sorted(found)] for part, found in numbered.items()}
    roles |= {"theta": roles["theta"] or features, "theta0": offsets}
    roles = {part: columns for part, columns in roles.items() if columns}
    if "theta" not in roles and "alpha" not in roles:
        raise InputError(
            f"its columns are {listing(names)}: name those of an answer theta1, theta2, … (or as "
            "the data's features are named) and theta0, or alpha1, alpha2, …"
        )
    for part, columns in roles.items():
        needed = {"theta": data.d, "theta0": 1}.get(part, data.total_rows)
        if len(columns) != needed:
            shown = listing([names[column] for column in columns])
            raise InputError(f"{part} needs {needed:,} columns and has {len(columns):,}: {shown}")
    return roles


def _key(name: str) -> str:
    """θ₀, Theta_0 and theta[0] alike."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


def _numbers(sheet: Sheet, row: int, columns: Sequence[int]) -> list[float]:
    numbers = []
    for column in columns:
        cell = sheet.columns[column][row]
        number = as_number_or_fraction(cell, sheet.decimal)
        if number is None or number != number:
            found = "is empty" if as_text(cell) is None else f"has {as_text(cell)!r}, not a number"
            raise InputError(f"{sheet.place(row, column)} {found}")
        numbers.append(number)
    return numbers
