"""The standard suites: generated problems that are the same everywhere."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from formulations.base import Array, Matrix
from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.hard_margin import HardMargin
from formulations.kernels import RBF
from formulations.soft_margin import SoftMargin, SoftMarginDual
from qpsvm.bench.generators import generate

Problems = Iterator[tuple[str, tuple[Matrix, Array], dict[str, Formulation]]]

ACCURACIES = (1e-3, 1e-6, 1e-9)
LONG_RUN = 0.05
_HARD: dict[str, Formulation] = {"hard": HardMargin()}


@dataclass(frozen=True)
class Suite:
    problems: Callable[[], Problems]
    time_limit: float


def suite_named(name: str) -> Suite:
    if name not in _SUITES:
        raise InputError(f"the suite is {' or '.join(map(repr, _SUITES))}, not {name!r}")
    return _SUITES[name]


def _quick() -> Problems:
    yield from _shapes(1, 1.0)
    yield from _hard_cases()


def _full() -> Problems:
    for scale in (1, 10):
        for name, data, problems in _shapes(scale, 0.01, 1.0, 100.0):
            yield f"{name} {'×'.join(map(str, data[0].shape))}", data, problems
    yield from _hard_cases()


def _shapes(scale: int, *Cs: float) -> Problems:
    soft = _soft(*Cs)
    yield "tall", _rows("overlapping", 2000 * scale, 10), soft
    yield "wide", _rows("overlapping", 50 + 10 * (scale - 1), 500 * scale), soft
    yield "sparse", _rows("sparse", 400 * scale, 2000 * scale), soft
    yield "badly scaled", _rows("badly-scaled", 300 * scale, 10), soft
    X, y = _rows("overlapping", 600 * scale, 4)
    yield "degenerate", (np.round(np.hstack([X, X[:, :1]])), y), soft  # ties, and a column twice
    yield "separable", _rows("separable", 1000 * scale, 10), _HARD
    yield "not separable", _rows("overlapping", 500 * scale, 10), _HARD
    kernel: dict[str, Formulation] = {
        f"RBF C={C:g}": SoftMarginDual(C, kernel=RBF(0.2)) for C in Cs
    }
    yield "kernel", _rows("overlapping", 120 * scale, 5), kernel


def _hard_cases() -> Problems:
    X, y = _rows("separable", 40, 2)
    mixed, _ = _rows("overlapping", 40, 2)
    yield "far from 0", (X + 1e6, y), _HARD
    yield "tiny units", (X * 2.0**-20, y), _HARD
    yield "mixed units", (mixed * [2.0**20, 2.0**-20], y), _soft(1.0)
    yield "extreme C", (mixed, y), _soft(1e-8, 1e8)
    along = np.column_stack([X[:, 0], X[:, 0] + y * 2.0**-20])
    yield "thin margin", (along, y), _HARD
    yield "both labels", (np.vstack([X, X[:1]]), np.append(y, -y[0])), _HARD | _soft(1.0)
    yield "no direction", (np.vstack([X, -X]), np.append(y, y)), _soft(1.0)


def _soft(*Cs: float) -> dict[str, Formulation]:
    return {f"C={C:g}": SoftMargin(C) for C in Cs}


def _rows(kind: str, n: int, d: int) -> tuple[Matrix, Array]:
    """In single precision, so that no processor's last digits show."""
    X, y = generate(kind, n, d)
    return X.astype(np.float32).astype(float), y


_SUITES = {"quick": Suite(_quick, 1.0), "full": Suite(_full, 10.0)}
