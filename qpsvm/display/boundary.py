"""The boundary, the margin, the support vectors and the slack; or the proof that there is none."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.sparse import csr_array

from formulations.base import Array
from formulations.errors import InputError
from qpsvm import text
from qpsvm.core.solution import Solution
from qpsvm.display.canvas import GREEN, GREY, INK, legend_below
from qpsvm.display.marks import COLOURS, draw_classes, draw_rings, name_of, set_title
from qpsvm.display.plane import Plane, View, has_boundary, plane_of

_PADDING = 0.07
# Past these ratios of their sides, equal axes would squeeze the points into a line.
_MOST_STRETCH = {View.FEATURES: 25.0, View.ALONG_THETA: 6.0, View.SPREAD: 6.0}
_HEIGHT_LEFT = 0.78  # once a layout has made room for the title and the legend
_GRID = 160
_LEVELS = ((0, "-", 1.6, "boundary"), (1, "--", 1.0, "margin"), (-1, "--", 1.0, "_margin"))


def draw_boundary(solution: Solution, ax: Axes, title: str = "", legend: bool = True) -> Axes:
    plane = plane_of(solution)
    box, squeezed = _frame(ax, plane, solution)
    remarks = [_finding(solution), "axes not to scale" if squeezed else ""]
    draw_classes(ax, solution.data, plane.rows, plane.points)
    if solution.alpha is not None:
        support = plane.points[solution.alpha[plane.rows] > 0]
        ringed = "once a mistake" if solution.is_baseline else "support vector"
        draw_rings(ax, support, len(plane.rows), ringed)
    if solution.witness is not None:
        _draw_witness(ax, plane, solution, solution.witness[plane.rows])
    elif plane.normal is not None:
        _draw_band(ax, plane.normal, plane.offset, box, _margin_score(solution))
        if not solution.is_baseline:
            _draw_slack(ax, plane, solution, plane.normal)
    elif has_boundary(solution) and not _draw_contours(ax, solution, box):
        remarks.append("no curves: the score is undefined in places")
    ax.set(xlim=box[:, 0], ylim=box[:, 1], xlabel=plane.titles[0], ylabel=plane.titles[1])
    set_title(ax, solution, title or name_of(solution), len(plane.rows), *remarks)
    if legend:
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
    support = solution.support
    counted = "" if support is None else f", {len(support):,} support vectors"
    if solution.is_baseline:
        counted = f", {int(np.sum(solution.alpha)):,} mistakes"
    return f"margin {text.cell(solution.margin, 3)}{counted}"


def _frame(ax: Axes, plane: Plane, solution: Solution) -> tuple[Array, bool]:
    """The lower and upper corners of the view, and whether equal axes had to be given up."""
    points = plane.points
    if solution.witness is not None and not solution.formulation.offset:
        points = np.vstack([points, np.zeros(2) if plane.origin is None else plane.origin])
    middle, sides = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0)
    equal = plane.to_scale and not 0 < _MOST_STRETCH[plane.view] * sides.min() < sides.max()
    sides = np.where(sides > 0, sides, sides.max() / 2 or 1.0)
    sides = np.maximum(sides, 1e-12 * np.abs(middle))  # what the coordinates can resolve
    if equal:
        room = np.array(ax.get_position(original=True).transformed(ax.figure.transSubfigure).size)
        if ax.get_figure(root=True).get_layout_engine():  # type: ignore[union-attr]
            room[1] *= _HEIGHT_LEFT
        sides = room * (sides / room).max()
        ax.set_aspect("equal")
    reach = sides * (0.5 + _PADDING)
    return np.array([middle - reach, middle + reach]), plane.to_scale and not equal


def _draw_band(ax: Axes, normal: Array, offset: float, box: Array, edge: float) -> None:
    """The lines of score 0 and ±edge, found with the view as a unit square to survive any units."""
    middle, sides = box.mean(axis=0), box[1] - box[0]
    slope = normal * sides
    steepness = float(np.linalg.norm(slope))
    across = slope / steepness
    along = 10 * np.array([-across[1], across[0]])
    ends = {}
    for level, style, width, label in _LEVELS:
        foot = across * np.clip((edge * level - normal @ middle - offset) / steepness, -10, 10)
        ends[level] = middle + sides * np.array([foot - along, foot + along])
        if edge or not level:
            ax.plot(*ends[level].T, linestyle=style, color=INK, linewidth=width, label=label)
    ax.fill(*np.vstack([ends[1], ends[-1][::-1]]).T, color=GREY, alpha=0.12, linewidth=0)


def _draw_slack(ax: Axes, plane: Plane, solution: Solution, normal: Array) -> None:
    """From each row with slack, the shortest way back to its own margin line."""
    assert solution.margins is not None
    slack = 1 - solution.margins[plane.rows]
    short = slack > 1e-6
    if short.any():
        starts, moves = plane.points[short], (slack * solution.data.y[plane.rows])[short]
        ends = starts + np.outer(moves, normal / (normal @ normal))
        width = 1.2 if len(starts) < 100 else 0.4
        segments = list(np.stack([starts, ends], axis=1))
        ax.add_collection(LineCollection(segments, colors=GREEN, linewidths=width, label="slack"))


def _draw_contours(ax: Axes, solution: Solution, box: Array) -> bool:
    """Draw the boundary and the margin as curves, and say whether that could be done."""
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
    if edge := _margin_score(solution):
        scores = scores / edge
        ax.contourf(x, y, scores, [-1, 1], colors=[GREY], alpha=0.12)
    for level, style, width, label in _LEVELS if edge else _LEVELS[:1]:
        if scores.min() < level < scores.max():
            ax.contour(x, y, scores, [level], colors=INK, linestyles=style, linewidths=width)
        ax.plot([], [], linestyle=style, color=INK, linewidth=width, label=label)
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
