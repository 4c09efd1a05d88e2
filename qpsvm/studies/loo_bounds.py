"""Prove which side of the boundary a left-out row falls on, without refitting.

Take any classifier, with margins m, and any β with Σβy = 0 and 0 ≤ βᵢ ≤ cᵢ for every row but t,
whose βₜ may have either sign. Let G be the KKT check's gap, summed over the rows other than t. By
weak duality, every optimum without row t gives that row a margin m′ with

    βₜ·m′ ≤ G + βₜ·mₜ.

So G < −βₜ·mₜ proves a mistake if βₜ > 0, and proves the row right if βₜ < 0. `loo_pivots` finds a
β that makes G small; G is then taken from the data, with rounding counted against the proof.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from formulations.base import Array, Indices
from formulations.common_form import CommonForm
from qpsvm.certify.pose import pose
from qpsvm.core.attempt import Goal
from qpsvm.core.problem import ROUNDING
from qpsvm.core.report import largest
from qpsvm.core.solution import Solution
from qpsvm.studies.inner_products import Products, products_of
from qpsvm.threads import shared_out

RIGHT, UNDECIDED, MISTAKE = 1, 0, -1

_LARGEST_WORKING_SET = 3000
_ROWS_A_REFIT = 100  # setting up this many working rows costs about as much as one refit
_BATCH_CELLS = 1 << 19
_CLEAR = 1e-9  # a difference that rounding does not explain
# The search ends at βₜ = −mₜ·α/16 or so: further costs pivots, and nearer weakens the proof.
_OVERSHOOT = 1 / 16
_MOST_STRETCH = 1e-7


@dataclass(frozen=True, eq=False)
class Bounds:
    """What a verified optimum of the soft or the hard margin implies for leaving each row out."""

    solution: Solution
    form: CommonForm
    goal: Goal

    @classmethod
    def of(cls, solution: Solution, goal: Goal) -> Self | None:
        """None for anything but the soft or the hard margin."""
        form = solution.formulation.common_form(solution.data)
        if form is None or (form.kernel is not None and form.kernel.nearest_semidefinite):
            return None  # without a row, the nearest matrix is another
        return cls(solution, form, goal) if form.is_standard else None

    def at_a_glance(self) -> NDArray[np.int8]:
        """A verdict for each row, from the optimum alone."""
        alpha, margins = self._alpha, self.solution.margins
        # Without a row whose α is 0 the optimum stands, but the row may have been an end of θ₀'s
        # interval, unless a free α holds θ₀ still.
        low, high = self.solution.theta0_interval or (0.0, 0.0)
        held = not self.form.offset or (self._freedom > _CLEAR * alpha.max()).any()
        verdicts = np.full(len(alpha), UNDECIDED, np.int8)
        verdicts[(alpha == 0) & (margins > (0.5 if held else 1 + high - low + _CLEAR))] = RIGHT
        verdicts[self.solution.kkt.absolute_gap < -alpha * (margins + _CLEAR)] = MISTAKE
        return verdicts

    def by_search(self, rows: Indices) -> NDArray[np.int8]:
        """A verdict for each of `rows`, moving the α of ever more rows near the margin."""
        verdicts = np.full(len(rows), UNDECIDED, np.int8)
        needed = min(int(np.count_nonzero(self._freedom)), self._products.rank + 1)
        usable = np.flatnonzero(self._costs)
        # Of the rows on the margin, the freest come first.
        distance = np.abs(self.solution.margins - 1) - _CLEAR * self._freedom / self._typical_alpha
        most = min(len(usable), _LARGEST_WORKING_SET)
        size = min(most, needed + min(4 * needed, 256) + 64)
        while size >= needed and len(open_rows := np.flatnonzero(verdicts == UNDECIDED)):
            working = np.sort(usable[largest(-distance[usable], size)])
            verdicts[open_rows] = self._search(rows[open_rows], working)
            tried, size = size, min(most, 3 * size)
            if (
                self.goal.expired
                or size == tried
                or _ROWS_A_REFIT * np.count_nonzero(verdicts == UNDECIDED) < size
            ):
                break
        return verdicts

    def verdicts(
        self, rows: Indices, working: Indices, changes: Array, ends: Array
    ) -> NDArray[np.int8]:
        """Apply the bound to one trial point for each of `rows`, whatever found it.

        `changes[k]` is Δα on `working`, and `ends[k]` is Δα of `rows[k]` itself and Δθ₀.
        """
        alpha, costs, y = self._alpha, self._costs, self.solution.data.y
        trials, norms = np.arange(len(rows)), self._products.norms
        moved = np.union1d(working[changes.any(axis=0)], rows)
        beta = np.tile(alpha[moved], (len(rows), 1))
        held = np.isin(working, moved)
        inner = (alpha[working] + changes).clip(0, costs[working])[:, held]
        beta[:, np.searchsorted(moved, working[held])] = inner
        beta[trials, np.searchsorted(moved, rows)] = alpha[rows] + ends[:, 0]
        signed = (beta - alpha[moved]) * y[moved]
        shifts = self._products.scores(moved, signed)
        shifts += ends[:, 1:]
        spans, farthest = ROUNDING * (np.abs(signed) @ norms[moved]), np.abs(shifts).max(axis=0)
        size = float((np.abs(self.solution.margins) + farthest).max())

        # A row that stays at its bound, and clear of the margin, adds nothing to any gap.
        near = ~(self._clearance > farthest + spans.max() * norms + ROUNDING * size)
        near[moved] = True
        far, index = alpha * ~near, np.flatnonzero(near)
        of_moved, beta = beta, np.tile(alpha[index], (len(rows), 1))
        beta[:, np.searchsorted(index, moved)] = of_moved
        margins = self.solution.margins[index] + y[index] * shifts[:, index]
        reach = np.outer(spans, norms[index]) + ROUNDING * size
        rows, costs = np.searchsorted(index, rows), costs[index]

        outside = float(far @ (np.abs(self.solution.margins) + farthest))
        squared_norm = 2 * (np.abs(beta * margins).sum(axis=1) + outside)  # at least ‖θ‖²
        imbalance = np.abs(beta @ y[index] + (far * y).sum())
        imbalance += ROUNDING * (np.abs(beta).sum(axis=1) + far.sum())
        own_beta, own_margin, own_reach = (each[trials, rows] for each in (beta, margins, reach))
        room = costs - beta
        beta[trials, rows] = room[trials, rows] = 0.0
        least, most = margins - reach, margins + reach
        # Stretching the classifier lifts margins that rounding left under 1, where c is huge or ∞.
        hard = np.isinf(costs.max())
        lowest = least.min(axis=1, where=room > 0, initial=1.0)
        stretch = 1 / np.maximum(lowest, _CLEAR if hard else 1 - _MOST_STRETCH)
        gap = np.vecdot(beta, np.maximum(stretch[:, None] * most - 1, 0.0))
        if hard:
            gap[lowest < _CLEAR] = np.inf
        else:
            gap += np.vecdot(room, np.maximum(1 - stretch[:, None] * least, 0.0))
        gap += 2 * self.solution.kkt.terms["stationarity"] + (stretch - 1) ** 2 * squared_norm
        gap += 2 * (1 + size) * imbalance * self.form.offset
        proved = gap < -own_beta * own_margin - np.abs(own_beta) * own_reach
        return np.where(proved, np.where(own_beta > 0, MISTAKE, RIGHT), UNDECIDED).astype(np.int8)

    def _search(self, rows: Indices, working: Indices) -> NDArray[np.int8]:
        from qpsvm.studies.loo_pivots import lowering

        margins, products, y = self.solution.margins, self._products, self.solution.data.y
        facts = np.array([y, self._alpha, self._costs, margins, products.norms])
        among, places = products.block(working, working), np.full(len(y), -1)
        places[working] = np.arange(len(working))
        worth = _OVERSHOOT * self._typical_alpha / min(1.0, np.abs(margins).max() or 1.0)
        found, step = (
            np.full(len(rows), UNDECIDED, np.int8),
            int(np.clip(_BATCH_CELLS // len(y), 1, 64)),
        )
        with np.errstate(all="ignore"):  # a point that is not finite proves nothing
            for first in range(0, len(rows), _LARGEST_WORKING_SET):
                if self.goal.expired:
                    break
                group = rows[first : first + _LARGEST_WORKING_SET]
                follow = lowering(
                    among,
                    facts.take(working, axis=1),
                    products.block(group, working),
                    facts[:, group],
                    places[group],
                    self.form.offset,
                    products.rank,
                    worth,
                )
                settle = partial(self._settle, follow, group, working, found[first:])
                parts = (slice(start, start + step) for start in range(0, len(group), step))
                shared_out(
                    settle, parts, 100.0 * len(group) * len(working) * products.is_threadsafe
                )
        return found

    @np.errstate(all="ignore")
    def _settle(
        self,
        follow: Callable[[slice], tuple[Array, Array]],
        rows: Indices,
        working: Indices,
        found: NDArray[np.int8],
        part: slice,
    ) -> None:
        if not self.goal.expired:
            found[: len(rows)][part] = self.verdicts(rows[part], working, *follow(part))

    @cached_property
    def _products(self) -> Products:
        return products_of(pose(self.solution.formulation, self.solution.data).rows)

    @property
    def _alpha(self) -> Array:
        assert self.solution.alpha is not None
        return self.solution.alpha

    @cached_property
    def _costs(self) -> Array:
        return self.form.costs(self.solution.data.weights)

    @cached_property
    def _clearance(self) -> Array:
        """How far each margin is past 1, on the side that its α belongs to; 0 for a free α."""
        beyond = self.solution.margins - 1
        sides = (self._alpha == 0) * beyond - (self._alpha == self._costs) * beyond
        return sides - 2 * _MOST_STRETCH

    @cached_property
    def _freedom(self) -> Array:
        """How far each α is from its nearer bound."""
        return np.minimum(self._alpha, self._costs - self._alpha).clip(0)

    @cached_property
    def _typical_alpha(self) -> float:
        return float(np.median(self._alpha[self._alpha > 0]))
