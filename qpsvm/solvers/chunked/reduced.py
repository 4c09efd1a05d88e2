"""What a pass brought back, as two small problems: one to prove by, and one to go on from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from formulations.base import Answer, Array, Indices
from qpsvm.certify.family import FamilyProblem
from qpsvm.data.chunks import Chunk
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import MergedRows, Rows
from qpsvm.solvers.chunked.blocks import Block
from qpsvm.solvers.chunked.sieve import CURVED, PIECES, TIE, Haul, Sieve
from qpsvm.solvers.stand_ins import with_moments

_SHOWN = 0.8  # of a group
_NO_ROW = -1  # the number of a merged row


@dataclass(frozen=True, eq=False)
class Reduced:
    """Both problems begin with the `held` rows and the cells. `sample` is posed on the sample."""

    sieve: Sieve
    haul: Haul
    sample: FamilyProblem
    sample_rows: Block
    last_support: Block  # which the hard margin must not forget

    @cached_property
    def held(self) -> Block:
        """The band, in order, and then the rows that repeat, each at the weight of its copies."""
        blocks, repeats = list(self.haul.held), self.sieve.repeats
        if repeats is not None:
            weights = self._total("repeat_weights")
            blocks.append(self.sample_rows.take(repeats.index)._replace(weights=weights))
        return Block.joined(blocks)

    @cached_property
    def groups(self) -> Indices:
        """Those that have rows, the cells first."""
        present = np.flatnonzero(self._total("masses"))
        return present[np.argsort(present < PIECES, kind="stable")]

    @cached_property
    def to_prove(self) -> FamilyProblem:
        """The problem whose gap, at the sieve's point, is that on all the rows."""
        if not len(self.groups):
            return self._posed(self.held)
        problem, form = self._posed(self.held, self._merged), self.sieve.form
        sizes = self._total("sizes")[self.groups] / self._total("masses")[self.groups, None]
        hidden = float(form.C * self._total("hidden")) if "hidden" in self.haul.totals else 0.0
        return replace(
            problem,
            rows=MergedRows(problem.rows.X, self.sieve.rounding(self.haul) * sizes),
            centre=self.sieve.centre,
            hidden_loss=hidden,
            clearance=0.0 if form.loss.q else np.inf if problem.hard else TIE / 2,
        )

    @cached_property
    def to_solve(self) -> FamilyProblem:
        """A mean hides how its rows would object to a move, so the sample's nearest stand in."""
        if not len(self.groups):
            return self.to_prove
        rows, merged = self.sieve.sort(self.sample_rows), self._merged
        is_merged = ~rows.is_held & (rows.repeats < 0) & (self.sample_rows.weights > 0)
        if self.sample.hard:  # only true rows can witness that there is no separator
            sampled = self.sample_rows.take(np.flatnonzero(is_merged))
            others = Block.joined([self.last_support, sampled])
            firsts = np.unique(others.numbers, return_index=True)[1]
            others = others.take(firsts[~np.isin(others.numbers[firsts], self.held.numbers)])
            return self._posed(Block.joined([self.held, others]))
        blocks = [merged.take(np.flatnonzero(self.groups >= PIECES))]
        for place in np.flatnonzero(self.groups < 4 * CURVED):
            members = np.flatnonzero(is_merged & (rows.groups == self.groups[place]))
            nearest_first = members[np.argsort(rows.leeway[members])]
            blocks += self._with_nearest(merged.take(place), nearest_first, rows.distances)
        if self.sample.smooth:
            blocks += [self._curved(each) for each in (0, 1) if self._total("powers")[each, 0]]
        return self._posed(self.held, *blocks)

    def multipliers(self, found: Answer | None, level: float) -> Array:
        """α for `to_prove`: that which was given or else, from an answer to `to_solve`, lent."""
        problem, size = self.to_prove.at_level(level), len(self.held.y)
        if found is None:
            return np.append(self.held.alpha, self._merged.weights * self._shares * self.sieve.unit)
        size += int(np.count_nonzero(self.groups >= PIECES))
        merged = slice(len(self.held.y), None)
        alpha = np.where(self._shares > 0, problem.high[merged], problem.low[merged])
        lent = found.alpha[:size] * ((found.level or 1.0) / (level or 1.0))
        own = self.to_solve.at_level(found.level)
        lent = np.where(found.alpha[:size] == own.high[:size], problem.high[:size], lent)
        return np.append(lent, alpha[size - len(self.held.y) :])

    def tallies(self, margins: Array, alpha: Array) -> dict[str, Any]:
        """The fields of a solution that count over all the rows, from those on `to_prove`."""
        held, size = self.held, len(self.held.y)
        total = float(self.sample.data.weights.sum())
        copies = np.ones(size)
        if self.sieve.repeats is not None:
            copies[size - len(self.sieve.repeats.y) :] = self._total("repeat_rows")
        copies = np.append(copies, self._total("rows")[self.groups] if len(self.groups) else [])
        mistakes = held.weights @ (margins[:size] <= 0) + self._total("mistakes")
        hinge = held.weights @ (1 - margins[:size]).clip(0) + self._total("hinge")
        return {
            "zero_one_risk": float(mistakes) / total,
            "hinge_risk": float(hinge) / total,
            "support_count": int(copies @ (alpha != 0)),
        }

    def whole_loss(self, margins: Array) -> float:
        size, form = len(self.held.y), self.sieve.form
        of_held = self.held.weights @ form.loss(1 - margins[:size])
        return form.C * float(of_held + self._total("loss"))

    def spread(self, alpha: Array) -> "Spread":
        """α on `to_prove`, for each chunk to share out among its rows."""
        held, repeats = self.held, self.sieve.repeats
        band = len(held.y) - (0 if repeats is None else len(repeats.y))
        weights = self.to_prove.data.weights
        rates = alpha / np.where(weights, weights, 1)
        of_groups = np.zeros(self.sieve.group_count)
        of_groups[self.groups] = rates[len(held.y) :]
        return Spread(
            self.sieve, held.numbers[:band], alpha[:band], rates[band : len(held.y)], of_groups
        )

    def _total(self, name: str) -> Any:
        return np.asarray(self.haul.totals.get(name, 0.0), dtype=float)

    @cached_property
    def _merged(self) -> Block:
        """A row for each group, less the centre."""
        groups, totals = self.groups, self.haul.totals
        if not len(groups):
            return self.held.take(groups)._replace(alpha=None)
        masses = totals["masses"][groups]
        weights = masses**2 / totals["squares"][groups] if "squares" in totals else masses
        cells = [np.full(len(each), sign) for sign, each in self.sieve.cells.items()]
        signs = np.concatenate([np.arange(PIECES) % 2 * 2.0 - 1, *cells])[groups]
        means = (totals["sums"][groups] / masses[:, None]).astype(float)
        return Block(means, signs, weights.astype(float), np.full(len(groups), _NO_ROW))

    @property
    def _shares(self) -> Array:
        """Each group's α over its cost."""
        groups, loss = self.groups, self.sieve.form.loss
        if not self.sieve.is_weighed_by_alpha or not len(groups):
            return np.where(groups & 2, loss.hi, loss.lo)
        sizes = self._total("squares")[groups] / self._total("masses")[groups]
        return np.where(groups & 2, sizes, np.where(groups < 4 * CURVED, 0.0, -sizes))

    def _with_nearest(self, group: Any, members: Indices, distances: Array) -> list[Block]:
        """Much of a group as its first `members`, and a mean on its side that keeps its sum."""
        point, loss = self.sieve.point, self.sieve.form.loss
        shortfall = bool(point.level) - group.y * (group.X @ point.theta + point.theta0)
        shares = self.sample_rows.weights[members] / group.weights
        room = abs(shortfall) - loss.q * (shortfall > 0)
        is_near = shares.cumsum() <= _SHOWN
        is_near &= (shares * distances[members]).cumsum() <= _SHOWN * room
        near = self.sample_rows.take(members[is_near])
        near = near._replace(X=self._centred(near.X))
        weight = group.weights - near.weights.sum()
        mean = (group.weights * group.X - near.weights @ near.X) / weight
        return [near, Block(mean[None], *(np.array([each]) for each in (group.y, weight, _NO_ROW)))]

    def _curved(self, positive: int) -> Block:
        moments, powers = (self.haul.totals[name][positive] for name in ("curved", "powers"))
        mean, sign = moments[-1, :-1] / moments[-1, -1], 2.0 * positive - 1
        covariance = moments[:-1, :-1] / moments[-1, -1] - np.outer(mean, mean)
        _, first, second, third = powers / powers[0]
        skewed = -sign * float(third - 3 * first * second + 2 * first**3)
        theta = self.sieve.point.theta
        rows, shares = with_moments(mean.astype(float), covariance.astype(float), theta, skewed)
        return Block(
            rows, np.full(len(rows), sign), shares * float(powers[0]), np.full(len(rows), _NO_ROW)
        )

    def _centred(self, X: Array) -> Array:
        return X if self.sieve.centre is None else X - self.sieve.centre

    def _posed(self, true: Block, *merged: Block) -> FamilyProblem:
        """Merged rows are less the centre already, and would lose digits if it were put back."""
        block, centre = true._replace(alpha=None), self.sieve.centre
        if merged:
            block, centre = Block.joined([block._replace(X=self._centred(true.X)), *merged]), None
        sample = self.sample
        data = Dataset(*block[:3], sample.data.classes, source_rows=block.numbers)
        costs = sample.form.costs(block.weights)
        return replace(
            sample, rows=Rows(block.X, centre), y=block.y, costs=costs, data=data, centre=centre
        )


@dataclass(frozen=True, eq=False)
class Spread:
    """Gives each row its α: its own if it was held, and else its share by weight."""

    sieve: Sieve
    numbers: Indices
    of_held: Array
    of_repeats: Array
    of_groups: Array

    def __call__(self, chunk: Chunk) -> Array:
        return np.concatenate([[], *map(self._of_block, self.sieve.reader(chunk))])

    def _of_block(self, block: Block) -> Array:
        rows, loss = self.sieve.sort(block), self.sieve.form.loss
        if loss.q:
            rates = self.sieve.unit * (rows.shortfalls / loss.q).clip(loss.lo, loss.hi)
        else:
            rates = self.of_groups[rows.groups]
        rates[rows.repeats >= 0] = self.of_repeats[rows.repeats[rows.repeats >= 0]]
        alpha = block.weights * rates
        own = slice(*self.numbers.searchsorted([block.numbers[0], block.numbers[-1] + 1]))
        alpha[block.numbers.searchsorted(self.numbers[own])] = self.of_held[own]
        return alpha
