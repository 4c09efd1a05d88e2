"""Measure one cell: find the solver's loosest sufficient tolerance, then time it there."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median

from qpsvm.bench.grid import DEFAULT_ACCURACY, Cell, Step
from qpsvm.bench.machine import Machine, this_machine
from qpsvm.bench.row import Outcome, Row
from qpsvm.bench.scoring import Optimum
from qpsvm.bench.timed_solver import DEFAULTS, Ladder
from qpsvm.bench.trial import ReferenceSolve, TimedSolve, Trial
from qpsvm.workers.worker import UNTIMED_LIMIT, PackedData, Worker, WorkerLost

_CLAIMS = ("optimal", "not_separable")
_STALLED_RUNGS = 4
_TIGHT = 1e-8


@dataclass(frozen=True)
class FindOptimum:
    step: Step
    tol: float
    seconds: float

    def __call__(self, worker: Worker, data: PackedData) -> tuple[Step, Optimum]:
        task = ReferenceSolve(self.step.formulation, self.tol, self.seconds)
        try:
            return self.step, worker.run(task, data, self.seconds + UNTIMED_LIMIT)
        except WorkerLost as loss:
            return self.lost(str(loss))

    def lost(self, message: str) -> tuple[Step, Optimum]:
        return self.step, Optimum(math.nan, message=f"the reference solve was lost: {message}")


@dataclass(frozen=True)
class Measure:
    """`cutoff` is the time limit, or less in a race that another solver has already finished."""

    cell: Cell
    optima: tuple[Optimum, ...]
    cutoff: float

    def __call__(self, worker: Worker, data: PackedData) -> tuple[Row, Machine]:
        cell, rules = self.cell, self.cell.rules
        ladder = DEFAULTS if cell.accuracy is None else cell.solver.ladder(cell.accuracy)
        climbed: list[Trial] = []

        def attempt(rung: float | None) -> Trial:
            climbed.append(self._trial(worker, data, rung, False))
            return climbed[-1]

        first = climb(ladder, attempt, self._outcome)
        trace = tuple(point for trial in climbed for point in trial.trace)
        first = replace(first, trace=trace)
        repeats: list[Trial] = []
        is_long = rules.long_run is not None and first.seconds > rules.long_run
        is_timed = first.mishap is None and (cell.accuracy is None or self._is_right(first))
        while is_timed and not is_long and len(repeats) < rules.repeats:
            repeats.append(self._trial(worker, data, first.tolerance, True))
            if repeats[-1].mishap is not None:
                return self._row(replace(repeats[-1], trace=trace), []), this_machine()
        # A solver that is right only sometimes is judged by its worst answer.
        worst = max([first, *repeats], key=lambda run: (not self._is_right(run), run.score.error))
        worst = replace(worst, peak_memory_mb=first.peak_memory_mb, trace=trace)
        return self._row(worst, repeats or [first]), this_machine()

    def lost(self, message: str) -> tuple[Row, Machine]:
        return self._row(Trial.ended(None, Outcome.CRASHED, message), []), this_machine()

    @property
    def _accuracy(self) -> float:
        return self.cell.accuracy or DEFAULT_ACCURACY

    def _trial(
        self, worker: Worker, data: PackedData, tolerance: float | None, again: bool
    ) -> Trial:
        cell, limit = self.cell, self.cell.rules.time_limit if again else self.cutoff
        steps = tuple(
            zip((step.formulation for step in cell.posed.steps), self.optima, strict=True)
        )
        task = TimedSolve(
            cell.key, cell.solver, steps, cell.accuracy, self._accuracy, limit, tolerance, again
        )
        try:
            trial = worker.run(task, data, limit)
        except WorkerLost as loss:
            trial = Trial.ended(tolerance, Outcome(loss.cause), str(loss))
        if trial.seconds > cell.rules.time_limit:
            late = Trial.ended(tolerance, Outcome.LIMIT, f"it took {trial.seconds:.3g} s")
            trial = replace(late, trace=trial.trace)
        if trial.mishap is Outcome.LIMIT and limit < cell.rules.time_limit:
            return replace(trial, mishap=Outcome.OUTRUN)
        return trial

    def _outcome(self, trial: Trial) -> Outcome:
        if trial.mishap is not None:
            return trial.mishap
        if self.cell.solver.must_claim and trial.status not in _CLAIMS:
            return Outcome.MISSED
        if math.isnan(trial.score.error):
            return Outcome.UNJUDGED
        return Outcome.SOLVED if trial.score.error <= self._accuracy else Outcome.MISSED

    def _is_right(self, trial: Trial) -> bool:
        return self._outcome(trial) is Outcome.SOLVED

    def _row(self, judged: Trial, timed: list[Trial]) -> Row:
        cell, posed, outcome = self.cell, self.cell.posed, self._outcome(judged)
        timed = [run for run in timed if run.mishap is None]
        times = [run.seconds for run in timed]

        def middle(of: Callable[[Trial], float]) -> float:
            return median(map(of, timed)) if timed else math.nan

        measured, error = middle(lambda run: run.seconds), judged.score.error
        if outcome in (Outcome.LIMIT, Outcome.OUTRUN) and judged.trace:  # how near it came
            measured, error, *_ = min(judged.trace, key=lambda point: point.error)
        charged = {Outcome.SOLVED: measured, Outcome.UNSUPPORTED: math.nan}
        claims = judged.status in _CLAIMS and outcome is not Outcome.UNJUDGED
        unknown = max(optimum.message for optimum in self.optima)
        return Row(
            data=posed.data,
            n=posed.n,
            d=posed.d,
            formulation=posed.label,
            solver=cell.solver.name,
            accuracy=cell.accuracy or math.nan,
            outcome=outcome,
            seconds=charged.get(outcome, cell.rules.time_limit),
            error=error,
            status=judged.status,
            status_true=outcome is Outcome.SOLVED if claims else None,
            verified=judged.score.verified,
            gap=judged.score.gap,
            primal_residual=judged.score.primal_residual,
            dual_residual=judged.score.dual_residual,
            iterations=judged.iterations,
            warm=len(posed.steps) > 1 and cell.solver.starts_warm,
            trace=judged.trace,
            tolerance=judged.tolerance or math.nan,
            measured_seconds=measured,
            min_seconds=min(times, default=math.nan),
            max_seconds=max(times, default=math.nan),
            compile_seconds=middle(lambda run: run.compile_seconds),
            solve_seconds=middle(_solving_seconds),
            cpu_seconds=middle(lambda run: run.cpu_seconds),
            runs=len(timed),
            peak_memory_mb=judged.peak_memory_mb,
            time_limit=cell.rules.time_limit,
            threads=int(cell.rules.threads),
            host=this_machine().host,
            message=unknown if outcome is Outcome.UNJUDGED else judged.message,
            cell=cell.key,
        )


def climb(
    ladder: Ladder, attempt: Callable[[float | None], Trial], outcome: Callable[[Trial], Outcome]
) -> Trial:
    """The trial at the loosest tolerance that is accurate enough; failing that, the best one.

    From the start it goes looser for as long as the answer is right, or else tighter until it is.
    A tighter tolerance takes no less time, so the first time-out ends the climb.
    """
    trial = attempt(ladder.rungs[ladder.start])
    if outcome(trial) is Outcome.SOLVED:
        for rung in reversed(ladder.rungs[: ladder.start]):
            if outcome(looser := attempt(rung)) is not Outcome.SOLVED:
                break
            trial = looser
        return trial
    trials = [trial]
    for rung in ladder.rungs[ladder.start + 1 :]:
        if outcome(trial) is not Outcome.MISSED or _has_stalled(trials):
            break
        trials.append(trial := attempt(rung))
    closest = min(trials, key=lambda each: each.score.error)
    return closest if outcome(trial) is Outcome.MISSED else trial


def _has_stalled(trials: list[Trial]) -> bool:
    """Whether the error has stopped falling, at the limit of the solver's precision."""
    errors = [trial.score.error for trial in trials[-_STALLED_RUNGS:]]
    is_tight = (trials[-1].tolerance or 0.0) <= _TIGHT
    return is_tight and len(errors) == _STALLED_RUNGS and max(errors) < 1.01 * min(errors)


def _solving_seconds(run: Trial) -> float:
    return run.seconds - (0.0 if math.isnan(run.compile_seconds) else run.compile_seconds)
