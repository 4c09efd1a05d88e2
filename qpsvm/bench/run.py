"""`benchmark`: lay out the grid, and measure the cells that the store does not hold."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

from formulations.errors import InputError, require_positive
from formulations.soft_margin import SoftMargin
from qpsvm.bench import grid
from qpsvm.bench.grid import Cell, Rules, Source, Step
from qpsvm.bench.identity import digest
from qpsvm.bench.jobs import FindOptimum, Measure
from qpsvm.bench.machine import Machine
from qpsvm.bench.pools import DaskPool, LocalPool, Pool
from qpsvm.bench.result import Benchmark
from qpsvm.bench.roster import Solvers, timed_solvers
from qpsvm.bench.row import Outcome, Point, Row
from qpsvm.bench.scoring import Optimum
from qpsvm.bench.store import Store
from qpsvm.bench.suites import ACCURACIES, LONG_RUN, suite_named
from qpsvm.core.attempt import DEFAULT_TOL
from qpsvm.workers.worker import PackedData, WorkerSetup

type Progress = Callable[[int, int, Row | None], None]

DEFAULT_SOLVERS = ("native", "clarabel", "osqp", "libsvm")
_LEAST_REFERENCE_SECONDS = 120.0
# In a race a first run may take this many times the winner's median: noise must not end a rival.
_RACE_ALLOWANCE = 2.0


def benchmark(
    data: Any = None,
    formulations: Any = None,
    solvers: Solvers = DEFAULT_SOLVERS,
    *,
    suite: str | None = None,
    accuracy: float | Iterable[float | None] | None = None,
    dual_on: str = "gram",
    time_limit: float | None = None,
    repeats: int = 3,
    long_run: float | None = None,
    race: bool = False,
    threads: int = 1,
    memory_limit: float | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    store: str | os.PathLike[str] | None = None,
    redo: str | Iterable[str] = (),
    progress: Progress | None = None,
) -> Benchmark:
    """Time each solver on each formulation of each data set, and judge what it returns.

    Args:
        data: A pair (X, y), a `Dataset` or a file; a list of them; or a mapping by name.
        formulations: One, a list, a mapping by name, or a function from a `Dataset` to any of
            those. The default is `SoftMargin(C=1)`.
        solvers: Names and functions, in a list or a mapping by name.
        suite: "quick" or "full", in place of data. Without data it is the quick one.
        accuracy: Relative errors to reach. None runs each solver at its defaults.
        dual_on: "gram" or "factor", for the solvers that are given a dual as matrices.
        time_limit: Seconds for one solve or sequence; 60 by default.
        repeats: Timed solves after the warm-up.
        long_run: A first solve longer than this many seconds is not repeated, and gives the time.
        race: Stop a solver at twice the time of the fastest so far on that problem.
        threads: For BLAS, OpenMP, Numba and Rayon.
        memory_limit: Gigabytes for each worker; by default most of what is free.
        jobs: Cells at a time on this machine. More are quicker, but disturb each other's timings.
        scheduler: A Dask address to run the cells at.
        store: A file that keeps each row as it finishes. Cells found there are not measured again.
        redo: Solvers to measure again even so.
        progress: Called with the cells done, their total, and the row just measured or None.
    """
    standard = None if data is not None and suite is None else suite_named(suite or "quick")
    if standard is not None:
        if data is not None or formulations is not None:
            raise InputError("a suite has its own data and formulations: give those, or a suite")
        accuracy = ACCURACIES if accuracy is None else accuracy
        long_run = LONG_RUN if long_run is None else long_run
    if time_limit is None:
        time_limit = 60.0 if standard is None else standard.time_limit
    rules = Rules(time_limit, repeats, threads, long_run, race)
    grid.require_count("jobs", jobs)
    if scheduler is not None and jobs != 1:
        raise InputError("give jobs or a scheduler, not both: a cluster runs a cell on each worker")
    if memory_limit is not None:
        require_positive("memory_limit", memory_limit)
    targets, roster = grid.accuracies(accuracy), timed_solvers(solvers, dual_on)
    stale = {redo} if isinstance(redo, str) else set(redo)
    if unknown := stale - {solver.name for solver in roster}:
        raise InputError(f"redo names {min(unknown)!r}, which is not among the solvers")
    own: dict[str, Any] = {}
    if standard is not None:
        listed = list(standard.problems())
        data, own = ({each[0]: each[part] for each in listed} for part in (1, 2))
    sources = grid.sources(data)
    formulations = SoftMargin() if formulations is None else formulations
    if isinstance(formulations, Iterator):
        formulations = list(formulations)
    cells = [
        Cell(posed, solver, target, rules)
        for problems in (
            grid.pose(source, own.get(source.name, formulations)) for source in sources
        )
        for solver in roster
        for posed in problems
        for target in targets
    ]
    modules = {module for solver in roster for module in solver.modules}
    preloaded = ("qpsvm.bench.roster", "qpsvm.bench.trial", *sorted(modules))
    setup = WorkerSetup(threads, memory_limit and memory_limit * 1e9, preloaded, jobs)
    with closing(Store(store)) as kept:
        kept.forget(cell.key for cell in cells if cell.solver.name in stale)
        run = _Run(sources, cells, kept, progress or (lambda *_: None))
        if run.pending:
            pool = LocalPool(setup) if scheduler is None else DaskPool(setup, scheduler)
            with closing(pool):
                run.finish(pool, jobs)
        return run.result()


class _Run:
    def __init__(
        self, sources: list[Source], cells: list[Cell], store: Store, progress: Progress
    ) -> None:
        self._cells = {cell.key: cell for cell in cells}
        self._store, self._progress = store, progress
        by_name = {source.name: source for source in sources}
        self._packed = lru_cache(maxsize=1)(lambda name: by_name[name].packed())
        self._done: dict[str, tuple[Row, Machine]] = {}
        self._fastest: dict[tuple[tuple[str, ...], float | None], float] = {}
        for key in self._cells:
            # A row that had no optimum to be judged by gets another chance.
            if (record := store.get(key)) and record["row"]["outcome"] != Outcome.UNJUDGED:
                row = Row(**record["row"])
                trace = tuple(Point(*point) for point in row.trace)
                row = replace(row, outcome=Outcome(row.outcome), trace=trace)
                self._note(row, Machine(**record["machine"]))
        self._resumed = len(self._done)
        self.pending = [cell for key, cell in self._cells.items() if key not in self._done]
        progress(self._resumed, len(self._cells), None)

    def finish(self, pool: Pool, at_a_time: int) -> None:
        optima = self._optima(pool)
        jobs = (self._job(cell, optima) for cell in self.pending)
        for measured, machine in pool.run(jobs):
            row = replace(measured, jobs=int(at_a_time))
            self._store.put(row.cell, {"row": asdict(row), "machine": asdict(machine)})
            self._note(row, machine)
            self._progress(len(self._done), len(self._cells), row)

    def result(self) -> Benchmark:
        rows, machines = zip(*(self._done[key] for key in self._cells), strict=True)
        return Benchmark(rows, tuple(dict.fromkeys(machines)), self._resumed)

    def _optima(self, pool: Pool) -> dict[str, Optimum]:
        """A verified optimum for each problem, a hundred times finer than any accuracy asked."""
        finest = min(cell.accuracy or 1.0 for cell in self.pending)
        tol = min(DEFAULT_TOL, finest / 100)
        seconds = max(_LEAST_REFERENCE_SECONDS, 2 * self.pending[0].rules.time_limit)
        optima: dict[str, Optimum] = {}
        unknown: dict[str, Step] = {}
        for step in (step for cell in self.pending for step in cell.posed.steps):
            if record := self._store.get(digest(step.problem, tol)):
                optima[step.problem] = Optimum(**record)
            else:
                unknown.setdefault(step.problem, step)
        jobs = (
            (FindOptimum(each, tol, seconds), self._packed(each.data)) for each in unknown.values()
        )
        for step, optimum in pool.run(jobs):
            optima[step.problem] = optimum
            if not math.isnan(optimum.objective):
                self._store.put(digest(step.problem, tol), asdict(optimum))
        return optima

    def _job(self, cell: Cell, optima: dict[str, Optimum]) -> tuple[Measure, PackedData]:
        cutoff = cell.rules.time_limit
        if cell.rules.race:
            fastest = self._fastest.get((cell.posed.problem, cell.accuracy), math.inf)
            cutoff = min(cutoff, _RACE_ALLOWANCE * fastest)
        known = tuple(optima[problem] for problem in cell.posed.problem)
        return Measure(cell, known, cutoff), self._packed(cell.posed.data)

    def _note(self, row: Row, machine: Machine) -> None:
        self._done[row.cell] = (row, machine)
        if row.outcome is Outcome.SOLVED:
            cell = self._cells[row.cell]
            heat = (cell.posed.problem, cell.accuracy)
            self._fastest[heat] = min(row.seconds, self._fastest.get(heat, math.inf))
