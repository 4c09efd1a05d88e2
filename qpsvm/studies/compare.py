"""Formulations × solvers, side by side."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from textwrap import fill
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.hard_margin import HardMargin, HardMarginDual
from formulations.hinge import RegularizedHinge, lam_from_C
from formulations.model import Model
from formulations.perceptron import Perceptron
from formulations.soft_margin import SoftMargin, SoftMarginDual
from qpsvm import jit, text
from qpsvm.core.attempt import DEFAULT_TOL
from qpsvm.core.inputs import DataOptions, fitted, require_formulation, training_data
from qpsvm.core.solution import Solution
from qpsvm.core.solve import solve
from qpsvm.data.dataset import Dataset
from qpsvm.solvers.cvxpy.quirks import installed_solvers, solver_name
from qpsvm.solvers.cvxpy.run import SMALL_ROWS, require_declarable
from qpsvm.studies.comparison_table import WIDTH, Cell, Layout
from qpsvm.studies.groups import (
    Group,
    Task,
    angle,
    common_objective,
    difference,
    group_names,
    group_solutions,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

DEFAULT_SECONDS = 30.0  # for each row
_OWN_SOLVERS = {"integer": ["scip"], "baseline": ["perceptron"]}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(text.Printed):
    """Every formulation on every solver, grouped by the problem that they pose.

    Groups are lettered A, B, D and so on, since C is taken. A perceptron's row is in no group.

    Attributes:
        agree: Whether in every group all rows are verified with the same θ and interval of θ₀, or
            all are proved not separable. Different α are no disagreement.
        disagree: Whether two verified answers differ. A row that ran out of time is "unfinished",
            and makes `agree` false without making this true.
        notes: A sentence on each group, and on how each differs from the first.
        solutions: The solution of each row.
        table: A DataFrame with `group`, `formulation`, `name`, `solver`, `status`, `objective`,
            `common_objective`, `theta`, `theta0`, `margin`, `training_error`, `support_vectors`,
            `rows_seen`, `raw_gap`, `gap`, `seconds`, `angle` (to the first group's θ) and
            `distance` (of θ from the best in its group, relative).
    """

    solutions: tuple[Solution, ...]
    groups: tuple[Group, ...]

    @property
    def agree(self) -> bool:
        """Whether, within each group, all are verified and match, or all prove no separator."""
        return all(group.agree for group in self.groups)

    @property
    def disagree(self) -> bool:
        """Whether verified answers contradict each other, which an unfinished row never does."""
        return any(group.disagrees for group in self.groups)

    @property
    def headline(self) -> str:
        if self.disagree:
            return "They do not agree"
        return "They agree" if self.agree else "Not every row is verified"

    @cached_property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._rows())

    @property
    def notes(self) -> list[str]:
        """A line on each group, then one on how each differs from the first, and on baselines."""
        findings = [f"{each.name} ({each.task}): {each.finding}." for each in self.groups]
        differences = [difference(self.groups[0], other) for other in self.groups[1:]]
        return findings + differences + [self._about_baseline(each) for each in self.baselines]

    @property
    def baselines(self) -> list[Solution]:
        return [each for each in self.solutions if each.is_baseline]

    def to_dict(self) -> dict[str, Any]:
        groups = [
            {"name": each.name, "problem": str(each.task), "agree": each.agree}
            for each in self.groups
        ]
        verdicts: dict[str, Any] = {"agree": self.agree, "disagree": self.disagree}
        verdicts |= {"label_name": self.solutions[0].data.label_name}
        return verdicts | {"table": self._rows(), "groups": groups, "notes": self.notes}

    def plot(self, ax: Any = None) -> Figure:
        """Draw the formulations side by side. `ax` is an Axes for each, or one to divide up."""
        from qpsvm.display.panels import comparison_figure

        return comparison_figure(self, ax, on_screen=True)

    def lines(self) -> list[Sequence[Any]]:
        """The table as it is shown, header first."""
        return [self._layout.values(*each) for each in enumerate((None, *self.solutions))]

    def problem_lines(self) -> list[Sequence[Any]]:
        """The best classifier of each problem that has one, header first."""
        first = self._first_with_a_direction
        lines: list[Sequence[Any]] = [
            (
                group.name,
                f"{best.zero_one_risk:.2%}",
                text.cell(best.margin, 4),
                text.cell(None)
                if math.isnan(turn := angle(best, first.best if first else None))
                else f"{turn:.1f}°",
                text.cell(best.theta0, 4),
                text.vector(best.theta, 3, 3),
            )
            for group in self.groups
            if (best := group.best) is not None
        ]
        turned = "angle" if first is None else f"angle to {first.name}"
        return [("", "training error", "margin", turned, "θ₀", "θ"), *lines] if lines else []

    @property
    def legend(self) -> str:
        return self._layout.legend

    @property
    def footer(self) -> str:
        """What is printed below the table."""
        width = min(WIDTH, text.screen_width())
        notes = (fill(text.printable(note), width, subsequent_indent="  ") for note in self.notes)
        parts = (text.table(self.problem_lines()), "\n".join(notes), fill(self.legend, width))
        return "\n" + "\n\n".join(filter(None, parts))

    def __str__(self) -> str:
        lines = (self._layout.line(*each) for each in enumerate((None, *self.solutions)))
        return "\n".join((self.solutions[0].data.summary, "", *lines, self.footer))

    @cached_property
    def _group_of(self) -> dict[Solution, Group]:
        return {solution: group for group in self.groups for solution in group.solutions}

    @property
    def _layout(self) -> Layout:
        names = {solution: group.name for solution, group in self._group_of.items()}
        cells = [Cell(each.formulation, each.solver, names.get(each)) for each in self.solutions]
        return Layout(cells, self.solutions[0].data.n)

    @property
    def _first_with_a_direction(self) -> Group | None:
        return next((each for each in self.groups if each.best and each.best.theta_norm), None)

    def _rows(self) -> list[dict[str, Any]]:
        first = self._first_with_a_direction
        return [
            _row(each, self._group_of.get(each))
            | {"angle": angle(each, first.best if first else None)}
            for each in self.solutions
        ]

    def _about_baseline(self, baseline: Solution) -> str:
        """Its story; and its margin beside the maximum, where the table has that."""
        margin, formulation = baseline.margin or 0.0, baseline.formulation
        hard = Task.of(
            HardMargin(offset=formulation.offset, kernel=formulation.kernel), baseline.data
        )
        group = next((each for each in self.groups if each.task.same_as(hard)), None)
        widest = group.best.margin if group and group.agree and group.best else None
        if margin <= 0:
            return baseline.message
        beside = f", {margin / widest:.0%} of the maximum, {widest:.4g}" if widest else ""
        return f"{baseline.message} Its margin is {margin:.4g}{beside}."


def the_five(Cs: Sequence[float], total_weight: float) -> list[Formulation]:
    """The five standard formulations, with λ matched to each C. No λ matches C = ∞."""
    chosen: list[Formulation] = [HardMargin(), HardMarginDual()]
    for C in Cs:
        chosen += [SoftMargin(C), SoftMarginDual(C)]
        chosen += [] if math.isinf(C) else [RegularizedHinge(lam_from_C(C, total_weight))]
    return chosen


def compare(
    formulations: Sequence[Formulation] | Any = None,
    X: Any = None,
    y: Any = None,
    *,
    solvers: Sequence[str] | None = None,
    C: float | Sequence[float] | None = None,
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    polish: bool = True,
    baseline: bool = False,
    progress: Callable[[str], None] | None = None,
    echo: Callable[[str], None] | None = None,
    **options: Unpack[DataOptions],
) -> Comparison:
    """Solve each formulation's own problem with each solver, and say which answers agree.

    The other keywords are those of `solve`.

    Args:
        formulations: A list. `compare(X, y)` takes the five standard ones.
        solvers: By default Clarabel beside OSQP for a quadratic program, beside HiGHS for a linear
            one and beside SCS for one with cones, if those are installed.
        C: For the five, one value or a list; 1 by default. λ is matched to it.
        time_limit: Seconds for each row of the table; 30 by default.
        baseline: Add the perceptron, with the first formulation's offset and kernel.
        progress: Called with the name of each solve as it starts.
        echo: Called with each printed row as it finishes. `print` will do.
    """
    if isinstance(formulations, Formulation):
        formulations = [formulations]
    elif y is None and formulations is not None and not isinstance(X, Dataset):
        formulations, X, y = None, formulations, X
    chosen = None if formulations is None else list(formulations)
    if chosen is not None and C is not None:
        raise InputError(
            "C is for the five standard formulations; set it in each one that you list"
        )
    for formulation in chosen or ():
        require_formulation(formulation)
    data = training_data(chosen[0] if chosen else None, X, y, options)
    if chosen is None:
        chosen = the_five(np.ravel(1.0 if C is None else C).tolist(), data.weights.sum())
    cells = _cells(chosen, data, [solvers] if isinstance(solvers, str) else solvers, baseline)

    layout, solutions = Layout(cells, data.n), []
    guides: dict[str | None, Solution | None] = {}
    settings: dict[str, Any] = {"tol": tol, "polish": polish}
    settings["time_limit"] = DEFAULT_SECONDS if time_limit is None else time_limit
    for number, cell in enumerate(cells, 1):
        if progress is not None:
            progress(f"{cell.formulation.name} on {cell.solver} ({number} of {len(cells)})")
        if cell.group not in guides:
            guides[cell.group] = _guide(cell, data, settings)
        guide = None if cell.solver in ("auto", "native") else guides[cell.group]
        solutions.append(_timed_solve(cell, data, settings | {"warm_start": guide}))
        if echo is not None:
            heading = f"{solutions[0].data.summary}\n\n{layout.line(0, None)}\n"
            echo(heading * (number == 1) + layout.line(number, solutions[-1]))
    optimizing = [each for each in solutions if not each.is_baseline]
    return Comparison(tuple(solutions), group_solutions(optimizing, tol))


def _cells(
    chosen: list[Formulation], data: Dataset, solvers: Sequence[str] | None, baseline: bool
) -> list[Cell]:
    names = None if solvers is None else [solver_name(each) for each in solvers]
    if not chosen or names == []:
        raise InputError("compare needs at least one formulation and one solver")
    optimizes = [each.problem_kind != "baseline" for each in chosen]
    if not any(optimizes):
        raise InputError("the perceptron is a baseline: add a formulation to compare it with")
    if baseline and all(optimizes):
        chosen = [*chosen, Perceptron(offset=chosen[0].offset, kernel=chosen[0].kernel)]
    chosen = [fitted(each, data)[0] for each in chosen]
    grouped = [each for each in chosen if each.problem_kind != "baseline"]
    groups = dict(
        zip(map(id, grouped), group_names([Task.of(f, data) for f in grouped]), strict=True)
    )
    return [
        Cell(each, solver, groups.get(id(each)))
        for each in chosen
        for solver in _OWN_SOLVERS.get(each.problem_kind, names) or _suited_solvers(each, data)
    ]


def _suited_solvers(formulation: Formulation, data: Dataset) -> list[str]:
    """Two unlike solvers that can take the formulation, or the one that it has."""
    form = formulation.common_form(data)
    if form is not None and form.penalty.is_plain:
        return ["osqp", "clarabel"]
    if form is None:
        require_declarable(data)
        problem = formulation.declare(data.weighted_rows()).problem
    else:  # a member's kind of problem shows on any rows
        few = Model(data.X[:2], data.y[:2], np.ones(2), formulation.offset, data)
        problem = formulation.write(few).problem
    # OSQP takes no cone, and seldom converges on a linear program.
    other = "scs" if not problem.is_qp() else "highs" if problem.objective.expr.is_pwl() else "osqp"
    return [other, "clarabel"] if other in installed_solvers() else ["clarabel"]


def _guide(cell: Cell, data: Dataset, settings: dict[str, Any]) -> Solution | None:
    """Which rows matter is the same for every formulation of a problem, so it is found once."""
    form = cell.formulation.common_form(data)
    if form is None or not form.penalty.is_plain or form.kernel is not None:
        return None
    wanted = data.n > SMALL_ROWS and settings["polish"]
    return solve(cell.formulation, data, solver="native", **settings) if wanted else None


def _timed_solve(cell: Cell, data: Dataset, settings: dict[str, Any]) -> Solution:
    """The solution, with what a process pays only once left out of its time."""
    convex = cell.formulation.problem_kind == "convex"
    if convex:
        _load(cell.solver)
    before = sum(jit.seconds_loading.values())
    solution = solve(cell.formulation, data, solver=cell.solver if convex else "auto", **settings)
    vars(solution)["seconds"] -= sum(jit.seconds_loading.values()) - before
    return solution


@cache
def _load(solver: str) -> None:
    """Import what the solver and the check need, by using them on three points."""
    with suppress(InputError):  # it may take no quadratic program
        solve(HardMargin(), [[0.0], [1.0], [2.0]], [1, -1, 1], solver=solver, time_limit=1.0)


def _row(solution: Solution, group: Group | None) -> dict[str, Any]:
    return {
        "group": group and group.name,
        "formulation": repr(solution.formulation),
        "name": solution.formulation.name,
        "solver": solution.solver,
        "status": solution.status,
        "objective": solution.objective,
        "common_objective": common_objective(solution),
        "theta": solution.theta,
        "theta0": solution.theta0,
        "margin": solution.margin,
        "training_error": solution.zero_one_risk,
        "support_vectors": solution.support_count,
        "rows_seen": solution.rows_seen,
        "raw_gap": solution.raw_kkt.gap if solution.raw_kkt else None,
        "gap": solution.kkt.gap if solution.kkt else None,
        "seconds": solution.seconds,
        "distance": math.nan if group is None else group.distance(solution),
    }
