"""The hinge's whole path over C, which is piecewise linear."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from formulations.base import Answer, Array, Indices
from formulations.errors import InputError, require_positive
from formulations.formulation import Formulation
from qpsvm import text
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.pose import pose
from qpsvm.core.attempt import Goal
from qpsvm.core.inputs import fitted
from qpsvm.core.solution import Solution, Status
from qpsvm.core.solve import conclude
from qpsvm.data.dataset import Dataset
from qpsvm.solvers.native import homotopy as h
from qpsvm.solvers.native.stretches import Follower
from qpsvm.solvers.table import answer
from qpsvm.threads import ONE_THREAD

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

ROLES = ("outside margin", "on margin", "inside margin")
_PRINTED = 40  # breakpoints


class Change(NamedTuple):
    row: int
    before: str
    after: str


@dataclass(frozen=True, eq=False, repr=False)
class WholePath(text.Printed):
    """The hinge's optimum at every C. Between two breakpoints, θ and α are linear in C.

    Attributes:
        breakpoints: The values of C at which some row changes its role.
        changes: For each breakpoint, each such `row` with its role `before` and `after`.
        table: The margin at each breakpoint, and the counts of rows just after it.
        complete: Whether the path was followed to its end.
        end: "hard margin" or "last change" if it was, and otherwise "budget", "time limit" or
            "rounding". `message` says that in words.
    """

    formulation: Formulation
    data: Dataset
    end: str
    tol: float
    _records: Array  # the first is of the stretch before any breakpoint
    _changes: Indices

    @property
    def breakpoints(self) -> Array:
        """The values of C at which some row changes its role, ascending."""
        return self._records[1:, h.AT]

    @property
    def complete(self) -> bool:
        return self.end in ("hard margin", "last change")

    @property
    def message(self) -> str:
        last = text.cell(float(self._records[-1, h.AT]))
        return {
            "hard margin": f"From C = {last} on, it is the hard margin.",
            "last change": f"No row changes its role after C = {last}, and θ stays as it is.",
            "budget": f"It stopped at C = {last}, on its budget: raise max_breakpoints to go on.",
            "time limit": f"It stopped at C = {last}, where the time limit ran out.",
            "rounding": f"It stopped at C = {last}, where rounding hides the next change. "
            "Standardizing the columns may help; at(C) still solves any C.",
        }[self.end]

    @cached_property
    def changes(self) -> tuple[tuple[Change, ...], ...]:
        """For each breakpoint, the rows that change their role there."""
        found: list[list[Change]] = [[] for _ in self._records]
        roles, numbers = [0] * self.data.n, self.data.row_numbers.tolist()
        for place, row, role in self._changes.tolist():
            found[place].append(Change(numbers[row], ROLES[roles[row]], ROLES[role]))
            roles[row] = role
        return tuple(tuple(sorted(each)) for each in found[1:])

    @cached_property
    def table(self) -> pd.DataFrame:
        """A line for each breakpoint. The counts of rows are those just after it."""
        import pandas as pd

        return pd.DataFrame(self._columns())

    def at(self, C: float) -> Solution:
        """The solution at C, from the roles that the path gives the rows there."""
        require_positive("C", C, infinite=True)
        formulation, goal = self.formulation.with_C(C, self.data.weights.sum()), Goal(self.tol)
        problem: Any = pose(formulation, self.data)
        start = None
        if (self.complete and math.isfinite(C)) or self._records[-1, h.AT] >= C:
            place = np.searchsorted(self.breakpoints, C, side="right")
            _, rows, roles = self._changes[self._changes[:, 0] <= place].T
            alpha = np.zeros(self.data.n)
            alpha[rows] = roles / 2  # the last change of a row counts
            record = self._records[place]
            alpha *= problem.costs * np.where(alpha == 1, 1.0, min(1.0, record[h.AT] / C))
            theta = record[h.THETA :] if len(record) > h.THETA else problem.weighted_sum(alpha)
            start = Answer(theta, record[h.THETA0], alpha)
        name, attempt = answer(problem, "auto", goal, start)
        return conclude(problem, attempt, name, goal)

    def plot(self, ax: Any = None, kind: str = "all") -> Axes | Sequence[Axes]:
        """Draw "theta", "alpha", "margin" or "errors" against C, or "all" on an Axes each."""
        from qpsvm.display.whole_path import plot_whole_path

        return plot_whole_path(self, ax, kind)

    def to_dict(self) -> dict[str, Any]:
        changes = [[each._asdict() for each in group] for group in self.changes]
        about = text.attributes(self, "complete end message breakpoints")
        figures = {name: each for name, each in self._columns().items() if name != "C"}
        return {**about, "label_name": self.data.label_name, **figures, "changes": changes}

    def __str__(self) -> str:
        columns, count = self._columns(), len(self.breakpoints)
        shown = np.arange(count)
        if count > _PRINTED:
            shown = np.r_[: _PRINTED // 2, count - _PRINTED // 2 : count]
        lines = [
            [*(each[k].item() for each in columns.values()), _told(self.changes[k])] for k in shown
        ]
        if count > _PRINTED:
            lines.insert(_PRINTED // 2, ["…", *[""] * len(columns)])
        header = [*(name.replace("_", " ") for name in columns), "rows that change"]
        heading = f"The path over C on {self.data.summary}: {count:,} breakpoints"
        return f"{heading}\n{text.table([header, *lines])}\n\n{self.message}"

    def _columns(self) -> dict[str, Any]:
        places, rows, roles = self._changes.T
        order = np.argsort(rows, kind="stable")
        before = np.full(len(rows), -1)
        before[order[1:]] = np.where(np.diff(rows[order]) == 0, roles[order[:-1]], -1)

        def count(role: int) -> Indices:
            moved = np.bincount(
                places, (roles == role) * 1.0 - (before == role), len(self._records)
            )
            return moved.cumsum().astype(np.intp)[1:]

        records = self._records[1:]
        with np.errstate(divide="ignore"):
            margin = 1 / np.sqrt(records[:, h.SQUARE].clip(0))
        counts = {"on_margin": count(h.ON), "inside_margin": count(h.INSIDE)}
        return {"C": self.breakpoints, "margin": margin, **counts}


def whole_path(formulation: Formulation, data: Dataset, goal: Goal, most: int) -> WholePath:
    if not isinstance(most, int) or most < 1:
        raise InputError(f"max_breakpoints must be a whole number from 1 up, not {most!r}")
    formulation, data = fitted(formulation, data)
    unit = pose(formulation.with_C(1.0, data.weights.sum()), data)
    if not isinstance(unit, FamilyProblem) or not unit.form.is_standard:
        raise InputError(
            f"only the hinge under ½‖θ‖² has its whole path followed: give {formulation!r} Cs, a "
            "list of at least one value of C"
        )
    price, start = _first_optimum(unit, formulation, goal)
    records, changes, end, count = [], [], "", 0
    with ONE_THREAD:
        for found in Follower(unit, price, start).follow(goal):
            records.append(found.records)
            changes.append(found.changes + np.array([count, 0, 0]))
            count += len(found.records)
            ends = {"budget": count > most + 1, "rounding": found.ending == h.STUCK}
            ends |= {"last change": found.ending == h.ENDED, "time limit": goal.expired}
            if end := next(filter(ends.get, ends), ""):
                break
    if not count:
        raise InputError("the path cannot be followed on these rows: standardize, or give Cs")
    moves = np.concatenate(changes)
    roles = np.zeros(data.n)
    roles[moves[:, 1]] = moves[:, 2]
    end = "hard margin" if end == "last change" and roles.max() < h.INSIDE else end
    kept = np.concatenate(records)[: most + 1], moves[moves[:, 0] <= most]
    return WholePath(formulation, data, end, goal.tol, *kept)


def _first_optimum(
    unit: FamilyProblem, formulation: Formulation, goal: Goal
) -> tuple[float, Answer]:
    """Until the scores span the margin, α is in proportion to C: so start well short of that."""
    is_kernel = unit.form.kernel is not None
    longest = unit.rows.matrix.diagonal.max() if is_kernel else unit.rows.length**2  # type: ignore[attr-defined]
    price = 0.1 / (float(unit.costs.sum()) * (float(longest) or 1.0))
    total = unit.data.weights.sum()
    price *= unit.n if not is_kernel else 1
    while True:
        problem: Any = pose(formulation.with_C(price, total), unit.data)
        name, attempt = answer(problem, "auto", fine := replace(goal, tol=min(goal.tol, 1e-10)))
        found = conclude(problem, attempt, name, fine)
        if found.status is Status.LIMIT or attempt.answer is None:
            raise InputError(f"the path's first solve ended {found.status}. {found.message}")
        scores = problem.rows.scores(attempt.answer.theta)
        span = float(np.ptp(scores) if unit.offset else 2 * np.abs(scores).max())
        if span < 1:
            break
        price /= 4 * span
    factor = 0.5 / span if span > 1e-12 else 1.0
    theta0 = float(np.mean(problem.best_offsets(attempt.answer.times(factor), None)))
    return price * factor, Answer(None, theta0, found.alpha * factor)


def _told(changes: Sequence[Change]) -> str:
    words = [f"{each.row} → {each.after.split()[0]}" for each in changes[:4]]
    return ", ".join(words) + (f" and {len(changes) - 4:,} more" if len(changes) > 4 else "")
