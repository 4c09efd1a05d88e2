"""Formulations × solvers, side by side."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from textwrap import fill
from typing import TYPE_CHECKING, Any

from formulations.base import Formulation
from formulations.errors import InputError
from formulations.hard_margin import HardMargin, HardMarginDual
from formulations.hinge import RegularizedHinge, lam_from_C
from formulations.perceptron import Perceptron
from formulations.soft_margin import SoftMargin, SoftMarginDual
from formulations.zero_one import ZeroOne
from qpsvm import text
from qpsvm.core.attempt import DEFAULT_TOL
from qpsvm.core.inputs import kernel_of, rows_or_gram
from qpsvm.core.solution import Solution
from qpsvm.core.solve import require_formulation, solve
from qpsvm.data.dataset import ClassWeight, Dataset, as_dataset
from qpsvm.routes.general import suited_solvers
from qpsvm.solvers.cvxpy.quirks import solver_name
from qpsvm.studies.groups import Group, Posing, explain, group_solutions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_PROSE_WIDTH = 100
_OWN_SOLVERS: dict[type, list[str]] = {ZeroOne: ["scip"], Perceptron: ["native"]}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(text.Printed):
    """Every formulation on every solver, grouped by the problem that they pose.

    A perceptron's row is a baseline: it is in no group, and has no say in `agree`.
    """

    solutions: tuple[Solution, ...]
    groups: tuple[Group, ...]

    @property
    def agree(self) -> bool:
        """Whether, within each group, all are verified and match, or all prove no separator."""
        return all(group.agree for group in self.groups)

    @cached_property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._rows())

    @property
    def notes(self) -> list[str]:
        """A line on each group, then one on how each differs from the first, and on baselines."""
        findings = [f"{each.name} ({each.posing}): {each.finding}." for each in self.groups]
        differences = [explain(self.groups[0], other) for other in self.groups[1:]]
        return findings + differences + [self._about_baseline(each) for each in self.baselines]

    @property
    def baselines(self) -> list[Solution]:
        return [each for each in self.solutions if isinstance(each.formulation, Perceptron)]

    def to_dict(self) -> dict[str, Any]:
        groups = [
            {"name": each.name, "problem": str(each.posing), "agree": each.agree}
            for each in self.groups
        ]
        return {"agree": self.agree, "table": self._rows(), "groups": groups, "notes": self.notes}

    def plot(self, ax: Any = None) -> Figure:
        """Draw the formulations side by side. `ax` is an Axes for each, or one to divide up."""
        from qpsvm.display.panels import comparison_figure

        return comparison_figure(self, ax, on_screen=True)

    def lines(self) -> list[Sequence[Any]]:
        """The table as it is shown, header first."""
        header = "·form·solver·status·objective·common·θ·θ₀·margin·SVs·raw gap·gap·ms·from best"
        lines = [
            (
                *(row[name] for name in ("group", "name", "solver", "status")),
                *(row[name] for name in ("objective", "common_objective")),
                text.vector(row["theta"], 2, 3),
                *(text.cell(row[name], 4) for name in ("theta0", "margin")),
                row["support_vectors"],
                *(text.small(row[name]) for name in ("raw_gap", "gap")),
                round(1e3 * row["seconds"]),
                text.small(row["distance"]),
            )
            for row in self._rows()
        ]
        return [header.split("·"), *lines]

    def __str__(self) -> str:
        width = min(_PROSE_WIDTH, text.screen_width())
        notes = (fill(note, width, subsequent_indent="  ") for note in self.notes)
        table = text.table(self.lines(), keys=3)
        return "\n\n".join((self.solutions[0].data.summary, table, "\n".join(notes)))

    def _rows(self) -> list[dict[str, Any]]:
        group_of = {solution: group for group in self.groups for solution in group.solutions}
        return [_row(solution, group_of.get(solution)) for solution in self.solutions]

    def _about_baseline(self, baseline: Solution) -> str:
        """Its story; and its margin beside the maximum, where the table has that."""
        margin, formulation = baseline.margin or 0.0, baseline.formulation
        hard = Posing(math.inf, formulation.offset, kernel=kernel_of(formulation))
        group = next((each for each in self.groups if each.posing.same_as(hard)), None)
        widest = group.best.margin if group and group.agree and group.best else None
        if margin <= 0:
            return baseline.message
        beside = f", {margin / widest:.0%} of the maximum, {widest:.4g}" if widest else ""
        return f"{baseline.message} Its margin is {margin:.4g}{beside}."


def the_five(C: float, total_weight: float) -> list[Formulation]:
    """The five standard formulations, with λ matched to C. No λ matches C = ∞."""
    margins = [HardMargin(), HardMarginDual(), SoftMargin(C), SoftMarginDual(C)]
    return [*margins, *([] if math.isinf(C) else [RegularizedHinge(lam_from_C(C, total_weight))])]


def compare(
    formulations: Sequence[Formulation] | Any = None,
    X: Any = None,
    y: Any = None,
    *,
    solvers: Sequence[str] | None = None,
    C: float = 1.0,
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    polish: bool = True,
    sample_weight: Any = None,
    class_weight: ClassWeight = None,
    positive: Any = None,
    baseline: bool = False,
    progress: Callable[[str], None] | None = None,
) -> Comparison:
    """Solve each formulation's own problem with each solver, and say which agree.

    `compare(X, y)` takes all five, at this `C` and the matching λ. `time_limit` is for each solve.
    The solvers default to Clarabel and OSQP; HiGHS or SCS stands in where OSQP does not suit.
    `baseline` adds the perceptron, with the first formulation's offset and kernel.
    """
    if isinstance(formulations, Formulation):
        formulations = [formulations]
    elif y is None and formulations is not None and not isinstance(X, Dataset):
        formulations, X, y = None, formulations, X
    if X is None and formulations:
        X = rows_or_gram(X, formulations[0])
    data = as_dataset(
        X, y, sample_weight=sample_weight, class_weight=class_weight, positive=positive
    )
    chosen = the_five(C, data.weights.sum()) if formulations is None else list(formulations)
    solvers = [solvers] if isinstance(solvers, str) else solvers
    names = None if solvers is None else [solver_name(each) for each in solvers]
    if not chosen or names == []:
        raise InputError("compare needs at least one formulation and one solver")
    for formulation in chosen:
        require_formulation(formulation)

    if baseline and not any(isinstance(each, Perceptron) for each in chosen):
        chosen.append(Perceptron(offset=chosen[0].offset, kernel=kernel_of(chosen[0])))
    if all(isinstance(each, Perceptron) for each in chosen):
        raise InputError("the perceptron is a baseline: add a formulation to compare it with")

    cells = [
        (formulation, name)
        for formulation in chosen
        for name in _OWN_SOLVERS.get(type(formulation), names) or suited_solvers(formulation, data)
    ]
    solutions = []
    for number, (formulation, name) in enumerate(cells, 1):
        if progress is not None:
            progress(f"{formulation.name} on {name} ({number} of {len(cells)})")
        solutions.append(
            solve(formulation, data, solver=name, tol=tol, time_limit=time_limit, polish=polish)
        )
    optimizing = [each for each in solutions if not isinstance(each.formulation, Perceptron)]
    return Comparison(tuple(solutions), group_solutions(optimizing, tol))


def _row(solution: Solution, group: Group | None) -> dict[str, Any]:
    posing, objective = Posing.of(solution.formulation, solution.data), solution.objective
    return {
        "group": group and group.name,
        "formulation": repr(solution.formulation),
        "name": solution.formulation.name,
        "solver": solution.solver,
        "status": solution.status,
        "objective": objective,
        "common_objective": None if objective is None or posing.other else objective / posing.unit,
        "theta": solution.theta,
        "theta0": solution.theta0,
        "margin": solution.margin,
        "support_vectors": None if solution.support is None else len(solution.support),
        "raw_gap": solution.raw_kkt.gap if solution.raw_kkt else None,
        "gap": solution.kkt.gap if solution.kkt else None,
        "seconds": solution.seconds,
        "distance": math.nan if group is None else group.distance(solution),
    }
