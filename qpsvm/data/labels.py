"""Turn any two labels into ±1, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array
from formulations.errors import InputError

_LABELS_LISTED = 8


@dataclass(frozen=True)
class Classes:
    """The labels that −1 and +1 stand for. Against the rest, `negative` only names the rest."""

    negative: Any
    positive: Any
    against_rest: bool = False

    def decode(self, scores: Array) -> NDArray[Any]:
        """The label on each score's side. A score of exactly 0 gets the negative one."""
        same_kind = isinstance(self.negative, str) == isinstance(self.positive, str)
        pair = np.array([self.negative, self.positive], dtype=None if same_kind else object)
        if isinstance(self.negative, datetime | timedelta) and not getattr(
            self.negative, "tzinfo", None
        ):
            pair = pair.astype("m8[us]" if isinstance(self.negative, timedelta) else "M8[us]")
        return pair[(scores > 0).astype(np.intp)]

    def sign_of(self, label: Any, exact_case: bool = False) -> int:
        """±1 for a file's label, which has lost its type; 0 if it names neither class."""
        known = [self.positive, *([] if self.against_rest else [self.negative])]
        found = [each for each in known if label == each or str(label) == str(each)]
        if not (found or (exact_case and isinstance(label, str))):
            found = [c for c in known if _spells(str(label), c) or _spells(str(c), label)]
        return 0 if not found else 1 if found[0] == self.positive else -1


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
                f"there are {len(present)} classes ({listing(present)}) and a classifier takes "
                "two: choose one against the rest with positive= (--positive), or a pair with "
                "classes= (--classes)"
            )
        positive = present[1]
    positive = find_label(positive, present)
    others = [label for label in present if label != positive]
    against_rest = len(others) > 1
    classes = Classes(f"not {positive}" if against_rest else others[0], positive, against_rest)
    signs = (labels == positive) * 2.0
    signs -= 1.0
    return signs, classes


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
