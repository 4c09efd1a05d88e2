"""`qpsvm bench`."""

import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from formulations.errors import InputError
from formulations.numbers import number
from qpsvm.atomic import replacing
from qpsvm.cli.destinations import require_destinations, require_picture, write, write_picture
from qpsvm.cli.options import NAMES, Json, PricesOptions, options_in
from qpsvm.cli.output import INTERRUPTED, finish, note
from qpsvm.cli.reading import DataOptions
from qpsvm.text import printable

if TYPE_CHECKING:
    from qpsvm.bench.result import Benchmark
    from qpsvm.bench.row import Row
    from qpsvm.bench.run import Progress
    from qpsvm.data.dataset import Dataset

_GENERATED = re.compile(r"(?P<kind>[a-z_-]+):(?P<n>\d+(,\d+)*)x(?P<d>\d+)(:(?P<seed>\d+))?")


_option, _grid_option, _output = map(options_in, ("Timing", "The grid", "Output"))


def _each(words: str, *names: str) -> Any:
    return _grid_option(f"{words}; repeatable.", *names)


@dataclass(frozen=True)
class TimingOptions:
    time_limit: Annotated[float | None, _option("Seconds a solve; 60, or the suite's own.")] = None
    repeats: Annotated[int, _option("Timed solves after the warm-up.")] = 3
    long_run: Annotated[float | None, _option("Time a solve once if over these seconds.")] = None
    race: Annotated[bool, _option("Stop a solver that has clearly lost.", "--race")] = False
    threads: Annotated[int, _option("Threads for each solver.")] = 1
    memory_limit: Annotated[float | None, _option("Gigabytes for each worker.")] = None
    jobs: Annotated[int, _option("Cells at a time; 1 gives the cleanest timings.")] = 1
    scheduler: Annotated[str | None, _option("Run on the Dask cluster at this address.")] = None


def bench(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            help="Data files, bundled names, or generated data such as overlapping:1000,10000x20 "
            "(also separable, sparse and badly-scaled). Without any, the quick suite."
        ),
    ] = None,
    *,
    suite: Annotated[str | None, _grid_option("A standard suite: quick or full.")] = None,
    solver: Annotated[
        list[str] | None,
        _each("native, libsvm, liblinear, rehline, one of cvxpy's, qp-NAME, or FILE.py:function"),
    ] = None,
    formulation: Annotated[list[str] | None, _each(NAMES, "--formulation", "-f")] = None,
    accuracy: Annotated[
        list[str] | None, _each("A true error to reach, such as 1e-6, or 'defaults'")
    ] = None,
    sequence: Annotated[
        bool, _grid_option("Solve the values of -C in turn, warm, as one problem.", "--sequence")
    ] = False,
    dual_on: Annotated[str, _grid_option("A dual's matrices: gram or factor.")] = "gram",
    store: Annotated[Path | None, _output("Keep the rows here, and reuse those it has.")] = None,
    redo: Annotated[list[str] | None, _output("Measure this solver's stored rows again.")] = None,
    csv: Annotated[Path | None, _output("Write the rows as CSV.")] = None,
    html: Annotated[Path | None, _output("Write a report with plots.")] = None,
    latex: Annotated[Path | None, _output("Write a table for a paper.")] = None,
    plot: Annotated[Path | None, _output("Draw a picture: .pdf, .svg or .png.")] = None,
    kind: Annotated[
        str | None, _output("Of the picture: profile, convergence, scaling or accuracy.")
    ] = None,
    as_json: Json = False,
    problem: PricesOptions,
    timing: TimingOptions,
    reading: DataOptions,
) -> None:
    """Time solvers and judge them by what they return. Run it again to resume after a stop."""
    from qpsvm.bench.run import DEFAULT_SOLVERS, benchmark
    from qpsvm.bench.store import Store

    files = files or []
    require_destinations(store, csv, html, latex, plot, inputs=files)
    _require_picture(plot, kind)
    if not files and (
        formulation or sequence or (problem, reading) != (PricesOptions(), DataOptions())
    ):
        raise InputError("a suite has its own data and formulations: those options need a file")
    if sequence and (problem.lam or len(problem.C or ()) < 2):
        raise InputError("--sequence needs -C at least twice, and no --lam")
    if all(map(_generated, files)) and replace(reading, standardize=False) != DataOptions():
        raise InputError(
            "of the options for reading and classes, generated data takes only --standardize"
        )
    data = {
        name: found for file in files for name, found in _data_sets(file, reading, problem.kernel)
    }
    kept_in = store or _store_of_unfinished_runs()
    try:
        with showing_progress() as progress:
            result = benchmark(
                data or None,
                partial(_problems, problem, formulation or ["soft"], sequence) if files else None,
                solver or DEFAULT_SOLVERS,
                suite=suite,
                accuracy=[*map(_accuracy, accuracy)] if accuracy else None,
                dual_on=dual_on,
                store=kept_in,
                redo=redo or (),
                progress=progress,
                **vars(timing),
            )
    except KeyboardInterrupt:
        note("Stopped. The finished rows are saved: the same command resumes.")
        raise typer.Exit(INTERRUPTED) from None
    write("the rows", csv, result.to_csv)
    write("the report", html, result.to_html)
    write("the table", latex, partial(_write_latex, result))
    write_picture(plot, partial(_figure, result, kind or "profile"))
    if store is None:
        with closing(Store(kept_in)) as unfinished:
            unfinished.forget(row.cell for row in result.rows)
    finish(result, as_json)


def _problems(
    options: PricesOptions, names: list[str], sequence: bool, data: "Dataset"
) -> list[Any]:
    from qpsvm.bench.grid import WarmSequence

    if not sequence:
        return options.grid(names, data)
    return [
        WarmSequence(each, options.C or ()) for each in replace(options, C=None).grid(names, data)
    ]


def _require_picture(plot: Path | None, kind: str | None) -> None:
    require_picture(plot)
    if kind is not None:
        from qpsvm.display.bench_plots import KINDS
        from qpsvm.display.canvas import require_kind

        require_kind(kind, [*KINDS])
        if plot is None:
            raise InputError("--kind chooses a picture: give --plot too")


def _write_latex(result: "Benchmark", path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(result.to_latex(), encoding="utf-8")


def _figure(result: "Benchmark", kind: str) -> Any:
    from qpsvm.display.bench_plots import benchmark_figure

    return benchmark_figure(result, kind)


@contextmanager
def showing_progress(title: str = "Measuring") -> Iterator["Progress"]:
    """A bar on a terminal; elsewhere, a line for each cell."""
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    rest_of_line = Column(ratio=1, no_wrap=True)
    bar = progress.Progress(
        progress.TextColumn(printable(title), markup=False),
        progress.BarColumn(20),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False, table_column=rest_of_line),
        expand=True,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,  # drawing takes time from the solver that is being timed
        redirect_stdout=False,
    )
    task, live = bar.add_task("finding the optima", total=None), sys.stderr.isatty()

    def show(done: int, total: int, row: "Row | None") -> None:
        latest = None
        if row is not None:
            latest = printable(f"{row.data}, {row.formulation}, {row.solver}: {row.outcome}")
        bar.update(task, completed=done, total=total, description=latest)
        if latest and not live:
            note(f"{title} {done}/{total}  {latest}")

    if live:
        with bar:
            yield show
    else:
        yield show


def _generated(file: str) -> re.Match[str] | None:
    return None if Path(file).exists() else _GENERATED.fullmatch(file)


def _data_sets(file: str, reading: DataOptions, kernel: str) -> Iterator[tuple[str, "Dataset"]]:
    from qpsvm.bench.generators import generate
    from qpsvm.data.dataset import as_dataset

    asked = _generated(file)
    if asked is None:
        data = reading.read(file, kernel)
        note(f"{file}: {data.summary}.")
        yield file, data
        return
    kind, d, seed = asked["kind"], int(asked["d"]), int(asked["seed"] or 0)
    for n in map(int, asked["n"].split(",")):
        data = as_dataset(*generate(kind, n, d, seed=seed))
        name = f"{kind}:{n}x{d}{f':{seed}' if seed else ''}"
        yield name, data.standardized() if reading.standardize else data


def _accuracy(given: str) -> float | None:
    try:
        return None if given in ("default", "defaults") else number(given)
    except ValueError:
        raise InputError(f"--accuracy is a number or 'defaults', not {given!r}") from None


def _store_of_unfinished_runs() -> Path:
    from platformdirs import user_cache_path

    folder = user_cache_path("qpsvm")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot keep the rows in {folder} ({error}): pass --store") from None
    return folder / "unfinished-benchmarks.sqlite"
