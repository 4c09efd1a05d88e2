"""The model files of LIBSVM and LIBLINEAR: a header of `key value` lines, then the numbers.

A file of several classes is read as the two-class models that it is made of. In each, a positive
score stands for the first of the labels. Neither format records C or ν.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from formulations.base import Array, Indices, Matrix
from formulations.errors import InputError
from qpsvm.io.readers.source import open_text, reading
from qpsvm.limits import require_width

type Lines = Iterator[tuple[int, list[str]]]

_FIRST_KEYS = ("svm_type", "solver_type")
# For each LIBLINEAR solver of a binary SVM: whether its hinge is squared, and its penalty L1.
_SOLVERS = {
    "L2R_L1LOSS_SVC_DUAL": (False, False),
    "L2R_L2LOSS_SVC_DUAL": (True, False),
    "L2R_L2LOSS_SVC": (True, False),
    "L1R_L2LOSS_SVC": (True, True),
}
_KERNEL_PARAMETERS = {
    "linear": (),
    "precomputed": (),
    "rbf": ("gamma",),
    "polynomial": ("degree", "gamma", "coef0"),
}


@dataclass(frozen=True, eq=False)
class LibsvmModel:
    """score(x) = Σ coefficientᵢ·K(vectorᵢ, x) − rho. A vector's column j is the file's index j."""

    labels: tuple[float, float]
    has_nu: bool
    kernel: str
    parameters: dict[str, float]
    rho: float
    coefficients: Array
    vectors: Matrix


@dataclass(frozen=True, eq=False)
class LiblinearModel:
    """score(x) = weights·x + intercept, where the intercept is `bias` times one more weight."""

    labels: tuple[float, ...]  # only one, where it stands against the rest
    squared: bool
    l1: bool
    weights: Array
    bias: float  # not positive: no intercept
    intercept: float


type LibraryModel = LibsvmModel | LiblinearModel


def pair_coefficients(counts: Any, table: Array) -> Iterator[tuple[int, int, Indices, Array]]:
    """For each pair of classes, its support vectors and their coefficients.

    LIBSVM groups the vectors by class, with these `counts`. Each has a column of `table`, with its
    coefficient against each other class in turn.
    """
    owners = np.repeat(np.arange(len(counts)), counts)
    for i, j in combinations(range(len(counts)), 2):
        coefficients = np.select([owners == i, owners == j], [table[j - 1], table[i]])
        used = np.flatnonzero(coefficients)
        yield i, j, used, coefficients[used]


def is_model_file(path: Path, encoding: str = "utf-8") -> bool:
    with reading(path), open_text(path, encoding) as stream:
        return stream.read(200).lstrip().startswith(_FIRST_KEYS)


def read_model_file(path: Path, encoding: str = "utf-8") -> Sequence[LibraryModel]:
    with reading(path), open_text(path, encoding) as stream:
        lines = ((number, line.split()) for number, line in enumerate(stream, 1) if line.strip())
        header = _Header(lines)
        return _libsvm(header, lines) if "svm_type" in header.fields else _liblinear(header, lines)


class _Header:
    def __init__(self, lines: Lines) -> None:
        self.fields: dict[str, tuple[int, list[str]]] = {}
        for number, (key, *values) in lines:
            if key in ("SV", "w"):
                return
            self.fields[key] = number, values
        raise InputError("it is cut short: no line `SV` or `w` ends its header")

    def words(self, key: str, count: int = 1) -> list[str]:
        if key not in self.fields:
            raise InputError(f"its header has no {key}")
        line, words = self.fields[key]
        if len(words) != count:
            raise InputError(f"line {line} has {len(words)} values of {key} in place of {count}")
        return words

    def numbers(self, key: str, count: int = 1) -> list[float]:
        return [_number(word, self.fields[key][0]) for word in self.words(key, count)]

    def labels(self) -> list[float]:
        (classes,) = self.numbers("nr_class")
        if classes < 2:
            raise InputError(f"its nr_class is {classes:g}, and a classifier needs two classes")
        return self.numbers("label", int(classes))


def _libsvm(header: _Header, lines: Lines) -> list[LibsvmModel]:
    from scipy import sparse

    (kind,), (kernel,) = header.words("svm_type"), header.words("kernel_type")
    if kind not in ("c_svc", "nu_svc"):
        raise InputError(f"it is a {kind} model, and only -s 0 and 1 can be checked")
    if kernel not in _KERNEL_PARAMETERS:
        why = "is not positive semidefinite, so its problem is not convex"
        raise InputError(f"the {kernel} kernel {why if kernel == 'sigmoid' else 'is not known'}")
    labels = header.labels()
    parameters = {key: header.numbers(key)[0] for key in _KERNEL_PARAMETERS[kernel]}
    coefficients, starts, indices, values = [], [0], [], []
    for line, words in lines:
        padded = [*words, *[""] * (len(labels) - 1 - len(words))]
        coefficients.append([_number(word, line) for word in padded[: len(labels) - 1]])
        for pair in words[len(labels) - 1 :]:
            index, colon, value = pair.partition(":")
            if not (colon and index.isdecimal() and len(index) < 20):
                raise InputError(f"line {line} has {pair[:60]!r} in place of index:value")
            indices.append(int(index))
            values.append(_number(value, line))
        starts.append(len(indices))
    _require_count(len(coefficients), header.numbers("total_sv")[0], "support vectors")
    width = max(indices, default=0) + 1
    require_width(width, f"feature index {width - 1:,}")
    vectors = sparse.csr_array((values, indices, starts), (len(coefficients), width), dtype=float)
    counts = np.array(header.numbers("nr_sv", len(labels))).clip(0, len(coefficients)).astype(int)
    _require_count(len(coefficients), counts.sum(), "support vectors")
    rhos = header.numbers("rho", math.comb(len(labels), 2))
    pairs = zip(pair_coefficients(counts, np.array(coefficients).T), rhos, strict=True)
    shared = kind == "nu_svc", kernel, parameters
    return [
        LibsvmModel((labels[i], labels[j]), *shared, rho, signed, vectors[used])
        for (i, j, used, signed), rho in pairs
    ]


def _liblinear(header: _Header, lines: Lines) -> list[LiblinearModel]:
    (solver,) = header.words("solver_type")
    if solver not in _SOLVERS:
        raise InputError(f"{solver} is not a binary SVM: only -s 1, 2, 3 and 5 can be checked")
    labels, (bias,), (features,) = header.labels(), *map(header.numbers, ("bias", "nr_feature"))
    weights = np.array([_number(word, line) for line, words in lines for word in words])
    parts = [tuple(labels)] if len(labels) == 2 else [(each,) for each in labels]
    _require_count(len(weights), (features + (bias >= 0)) * len(parts), "weights")
    table = weights.reshape(-1, len(parts)).T
    thetas, intercepts = (
        (table[:, :-1], bias * table[:, -1]) if bias >= 0 else (table, 0 * table[:, 0])
    )
    return [
        LiblinearModel(own, *_SOLVERS[solver], theta, bias, float(intercept))
        for own, theta, intercept in zip(parts, thetas, intercepts, strict=True)
    ]


def _require_count(found: int, promised: float, what: str) -> None:
    if found != promised or not found:
        raise InputError(f"it holds {found:,} {what}, and its header promises {promised:,.0f}")


def _number(word: str, line: int) -> float:
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"line {line} has {word[:60]!r} in place of a finite number")
    return number
