"""The common form on data, and a candidate answer to it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array, CommonForm, Examples, Indices
from qpsvm.data.rows import Rows, far_centre
from qpsvm.kernels.rows import kernel_rows
from qpsvm.threads import threads_for

EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Answer:
    """(θ, θ₀, α), with θ₀ taken about the problem's centre. With a kernel, θ holds coefficients."""

    theta: Array
    theta0: float
    alpha: Array


@dataclass(frozen=True, eq=False)
class Problem:
    """min ½‖θ‖² + Σ cₜ·max(0, 1 − mₜ) on `rows`, which are the user's less `centre`."""

    rows: Rows
    y: Array
    costs: Array
    offset: bool
    centre: Array | None = None

    @classmethod
    def pose(cls, data: Examples, form: CommonForm) -> Self:
        if form.kernel is not None:
            return cls(kernel_rows(data, form.kernel), data.y, form.costs, form.offset)
        centre = far_centre(data.X) if form.offset else None
        return cls(Rows(data.X, centre), data.y, form.costs, form.offset, centre)

    @property
    def n(self) -> int:
        return self.rows.n

    @property
    def d(self) -> int:
        return self.rows.d

    @cached_property
    def hard(self) -> bool:
        """Whether the costs are infinite. Those of rows with no weight are zero even so."""
        return self.typical_cost == np.inf

    @cached_property
    def typical_cost(self) -> float:
        return float(self.costs.sum()) / self.n

    @property
    def pass_work(self) -> float:
        """A compiled visit to every row, in numbers read; each has a fixed cost too."""
        return self.rows.cells + 24.0 * self.n

    def threads(self) -> AbstractContextManager[None]:
        """The BLAS threads that pay on this problem, for a `with` block."""
        rows = self.rows
        return threads_for(min(rows.cells, 1e6) if rows.sparse else rows.cells)

    def margins(self, theta: Array, theta0: float) -> Array:
        margins = self.rows.scores(theta)
        margins += theta0
        margins *= self.y
        return margins

    def weighted_sum(self, alpha: Array) -> Array:
        """v = Σαₜyₜxₜ."""
        return self.rows.combine(alpha * self.y)

    def objective(self, theta: Array, margins: Array) -> float:
        """The primal objective; for the hard margin, whether or not the constraints hold."""
        loss = 0.0 if self.hard else self.costs @ np.maximum(1 - margins, 0.0)
        return float(self.rows.square(theta) / 2 + loss)

    def is_free(self, alpha: Array) -> NDArray[np.bool_]:
        """Whether each α is strictly between its bounds."""
        return (alpha > 0) & (alpha < self.costs)

    def take(self, index: Indices) -> Self:
        return replace(self, rows=self.rows.take(index), y=self.y[index], costs=self.costs[index])

    def origin(self) -> Answer:
        """The answer that knows nothing: all zeros."""
        return Answer(np.zeros(self.d), 0.0, np.zeros(self.n))

    def shift_of_scores(self, theta: Array) -> float:
        """θ·centre: add it to the user's θ₀ to get this problem's."""
        return 0.0 if self.centre is None else float(theta @ self.centre)
