"""The list of commands, and the one place where bad input becomes a message."""

import io
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

import qpsvm
from formulations.errors import InputError
from qpsvm.cli.bench import bench
from qpsvm.cli.check import check
from qpsvm.cli.compare import compare
from qpsvm.cli.export import export
from qpsvm.cli.groups import with_option_groups
from qpsvm.cli.output import BAD_INPUT, note
from qpsvm.cli.predict import predict
from qpsvm.cli.solve import solve
from qpsvm.cli.tune import tune

COMMANDS: list[Callable[..., None]] = [
    solve,
    compare,
    check,
    export,
    tune,
    predict,
    bench,
]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"qpsvm {qpsvm.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Support vector machines as quadratic programs: solved exactly, checked from the data.

    Exit codes: 0 verified, 1 not optimal or not separable, 2 bad input.
    """


def _reporting_bad_input(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**values: Any) -> None:
        try:
            command(**values)
        except (InputError, OSError) as error:
            note(f"Error: {error}")
            raise typer.Exit(BAD_INPUT) from None
        except MemoryError as error:
            note(f"Error: out of memory. {error}")
            raise typer.Exit(BAD_INPUT) from None

    return guarded


for _command in COMMANDS:
    app.command()(_reporting_bad_input(with_option_groups(_command)))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a redirect on Windows has no θ otherwise
    app(prog_name="qpsvm")
