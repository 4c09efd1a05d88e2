"""Where the loss is quadratic, a few rows with the same moments have the same loss."""

import numpy as np

from formulations.base import Array


def with_moments(mean: Array, covariance: Array, theta: Array, third: float) -> tuple[Array, Array]:
    """Rows with this mean and covariance, and their shares. `third` is that moment of the scores.

    They lie at two scores, those of Gauss's rule, which are within the range of the scores that
    they stand for. So they stay on the same piece of the loss.
    """
    spread = max(float(theta @ covariance @ theta), 0.0) ** 0.5
    ends, shares, drift = np.zeros(2), np.full(2, 0.5), np.zeros(len(mean))
    if spread > 1e-7 * float(np.abs(theta) @ np.sqrt(np.abs(covariance.diagonal()))) + 1e-9:
        skew = third / spread**3
        ends = skew / 2 + np.array([-1.0, 1.0]) * np.sqrt(1 + skew**2 / 4)
        shares = np.abs(ends[::-1]) / (ends[1] - ends[0])
        drift = covariance @ theta / spread
    sizes = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    variances, axes = np.linalg.eigh((covariance - np.outer(drift, drift)) / np.outer(sizes, sizes))
    kept, heavy = variances > 1e-13, int(shares.argmax())
    across = (axes * np.sqrt(np.abs(variances)) * sizes[:, None]).T[kept]
    across = np.vstack([across, -across, np.zeros(len(mean))])
    across *= np.sqrt(len(across) / 2 / shares[heavy])
    points = np.vstack([mean + ends[heavy] * drift + across, mean + ends[1 - heavy] * drift])
    return points, np.append(np.full(len(across), shares[heavy] / len(across)), shares[1 - heavy])
