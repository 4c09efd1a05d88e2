"""The list of commands, and the one place where bad input becomes a message."""

import warnings
from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import qpsvm
from formulations.errors import InputError
from qpsvm.cli.bench import bench
from qpsvm.cli.check import check
from qpsvm.cli.compare import compare
from qpsvm.cli.explain import explain
from qpsvm.cli.export import export
from qpsvm.cli.groups import with_option_groups
from qpsvm.cli.output import BAD_INPUT, note, only_results_on_stdout, take_stdout
from qpsvm.cli.path import path
from qpsvm.cli.predict import predict
from qpsvm.cli.solve import solve
from qpsvm.cli.tune import tune

COMMANDS: list[Callable[..., None]] = [
    solve,
    explain,
    compare,
    path,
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


class _EachOptionOnce(TyperCommand):
    """By default the last value of an option would silently replace the others."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not option.multiple:
                note(f"Error: {option.opts[0]} is given {count} times, and takes one value")
                raise typer.Exit(BAD_INPUT)
        return super().parse_args(ctx, args)


def _reporting_bad_input(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**values: Any) -> None:
        try:
            # The command owns its process. A letter that a font lacks shows as a box, and a column
            # of mixed types is read again.
            warnings.filterwarnings("ignore", "Glyph .* missing from|Columns .* mixed types")
            with only_results_on_stdout():
                command(**values)
        except (InputError, OSError) as error:
            note(f"Error: {error}")
            raise typer.Exit(BAD_INPUT) from None
        except MemoryError as error:
            note(f"Error: out of memory. {error}")
            raise typer.Exit(BAD_INPUT) from None

    return guarded


for _command in COMMANDS:
    app.command(cls=_EachOptionOnce)(_reporting_bad_input(with_option_groups(_command)))


def main() -> None:
    take_stdout()
    app(prog_name="qpsvm")
