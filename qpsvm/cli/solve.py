"""`qpsvm solve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from formulations.errors import InputError
from qpsvm import text
from qpsvm.cli.destinations import (
    Plot,
    Report,
    Save,
    require_destinations,
    require_picture,
    save_model,
    write,
    write_picture,
)
from qpsvm.cli.options import Json, Name, ProblemOptions, SolveOptions, Solver
from qpsvm.cli.output import finish, with_progress
from qpsvm.cli.reading import DataOptions, File, Multiclass, Scheduler, on_scheduler

if TYPE_CHECKING:
    from qpsvm.core.solution import Solution


_CALLOUTS: dict[str, dict[str, Any]] = {
    "arrow": {"arrow": True},
    "equations": {"equations": True},
    "bracket": {"bracket": True},
    "rows": {"labels": True},
    "alpha": {"labels": "alpha"},
}


def solve(
    file: File,
    *,
    formulation: Name = "soft",
    solver: Solver = "auto",
    multiclass: Multiclass = None,
    points: Annotated[bool, typer.Option("--points", help="Also list every row.")] = False,
    exact: Annotated[
        bool, typer.Option("--exact", help="Also give the answer in fractions.")
    ] = False,
    save: Save = None,
    plot: Plot = None,
    show: Annotated[
        list[str] | None,
        typer.Option(help=f"Add to the picture; repeatable: {', '.join(_CALLOUTS)}."),
    ] = None,
    report: Report = None,
    scheduler: Scheduler = None,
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
    callouts = _callouts(show or [], plot)
    if (multiclass or Path(file).is_dir()) and (points or exact or plot or report):
        raise InputError("--points, --exact, --plot and --report are for two classes in one file")
    if exact and formulation.lower() == "hinge":
        problem = problem.with_exact_C()
    with on_scheduler(scheduler, file):
        data = reading.read(file, problem.kernel, multiclass=multiclass)
        chosen = problem.formulation(formulation, data)
        solution = with_progress(
            f"Solving {chosen!r}", lambda _: run(chosen, data, solver=solver, **vars(solving))
        )
    save_model(solution, save)
    if plot or report:
        from qpsvm.display import panels, reports
        from qpsvm.display.callouts import Callouts

        write_picture(plot, lambda: panels.solution_figure(solution, Callouts(**callouts)))
        write("the report", report, lambda to: reports.write_solution_report(solution, to, file))
    fractions = with_progress("Solving exactly", lambda _: solution.exact()) if exact else None
    frame = solution.points.reset_index() if points and solution.margins is not None else None
    finish(_shown(solution, fractions, frame, as_json), as_json, solution.status is Status.OPTIMAL)


def _callouts(names: list[str], plot: object) -> dict[str, Any]:
    if names and not plot:
        raise InputError("--show adds to a picture: give --plot too")
    if not set(names) <= set(_CALLOUTS) or {"rows", "alpha"} <= set(names):
        raise InputError("--show takes arrow, equations, bracket, and one of rows and alpha")
    return {key: value for name in names for key, value in _CALLOUTS[name].items()}


def _shown(solution: "Solution", fractions: object, frame: Any, as_json: bool) -> object:
    if as_json:
        more = {"exact": fractions, "points": None if frame is None else frame.to_dict("records")}
        return solution.to_dict() | {name: each for name, each in more.items() if each is not None}
    table = (
        None if frame is None else text.long_table({name: frame[name].to_numpy() for name in frame})
    )
    return "\n\n".join(str(part) for part in (solution, fractions, table) if part is not None)
