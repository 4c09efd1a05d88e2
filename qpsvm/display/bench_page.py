"""A benchmark as one self-contained HTML page."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qpsvm import text
from qpsvm.bench import result
from qpsvm.bench.result import Benchmark, accuracy_label
from qpsvm.bench.row import Outcome
from qpsvm.display import page

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_SMALLEST_ERROR = 1e-16
_MARKERS = "osD^vP*X<>h"
_DASHES = ("-", "--", "-.", ":")
_PANELS_ACROSS = 2


def write_benchmark_page(benchmark: Benchmark, path: str | os.PathLike[str]) -> None:
    page.write_page(path, "qpsvm benchmark", _parts(benchmark))


def performance_ratios(table: pd.DataFrame) -> pd.DataFrame:
    """Each solver's time over the best on each problem; infinite where it did not solve it."""
    solved = table.assign(seconds=table.seconds.where(table.outcome == Outcome.SOLVED))
    seconds = solved.pivot(index=["data", "formulation"], columns="solver", values="seconds")
    return seconds.div(seconds.min(axis=1), axis=0).fillna(math.inf)


def _parts(benchmark: Benchmark) -> Iterator[str]:
    first, table = benchmark.rows[0], benchmark.table
    yield page.paragraph(
        f"{len(table)} cells. Threads for each solver: {first.threads}. Time limit: "
        f"{first.time_limit:g} s. The error is the objective above the verified optimum, relative, "
        "recomputed from what the solver returned. A cell is solved if its error is within the "
        "accuracy asked for; at the solver's defaults, within 1e-6."
    )
    for title, caption, frame in (
        ("Summary", result.SUMMARY_CAPTION, benchmark.summary),
        ("Was the status true?", result.HONESTY_CAPTION, benchmark.honesty),
    ):
        header, *lines = result.frame_lines(frame)
        yield from (page.heading(title), page.paragraph(caption), page.table(header, lines))

    posed = table[table.outcome != Outcome.UNSUPPORTED]
    if len(posed):
        yield from _figures(posed.assign(mode=posed.accuracy.map(accuracy_label)))

    yield page.heading("Versions and hardware")
    for machine in benchmark.machines:
        yield page.paragraph(f"{machine.host}: {machine.hardware}. {machine.versions}.")
    yield page.heading("Every cell")
    header, *lines = result.cell_lines(benchmark.rows)
    extras = (("yes" if row.verified else "no", row.host, row.message) for row in benchmark.rows)
    rows = ([*line, *extra] for line, extra in zip(lines, extras, strict=True))
    yield page.table([*header, "verified", "host", "message"], rows)


def _figures(table: pd.DataFrame) -> Iterator[str]:
    styles: dict[str, Any] = {
        solver: {"color": f"C{place % 10}", "marker": _MARKERS[place % len(_MARKERS)]}
        for place, solver in enumerate(table.solver.unique())
    }
    for title, caption, draw in (
        (
            "Performance profiles",
            "The share of problems that each solver solved within a given multiple of the best "
            "time. Higher is better. A problem that a solver cannot pose counts as not solved.",
            _profile,
        ),
        (
            "Time against accuracy",
            "Every answer, right or wrong, at its measured time. Lower left is better. "
            f"Errors below {_SMALLEST_ERROR:g} are drawn there.",
            _time_against_error,
        ),
        (
            "Time against n",
            "Solved cells only. A line joins a solver's geometric means on data of the same width.",
            _time_against_size,
        ),
    ):
        modes = table.groupby("mode", sort=False)
        across, down = min(len(modes), _PANELS_ACROSS), math.ceil(len(modes) / _PANELS_ACROSS)
        figure = Figure(figsize=(2 + 4.5 * across, 3.6 * down), layout="constrained")
        for place, (mode, rows) in enumerate(modes, start=1):
            axes = figure.add_subplot(down, across, place)
            axes.set_title("at the defaults" if mode == "defaults" else f"to reach {mode}")
            axes.grid(alpha=0.25)
            draw(axes, rows, styles)
        handles = [Line2D([], [], **style) for style in styles.values()]
        legend = figure.legend(handles, ["name"] * len(styles), loc="outside right upper")
        for label, solver in zip(legend.get_texts(), styles, strict=True):
            label.set(text=text.printable(solver), parse_math=False)  # a name is not markup
        yield from (page.heading(title), page.paragraph(caption), page.picture(figure, title))


def _profile(axes: Axes, table: pd.DataFrame, styles: dict[str, Any]) -> None:
    ratios = performance_ratios(table)
    end = 2 * np.max(ratios.to_numpy(), where=np.isfinite(ratios.to_numpy()), initial=5.0)
    for place, solver in enumerate(ratios):
        reached = np.sort(ratios[solver][np.isfinite(ratios[solver])])
        steps = np.unique([1.0, *reached, end])
        shares = np.searchsorted(reached, steps, side="right") / len(ratios)
        dashes = _DASHES[place % len(_DASHES)]  # so that curves which coincide all show
        axes.step(steps, shares, where="post", linestyle=dashes, markersize=3, **styles[solver])
    axes.set(xscale="log", xlim=(0.9, end), ylim=(-0.03, 1.03))
    axes.set(xlabel="multiple of the best time", ylabel="share of problems solved")


def _time_against_error(axes: Axes, table: pd.DataFrame, styles: dict[str, Any]) -> None:
    answered = table[np.isfinite(table.error) & np.isfinite(table.measured_seconds)]
    for solver, rows in answered.groupby("solver"):
        errors = rows.error.clip(lower=_SMALLEST_ERROR)
        axes.plot(errors, rows.measured_seconds, linestyle="", alpha=0.7, **styles[solver])
    _label_logarithmic(axes, "true error", len(answered))


def _time_against_size(axes: Axes, table: pd.DataFrame, styles: dict[str, Any]) -> None:
    solved = table[table.outcome == Outcome.SOLVED]
    for (solver, _), rows in solved.groupby(["solver", "d"]):
        axes.plot(rows.n, rows.seconds, linestyle="", markersize=4, alpha=0.5, **styles[solver])
        typical = np.exp(np.log(rows.seconds).groupby(rows.n).mean())
        axes.plot(typical.index, typical, color=styles[solver]["color"])
    _label_logarithmic(axes, "rows, n", len(solved))


def _label_logarithmic(axes: Axes, across: str, points: int) -> None:
    axes.set(xlabel=across, ylabel="seconds")
    if points:
        axes.set(xscale="log", yscale="log")
    else:
        axes.text(0.5, 0.5, "no cell to show", ha="center", transform=axes.transAxes)
