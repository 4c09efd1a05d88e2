"""α against the margin: at the optimum every row lies on one staircase."""

import numpy as np
from matplotlib.axes import Axes

from formulations.errors import InputError
from formulations.losses import Loss
from qpsvm.core.solution import Solution
from qpsvm.display.canvas import GREY, legend_below
from qpsvm.display.marks import draw_classes, set_title
from qpsvm.display.plane import shown_rows

_LINEAR_UP_TO = 12  # wider margins than this would crowd the step at 1 into a corner


def draw_slackness(solution: Solution, ax: Axes) -> Axes:
    if solution.alpha is None or solution.margins is None:
        raise InputError(f"{solution.formulation!r} ({solution.status}) has no α to draw")
    rows = shown_rows(solution)
    margins, alpha = solution.margins[rows], solution.alpha[rows]
    name, form = "α", solution.formulation.common_form(solution.data)
    low, high = min(margins.min(), 0.0), max(margins.max(), 2.0)
    if form is not None:
        costs = form.costs(solution.data.weights)[rows]
        if form.nu is not None:  # α is divided by ρ
            costs = costs * form.nu / (solution.alpha.sum() or 1.0)
        if costs.min() < (top := float(costs.max())):
            alpha, name, top = alpha / costs, "α as a share of the row's cost", 1.0
        corners = (
            [(1, 1.1 * alpha.max()), (1, 0), (high, 0)]
            if np.isinf(top)
            else _staircase(form.loss, top, low, high)
        )
        label = "where the optimum lies"
        ax.plot(*np.transpose(corners), color=GREY, alpha=0.45, linewidth=3, label=label)
    ax.axvline(0, color=GREY, linestyle=":", linewidth=1)
    draw_classes(ax, solution.data, rows, np.column_stack([margins, alpha]))
    if high - low > _LINEAR_UP_TO:
        ax.set_xscale("symlog", linthresh=1, linscale=1)
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="margin y·score", ylabel=name)
    gap = "" if solution.kkt is None else f"relative gap {solution.kkt.gap:.1e}"
    title = "α against the margin" if form is None else "Complementary slackness"
    set_title(ax, solution, title, len(rows), gap)
    legend_below(ax)
    return ax


def _staircase(loss: Loss, cost: float, low: float, high: float) -> list[tuple[float, float]]:
    """The corners of the α that each margin from `low` to `high` calls for."""
    if not loss.q:
        return [(low, cost), (1, cost), (1, loss.lo * cost), (high, loss.lo * cost)]
    margins = np.clip([low, 1 - loss.q * loss.hi, 1 - loss.q * loss.lo, high], low, high)
    return list(zip(margins, cost * np.clip((1 - margins) / loss.q, loss.lo, loss.hi), strict=True))
