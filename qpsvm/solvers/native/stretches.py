"""The hinge's path as stretches on which no row changes its role, checked as it is followed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from formulations.base import Answer, Array, Indices
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Goal
from qpsvm.data.rows import Rows, equal_rows
from qpsvm.kernels.rows import KernelRows, require_gram
from qpsvm.limits import require_memory
from qpsvm.solvers.native import homotopy as h

_LOOKS = 3e8  # numbers read between checks, and between looks at the clock
_MOST_RECORDS = 256
_SECONDS_SAVED = 2e-4  # by the compiled loop, for each row
_DOUBT = 1e-6  # of a margin, or of α over its cost


@dataclass(frozen=True, eq=False)
class Stretches:
    """A record for each, and its changes: the record's number, a row and its new role."""

    records: Array
    changes: Indices
    ending: int


class Follower:
    """`unit` is the problem at C = 1. Equal rows are followed as one, and change roles together."""

    def __init__(self, unit: FamilyProblem, price: float, start: Answer) -> None:
        """`start` is the optimum at `price`, with independent free rows."""
        kept = np.flatnonzero(unit.costs)
        firsts, twins = equal_rows(Rows(unit.data.X[kept]), unit.y[kept])
        self._kept, self._twins, index = kept, twins, kept[firsts]
        self._is_gram = isinstance(unit.rows, KernelRows) or unit.d > 2 * len(index)
        self._F, self._offset = self._matrix(unit, index), unit.offset
        y, costs = unit.y[index], np.bincount(twins, unit.costs[kept])
        shares = np.bincount(twins, start.alpha[kept]) / (price * costs)
        self._table = np.array([y, costs, shares.round(), np.ones(len(y)), np.full(len(y), -1)])
        signed = shares * price * costs * y
        self._theta = signed @ self._F
        free = np.flatnonzero((shares > 1e-11) & (shares < 1 - 1e-11))
        if unit.offset and not len(free):  # a row at the end of θ₀'s interval holds it
            gaps = y * (self._scores() + start.theta0) - 1
            free = np.array([np.abs(gaps).argmin()])
        self._table[[[h.SHARE], [h.OPEN]], free] = 0.0
        self._state = np.array([price, start.theta0, len(free), 0, 0, 0.0])
        self._rebuild(free, signed[free])

    def follow(self, goal: Goal) -> Iterator[Stretches]:
        """A few at a time, each time after the KKT conditions have been checked where they end."""
        n, width = self._F.shape
        compiled = h.PATH_LOOPS.ready(_SECONDS_SAVED * n, goal.seconds_left)
        follow, most = h.compiled_follow() if compiled else h.follow, _MOST_RECORDS
        changes = np.empty((2 * n + 4 * most, 3), np.intp)
        while True:
            size = int(self._state[h.SIZE])
            work = (0 if self._is_gram else 2 * n * width) + 8 * size * (width + size) + 40 * n
            count = int(np.clip(_LOOKS / work, 1, most))
            records = np.empty((count, h.THETA + width * (not self._is_gram)))
            before = [each.copy() for each in (self._table, self._state, self._theta)]
            basis, u = self._basis[1 : size + 1].copy(), self._u[1 : size + 1].copy()
            with np.errstate(all="ignore"):
                ending = follow(
                    *(self._F, self._is_gram, self._offset, self._table, self._state, self._theta),
                    *(self._basis, self._u, self._held, self._inverse, records, changes),
                )
            if not self._is_optimal():  # go back, and take fewer steps from a fresh inverse
                self._table, self._state, self._theta = before
                if count == 1 or not self._rebuild(basis, u):
                    yield Stretches(records[:0], changes[:0], h.STUCK)
                    return
                most = max(1, count // 8)
                continue
            steps, used = self._state[[h.STEPS, h.CHANGES]].astype(int)
            found = Stretches(records[:steps], self._on_all_rows(changes[:used]), ending)
            yield replace(found, ending=h.GOING) if ending == h.FULL else found
            size, most = int(self._state[h.SIZE]), min(2 * most, _MOST_RECORDS)
            if ending in (h.ENDED, h.STUCK):
                return
            if not self._rebuild(self._basis[1 : size + 1], self._u[1 : size + 1]):
                yield Stretches(records[:0], changes[:0], h.STUCK)
                return

    def _matrix(self, unit: FamilyProblem, index: Indices) -> Array:
        if not self._is_gram:
            require_memory(16.0 * len(index) * unit.d, "following the path", "give a list of Cs")
            return np.array(unit.rows.take(index).dense(), order="C")
        require_gram(len(index), copies=4)
        if isinstance(unit.rows, KernelRows):
            return unit.rows.matrix.among(index)
        return np.array(unit.rows.take(index).gram, order="C")

    def _scores(self) -> Array:
        return self._theta if self._is_gram else self._F @ self._theta

    def _rebuild(self, basis: Indices, u: Array) -> bool:
        """Make room for the basis to grow, and invert its matrix afresh, if it can be."""
        size, room, lines = len(basis), len(basis) + 130, self._F[basis]
        matrix = np.full((size + 1, size + 1), float(self._offset))
        matrix[0, 0] = not self._offset
        matrix[1:, 1:] = lines[:, basis] if self._is_gram else lines @ lines.T
        self._basis, self._u = np.zeros(room, np.intp), np.zeros(room)
        self._held, self._inverse = np.empty((room, lines.shape[1])), np.zeros((room, room))
        self._basis[1 : size + 1], self._u[1 : size + 1], self._held[1 : size + 1] = basis, u, lines
        try:
            self._inverse[: size + 1, : size + 1] = np.linalg.inv(matrix)
        except np.linalg.LinAlgError:
            return False
        self._inverse[0, 0] *= self._offset
        return True

    def _is_optimal(self) -> bool:
        """The KKT conditions where the path now stands, with θ taken afresh from α."""
        y, costs, shares = self._table[: h.OPEN]
        price, theta0, size = *self._state[: h.SIZE], int(self._state[h.SIZE])
        basis, tops = self._basis[1 : size + 1], price * costs
        alpha = tops * shares
        alpha[basis] = self._u[1 : size + 1] * y[basis]
        beyond, scale = y * (self._scores() + theta0) - 1, float(np.abs(alpha).sum())
        wrong = beyond * (2 * shares - 1)
        wrong[basis] = np.abs(beyond[basis])
        drift = np.abs((alpha * y) @ self._F - self._theta).max()
        noise = 1e-12 * scale * max(self._F.max(), -self._F.min())
        residuals = (
            wrong.max() / max(1, 1e-3 * np.abs(beyond).max()),
            np.maximum(-alpha, alpha - tops).max() / alpha.max(),
            abs(alpha @ y) / scale * self._offset,
            1e-4 * noise * self._is_gram,  # what rounding alone may do to a score
            (drift - noise) / (np.abs(self._theta).max() or 1.0),
        )
        return all(each <= _DOUBT for each in residuals)

    def _on_all_rows(self, changes: Indices) -> Indices:
        order = np.argsort(self._twins, kind="stable")
        counts = np.bincount(self._twins)
        copies = counts[changes[:, 1]]
        found = np.repeat(changes, copies, axis=0)
        within = np.arange(len(found)) - np.repeat(np.cumsum(copies) - copies, copies)
        found[:, 1] = self._kept[order[(np.cumsum(counts) - counts)[found[:, 1]] + within]]
        return found
