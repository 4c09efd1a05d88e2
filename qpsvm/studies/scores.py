"""How well a classifier labels rows that it was not trained on."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulations.base import Array, Indices
from formulations.errors import InputError
from qpsvm import text
from qpsvm.core.solution import Classifier
from qpsvm.data.dataset import Dataset
from qpsvm.data.labels import NO_CLASS, Classes

type Scoring = str | Callable[..., float]


@dataclass(frozen=True, eq=False, repr=False)
class Confusion(text.Printed):
    """`counts[i, j]` rows of class `labels[i]` were predicted as `labels[j]`."""

    labels: tuple[Any, ...]
    counts: Indices

    @classmethod
    def of(cls, classes: Classes, truth: Indices, scores: Array) -> "Confusion":
        """`truth` holds each row's place among the classes. A row that has none does not count."""
        size = len(classes.labels)
        cells = (size * truth + classes.predicted(scores, truth))[truth != NO_CLASS]
        return cls(classes.labels, np.bincount(cells, minlength=size**2).reshape(size, size))

    @property
    def recall(self) -> dict[Any, float]:
        """For each class, the share of its rows that were predicted as it."""
        shares = (
            line[k] / line.sum() if line.any() else math.nan for k, line in enumerate(self.counts)
        )
        return dict(zip(self.labels, map(float, shares), strict=True))

    def to_dict(self) -> dict[str, Any]:
        return {"labels": self.labels, "counts": self.counts, "recall": [*self.recall.values()]}

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(self.labels, self.counts + other.counts)

    def __str__(self) -> str:
        header = ["true class", *(f"as {label!r}" for label in self.labels), "recall"]
        lines = (
            [repr(label), *(f"{count:,}" for count in line), text.cell(recall, 4)]
            for (label, recall), line in zip(self.recall.items(), self.counts, strict=True)
        )
        return text.table([header, *lines])


@dataclass(frozen=True)
class HeldOut:
    """`error` is the weighted share of mistakes, and `score` is NaN without a `scoring`."""

    error: float
    score: float
    confusion: Confusion

    @classmethod
    def of(cls, solution: Classifier, rows: Dataset, scoring: Scoring | None) -> "HeldOut":
        scores, truth = solution.decision_function(rows.X), rows.places
        wrong = rows.classes.predicted(scores, truth) != truth
        error = float(rows.weights @ wrong / rows.weights.sum())
        score = math.nan if scoring is None else _scored(scoring, rows, scores)
        return cls(error, score, Confusion.of(rows.classes, truth, scores))


def scorer_for(scoring: Scoring) -> Callable[..., float]:
    from sklearn.metrics import get_scorer

    try:
        return get_scorer(scoring)
    except ValueError:
        raise InputError(
            f"scoring is a scikit-learn scorer or its name, such as 'f1', 'balanced_accuracy' or "
            f"'roc_auc', not {scoring!r}"
        ) from None


def _scored(scoring: Scoring, rows: Dataset, scores: Array) -> float:
    """Of two classes the scorer sees the labels ±1, so that its positive class is ours."""
    from qpsvm.studies.estimator import KnownScores

    weights = {} if (rows.counts == 1).all() else {"sample_weight": rows.counts}
    known = KnownScores(rows.classes, scores)
    try:
        score = float(scorer_for(scoring)(known, rows.X, known.classes_[rows.places], **weights))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"scoring={scoring!r} cannot score an SVM on these rows: {error}"
        ) from None
    if math.isnan(score):
        raise InputError(f"scoring={scoring!r} has no value on one of the parts: use larger ones")
    return score
