"""α from (θ, θ₀) alone, by the KKT conditions."""

from dataclasses import replace

import numpy as np

from formulations.base import Array
from qpsvm.certify.family import Answer, Problem
from qpsvm.certify.gap import check_answer
from qpsvm.core.report import largest

_NEARNESS = (1e-9, 1e-6, 1e-3, 1e-1)
_MOST_CELLS = 1 << 20


def recover_alpha(
    problem: Problem, theta: Array, theta0: float, tol: float, margins: Array | None = None
) -> Array:
    """The α that best supports this classifier.

    Rows inside the margin get αₜ = cₜ and rows outside it 0. Those on it share what is left of
    θ = Σαₜyₜxₜ and Σαₜyₜ = 0. How near counts as on it is not known, so a few widths are tried.
    """
    if margins is None:
        margins = problem.margins(theta, theta0)
    distance = np.where(problem.costs > 0, np.abs(margins - 1), np.inf)
    spread = min(1.0, float(np.ptp(margins * problem.y)))
    most = max(_MOST_CELLS // problem.d, 2 * problem.d if problem.d < 2000 else 0, 2)
    nearest = largest(-distance, most)
    bands = [nearest[distance[nearest] <= width * spread] for width in _NEARNESS]
    bands.append(nearest[distance[nearest] <= _NEARNESS[1]])  # θ = 0 has no spread to go by
    reports = []
    for band in {len(band): band for band in bands}.values():
        alpha = np.zeros(problem.n) if problem.hard else problem.costs * (margins < 1)
        if len(band):
            alpha[band] = 0.0
            alpha[band] = _share(
                problem.take(band), theta - problem.weighted_sum(alpha), float(alpha @ problem.y)
            )
        reports.append(check_answer(problem, Answer(theta, theta0, alpha), tol, margins))
        if reports[-1].ok:
            break
    return min(reports, key=lambda report: report.shortfall).alpha


def alpha_within(
    problem: Problem, theta: Array, margins: Array, low: Array, high: Array
) -> Array | None:
    """The α between `low` and `high` that best supports an optimum with these margins.

    None if the margins alone rule out every such α, or too many rows are on the margin to search.
    """
    on_margin = np.abs(margins - 1) <= _NEARNESS[1]
    inside = (margins < 1) & ~on_margin
    low = np.maximum(low, np.where(inside, problem.costs, 0.0))
    high = np.minimum(high, np.where(inside | on_margin, problem.costs, 0.0))
    band = np.flatnonzero(low < high)
    if (low > high).any() or len(band) * problem.d > _MOST_CELLS:
        return None
    if len(band):
        room = replace(problem.take(band), costs=(high - low)[band])
        low[band] += _share(room, theta - problem.weighted_sum(low), float(low @ problem.y))
    return low


def _share(band: Problem, remainder: Array, imbalance: float) -> Array:
    """Bounded least squares on Σαₜyₜxₜ = remainder and Σαₜyₜ = −imbalance."""
    from scipy.optimize import lsq_linear

    system, target = band.rows.dense().T * band.y, remainder
    if band.offset:
        system, target = np.vstack([system, band.y]), np.append(target, -imbalance)
    sizes = np.abs(system).max(axis=1)
    used = sizes > 0
    if not used.any():
        return np.zeros(band.n)
    system, target = system[used] / sizes[used, None], target[used] / sizes[used]
    # The method's tolerance is absolute, so α is measured in units of its likely size.
    unit = min(float(np.abs(target).max()), float(band.costs.max())) or 1.0
    bounds = (0.0, band.costs / unit)
    found = lsq_linear(system, target / unit, bounds, method="bvls", tol=1e-14).x
    return np.clip(unit * found, 0.0, band.costs)
