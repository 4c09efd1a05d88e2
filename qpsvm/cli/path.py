"""`qpsvm path`."""

from dataclasses import replace
from typing import Annotated, Any

from qpsvm.cli.destinations import Plot, require_destinations, require_picture, write
from qpsvm.cli.options import Json, Name, TimeLimit, Tol, solving_option
from qpsvm.cli.output import finish, with_progress
from qpsvm.cli.reading import DataOptions, File
from qpsvm.cli.tune import GridOptions, numbers_in


def path(
    file: File,
    *,
    formulation: Name = "soft",
    max_breakpoints: Annotated[
        int | None, solving_option("Stop the whole path here; by default at 100,000.")
    ] = None,
    tol: Tol = 1e-8,
    time_limit: TimeLimit = None,
    plot: Plot = None,
    as_json: Json = False,
    problem: GridOptions,
    reading: DataOptions,
) -> None:
    """Follow the hinge's exact path over C; or, with -C, solve any formulation at those values."""
    from formulations.hinge import C_from_lam
    from qpsvm.studies.path import path as run

    require_destinations(plot, inputs=[file])
    require_picture(plot)
    data = reading.for_kernel(problem.kernel).read_with_progress(file)
    chosen = replace(problem, C=None, lam=None).formulation(formulation, data)
    Cs = numbers_in("-C", problem.C) or []
    total = float(data.weights.sum())
    Cs += [
        C_from_lam(each, total, half=problem.half)
        for each in numbers_in("--lam", problem.lam) or ()
    ]
    settings: dict[str, Any] = {
        "tol": tol,
        "time_limit": time_limit,
        "max_breakpoints": max_breakpoints,
    }
    found: Any = with_progress(
        "Following the path", lambda _: run(chosen, data, Cs=Cs or None, **settings)
    )
    if plot:
        from qpsvm.display.canvas import new_figure, write_figure
        from qpsvm.display.whole_path import path_figure

        figure = found.plot(new_figure().add_subplot()).figure if Cs else path_figure(found)
        write("the picture", plot, lambda to: write_figure(figure, to))
    finish(found, as_json, found.complete)
