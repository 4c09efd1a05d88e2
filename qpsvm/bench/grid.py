"""The grid: problems, the cells that pose them to each solver, and the rules of timing."""

import os
import pickle
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from formulations.errors import InputError, require_positive
from formulations.formulation import Formulation
from qpsvm.bench.identity import code_digest, data_digest, digest, pack
from qpsvm.bench.roster import numbered
from qpsvm.bench.timed_solver import TimedSolver
from qpsvm.core.inputs import fitted, require_formulation, require_one_problem
from qpsvm.data.dataset import Dataset, as_dataset
from qpsvm.workers.worker import PackedData

# What "right" means when a solver runs at its defaults and no accuracy was asked for.
DEFAULT_ACCURACY = 1e-6
_FINEST_ACCURACY = 1e-12


@dataclass(frozen=True)
class Rules:
    """How every cell is timed. `qpsvm.benchmark` describes each."""

    time_limit: float
    repeats: int
    threads: int
    long_run: float | None
    race: bool

    def __post_init__(self) -> None:
        require_positive("time_limit", self.time_limit)
        require_count("repeats", self.repeats)
        require_count("threads", self.threads)
        if self.long_run is not None:
            require_positive("long_run", self.long_run)
        object.__setattr__(self, "time_limit", float(self.time_limit))


@dataclass(frozen=True, eq=False)
class Source:
    """A named data set, less the rows that have no weight."""

    name: str
    data: Dataset
    fingerprint: str

    def packed(self) -> PackedData:
        return PackedData(self.fingerprint, pickle.dumps(self.data, pickle.HIGHEST_PROTOCOL))


@dataclass(frozen=True)
class WarmSequence:
    """One problem for a benchmark: a formulation at each of `Cs`, in that order.

    A solver that can start warm starts each solve from the one before. The time is that of them
    all, and the error is the worst.
    """

    formulation: Formulation
    Cs: Sequence[float]

    def __post_init__(self) -> None:
        require_formulation(self.formulation)
        object.__setattr__(self, "Cs", tuple(map(float, self.Cs)))
        if len(self.Cs) < 2:
            raise InputError("a sequence needs at least two values of C")

    def __repr__(self) -> str:
        return f"{self.formulation.name}, {len(self.Cs)} C from {self.Cs[0]:g} to {self.Cs[-1]:g}"


@dataclass(frozen=True)
class Step:
    """A formulation on a data set. Those that are one problem in other words share `problem`."""

    data: str
    formulation: bytes
    problem: str


@dataclass(frozen=True)
class Posed:
    data: str
    n: int
    d: int
    label: str
    steps: tuple[Step, ...]  # one, but for a sequence
    identity: str

    @property
    def problem(self) -> tuple[str, ...]:
        return tuple(step.problem for step in self.steps)


@dataclass(frozen=True)
class Cell:
    posed: Posed
    solver: TimedSolver
    accuracy: float | None
    rules: Rules

    @property
    def key(self) -> str:
        solver = self.solver
        return digest(self.posed.identity, solver.name, solver.build, self.accuracy, self.rules)


def require_count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or value < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}")


def accuracies(given: Any) -> list[float | None]:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for accuracy in listed:
        if accuracy is not None:
            require_positive("accuracy", accuracy)
            if not _FINEST_ACCURACY <= accuracy < 1:
                raise InputError(
                    f"accuracy is a relative error from {_FINEST_ACCURACY:g} to below 1, "
                    f"not {accuracy:g}"
                )
    return list(dict.fromkeys(each and float(each) for each in listed)) or [None]


def sources(data: Any) -> list[Source]:
    """From one data set, a list of them, or a mapping by name."""
    if not isinstance(data, Mapping):
        is_pair = isinstance(data, tuple) and len(data) == 2 and not _is_data_set(data[0])
        listed = list(data) if isinstance(data, list | tuple) and not is_pair else [data]
        names = (Path(each).name if _is_path(each) else "data" for each in listed)
        data = dict(zip(numbered(names), listed, strict=True))
    if not data:
        raise InputError("there is no data set to benchmark")
    loaded = {str(name): _dataset(str(name), each).weighted_rows() for name, each in data.items()}
    return [Source(name, each, data_digest(each)) for name, each in loaded.items()]


def pose(source: Source, formulations: Any) -> list[Posed]:
    """`formulations` is one, a list, a mapping by name, or a function from a `Dataset` to those."""
    if callable(formulations) and not isinstance(formulations, type):
        formulations = formulations(source.data)
    if not isinstance(formulations, Mapping):
        is_list = isinstance(formulations, Iterable) and not isinstance(formulations, str)
        listed = list(formulations) if is_list else [formulations]
        listed = list({code_digest(each): each for each in listed}.values())
        formulations = dict(zip(numbered(map(repr, listed)), listed, strict=True))
    if not formulations:
        raise InputError("there is no formulation to benchmark")
    return [_posed(source, str(label), each) for label, each in formulations.items()]


def _posed(source: Source, label: str, given: Formulation | WarmSequence) -> Posed:
    data, steps, identities = source.data, [], []
    listed: Any = [given]
    if isinstance(given, WarmSequence):
        listed = [given.formulation.with_C(C, data.weights.sum()) for C in given.Cs]
    for each in listed:
        require_formulation(each)
        formulation, data = fitted(each, source.data)
        identities.append(problem := digest(source.fingerprint, code_digest(formulation)))
        form = formulation.common_form(data)
        if form is not None and form.is_standard:
            costs = form.costs(data.weights)
            problem = digest(source.fingerprint, costs, form.offset, code_digest(form.kernel))
        steps.append(Step(source.name, pack(formulation, f"the formulation {label}"), problem))
    identity = digest(source.name, label, *identities)
    return Posed(source.name, data.n, data.d, label, tuple(steps), identity)


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def _is_data_set(given: object) -> bool:
    return _is_path(given) or isinstance(given, Dataset | tuple)


def _dataset(name: str, given: Any) -> Dataset:
    if isinstance(given, Dataset):
        return require_one_problem(given)
    if _is_path(given):
        from qpsvm.io.readers.read import read_dataset

        return read_dataset(given)
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError(
            f"{name} is {type(given).__name__}, and a data set is a pair (X, y), a Dataset or a "
            "file: call benchmark((X, y), ...) or benchmark({'name': (X, y)}, ...)"
        )
    try:
        return as_dataset(*given)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
