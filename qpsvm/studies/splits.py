"""Divide the rows into training, validation and test parts."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from formulations.base import Indices
from formulations.errors import InputError
from qpsvm.data.dataset import Dataset

DEFAULT_SHARE = 0.2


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
    data: Dataset, folds: Any, validation_size: float | None, test_size: float | None, seed: int
) -> Split:
    """The parts that `tune` describes. Rows of no weight are in none of them."""
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(f"seed must be a whole number from 0 to 2³² − 1, not {seed!r}")
    if folds is not None and validation_size is not None:
        raise InputError("the folds are the validation parts: give folds or validation_size")
    rows = np.flatnonzero(data.weights)
    if folds is None or isinstance(folds, Real) or hasattr(folds, "get_n_splits"):
        test_share = _share("test_size", test_size)
        development, test = _set_aside(data, rows, test_share * len(rows), seed, "test")
        if folds is None:
            share = _share("validation_size", validation_size)
            if share == 0 or share + test_share >= 1:
                raise InputError(
                    f"validation_size {share:g} and test_size {test_share:g} leave no "
                    f"{'training' if share else 'validation'} rows"
                )
            pairs = [Fold(*_set_aside(data, development, share * len(rows), seed, "validation"))]
        else:
            pairs = _cross_validation(data, development, folds, seed)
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
    positives = int(np.count_nonzero(data.y[rows] > 0))
    if 2 * positives <= len(rows):
        return data.classes.positive, positives
    return data.classes.negative, len(rows) - positives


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
    for sign in (-1, 1):
        members = rows[data.y[rows] == sign]
        taken = min(max(1, round(size * len(members) / len(rows))), len(members) - 1)
        aside.append(generator.choice(members, taken, replace=False))
    chosen = np.sort(np.concatenate(aside))
    return np.setdiff1d(rows, chosen, assume_unique=True), chosen


def _cross_validation(data: Dataset, rows: Indices, splitter: Any, seed: int) -> list[Fold]:
    if isinstance(splitter, Real):
        from sklearn.model_selection import StratifiedKFold

        if not isinstance(splitter, Integral) or splitter < 2:
            raise InputError(f"folds must be a whole number, 2 or more, not {splitter!r}")
        label, count = _rarest(data, rows)
        if count < int(splitter):
            raise InputError(
                f"class {label!r} has only {count} outside the test part, too few rows for "
                f"{splitter} folds: use fewer folds or a smaller test part"
            )
        splitter = StratifiedKFold(splitter, shuffle=True, random_state=seed)
    try:
        return [Fold(rows[a], rows[b]) for a, b in splitter.split(rows[:, None], data.y[rows])]
    except ValueError as error:
        raise InputError(f"{type(splitter).__name__} cannot split these rows: {error}") from None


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
