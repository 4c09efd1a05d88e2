"""One formulation over many values of C, each solve starting from its neighbour's answer."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack, overload

from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.soft_margin import SoftMargin
from qpsvm import text
from qpsvm.core.attempt import DEFAULT_TOL, Goal
from qpsvm.core.inputs import DataOptions, training_data
from qpsvm.core.solution import Solution
from qpsvm.core.solve import solve
from qpsvm.kernels.rows import sharing_gram
from qpsvm.studies.shared_bands import shares_bands, solutions_between
from qpsvm.threads import threads_for

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Path(text.Printed, Sequence[Solution]):
    """A solution for each of `Cs`, in the order that they were given."""

    Cs: tuple[float, ...]
    solutions: tuple[Solution, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._rows())

    def plot(self, ax: Axes | None = None, kind: str = "margin") -> Axes:
        """Draw the margin, support vectors and error over C or, if `kind` is "theta", θ."""
        from qpsvm.display.curves import plot_path

        return plot_path(self, ax, kind)

    @overload
    def __getitem__(self, index: int) -> Solution: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Solution]: ...
    def __getitem__(self, index: int | slice) -> Solution | Sequence[Solution]:
        return self.solutions[index]

    def __len__(self) -> int:
        return len(self.solutions)

    def __str__(self) -> str:
        rows = self._rows()
        return text.table([list(rows[0]), *(list(row.values()) for row in rows)])

    def _rows(self) -> list[dict[str, Any]]:
        return [
            {
                "C": C,
                "status": each.status,
                "objective": each.objective,
                "margin": each.margin,
                "support_vectors": None if each.support is None else len(each.support),
                "zero_one_risk": each.zero_one_risk,
            }
            for C, each in zip(self.Cs, self.solutions, strict=True)
        ]


def path(
    formulation: Formulation | Any,
    X: Any = None,
    y: Any = None,
    Cs: Iterable[float] | None = None,
    *,
    solver: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    **options: Unpack[DataOptions],
) -> Path:
    """Solve at each of `Cs`, with warm starts. `time_limit` is for each solve.

    `path(X, y, Cs)` takes the soft margin. The other keywords are those of `solve`.
    """
    if not isinstance(formulation, Formulation):
        formulation, X, y, Cs = SoftMargin(), formulation, X, y if Cs is None else Cs
    values = tuple(() if Cs is None else Cs)
    if not values:
        raise InputError("path needs Cs, a list of at least one value of C")
    data = training_data(formulation, X, y, options)
    formulations = {C: formulation.with_C(C, data.weights.sum()) for C in values}
    ascending = sorted(formulations)
    solved: dict[float, Solution] = {}

    def solve_at(C: float, near: Solution | None) -> Solution:
        settings: dict[str, Any] = {"solver": solver, "tol": tol, "time_limit": time_limit}
        return solved.get(C) or solve(formulations[C], data, warm_start=near, **settings)

    soft = [C for C in ascending if math.isfinite(C)]
    if len(soft) > 3 and solver in ("auto", "native") and shares_bands(formulation, data):
        low = solved[soft[0]] = solve_at(soft[0], None)
        high = solved[soft[-1]] = solve_at(soft[-1], None)
        goal = Goal.starting_now(tol, time_limit and time_limit * len(soft))
        with threads_for(data.X.size):
            solved |= solutions_between({C: formulations[C] for C in soft}, low, high, goal)
    last = None
    with sharing_gram():
        for C in ascending:
            solved[C] = last = solve_at(C, last)
    return Path(tuple(map(float, values)), tuple(solved[C] for C in values))
