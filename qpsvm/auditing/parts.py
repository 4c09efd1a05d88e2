"""A model of several classes, or of several folds, judged part by part."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from formulations.base import Array, as_dense
from qpsvm import text
from qpsvm.auditing.verdict import Verdict, percent
from qpsvm.data.dataset import Dataset
from qpsvm.io.readers.model_files import pair_coefficients

_WORST_FIRST = ("not optimal", "not verified", "cannot tell")


@dataclass(frozen=True, eq=False, repr=False)
class Verdicts(text.Printed):
    """The verdicts on a model that is made of several two-class problems.

    Attributes:
        parts: A `Verdict` for each problem, by name.
        ok: Whether every part is optimal.
        verdict: That of the worst part.
    """

    parts: Mapping[str, Verdict]

    @classmethod
    def of(cls, data: Dataset, verdicts: Iterable[Verdict]) -> "Verdicts":
        """From a verdict on each of the data's parts, in their order."""
        return cls(dict(zip(data.several.parts, verdicts, strict=True)))

    @property
    def ok(self) -> bool:
        return all(each.ok for each in self.parts.values())

    @property
    def verdict(self) -> str:
        """That of the worst part."""
        found = {each.verdict for each in self.parts.values()}
        return next(filter(found.__contains__, _WORST_FIRST), "optimal")

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, "verdict": self.verdict, "parts": dict(self.parts)}

    def __str__(self) -> str:
        lines = [("part", "verdict", "excess", "changed predictions")]
        for name, each in self.parts.items():
            changed = text.cell(each.changed_predictions)
            lines.append((name, each.verdict, percent(each.excess), changed))
        passed = sum(each.ok for each in self.parts.values())
        heading = f"{self.verdict}: {passed} of {len(self.parts)} parts are optimal"
        reasons = [f"{k}: {v.diagnosis}" for k, v in self.parts.items() if v.diagnosis][:1]
        return "\n\n".join([f"{heading}\n{text.table(lines)}", *map(text.printable, reasons)])


def each_changed(
    found: Verdict | Verdicts, change: Callable[[Verdict], Verdict]
) -> Verdict | Verdicts:
    """With `change` made to every verdict that fails."""
    if isinstance(found, Verdict):
        return found if found.ok else change(found)
    return Verdicts({name: each if each.ok else change(each) for name, each in found.parts.items()})


def pairs_of(model: Any, labels: Any, weights: Array) -> Iterator[tuple[tuple[Any, Any], Any]]:
    """Each pair of an `SVC`'s classes, with what an `SVC` fitted on that pair alone would hold.

    Its score is positive for the lesser class, and a two-class `SVC`'s for the greater.
    """
    classes, vectors = model.classes_.tolist(), model.support_vectors_
    signed = as_dense(model.dual_coef_)
    thetas = model.coef_ if model.kernel == "linear" else None
    shared = {
        name: getattr(model, name) for name in ("C", "nu", "kernel", "_gamma", "degree", "coef0")
    }
    for place, (i, j, used, coefficients) in enumerate(pair_coefficients(model.n_support_, signed)):
        in_pair = (labels == classes[i]) | (labels == classes[j])
        positions = np.cumsum(in_pair[weights > 0]) - 1
        pair = SimpleNamespace(
            **shared,
            class_weight_=model.class_weight_[[i, j]],
            dual_coef_=-coefficients,
            support_vectors_=vectors[used] if vectors.shape[0] else vectors,
            support_=positions.take(model.support_[used], mode="clip"),
            coef_=None if thetas is None else -thetas[place],
            intercept_=-model.intercept_[place],
        )
        yield (classes[i], classes[j]), pair
