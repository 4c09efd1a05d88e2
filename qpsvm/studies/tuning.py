"""The result of `tune`."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

from formulations.errors import InputError
from formulations.formulation import Formulation, symbol
from qpsvm import text
from qpsvm.core.solution import Solution, Status
from qpsvm.data.dataset import Dataset, OrSeveral
from qpsvm.studies.scores import Confusion, HeldOut, Scoring
from qpsvm.studies.splits import Split

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

# Weighted sums of the same size can differ in their last digits.
_TIE = 1e-12


@dataclass(frozen=True)
class Candidate:
    """One point of the grid. Unless every fold was solved to `optimal`, its errors are NaN.

    Errors are weighted shares of mistakes, over the rows of all folds together.
    """

    formulation: Formulation
    params: dict[str, Any]  # the settings that the grid varies
    C: float
    lam: float
    status: Status
    training_error: float
    validation_error: float
    validation_std: float  # from fold to fold; NaN for a single split
    fold_errors: tuple[float, ...]
    validation_score: float = math.nan  # by the `scoring`: the mean over the folds
    confusion: Confusion | None = None

    @property
    def loss(self) -> float:
        """What the choice makes least."""
        return (
            self.validation_error if math.isnan(self.validation_score) else -self.validation_score
        )


def best_of(candidates: tuple[Candidate, ...]) -> tuple[Candidate, ...]:
    """The verified candidates that do best in validation, in their given order."""
    verified = [each for each in candidates if each.status is Status.OPTIMAL]
    least = min((each.loss for each in verified), default=0.0)
    return tuple(each for each in verified if each.loss <= least + _TIE * abs(least))


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(text.Printed):
    """What `tune` tried, and the choice refitted.

    Attributes:
        params: The choice, by name. `C`, `lam` and `validation_error` are those of the choice.
        ties: Every value that did best. The first is the choice.
        solution: The choice, refitted on every row outside the test part.
        test_error: Its error on the test part, and `test_score` its score. They are None with no
            test part, or if the refit was not verified.
        confusion: `counts` and `recall` on the test part or, with none, on the validation rows.
        table: Each point's status and errors. `candidates` has them as records.
        split: `folds`, `development` and `test`, as positions in the data.
        ok: Whether every solve was verified. `message` says what to know about the choice.
    """

    data: Dataset
    split: Split
    candidates: tuple[Candidate, ...]
    solution: Solution | OrSeveral | None
    test: HeldOut | None
    scoring: Scoring | None = None

    @property
    def parameter(self) -> str:
        """The first setting of the grid: "C" or, for the hinge form, "lam", if that is varied."""
        return next(iter(self.candidates[0].params))

    @property
    def params(self) -> dict[str, Any] | None:
        """The choice, by name."""
        return None if self.best is None else dict(self.best.params)

    @property
    def test_error(self) -> float | None:
        return None if self.test is None else self.test.error

    @property
    def test_score(self) -> float | None:
        return None if self.test is None or self.scoring is None else self.test.score

    @property
    def confusion(self) -> Confusion | None:
        """Of the test part or, if there is none, of the choice's validation rows."""
        if len(self.split.test):
            return None if self.test is None else self.test.confusion
        return None if self.best is None else self.best.confusion

    @property
    def varied(self) -> dict[str, list[Any]]:
        """The values of each setting that has several, or else of the first."""
        found: dict[str, list[Any]] = {name: [] for name in self.candidates[0].params}
        for name, values in found.items():
            for each in self.candidates:
                values += [each.params[name]] * (each.params[name] not in values)
        several = {name: values for name, values in found.items() if len(values) > 1}
        return several or {self.parameter: found[self.parameter]}

    @property
    def measure(self) -> str:
        """What the choice was made by, in words."""
        if self.scoring is None:
            return "validation error"
        return f"validation {self.scoring if isinstance(self.scoring, str) else 'score'}"

    @property
    def best(self) -> Candidate | None:
        return next(iter(best_of(self.candidates)), None)

    @property
    def ties(self) -> tuple[float, ...]:
        """The parameter's value at each candidate that does best; the first is chosen."""
        return tuple(each.params[self.parameter] for each in best_of(self.candidates))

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
        for name, values in self.varied.items() if ties else ():
            ends, chosen = (values[0], values[-1]), ties[0].params[name]
            if len(values) > 2 and isinstance(chosen, Real) and math.inf != chosen in ends:
                notes.append(
                    f"{symbol(name)} is at an end of the grid: a better value may lie beyond it."
                )
        return "\n".join(notes)

    @cached_property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._rows())

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the validation curve or, for two settings, a heat map."""
        from qpsvm.display.curves import plot_tuning

        return plot_tuning(self, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the chosen, refitted model to exactly `path`, for `qpsvm.load`."""
        if self.solution is None:
            raise InputError(f"there is no classifier to save. {self.message}")
        self.solution.save(path)

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name, as `--json` gives them."""
        names = "ok message parameter params C lam ties validation_error test_error test_score "
        names += "confusion solution"
        return text.attributes(self, names) | {
            "label_name": self.data.label_name,
            "table": self._rows(),
            "test_rows": self.data.row_numbers[self.split.test],
        }

    def __str__(self) -> str:
        columns = {name: symbol(name) for name in self.varied}
        heading = f"Choosing {' and '.join(columns.values())} on {self.data.summary}\n{self.split}"
        columns |= {"training_error": "training error", "validation_error": "validation error"}
        if len(self.split.folds) > 1:
            columns["validation_std"] = "std"
        if self.scoring is not None:
            columns["validation_score"] = self.measure
        lines = [[*columns.values(), ""]]
        for row in self._rows():
            remark = "chosen" if row["chosen"] else "tied" if row["tied"] else ""
            remark = remark if row["status"] is Status.OPTIMAL else row["status"]
            lines.append([*(text.cell(row[key], 4) for key in columns), remark])
        part = "test" if len(self.split.test) else "validation"
        confusion = f"The {part} rows:\n{self.confusion}" if self.confusion else ""
        parts = (heading, text.table(lines), text.table(self._facts()), confusion, self.message)
        return "\n\n".join(filter(None, parts))

    def _facts(self) -> list[tuple[str, str]]:
        if self.solution is None:
            return []
        tied = f", the most regularized of {len(self.ties)} tied" if len(self.ties) > 1 else ""
        standardized = "" if self.solution.data.inputs.standardizer is None else ", standardized"
        return [
            ("chosen", f"{self.solution.formulation!r}{tied}"),
            ("refit", f"{self.solution.status} on {self.solution.data.n:,} rows{standardized}"),
            ("test error", text.cell(self.test_error, 4)),
            *[(self.measure.replace("validation", "test"), text.cell(self.test_score, 4))]
            * bool(self.scoring),
        ]

    def _unverified(self) -> list[Candidate]:
        return [each for each in self.candidates if not each.status.is_settled]

    def _rows(self) -> list[dict[str, Any]]:
        names = "C lam status training_error validation_error validation_std"
        names += " validation_score" * (self.scoring is not None)
        ties = [*map(id, best_of(self.candidates))]
        return [
            each.params
            | text.attributes(each, names)
            | {"tied": id(each) in ties, "chosen": id(each) in ties[:1]}
            for each in self.candidates
        ]
