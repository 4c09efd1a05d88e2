"""The result of a solve on several classes: a verified solution for each two-class part."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from formulations.base import Array, Indices, Matrix
from formulations.formulation import Formulation
from qpsvm import text
from qpsvm.core.solution import Classifier, Solution, Status, in_blocks
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows
from qpsvm.kernels.rows import Expansion

_PRINTED_PARTS = 45


class JointScores:
    """Scores rows for several classifiers at once. It holds no training data but their vectors."""

    def __init__(self, solutions: Sequence[Solution]) -> None:
        self.theta0 = np.array([each.theta0 for each in solutions])
        self.expansions = [each.expansion for each in solutions if each.expansion is not None]
        self.thetas = None if self.expansions else np.array([each.theta for each in solutions])
        self.joined = None
        if len(self.expansions) > 1 and all(each.theta is None for each in self.expansions):
            self.joined, self.expansions = Expansion.joined(self.expansions), []

    def __call__(self, X: Matrix) -> Array:
        """A column for each classifier."""
        if self.thetas is not None:
            return Rows(X).scores(self.thetas).T + self.theta0
        if self.joined is not None:
            return self.joined.decisions(X, self.theta0)
        pairs = zip(self.expansions, self.theta0, strict=True)
        return np.column_stack([each.decisions(X, theta0) for each, theta0 in pairs])


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassSolution(Classifier):
    """One classifier of several classes. It predicts, prints and saves as a `Solution` does.

    Attributes:
        parts: A `Solution` for each two-class problem, by name.
        status: That of the worst part, so it is `optimal` only if every part is.
        classes: The labels, in ascending order.
        support: The rows with αₜ ≠ 0 in any part.
        zero_one_risk: The weighted share of training rows that get a wrong class.
    """

    formulation: Formulation
    data: Dataset
    parts: Mapping[str, Solution]
    seconds: float = math.nan

    @property
    def classes(self) -> tuple[Any, ...]:
        """The labels, in ascending order."""
        return self.data.classes.labels

    @cached_property
    def status(self) -> Status:  # type: ignore[override]
        """That of the worst part: it is `optimal` only if every part is."""
        return Status.worst(each.status for each in self.parts.values())

    @property
    def message(self) -> str:  # type: ignore[override]
        """What the first of the worst parts says, unless all are optimal."""
        name, worst = next(each for each in self.parts.items() if each[1].status is self.status)
        return "" if self.status is Status.OPTIMAL else f"{name} is {self.status}. {worst.message}"

    @cached_property
    def has_classifier(self) -> bool:
        return all(each.has_classifier for each in self.parts.values())

    @cached_property
    def support(self) -> Indices | None:
        """The user's rows with αₜ ≠ 0 in any part."""
        found: list[Any] = [each.support for each in self.parts.values()]
        if not all(isinstance(each, np.ndarray) for each in found):
            return None
        return reduce(np.union1d, found)

    @cached_property
    def zero_one_risk(self) -> float | None:
        """The weighted share of training rows that get another class than their own."""
        data = self.data
        if not self.has_classifier or not len(data.y):
            return None
        wrong = in_blocks(self._scorer, data.classes.winners, data.X) != data.places
        return float(data.weights @ wrong / data.weights.sum())

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name, as `--json` gives them."""
        names = "status message seconds classes support zero_one_risk parts"
        return {
            "formulation": repr(self.formulation),
            "multiclass": self.data.several.multiclass,
            "label_name": self.data.label_name,
            "feature_names": self.data.feature_names,
        } | text.attributes(self, names)

    def __str__(self) -> str:
        passed = sum(each.status is Status.OPTIMAL for each in self.parts.values())
        facts = [("status", f"{self.status} ({passed} of {len(self.parts)} parts are verified)")]
        if self.zero_one_risk is not None:
            facts.append(("risk", f"{self.zero_one_risk:.4g} (0/1)"))
        if self.support is not None:
            facts.append(("support vectors", f"{len(self.support)} of {self.data.n}"))
        worst_first = sorted(self.parts, key=lambda name: self.parts[name].status is Status.OPTIMAL)
        lines: list[Sequence[Any]] = [("part", "status", "objective", "margin", "SVs", "gap")]
        for name in worst_first[:_PRINTED_PARTS]:
            part = self.parts[name]
            gap = text.small(part.kkt.gap if part.kkt else None)
            lines.append((name, part.status, part.objective, part.margin, part.support_count, gap))
        hidden = len(self.parts) - _PRINTED_PARTS
        sections = (
            f"{self.formulation!r} on {self.data.summary}\n{text.table(facts)}",
            text.table(lines) + f"\n… and {hidden:,} more" * (hidden > 0),
            text.printable(self.message),
        )
        return "\n\n".join(filter(None, sections))

    @cached_property
    def _scorer(self) -> JointScores:
        self.require_classifier()
        return JointScores(list(self.parts.values()))
