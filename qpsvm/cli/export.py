"""`qpsvm export`."""

from pathlib import Path
from typing import Annotated

import typer

from qpsvm.cli.destinations import require_destinations
from qpsvm.cli.options import Json, Name, ProblemOptions
from qpsvm.cli.output import finish, note, with_progress
from qpsvm.cli.reading import DataOptions, File


def export(
    file: File,
    *,
    outputs: Annotated[
        list[Path],
        typer.Option("--output", "-o", help="An .npz or .mps file; repeatable.", metavar="FILE"),
    ],
    formulation: Name = "soft",
    as_json: Json = False,
    problem: ProblemOptions,
    reading: DataOptions,
) -> None:
    """Write a formulation's quadratic program, for a solver outside Python."""
    from qpsvm.io.export import quadratic_program, require_format

    require_destinations(*outputs, inputs=[file])
    for path in outputs:
        require_format(path)
    data = reading.read(file, problem.kernel)
    note(f"Read {data.summary}.")
    chosen = problem.formulation(formulation, data)
    program = with_progress("Building the matrices", lambda _: quadratic_program(chosen, data))
    with_progress("Writing", lambda _: [*map(program.save, outputs)])
    note(f"Wrote {' and '.join(map(str, outputs))}.")
    finish(program, as_json)
