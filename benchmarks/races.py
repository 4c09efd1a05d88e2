"""Race qpsvm against its peers to a true error of 1e-6, for docs/performance.md.

    python benchmarks/races.py [FOLDER] [--race A] [--only NAME] [--redo native]

Rows are kept as they finish, so a stopped run resumes, and `--redo native` times only qpsvm again.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from race_tables import ACCURACY, Results, race_section
from scipy import sparse
from sections import PERFORMANCE, write_section

import qpsvm
from qpsvm import Dataset, Formulation
from qpsvm.cli.bench import showing_progress
from qpsvm.io.readers.read import read_dataset

COSTS = (0.01, 1.0, 100.0)
SYNTHETIC = (
    ("overlapping", 100_000, 20),
    ("overlapping", 200, 5_000),
    ("separable", 10_000, 50),
    ("badly-scaled", 5_000, 20),
    ("sparse", 10_000, 50_000),
)
MOST_KERNEL_ROWS = 12_000
OUR_TIME_LIMIT = 600.0
LONG_RUN = 0.25  # seconds; beyond it a warm-up and repeats change little


@dataclass(frozen=True)
class Race:
    about: str
    peers: tuple[str, ...]  # the usual winners first: the others are stopped once they have lost
    forms: Callable[[float, Dataset], list[Formulation]]  # we get the first, peers their best
    prepare: Callable[[Dataset], Dataset] = lambda data: data
    most_rows: float = np.inf


def with_offset(C: float, data: Dataset) -> list[Formulation]:
    primal, dual = qpsvm.SoftMargin(C), qpsvm.SoftMarginDual(C)
    return [primal, dual] if data.d > data.n else [primal]


def with_ones(data: Dataset) -> Dataset:
    stack = sparse.hstack if sparse.issparse(data.X) else np.hstack
    return qpsvm.as_dataset(stack([data.X, np.ones((data.n, 1))]), data.y)


RACES = {
    "A": Race(
        "The soft margin with a free offset. cvxpy's solvers get the primal, and on data with more "
        "columns than rows the dual as well; their time includes cvxpy's.",
        ("libsvm", "piqp", "clarabel", "osqp"),
        with_offset,
    ),
    "B": Race(
        "The soft margin with `offset=False` and a column of ones appended.",
        ("liblinear", "rehline"),
        lambda C, data: [qpsvm.SoftMargin(C, offset=False)],
        with_ones,
    ),
    "K": Race(
        "The soft margin with an RBF kernel of γ = 1/(d·Var X), on the data sets of at most "
        f"{MOST_KERNEL_ROWS:,} rows.",
        ("libsvm",),
        lambda C, data: [qpsvm.SoftMarginDual(C, kernel=qpsvm.RBF(gamma="scale"))],
        most_rows=MOST_KERNEL_ROWS,
    ),
}


def data_sets(folder: Path | None, only: list[str]) -> dict[str, Dataset]:
    """Each as it is, and also standardized where it is dense and not on a unit scale."""
    makers: dict[str, Callable[[], Any]] = {}
    if folder is None:
        makers["breast_cancer"] = lambda: read_dataset("breast_cancer")
        makers["digits"] = lambda: read_dataset("digits", positive=8)
        makers["iris"] = lambda: read_dataset("iris", positive="virginica")
    else:
        for file in sorted(folder.iterdir()):
            if file.is_file() and file.suffix != ".md" and not file.name.startswith("."):
                name = file.name if file.stem in makers else file.stem
                makers[name] = partial(read_dataset, file)
    for kind, n, d in SYNTHETIC:
        makers[f"{kind}:{n}x{d}"] = partial(generated, kind, n, d)
    if unknown := set(only) - set(makers):
        raise qpsvm.InputError(f"no data set {min(unknown)!r}; there are {', '.join(makers)}")
    found = {}
    for name in only or makers:
        data = makers[name]()
        found[name] = data = replace(data, X=data.X.astype(np.float64, copy=False))
        if not sparse.issparse(data.X) and not on_unit_scale(data.X):
            found[f"{name}, std"] = data.standardized()
    return found


def generated(kind: str, n: int, d: int) -> Dataset:
    return qpsvm.as_dataset(*qpsvm.generate(kind, n, d))


def on_unit_scale(X: Any) -> bool:
    """Within [−1, 1], or with every varying column near mean 0 and variance 1 already."""
    mean, spread = X.mean(axis=0), X.std(axis=0)
    standard = (spread == 0) | ((np.abs(mean) < 0.5) & (spread > 0.5) & (spread < 2))
    return bool(np.abs(X).max() <= 1 + 1e-6 or standard.all())


def is_sparse_text(data: Dataset) -> bool:
    """Sparse, with a vocabulary for columns and rows of length 1, as tf-idf makes them."""
    if not sparse.issparse(data.X) or data.d < 1000:
        return False
    return bool(abs(np.median(data.X.power(2).sum(axis=1)) - 1) < 1e-3)


def run_race(name: str, sets: dict[str, Dataset], options: argparse.Namespace) -> Results:
    race = RACES[name]
    entered = {label: race.prepare(data) for label, data in sets.items()}

    def measure(
        title: str, solvers: tuple[str, ...], costs: tuple[float, ...], **settings: Any
    ) -> qpsvm.Benchmark:
        forms = None if settings.get("race") else 1
        with showing_progress(f"Race {name}, {title}") as progress:
            return qpsvm.benchmark(
                entered,
                lambda data: {
                    f"{C:g} {form.name}": form
                    for C in costs
                    for form in race.forms(C, data)[:forms]
                },
                solvers,
                long_run=LONG_RUN,
                threads=options.threads,
                jobs=options.jobs,
                store=options.store,
                redo=set(options.redo) & set(solvers),
                progress=progress,
                **settings,
            )

    limit = options.time_limit
    return Results(
        measure("qpsvm", ("native",), COSTS, accuracy=ACCURACY, time_limit=OUR_TIME_LIMIT),
        measure("peers", race.peers, COSTS, accuracy=ACCURACY, time_limit=limit, race=True),
        measure(
            "defaults", race.peers, COSTS if options.all_defaults else (1.0,), time_limit=limit
        ),
        texts=[label for label, data in sets.items() if is_sparse_text(data)],
        long_run=LONG_RUN,
    )


def parse(arguments: list[str] | None) -> argparse.Namespace:
    solvers = sorted({"native", *(peer for race in RACES.values() for peer in race.peers)})
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("folder", nargs="?", type=Path, help="data files; without it, the bundled data")
    add("--race", action="append", type=str.upper, choices=list(RACES), help="repeatable")
    add("--only", action="append", default=[], metavar="NAME", help="print; leave the page alone")
    add("--redo", action="append", default=[], choices=solvers, help="time this solver again")
    add("--time-limit", type=float, default=3.0, help="seconds for one solve of a peer")
    add(
        "--all-defaults", action="store_true", help="run the peers' defaults at every C, not only 1"
    )
    add("--jobs", type=int, default=1, help="cells at a time")
    add("--threads", type=int, default=1, help="for each solver")
    add("--store", type=Path, default=Path(__file__).with_name("races.sqlite"))
    add("--page", type=Path, default=PERFORMANCE)
    options = parser.parse_args(arguments)
    if options.folder is not None and not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    return options


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    sets = data_sets(options.folder, options.only)
    for name in options.race or RACES:
        entered = {label: data for label, data in sets.items() if data.n <= RACES[name].most_rows}
        if not entered:
            print(f"Race {name}: no data set is small enough.")
            continue
        section = race_section(name, RACES[name].about, run_race(name, entered, options))
        print(section, flush=True)
        if not options.only:
            write_section(f"race-{name.lower()}", section, options.page)


if __name__ == "__main__":
    try:
        main()
    except qpsvm.InputError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command, less any --redo, resumes.")
