"""Pictures of solutions: one on its own, its two views together, or several side by side."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from formulations.errors import InputError
from qpsvm.core.solution import Solution
from qpsvm.display.boundary import draw_boundary
from qpsvm.display.callouts import Callouts
from qpsvm.display.canvas import (
    PANEL,
    axes_or_new,
    legend_below,
    legend_entries,
    new_figure,
    require_kind,
)
from qpsvm.display.marks import name_of
from qpsvm.display.slackness import draw_slackness

if TYPE_CHECKING:
    from qpsvm.studies.compare import Comparison

_SMALL_PANEL = (4.4, 3.9)
_COLUMNS = 3


def plot_solution(solution: Solution, ax: Axes | None, kind: str, callouts: Callouts) -> Axes:
    require_kind(kind, ("boundary", "alpha"))
    if kind == "boundary":
        return draw_boundary(solution, axes_or_new(ax), callouts=callouts)
    if any(each is not False for each in vars(callouts).values()):
        raise InputError("arrow, equations, bracket and labels are for the boundary")
    return draw_slackness(solution, axes_or_new(ax))


def solution_figure(solution: Solution, callouts: Callouts | None = None) -> Figure:
    """The boundary and, where there is an α, complementary slackness beside it."""
    count = 1 if solution.alpha is None else 2
    figure = new_figure((count * PANEL[0], 1.1 * PANEL[1]))
    axes = figure.subplots(1, count, squeeze=False)[0]
    draw_boundary(solution, axes[0], callouts=callouts)
    if count == 2:
        draw_slackness(solution, axes[1])
    return figure


def comparison_figure(comparison: Comparison, ax: Any = None, on_screen: bool = False) -> Figure:
    """A panel for each formulation. `ax` is an Axes for each, or a single one to divide up."""
    solutions = _one_for_each_formulation(comparison.solutions)
    axes = _panels(len(solutions), ax, on_screen)
    for solution, panel in zip(solutions, axes, strict=False):
        title = name_of(solution, 40)
        if not solution.is_baseline:
            title += f", by {solution.solver}"
        draw_boundary(solution, panel, title).legend_.remove()  # type: ignore[union-attr]
    figure = axes[0].get_figure(root=True)
    assert figure is not None
    if ax is not None:
        legend_below(*axes)
    else:
        entries = legend_entries(*axes)
        columns = 3 * min(len(axes), _COLUMNS)
        figure.legend(
            entries.values(),
            entries,
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            borderpad=0.9,
        )
    return figure


def _one_for_each_formulation(solutions: Sequence[Solution]) -> list[Solution]:
    """Its first verified answer or, failing that, its first with anything to draw."""
    by_name: dict[str, list[Solution]] = {}
    for each in solutions:
        by_name.setdefault(repr(each.formulation), []).append(each)
    return [
        min(found, key=lambda each: (not each.status.is_settled, each.margins is None))
        for found in by_name.values()
    ]


def _panels(count: int, ax: Any, on_screen: bool) -> list[Axes]:
    columns = 2 if count == 4 else min(count, _COLUMNS)
    rows = math.ceil(count / columns)
    if ax is None:
        figure = new_figure(
            (columns * _SMALL_PANEL[0], rows * _SMALL_PANEL[1]), on_screen=on_screen
        )
        return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    given = [axes_or_new(each) for each in np.ravel(ax)]
    if len(given) >= count:
        return given[:count]
    cell = given[0].get_subplotspec()
    if len(given) > 1 or cell is None:
        raise InputError(f"there are {count} formulations to draw, but ax has {len(given)} Axes")
    given[0].set_axis_off()
    grid = cell.subgridspec(rows, columns)
    return [given[0].figure.add_subplot(grid[place]) for place in range(count)]
