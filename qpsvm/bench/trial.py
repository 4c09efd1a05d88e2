"""The tasks that run inside a worker: one timed solve, and one reference solve."""

import gc
import math
import pickle
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from formulations.formulation import Formulation
from qpsvm.bench.identity import digest
from qpsvm.bench.row import Outcome, Point
from qpsvm.bench.scoring import Optimum, Score, find_optimum, score
from qpsvm.bench.stopwatch import Stopwatch, release_free_memory
from qpsvm.bench.timed_solver import Call, Reply, TimedSolver
from qpsvm.certify.pose import pose
from qpsvm.core.inputs import fitted
from qpsvm.data.dataset import Dataset
from qpsvm.workers.worker import Announce, Clock

_LONGEST_MESSAGE = 300
_unpack = cache(pickle.loads)
_warmed: set[tuple[TimedSolver, type[Formulation]]] = set()
# The repeats of a cell mostly give the same answer, which need not be checked again.
_scores: dict[str, Score] = {}


@dataclass(frozen=True)
class Trial:
    """One solve, or one sequence. `mishap` is set when it gave no answer to score."""

    tolerance: float | None
    score: Score
    mishap: Outcome | None = None
    message: str = ""
    status: str = ""
    seconds: float = math.nan
    compile_seconds: float = math.nan
    cpu_seconds: float = math.nan
    peak_memory_mb: float = math.nan
    iterations: float = math.nan
    trace: tuple[Point, ...] = ()

    @classmethod
    def ended(cls, tolerance: float | None, mishap: Outcome, message: str) -> "Trial":
        return cls(tolerance, Score(math.nan), mishap, message[:_LONGEST_MESSAGE])


@dataclass(frozen=True)
class TimedSolve:
    cell: str
    solver: TimedSolver
    steps: tuple[tuple[bytes, Optimum], ...]  # a formulation and its optimum; more in a sequence
    accuracy: float | None
    check_tol: float
    limit: float
    tolerance: float | None
    is_repeat: bool

    def __call__(self, data: Dataset, announce: Announce) -> Trial:
        try:
            return self._run(data, announce)
        except NotImplementedError as error:
            return Trial.ended(self.tolerance, Outcome.UNSUPPORTED, str(error))
        except MemoryError as error:
            return Trial.ended(self.tolerance, Outcome.OUT_OF_MEMORY, _described(error))
        except (Exception, SystemExit) as error:  # a solver may raise anything
            return Trial.ended(self.tolerance, Outcome.FAILED, _described(error))

    def _run(self, data: Dataset, announce: Announce) -> Trial:
        self._prepare(fitted(_unpack(self.steps[0][0]), data)[0])
        watch, start, trials = Stopwatch(announce), None, []
        for packed, optimum in self.steps:
            call = Call(*fitted(_unpack(packed), data), self.tolerance, watch, start)
            trial, reply = self._step(call, optimum)
            trials.append(trial)
            start = reply.state if self.solver.starts_warm else None
            if trial.mishap is not None:
                return trial
        if len(trials) == 1:
            return trial
        worst = max(trials, key=lambda each: (each.status != "optimal", each.score.error))
        score = replace(worst.score, error=float(np.max([each.score.error for each in trials])))
        score = replace(score, verified=all(each.score.verified for each in trials))
        iterations = sum(each.iterations for each in trials)
        trace = (Point(trial.seconds, score.error, iterations, self.tolerance or math.nan),)
        return replace(trial, score=score, status=worst.status, iterations=iterations, trace=trace)

    def _prepare(self, formulation: Formulation) -> None:
        if (self.solver, type(formulation)) not in _warmed:
            with suppress(Exception):  # the real solve reports whatever is wrong
                self.solver.warm_up(formulation)
                _warmed.add((self.solver, type(formulation)))
                gc.freeze()  # what it loaded need not be swept before every solve
        gc.collect()
        if not self.is_repeat:
            release_free_memory()
            _scores.clear()

    def _step(self, call: Call, optimum: Optimum) -> tuple[Trial, Reply]:
        """Iterates are followed until one is accurate enough, or the time has passed."""
        watch, trace, found = call.watch, [], self.solver.solve(call)
        problem = cache(partial(pose, call.formulation, call.data))
        for reply in found if isinstance(found, Iterator) else [found]:
            given = reply.answer
            parts = (reply.status, given.theta, given.theta0, given.alpha)
            if (key := digest(self.cell, self.tolerance, optimum, *parts)) not in _scores:
                _scores[key] = score(problem(), reply, optimum, self.check_tol)
            iterations = math.nan if reply.iterations is None else float(np.sum(reply.iterations))
            point = Point(watch.seconds, _scores[key].error, iterations, self.tolerance or math.nan)
            trace.append(point)
            if watch.seconds > self.limit or (self.accuracy and point.error <= self.accuracy):
                break
        clocks = (watch.seconds, watch.compile_seconds, watch.cpu_seconds, watch.peak_memory_mb)
        trial = Trial(self.tolerance, _scores[key], None, "", reply.status, *clocks, iterations)
        if given.theta is None and given.alpha is None and reply.status != "not_separable":
            return replace(trial, mishap=Outcome.FAILED, message="it returned no answer"), reply
        is_cut = reply.status == "iterating" or len(self.steps) > 1
        if is_cut and watch.seconds > self.limit:
            trial = replace(
                trial, mishap=Outcome.LIMIT, message=f"stopped after {self.limit:.3g} s"
            )
        return replace(trial, trace=tuple(trace)), reply


@dataclass(frozen=True)
class ReferenceSolve:
    formulation: bytes
    tol: float
    seconds: float

    def __call__(self, data: Dataset, announce: Announce) -> Optimum:
        announce(Clock.STARTED)
        try:
            return find_optimum(_unpack(self.formulation), data, self.tol, self.seconds)
        except Exception as error:  # a user's formulation may raise anything
            return Optimum(math.nan, message=f"the reference solve raised {_described(error)}")


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
