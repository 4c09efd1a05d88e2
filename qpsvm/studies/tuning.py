"""The result of `tune`."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from formulations.errors import InputError
from formulations.formulation import Formulation
from qpsvm import text
from qpsvm.core.solution import Solution, Status
from qpsvm.data.dataset import Dataset
from qpsvm.studies.splits import Split

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

# Weighted sums of the same size can differ in their last digits.
_TIE = 1e-12


@dataclass(frozen=True)
class Candidate:
    """One value of the grid. Unless every fold was solved to `optimal`, its errors are NaN.

    Errors are weighted shares of mistakes, over the rows of all folds together.
    """

    formulation: Formulation
    C: float
    lam: float
    status: Status
    training_error: float
    validation_error: float
    validation_std: float  # from fold to fold; NaN for a single split
    fold_errors: tuple[float, ...]


def best_of(candidates: tuple[Candidate, ...]) -> tuple[Candidate, ...]:
    """The verified candidates that share the least validation error, in their given order."""
    verified = [each for each in candidates if each.status is Status.OPTIMAL]
    least = min((each.validation_error for each in verified), default=0.0)
    return tuple(each for each in verified if each.validation_error <= least * (1 + _TIE))


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(text.Printed):
    """The candidates, most regularized first, and the chosen one refitted.

    `solution` is trained on every row outside the test part; None if nothing could be chosen.
    """

    data: Dataset
    split: Split
    candidates: tuple[Candidate, ...]
    solution: Solution | None
    test_error: float | None

    @property
    def parameter(self) -> str:
        """What was held fixed from fold to fold: "lam" for the hinge form, else "C"."""
        return self.candidates[0].formulation.price_name

    @property
    def best(self) -> Candidate | None:
        return next(iter(best_of(self.candidates)), None)

    @property
    def ties(self) -> tuple[float, ...]:
        """Each value of the parameter that has the least validation error; the first is chosen."""
        return tuple(getattr(each, self.parameter) for each in best_of(self.candidates))

    @property
    def C(self) -> float | None:
        return None if self.best is None else self.best.C

    @property
    def lam(self) -> float | None:
        return None if self.best is None else self.best.lam

    @property
    def validation_error(self) -> float | None:
        return None if self.best is None else self.best.validation_error

    @property
    def ok(self) -> bool:
        """Whether every solve was verified, and the choice gave a classifier."""
        refitted = self.solution is not None and self.solution.status is Status.OPTIMAL
        return refitted and not self._unverified()

    @property
    def message(self) -> str:
        """What to know before relying on the choice."""
        notes, ties = [], best_of(self.candidates)
        if unverified := self._unverified():
            notes.append(
                f"{len(unverified)} of {len(self.candidates)} values were not verified on every "
                "fold and could not be chosen. Allow more time, loosen tol, or standardize."
            )
        if self.solution is None:
            notes.append("Nothing was chosen: no value gave a verified classifier on every fold.")
        elif self.solution.status is not Status.OPTIMAL:
            notes.append(f"The refit ended {self.solution.status}. {self.solution.message}")
        ends = (self.candidates[0], self.candidates[-1])
        if ties and len(self.candidates) > 2 and ties[0] in ends and ties[0].lam > 0:
            notes.append("The choice is at an end of the grid: a better value may lie beyond it.")
        return "\n".join(notes)

    @cached_property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._rows())

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the validation curve."""
        from qpsvm.display.curves import plot_tuning

        return plot_tuning(self, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the chosen, refitted model to exactly `path`, for `qpsvm.load`."""
        if self.solution is None:
            raise InputError(f"there is no classifier to save. {self.message}")
        self.solution.save(path)

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name, as `--json` gives them."""
        names = "ok message parameter C lam ties validation_error test_error solution"
        return {name: getattr(self, name) for name in names.split()} | {
            "label_name": self.data.label_name,
            "table": self._rows(),
            "test_rows": self.data.row_numbers[self.split.test],
        }

    def __str__(self) -> str:
        name = "λ" if self.parameter == "lam" else "C"
        columns = {self.parameter: name, "training_error": "training error"}
        columns["validation_error"] = "validation error"
        if len(self.split.folds) > 1:
            columns["validation_std"] = "std"
        lines = [[*columns.values(), ""]]
        for row in self._rows():
            remark = "chosen" if row["chosen"] else "tied" if row["tied"] else ""
            remark = remark if row["status"] is Status.OPTIMAL else row["status"]
            lines.append([*(text.cell(row[key], 4) for key in columns), remark])
        heading = f"Choosing {name} on {self.data.summary}\n{self.split}"
        parts = (heading, text.table(lines), text.table(self._facts()), self.message)
        return "\n\n".join(part for part in parts if part)

    def _facts(self) -> list[tuple[str, str]]:
        if self.solution is None:
            return []
        tied = f", the most regularized of {len(self.ties)} tied" if len(self.ties) > 1 else ""
        standardized = "" if self.solution.data.inputs.standardizer is None else ", standardized"
        return [
            ("chosen", f"{self.solution.formulation!r}{tied}"),
            ("refit", f"{self.solution.status} on {self.solution.data.n:,} rows{standardized}"),
            ("test error", text.cell(self.test_error, 4)),
        ]

    def _unverified(self) -> list[Candidate]:
        settled = (Status.OPTIMAL, Status.NOT_SEPARABLE)
        return [each for each in self.candidates if each.status not in settled]

    def _rows(self) -> list[dict[str, Any]]:
        names, ties = "C lam status training_error validation_error validation_std", self.ties
        return [
            {name: getattr(each, name) for name in names.split()}
            | {
                "tied": getattr(each, self.parameter) in ties,
                "chosen": getattr(each, self.parameter) in ties[:1],
            }
            for each in self.candidates
        ]
