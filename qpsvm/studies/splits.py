"""Divide the rows into training, validation and test parts."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from formulations.base import Indices
from formulations.errors import InputError
from qpsvm.data.dataset import Dataset

DEFAULT_SHARE = 0.2
_MOST_GROUPS = 500  # scikit-learn places them one by one, so more are pooled at random first


class Fold(NamedTuple):
    training: Indices
    validation: Indices


@dataclass(frozen=True, eq=False)
class Split:
    """Positions in the data. `development` is every row of the folds, and none of `test`."""

    folds: tuple[Fold, ...]
    development: Indices
    test: Indices

    def __str__(self) -> str:
        if len(self.folds) == 1:
            training, validation = self.folds[0]
            folds = f"{len(training):,} training, {len(validation):,} validation"
        else:
            folds = f"{len(self.folds)} folds of {len(self.development):,} rows"
        return f"{folds}, {f'{len(self.test):,}' if len(self.test) else 'no'} test rows"


def split_rows(
    data: Dataset,
    folds: Any,
    validation_size: float | None,
    test_size: float | None,
    seed: int,
    groups: Any = None,
) -> Split:
    """The parts that `tune` describes. Rows of no weight are in none of them."""
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(f"seed must be a whole number from 0 to 2³² − 1, not {seed!r}")
    if folds is not None and validation_size is not None:
        raise InputError("the folds are the validation parts: give folds or validation_size")
    rows, codes = np.flatnonzero(data.weights), None if groups is None else _codes(groups, data)
    set_aside = _set_aside if codes is None else partial(_set_groups_aside, codes)
    if folds is None or isinstance(folds, Real) or hasattr(folds, "get_n_splits"):
        test_share = _share("test_size", test_size)
        development, test = set_aside(data, rows, test_share * len(rows), seed, "test")
        if folds is None:
            share = _share("validation_size", validation_size)
            if share == 0 or share + test_share >= 1:
                raise InputError(
                    f"validation_size {share:g} and test_size {test_share:g} leave no "
                    f"{'training' if share else 'validation'} rows"
                )
            pairs = [Fold(*set_aside(data, development, share * len(rows), seed, "validation"))]
        else:
            pairs = _cross_validation(data, development, folds, seed, codes)
    elif groups is not None:
        raise InputError("folds of your own are used as they are: give those or groups")
    elif test_size:
        raise InputError("with folds of your own, the test part is the rows that no fold holds")
    else:
        pairs = _given_folds(data, folds)
        development = np.unique(np.concatenate([part for fold in pairs for part in fold]))
        test = np.setdiff1d(rows, development, assume_unique=True)
    for number, fold in enumerate(pairs):
        label, count = _rarest(data, fold.training)
        if not count:
            raise InputError(f"the training part of fold {number} has no row of class {label!r}")
    return Split(tuple(pairs), development, test)


def _share(name: str, given: float | None) -> float:
    if given is None:
        return DEFAULT_SHARE
    if not isinstance(given, Real) or not 0 <= float(given) < 1:
        raise InputError(f"{name} is a share of the rows, from 0 to below 1, not {given!r}")
    return float(given)


def _rarest(data: Dataset, rows: Indices) -> tuple[Any, int]:
    """The label with the fewest of these rows, and how many it has."""
    labels = data.classes.labels
    counts = np.bincount(data.places[rows], minlength=len(labels))
    return labels[counts.argmin()], int(counts.min())


def _set_aside(
    data: Dataset, rows: Indices, size: float, seed: int, purpose: str
) -> tuple[Indices, Indices]:
    """The rows that stay, and about `size` others: each class's share, and at least one of it."""
    if not size:
        return rows, rows[:0]
    label, count = _rarest(data, rows)
    if count < 2:
        raise InputError(
            f"class {label!r} has too few rows for a {purpose} part: it needs one in each part. "
            "Use folds and no test part, or leave-one-out"
        )
    # scikit-learn's stratified split can leave a rare class out of a part altogether.
    generator, aside = np.random.default_rng(seed), []
    for value in np.unique(data.y[rows]):
        members = rows[data.y[rows] == value]
        taken = min(max(1, round(size * len(members) / len(rows))), len(members) - 1)
        aside.append(generator.choice(members, taken, replace=False))
    chosen = np.sort(np.concatenate(aside))
    return np.setdiff1d(rows, chosen, assume_unique=True), chosen


def _codes(groups: Any, data: Dataset) -> Indices:
    """A number for the group of each row. `groups` follows the user's rows, before any left."""
    import pandas as pd

    codes = pd.factorize(pd.Series(groups))[0] if np.ndim(groups) == 1 else np.empty(0, np.intp)
    if len(codes) != data.n and (data.source_rows is None or len(codes) <= data.row_numbers.max()):
        raise InputError(
            f"groups needs a value for each row of X, but its shape is {np.shape(groups)}"
        )
    codes = codes if len(codes) == data.n else codes[data.row_numbers]
    if (codes < 0).any():
        raise InputError(f"the group of row {data.row_numbers[codes.argmin()]} is missing")
    return codes


def _set_groups_aside(
    codes: Indices, data: Dataset, rows: Indices, size: float, seed: int, purpose: str
) -> tuple[Indices, Indices]:
    """Whole groups, in random order, until they hold as near to `size` rows as they can."""
    if not size:
        return rows, rows[:0]
    names, counts = np.unique(codes[rows], return_counts=True)
    if len(names) < 2:
        raise InputError(f"there are too few groups for a {purpose} part")
    order = np.random.default_rng(seed).permutation(len(names))
    taken = 1 + np.abs(counts[order].cumsum()[:-1] - size).argmin()
    is_aside = np.isin(codes[rows], names[order[:taken]])
    return rows[~is_aside], rows[is_aside]


def _cross_validation(
    data: Dataset, rows: Indices, splitter: Any, seed: int, codes: Indices | None
) -> list[Fold]:
    if isinstance(splitter, Real):
        from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

        if not isinstance(splitter, Integral) or splitter < 2:
            raise InputError(f"folds must be a whole number, 2 or more, not {splitter!r}")
        label, count = _rarest(data, rows)
        if count < int(splitter):
            raise InputError(
                f"class {label!r} has only {count} outside the test part, too few rows for "
                f"{splitter} folds: use fewer folds or a smaller test part"
            )
        if codes is not None and codes.max() >= _MOST_GROUPS:
            codes = np.random.default_rng(seed).permutation(codes.max() + 1)[codes] % _MOST_GROUPS
        kind = StratifiedKFold if codes is None else StratifiedGroupKFold
        splitter = kind(splitter, shuffle=True, random_state=seed)
    try:
        pairs = splitter.split(rows[:, None], data.y[rows], *[] if codes is None else [codes[rows]])
        folds = [Fold(rows[a], rows[b]) for a, b in pairs]
    except ValueError as error:
        raise InputError(f"{type(splitter).__name__} cannot split these rows: {error}") from None
    if codes is not None and any(np.isin(codes[b], codes[a]).any() for a, b in folds):
        raise InputError(f"{type(splitter).__name__} divides a group: use one that takes groups")
    if not all(len(fold.validation) for fold in folds):
        raise InputError(f"there are too few groups for {len(folds)} folds")
    return folds


def _given_folds(data: Dataset, given: Any) -> list[Fold]:
    try:
        pairs = [(np.asarray(training), np.asarray(validation)) for training, validation in given]
    except (TypeError, ValueError):
        pairs = []
    if not pairs:
        raise InputError(
            "folds is a number, a scikit-learn splitter, or pairs of training and validation rows"
        )
    folds = []
    for number, pair in enumerate(pairs):
        for part in pair:
            if (
                part.ndim != 1
                or part.dtype.kind not in "iu"
                or ((part < 0) | (part >= data.n)).any()
            ):
                raise InputError(f"fold {number} must hold row positions from 0 to {data.n - 1}")
        if len(both := np.intersect1d(*pair)):
            raise InputError(f"fold {number} both trains and validates on row {both[0]}")
        folds.append(Fold(*(part[data.weights[part] > 0].astype(np.intp) for part in pair)))
        if not len(folds[-1].validation):
            raise InputError(f"fold {number} has no validation row with any weight")
    return folds
