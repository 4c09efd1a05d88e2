"""A model's predictions for a table, scored against the table's labels where it has them."""

import csv
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array, Indices
from formulations.errors import InputError
from qpsvm import text
from qpsvm.atomic import replacing
from qpsvm.core.solution import Solution
from qpsvm.data.labels import Classes, distinct, find_label, listing
from qpsvm.io.readers.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(text.Printed):
    """`truth` is ±1 for a row of one of the model's classes, and 0 for any other."""

    model: Solution
    rows: Indices
    scores: Array
    labels: NDArray[Any] | None
    truth: Array
    notes: tuple[str, ...]

    @property
    def scored(self) -> int:
        return int(np.count_nonzero(self.truth))

    @property
    def correct(self) -> int:
        return int(np.count_nonzero(np.where(self.scores > 0, 1, -1) == self.truth))

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.scored if self.scored else None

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
            facts.append(("accuracy", f"{self.accuracy:.4f} ({self.correct:,} of {self.scored:,})"))
        return text.table(facts)

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.model.status,
            "accuracy": self.accuracy,
            "correct": self.correct,
            "scored": self.scored,
            "rows": self.rows,
            "predictions": self.model.data.classes.decode(self.scores),
            "scores": self.scores,
        }

    def write_csv(self, path: str | os.PathLike[str]) -> None:
        columns = {name: each.tolist() for name, each in self._columns().items()}
        for name in columns.keys() & {"prediction", "label"}:
            columns[name] = map(cache(text.spreadsheet_safe), columns[name])
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
            writer = csv.writer(stream)
            writer.writerow(columns)
            writer.writerows(zip(*columns.values(), strict=True))

    def __str__(self) -> str:
        return f"{text.long_table(self._columns())}\n\n{self.summary}"

    def _columns(self) -> dict[str, NDArray[Any]]:
        columns = {
            "row": self.rows,
            "prediction": self.model.data.classes.decode(self.scores),
            "score": self.scores,
            "label": self.labels,
        }
        return {name: each for name, each in columns.items() if each is not None}


def predict_table(model: Solution, table: Table) -> Predictions:
    """The table must have the model's columns, in its order, as `read_for_model` gives them."""
    scores = model.decision_function(table.X)
    rows = np.arange(len(scores)) if table.source_rows is None else table.source_rows
    truth = np.zeros(len(scores))
    notes: list[str] = []
    if table.labels is not None:
        truth, notes = _truth(table.labels, model.data.classes)
    return Predictions(model, rows, scores, table.labels, truth, (*table.notes, *notes))


def _truth(labels: NDArray[Any], classes: Classes) -> tuple[Array, list[str]]:
    known = [classes.positive, *([] if classes.against_rest else [classes.negative])]
    truth, strangers = np.full(len(labels), -1.0 if classes.against_rest else 0.0), []
    for label in dict.fromkeys(distinct(labels)):
        named = _class_named(label, known)
        if named is None:
            strangers.append(label)
        else:
            truth[labels == label] = 1.0 if named == classes.positive else -1.0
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


def _class_named(label: Any, known: Sequence[Any]) -> Any:
    """The class that a file's label means: a file has lost the labels' types, and maybe case."""
    with suppress(InputError):
        return find_label(label, known)
    for each in known:
        with suppress(InputError):
            find_label(each, [label])
            return each
    return None
