"""Mehrotra's predictor-corrector method, with one Cholesky of size min(n, d + 1) a step.

It takes 10 to 30 steps whatever the scaling or C. The conditions it follows to μ = 0 are

    l2·θ = Σαyx + load,   Σαy = 0,   m + q·α/c + ξ − s = target,
    (α − low)·s = μ,   (high − α)·ξ = μ,

where s is the margin's surplus. Where α has no upper bound there is no ξ and no last condition.
An L1 term is one more row for each θⱼ: its margin is θⱼ, its target 0, and its α between ±l1.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from formulations.base import Answer, Array
from qpsvm.data.rows import Rows
from qpsvm.solvers.system import linear_system

_MOST_STEPS = 200
_SIGNS = np.array([[1.0], [-1.0]])


@dataclass(frozen=True, eq=False)
class Program:
    """A member of the family, or with l2 = 0 and a `load` any linear program in α over a box."""

    rows: Rows
    y: Array
    offset: bool
    low: Array
    high: Array
    costs: Array
    ridge: Array | float = 0.0
    l1: float = 0.0
    l2: float = 1.0
    targets: Array | float = 1.0
    load: Array | float = 0.0

    def central_path(self) -> Iterator[tuple[Answer, Array, float]]:
        """Yield each iterate, its margins and its complementarity gap."""
        n, y, rows = self.rows.n, self.y, self.rows
        point, share = self._start()
        signs, gap = _SIGNS[: point.shape[1]], float(np.vdot(point[0], point[1]))
        theta, theta0, margins = np.zeros(rows.d), 0.0, np.zeros(n)
        for _ in range(_MOST_STEPS):
            dual, primal = point
            alpha, ratios = dual[0, :n] + self.low, primal / dual
            stiffness = 1 / (ratios.sum(axis=0) + self.ridge)
            signed = alpha * y
            unmet = rows.combine(signed) - self.l2 * theta + self.load
            wanted, curvature = self.targets - margins - self.ridge * alpha, self.l2
            if self.l1:
                unmet += (dual[0, n:] - dual[1, n:]) / 2
                wanted, curvature = np.concatenate([wanted, -theta]), self.l2 + stiffness[n:]
            try:
                system = linear_system(rows, stiffness[:n], self.offset, curvature)
            except np.linalg.LinAlgError:
                return
            direction = partial(
                self._direction, partial(system.solve, b=-float(signed.sum())), unmet, stiffness[n:]
            )

            *_, predicted = direction(wanted, signs, ratios, -primal)
            reached = point + self._lengths(point, predicted, 1.0) * predicted
            centring = (float(np.vdot(reached[0], reached[1])) / gap) ** 3
            aim = (centring * gap * share - predicted[0] * predicted[1]) / dual
            wanted += aim[0] if len(signs) == 1 else aim[0] - aim[1]
            step, step0, change = direction(wanted, signs, ratios, aim - primal)

            lengths = self._lengths(point, change, 0.995)
            point, length = point + lengths * change, float(lengths[-1, 0, 0])
            theta, theta0 = theta + length * step, theta0 + length * step0
            margins = (rows.scores(theta) + theta0) * y
            gap = float(np.vdot(point[0], point[1]))
            if not 0 < gap < 1e290 or not math.isfinite(margins[0]) or lengths.max() < 1e-12:
                return
            yield Answer(theta, theta0, point[0, 0, :n] + self.low), margins, gap

    def _start(self) -> tuple[Array, Array]:
        """α's room to each bound above their partners s and ξ; and each pair's share of the gap.

        Rows that stand for many get their share as the many would.
        """
        n, shares = self.rows.n, self.costs if self.costs[0] < math.inf else np.ones(self.rows.n)
        if self.high[0] == math.inf:
            point = np.ones((2, 1, n))
            point[0] = np.minimum(1 / self.rows.typical_square, self.costs)
        else:
            point = np.ones((2, 2, n))
            point[0] = (self.high - self.low) / 2
            point[1, 1] = 2.0
        if self.l1:
            more = np.full((2, 2, self.rows.d), self.l1)
            more[1] = np.median(self.costs) / self.l1
            point = np.concatenate([point, more], axis=2)
            shares = np.concatenate([shares, self.l1 * more[1, 0]])
        return point, shares / (shares.sum() * point.shape[1])

    def _direction(
        self,
        solve: "partial[tuple[Array, float, Array]]",
        unmet: Array,
        of_columns: Array,
        wanted: Array,
        signs: Array,
        ratios: Array,
        drift: Array,
    ) -> tuple[Array, float, Array]:
        """Δθ, Δθ₀ and the change of the whole point; `drift` is that of s and ξ at a fixed α."""
        n = self.rows.n
        pull = unmet + of_columns * wanted[n:] if self.l1 else unmet
        step, step0, moved = solve(pull, r=wanted[:n] * self.y)
        if self.l1:
            moved = np.concatenate([moved, of_columns * (wanted[n:] - step)])
        moved[:n] *= self.y
        change = np.empty((2, *ratios.shape))
        np.multiply(signs, moved, out=change[0])
        np.subtract(drift, ratios * change[0], out=change[1])
        return step, step0, change

    def _lengths(self, point: Array, change: Array, share: float) -> Array:
        """How far α, and the rest, can go and stay positive. Any square ties the two together."""
        is_linear = not self.l2 and isinstance(self.ridge, float)
        rates = (change / point).min(axis=(1, 2) if is_linear else None, keepdims=True)
        return share / np.maximum(-rates, share)
