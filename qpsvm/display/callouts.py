"""What a slide adds to a boundary: the θ arrow, equations, the margin's width and labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from formulations.base import Array
from formulations.errors import InputError
from qpsvm import text
from qpsvm.core.solution import Solution
from qpsvm.display.canvas import INK, literal
from qpsvm.display.plane import Plane, View

_MOST_LABELS = 300
_BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1.0}
_WORDS: dict[str, Any] = {"color": INK, "bbox": _BACKING, "zorder": 6, "in_layout": False}


@dataclass(frozen=True)
class Callouts:
    arrow: bool = False
    equations: bool = False
    bracket: bool = False
    labels: bool | str | Sequence[Any] = False

    def draw(self, ax: Axes, solution: Solution, plane: Plane, box: Array, edge: float) -> str:
        """`edge` is the score on the margin lines. It returns a remark for the title."""
        if self.labels is not False:
            _draw_labels(ax, plane, self._texts(solution, plane))
        if not (self.arrow or self.equations or self.bracket):
            return ""
        if plane.normal is None or plane.view is View.SCORES:
            raise InputError("arrow, equations and bracket need a straight boundary")
        normal, boundary = plane.normal, _visible(plane, box, 0.0)
        if boundary is not None and self.arrow:
            start = np.array([0.45, 0.55]) @ boundary
            tip = start + 0.2 * normal / np.linalg.norm(normal / (box[1] - box[0]))
            _draw_arrow(ax, start, tip, "-|>", "θ", normal)
        if boundary is not None and self.bracket and edge:
            start = np.array([0.27, 0.73]) @ boundary
            end = start + edge * normal / (normal @ normal)
            words = f"{'margin' if solution.is_baseline else '1/‖θ‖'} = "
            _draw_arrow(ax, start, end, "|-|", words + text.cell(solution.margin, 3), normal)
        for level in dict.fromkeys((-edge, 0.0, edge)) if self.equations else ():
            if (ends := _visible(plane, box, level)) is not None:
                _draw_equation(ax, plane, ends, level)
        is_written = self.equations and plane.view is View.FEATURES
        return _score(normal[: solution.data.d], plane.offset) if is_written else ""

    def _texts(self, solution: Solution, plane: Plane) -> list[str]:
        if self.labels is True:
            return [*map(str, solution.data.row_numbers[plane.rows])]
        if not isinstance(self.labels, str) and np.shape(self.labels) == (solution.data.n,):
            given = np.asarray(self.labels, object)[plane.rows]
            return ["" if each is None else literal(each, 20) for each in given]
        if not isinstance(self.labels, str) or self.labels != "alpha":
            raise InputError(f"labels is True, 'alpha' or a list of {solution.data.n:,} texts")
        if solution.alpha is None:
            raise InputError(f"{solution.formulation!r} ({solution.status}) has no α to show")
        return [f"α = {each:.3g}" if each else "" for each in solution.alpha[plane.rows]]


def _visible(plane: Plane, box: Array, level: float) -> Array | None:
    """The ends, left first, of the part in view of the line on which the score is `level`."""
    assert plane.normal is not None
    corners = np.array([box[0], [box[1, 0], box[0, 1]], box[1], [box[0, 0], box[1, 1]]])
    scores = corners @ plane.normal + plane.offset - level
    sides = np.flatnonzero((scores > 0) != np.roll(scores > 0, -1))
    if len(sides) != 2:
        return None
    following = (sides + 1) % 4
    shares = scores[sides] / (scores[sides] - scores[following])
    ends: Array = corners[sides] + shares[:, None] * (corners[following] - corners[sides])
    return ends[np.lexsort(ends.T[::-1])]


def _draw_arrow(ax: Axes, start: Array, end: Array, style: str, words: str, way: Array) -> None:
    size = 16 if ">" in style else 4
    shape = {"arrowstyle": style, "color": INK, "linewidth": 1.5, "mutation_scale": size}
    shape |= {"shrinkA": 0, "shrinkB": 0}
    ax.annotate("", tuple(end), tuple(start), arrowprops=shape, zorder=6, in_layout=False)
    left, right = ax.get_xlim()
    if not 0.25 < (across := (end[0] - left) / (right - left)) < 0.75:  # keep the words in view
        way = np.array([0.5 - across, way[1]])
    side: dict[str, Any] = {
        "ha": "left" if way[0] >= 0 else "right",
        "va": "bottom" if way[1] >= 0 else "top",
    }
    step = tuple(np.where(way >= 0, 3, -3))
    ax.annotate(words, tuple(end), step, textcoords="offset points", **(_WORDS | side))


def _score(theta: Array, theta0: float) -> str:
    terms = zip((*theta, theta0), (*("x₁", "x₂")[: len(theta)], ""), strict=True)
    total = " ".join(f"{'−' if k < 0 else '+'} {abs(k):.3g}{x}" for k, x in terms if k)
    return f"θ·x + θ₀ = {'−' * (total[0] == '−')}{total[2:]}"


def _draw_equation(ax: Axes, plane: Plane, ends: Array, level: float) -> None:
    assert plane.normal is not None
    (across, up), (x, y) = ends[1] - ends[0], np.array([0.93, 0.07]) @ ends
    # A margin's equation stands on its outer side, so that the three stay apart.
    is_above = level * (plane.normal[1] * across - plane.normal[0] * up) > 0
    style: dict[str, Any] = _WORDS | {"zorder": 2.5, "fontsize": "small"}  # under the rows
    style["va"] = "center" if not level else "bottom" if is_above else "top"
    ax.text(
        x,
        y,
        f"θ·x + θ₀ = {level:.3g}".replace("-", "−"),
        rotation=np.degrees(np.arctan2(up, across)),
        transform_rotates_text=True,
        rotation_mode="anchor",
        **style,
    )


def _draw_labels(ax: Axes, plane: Plane, texts: list[str]) -> None:
    if (count := sum(map(bool, texts))) > _MOST_LABELS:
        raise InputError(f"{count:,} labels would hide the picture: label up to {_MOST_LABELS}")
    style: dict[str, Any] = _WORDS | {
        "textcoords": "offset points",
        "fontsize": "small",
        "bbox": None,
    }
    for point, words in zip(plane.points, texts, strict=True):
        if words:
            ax.annotate(words, tuple(point), (6, 6), **style)
