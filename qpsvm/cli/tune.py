"""`qpsvm tune`."""

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from formulations.numbers import number
from qpsvm.cli.destinations import (
    Plot,
    Save,
    require_destinations,
    require_picture,
    save_model,
    write_picture,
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
from qpsvm.cli.reading import DataOptions, File, Multiclass

if TYPE_CHECKING:
    from formulations.formulation import Formulation
    from qpsvm.data.dataset import Dataset

_option = options_in("The split")


def _grid_option(name: str, default: str) -> Any:
    words = f"Values, with commas or repeated. For tune, by default {default}."
    return problem_option(words, name, metavar="VALUES")


@dataclass(frozen=True)
class GridOptions(ProblemOptions):
    """The problem's options, with a list of texts for each of C, λ and γ."""

    C: Annotated[list[str] | None, _grid_option("-C", "0.001 to 1000")] = None  # type: ignore[assignment]
    lam: Annotated[list[str] | None, _grid_option("--lam", "1 to 1e-6, for hinge")] = None  # type: ignore[assignment]
    gamma: Annotated[
        list[str] | None, _grid_option("--gamma", "around scale, if -C is left too")
    ] = None  # type: ignore[assignment]

    def formulation_and_grid(
        self, name: str, data: "Dataset"
    ) -> tuple["Formulation", dict[str, list[Any]]]:
        """Every list of values is in the grid, and so is any C or λ."""
        gammas = ",".join(self.gamma or ()).split(",")
        grid = {"C": numbers_in("-C", self.C), "lam": numbers_in("--lam", self.lam)}
        grid["gamma"] = numbers_in("--gamma", gammas) if len(gammas) > 1 else None
        others = []
        for each in self.others or ():
            setting, _, values = each.partition("=")
            if "," in values and not values.lstrip().startswith(("[", "(")):
                grid[setting], each = numbers_in("--set", [values]), each.partition(",")[0]
            others.append(each)
        fixed: dict[str, Any] = {"C": None, "lam": None, "gamma": gammas[0] or None}
        first = replace(ProblemOptions(**vars(self) | fixed), others=others)
        return first.formulation(name, data), {key: each for key, each in grid.items() if each}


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
        typer.Option("--formulation", "-f", help="Any; by default soft, or with --lam hinge."),
    ] = None,
    scoring: Annotated[
        str | None, _option("Choose by this scikit-learn scorer, such as f1.")
    ] = None,
    groups: Annotated[
        str | None, _option("Keep rows that share this column's value together.", metavar="COLUMN")
    ] = None,
    multiclass: Multiclass = None,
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
    """Choose C, λ, γ or any setting on held-out rows, then test the choice once."""
    from qpsvm.studies import tune as study
    from qpsvm.studies.grids import DEFAULT_PRICES

    require_destinations(save, plot, inputs=[file])
    require_picture(plot)
    raw = replace(reading, standardize=False)  # each training part is standardized on its own
    data = raw.read(file, problem.kernel, multiclass=multiclass, groups=groups)
    name = formulation or ("hinge" if problem.lam else "soft")
    chosen, grid = problem.formulation_and_grid(name, data)
    if (
        grid
        and not grid.keys() & DEFAULT_PRICES.keys()
        and chosen.price_name in chosen.get_params()
    ):
        grid[chosen.price_name] = list(DEFAULT_PRICES[chosen.price_name])
    # After a Ctrl-C, joblib's tracker cleans up for the workers, and need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    tuning = with_progress(
        "Tuning",
        lambda _: study.tune(
            chosen,
            data,
            grid=grid or None,
            scoring=scoring,
            groups=data.extra.get("groups"),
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
        from qpsvm.display.canvas import new_figure

        tuning.plot((figure := new_figure()).add_subplot())
        write_picture(plot, lambda: figure)
    finish(tuning, as_json, tuning.ok)


def numbers_in(option: str, given: list[str] | None) -> list[float] | None:
    if not given:
        return None
    try:
        return [number(value) for value in ",".join(given).split(",")]
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None
