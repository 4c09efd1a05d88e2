"""`qpsvm predict`."""

from pathlib import Path
from typing import Annotated

import typer

from qpsvm.cli.destinations import Output, require_destinations, write
from qpsvm.cli.options import Json
from qpsvm.cli.output import finish, note, with_progress
from qpsvm.cli.reading import File, FileOptions


def predict(
    model: Annotated[Path, typer.Argument(help="A model that --save wrote.")],
    file: File,
    *,
    output: Output = None,
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", help="Copy this column into the predictions.", metavar="COLUMN"),
    ] = None,
    as_json: Json = False,
    reading: FileOptions,
) -> None:
    """Label a file's rows with a saved model, and score it if the file has labels."""
    from qpsvm.core.solution import Status
    from qpsvm.io.models.model import load
    from qpsvm.io.readers.read import read_for_model
    from qpsvm.studies.predictions import predict_table

    require_destinations(output, inputs=[model, file])
    solution = load(model)
    trained, options = solution.data.inputs, reading.read_options()
    table = with_progress(
        f"Reading {file}", lambda _: read_for_model(file, trained, options, ids or ())
    )
    predictions = with_progress("Predicting", lambda _: predict_table(solution, table))
    for each in predictions.notes:
        note(each)
    verified = solution.status is Status.OPTIMAL
    if not verified:
        note(f"The model is not a verified optimum: its status is {solution.status}.")
    write("the predictions", output, predictions.write_csv)
    finish(predictions if as_json or output is None else predictions.summary, as_json, verified)
