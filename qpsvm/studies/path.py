"""One formulation over many values of a setting, each solved from its neighbour's answer."""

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
from qpsvm.core.inputs import DataOptions, is_left_out, training_data
from qpsvm.core.solution import Solution
from qpsvm.core.solve import solve
from qpsvm.kernels.rows import sharing_gram
from qpsvm.studies.grids import Grid, as_grid
from qpsvm.studies.shared_bands import shares_bands, solutions_between
from qpsvm.studies.whole_path import whole_path
from qpsvm.threads import threads_for

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Path(text.Printed, Sequence[Solution]):
    """A sequence of solutions, one for each of `values` in the order given, with a `table`."""

    values: tuple[Any, ...]
    solutions: tuple[Solution, ...]
    parameter: str = "C"

    @property
    def Cs(self) -> tuple[float, ...]:
        if self.parameter != "C":
            raise AttributeError(f"this path varies {self.parameter}: read its values")
        return self.values

    @property
    def complete(self) -> bool:
        """Whether every solve has a verdict."""
        return all(each.status.is_settled for each in self)

    def to_dict(self) -> dict[str, Any]:
        return {"label_name": self.solutions[0].data.label_name, "table": self._rows()}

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
                self.parameter: value,
                "status": each.status,
                "objective": each.objective,
                "margin": each.margin,
                "support_vectors": each.support_count,
                "zero_one_risk": each.zero_one_risk,
            }
            for value, each in zip(self.values, self.solutions, strict=True)
        ]


def path(
    formulation: Formulation | Any,
    X: Any = None,
    y: Any = None,
    Cs: Iterable[float] | None = None,
    *,
    grid: Grid | None = None,
    solver: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    max_breakpoints: int | None = None,
    **options: Unpack[DataOptions],
) -> Any:
    """Solve at each of `Cs`, with warm starts. `time_limit` is for each solve.

    `grid` gives the values of any one setting in their place, as in `grid={"gamma": [0.1, 1]}`.
    With neither, follow the hinge's whole path, and return a `WholePath`. That stops at
    `max_breakpoints`, by default 100,000, or when `time_limit` has passed in all.

    `path(X, y, Cs)` takes the soft margin. The other keywords are those of `solve`.
    """
    if is_left_out(formulation):
        formulation, X, y, Cs = SoftMargin(), formulation, X, y if Cs is None else Cs
    data = training_data(formulation, X, y, options)
    if not (varied := as_grid(grid, C=Cs)):
        if solver not in ("auto", "native"):
            raise InputError(f"the whole path is followed natively: to use {solver}, give Cs")
        most = 100_000 if max_breakpoints is None else max_breakpoints
        return whole_path(formulation, data, Goal.starting_now(tol, time_limit), most)
    (name, values), *more = varied.items()
    if more:
        raise InputError(f"a path varies one setting, not {' and '.join(varied)}: use tune")
    if max_breakpoints is not None:
        raise InputError("max_breakpoints is for the whole path: leave out it or Cs")
    settings: dict[str, Any] = {"solver": solver, "tol": tol, "time_limit": time_limit}
    if name != "C":
        found: list[Solution] = []
        with sharing_gram():
            for each in [formulation.with_params(**{name: value}) for value in values]:
                found.append(solve(each, data, warm_start=found[-1] if found else None, **settings))
        return Path(tuple(values), tuple(found), name)
    formulations = {C: formulation.with_C(C, data.weights.sum()) for C in values}
    ascending = sorted(formulations)
    solved: dict[float, Solution] = {}

    def solve_at(C: float, near: Solution | None) -> Solution:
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
