"""The options that name a file to write. Each is checked before the work starts."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from formulations.errors import InputError
from qpsvm.atomic import require_writable
from qpsvm.cli.output import note

if TYPE_CHECKING:
    from qpsvm.solution import Solution


def _file(words: str, *names: str, metavar: str = "FILE") -> Any:
    return typer.Option(*names, help=words, metavar=metavar, rich_help_panel="Files to write")


Save = Annotated[Path | None, _file("Keep the model, for `qpsvm predict`.")]
Output = Annotated[Path | None, _file("Write the predictions as CSV.", "--output", "-o")]


def require_destinations(*paths: Path | None, inputs: Iterable[str | Path]) -> None:
    """Refuse a path that cannot be written, is named twice, or is one of the command's inputs."""
    taken = {Path(each).resolve(): "an input" for each in inputs if Path(each).is_file()}
    for path in filter(None, paths):
        require_writable(path)
        if path.resolve() in taken:
            raise InputError(f"cannot write {path}: it is also {taken[path.resolve()]}")
        taken[path.resolve()] = "another output"


def save_model(solution: "Solution", path: Path | None) -> None:
    if path is None:
        return
    if solution.theta0 is None:
        note(f"{path} was not written: there is no classifier to save.")
    else:
        solution.save(path)
        note(f"Saved the model to {path}.")
