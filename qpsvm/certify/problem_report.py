"""What the check of a general cvxpy problem found."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from qpsvm.core.report import Condition, Report
from qpsvm.text import printable, small, table


@dataclass(frozen=True)
class ProblemCondition:
    """One KKT condition on one constraint. `worst` lists entries at fault, counted row by row."""

    name: str
    subject: str
    residual: float
    ok: bool
    worst: tuple[int, ...] = ()


@dataclass(frozen=True, repr=False)
class ProblemReport(Report):
    """`gap` bounds how much the objective can improve, relative to `scale`, the size of its terms.

    `undecided` is the reason when there is no verdict, and such a report is never `ok`.
    """

    details: tuple[ProblemCondition, ...]
    tol: float
    gap: float = math.inf
    scale: float = math.nan
    optimum_may_be_zero: bool = False  # then `scale` is what the cheaper variables could add
    undecided: str | None = None

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """Each condition on the constraint where it holds least. `details` has every one."""
        worst = dict.fromkeys(each.name for each in self.details)
        ranked = sorted(self.details, key=lambda each: (not each.ok, each.residual))
        worst = worst | {
            c.name: Condition(c.name, c.residual, self.tol, c.ok, c.worst) for c in ranked
        }
        return tuple(filter(None, worst.values()))

    @property
    def failures(self) -> tuple[ProblemCondition, ...]:
        return tuple(condition for condition in self.details if not condition.ok)

    @property
    def ok(self) -> bool:  # type: ignore[override]
        return self.undecided is None and not self.failures

    @property
    def verdict(self) -> str:
        if self.undecided is not None:
            return f"undecided: {printable(self.undecided)}"
        if self.ok:
            return f"the KKT conditions hold to {self.tol:g}"
        names = dict.fromkeys(each.name.replace("_", " ") for each in self.failures)
        return f"not optimal to {self.tol:g}; failing: {', '.join(names)}"

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"details": [asdict(each) for each in self.details]}

    def __str__(self) -> str:
        rows = [
            (
                c.name.replace("_", " "),
                c.subject,
                small(c.residual),
                "ok" if c.ok else "FAILS",
                _entries(c.worst),
            )
            for c in self.details
        ]
        header = ("KKT condition", "of", "residual", "", "worst entries" if self.failures else "")
        return f"{table([header, *rows])}\n{self.verdict}" if rows else self.verdict


def _entries(worst: tuple[int, ...]) -> str:
    return ", ".join(map(str, worst))
