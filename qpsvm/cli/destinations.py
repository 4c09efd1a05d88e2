"""The options that name a file to write. Each is checked before the work starts."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from formulations.errors import InputError
from qpsvm.atomic import require_writable
from qpsvm.cli.options import options_in
from qpsvm.cli.output import note, with_progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from qpsvm.core.solution import Classifier


_file = options_in("Files to write", metavar="FILE")

Save = Annotated[Path | None, _file("Keep the model, for `qpsvm predict`.")]
Plot = Annotated[Path | None, _file("Draw a picture: .png, .svg or .pdf.")]
Report = Annotated[Path | None, _file("Write a self-contained page.", metavar="FILE.html")]
Output = Annotated[Path | None, _file("Write the predictions as CSV.", "--output", "-o")]


def require_destinations(*paths: Path | None, inputs: Sequence[str | Path]) -> None:
    """Refuse a path that cannot be written, is named twice, or may be read by the command."""
    read, written = [each for each in inputs if Path(each).is_file()], set()
    folders = [Path(each).resolve() for each in inputs if each and Path(each).is_dir()]
    for path in filter(None, paths):
        require_writable(path)
        target = path.resolve()
        if target.exists() and any(map(target.samefile, read)):
            raise InputError(f"cannot write {path}: it is also an input")
        if target.suffix.lower().startswith((".parq", ".pq")) and any(
            map(target.is_relative_to, folders)
        ):
            raise InputError(f"cannot write {path}: it is among the files that are read")
        if target.suffix.lower() == ".py":  # the user's FILE.py, or whatever that imports
            raise InputError(
                f"cannot write {path}: a .py file is code, which is only ever an input"
            )
        if target in written:
            raise InputError(f"cannot write {path}: it is also another output")
        written.add(target)


def require_picture(path: Path | None) -> None:
    if path is not None:
        from qpsvm.display.canvas import picture_format

        picture_format(path)


def write(what: str, path: Path | None, writer: Callable[[Path], None]) -> None:
    """Write a file, if one was asked for, and say so."""
    if path is not None:
        with_progress(f"Writing {path}", lambda _: writer(path))
        note(f"Wrote {what} to {path}.")


def write_picture(path: Path | None, draw: Callable[[], "Figure"]) -> None:
    if path is not None:
        from qpsvm.display.canvas import write_figure

        write("the picture", path, lambda to: write_figure(draw(), to))


def save_model(solution: "Classifier | None", path: Path | None) -> None:
    if solution is not None and solution.has_classifier:
        write("the model", path, solution.save)
    elif path is not None:
        note(f"{path} was not written: there is no classifier to save.")
