"""`qpsvm solve`."""

from typing import TYPE_CHECKING, Annotated

import typer

from qpsvm.cli.destinations import (
    Plot,
    Report,
    Save,
    require_destinations,
    require_picture,
    save_model,
    write,
)
from qpsvm.cli.options import Json, Name, ProblemOptions, SolveOptions, Solver
from qpsvm.cli.output import finish, with_progress
from qpsvm.cli.reading import DataOptions, File

if TYPE_CHECKING:
    from qpsvm.core.solution import Solution


def solve(
    file: File,
    *,
    formulation: Name = "soft",
    solver: Solver = "auto",
    points: Annotated[bool, typer.Option("--points", help="Also list every row.")] = False,
    save: Save = None,
    plot: Plot = None,
    report: Report = None,
    as_json: Json = False,
    problem: ProblemOptions,
    solving: SolveOptions,
    reading: DataOptions,
) -> None:
    """Solve one formulation and check the answer."""
    from qpsvm.core.solution import Status
    from qpsvm.core.solve import solve as run

    require_destinations(save, plot, report, inputs=[file])
    require_picture(plot)
    data = reading.read_with_progress(file)
    chosen = problem.formulation(formulation, data)
    solution = with_progress(
        f"Solving {chosen!r}", lambda _: run(chosen, data, solver=solver, **vars(solving))
    )
    save_model(solution, save)
    if plot or report:
        from qpsvm.display import panels, reports
        from qpsvm.display.canvas import write_figure

        write("the picture", plot, lambda to: write_figure(panels.solution_figure(solution), to))
        write("the report", report, lambda to: reports.write_solution_report(solution, to, file))
    listed = points and solution.margins is not None
    finish(
        _with_points(solution, as_json) if listed else solution,
        as_json,
        solution.status is Status.OPTIMAL,
    )


def _with_points(solution: "Solution", as_json: bool) -> object:
    from qpsvm import text

    frame = solution.points.reset_index()
    if as_json:
        return solution.to_dict() | {"points": frame.to_dict("records")}
    return f"{solution}\n\n{text.long_table({name: frame[name].to_numpy() for name in frame})}"
