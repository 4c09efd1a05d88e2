"""The data that the scripts run on: the files of a folder, and some generated shapes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import qpsvm
from formulations.base import Array
from qpsvm import Dataset

GENERATED = (("overlapping", 64, 7_000), ("badly-scaled", 5_000, 20), ("sparse", 10_000, 50_000))
STANDARDIZED = ", std"


def makers(folder: Path | None) -> dict[str, Callable[[], Dataset]]:
    found: dict[str, Callable[[], Dataset]] = {}
    if folder is None:
        found["breast_cancer"] = partial(qpsvm.read_dataset, "breast_cancer")
        found["iris"] = partial(qpsvm.read_dataset, "iris", positive="virginica")
    for file in sorted(folder.iterdir()) if folder else ():
        if file.is_file() and file.suffix != ".md" and not file.name.startswith("."):
            found[file.name if file.stem in found else file.stem] = partial(
                qpsvm.read_dataset, file
            )
    found["digits"] = partial(qpsvm.read_dataset, "digits", positive=8)
    for kind, n, d in GENERATED:
        found[f"{kind}:{n}x{d}"] = partial(generated, kind, n, d)
    return found


def held_aside(folder: Path | None) -> list[str]:
    """Every third data set. No choice in the solvers may be made by looking at these."""
    return list(makers(folder))[2::3]


def data_sets(folder: Path | None, only: Sequence[str] = ()) -> dict[str, Dataset]:
    """Each as it is, and also standardized where it is dense and not on a unit scale."""
    known = makers(folder)
    if unknown := set(only) - set(known):
        raise qpsvm.InputError(f"no data set {min(unknown)!r}; there are {', '.join(known)}")
    found = {}
    for name in only or known:
        data = known[name]()
        found[name] = data = replace(data, X=data.X.astype(np.float64, copy=False))
        if not sparse.issparse(data.X) and not _on_unit_scale(data.X):
            found[name + STANDARDIZED] = data.standardized()
    return found


def is_sparse_text(data: Dataset) -> bool:
    """Sparse, with a vocabulary for columns and rows of length 1, as tf-idf makes them."""
    if not sparse.issparse(data.X) or data.d < 1000:
        return False
    return bool(abs(np.median(data.X.power(2).sum(axis=1)) - 1) < 1e-3)


def generated(kind: str, n: int, d: int) -> Dataset:
    return qpsvm.as_dataset(*qpsvm.generate(kind, n, d))


def _on_unit_scale(X: Array) -> bool:
    """Within [−1, 1], or with every varying column near mean 0 and variance 1 already."""
    mean, spread = X.mean(axis=0), X.std(axis=0)
    standard = (spread == 0) | ((np.abs(mean) < 0.5) & (spread > 0.5) & (spread < 2))
    return bool(np.abs(X).max() <= 1 + 1e-6 or standard.all())
