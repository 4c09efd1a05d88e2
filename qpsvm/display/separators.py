"""Any separators, drawn beside the one that they are held against."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from formulations.errors import InputError
from formulations.hard_margin import HardMargin
from qpsvm import text
from qpsvm.auditing.candidate import as_candidate
from qpsvm.auditing.verdict import Verdict
from qpsvm.core.inputs import DataOptions, training_data
from qpsvm.core.solution import Solution, Status
from qpsvm.core.solve import solve
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows
from qpsvm.display.boundary import draw_boundary, draw_contours, draw_line, frame
from qpsvm.display.callouts import Callouts
from qpsvm.display.canvas import ALARM, axes_or_new, legend_below, literal
from qpsvm.display.marks import draw_classes, name_of
from qpsvm.display.plane import View, has_boundary, plane_of

_COLOURS = ("#cc79a7", "#e69f00", "#56b4e9", "#009e73", "#7b5cb8", "#8c564b")
_MOST_NAMED = 8


def plot_separators(
    separators: Iterable[Any] | Mapping[str, Any],
    X: Any,
    y: Any = None,
    *,
    maximum: bool = True,
    ax: Axes | None = None,
    **options: Unpack[DataOptions],
) -> Axes:
    """Draw separators, each with its margin or its mistakes, beside the maximum-margin one.

    A separator is a pair (θ, θ₀), a `Solution` on these rows, or a fitted model with `coef_`. A
    mapping names them. Only one can be drawn on more than two columns.
    """
    data = training_data(HardMargin(), X, y, options)
    given = separators.items() if isinstance(separators, Mapping) else enumerate(separators, 1)
    others = {literal(name, 24): _as_solution(each, data) for name, each in given}
    if not others or (len(others) > 1 and data.inputs.d > 2):
        raise InputError(
            "give one separator or, on up to two columns, several: no plane shows more than two "
            f"boundaries in {data.inputs.d} columns, and there are {len(others)} separators"
        )
    best = solve(HardMargin(), data) if maximum else None
    named = {f"{name}: {_merit(each)}": each for name, each in others.items()}
    colours = dict(zip(named, cycle(_COLOURS), strict=False))
    title = "Separators" + " and the maximum margin" * maximum
    if best is not None and not has_boundary(best):
        title, best = f"Separators\nno maximum margin: {best.status}".replace("_", " "), None
    return _draw(axes_or_new(ax), best, named, colours, title, Callouts())


def plot_verdict(verdict: Verdict, ax: Axes | None, callouts: Callouts) -> Axes:
    answer, best, ax = verdict.answer, verdict.optimum, axes_or_new(ax)
    answer.data.require_as_given()
    if best is None or best is answer or not has_boundary(best):
        return draw_boundary(
            answer, ax, f"{name_of(answer)}\nthe answer: {verdict.verdict}", callouts
        )
    label = f"the answer: {verdict.verdict}" + "; it has no boundary" * (not has_boundary(answer))
    title = f"The optimum, and an answer that is {verdict.verdict}\n{name_of(best)}"
    colour = _COLOURS[0] if verdict.ok else ALARM
    return _draw(ax, best, {label: answer}, {label: colour}, title, callouts)


def _draw(
    ax: Axes,
    best: Solution | None,
    others: dict[str, Solution],
    colours: dict[str, str],
    title: str,
    callouts: Callouts,
) -> Axes:
    first = next(iter(others.values()))
    plane = plane_of(first) if best is None else plane_of(best, beside=first)
    if best is None:
        frame(ax, plane, plane.points)
        draw_classes(ax, first.data, plane.rows, plane.points)
        ax.set_title(title, fontsize="medium")
    else:
        draw_boundary(best, ax, title, callouts, plane)
    box = np.transpose([ax.get_xlim(), ax.get_ylim()])
    for label, other in others.items():
        style: dict[str, Any] = {"color": colours[label], "linewidth": 1.6, "label": label}
        if len(others) > _MOST_NAMED:
            style |= {"linewidth": 0.8, "label": "_"}
        if not has_boundary(other):
            ax.plot([], [], **style)
        elif plane.view is not View.FEATURES:  # the plane was chosen so that its score is linear
            points = np.column_stack([plane.points, np.ones(len(plane.rows))])
            fit = np.linalg.lstsq(points, (other.margins * other.data.y)[plane.rows])[0]
            draw_line(ax, fit[:2], fit[2], box, **style)
        elif (own := plane_of(other)).normal is not None:
            draw_line(ax, own.normal, own.offset, box, **style)
        else:
            draw_contours(ax, other, box, [(0.0, style)])
    legend_below(ax)
    return ax


def _as_solution(separator: Any, data: Dataset) -> Solution:
    if isinstance(separator, Solution):
        own = separator.data
        same = own.inputs.X.shape == data.inputs.X.shape and np.array_equal(own.y, data.y)
        if not same or abs(own.inputs.X - data.inputs.X).max() > 0:
            raise InputError(f"{separator.formulation!r} was not solved on these rows, as they are")
        if separator.margins is None:
            raise InputError(f"{separator.formulation!r} ({separator.status}) has no classifier")
        return separator
    if hasattr(separator, "coef_"):
        sign = 1 if separator.classes_[-1] == data.classes.positive else -1
        separator = sign * separator.coef_, sign * separator.intercept_
    if not isinstance(separator, tuple | list) or len(separator) != 2 or separator[1] is None:
        raise InputError("a separator is a pair (theta, theta0), a Solution or a linear model")
    given = as_candidate(data, *separator)
    margins = data.y * (Rows(data.X).scores(given.theta) + given.theta0)
    found: dict[str, Any] = {"theta": given.theta, "theta0": given.theta0, "margins": margins}
    return Solution(HardMargin(), data, Status.INACCURATE, "", **found)


def _merit(separator: Solution) -> str:
    counted = separator.data.weights > 0
    if mistakes := int((separator.margins[counted] <= 0).sum()):
        return f"{mistakes:,} mistake{'s' * (mistakes > 1)}"
    return f"margin {text.cell(float(separator.distances[counted].min()), 3)}"  # type: ignore[index]
