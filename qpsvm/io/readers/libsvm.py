"""LIBSVM text: a label, then index:value for each feature that is not zero."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from formulations.base import Array, Indices
from formulations.errors import InputError
from qpsvm.data.matrix import LARGEST_VALUE
from qpsvm.io.readers.columns import labels_of
from qpsvm.io.readers.matrices import feature_columns, without_dropped
from qpsvm.io.readers.options import ReadOptions
from qpsvm.io.readers.source import open_text
from qpsvm.io.readers.table import Table
from qpsvm.limits import require_memory, require_width

_NUMBER = r"[+-]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?+[0-9]++)?+"
_PAIR = re.compile(rf"[0-9]{{1,30}}+:{_NUMBER}")
_START = r"\s*+(?:([^\s:]++)(?:\s++|$))?+(?:qid:\S++\s*+)?+"
_ROW = re.compile(rf"{_START}((?:{_PAIR.pattern}(?:\s++|$))*+)")
_LIKE_A_ROW = re.compile(rf"{_START}-?\d+:[^\s:,;]*(\s+[^\s:]+:\S*|\s*$)")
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


def read_libsvm(path: Path, options: ReadOptions) -> Table:
    entries = _parse(path, options.encoding)
    base = _index_base(entries, options.index_base)
    table = _as_table(entries, base, _width(entries, base))
    if base == 0:  # the names are how a model remembers where its indices start
        table = replace(table, feature_names=tuple(map(_zero_based, range(table.X.shape[1]))))
    return without_dropped(table, options)


def read_libsvm_for_model(
    path: Path, options: ReadOptions, names: Sequence[str] | None, n_features: int
) -> Table:
    entries = _parse(path, options.encoding)
    columns, trained_base = _model_columns(names)
    base = _index_base(entries, trained_base if options.index_base is None else options.index_base)
    width = _width(entries, base)
    needed = max(columns) + 1 if columns else n_features + len(options.drop)
    table = _as_table(entries, base, max(width, needed))
    notes = []
    if base == 0 and trained_base is None and options.index_base is None:
        notes.append("the indices start at 0, so index 0 is taken as the model's first feature")
    if width > needed:
        notes.append(f"indices above {needed - 1 + base} are new to the model and were left out")
        table = replace(table, X=table.X[:, :needed])
    if not columns:
        table = without_dropped(table, options)
    elif len(columns) < needed:
        table = replace(table, X=table.X[:, columns])
    names = tuple(names) if names else None
    return replace(table, feature_names=names, notes=(*table.notes, *notes))


def _zero_based(column: int) -> str:
    return f"index {column}"


def _model_columns(names: Sequence[str] | None) -> tuple[list[int] | None, int | None]:
    """The columns and the index base that a model's names tell of, if they do."""
    if names and all(re.fullmatch(r"index \d+", name) for name in names):
        return [int(name.split()[1]) for name in names], 0
    return feature_columns(names), None


def _index_base(entries: _Entries, given: int | None) -> int:
    zeros = entries.indices == 0
    if given == 1 and zeros.any():
        line = entries.line_of(zeros.argmax())
        raise InputError(f"line {line} has index 0, but --index-base is 1")
    return int(not zeros.any()) if given is None else given


def _width(entries: _Entries, base: int) -> int:
    if not len(entries.indices):
        return 0
    entry = entries.indices.argmax()
    largest = int(entries.indices[entry])
    require_width(largest + 1 - base, f"feature index {largest:,} on line {entries.line_of(entry)}")
    return largest + 1 - base


def _parse(path: Path, encoding: str) -> _Entries:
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
    labels, gaps, notes = labels_of(np.array(entries.labels), ".")
    if gaps.all():
        return Table(X, None)
    if gaps.any():
        raise InputError(f"line {entries.lines[gaps.argmax()]} has no label")
    return Table(X, labels, notes=tuple(notes))
