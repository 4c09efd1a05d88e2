"""The options that name a file to write. Each is checked before the work starts."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from formulations.errors import InputError
from qpsvm.atomic import require_writable
from qpsvm.cli.options import options_in
from qpsvm.cli.output import note, with_progress

if TYPE_CHECKING:
    from qpsvm.core.solution import Solution


_file = options_in("Files to write", metavar="FILE")

Save = Annotated[Path | None, _file("Keep the model, for `qpsvm predict`.")]
Plot = Annotated[Path | None, _file("Draw a picture: .png, .svg or .pdf.")]
Report = Annotated[Path | None, _file("Write a self-contained page.", metavar="FILE.html")]
Output = Annotated[Path | None, _file("Write the predictions as CSV.", "--output", "-o")]


def require_destinations(*paths: Path | None, inputs: Iterable[str | Path]) -> None:
    """Refuse a path that cannot be written, is named twice, or is one of the command's inputs."""
    taken = {Path(each).resolve(): "an input" for each in inputs if Path(each).is_file()}
    for path in filter(None, paths):
        require_writable(path)
        if path.resolve() in taken:
            raise InputError(f"cannot write {path}: it is also {taken[path.resolve()]}")
        taken[path.resolve()] = "another output"


def require_picture(path: Path | None) -> None:
    if path is not None:
        from qpsvm.display.canvas import picture_format

        picture_format(path)


def write(what: str, path: Path | None, writer: Callable[[Path], None]) -> None:
    """Write a file, if one was asked for, and say so."""
    if path is not None:
        with warnings.catch_warnings():
            # A letter that the font lacks shows as a box, which says as much as the warning.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            with_progress(f"Writing {path}", lambda _: writer(path))
        note(f"Wrote {what} to {path}.")


def save_model(solution: "Solution | None", path: Path | None) -> None:
    if solution is not None and solution.theta0 is not None:
        write("the model", path, solution.save)
    elif path is not None:
        note(f"{path} was not written: there is no classifier to save.")
