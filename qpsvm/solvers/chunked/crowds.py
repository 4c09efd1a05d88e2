"""Two ways to shrink a crowd on the margin: count the rows that repeat, and merge the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from formulations.base import Array, Examples, Indices
from qpsvm.data.rows import Rows, equal_rows

_MOST_REPEATS = 1 << 15
_WORTH_COUNTING = 0.01  # of the sample
_LEVELS = 24
_CELLS = 2000  # for each class, but never fewer than one level has


@dataclass(frozen=True, eq=False)
class Repeats:
    """Rows that the sample has more than once, in the order of their `marks`."""

    index: Indices  # in the sample
    X: Array
    y: Array
    direction: Array
    marks: Array

    @classmethod
    def in_sample(cls, sample: Examples, most: int) -> Self | None:
        rows = Rows(sample.X)
        firsts, groups = equal_rows(rows, sample.y)
        counts = np.bincount(groups)
        common = np.argsort(-counts, kind="stable")[: min(most, _MOST_REPEATS)]
        common = common[counts[common] > 1]
        if counts[common].sum() <= _WORTH_COUNTING * sample.n:
            return None
        index, direction = firsts[common], np.cos(np.arange(sample.d)) / rows.spreads(False)
        marks = _marks(sample.X[index], sample.y[index], direction)
        index = index[np.argsort(marks)]
        return cls(index, sample.X[index], sample.y[index], direction, np.sort(marks))

    def find(self, X: Array, y: Array) -> Indices:
        """Which of them each row is, or −1."""
        places = self.marks.searchsorted(_marks(X, y, self.direction)).clip(max=len(self.y) - 1)
        return np.where((self.y[places] == y) & (self.X[places] == X).all(axis=1), places, -1)


@dataclass(frozen=True, eq=False)
class Cells:
    """A partition of one class's rows on the margin, fine enough for one α/c in each cell.

    One cut follows the trend of α/c over the crowd, which gives about the right Σαₜxₜ. The other
    goes by the axis on which a row is farthest out, which leaves room to mend it in any direction.
    """

    mean: Array
    axes: Array  # that whiten the crowd
    trend: Array
    edges: Array

    @classmethod
    def fitted(cls, crowd: Array, weights: Array, solved: Examples) -> Self:
        """`solved` has rows of the crowd, with their α/c on a scale from 0 to 1 as y."""
        from scipy.optimize import minimize
        from scipy.special import expit

        mean = weights @ crowd / weights.sum()
        sizes = np.abs(crowd - mean).max(axis=0)
        sizes[sizes == 0] = 1
        scaled = (crowd - mean) / sizes
        variances, axes = np.linalg.eigh((scaled.T * weights) @ scaled / weights.sum())
        kept = variances >= 1e-12 * variances.max()
        axes = axes[:, kept] / np.sqrt(variances[kept].clip(1e-300)) / sizes[:, None]
        Z, own = (np.column_stack([(X - mean) @ axes, np.ones(len(X))]) for X in (crowd, solved.X))
        wanted = (solved.weights * solved.y) @ own / weights.sum()
        shares, unit = weights / weights.sum(), max(min(wanted[-1], 1 - wanted[-1]), 1e-9)

        def misfit(trend: Array) -> tuple[float, Array]:  # least where a logistic α/c has that sum
            logits = Z @ trend
            value = shares @ np.logaddexp(0, logits) - wanted @ trend
            return float(value / unit), ((shares * expit(logits)) @ Z - wanted) / unit

        start, bounds = np.zeros(Z.shape[1]), [(-50, 50)] * Z.shape[1]
        trend = minimize(misfit, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        doubt = shares * expit(Z @ trend) * expit(-Z @ trend) + 1e-300
        levels = int(np.clip(_CELLS // (2 * axes.shape[1]), 1, _LEVELS))
        cuts = np.arange(1, levels) / levels
        edges = np.quantile(Z[:, :-1] @ trend[:-1], cuts, weights=doubt, method="inverted_cdf")
        return cls(mean, axes, trend[:-1], edges)

    def __len__(self) -> int:
        return 2 * self.axes.shape[1] * (len(self.edges) + 1)

    def find(self, X: Array) -> Indices:
        Z = (X - self.mean) @ self.axes
        axis = np.abs(Z).argmax(axis=1)
        way = 2 * axis + (Z[np.arange(len(Z)), axis] > 0)
        return way * (len(self.edges) + 1) + self.edges.searchsorted(Z @ self.trend)


def _marks(X: Array, y: Array, direction: Array) -> Array:
    return np.einsum("ij,j->i", np.ascontiguousarray(X), direction) + np.pi * y
