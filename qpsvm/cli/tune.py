"""`qpsvm tune`."""

import os
from dataclasses import dataclass, replace
from typing import Annotated, Any

import typer

from formulations.numbers import number
from qpsvm.cli.destinations import (
    Plot,
    Save,
    require_destinations,
    require_picture,
    save_model,
    write,
)
from qpsvm.cli.options import (
    NUMBER,
    Json,
    ProblemOptions,
    Solver,
    TimeLimit,
    Tol,
    options_in,
    problem_option,
    solving_option,
)
from qpsvm.cli.output import finish, with_progress
from qpsvm.cli.reading import DataOptions, File

_option = options_in("The split")


def _grid_option(name: str, default: str) -> Any:
    words = f"Values, with commas or repeated. For tune, by default {default}."
    return problem_option(words, name, metavar="VALUES")


@dataclass(frozen=True)
class GridOptions(ProblemOptions):
    """The problem's options, with a list of texts for each of C and λ."""

    C: Annotated[list[str] | None, _grid_option("-C", "0.001 to 1000")] = None  # type: ignore[assignment]
    lam: Annotated[list[str] | None, _grid_option("--lam", "1 to 1e-6, for hinge")] = None  # type: ignore[assignment]


@dataclass(frozen=True)
class SplitOptions:
    folds: Annotated[int | None, _option("Cross-validate with this many folds.")] = None
    validation_size: Annotated[
        float | None, _option("Share of rows; 0.2 by default.", **NUMBER)
    ] = None
    test_size: Annotated[float | None, _option("Share of rows; 0.2 by default.", **NUMBER)] = None
    seed: Annotated[int, _option("The same seed gives the same split.")] = 0


def tune(
    file: File,
    *,
    formulation: Annotated[
        str | None,
        typer.Option("--formulation", "-f", help="Any with a C or a λ: soft, or with --lam hinge."),
    ] = None,
    solver: Solver = "auto",
    tol: Tol = 1e-8,
    time_limit: TimeLimit = None,
    jobs: Annotated[int, solving_option("Workers; -1 for every core.")] = 1,
    save: Save = None,
    plot: Plot = None,
    as_json: Json = False,
    problem: GridOptions,
    splitting: SplitOptions,
    reading: DataOptions,
) -> None:
    """Choose C or λ on held-out rows, then test the choice once."""
    from qpsvm.studies import tune as study

    require_destinations(save, plot, inputs=[file])
    require_picture(plot)
    grid_of_C, grid_of_lam = numbers_in("-C", problem.C), numbers_in("--lam", problem.lam)
    raw = replace(reading, standardize=False)  # each training part is standardized on its own
    data = raw.for_kernel(problem.kernel).read_with_progress(file)
    name = formulation or ("hinge" if problem.lam else "soft")
    chosen = replace(problem, C=None, lam=None).formulation(name, data)
    # After a Ctrl-C, joblib's tracker cleans up for the workers, and need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    tuning = with_progress(
        "Tuning",
        lambda _: study.tune(
            chosen,
            data,
            Cs=grid_of_C,
            lams=grid_of_lam,
            standardize=reading.standardize,
            n_jobs=jobs,
            solver=solver,
            tol=tol,
            time_limit=time_limit,
            **vars(splitting),
        ),
    )
    save_model(tuning.solution, save)
    if plot:
        from qpsvm.display.canvas import new_figure, write_figure

        figure = new_figure()
        tuning.plot(figure.add_subplot())
        write("the picture", plot, lambda to: write_figure(figure, to))
    finish(tuning, as_json, tuning.ok)


def numbers_in(option: str, given: list[str] | None) -> list[float] | None:
    if not given:
        return None
    try:
        return [number(value) for value in ",".join(given).split(",")]
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None
