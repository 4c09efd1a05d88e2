"""A chunk as blocks of the problem's own rows: signed, weighted, standardized and mapped."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from formulations.base import Array, Indices, OrNone
from formulations.errors import InputError
from qpsvm.data.chunks import Chunk
from qpsvm.data.dataset import Dataset
from qpsvm.data.matrix import LARGEST_VALUE
from qpsvm.data.rows import Rows
from qpsvm.data.survey import dense_blocks, validated


class Block(NamedTuple):
    X: Array
    y: Array
    weights: Array
    numbers: Indices  # the user's
    alpha: Array | OrNone = None  # if it was given

    def take(self, index: Indices | np.intp) -> "Block":
        return Block(*(each if each is None else each[index] for each in self))  # type: ignore[arg-type]

    @classmethod
    def joined(cls, blocks: list["Block"]) -> "Block":
        parts = zip(*blocks, strict=True)
        return Block(*(None if each[0] is None else np.concatenate(each) for each in parts))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class BlockReader:
    """Does to every row what was done to the sample."""

    data: Dataset  # without its rows
    roles: dict[object, tuple[float, float]]  # the sign and the class weight of each label in use
    starts: Indices

    @classmethod
    def like(cls, sample: Dataset) -> Self:
        survey = sample.survey
        places, firsts = np.unique(survey.places_of(sample), return_index=True)
        counts = survey.sample.weights[sample.row_numbers[firsts]]
        factors = sample.weights[firsts] / np.where(counts, counts, 1)
        roles = zip(sample.y[firsts].tolist(), factors.tolist(), strict=True)
        by_label = dict(zip((survey.labels[each] for each in places), roles, strict=True))
        return cls(sample.without_rows(), by_label, np.cumsum([0, *survey.counts.sum(axis=1)]))

    def __call__(self, chunk: Chunk) -> Iterator[Block]:
        start, stop = self.starts[chunk.place : chunk.place + 2]
        if chunk.X.shape[0] != stop - start:
            raise InputError("it has other rows than on the first pass: the data must not change")
        if stop == start:
            return
        (X, labels, weights), y = validated(chunk), np.zeros(stop - start)
        for label, (sign, factor) in self.roles.items():
            members = labels == label
            y += sign * members
            if factor != 1:
                weights[members] *= factor
        numbers, alpha = np.arange(start, stop), chunk.alpha
        if not y.all():
            kept = np.flatnonzero(y)
            X, y, weights, numbers = X[kept], y[kept], weights[kept], numbers[kept]
        if alpha is not None and not (np.abs(alpha) < LARGEST_VALUE).all():
            raise InputError(f"alpha must be finite and below {LARGEST_VALUE:g} in size")
        for place, block in dense_blocks(X):
            encoded = np.ascontiguousarray(Rows(self.data.encoded(block)).dense())
            own = None if alpha is None else np.asarray(alpha[place], float)
            yield Block(encoded, y[place], weights[place], numbers[place], own)
