"""Which rows a picture shows, and where they lie on the page."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from formulations.base import Array, Indices
from formulations.kernels import Precomputed
from qpsvm.core.solution import Solution
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows, far_centre
from qpsvm.display.canvas import literal

MOST_ROWS = 2000
_FEWEST_OF_A_KIND = 100
_FLAT = 1e-9  # scores that differ by less have no boundary to show
_POWER_STEPS = 30


class View(Enum):
    FEATURES = auto()  # the data's own one or two columns
    ALONG_THETA = auto()  # across the page is the distance from the boundary
    SCORES = auto()  # across the page is the score, of a classifier that is not linear
    SPREAD = auto()  # there is no boundary: the two directions of widest spread


@dataclass(frozen=True, eq=False)
class Plane:
    """Rows as points p. If the boundary is straight here, a row's score is normal·p + offset."""

    rows: Indices
    points: Array
    view: View
    titles: tuple[str, str]
    to_scale: bool  # whether both axes measure the same length
    normal: Array | None = None
    offset: float = 0.0
    origin: Array | None = None  # where x = 0 lies


def shown_rows(solution: Solution) -> Indices:
    """Every row with weight or, of too many, a seeded sample in which no rare kind is lost."""
    data = solution.data
    rows = np.flatnonzero(data.weights)
    if len(rows) <= MOST_ROWS:
        return rows
    kinds = [data.y[rows] > 0, data.y[rows] < 0]
    if solution.margins is not None:
        margins = solution.margins[rows]
        kinds += [np.abs(margins - 1) < 1e-6, margins < 1, margins <= 0]
    rng = np.random.default_rng(0)
    chosen = [rng.choice(rows, MOST_ROWS, replace=False)]
    for kind in kinds:
        if (count := int(kind.sum())) * MOST_ROWS < _FEWEST_OF_A_KIND * len(rows):
            chosen.append(rng.choice(rows[kind], min(count, _FEWEST_OF_A_KIND), replace=False))
    if solution.witness is not None:
        chosen.append(np.flatnonzero(solution.witness))
    return np.unique(np.concatenate(chosen))


def has_boundary(solution: Solution) -> bool:
    margins = solution.margins
    return margins is not None and bool(np.ptp(margins * solution.data.y) > _FLAT)


def plane_of(solution: Solution, beside: Solution | None = None) -> Plane:
    """A projection is chosen so that the boundary of `beside` is a line in it too."""
    data, rows = solution.data, shown_rows(solution)
    theta = solution.theta if has_boundary(solution) else None
    if solution.data.inputs.d <= 2 and not isinstance(solution.formulation.kernel, Precomputed):
        straight = theta if solution.feature_map is None else None
        return _own_columns(solution.data.inputs, rows, straight, solution.theta0 or 0.0)
    X = data.X[rows]
    shift = far_centre(X)
    sample = Rows(X, shift)
    if not has_boundary(solution):
        first = _widest(sample)
        directions = np.column_stack([first, _widest(sample, across=first)])
        points = np.column_stack([sample.scores(each) for each in directions.T])
        origin = np.zeros(2) if shift is None else -shift @ directions
        titles = ("direction of widest spread", "direction of next widest spread")
        return Plane(rows, points, View.SPREAD, titles, True, origin=origin)

    assert solution.margins is not None
    scores = solution.margins[rows] * data.y[rows]
    if theta is None:
        view, norm, unit = View.SCORES, 1.0, None
        titles = ("score", "direction of widest spread")
    else:
        view, norm = View.ALONG_THETA, float(np.linalg.norm(theta))
        unit, titles = theta / norm, ("distance from the boundary", "widest spread across θ")
    height = sample.scores(_widest(sample, across=unit))
    height, to_scale = height - height.mean(), theta is not None
    if beside is not None and (unit is None or beside.theta is None):
        height, to_scale = (beside.margins * data.y)[rows], False
        titles = (titles[0], "the other's score")
    elif beside is not None and beside.theta is not None and unit is not None:
        turn = beside.theta - (beside.theta @ unit) * unit
        if (size := np.linalg.norm(turn)) > _FLAT * np.linalg.norm(beside.theta):
            height = sample.scores(turn / size)
            height, titles = height - height.mean(), (titles[0], "across θ, towards the other θ")
    points = np.column_stack([scores / norm, height])
    return Plane(rows, points, view, titles, to_scale, np.array([norm, 0.0]))


def _own_columns(data: Dataset, rows: Indices, theta: Array | None, theta0: float) -> Plane:
    names = data.feature_names or ("x₁", "x₂")[: data.d]
    titles = [literal(name) + (" (standardized)" if data.standardizer else "") for name in names]
    points = Rows(data.X[rows]).dense()
    if data.d == 2:
        pair = (titles[0], titles[1])
        return Plane(rows, points, View.FEATURES, pair, True, theta, theta0, np.zeros(2))
    points = np.column_stack([points, data.row_numbers[rows]])
    normal = None if theta is None else np.append(theta, 0.0)
    origin = np.array([0.0, points[:, 1].mean()])
    return Plane(rows, points, View.FEATURES, (titles[0], "row"), False, normal, theta0, origin)


def _widest(rows: Rows, across: Array | None = None) -> Array:
    """About the first principal direction, at right angles to `across`. Sparse rows stay sparse."""
    direction = np.random.default_rng(0).normal(size=rows.d)
    for _ in range(_POWER_STEPS):
        scores = rows.scores(direction)
        direction = rows.combine(scores - scores.mean())
        before = np.abs(direction).max()
        if across is not None:
            direction -= (direction @ across) * across
        size = np.abs(direction).max()
        if size <= 1e-14 * before:
            return np.zeros(rows.d)
        direction /= size
    return direction / np.linalg.norm(direction)
