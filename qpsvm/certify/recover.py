"""α from (θ, θ₀) alone, by the KKT conditions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Answer, Array, Indices
from qpsvm.core.report import largest

if TYPE_CHECKING:
    from qpsvm.certify.family import FamilyProblem

_NEARNESS = (1e-9, 1e-6, 1e-3, 1e-1)
_MOST_CELLS = 1 << 20
_FEW_ROWS = 200


def recover_alpha(problem: FamilyProblem, theta: Array, theta0: float, tol: float) -> Array:
    """The α that best supports this classifier.

    A smooth loss gives it outright. Otherwise rows inside the margin get the greatest α and rows
    outside it the least. Those on it share what is left of stationarity and Σαₜyₜ = 0. How near
    counts as on it is not known, so a few widths are tried.
    """
    margins, loss = problem.margins(theta, theta0), problem.form.loss
    if problem.smooth:
        return problem.costs * np.clip((1 - margins) / loss.q, loss.lo, loss.hi)
    distance = np.where(problem.costs > 0, np.abs(margins - 1), np.inf)
    spread = min(1.0, float(np.ptp(margins * problem.y)))
    most = max(_MOST_CELLS // problem.d, 2 * problem.d if problem.d < 2000 else 0, 2)
    nearest = largest(-distance, most)
    few = largest(-distance, min(most, _FEW_ROWS + 4 * problem.d))
    # A crowd can be on the margin, but one that is only near it would be searched in vain.
    pools = {width: nearest if width <= _NEARNESS[1] else few for width in _NEARNESS}
    bands = [pool[distance[pool] <= width * spread] for width, pool in pools.items()]
    bands.append(nearest[distance[nearest] <= _NEARNESS[1]])  # θ = 0 has no spread to go by
    found = []
    for band in {len(band): band for band in bands}.values():
        alpha = np.where((margins < 1) & (not problem.hard), problem.high, problem.low)
        _share(problem, theta, alpha, band, problem.low[band], problem.high[band])
        found.append((problem.screen(Answer(theta, theta0, alpha), tol, margins), alpha))
        if found[-1][0].ok:
            break
    return min(found, key=lambda each: each[0].doubt)[1]


def alpha_within(
    problem: FamilyProblem, theta: Array, margins: Array, low: Array, high: Array
) -> Array | None:
    """The α between `low` and `high` that best supports an optimum with these margins.

    None if the margins alone rule out every such α, or too many rows are on the margin to search.
    """
    on_margin = np.abs(margins - 1) <= _NEARNESS[1]
    inside = (margins < 1) & ~on_margin
    low = np.maximum(low, np.where(inside, problem.high, problem.low))
    high = np.minimum(high, np.where(inside | on_margin, problem.high, problem.low))
    band = np.flatnonzero(low < high)
    if (low > high).any() or len(band) * problem.d > _MOST_CELLS:
        return None
    _share(problem, theta, low, band, low[band], high[band])
    return low


def _share(
    problem: FamilyProblem, theta: Array, alpha: Array, band: Indices, low: Array, high: Array
) -> None:
    """Set α on the band, by bounded least squares on v = ∇R(θ) and Σαₜyₜ = 0."""
    from scipy.optimize import lsq_linear

    if not len(band):
        return
    alpha[band], penalty, y = low, problem.form.penalty, problem.y[band]
    smooth = theta != 0 if penalty.l1 else slice(None)  # at its corner R asks for no one value
    wanted = penalty.l2 * theta + penalty.l1 * np.sign(theta) - problem.weighted_sum(alpha)
    system, target = (problem.rows.take(band).dense().T * y)[smooth], wanted[smooth]
    if problem.offset:
        system, target = np.vstack([system, y]), np.append(target, -float(alpha @ problem.y))
    sizes = np.abs(system).max(axis=1)
    used = sizes > 0
    if used.any():
        system, target = system[used] / sizes[used, None], target[used] / sizes[used]
        # The method's tolerance is absolute, so α is measured in units of its likely size.
        unit = min(float(np.abs(target).max()), float((high - low).max())) or 1.0
        found = lsq_linear(system, target / unit, (0.0, (high - low) / unit), "bvls", tol=1e-14).x
        alpha[band] = np.clip(low + unit * found, low, high)
