"""Race qpsvm against its peers to a true error of 1e-6, for docs/performance.md.

    python benchmarks/races.py [FOLDER] [--race NAME] [--only NAME] [--redo native]

Rows are kept as they finish, so a stopped run resumes, and `--redo native` times only qpsvm again.
"""

import argparse
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from data_sets import STANDARDIZED, data_sets, held_aside, is_sparse_text
from race_tables import ACCURACY, Heat, heats, publish, summary
from scipy import sparse
from sections import PERFORMANCE

import qpsvm
from qpsvm import Dataset, Formulation
from qpsvm.cli.bench import showing_progress

OUR_TIME_LIMIT = 120.0
LONG_RUN = 0.25  # seconds; beyond it a warm-up and repeats change little


@dataclass(frozen=True)
class Race:
    title: str
    peers: tuple[str, ...]  # the usual winners first: the others are stopped once they have lost
    form: Callable[[float, Dataset], Formulation]
    settings: tuple[float, ...] = (0.01, 1.0, 100.0)
    prepare: Callable[[Dataset], Dataset] = lambda data: data
    admits: Callable[[Dataset], bool] = lambda _: True
    time_limit: float = 2.0  # seconds for one solve of a peer

    def forms(self, data: Dataset, with_duals: bool) -> dict[str, Formulation]:
        """On wide data, cvxpy's solvers may do better on the dual."""
        found = [(each, self.form(each, data)) for each in self.settings]
        if with_duals and data.d > data.n and self.title == "Free offset":
            found += [(each, form.dual()) for each, form in found]
        return {f"{each:g} {form.name}": form for each, form in found}


def with_ones(data: Dataset) -> Dataset:
    stack = sparse.hstack if sparse.issparse(data.X) else np.hstack
    return qpsvm.as_dataset(stack([data.X, np.ones((data.n, 1))]), data.y)


RACES = {
    "offset": Race(
        "Free offset",
        ("piqp-gram", "piqp", "libsvm-gram", "libsvm", "liblinear-bias", "intelex", "clarabel",
         "osqp"),
        lambda C, _: qpsvm.SoftMargin(C),
    ),
    "origin": Race(
        "No offset",
        ("rehline", "liblinear", "piqp", "piqp-gram", "clarabel", "osqp"),
        lambda C, _: qpsvm.SoftMargin(C, offset=False),
        prepare=with_ones,
    ),
    "rbf": Race(
        "RBF kernel",
        ("intelex", "libsvm", "libsvm-gram", "piqp-gram"),
        lambda C, _: qpsvm.SoftMarginDual(C, kernel=qpsvm.RBF("scale")),
        (1.0, 100.0),
        admits=lambda data: data.n <= 60_000,
        time_limit=12.0,
    ),
    "squared": Race(
        "Squared hinge",
        ("liblinear-primal", "liblinear", "piqp"),
        lambda C, _: qpsvm.SquaredHinge(C, offset=False),
        (1.0,),
        with_ones,
    ),
    "l1": Race(
        "L1",
        ("piqp", "highs", "clarabel"),
        lambda C, _: qpsvm.L1SVM(C),
        (1.0,),
        admits=lambda data: min(data.n, data.d) < 10_000,
    ),
    "nu": Race(
        "ν",
        ("libsvm", "intelex", "libsvm-gram", "piqp", "clarabel"),
        lambda share, data: qpsvm.NuSVM(share * (1 - abs(data.y.mean()))),
        (0.8,),
    ),
}  # fmt: skip


def run_race(race: Race, sets: dict[str, Dataset], options: argparse.Namespace) -> list[Heat]:
    entered = {name: race.prepare(data) for name, data in sets.items() if race.admits(data)}

    def measure(solvers: tuple[str, ...], threads: int, **rules: Any) -> qpsvm.Benchmark:
        with showing_progress(race.title) as progress:
            return qpsvm.benchmark(
                entered,
                partial(race.forms, with_duals=rules.get("race", False)),
                solvers,
                accuracy=ACCURACY,
                long_run=LONG_RUN,
                threads=threads,
                store=options.store,
                redo=set(options.redo) & set(solvers),
                progress=progress,
                **rules,
            )

    if not entered:
        return []
    cores, aside = os.cpu_count() or 1, held_aside(options.folder)
    peers = tuple(each for each in race.peers if each not in options.without)
    return heats(
        race.title,
        measure(peers, cores, time_limit=race.time_limit, race=True),
        measure(("native",), cores, time_limit=OUR_TIME_LIMIT),
        measure(("native",), 1, time_limit=OUR_TIME_LIMIT),
        texts=[name for name, data in sets.items() if is_sparse_text(data)],
        aside=[name for name in sets if name.removesuffix(STANDARDIZED) in aside],
    )


def parse(arguments: list[str] | None) -> argparse.Namespace:
    solvers = sorted({"native", *(peer for race in RACES.values() for peer in race.peers)})
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("folder", nargs="?", type=Path, help="data files; without it, the bundled data")
    add("--race", action="append", choices=list(RACES), help="repeatable")
    add("--only", action="append", default=[], metavar="NAME", help="this data set; repeatable")
    add("--redo", action="append", default=[], choices=solvers, help="time this solver again")
    add("--without", action="append", default=[], choices=solvers, help="leave this peer out")
    add("--store", type=Path, default=Path(__file__).with_name("races.sqlite"))
    add("--page", type=Path, help="the page to rewrite; by default the manual's, after a full run")
    options = parser.parse_args(arguments)
    if options.folder is not None and not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    if options.folder and not (options.page or options.race or options.only or options.without):
        options.page = PERFORMANCE
    return options


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    sets = data_sets(options.folder, options.only)
    run = [heat for name in options.race or RACES for heat in run_race(RACES[name], sets, options)]
    print(summary(run))
    if options.page:
        publish(run, options.page)


if __name__ == "__main__":
    try:
        main()
    except qpsvm.InputError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command, less any --redo, resumes.")
