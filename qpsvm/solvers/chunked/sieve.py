"""One pass at a classifier: keep the rows near its margin, and merge the others into groups.

A group holds rows of one class on one piece of the loss. Its merged row has their loss at this
classifier, and an α of its own stands for the same Σαₜxₜ and the same dual value as theirs. So the
gap on the merged rows is the gap on all of them, but for rounding, which is bounded here.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from formulations.base import Answer, Array, Indices, Mask
from formulations.common_form import CommonForm
from qpsvm.certify.gap import row_terms
from qpsvm.certify.rounding import HALF_UNIT
from qpsvm.data.chunks import Chunk
from qpsvm.data.rows import Rows
from qpsvm.solvers.chunked.blocks import Block, BlockReader
from qpsvm.solvers.chunked.crowds import Cells, Repeats

# A group's number is 4·piece + 2·(whether its α is high) + (whether y = +1). Cells follow these.
LOW, HIGH, CURVED = 0, 1, 2
PIECES = 12
TIE = 1e-7  # a row this near the corner of the loss is on the margin
_PROJECTED = 24
_RUN = 32  # rows that are summed in float64, before long double takes over
_WIDE_UNIT = 0.51 * float(np.finfo(np.longdouble).eps)


class Sorted(NamedTuple):
    """Where each row of a block goes."""

    Z: Array  # the rows less the centre
    sizes: Array  # |Z|
    shortfalls: Array
    errors: Array  # of those
    distances: Array  # from the nearest end of a piece
    leeway: Array  # those, over how fast a change of the classifier moves the row
    groups: Indices  # were it merged
    repeats: Indices  # −1 if it is none
    is_held: Mask


@dataclass(frozen=True, eq=False)
class Haul:
    """What a pass brings back: the `held` rows, and `totals` by name."""

    held: list[Block]
    totals: dict[str, Any] = field(default_factory=dict)
    depth: int = 0  # additions in long double that a term of a total has met

    @staticmethod
    def joined(*hauls: "Haul") -> "Haul":
        totals: dict[str, Any] = {}
        for each in hauls:
            for name, value in each.totals.items():
                totals[name] = totals.get(name, np.longdouble(0)) + value
        held = [block for each in hauls for block in each.held]
        depth = max(each.depth for each in hauls) + len(hauls)
        return Haul(held, totals, depth)


@dataclass(frozen=True, eq=False)
class Sieve:
    """Rows with a leeway of up to `width` are held. `point` is about the `centre`."""

    reader: BlockReader
    form: CommonForm
    point: Answer
    centre: Array | None
    whitening: Array  # of [x − centre, 1], to a few columns
    width: float
    repeats: Repeats | None = None
    cells: dict[float, Cells] = field(default_factory=dict)  # by class, for a crowded margin

    @property
    def group_count(self) -> int:
        return PIECES + sum(map(len, self.cells.values()))

    @property
    def is_weighed_by_alpha(self) -> bool:
        """Where α has no two bounds to lie between, a mean is weighted by α itself."""
        return bool(self.form.loss.q) or math.isinf(self.form.C)

    @cached_property
    def unit(self) -> float:
        """The α of a row of weight 1 that pays in full."""
        return 1.0 if math.isinf(self.form.C) else self.form.C / (self.point.level or 1.0)

    @property
    def _run(self) -> int:
        return 1 if self.cells else _RUN

    def __call__(self, chunk: Chunk) -> Haul:
        haul = Haul.joined(Haul([]), *map(self._sift, self.reader(chunk)))
        return replace(haul, held=[Block.joined(haul.held)] if haul.held else [])

    def sort(self, block: Block) -> Sorted:
        loss, (X, y), theta = self.form.loss, block[:2], self.point.theta
        Z = X if self.centre is None else X - self.centre
        sizes = np.abs(Z)
        shortfalls = bool(self.point.level) - y * (Z @ theta + self.point.theta0)
        errors = (len(theta) + 5) * HALF_UNIT * (sizes @ np.abs(theta) + abs(self.point.theta0) + 1)
        ends = {loss.q * end for end in (loss.lo, loss.hi) if math.isfinite(end)}
        distances = np.full(len(y), np.inf)
        for end in ends:
            np.minimum(distances, np.abs(shortfalls - end), out=distances)
        if loss.q:
            is_past_an_end = [shortfalls <= loss.q * loss.lo, shortfalls >= loss.q * loss.hi]
            pieces = np.select(is_past_an_end, [LOW, HIGH], CURVED)
        else:
            pieces = shortfalls > 0
        groups = 4 * pieces + 2 * (shortfalls > 0) + (y > 0)
        repeats = np.full(len(y), -1) if self.repeats is None else self.repeats.find(X, y)
        whitened = self.whitening[:-1].T @ Z.T
        whitened += self.whitening[-1][:, None]
        leeway = distances / np.sqrt(np.einsum("ji,ji->i", whitened, whitened) + 1)
        is_held, first = (leeway <= self.width) | (distances <= TIE + 2 * errors), PIECES
        for sign, cells in self.cells.items():
            tied = np.flatnonzero((distances <= TIE) & (y == sign) & (repeats < 0))
            groups[tied], is_held[tied] = first + cells.find(Z[tied]), False
            first += len(cells)
        is_held &= repeats < 0
        return Sorted(Z, sizes, shortfalls, errors, distances, leeway, groups, repeats, is_held)

    def _sift(self, block: Block) -> Haul:
        rows, weights = self.sort(block), block.weights
        is_held = rows.is_held & ((weights > 0) | (block.alpha is not None))
        if math.isinf(self.form.C):  # the worst objector, which no mean would show
            worst = np.where((weights > 0) & (rows.repeats < 0), rows.shortfalls, -np.inf)
            is_held[worst.argmax()] |= worst.max() > 0
        if block.alpha is not None:
            low, high = self.form.loss.bounds(self.form.costs(weights) / (self.point.level or 1.0))
            beyond = np.maximum(low - block.alpha, block.alpha - high)
            is_held[beyond.argmax()] |= beyond.max() > 0
        repeated = np.flatnonzero(rows.repeats >= 0)
        totals = {}
        if self.repeats is not None:
            places, count = rows.repeats[repeated], len(self.repeats.y)
            totals["repeat_weights"] = np.bincount(places, weights[repeated], count)
            totals["repeat_rows"] = np.bincount(places, weights[repeated] > 0, count)
        weights = weights * (~is_held & (rows.repeats < 0))
        held = [block.take(np.flatnonzero(is_held))]
        if not weights.any():
            return Haul(held, totals)
        return Haul(held, totals | self._merged(block, rows, weights), len(weights) // self._run)

    def _merged(self, block: Block, rows: Sorted, weights: Array) -> dict[str, Any]:
        """The totals over the rows that have any of these weights."""
        loss, u, groups = self.form.loss, rows.shortfalls, rows.groups
        wrong = u >= bool(self.point.level)
        totals: dict[str, Any] = {"mistakes": weights @ wrong, "loss": weights @ loss(u)}
        totals["hinge"] = weights @ np.maximum(u + (not self.point.level), 0.0)
        shares = self._shares(block, u)
        if self.is_weighed_by_alpha:
            is_idle = (shares == 0) & (groups < 4 * CURVED)
            masses = weights * np.where(is_idle, 1.0, np.abs(shares))
            entries = [(groups & ~2 | 2 * (shares > 0), masses)]
            squares = masses * np.where(is_idle, 1.0, np.abs(shares))
            totals["squares"] = self._sums(entries[0][0], squares)["masses"]
        elif block.alpha is None:
            entries = [(groups, weights)]
        else:  # a row is in part at its upper bound, and in part at its lower one
            upper = weights * (shares - loss.lo) / (loss.hi - loss.lo)
            entries = [(groups | 2, upper), (groups & ~2, weights - upper)]
        if loss.q:
            totals |= self._of_smooth_loss(rows, weights, shares)
        if (tied := np.flatnonzero((groups >= PIECES) & (weights > 0))).size:
            totals["hidden"] = self._straddling(block.take(tied), rows.Z[tied], weights[tied])
        totals["rows"] = np.bincount(entries[0][0], weights > 0, self.group_count)
        return Haul.joined(
            Haul([], totals),
            *(Haul([], self._sums(*each, sums=rows.Z, sizes=rows.sizes)) for each in entries),
        ).totals

    def _shares(self, block: Block, shortfalls: Array) -> Array:
        """α over the cost, within its bounds."""
        loss = self.form.loss
        high = math.inf if math.isinf(self.form.C) else loss.hi
        if block.alpha is not None:
            costs = self.unit * np.where(block.weights, block.weights, 1)
            return (block.alpha / costs).clip(loss.lo, high)
        return (shortfalls / loss.q).clip(loss.lo, high) if loss.q else np.zeros(len(shortfalls))

    def _sums(self, groups: Indices, masses: Array, **columns: Array) -> dict[str, Any]:
        """Each group's mass, and its sum by mass of each of the `columns`."""
        from scipy import sparse

        order = np.argsort(groups.astype(np.min_scalar_type(self.group_count)), kind="stable")
        counts = np.bincount(groups, minlength=self.group_count)
        present, ends = np.flatnonzero(counts), np.cumsum([0, *counts[counts > 0]])
        starts = np.union1d(ends, np.arange(0, len(groups), self._run))
        runs = sparse.csr_array((masses[order], order, starts), (len(starts) - 1, len(groups)))
        found, firsts = {}, starts.searchsorted(ends[:-1])
        for name, values in {"masses": np.ones(len(groups)), **columns}.items():
            found[name] = np.zeros((self.group_count, *values.shape[1:]), np.longdouble)
            found[name][present] = np.add.reduceat(runs @ values, firsts, dtype=np.longdouble)
        return found

    def _of_smooth_loss(self, rows: Sorted, weights: Array, shares: Array) -> dict[str, Any]:
        """The rows' own slackness, and the moments of those where the loss is curved."""
        loss, u, used = self.form.loss, rows.shortfalls, weights > 0
        terms = row_terms(loss, weights[used], (weights * shares)[used], u[used]).values()
        slackness = sum(float(a @ b) for a, b in terms)
        moments, cubes = np.zeros((2, rows.Z.shape[1] + 1, rows.Z.shape[1] + 1)), np.zeros((2, 4))
        for positive in (0, 1):
            index = np.flatnonzero(used & (rows.groups & ~2 == 4 * CURVED + positive))
            moments[positive] = Rows(rows.Z).moments(weights[index], index)
            cubes[positive] = weights[index] @ np.vander(u[index], 4, increasing=True)
        hidden = 2 * (max(slackness, 0.0) + weights @ rows.errors**2 / (2 * loss.q))
        return {"hidden": hidden, "curved": moments, "powers": cubes}

    def _straddling(self, tied: Block, Z: Array, weights: Array) -> float:
        """Rows of a cell may lie on both sides of the corner, where a mean pays less than they."""
        theta, theta0, loss = self.point.theta, self.point.theta0, self.form.loss
        wide = tied.X.astype(np.longdouble) - (0.0 if self.centre is None else self.centre)
        apart = np.abs(bool(self.point.level) - tied.y * (wide @ theta + theta0))
        if theta.any():
            apart += (len(theta) + 5) * _WIDE_UNIT * (np.abs(Z) @ np.abs(theta) + abs(theta0) + 1)
        return (loss.hi - loss.lo) * float(weights @ apart)

    def rounding(self, haul: Haul) -> float:
        """The most that a sum can be off, relative to the sum of its terms' sizes."""
        return 2 * ((3 + self._run) * HALF_UNIT + haul.depth * _WIDE_UNIT)


def whitening_of(rows: Rows, weights: Array) -> Array:
    """A map under which a row is long if it is unusual. Most are shorter than 2."""
    moments = rows.moments(weights / weights.sum())
    mean = moments[-1, :-1]
    covariance = moments[:-1, :-1] - np.outer(mean, mean)
    sizes = np.sqrt(np.maximum(covariance.diagonal(), 1e-12 * moments.diagonal()[:-1] + 1e-12))
    variances, axes = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    axes = axes / np.sqrt((variances.clip(0) + 1e-6) * rows.d) / sizes[:, None]
    if rows.d > _PROJECTED:
        axes = axes @ np.random.default_rng(0).normal(0, _PROJECTED**-0.5, (rows.d, _PROJECTED))
    return np.vstack([axes, -mean @ axes])
