"""The tasks that run inside a worker: one timed solve, and one reference solve."""

import gc
import math
import pickle
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from formulations.formulation import Formulation
from qpsvm.bench.identity import digest
from qpsvm.bench.row import Outcome
from qpsvm.bench.scoring import Optimum, Score, find_optimum, score
from qpsvm.bench.stopwatch import Stopwatch, release_free_memory
from qpsvm.bench.timed_solver import TimedSolver
from qpsvm.core.inputs import fitted
from qpsvm.data.dataset import Dataset
from qpsvm.workers.worker import Announce, Clock

_LONGEST_MESSAGE = 300
_unpack = cache(pickle.loads)
_warmed: set[tuple[TimedSolver, type[Formulation]]] = set()
# The repeats of a cell mostly give the same answer, which need not be checked again.
_last_score: dict[str, Score] = {}


@dataclass(frozen=True)
class Trial:
    """One solve. `mishap` is set when it gave no answer to score."""

    tolerance: float | None
    score: Score
    mishap: Outcome | None = None
    message: str = ""
    status: str = ""
    seconds: float = math.nan
    compile_seconds: float = math.nan
    cpu_seconds: float = math.nan
    peak_memory_mb: float = math.nan

    @classmethod
    def ended(cls, tolerance: float | None, mishap: Outcome, message: str) -> "Trial":
        return cls(tolerance, Score(math.nan), mishap, message[:_LONGEST_MESSAGE])


@dataclass(frozen=True)
class TimedSolve:
    cell: str
    solver: TimedSolver
    formulation: bytes
    optimum: Optimum
    check_tol: float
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
        formulation, data = fitted(_unpack(self.formulation), data)
        if (self.solver, type(formulation)) not in _warmed:
            with suppress(Exception):  # the real solve reports whatever is wrong
                self.solver.warm_up(formulation)
                _warmed.add((self.solver, type(formulation)))
                gc.freeze()  # what it loaded need not be swept before every solve
        gc.collect()
        if not self.is_repeat:
            release_free_memory()
        watch = Stopwatch(announce)
        reply = self.solver.solve(formulation, data, self.tolerance, watch)
        given = reply.answer
        key = digest(
            self.cell, self.tolerance, reply.status, given.theta, given.theta0, given.alpha
        )
        if key not in _last_score:
            _last_score.clear()
            _last_score[key] = score(formulation, data, reply, self.optimum, self.check_tol)
        trial = Trial(
            self.tolerance,
            _last_score[key],
            status=reply.status,
            seconds=watch.seconds,
            compile_seconds=watch.compile_seconds,
            cpu_seconds=watch.cpu_seconds,
            peak_memory_mb=watch.peak_memory_mb,
        )
        if given.theta is None and given.alpha is None and reply.status != "not_separable":
            return replace(trial, mishap=Outcome.FAILED, message="it returned no answer")
        return trial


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
