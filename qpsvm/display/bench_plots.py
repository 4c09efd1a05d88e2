"""Pictures of a benchmark: profiles, convergence, scaling, and time against accuracy."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from formulations.errors import InputError
from qpsvm.bench.row import Outcome
from qpsvm.bench.tables import accuracy_label, short_names
from qpsvm.display.canvas import literal, new_figure, require_kind

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from qpsvm.bench.result import Benchmark

type Styles = dict[str, dict[str, Any]]

_SMALLEST_ERROR = 1e-16
_MARKERS = "osD^vP*X<>h"
_DASHES = ("-", "--", "-.", ":")  # so that curves which coincide all show, also in print
_MOST_PANELS = 36


class Kind(NamedTuple):
    title: str
    caption: str
    draw: Callable[[Axes, pd.DataFrame, Styles], None]


def benchmark_figure(benchmark: Benchmark, kind: str, on_screen: bool = False) -> Figure:
    """A panel for each accuracy or, for convergence, for each problem."""
    require_kind(kind, [*KINDS])
    table = benchmark.table[benchmark.table.outcome != Outcome.UNSUPPORTED]
    if table.empty:
        raise InputError("there is nothing to draw: no solver could pose any problem")
    styles: Styles = {
        solver: {
            "color": f"C{place % 10}",
            "marker": _MARKERS[place % len(_MARKERS)],
            "markersize": 4,
            "linestyle": "" if kind == "accuracy" else _DASHES[place % len(_DASHES)],
        }
        for place, solver in enumerate(table.solver.unique())
    }
    panels = _panels(benchmark, table, kind)
    across = min(len(panels), 3 if len(panels) in (3, 5, 6) else math.ceil(math.sqrt(len(panels))))
    down = math.ceil(len(panels) / across)
    figure = new_figure((1.5 + 3.6 * across, 3.1 * down), on_screen=on_screen)
    for place, (title, rows) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(down, across, place)
        axes.set_title(title, fontsize="medium")
        axes.grid(alpha=0.25)
        KINDS[kind].draw(axes, rows, styles)
    drawn = {line.get_gid() for axes in figure.axes for line in axes.lines}
    names = {k: literal(v) for k, v in short_names(styles).items() if k in drawn}
    handles = [Line2D([], [], **styles[solver]) for solver in names]
    figure.legend(handles, names.values(), loc="outside right upper", handlelength=3)
    return figure


def performance_ratios(table: pd.DataFrame) -> pd.DataFrame:
    """Each solver's time over the best on each problem; infinite where it did not solve it."""
    solved = table.assign(seconds=table.seconds.where(table.outcome == Outcome.SOLVED))
    seconds = solved.pivot(index=["data", "formulation"], columns="solver", values="seconds")
    return seconds.div(seconds.min(axis=1), axis=0).fillna(math.inf)


def _panels(benchmark: Benchmark, table: pd.DataFrame, kind: str) -> dict[str, pd.DataFrame]:
    if kind != "convergence":
        modes = table.groupby(table.accuracy.map(accuracy_label), sort=False)
        return {"at the defaults" if k == "defaults" else f"to reach {k}": v for k, v in modes}
    traces, names = benchmark.traces, short_names(table.data)
    problems = [*dict.fromkeys(zip(table.data, table.formulation, strict=True))]
    if len(problems) > _MOST_PANELS:
        problems = problems[:: -(-len(problems) // _MOST_PANELS)]
    return {
        f"{literal(names[data])}\n{literal(form)}": traces[
            (traces.data == data) & (traces.formulation == form)
        ]
        for data, form in problems
    }


def _profile(axes: Axes, table: pd.DataFrame, styles: Styles) -> None:
    ratios = performance_ratios(table)
    end = 2 * np.max(ratios.to_numpy(), where=np.isfinite(ratios.to_numpy()), initial=5.0)
    for solver in ratios:
        reached = np.sort(ratios[solver][np.isfinite(ratios[solver])])
        steps = np.unique([1.0, *reached, end])
        shares = np.searchsorted(reached, steps, side="right") / len(ratios)
        axes.step(steps, shares, where="post", gid=solver, markevery=0.2, **styles[solver])
    axes.set(xscale="log", xlim=(0.9, end), ylim=(-0.03, 1.03))
    axes.set(xlabel="multiple of the best time", ylabel="share of problems solved")


def _convergence(axes: Axes, traces: pd.DataFrame, styles: Styles) -> None:
    for solver, rows in traces[np.isfinite(traces.error)].sort_values("seconds").groupby("solver"):
        least = rows.error.cummin().clip(lower=_SMALLEST_ERROR)
        spacing = 0.1 if len(rows) > 30 else None
        axes.plot(rows.seconds, least, gid=solver, markevery=spacing, **styles[solver])
    _label_logarithmic(axes, "seconds", "least true error so far")


def _time_against_error(axes: Axes, table: pd.DataFrame, styles: Styles) -> None:
    answered = table[np.isfinite(table.error) & np.isfinite(table.measured_seconds)]
    for solver, rows in answered.groupby("solver"):
        errors = rows.error.clip(lower=_SMALLEST_ERROR)
        axes.plot(errors, rows.measured_seconds, gid=solver, **styles[solver])
    _label_logarithmic(axes, "true error", "seconds")


def _scaling(axes: Axes, table: pd.DataFrame, styles: Styles) -> None:
    along, fixed = ("d", "n") if table.d.nunique() > table.n.nunique() == 1 else ("n", "d")
    for (solver, _), rows in table[table.outcome == Outcome.SOLVED].groupby(["solver", fixed]):
        typical = np.exp(np.log(rows.seconds).groupby(rows[along]).mean())
        axes.plot(typical.index, typical, gid=solver, **styles[solver])
    _label_logarithmic(axes, "rows, n" if along == "n" else "columns, d", "seconds")


def _label_logarithmic(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up)
    if axes.lines:
        axes.set(xscale="log", yscale="log")
        axes.tick_params(which="minor", labelbottom=False)
    else:
        axes.text(0.5, 0.5, "no cell to show", ha="center", transform=axes.transAxes)


KINDS = {
    "profile": Kind(
        "Performance profiles",
        "The share of problems that each solver solved within a given multiple of the best "
        "time. Higher is better. A problem that a solver cannot pose counts as not solved.",
        _profile,
    ),
    "convergence": Kind(
        "Convergence",
        "The least error that each solver had reached by each time, from its iterates or from its "
        f"solves at each tolerance. Errors below {_SMALLEST_ERROR:g} are drawn there.",
        _convergence,
    ),
    "accuracy": Kind(
        "Time against accuracy",
        "Every answer, right or wrong, at its measured time. Lower left is better.",
        _time_against_error,
    ),
    "scaling": Kind(
        "Time against size",
        "Solved cells only. A line joins a solver's geometric means on data of the same width.",
        _scaling,
    ),
}
