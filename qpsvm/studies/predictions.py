"""A model's predictions for a table, scored against the table's labels where it has them."""

import csv
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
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

_PARTS_AT_ONCE = 32


@dataclass(frozen=True, eq=False, repr=False)
class Summary(text.Printed):
    """How many rows got each class, and how that compares with their labels."""

    model: Classifier
    label_name: str | None
    predicted: Indices
    confusion: Confusion
    notes: tuple[str, ...]

    def __add__(self, other: "Summary") -> "Summary":
        counts = self.predicted + other.predicted, self.confusion + other.confusion
        return Summary(self.model, self.label_name, *counts, (*self.notes, *other.notes))

    def to_dict(self) -> dict[str, Any]:
        """A score of exactly 0 is a mistake, as it is in training."""
        scored, correct = int(self.confusion.counts.sum()), int(self.confusion.counts.trace())
        return {
            "status": self.model.status,
            "accuracy": correct / scored if scored else None,
            "correct": correct,
            "scored": scored,
            "confusion": self.confusion if scored else None,
            "label_name": self.label_name,
        }

    def __str__(self) -> str:
        data, found = self.model.data, self.to_dict()
        pairs = zip(self.predicted, data.classes.labels, strict=True)
        counts = [f"{count:,} as {label!r}" for count, label in pairs]
        facts = [("model", f"{self.model.formulation!r}, {self.model.status}")]
        facts.append(("predicted", ", ".join(counts if data.has_parts else counts[::-1])))
        if not found["scored"]:
            return text.table(facts)
        column = f" in {self.label_name!r}" if self.label_name else ""
        counted = f"{found['correct']:,} of {found['scored']:,}{column}"
        facts.append(("accuracy", f"{found['accuracy']:.4f} ({counted})"))
        return f"{text.table(facts)}\n\n{self.confusion}"


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(text.Printed):
    """With several classes, a row's score is that of the class that wins."""

    rows: Indices
    ids: dict[str, NDArray[Any]]
    predictions: NDArray[Any]
    scores: Array
    labels: NDArray[Any] | None
    summary: Summary

    def to_dict(self) -> dict[str, Any]:
        names = ("rows", "ids", "predictions", "scores")
        return self.summary.to_dict() | {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        return f"{text.long_table(self.columns())}\n\n{self.summary}"

    def columns(self) -> dict[str, NDArray[Any]]:
        own = {"prediction": self.predictions, "score": self.scores, "label": self.labels}
        ids = {name + " (id)" * (name in ("row", *own)): each for name, each in self.ids.items()}
        columns = {"row": self.rows, **ids, **own}
        return {name: each for name, each in columns.items() if each is not None}


def predict_table(model: Classifier, table: Table) -> Predictions:
    """The table must have the model's columns, in its order, as `read_for_model` gives them."""
    data, scores = model.data, _scores(model, table)
    truth, notes = np.full(len(scores), NO_CLASS), table.notes
    if table.labels is not None:
        truth, notes = _truth(table.labels, data, notes)
    winners, everything = data.classes.winners(scores), np.arange(len(scores))
    tally = np.bincount(winners, minlength=len(data.classes.labels))
    return Predictions(
        everything if table.source_rows is None else table.source_rows,
        dict(table.carried),
        data.classes.decode(scores),
        data.several.class_scores(scores)[everything, winners] if data.has_parts else scores,
        table.labels,
        Summary(model, table.label_name, tally, Confusion.of(data.classes, truth, scores), notes),
    )


def predict_parts(model: Classifier, folder: Table) -> Iterator[Predictions]:
    """For each partition that has rows, in order. Only a few are held at a time."""
    import dask

    work, before = dask.delayed(partial(_of_part, model), traverse=False), 0
    for start in range(0, len(folder.parts), _PARTS_AT_ONCE):
        for count, found in dask.compute(*map(work, folder.parts[start : start + _PARTS_AT_ONCE])):
            if found is not None:
                yield replace(found, rows=before + found.rows)
            before += count


def write_csv(parts: Iterable[Predictions], path: str | os.PathLike[str]) -> None:
    first = next(parts := iter(parts))
    names = list(first.columns())
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(text.spreadsheet_safe, names))
        for part in chain([first], parts):
            found, blank = part.columns(), np.full(len(part.rows), "")
            columns = {name: found.get(name, blank).tolist() for name in names}
            for name in columns.keys() - {"row", "score"}:
                columns[name] = map(cache(text.spreadsheet_safe), columns[name])
            writer.writerows(zip(*columns.values(), strict=True))


def _scores(model: Classifier, table: Table) -> Array:
    """A column that the model lacks adds nothing to an inner product, but it does to a distance."""
    scores, kernel = model.decision_function(table.X), model.formulation.kernel
    if kernel is None or table.unseen is None or not table.unseen.any():
        return scores
    offsets = np.array([each.theta0 for each in getattr(model, "parts", {"": model}).values()])
    fading = kernel.fading(table.unseen)[:, None]
    faded = fading * scores.reshape(len(scores), -1) + (1 - fading) * offsets
    return faded.reshape(scores.shape)


def _of_part(model: Classifier, table: Table) -> tuple[int, Predictions | None]:
    return table.rows_read, predict_table(model, table) if len(table.X) else None


def _truth(
    labels: NDArray[Any], trained: Dataset, notes: tuple[str, ...]
) -> tuple[Indices, tuple[str, ...]]:
    classes, places = trained.classes, trained.places_of(labels)
    strangers = labels[places == NO_CLASS]
    if not len(strangers):
        return places, notes
    named = listing(distinct(strangers))
    if classes.against_rest:
        note = f"no row is {classes.positive!r}: {named} count as the rest"
        return places.clip(0), notes + (note,) * (len(strangers) == len(labels))
    note = f"{len(strangers):,} rows are predicted but not scored: they are {named}, and the "
    return places, (*notes, f"{note}model's classes are {listing(classes.labels)}")
