"""The result of a solve."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array, Formulation, Indices, Matrix
from formulations.errors import InputError
from formulations.kernels import Kernel
from qpsvm import text
from qpsvm.core.report import Report
from qpsvm.data.dataset import Dataset
from qpsvm.data.feature_map import FeatureMap
from qpsvm.data.labels import listing
from qpsvm.data.matrix import as_matrix, column_names
from qpsvm.data.rows import Rows
from qpsvm.kernels.rows import Expansion, independent

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_ON_MARGIN = 1e-6
_LARGEST_RANK_TEST = 1 << 23


class Status(StrEnum):
    """How a solve ended. The check decides it, never the solver."""

    OPTIMAL = "optimal"
    NOT_SEPARABLE = "not_separable"  # proved, by `Solution.witness`
    INACCURATE = "inaccurate"  # the solver finished, and its answer is not verified
    LIMIT = "limit"  # time or iterations ran out first
    FAILED = "failed"  # the solver gave nothing to check


@dataclass(frozen=True, eq=False, repr=False)
class Solution(text.Printed):
    """A classifier sign(θ·x + θ₀) with its multipliers and its check, or the reason there is none.

    α is scaled so that θ = Σαₜyₜxₜ, and `objective` is in the formulation's own units.
    """

    formulation: Formulation
    data: Dataset
    status: Status
    solver: str
    message: str = ""
    seconds: float = math.nan
    theta: Array | None = None
    theta0: float | None = None
    theta0_interval: tuple[float, float] | None = None
    alpha: Array | None = None
    margins: Array | None = None  # mₜ = yₜ(θ·xₜ + θ₀)
    objective: float | None = None
    kkt: Report | None = None
    raw_kkt: Report | None = None  # the check of the solver's answer before the polish
    witness: Array | None = None
    margin_bound: float | None = None  # with no separator found: no margin is wider than this
    multipliers: Mapping[str, Array] = field(default_factory=dict)
    expansion: Expansion | None = None  # with a kernel, in place of θ
    feature_map: FeatureMap | None = None  # already applied to `data`
    variables: Mapping[str, Array] = field(default_factory=dict)  # a formulation's own, by name

    def __post_init__(self) -> None:
        for values in (self.theta, self.alpha, self.margins, self.witness):
            if values is not None:
                values.setflags(write=False)

    @property
    def inputs(self) -> Dataset:
        """The training data before any feature map: new rows must have its columns."""
        return self.data if self.feature_map is None else self.feature_map.inputs

    @property
    def theta_norm(self) -> float | None:
        if self.expansion is not None:
            return self.expansion.norm
        return None if self.theta is None else float(np.linalg.norm(self.theta))

    @property
    def margin(self) -> float | None:
        """1/‖θ‖: how far the margin boundaries lie from the decision boundary."""
        norm = self.theta_norm
        return None if norm is None else 1 / norm if norm else math.inf

    @property
    def slack(self) -> Array | None:
        return None if self.margins is None else np.maximum(1 - self.margins, 0.0)

    @property
    def distances(self) -> Array | None:
        """Each row's distance to the boundary, negative on the wrong side."""
        if self.margins is None or self.margin is None:
            return None
        with np.errstate(invalid="ignore"):  # θ = 0 has no boundary
            return self.margins * self.margin

    @property
    def support(self) -> Indices | None:
        """The user's rows with αₜ > 0."""
        return None if self.alpha is None else self.data.row_numbers[self.alpha > 0]

    @property
    def zero_one_risk(self) -> float | None:
        """The weighted share of training rows that are mistakes. A score of 0 is one."""
        return None if self.margins is None else self._mean(self.margins <= 0)

    @property
    def hinge_risk(self) -> float | None:
        return None if self.slack is None else self._mean(self.slack)

    @cached_property
    def alpha_unique(self) -> bool | None:
        """False if the rows on the margin are linearly dependent, so that other α may be optimal.

        None without a verified θ and α, or when those rows are too many to test.
        """
        if self.status is not Status.OPTIMAL or self.alpha is None:
            return None
        if self.expansion is not None:
            return self._independent_on_margin(self.expansion.kernel)
        if self.theta is None:
            return None
        assert self.margins is not None
        data, offset = self.data, self.formulation.offset
        on_margin = np.flatnonzero((np.abs(self.margins - 1) <= 1e-9) & (data.weights > 0))
        if len(on_margin) > data.d + offset or len(on_margin) <= offset:
            return len(on_margin) <= offset
        rows = Rows(data.X[on_margin]).without_empty_columns()
        if rows.n * rows.d > _LARGEST_RANK_TEST:
            return None
        points = rows.dense()
        points = points[1:] - points[0] if offset else points
        sizes = np.abs(points).max(axis=0)
        return bool(np.linalg.matrix_rank(points / np.where(sizes, sizes, 1)) == len(points))

    @cached_property
    def points(self) -> pd.DataFrame:
        """A line per training row: label, margin, distance, alpha, slack and role."""
        import pandas as pd

        margins = self._require(self.margins)
        alpha = np.full(len(margins), np.nan) if self.alpha is None else self.alpha
        roles = {
            "no weight": self.data.weights == 0,
            "misclassified": margins <= 0,
            "inside margin": margins < 1 - _ON_MARGIN,
            "on margin": margins <= 1 + _ON_MARGIN,
        }
        columns = {
            "label": self.data.classes.decode(self.data.y),
            "margin": margins,
            "distance": self.distances,
            "alpha": alpha,
            "slack": self.slack,
            "role": np.select(list(roles.values()), list(roles), "outside margin"),
        }
        return pd.DataFrame(columns, index=pd.Index(self.data.row_numbers, name="row"))

    def decision_function(self, X: Any) -> Array:
        """θ·x + θ₀ for each row, after any standardizing that the training data had."""
        theta0 = self._require(self.theta0)
        if self.expansion is not None:
            return self.expansion.scores(self._features(X)) + theta0
        return Rows(self._features(X)).scores(self._require(self.theta)) + theta0

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each row, in the user's own terms."""
        return self.data.classes.decode(self.decision_function(X))

    def plot(self, ax: Axes | None = None, kind: str = "boundary") -> Axes:
        """Draw the rows with the boundary or, if `kind` is "alpha", α against the margin."""
        from qpsvm.display.panels import plot_solution

        return plot_solution(self, ax, kind)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the classifier and its check to exactly `path`, for `qpsvm.load`."""
        from qpsvm.io.models.model import save

        save(self, path)

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name, as `--json` gives them."""
        names = (
            "status solver message seconds objective theta theta0 theta0_interval margin alpha "
            "alpha_unique slack support zero_one_risk hinge_risk witness margin_bound multipliers "
            "variables kkt raw_kkt"
        )
        return {
            "formulation": repr(self.formulation),
            "positive": self.data.classes.positive,
            "negative": self.data.classes.negative,
            "feature_names": self.data.feature_names,
            "rows": self.data.source_rows,
        } | {name: getattr(self, name) for name in names.split()}

    def __str__(self) -> str:
        facts = [("status", f"{self.status} ({self.solver})"), *self.facts()]
        parts = [f"{self.formulation!r} on {self.data.summary}\n{text.table(facts)}"]
        parts += [str(part) for part in (self.kkt, self.message) if part]
        return "\n\n".join(parts)

    def facts(self) -> list[tuple[str, Any]]:
        """The named figures that the printed form shows."""
        if self.witness is not None:
            used = self.witness > 0
            return [
                ("witness rows", text.vector(self.data.row_numbers[used], 12, 12)),
                ("their weights", text.vector(self.witness[used], 12, 3)),
            ]
        if self.theta0 is None:
            return []
        low, high = self.theta0_interval or (0.0, 0.0)
        interval = f", the middle of {text.vector((low, high), digits=9)}" if low < high else ""
        facts: list[tuple[str, Any]] = [
            ("objective", self.objective),
            ("θ", text.vector(self.theta)) if self.expansion is None else ("‖θ‖", self.theta_norm),
            ("θ₀", text.cell(self.theta0) + interval),
            ("margin", self.margin),
            ("risk", f"{self.zero_one_risk:.4g} (0/1), {self.hinge_risk:.4g} (hinge)"),
        ]
        if self.support is not None:
            doubt = " (α may not be unique)" if self.alpha_unique is False else ""
            facts.append(("support vectors", f"{len(self.support)} of {self.data.n}{doubt}"))
        return facts

    def _features(self, X: Any) -> Matrix:
        data = self.inputs
        names, given = data.feature_names, column_names(X)
        if names and given and given != names:
            if missing := [name for name in names if name not in given]:
                raise InputError(f"X lacks columns that the model needs: {listing(missing)}")
            X = X[[X.columns[given.index(name)] for name in names]]
        matrix = as_matrix(X)
        if matrix.shape[1] != data.d:
            raise InputError(f"X has {matrix.shape[1]} columns but the model has {data.d}")
        if data.standardizer is not None:
            matrix = data.standardizer.apply(matrix)
        return matrix if self.feature_map is None else self.feature_map.apply(matrix)

    def _independent_on_margin(self, kernel: Kernel) -> bool | None:
        near = np.abs(self._require(self.margins) - 1) <= _ON_MARGIN
        rows = np.flatnonzero(near & (self.data.weights > 0))
        if 4 * len(rows) ** 2 > _LARGEST_RANK_TEST:
            return None
        return not len(rows) or independent(kernel, self.data.take(rows), self.formulation.offset)

    def _mean(self, losses: NDArray[Any]) -> float:
        return float(self.data.weights @ losses / self.data.weights.sum())

    def _require(self, part: Any) -> Any:
        if part is None:
            raise InputError(f"this solution has no classifier ({self.status}). {self.message}")
        return part
