"""Rows that Dask holds in chunks. Only what a pass makes of them reaches this process."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array, Matrix
from formulations.errors import InputError
from qpsvm.threads import ONE_THREAD

NOT_IN_CHUNKS = (
    "this needs its rows in memory, and Dask data is only for solve, check, audit and predict: "
    "load it with .compute(), or take a sample of it"
)
FAN_IN = 8  # results that one task combines


def is_chunked(values: object) -> bool:
    """Whether it is a Dask array, DataFrame or Series."""
    return "dask" in sys.modules and hasattr(values, "to_delayed") and hasattr(values, "dask")


class Chunk(NamedTuple):
    """The parts of one chunk, as the user gave them. Those that were not given are None."""

    place: int
    X: Matrix
    y: Any
    weights: Any
    alpha: Array | None = None


@dataclass(frozen=True, eq=False)
class Chunks:
    """The delayed blocks of X, y, the weights and α, in step."""

    columns: tuple[Sequence[Any], ...]

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> Self:
        if y is None:
            raise InputError("y is missing: give one label per row of X")
        X = _in_whole_rows(X)
        per_row = {"y": y, "sample_weight": sample_weight}
        return cls((_blocks(X), *(_in_step(name, each, X) for name, each in per_row.items())))

    def __len__(self) -> int:
        return len(self.columns[0])

    def with_alpha(self, alpha: Any, sizes: Sequence[int]) -> Self:
        import dask.array as da

        blocks = _blocks(da.asarray(alpha).rechunk((tuple(sizes),)))
        return replace(self, columns=(*self.columns, blocks))

    def fold[Result](
        self, work: Callable[[Chunk], Result], combine: Callable[..., Result]
    ) -> Result:
        """One pass: `work` on each chunk, and the results combined in order where they lie."""
        import dask

        tasks = self._tasks(work)
        while len(tasks) > 1:
            starts = range(0, len(tasks), FAN_IN)
            tasks = [dask.delayed(combine)(*tasks[start : start + FAN_IN]) for start in starts]
        with ONE_THREAD:  # Dask's own threads take the cores
            return tasks[0].compute()

    def lazily(
        self, work: Callable[[Chunk], Any], sizes: Sequence[float], like: NDArray[Any]
    ) -> Any:
        """A Dask array of what `work` gives for each chunk. Nothing is computed yet."""
        import dask.array as da

        pieces = [
            da.from_delayed(task, (size, *like.shape[1:]), meta=like[:0])
            for task, size in zip(self._tasks(work), sizes, strict=True)
        ]
        return da.concatenate(pieces, allow_unknown_chunksizes=True)

    def _tasks(self, work: Callable[[Chunk], Any]) -> list[Any]:
        import dask

        shared, run = dask.delayed(_Work(work), traverse=False), dask.delayed(_run)
        return [run(shared, *parts) for parts in zip(range(len(self)), *self.columns, strict=True)]


def by_chunk(function: Callable[[Any], Any], X: Any, like: NDArray[Any]) -> Any:
    """`function` of the rows of X, as a Dask array whose rows are `like` these."""
    X = _in_whole_rows(X)
    sizes = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * X.npartitions

    def of_chunk(chunk: Chunk) -> Any:
        return function(chunk.X) if chunk.X.shape[0] else like[:0]

    return Chunks((_blocks(X), *[[None] * len(sizes)] * 2)).lazily(of_chunk, sizes, like)


@dataclass(frozen=True, eq=False)
class _Work:
    """Keeps Dask from looking inside a function for more tasks."""

    function: Callable[[Chunk], Any]


def _run(work: _Work, *parts: Any) -> Any:
    chunk = Chunk(*parts)
    try:
        return work.function(chunk)
    except InputError as error:
        raise InputError(f"in chunk {chunk.place}: {error}") from None


def _in_whole_rows(X: Any) -> Any:
    if X.ndim != 2:
        raise InputError(f"X must have one row per example, but it has {X.ndim} dimensions")
    if not hasattr(X, "chunks"):
        return X
    if np.isnan(X.shape[1]) or (X.numblocks[1] > 1 and np.isnan(X.shape[0])):
        X = measured(X)
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def _blocks(values: Any) -> list[Any]:
    # An array's own optimizer would make X twice, if y is made from it.
    return list(np.ravel(values.to_delayed(optimize_graph=not hasattr(values, "chunks"))))


def _in_step(name: str, values: Any, X: Any) -> list[Any]:
    """The blocks of a value for each row, cut where those of X are."""
    import dask.array as da

    count = X.npartitions
    if values is None:
        return [None] * count
    if is_chunked(values) and values.npartitions == count and None in (_sizes(values), _sizes(X)):
        return _blocks(values)
    sizes = _sizes(X) or measured(X).chunks[0]
    values = (
        measured(values) if is_chunked(values) else da.from_array(np.asarray(values), -1, False)
    )
    if values.shape not in ((sum(sizes),), (sum(sizes), 1)):
        raise InputError(
            f"lengths differ: X has {sum(sizes)} rows but {name} has shape {values.shape}"
        )
    return _blocks(values.rechunk({0: sizes}))


def _sizes(values: Any) -> tuple[int, ...] | None:
    is_known = hasattr(values, "chunks") and not np.isnan(values.shape[0])
    return values.chunks[0] if is_known else None


def measured(values: Any) -> Any:
    """As an array whose chunks have known sizes, which may take a pass."""
    if not hasattr(values, "chunks"):
        return values.to_dask_array(lengths=True)
    return values.copy().compute_chunk_sizes() if np.isnan(values.shape).any() else values
