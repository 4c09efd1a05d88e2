"""A model's predictions for a table, scored against the table's labels where it has them."""

import csv
import os
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array, Indices
from qpsvm import text
from qpsvm.atomic import replacing
from qpsvm.core.solution import Classifier
from qpsvm.data.dataset import Dataset
from qpsvm.data.labels import NO_CLASS, distinct, listing
from qpsvm.io.readers.table import Table
from qpsvm.studies.scores import Confusion


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(text.Printed):
    """`truth` holds the place of each row's class among the model's, where it has one."""

    model: Classifier
    table: Table
    scores: Array
    truth: Indices
    notes: tuple[str, ...]

    @property
    def rows(self) -> Indices:
        rows = self.table.source_rows
        return np.arange(len(self.scores)) if rows is None else rows

    @property
    def scored(self) -> int:
        return int(self._confusion.counts.sum())

    @property
    def correct(self) -> int:
        """A score of exactly 0 is a mistake, as it is in training."""
        return int(self._confusion.counts.trace())

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.scored if self.scored else None

    @property
    def confusion(self) -> Confusion | None:
        return self._confusion if self.scored else None

    @cached_property
    def _confusion(self) -> Confusion:
        return Confusion.of(self.model.data.classes, self.truth, self.scores)

    @property
    def summary(self) -> str:
        classes = self.model.data.classes
        tally = np.bincount(classes.winners(self.scores), minlength=len(classes.labels))
        said = [
            f"{count:,} as {label!r}" for label, count in zip(classes.labels, tally, strict=True)
        ]
        counts = ", ".join(said if self.model.data.has_parts else said[::-1])
        facts = [("model", f"{self.model.formulation!r}, {self.model.status}")]
        facts.append(("predicted", counts))
        if self.accuracy is not None:
            column = f" in {self.table.label_name!r}" if self.table.label_name else ""
            counted = f"{self.correct:,} of {self.scored:,}{column}"
            facts.append(("accuracy", f"{self.accuracy:.4f} ({counted})"))
        return text.table(facts) + (f"\n\n{self.confusion}" if self.scored else "")

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.model.status,
            "accuracy": self.accuracy,
            "correct": self.correct,
            "scored": self.scored,
            "confusion": self.confusion,
            "label_name": self.table.label_name,
            "rows": self.rows,
            "ids": self.table.carried,
            "predictions": self.model.data.classes.decode(self.scores),
            "scores": self._shown_scores,
        }

    def write_csv(self, path: str | os.PathLike[str]) -> None:
        columns = {name: each.tolist() for name, each in self._columns().items()}
        for name in columns.keys() - {"row", "score"}:
            columns[name] = map(cache(text.spreadsheet_safe), columns[name])
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
            writer = csv.writer(stream)
            writer.writerow(map(text.spreadsheet_safe, columns))
            writer.writerows(zip(*columns.values(), strict=True))

    def __str__(self) -> str:
        return f"{text.long_table(self._columns())}\n\n{self.summary}"

    @property
    def _shown_scores(self) -> Array:
        """With several classes, that of the class that wins."""
        if self.scores.ndim == 1:
            return self.scores
        classes = self.model.data.several
        return classes.class_scores(self.scores)[
            np.arange(len(self.scores)), classes.winners(self.scores)
        ]

    def _columns(self) -> dict[str, NDArray[Any]]:
        own = {
            "prediction": self.model.data.classes.decode(self.scores),
            "score": self._shown_scores,
            "label": self.table.labels,
        }
        ids = {
            name + " (id)" * (name in ("row", *own)): each
            for name, each in self.table.carried.items()
        }
        columns = {"row": self.rows, **ids, **own}
        return {name: each for name, each in columns.items() if each is not None}


def predict_table(model: Classifier, table: Table) -> Predictions:
    """The table must have the model's columns, in its order, as `read_for_model` gives them."""
    scores = model.decision_function(table.X)
    truth = np.full(len(scores), NO_CLASS)
    notes: list[str] = []
    if table.labels is not None:
        truth, notes = _truth(table.labels, model.data)
    return Predictions(model, table, scores, truth, (*table.notes, *notes))


def _truth(labels: NDArray[Any], trained: Dataset) -> tuple[Indices, list[str]]:
    classes, places = trained.classes, trained.places_of(labels)
    strangers = labels[places == NO_CLASS]
    if not len(strangers):
        return places, []
    named = listing(distinct(strangers))
    if classes.against_rest:
        note = f"no row is {classes.positive!r}: {named} count as the rest"
        return places.clip(0), [note] * (len(strangers) == len(labels))
    return places, [
        f"{len(strangers):,} rows are predicted but not scored: they are {named}, and the "
        f"model's classes are {listing(classes.labels)}"
    ]
