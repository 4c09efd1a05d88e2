"""`qpsvm path`."""

from typing import Annotated, Any

from qpsvm.cli.destinations import Plot, require_destinations, require_picture, write_picture
from qpsvm.cli.options import Json, Name, TimeLimit, Tol, solving_option
from qpsvm.cli.output import finish, with_progress
from qpsvm.cli.reading import DataOptions, File
from qpsvm.cli.tune import GridOptions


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
    """Follow the hinge's exact path over C; or solve any formulation at a list of values."""
    from formulations.hinge import C_from_lam
    from qpsvm.studies.path import path as run

    require_destinations(plot, inputs=[file])
    require_picture(plot)
    data = reading.read(file, problem.kernel)
    chosen, grid = problem.formulation_and_grid(formulation, data)
    if "lam" in grid and "C" not in grid:
        total = float(data.weights.sum())
        grid["C"] = [C_from_lam(each, total, half=problem.half) for each in grid.pop("lam")]
    if len(grid) > 1 and len(grid.get("C", ())) == 1:
        chosen = chosen.with_C(grid.pop("C")[0], float(data.weights.sum()))
    settings: dict[str, Any] = {
        "tol": tol,
        "time_limit": time_limit,
        "max_breakpoints": max_breakpoints,
    }
    found: Any = with_progress(
        "Following the path", lambda _: run(chosen, data, grid=grid or None, **settings)
    )
    if plot:
        from qpsvm.display.canvas import new_figure
        from qpsvm.display.whole_path import path_figure

        figure = found.plot(new_figure().add_subplot()).figure if grid else path_figure(found)
        write_picture(plot, lambda: figure)
    finish(found, as_json, found.complete)
