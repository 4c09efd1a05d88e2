"""LIBSVM text: a label, then index:value for each feature that is not zero."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from formulations.base import Array, Indices
from formulations.errors import InputError
from formulations.kernels import squared_norms
from qpsvm.data.dataset import Dataset
from qpsvm.data.matrix import LARGEST_VALUE
from qpsvm.data.schema import Schema
from qpsvm.io.readers.columns import labels_of
from qpsvm.io.readers.matrices import matrix_places
from qpsvm.io.readers.options import ReadOptions
from qpsvm.io.readers.source import open_text
from qpsvm.io.readers.table import Table
from qpsvm.limits import require_memory, require_width

_NUMBER = r"[+-]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?+[0-9]++)?+"
_PAIR = re.compile(rf"[0-9]{{1,30}}+:{_NUMBER}")
_START = r"\s*+(?:([^\s:]++)(?:\s++|$))?+(?:qid:\S++\s*+)?+"
_ROW = re.compile(rf"{_START}((?:{_PAIR.pattern}(?:\s++|$))*+)")
_LIKE_A_ROW = re.compile(rf"{_START}-?\d+:[^\s:,;]*(\s+[^\s:]+:\S*|\s*$)")
_SERIAL_NUMBER = re.compile(r"(?<!\S)0:\S*\s*")
_CHUNK_CHARACTERS = 1 << 22
_BYTES_PER_VALUE = 40  # an index and a value as floats, in chunks, joined, and as CSR


@dataclass(frozen=True, eq=False)
class _Entries:
    labels: list[str]  # "" where a line has none
    lines: list[int]
    starts: Indices
    indices: Array  # as floats, which hold an index of any size until it is refused
    values: Array

    def line_of(self, entry: int | np.integer) -> int:
        return self.lines[int(np.searchsorted(self.starts, entry, side="right")) - 1]


def is_libsvm(head: list[str]) -> bool:
    """Whether most lines that hold more than a label go on with index:value."""
    lines = [line.partition("#")[0].strip() for line in head]
    lines = [line for line in lines if re.search(r"[\s:;]|,.*,", line)]
    return 2 * sum(bool(_LIKE_A_ROW.match(line)) for line in lines) > len(lines)


def read_libsvm(path: Path, options: ReadOptions, trained: Dataset | None) -> Table:
    """For a model that is `trained`, the columns are numbered as they were then."""
    known = Schema() if trained is None else trained.schema
    entries = _parse(path, options.encoding, known.serial_numbers)
    if known.serial_numbers or (trained is None and options.precomputed):
        table = _as_table(entries, 0, max(_width(entries, 0), known.width or 0))
        if known.serial_numbers or _has_serial_numbers(table):
            return table if known.serial_numbers else _gram_matrix(table, options)
    zeros, base = np.flatnonzero(entries.indices == 0), options.index_base
    if trained is None:
        if base == 1 and len(zeros):
            raise InputError(f"line {entries.line_of(zeros[0])} has index 0, but --index-base is 1")
        base = int(not len(zeros)) if base is None else base
        table = _as_table(entries, base, _width(entries, base))
        return replace(table, schema=Schema(index_base=base))
    places = matrix_places(trained)
    needed = (known.width or max(places) + 1) if places else trained.d + len(options.drop)
    base = _base_for_model(entries, known.index_base, needed) if base is None else base
    table = _as_table(entries, 0, max(_width(entries, 0), base + needed))
    new = [f"indices above {needed - 1 + base}"] * (table.X.shape[1] > base + needed)
    new += ["values at index 0"] * bool(base and len(zeros))
    notes = tuple(f"{each} are new to the model, whose rows all have 0 there" for each in new)
    unseen = squared_norms(table.X[:, :base]) + squared_norms(table.X[:, base + needed :])
    return replace(table, X=table.X[:, base : base + needed], unseen=unseen, notes=notes)


def _base_for_model(entries: _Entries, known: int | None, needed: int) -> int:
    has_zero, width = bool((entries.indices == 0).any()), _width(entries, 0)
    if known == 0 or (known == 1 and not has_zero):
        return known
    if known is None and has_zero == (width <= needed):  # only one count fits the model's columns
        return int(not has_zero)
    doubt = "it has index 0, which the training file had not" if known else "its indices fit both"
    raise InputError(
        f"the model's first feature could be at index 0 or 1, since {doubt}: say which with "
        "--index-base 0 or --index-base 1"
    )


def _has_serial_numbers(table: Table) -> bool:
    serials, (n, width) = table.X[:, [0]].toarray().ravel(), table.X.shape
    return width > n and len(np.intersect1d(serials, np.arange(1, width))) == n


def _gram_matrix(table: Table, options: ReadOptions) -> Table:
    """In LIBSVM's kernel files, index 0 says which column belongs to the row."""
    if options.drop not in ((), ("1",)) or options.index_base == 1:
        raise InputError("--drop and --index-base do not apply to a LIBSVM kernel file")
    serials = table.X[:, [0]].toarray().ravel().astype(int).tolist()
    schema = Schema(table.X.shape[1], tuple(serials), index_base=0, serial_numbers=True)
    return replace(table, X=table.X[:, serials].toarray(), schema=schema)


def _width(entries: _Entries, base: int) -> int:
    if not len(entries.indices):
        return 0
    entry = entries.indices.argmax()
    largest = int(entries.indices[entry])
    require_width(largest + 1 - base, f"feature index {largest:,} on line {entries.line_of(entry)}")
    return largest + 1 - base


def _parse(path: Path, encoding: str, serial_numbers: bool) -> _Entries:
    labels, lines, counts, chunks = [], [], [0], [np.empty(0)]
    number = 0
    with open_text(path, encoding) as stream:
        while batch := stream.readlines(_CHUNK_CHARACTERS):
            if not number:
                _require_room(path, batch)
            pairs = []
            for line in batch:
                number += 1
                text = line.partition("#")[0].rstrip()
                if not text:
                    continue
                if serial_numbers:  # a new row needs none, and may have anything in its place
                    text = _SERIAL_NUMBER.sub("", text, count=1)
                row = _ROW.fullmatch(text)
                if row is None:
                    raise InputError(f"line {number} has {_fault(text)!r} in place of index:value")
                labels.append(row[1] or "")
                lines.append(number)
                counts.append(row[2].count(":"))
                pairs.append(row[2])
            chunks.append(np.array(" ".join(pairs).replace(":", " ").split(), dtype=float))
    flat = np.concatenate(chunks)
    return _Entries(labels, lines, np.cumsum(counts), flat[::2], flat[1::2].copy())


def _require_room(path: Path, sample: list[str]) -> None:
    values = path.stat().st_size * sum(line.count(":") for line in sample) / sum(map(len, sample))
    require_memory(
        _BYTES_PER_VALUE * values, f"a matrix of about {values:,.0f} values", "use fewer rows"
    )


def _fault(text: str) -> str:
    start = re.match(_START, text)
    words = text[start.end() if start else 0 :].split()
    return next((word for word in words if not _PAIR.fullmatch(word)), text)[:60]


def _as_table(entries: _Entries, base: int, width: int) -> Table:
    from scipy import sparse

    if (huge := np.abs(entries.values) >= LARGEST_VALUE).any():
        line = entries.line_of(huge.argmax())
        raise InputError(f"line {line} has a value that is not below {LARGEST_VALUE:g} in size")
    kind = np.int32 if len(entries.values) < 2**31 else np.int64
    parts = entries.values, (entries.indices - base).astype(kind), entries.starts.astype(kind)
    X = sparse.csr_array(parts, shape=(len(entries.lines), width))
    X.sort_indices()
    if not X.has_canonical_format:
        repeats = np.flatnonzero(np.diff(X.indices) == 0) + 1
        entry = np.setdiff1d(repeats, X.indptr)[0]
        raise InputError(f"line {entries.line_of(entry)} has index {X.indices[entry] + base} twice")
    labels, gaps = labels_of(np.array(entries.labels), ".")
    if gaps.all():
        return Table(X, None)
    if gaps.any():
        raise InputError(f"line {entries.lines[gaps.argmax()]} has no label")
    return Table(X, labels)
