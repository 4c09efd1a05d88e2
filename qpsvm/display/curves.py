"""The path at chosen values, and the validation curve or heat map."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from formulations.base import Array
from formulations.errors import InputError
from formulations.formulation import symbol
from qpsvm import text
from qpsvm.core.solution import Solution, Status
from qpsvm.display.canvas import (
    ALARM,
    BLUE,
    GREEN,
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
_MOST_MARKED = 30  # points of a curve
_HARD_MARGIN = "C = ∞ is not drawn"


def plot_path(path: Path, ax: Axes | None, kind: str) -> Axes:
    require_kind(kind, ("margin", "theta"))
    finite = {C: each for C, each in zip(path.values, path, strict=True) if _is_finite(C)}
    if not finite:
        raise InputError(f"a path needs a finite {path.parameter} to be drawn")
    Cs = np.array(sorted(finite))
    solutions = [finite[C] for C in Cs]
    ax = axes_or_new(ax)
    ax.set(xscale=_scale(Cs, path.parameter), xlabel=symbol(path.parameter))
    _mark_unverified(ax, Cs[[each.status is not Status.OPTIMAL for each in solutions]])
    title = (_draw_margin if kind == "margin" else draw_theta)(ax, Cs, solutions)
    title = title.replace("over C", f"over {literal(symbol(path.parameter))}")
    ax.set_title(title + (f" ({_HARD_MARGIN})" if np.inf in path.values else ""), fontsize="medium")
    return ax


def plot_tuning(tuning: Tuning, ax: Axes | None) -> Axes:
    if len(varied := tuning.varied) > 2:
        raise InputError(f"a picture shows one or two settings, and {len(varied)} were varied")
    (parameter, *more), table = varied, tuning.table
    if more or not all(isinstance(each, Real) for each in varied[parameter]):
        return _draw_heat_map(tuning, axes_or_new(ax))
    name, drawable = literal(symbol(parameter)), table[parameter].map(_is_finite)
    table = table[drawable]
    values, errors = table[parameter].to_numpy(), table.validation_error.to_numpy()
    ax = axes_or_new(ax)
    ax.set(xscale=_scale(values, parameter), xlabel=name, ylabel="error")
    _mark_unverified(ax, values[table.status != Status.OPTIMAL])
    if tuning.scoring is not None:
        ax.plot(values, table.validation_score, "^-", color=GREEN, label=literal(tuning.measure))
        ax.set_ylabel("error, and score")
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
    if tuning.scoring is None:
        ax.set_ylim(bottom=0)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    hidden = "" if drawable.all() else f" ({_HARD_MARGIN})"
    ax.set_title(f"Validation curve: {_choice(tuning)}{hidden}", fontsize="medium")
    legend_below(ax)
    return ax


def _draw_heat_map(tuning: Tuning, ax: Axes) -> Axes:
    (across, columns), (up, lines) = [*tuning.varied.items(), ("", [""])][:2]
    table, is_error = tuning.table, tuning.scoring is None
    figures = table.validation_error if is_error else table.validation_score
    cells = figures.to_numpy().reshape(len(columns), len(lines)).T
    mesh = ax.pcolormesh(cells, cmap="viridis_r" if is_error else "viridis")
    bar = ax.figure.colorbar(mesh, ax=ax, label=literal(tuning.measure))
    bar.solids.set_rasterized(False)  # type: ignore[union-attr]
    for axis, name, values in ((ax.xaxis, across, columns), (ax.yaxis, up, lines)):
        labels = [literal(text.cell(each, 3), 16) for each in values]
        axis.set_ticks(np.arange(len(values)) + 0.5, labels, fontsize="small")
        axis.set_label_text(literal(symbol(name)))
    ax.tick_params("x", labelrotation=45 * (len(columns) > 8))
    for place in np.flatnonzero(table.chosen):
        x, y = divmod(place, len(lines))
        ax.scatter(x + 0.5, y + 0.5, 200, marker="*", color="white", edgecolors=INK, label="chosen")
    ax.set_title(
        _choice(tuning) + "\nblank: not verified" * bool(figures.isna().any()), fontsize="medium"
    )
    return ax


def _choice(tuning: Tuning) -> str:
    if tuning.params is None:
        return "nothing was chosen"
    chosen = (f"{symbol(name)} = {text.cell(tuning.params[name], 4)}" for name in tuning.varied)
    test = "" if tuning.test_error is None else f", test error {tuning.test_error:.1%}"
    return literal(", ".join(chosen), 80) + test


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and bool(np.isfinite(float(value)))


def _scale(values: Array, parameter: str) -> str:
    is_wide = len(values) > 0 and 0 < 20 * values.min() < values.max()
    return "log" if parameter in ("C", "lam") or is_wide else "linear"


def draw_shares(ax: Axes, Cs: Array, solutions: list[Solution]) -> None:
    counts, risks = np.array([(s.support_count, s.zero_one_risk) for s in solutions], float).T
    size = 4 * (len(Cs) < _MOST_MARKED)
    ax.plot(Cs, counts / solutions[0].data.n, "o-", color=BLUE, ms=size, label="support vectors")
    ax.plot(Cs, risks, "s-", color=ORANGE, ms=size, label="training error")
    ax.set_ylabel("share of the rows")
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_margin(ax: Axes, Cs: Array, solutions: list[Solution]) -> str:
    draw_shares(ax, Cs, solutions)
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
        style = ".-" if len(Cs) < _MOST_MARKED else "-"
        ax.plot(Cs[known], thetas[:, column], style, label=literal(name, 22))
    ax.set_ylabel("θ")
    legend_below(ax)
    return "θ over C" + (f": the largest {len(largest)} of {d:,}" if len(largest) < d else "")


def _mark_unverified(ax: Axes, values: Array) -> None:
    if len(values):
        whole_height = ax.get_xaxis_transform()
        ax.vlines(values, 0, 1, ALARM, "dotted", label="not verified", transform=whole_height)
