"""The boundary, the margin, the support vectors and the slack; or the proof that there is none."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.sparse import csr_array

from formulations.base import Array
from formulations.errors import InputError
from qpsvm import text
from qpsvm.core.solution import Solution
from qpsvm.display.callouts import Callouts
from qpsvm.display.canvas import GREEN, GREY, INK, has_layout, legend_below
from qpsvm.display.marks import COLOURS, draw_classes, draw_rings, name_of, set_title
from qpsvm.display.plane import Plane, View, has_boundary, plane_of

_PADDING = 0.07
# The least shares of the width and the height that the points may fill for the sake of equal axes.
_LEAST_FILL, _LEAST_FILL_OF_PROJECTION = (0.025, 0.06), (0.6, 0.3)
_HEIGHT_LEFT = 0.78  # once a layout has made room for the title and the legend
_GRID = 160
_SOLID = {"color": INK, "linestyle": "-", "linewidth": 1.6, "label": "boundary"}
_DASHED = {"color": INK, "linestyle": "--", "linewidth": 1.0, "label": "margin"}
_BAND: dict[str, Any] = {"alpha": 0.12, "zorder": 0}

Levels = Sequence[tuple[float, dict[str, Any]]]  # scores, and the style of each one's line


def draw_boundary(
    solution: Solution,
    ax: Axes,
    title: str = "",
    callouts: Callouts | None = None,
    plane: Plane | None = None,
) -> Axes:
    plane, edge = plane or plane_of(solution), _margin_score(solution)
    slack, in_view = _slack_lines(plane, solution), [plane.points]
    if solution.witness is not None and not solution.formulation.offset:
        in_view.append(np.zeros(2) if plane.origin is None else plane.origin)
    box, squeezed = frame(ax, plane, np.vstack([*in_view, slack[:, 1]]))
    remarks = [_finding(solution), "axes not to scale" if squeezed else ""]
    draw_classes(ax, solution.data, plane.rows, plane.points)
    if solution.alpha is not None:
        support = plane.points[solution.alpha[plane.rows] != 0]
        ringed = "once a mistake" if solution.is_baseline else "support vector"
        draw_rings(ax, support, len(plane.rows), ringed)
    levels = [(0.0, _SOLID), (edge, _DASHED), (-edge, _DASHED | {"label": "_margin"})][
        : 3 if edge else 1
    ]
    if solution.witness is not None:
        _draw_witness(ax, plane, solution, solution.witness[plane.rows])
    elif plane.normal is not None:
        ends = [
            draw_line(ax, plane.normal, plane.offset - at, box, **style) for at, style in levels
        ]
        if edge:
            ax.fill(*np.vstack([ends[1], ends[2][::-1]]).T, color=GREY, linewidth=0, **_BAND)
    elif has_boundary(solution) and not draw_contours(ax, solution, box, levels):
        remarks.append("no curves: the score is undefined in places")
    if len(slack):
        width = 1.2 if len(slack) < 100 else 0.4
        ax.add_collection(
            LineCollection(list(slack), colors=GREEN, linewidths=width, label="slack")
        )
    remarks.append((callouts or Callouts()).draw(ax, solution, plane, box, edge))
    set_title(ax, solution, title or name_of(solution), len(plane.rows), *remarks)
    legend_below(ax)
    return ax


def _margin_score(solution: Solution) -> float:
    """The score on the margin lines: 1, but the perceptron's margin ends at its nearest row."""
    if solution.is_baseline:
        return max((solution.margin or 0.0) * (solution.theta_norm or 0.0), 0.0)
    return 1.0


def _finding(solution: Solution) -> str:
    if solution.witness is not None:
        if solution.formulation.offset:
            return "not separable: the classes' hulls share a point"
        return "not separable through the origin"
    if solution.margins is None:
        return "no classifier"
    if not has_boundary(solution):
        return f"no boundary: every row scores {text.cell(solution.theta0, 3)}"
    counted = "" if solution.alpha is None else f", {solution.support_count:,} support vectors"
    if solution.is_baseline:
        counted = f", {int(np.sum(solution.alpha)):,} mistakes"
    return f"margin {text.cell(solution.margin, 3)}{counted}"


def frame(ax: Axes, plane: Plane, points: Array) -> tuple[Array, bool]:
    """Set the view around the points. Give its corners, and whether equal axes were given up."""
    middle, sides = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0)
    sides = np.where(sides > 0, sides, sides.max() / 2 or 1.0)
    sides = np.maximum(sides, 1e-12 * np.abs(middle))  # what the coordinates can resolve
    room = np.array(ax.get_position(original=True).transformed(ax.figure.transSubfigure).size)
    if has_layout(ax):
        room[1] *= _HEIGHT_LEFT
    widened = room * (sides / room).max()
    least = _LEAST_FILL if plane.view is View.FEATURES else _LEAST_FILL_OF_PROJECTION
    if equal := plane.to_scale and (sides >= least * widened).all():
        sides = widened
        ax.set_aspect("equal")
    box = middle + np.outer([-1, 1], sides * (0.5 + _PADDING))
    ax.set(xlim=box[:, 0], ylim=box[:, 1], xlabel=plane.titles[0], ylabel=plane.titles[1])
    return box, plane.to_scale and not equal


def draw_line(ax: Axes, normal: Array, offset: float, box: Array, **style: Any) -> Array:
    """Where normal·p + offset is 0, found with the view as a unit square to survive any units."""
    middle, sides = box.mean(axis=0), box[1] - box[0]
    steepness = float(np.linalg.norm(normal * sides))
    across = normal * sides / steepness
    along = 10 * np.array([-across[1], across[0]])
    foot = across * np.clip(-(normal @ middle + offset) / steepness, -10, 10)
    ends: Array = middle + sides * np.array([foot - along, foot + along])
    ax.plot(*ends.T, **style)
    return ends


def _slack_lines(plane: Plane, solution: Solution) -> Array:
    """From each row with slack, the shortest way back to its own margin line."""
    if plane.normal is None or solution.is_baseline:
        return np.empty((0, 2, 2))
    slack = 1 - solution.margins[plane.rows]
    short = slack > 1e-6
    starts, moves = plane.points[short], (slack * solution.data.y[plane.rows])[short]
    ends = starts + np.outer(moves, plane.normal / (plane.normal @ plane.normal))
    return np.stack([starts, ends], axis=1)


def draw_contours(ax: Axes, solution: Solution, box: Array, levels: Levels) -> bool:
    """Draw the levels of the score as curves, and say whether that could be done."""
    x, y = np.meshgrid(*np.linspace(box[0], box[1], _GRID).T)
    data = solution.data.inputs
    grid = np.column_stack([x.ravel(), y.ravel()]) if data.d == 2 else x[0, :, None]
    if data.standardizer is not None:
        grid = grid * data.standardizer.scale + data.standardizer.mean
    try:
        with np.errstate(all="ignore"):
            scores = solution.decision_function(
                grid if isinstance(data.X, np.ndarray) else csr_array(grid)
            )
    except InputError:  # a user's function, such as a logarithm, need not have a value everywhere
        return False
    scores = np.broadcast_to(scores.reshape(-1, _GRID), x.shape)
    if edge := max(level for level, _ in levels):
        ax.contourf(x, y, scores, [-edge, edge], colors=[GREY], **_BAND)
    for level, style in levels:
        (key,) = ax.plot([], [], **style)
        if scores.min() < level < scores.max():
            look: dict[str, Any] = {
                "linestyles": key.get_linestyle(),
                "linewidths": key.get_linewidth(),
            }
            ax.contour(x, y, scores, [level], colors=[key.get_color()], **look)
    return True


def _draw_witness(ax: Axes, plane: Plane, solution: Solution, weights: Array) -> None:
    """Each class's weighted mean, tied to its rows. With an offset the two means are one point."""
    draw_rings(ax, plane.points[weights > 0], len(plane.rows), "witness row")
    if solution.formulation.kernel is not None or solution.feature_map is not None:
        return  # the means meet in a space that is not drawn
    means = []
    for sign, colour in COLOURS.items():
        used = (weights > 0) & (solution.data.y[plane.rows] == sign)
        if used.any():
            means.append(np.average(plane.points[used], axis=0, weights=weights[used]))
            if solution.data.d == 1 and plane.origin is not None:  # height means nothing there
                means[-1][1] = plane.origin[1]
            spokes = [[means[-1], point] for point in plane.points[used]]
            ax.add_collection(LineCollection(spokes, colors=colour, linewidths=1.0))
    x, y = np.transpose(means)
    label = "in both hulls" if solution.formulation.offset else "weighted means"
    ax.scatter(x, y, 190, marker="*", color=INK, edgecolors="white", label=label, zorder=5)
    if not solution.formulation.offset and plane.origin is not None:
        ax.plot(*np.vstack([plane.origin, *means]).T, ":", color=INK)
        ax.plot(*plane.origin, "+", color=INK, markersize=11, label="origin")
