"""Weights by row and by class."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array
from formulations.errors import InputError
from qpsvm.data.labels import Classes, distinct, find_label

type ClassWeight = Mapping[Any, float] | Literal["balanced"] | None


def as_weights(given: Any, n: int, name: str = "sample_weight") -> Array:
    if given is None:
        return np.ones(n)
    try:
        weights = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers") from None
    if weights.shape != (n,):
        raise InputError(f"lengths differ: X has {n} rows but {name} has shape {weights.shape}")
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        row = bad.argmax()
        raise InputError(f"{name} is {weights[row]} at row {row}: weights are finite and ≥ 0")
    return weights


def by_class(class_weight: Mapping[Any, float], present: Sequence[Any]) -> dict[Any, float]:
    """The weights of the classes that are present.

    As in scikit-learn, others may be named once all of those are: a fold can lack a class, and a
    misspelt name leaves one without a weight.
    """
    found, unknown = {}, None
    for wanted, factor in class_weight.items():
        try:
            label = find_label(wanted, present)
        except InputError as error:
            unknown = error
        else:
            if label in found:
                raise InputError(f"the class {label!r} is given a weight twice")
            found[label] = factor
    if unknown and len(found) < len(present):
        raise unknown
    return found


def class_factors(class_weight: ClassWeight, labels: NDArray[Any]) -> Array:
    """Each row's factor from a dict by label; "balanced" is left to `balancing_factors`."""
    if class_weight == "balanced":
        return np.ones(len(labels))
    if not isinstance(class_weight, Mapping):
        raise InputError(f"class_weight is 'balanced' or a dict by label, not {class_weight!r}")
    factors = np.ones(len(labels), dtype=object)
    for label, factor in by_class(class_weight, distinct(labels)).items():
        factors[labels == label] = factor
    return as_weights(factors, len(labels), "class_weight")


def balancing_factors(y: Array, weights: Array) -> Array:
    """What gives each value of y an equal share of the total weight."""
    places = (y + 1).astype(np.intp)
    totals = np.bincount(places, weights)
    return (weights.sum() / np.count_nonzero(totals) / np.where(totals, totals, 1))[places]


def require_both_classes(signs: Array, weights: Array, classes: Classes) -> None:
    for sign, label in ((-1, classes.negative), (1, classes.positive)):
        if not weights[signs == sign].any():
            raise InputError(
                f"every row of class {label!r} has weight zero: only one class is left"
            )
