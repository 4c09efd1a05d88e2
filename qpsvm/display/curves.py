"""Curves over C: the path, and the validation curve."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from formulations.base import Array
from formulations.errors import InputError
from qpsvm.core.solution import Solution, Status
from qpsvm.display.canvas import (
    ALARM,
    BLUE,
    GREY,
    INK,
    ORANGE,
    axes_or_new,
    legend_below,
    literal,
    require_kind,
)

if TYPE_CHECKING:
    from qpsvm.studies.path import Path
    from qpsvm.studies.tuning import Tuning

_MOST_COEFFICIENTS = 9
_HARD_MARGIN = "C = ∞ is not drawn"


def plot_path(path: Path, ax: Axes | None, kind: str) -> Axes:
    require_kind(kind, ("margin", "theta"))
    finite = {C: each for C, each in zip(path.Cs, path, strict=True) if np.isfinite(C)}
    if not finite:
        raise InputError("a path needs a finite C to be drawn")
    Cs = np.array(sorted(finite))
    solutions = [finite[C] for C in Cs]
    ax = axes_or_new(ax)
    ax.set(xscale="log", xlabel="C")
    _mark_unverified(ax, Cs[[each.status is not Status.OPTIMAL for each in solutions]])
    title = (_draw_margin if kind == "margin" else draw_theta)(ax, Cs, solutions)
    ax.set_title(title + (f" ({_HARD_MARGIN})" if np.inf in path.Cs else ""), fontsize="medium")
    return ax


def plot_tuning(tuning: Tuning, ax: Axes | None) -> Axes:
    name, table = "λ" if tuning.parameter == "lam" else "C", tuning.table
    drawable = (table[tuning.parameter] > 0) & np.isfinite(table[tuning.parameter])
    table = table[drawable]
    values, errors = table[tuning.parameter].to_numpy(), table.validation_error.to_numpy()
    ax = axes_or_new(ax)
    ax.set(xscale="log", xlabel=name, ylabel="error")
    _mark_unverified(ax, values[table.status != Status.OPTIMAL])
    ax.plot(values, table.training_error, "s--", color=ORANGE, markersize=4, label="training")
    ax.plot(values, errors, "o-", color=BLUE, markersize=4, label="validation")
    if len(tuning.split.folds) > 1:
        spread = table.validation_std.to_numpy()
        band = errors - spread, errors + spread
        ax.fill_between(values, *band, color=BLUE, alpha=0.15, linewidth=0, label="± std of folds")
    for label, rows, colour in (
        ("chosen", table.chosen, INK),
        ("tied", table.tied & ~table.chosen, GREY),
    ):
        if rows.any():
            ax.scatter(values[rows], errors[rows], 150, "none", edgecolors=colour, label=label)
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    title = "nothing was chosen" if tuning.best is None else f"{name} = {tuning.ties[0]:.4g}"
    if tuning.test_error is not None:
        title += f", test error {tuning.test_error:.1%}"
    hidden = "" if drawable.all() else f" ({_HARD_MARGIN})"
    ax.set_title(f"Validation curve: {title}{hidden}", fontsize="medium")
    legend_below(ax)
    return ax


def _draw_margin(ax: Axes, Cs: Array, solutions: list[Solution]) -> str:
    shares = [
        None if each.support is None else len(each.support) / each.data.n for each in solutions
    ]
    risks = [each.zero_one_risk for each in solutions]
    ax.plot(Cs, np.array(shares, float), "o-", color=BLUE, markersize=4, label="support vectors")
    ax.plot(Cs, np.array(risks, float), "s-", color=ORANGE, markersize=4, label="training error")
    ax.set_ylabel("share of the rows")
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    margins = np.array([each.margin for each in solutions], float)
    twins = []
    if np.isfinite(margins).any():
        twins.append(ax.twinx())
        twins[0].plot(Cs, margins, ".--", color=INK, label="margin (right)")
        twins[0].set(yscale="log", ylabel="margin 1/‖θ‖")
    legend_below(ax, *twins)
    return "The path over C"


def draw_theta(ax: Axes, Cs: Array, solutions: list[Solution]) -> str:
    known = [place for place, each in enumerate(solutions) if each.theta is not None]
    if not known:
        raise InputError(f"{solutions[0].formulation!r} has no θ to draw on this path")
    thetas = np.array([solutions[place].theta for place in known])
    names, d = solutions[0].data.feature_names, thetas.shape[1]
    largest = np.argsort(-np.abs(thetas).max(axis=0), kind="stable")[:_MOST_COEFFICIENTS]
    for column in np.sort(largest):
        name = names[column] if names and len(names) == d else f"θ[{column}]"
        ax.plot(
            Cs[known], thetas[:, column], ".-" if len(Cs) < 30 else "-", label=literal(name, 22)
        )
    ax.set_ylabel("θ")
    legend_below(ax)
    return "θ over C" + (f": the largest {len(largest)} of {d:,}" if len(largest) < d else "")


def _mark_unverified(ax: Axes, values: Array) -> None:
    if len(values):
        whole_height = ax.get_xaxis_transform()
        ax.vlines(values, 0, 1, ALARM, "dotted", label="not verified", transform=whole_height)
