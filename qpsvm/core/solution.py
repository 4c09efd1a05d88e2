"""The result of a solve."""

from __future__ import annotations

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array, Indices, Matrix, OrNone
from formulations.errors import InputError
from formulations.formulation import Formulation
from qpsvm import text
from qpsvm.core.report import Report
from qpsvm.data.chunks import by_chunk, is_chunked
from qpsvm.data.dataset import Dataset, FeatureMap
from qpsvm.data.rows import Rows
from qpsvm.kernels.rows import Expansion

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from qpsvm.certify.exact.solution import ExactSolution

_ON_MARGIN = 1e-6
_BLOCK_ROWS = 1 << 14


class Status(StrEnum):
    """How a solve ended. The check decides it, never the solver. It compares equal to its text.

    Attributes:
        OPTIMAL: Every KKT condition holds.
        NOT_SEPARABLE: The hard margin has no answer, and the solution's `witness` proves it.
        INACCURATE: The solver finished, and its answer is not verified.
        LIMIT: Time or iterations ran out. The best answer so far is kept, with its true gap.
        FAILED: The solver left nothing to check.
    """

    OPTIMAL = "optimal"
    NOT_SEPARABLE = "not_separable"
    INACCURATE = "inaccurate"
    LIMIT = "limit"
    FAILED = "failed"

    @property
    def is_settled(self) -> bool:
        """Whether the problem has a verified answer, or a proof that it has none."""
        return self in (Status.OPTIMAL, Status.NOT_SEPARABLE)

    @classmethod
    def worst(cls, statuses: Iterable[Status]) -> Status:
        return max(statuses, key=list(cls).index)


class _AmongTies:
    """A field that depends on which optimal α is taken. The choice is made at the first reading."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, solution: Solution | None, _: object = None) -> Any:
        if solution is not None and solution.break_ties is not None:
            vars(solution).update(solution.break_ties(solution), break_ties=None)
        return None if solution is None else vars(solution)[self._name]

    def __set__(self, solution: Solution, value: Any) -> None:
        vars(solution)[self._name] = value


class Classifier(ABC, text.Printed):
    """What a solution of two classes and one of several can both do."""

    formulation: Formulation
    data: Dataset
    status: Status
    message: str

    @property
    @abstractmethod
    def has_classifier(self) -> bool:
        """False if the solve ended with nothing to predict by."""

    def decision_function(self, X: Any) -> Array:
        """θ·x + θ₀ for each row, after any standardizing that the training data had.

        With several classes there is a column for each part. For Dask data the result is lazy.
        """
        return self._applied(self._scorer, X)

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each row, in the user's own terms. For Dask data the result is lazy."""
        return self._applied(partial(in_blocks, self._scorer, self.data.classes.decode), X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the classifier and its check to exactly `path`, for `qpsvm.load`."""
        from qpsvm.io.models.model import save

        save(self, path)

    def require_classifier(self) -> None:
        if not self.has_classifier:
            raise InputError(f"this solution has no classifier ({self.status}). {self.message}")

    @property
    @abstractmethod
    def _scorer(self) -> Callable[[Matrix], Array]:
        """Scores encoded rows. It holds no training data, so that it can go to Dask's workers."""

    def _applied(self, function: Callable[[Matrix], NDArray[Any]], X: Any) -> Any:
        if not is_chunked(X):
            return function(self.data.new_rows(X))
        data, like = self.data.without_rows(), function(np.zeros((1, self.data.d)))
        return by_chunk(lambda rows: function(data.new_rows(rows)), data.own_columns(X), like)


def in_blocks(
    scorer: Callable[[Matrix], Array], decide: Callable[[Array], NDArray[Any]], X: Matrix
) -> NDArray[Any]:
    """With many pairs of classes, the scores of all the rows at once would dwarf X."""
    if X.shape[0] <= _BLOCK_ROWS:
        return decide(scorer(X))
    starts = range(0, X.shape[0], _BLOCK_ROWS)
    return np.concatenate([decide(scorer(X[start : start + _BLOCK_ROWS])) for start in starts])


def _linear_scores(theta: Array, theta0: float, X: Matrix) -> Array:
    return Rows(X).scores(theta) + theta0


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Classifier):
    """A classifier sign(θ·x + θ₀) with its multipliers and its check, or the reason there is none.

    Attributes:
        status: How the solve ended. `message` says what to try if it is not `optimal`.
        kkt: The check. `raw_kkt` is the check of the solver's answer before the polish.
        theta: θ. With a kernel it is None, and `expansion` holds the support `vectors`, their
            `rows` and their `coefficients` αₜyₜ.
        theta0: θ₀, the middle of `theta0_interval`, which holds all the optimal ones.
        alpha: The rows' multipliers. Under ½‖θ‖² they are scaled so that θ = Σαₜyₜxₜ.
        alpha_unique: False if the rows on the margin are dependent, so other α may be optimal.
        support: The rows with αₜ ≠ 0. There is no cut-off, since zeros are exact.
        objective: In the formulation's own units.
        margin: 1/‖θ‖, which is one over `theta_norm`.
        margins: Each row's mₜ. `slack` is its ξₜ, and `distances` its mₜ/‖θ‖.
        points: A DataFrame with each row's label, margin, distance, α, slack and role.
        zero_one_risk: The weighted share of mistakes. `hinge_risk` is the mean hinge loss.
        witness: The weights that prove `not_separable`.
        margin_bound: If no separator was found or refuted, no margin is wider than this.
        multipliers: Those of a formulation's own constraints, by name. A cone's parts are laid
            end to end. `variables` has the values of its own variables.
        solver: The solver that ran, for `seconds`. `methods` lists the native methods.
        rows_seen: How many rows a cvxpy solver was given.
    """

    formulation: Formulation
    data: Dataset
    status: Status
    solver: str
    message: str = ""
    seconds: float = math.nan
    theta: Array | None = None
    theta0: float | OrNone = None
    theta0_interval: tuple[float, float] | None = None
    alpha: Array | OrNone = _AmongTies()
    margins: Array | OrNone = None  # mₜ = yₜ(θ·xₜ + θ₀)
    objective: float | OrNone = None
    kkt: Report | OrNone = None
    raw_kkt: Report | None = None
    witness: Array | None = None
    margin_bound: float | None = None
    multipliers: Mapping[str, Array] | OrNone = _AmongTies()
    expansion: Expansion | None = None
    variables: Mapping[str, Array] = field(default_factory=dict)
    shortfalls: Array | None = None  # of a formulation's own margin, where they are not 1 − mₜ
    methods: tuple[str, ...] = ()
    rows_seen: int | None = None
    # None without a verified α, under an L1 term, or if the rows on the margin are too many.
    alpha_unique: bool | OrNone = _AmongTies()
    break_ties: Callable[[Solution], Mapping[str, Any]] | None = None  # gives those three fields

    def __post_init__(self) -> None:
        vars(self)["multipliers"] = vars(self)["multipliers"] or {}
        for values in (self.theta, self.found_alpha, self.margins, self.witness):
            if isinstance(values, np.ndarray):
                values.setflags(write=False)

    @property
    def has_classifier(self) -> bool:
        return self.theta0 is not None

    @property
    def feature_map(self) -> FeatureMap | None:
        return self.data.feature_map

    @property
    def signs(self) -> Array:
        """The yₜ."""
        return self.data.y

    @property
    def is_baseline(self) -> bool:
        """Whether it is the perceptron's, whose α counts its mistakes."""
        return self.formulation.problem_kind == "baseline"

    @cached_property
    def theta_norm(self) -> float | None:
        if self.expansion is not None:
            return self.expansion.norm
        return None if self.theta is None else float(np.linalg.norm(self.theta))

    @cached_property
    def margin(self) -> float | None:
        """1/‖θ‖: how far the margin boundaries lie from the decision boundary.

        A baseline has none, so its margin is the distance to the nearest row.
        """
        if self.is_baseline:
            return float(self._require(self.distances)[self.data.weights > 0].min())
        norm = self.theta_norm
        return None if norm is None else 1 / norm if norm else math.inf

    @property
    def slack(self) -> Array | None:
        return None if self.margins is None else np.maximum(self._shortfalls, 0.0)

    @property
    def distances(self) -> Array | None:
        """Each row's distance to the boundary, negative on the wrong side."""
        if self.margins is None:
            return None
        no_boundary = 0.0 if self.is_baseline else math.inf
        with np.errstate(invalid="ignore"):
            return self.margins * (1 / self.theta_norm if self.theta_norm else no_boundary)

    @property
    def support(self) -> Indices | None:
        """The user's rows with αₜ ≠ 0."""
        return None if self.alpha is None else self.data.row_numbers[self.alpha != 0]

    @cached_property
    def witness_rows(self) -> tuple[Indices, Array]:
        """The user's rows that a witness has any weight on, and those weights."""
        witness: Any = self.witness
        return self.data.row_numbers[witness > 0], witness[witness > 0]

    @cached_property
    def support_count(self) -> int | None:
        return None if self.alpha is None else int(np.count_nonzero(self.alpha))

    @cached_property
    def zero_one_risk(self) -> float | None:
        """The weighted share of training rows that are mistakes. A score of 0 is one."""
        return None if self.margins is None else self._mean(self.margins <= 0)

    @cached_property
    def hinge_risk(self) -> float | None:
        return None if self.margins is None else self._mean(np.maximum(1 - self.margins, 0.0))

    @property
    def found_alpha(self) -> Array | OrNone:
        """An optimal α as the solver left it, for where any will do."""
        return vars(self)["alpha"]

    @cached_property
    def points(self) -> pd.DataFrame:
        """A line per training row: label, margin, distance, alpha, slack and role."""
        import pandas as pd

        margins, shortfalls = self._training_margins("list"), self._shortfalls
        alpha = np.full(len(margins), np.nan) if self.alpha is None else self.alpha
        roles = {
            "no weight": self.data.weights == 0,
            "misclassified": margins <= 0,
            "inside margin": shortfalls > _ON_MARGIN,
            "on margin": shortfalls >= -_ON_MARGIN,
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

    def exact(self) -> ExactSolution:
        """The optimum in `Fraction`s, with each number of the data read as it prints."""
        from qpsvm.certify.exact.solution import exact_solution

        self.data.require_as_given()
        return exact_solution(self)

    def plot(self, ax: Axes | None = None, kind: str = "boundary", **callouts: Any) -> Axes:
        """Draw the rows with the boundary or, if `kind` is "alpha", α against the margin.

        `arrow`, `equations` and `bracket` add θ, the three lines' equations and the margin's width.
        They need a straight boundary. `labels` is True for the rows' numbers, "alpha", or a text
        for each row, of which up to 300 may be other than None.
        """
        from qpsvm.display.callouts import Callouts
        from qpsvm.display.panels import plot_solution

        if self.theta0 is not None:
            self._training_margins("draw")
        self.data.require_as_given()
        return plot_solution(self, ax, kind, Callouts(**callouts))

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name, as `--json` gives them."""
        names = (
            "status solver message seconds objective theta theta0 theta0_interval margin alpha "
            "alpha_unique slack support zero_one_risk hinge_risk witness margin_bound multipliers "
            "variables methods rows_seen kkt raw_kkt"
        )
        return {
            "formulation": repr(self.formulation),
            "positive": self.data.classes.positive,
            "negative": self.data.classes.negative,
            "label_name": self.data.label_name,
            "feature_names": self.data.feature_names,
            "rows": self.data.source_rows,
        } | text.attributes(self, names)

    def __str__(self) -> str:
        facts = [("status", f"{self.status} ({self.provenance})"), *self.facts()]
        parts = [f"{self.formulation!r} on {self.data.summary}\n{text.table(facts)}"]
        parts += [str(part) for part in (self.kkt, self.message) if part]
        return "\n\n".join(parts)

    @property
    def provenance(self) -> str:
        """The solver, with the rows that it saw or the methods that it ran."""
        if self.rows_seen is not None and self.rows_seen < self.data.n:
            return f"{self.solver}, on {self.rows_seen:,} of {self.data.n:,} rows"
        listed = self.solver == "native" and self.methods
        return f"{self.solver}: {', '.join(self.methods)}" if listed else self.solver

    def facts(self) -> list[tuple[str, Any]]:
        """The named figures that the printed form shows."""
        if self.witness is not None:
            rows, weights = self.witness_rows
            return [
                ("witness rows", text.vector(rows, 12, 12)),
                ("their weights", text.vector(weights, 12, 3)),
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
        if self.support_count is not None:
            doubt = " (α may not be unique)" if self.alpha_unique is False else ""
            facts.append(("support vectors", f"{self.support_count} of {self.data.n}{doubt}"))
        return facts

    @property
    def _scorer(self) -> Callable[[Matrix], Array]:
        if self.expansion is not None:
            return partial(self.expansion.decisions, theta0=self.theta0)
        return partial(_linear_scores, self._require(self.theta), self.theta0)

    @property
    def _shortfalls(self) -> Array:
        return 1 - self._require(self.margins) if self.shortfalls is None else self.shortfalls

    def _training_margins(self, verb: str) -> Array:
        if self.margins is None and self.theta0 is not None:
            raise InputError(
                f"a saved model has no training rows to {verb}: solve on the data again"
            )
        return self._require(self.margins)

    def _mean(self, losses: NDArray[Any]) -> float:
        return float(self.data.weights @ losses / self.data.weights.sum())

    def _require(self, part: Any) -> Any:
        self.require_classifier()
        return part
