"""`qpsvm explain`."""

from typing import Annotated

import typer

from formulations.errors import InputError
from qpsvm.cli.options import Json, Name, ProblemOptions
from qpsvm.cli.output import finish, with_progress
from qpsvm.cli.reading import DataOptions, File


def explain(
    file: File = "",
    *,
    formulation: Name = "soft",
    latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX in place of text.")] = False,
    as_json: Json = False,
    problem: ProblemOptions,
    reading: DataOptions,
) -> None:
    """Show the primal, its Lagrangian, the KKT conditions and the dual, and work an example."""
    from qpsvm.explaining.explain import explain as run

    if latex and as_json:
        raise InputError("give --latex or --json, not both: the JSON holds the LaTeX too")
    if not file and reading != DataOptions():
        raise InputError("the options for reading and classes need a file")
    data = reading.read(file, problem.kernel) if file else None
    if formulation.lower().startswith("hinge") and problem.lam is None:
        if data is None:
            raise InputError("without a file there is no n to match λ to C: give --lam")
        problem = problem.with_exact_C()
    chosen = problem.formulation(formulation, data)
    found = with_progress("Solving exactly", lambda _: run(chosen, data))
    finish(found.to_latex() if latex else found, as_json)
