"""A model's predictions for a table, scored against the table's labels where it has them."""

import csv
import os
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array, Indices
from qpsvm import text
from qpsvm.atomic import replacing
from qpsvm.core.solution import Solution
from qpsvm.data.dataset import Dataset
from qpsvm.data.labels import distinct, listing
from qpsvm.io.readers.table import Table
from qpsvm.studies.scores import Confusion


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(text.Printed):
    """`truth` is ±1 for a row of one of the model's classes, and 0 for any other."""

    model: Solution
    table: Table
    scores: Array
    truth: Array
    notes: tuple[str, ...]

    @property
    def rows(self) -> Indices:
        rows = self.table.source_rows
        return np.arange(len(self.scores)) if rows is None else rows

    @property
    def scored(self) -> int:
        return int(np.count_nonzero(self.truth))

    @property
    def correct(self) -> int:
        """A score of exactly 0 is a mistake, as it is in training."""
        return int(np.count_nonzero(self.truth * self.scores > 0))

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.scored if self.scored else None

    @property
    def confusion(self) -> Confusion | None:
        return (
            Confusion.of(self.model.data.classes, self.truth, self.scores) if self.scored else None
        )

    @property
    def summary(self) -> str:
        classes, positives = self.model.data.classes, int(np.count_nonzero(self.scores > 0))
        counts = (
            f"{positives:,} as {classes.positive!r}, {len(self.rows) - positives:,} as "
            f"{classes.negative!r}"
        )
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
            "scores": self.scores,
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

    def _columns(self) -> dict[str, NDArray[Any]]:
        own = {
            "prediction": self.model.data.classes.decode(self.scores),
            "score": self.scores,
            "label": self.table.labels,
        }
        ids = {
            name + " (id)" * (name in ("row", *own)): each
            for name, each in self.table.carried.items()
        }
        columns = {"row": self.rows, **ids, **own}
        return {name: each for name, each in columns.items() if each is not None}


def predict_table(model: Solution, table: Table) -> Predictions:
    """The table must have the model's columns, in its order, as `read_for_model` gives them."""
    scores = model.decision_function(table.X)
    truth = np.zeros(len(scores))
    notes: list[str] = []
    if table.labels is not None:
        truth, notes = _truth(table.labels, model.data)
    return Predictions(model, table, scores, truth, (*table.notes, *notes))


def _truth(labels: NDArray[Any], trained: Dataset) -> tuple[Array, list[str]]:
    classes, signs = trained.classes, trained.signs_of(labels)
    truth = np.where(signs, signs, -1.0 if classes.against_rest else 0.0)
    strangers = distinct(labels[signs == 0]) if not signs.all() else []
    notes: list[str] = []
    if not truth.all():
        notes.append(
            f"{np.count_nonzero(truth == 0):,} rows are predicted but not scored: they are "
            f"{listing(strangers)}, and the model tells {classes.positive!r} from "
            f"{classes.negative!r}"
        )
    elif classes.against_rest and truth.max() < 0:
        notes.append(f"no row is {classes.positive!r}: {listing(strangers)} count as the rest")
    return truth, notes
