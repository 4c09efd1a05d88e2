"""`qpsvm compare`."""

import math
from dataclasses import replace
from typing import Annotated

import typer

from qpsvm.catalog import STANDARD
from qpsvm.cli.destinations import (
    Plot,
    Report,
    require_destinations,
    require_picture,
    write,
    write_picture,
)
from qpsvm.cli.options import NAMES, Json, PricesOptions, SolveOptions
from qpsvm.cli.output import finish, note, show, with_progress
from qpsvm.cli.reading import DataOptions, File


def compare(
    file: File = "",
    *,
    formulations: Annotated[
        list[str] | None,
        typer.Option("--formulation", "-f", help=f"{NAMES}; repeatable. By default the five."),
    ] = None,
    solvers: Annotated[
        list[str] | None,
        typer.Option("--solver", help="Repeatable. By default clarabel and, if it suits, osqp."),
    ] = None,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Add the perceptron, with its margin.")
    ] = False,
    plot: Plot = None,
    report: Report = None,
    as_json: Json = False,
    problem: PricesOptions,
    solving: SolveOptions,
    reading: DataOptions,
) -> None:
    """Solve several formulations with several solvers, and say which agree."""
    from qpsvm.studies import compare as study

    require_destinations(plot, report, inputs=[file])
    require_picture(plot)
    if not file:
        file = "iris"
        note("No file given: using the bundled iris data.")
        if reading.positive is None and reading.classes is None:
            reading = replace(reading, positive="setosa")
    data = reading.read(file, problem.kernel)
    has_lam = math.inf not in (problem.C or ())
    names = formulations or [kind.name for kind in STANDARD if has_lam or kind.name != "hinge"]
    if not formulations and problem.kernel.lower() != "linear":
        names = [name for name in names if name.endswith("-dual")]
    chosen = problem.grid(names, data, paired=True)
    comparison = with_progress(
        "Loading the solvers",
        lambda say: study.compare(
            chosen,
            data,
            solvers=solvers or None,
            baseline=baseline,
            progress=say,
            echo=None if as_json else show,
            **vars(solving),
        ),
    )
    if plot or report:
        from qpsvm.display import panels, reports

        write_picture(plot, lambda: panels.comparison_figure(comparison))
        write(
            "the report", report, lambda to: reports.write_comparison_report(comparison, to, file)
        )
    finish(comparison if as_json else comparison.footer, as_json, comparison.agree)
