"""The marks that pictures of one solution share: the two classes, rings, and the title."""

from textwrap import fill
from typing import Any

from matplotlib.axes import Axes

from formulations.base import Array, Indices
from qpsvm.core.solution import Solution
from qpsvm.data.dataset import Dataset
from qpsvm.display.canvas import ALARM, BLUE, INK, ORANGE, literal

COLOURS = {1: BLUE, -1: ORANGE}
_CROWD = 400


def mark_size(count: int) -> float:
    """In points², smaller in a crowd."""
    return 22.0 if count <= _CROWD else 9.0


def draw_classes(ax: Axes, data: Dataset, rows: Indices, points: Array) -> None:
    for sign, name, label, marker in (
        (1, "+1", data.classes.positive, "o"),
        (-1, "−1", data.classes.negative, "s"),
    ):
        x, y = points[data.y[rows] == sign].T
        style: dict[str, Any] = {"color": COLOURS[sign], "marker": marker, "linewidths": 0}
        entry = f"{literal(label, 22)} ({name})"
        ax.scatter(x, y, mark_size(len(rows)), alpha=0.8, label=entry, zorder=3, **style)


def draw_rings(ax: Axes, points: Array, among: int, label: str) -> None:
    size = mark_size(among)
    style: dict[str, Any] = {"facecolors": "none", "edgecolors": INK, "linewidths": size / 25}
    ax.scatter(points[:, 0], points[:, 1], 4.5 * size, label=label, zorder=4, **style)


def name_of(solution: Solution, width: int = 56) -> str:
    """Its formulation in words, on up to three lines."""
    words = literal(solution.formulation.title, 3 * width).replace(" = ", "\0=\0")
    return fill(words, width).replace("\0", " ")


def set_title(ax: Axes, solution: Solution, title: str, shown: int, *remarks: str) -> None:
    """The title, over remarks. An answer that is not verified always says so."""
    settled = solution.status.is_settled
    if solution.is_baseline:
        settled, remarks = True, ("a baseline, not an optimum", *remarks)
    said = [*([] if settled else [f"NOT VERIFIED ({solution.status})"]), *filter(None, remarks)]
    if shown < solution.data.n:
        said.append(f"{shown:,} of {solution.data.n:,} rows")
    lines = [title]
    for each in said:
        if len(lines) > 1 and len(lines[-1]) + len(each) < 46:
            lines[-1] += f"; {each}"
        else:
            lines.append(each)
    ax.set_title("\n".join(lines), fontsize="medium", color=INK if settled else ALARM)
