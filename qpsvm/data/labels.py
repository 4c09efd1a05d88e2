"""Turn labels into ±1, or into the numbers of several classes, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array, Indices
from formulations.errors import InputError

type Multiclass = Literal["ovo", "ovr"]

NO_CLASS = -1  # the place of a label that is none of the classes
_LABELS_LISTED = 8
_MOST_PARTS = 5000


class _Labelling:
    """What two classes and several have in common. A class's place is its index in `labels`."""

    labels: tuple[Any, ...]
    against_rest = False

    def winners(self, scores: Array) -> Indices:
        raise NotImplementedError

    def decode(self, scores: Array) -> NDArray[Any]:
        """The label that each row's scores give it."""
        is_mixed = len({isinstance(each, str) for each in self.labels}) > 1
        labels, first = np.array(self.labels, dtype=object if is_mixed else None), self.labels[0]
        if isinstance(first, datetime | timedelta) and not getattr(first, "tzinfo", None):
            labels = labels.astype("m8[us]" if isinstance(first, timedelta) else "M8[us]")
        return labels[self.winners(scores)]

    def place_of(self, label: Any, exact_case: bool = False) -> int:
        """For a file's label, which has lost its type."""
        known = list(enumerate(self.labels))[self.against_rest :]
        found = [k for k, each in known if label == each or str(label) == str(each)]
        if not (found or (exact_case and isinstance(label, str))):
            found = [k for k, c in known if _spells(str(label), c) or _spells(str(c), label)]
        return found[-1] if found else NO_CLASS


@dataclass(frozen=True)
class Classes(_Labelling):
    """The labels that −1 and +1 stand for. Against the rest, `negative` only names the rest."""

    negative: Any
    positive: Any
    against_rest: bool = False

    @property
    def labels(self) -> tuple[Any, ...]:  # type: ignore[override]
        return self.negative, self.positive

    def places(self, y: Array) -> Indices:
        return (y > 0).astype(np.intp)

    def winners(self, scores: Array) -> Indices:
        """A score of exactly 0 gets the negative class."""
        return self.places(scores)

    def predicted(self, scores: Array, truth: Indices) -> Indices:
        """The winners for a count of mistakes, in which a score of exactly 0 is one."""
        return np.where(scores == 0, 1 - truth, self.winners(scores))

    def __str__(self) -> str:
        return f"{self.positive!r} (+1) against {self.negative!r}"


class Part(NamedTuple):
    """The places of the classes of one two-class problem. No `negative` means all the others."""

    positive: int
    negative: int | None = None


@dataclass(frozen=True)
class SeveralClasses(_Labelling):
    """Classes that are told apart in pairs ("ovo"), or each against the rest ("ovr").

    Their y holds places, and their scores have a column for each part.
    """

    labels: tuple[Any, ...]
    multiclass: Multiclass
    balances_parts: bool = False  # whether each class weighs as much as its rest

    @cached_property
    def parts(self) -> dict[str, Part]:
        """By name. Pairs have the order and the signs of scikit-learn's."""
        count, names = len(self.labels), [*map(repr, self.labels)]
        if count > 2 and self.multiclass == "ovr":
            return {f"{names[k]} against the rest": Part(k) for k in range(count)}
        pairs = combinations(range(count), 2) if count > 2 else [(1, 0)]
        return {f"{names[i]} against {names[j]}": Part(i, j) for i, j in pairs}

    def of_part(self, part: Part) -> Classes:
        positive = self.labels[part.positive]
        if part.negative is None:
            return Classes(f"not {positive}", positive, against_rest=True)
        return Classes(self.labels[part.negative], positive)

    def places(self, y: Array) -> Indices:
        return y.astype(np.intp)

    def winners(self, scores: Array) -> Indices:
        """The highest score against the rest, or the most votes. The first of a tie wins."""
        return self._by_class(scores, scores > 0, scores <= 0).argmax(axis=1)

    def predicted(self, scores: Array, truth: Indices) -> Indices:
        return self.winners(scores)

    def class_scores(self, scores: Array) -> Array:
        """A column for each class. Votes gain a fraction for their scores, as in `SVC`."""
        votes = self._by_class(scores, scores > 0, scores <= 0)
        if votes is scores:
            return scores
        sums = self._by_class(scores, scores, -scores)
        return votes + sums / (3 * (np.abs(sums) + 1))

    def _by_class(self, scores: Array, for_positive: Any, for_negative: Any) -> Array:
        """Each class's total over its pairs. Against the rest, that is just its score."""
        totals = np.zeros((len(self.labels), len(scores)))
        for column, (positive, negative) in enumerate(self.parts.values()):
            if negative is None:
                return scores
            totals[positive] += for_positive[:, column]
            totals[negative] += for_negative[:, column]
        return totals.T

    def __str__(self) -> str:
        way = "in pairs" if self.multiclass == "ovo" else "each against the rest"
        return f"{len(self.labels)} classes {way}"


def as_labels(y: Any, n: int) -> NDArray[Any]:
    """One label per row, none of them missing."""
    if y is None:
        raise InputError("y is missing: give one label per row of X")
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"y must be one label per row, but its shape is {labels.shape}")
    if len(labels) != n:
        raise InputError(f"lengths differ: X has {n} rows but y has {len(labels)} labels")
    if labels.dtype.kind in "mM":  # as objects, since nanoseconds would become integers
        import pandas as pd

        labels = pd.Index(labels).to_numpy(object)
    if labels.dtype.kind in "fO":
        missing = _missing(labels)
        if missing.any():
            raise InputError(f"y has a missing label (NaN) at row {missing.argmax()}")
    return labels


def encode(labels: NDArray[Any], positive: Any = None) -> tuple[Array, Classes]:
    """±1 for each label. The greater of two is +1, unless `positive` names a class."""
    present = distinct(labels)
    if len(present) == 1:
        raise InputError(f"there is only one class, {present[0]!r}: a classifier needs two")
    if positive is None:
        if len(present) > 2:
            raise InputError(
                f"there are {len(present)} classes ({listing(present)}) and one problem has two: "
                'solve or tune them all with multiclass="ovo" or "ovr" (--multiclass), take one '
                "against the rest with positive= (--positive), or a pair with classes= (--classes)"
            )
        positive = present[1]
    positive = find_label(positive, present)
    others = [label for label in present if label != positive]
    against_rest = len(others) > 1
    classes = Classes(f"not {positive}" if against_rest else others[0], positive, against_rest)
    signs = (labels == positive) * 2.0
    signs -= 1.0
    return signs, classes


def encode_several(
    labels: NDArray[Any], multiclass: Multiclass, counted: Any, balanced: bool
) -> tuple[Array, SeveralClasses]:
    """The place of each label among those of the `counted` rows."""
    if multiclass not in ("ovo", "ovr"):
        raise InputError(
            f'multiclass is "ovo" (in pairs) or "ovr" (each against the rest), not {multiclass!r}'
        )
    if not counted.any():
        raise InputError("every weight is zero")
    present = distinct(labels[counted])
    if len(present) == 1:
        which = "" if counted.all() else " whose weight is not zero"
        raise InputError(f"there is only one class{which}, {present[0]!r}: a classifier needs two")
    parts = len(present) * (len(present) - 1) // 2 if multiclass == "ovo" else len(present)
    if parts > _MOST_PARTS:
        raise InputError(
            f"{len(present):,} classes ({listing(present)}) make {parts:,} problems, past the "
            f'limit of {_MOST_PARTS:,}: see that these are the labels, or use "ovr"'
        )
    places = np.full(len(labels), float(NO_CLASS))
    for place, label in enumerate(present):
        places[labels == label] = place
    return places, SeveralClasses(tuple(present), multiclass, balanced and multiclass == "ovr")


def distinct(labels: NDArray[Any]) -> list[Any]:
    """The labels that occur, in ascending order, as plain Python values."""
    if labels.dtype.kind in "biuf":
        low, high = labels.min(), labels.max()
        if np.count_nonzero(labels == low) + np.count_nonzero(labels == high) == len(labels):
            return [low.item(), high.item()]  # the usual case, without a sort
        return list(np.unique(labels).tolist())
    try:
        found = {
            each.item() if isinstance(each, np.generic) else each for each in set(labels.tolist())
        }
        return sorted(found)
    except TypeError:
        raise InputError("y mixes labels of different types, such as numbers and text") from None


def find_label(wanted: Any, present: Sequence[Any]) -> Any:
    """The label that `wanted` names. Text may name a number, as it must on a command line."""
    for label in present:
        if label == wanted or str(label) == str(wanted):
            return label
    if isinstance(wanted, str):
        for label in present:
            if _spells(wanted, label):
                return label
    raise InputError(f"there is no class {wanted!r}; the classes are {listing(present)}")


def listing(values: Sequence[Any]) -> str:
    """The first few values, for a message."""
    shown = ", ".join(repr(value) for value in values[:_LABELS_LISTED])
    return shown + (", …" if len(values) > _LABELS_LISTED else "")


def _spells(text: str, label: Any) -> bool:
    try:
        return bool(float(text) == label)
    except ValueError:
        return text.strip().casefold() == str(label).casefold()


def _missing(labels: NDArray[Any]) -> NDArray[np.bool_]:
    if labels.dtype.kind == "f":
        return np.isnan(labels)
    import pandas as pd

    return np.asarray(pd.isna(labels))
