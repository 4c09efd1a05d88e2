"""The whole path: θ, α, the margin and the errors against C."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from formulations.base import Array
from formulations.errors import InputError
from qpsvm.core.solution import Solution
from qpsvm.display.canvas import (
    GREY,
    INK,
    axes_or_new,
    legend_below,
    literal,
    new_figure,
    require_kind,
)
from qpsvm.display.curves import draw_shares, draw_theta
from qpsvm.display.marks import COLOURS

if TYPE_CHECKING:
    from qpsvm.studies.whole_path import WholePath

_MOST_POINTS = 90  # values of C that are solved for a picture
_MOST_ROWS = 150


def plot_whole_path(path: WholePath, ax: Any, kind: str) -> Axes | Sequence[Axes]:
    require_kind(kind, ("all", *_PANELS))
    kinds = [each for each in _PANELS if each != "theta" or path.formulation.kernel is None]
    if kind != "all":
        return _draw(path, [axes_or_new(ax)], [kind])[0]
    axes = _figure(len(kinds), True).axes if ax is None else [*map(axes_or_new, np.ravel(ax))]
    if len(axes) < len(kinds):
        raise InputError(f"give ax {len(kinds)} Axes, or choose one kind: {', '.join(kinds)}")
    return _draw(path, axes, kinds)


def path_figure(path: WholePath) -> Figure:
    figure = _figure(3 + (path.formulation.kernel is None), False)
    plot_whole_path(path, figure.axes, "all")
    return figure


def _figure(count: int, on_screen: bool) -> Figure:
    figure = new_figure((11, 8) if count == 4 else (14, 4.4), on_screen=on_screen)
    figure.subplots(*((2, 2) if count == 4 else (1, 3)))
    return figure


def _draw(path: WholePath, axes: Sequence[Axes], kinds: Sequence[str]) -> Sequence[Axes]:
    breaks = path.breakpoints
    first, last = breaks[[0, -1]] if len(breaks) else (1.0, 1.0)
    Cs = np.geomspace(first / 3, last * (3 if path.complete else 1), _MOST_POINTS)
    Cs = np.union1d(Cs[::2], breaks) if len(breaks) <= _MOST_POINTS else Cs
    solutions = [*map(path.at, Cs)]
    for ax, kind in zip(axes, kinds, strict=False):
        ax.set(xscale="log", xlabel="C")
        ax.set_title(_PANELS[kind](ax, Cs, solutions), fontsize="medium")
        rug = breaks[:: 1 + len(breaks) // 500]
        ax.vlines(rug, 0, 0.025, GREY, linewidths=0.6, transform=ax.get_xaxis_transform())
    if not path.complete:
        axes[0].set_title(f"{axes[0].get_title()} (stopped: {path.end})", fontsize="medium")
    return axes[: len(kinds)]


def _draw_alpha(ax: Axes, Cs: Array, solutions: list[Solution]) -> str:
    data, alphas = solutions[0].data, np.array([each.alpha for each in solutions])
    unit = solutions[0].formulation.common_form(data).C / Cs[0]  # type: ignore[union-attr]
    used = np.flatnonzero(alphas.any(axis=0))
    shown = used[:: 1 + len(used) // _MOST_ROWS]
    shares = alphas[:, shown] / np.outer(unit * Cs, data.weights[shown])
    for sign, label in ((1, data.classes.positive), (-1, data.classes.negative)):
        style: dict[str, Any] = {
            "color": COLOURS[sign],
            "linewidth": 1.2 if len(shown) < 30 else 0.5,
        }
        ax.plot(Cs, shares[:, data.y[shown] == sign], **style)
        ax.plot([], [], label=literal(label, 22), color=COLOURS[sign])
    ax.set_ylabel("α as a share of its bound")
    legend_below(ax)
    return "α over C" + (f": {len(shown)} of {len(used):,} rows" if len(shown) < len(used) else "")


def _draw_margin(ax: Axes, Cs: Array, solutions: list[Solution]) -> str:
    margins = np.array([each.margin for each in solutions], float)
    ax.plot(Cs, margins, color=INK)
    ax.set(yscale="log" if np.isfinite(margins).any() else "linear", ylabel="margin 1/‖θ‖")
    return "The margin over C"


def _draw_errors(ax: Axes, Cs: Array, solutions: list[Solution]) -> str:
    draw_shares(ax, Cs, solutions)
    legend_below(ax)
    return "Errors and support vectors over C"


_PANELS = {
    "theta": draw_theta,
    "alpha": _draw_alpha,
    "margin": _draw_margin,
    "errors": _draw_errors,
}
