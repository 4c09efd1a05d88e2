"""What a check found, condition by condition."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from formulations.base import Array, Indices
from qpsvm import text

_WORST_ROWS = 3


@dataclass(frozen=True)
class Condition:
    """One condition: its relative residual, the most allowed, and the rows that add most to it."""

    name: str
    residual: float
    limit: float
    ok: bool
    worst_rows: tuple[int, ...] = ()


class Report(text.Printed, ABC):
    """A verdict with its conditions. `report["stationarity"]` gets one by name."""

    ok: bool
    gap: float

    @property
    @abstractmethod
    def conditions(self) -> tuple[Condition, ...]: ...

    @property
    @abstractmethod
    def verdict(self) -> str: ...

    def __getitem__(self, name: str) -> Condition:
        return {condition.name: condition for condition in self.conditions}[name]

    def to_dict(self) -> dict[str, Any]:
        conditions = {each.name: asdict(each) for each in self.conditions}
        return {"ok": self.ok, "gap": self.gap, "verdict": self.verdict, "conditions": conditions}

    def __str__(self) -> str:
        rows = [
            (
                each.name.replace("_", " "),
                text.small(each.residual),
                text.small(each.limit),
                "ok" if each.ok else "FAILS",
                ", ".join(map(str, each.worst_rows)),
            )
            for each in self.conditions
        ]
        header = ("KKT condition", "residual", "limit", "", "worst rows")
        return f"{text.table([header, *rows])}\n{self.verdict}"


def largest(values: Array, count: int) -> Indices:
    """Where the `count` largest values are, in no order."""
    if count >= len(values):
        return np.arange(len(values))
    return np.argpartition(-values, count)[:count]


def worst_rows(
    terms: Array, above: float = 0.0, source_rows: Indices | None = None
) -> tuple[int, ...]:
    """The rows with the largest terms, worst first, numbered as the user numbers them."""
    rows = np.flatnonzero(terms > above)
    if len(rows) > _WORST_ROWS:  # of rows that tie, the first are named
        rows = rows[terms[rows] >= np.partition(terms[rows], -_WORST_ROWS)[-_WORST_ROWS]]
    rows = rows[np.argsort(-terms[rows], kind="stable")[:_WORST_ROWS]]
    return tuple((rows if source_rows is None else source_rows[rows]).tolist())
