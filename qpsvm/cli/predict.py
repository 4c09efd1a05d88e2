"""`qpsvm predict`."""

from collections import deque
from collections.abc import Iterator
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Annotated, Any

import typer

from qpsvm.cli.destinations import Output, require_destinations, write
from qpsvm.cli.options import Json
from qpsvm.cli.output import finish, note, with_progress
from qpsvm.cli.reading import File, FileOptions, Scheduler, on_scheduler


def predict(
    model: Annotated[Path, typer.Argument(help="A model that --save wrote.")],
    file: File,
    *,
    output: Output = None,
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", help="Copy this column into the predictions.", metavar="COLUMN"),
    ] = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    reading: FileOptions,
) -> None:
    """Label a file's rows with a saved model, and score it if the file has labels."""
    from qpsvm.core.solution import Status
    from qpsvm.io.models.model import load
    from qpsvm.io.readers.read import read_for_model
    from qpsvm.studies.predictions import predict_parts, predict_table, write_csv

    require_destinations(output, inputs=[model, file])
    solution = load(model)
    trained, options = solution.data.inputs, reading.read_options()
    with on_scheduler(scheduler, file):
        table = with_progress(
            f"Reading {file}", lambda _: read_for_model(file, trained, options, ids or ())
        )
        summaries: list[Any] = []

        def parts() -> Iterator[Any]:
            for part in predict_parts(solution, table) if table.parts else [whole]:
                summaries.append(part.summary)
                yield part

        if not table.parts:
            whole = with_progress("Predicting", lambda _: predict_table(solution, table))
        if output is None:
            with_progress("Predicting", lambda _: deque(parts(), maxlen=0))
        write("the predictions", output, partial(write_csv, parts()))
    summary = reduce(add, summaries)
    for each in dict.fromkeys(summary.notes):
        note(each)
    verified = solution.status is Status.OPTIMAL
    if not verified:
        note(f"The model is not a verified optimum: its status is {solution.status}.")
    is_listed = not table.parts and (as_json or output is None)
    finish(whole if is_listed else summary, as_json, verified)
