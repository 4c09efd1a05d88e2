"""What the check of a general cvxpy problem found."""

import math
from dataclasses import dataclass

from qpsvm.text import Printed, printable, small, table


@dataclass(frozen=True)
class ProblemCondition:
    """One KKT condition on one constraint. `worst` lists entries at fault, counted row by row."""

    name: str
    subject: str
    residual: float
    ok: bool
    worst: tuple[int, ...] = ()


@dataclass(frozen=True, repr=False)
class ProblemReport(Printed):
    """`gap` bounds how much the objective can improve, relative to `scale`, the size of its terms.

    `undecided` is the reason when there is no verdict, and such a report is never `ok`.
    """

    conditions: tuple[ProblemCondition, ...]
    tol: float
    gap: float = math.inf
    scale: float = math.nan
    undecided: str | None = None

    @property
    def failures(self) -> tuple[ProblemCondition, ...]:
        return tuple(condition for condition in self.conditions if not condition.ok)

    @property
    def ok(self) -> bool:
        return self.undecided is None and not self.failures

    @property
    def verdict(self) -> str:
        if self.undecided is not None:
            return f"undecided: {printable(self.undecided)}"
        if self.ok:
            return f"the KKT conditions hold to {self.tol:g}"
        names = dict.fromkeys(condition.name for condition in self.failures)
        return f"not optimal to {self.tol:g}; failing: {', '.join(names)}"

    def __str__(self) -> str:
        rows = [
            (c.name, c.subject, small(c.residual), "ok" if c.ok else "FAILS", _entries(c.worst))
            for c in self.conditions
        ]
        header = ("condition", "of", "residual", "", "worst entries" if self.failures else "")
        return f"{self.verdict}\n{table([header, *rows])}" if rows else self.verdict


def _entries(worst: tuple[int, ...]) -> str:
    return ", ".join(map(str, worst))
