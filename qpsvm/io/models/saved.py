"""What a saved model opens as: a solution, and its parts, without the training rows."""

from dataclasses import dataclass
from typing import Any, NoReturn

from formulations.base import Array, Examples, Formulation
from formulations.errors import InputError
from qpsvm.core.report import Condition, Report
from qpsvm.core.solution import Solution
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SavedData(Dataset):
    """All that describes the training data. X has its columns and none of its rows."""

    rows_trained_on: int
    means: Array

    @property
    def n(self) -> int:
        return self.rows_trained_on


def column_means(data: Dataset) -> Array:
    """Each column's mean over the training rows, before any standardizing."""
    if isinstance(data, SavedData):
        return data.means
    used = data.weights > 0
    means, standardizer = Rows(data.X).combine(used / used.sum()), data.standardizer
    return means if standardizer is None else means * standardizer.scale + standardizer.mean


@dataclass(frozen=True, repr=False)
class SavedFormulation(Formulation):
    """Stands for a formulation that is not one of qpsvm's, whose code no model holds."""

    description: str

    def declare(self, data: Examples) -> NoReturn:
        raise InputError(f"a saved model holds only the name of {self!r}: solve with the original")

    def __repr__(self) -> str:
        return self.description


@dataclass(frozen=True, eq=False, repr=False)
class SavedReport(Report):
    """A check as it stood when the model was saved."""

    ok: bool
    gap: float
    saved_verdict: str
    saved_conditions: tuple[Condition, ...]
    figures: dict[str, Any]  # those of its kind of report, such as `tol`

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.saved_conditions

    @property
    def verdict(self) -> str:
        return self.saved_verdict

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | self.figures

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("figures", ()):
            raise AttributeError(f"a saved report has no {name!r}")
        return self.figures[name]


@dataclass(frozen=True)
class Findings:
    """What a solution works out from its training rows."""

    theta_norm: float | None
    margin: float | None
    zero_one_risk: float | None
    hinge_risk: float | None
    alpha_unique: bool | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SavedSolution(Solution):
    """A solution from `load`. It predicts and prints as the original did."""

    findings: Findings

    @property
    def theta_norm(self) -> float | None:
        return self.findings.theta_norm

    @property
    def margin(self) -> float | None:
        return self.findings.margin

    @property
    def zero_one_risk(self) -> float | None:
        return self.findings.zero_one_risk

    @property
    def hinge_risk(self) -> float | None:
        return self.findings.hinge_risk

    @property
    def alpha_unique(self) -> bool | None:
        return self.findings.alpha_unique

    @property
    def points(self) -> NoReturn:
        _refuse("list")

    def plot(self, *_: Any, **__: Any) -> NoReturn:
        _refuse("draw")


def _refuse(verb: str) -> NoReturn:
    raise InputError(f"a saved model has no training rows to {verb}: solve on the data again")
