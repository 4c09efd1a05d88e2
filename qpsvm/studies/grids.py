"""The settings that `tune` and `path` try."""

import math
from collections.abc import Iterable, Mapping
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from formulations.errors import InputError, require_positive
from formulations.formulation import Formulation
from formulations.hinge import C_from_lam, lam_from_C
from formulations.kernels import RBF
from qpsvm.data.dataset import Dataset

type Grid = Mapping[str, Iterable[Any]]

DEFAULT_PRICES = {
    "C": (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0),
    "lam": (1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6),
}
_TIMES_SCALE = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)


class Point(NamedTuple):
    """C and λ are NaN for a formulation that has neither."""

    formulation: Formulation
    params: dict[str, Any]
    C: float
    lam: float


def as_grid(grid: Grid | None, **prices: Iterable[float] | None) -> dict[str, list[Any]]:
    """One grid from `grid` and any lists for C or lam."""
    if grid is not None and not (isinstance(grid, Mapping) and grid):
        raise InputError(f"grid maps names to lists of values, as {{'C': [1, 10]}}, not {grid!r}")
    given = [(name, f"{name}s", values) for name, values in prices.items() if values is not None]
    given += [(name, f"grid[{name!r}]", values) for name, values in (grid or {}).items()]
    if sum(name in DEFAULT_PRICES for name, *_ in given) > 1:
        raise InputError("give Cs or lams, not both, and not twice: λ is 1/(nC)")
    found = {}
    for name, called, values in given:
        found[name] = list(values) if np.iterable(values) and not isinstance(values, str) else []
        if not found[name]:
            raise InputError(f"{called} must be a list of at least one value, not {values!r}")
        for value in found[name] if name in DEFAULT_PRICES else ():
            require_positive(f"each of {called}", value, infinite=name == "C")
    return found


def leaves_gamma_open(formulation: Formulation) -> bool:
    return isinstance(formulation.kernel, RBF) and formulation.kernel.gamma == "scale"


def default_gammas(data: Dataset) -> list[float]:
    return [float(f"{RBF().fitted(data).gamma * each:.2g}") for each in _TIMES_SCALE]  # type: ignore[operator]


def points(
    formulation: Formulation, grid: dict[str, list[Any]], total_weight: float
) -> list[Point]:
    """Most regularized first, and then in ascending order of the other settings."""
    price = formulation.price_name
    others = {name: _in_order(each) for name, each in grid.items() if name not in DEFAULT_PRICES}
    asked = next((name for name in DEFAULT_PRICES if name in grid), None)
    values = sorted(set(map(float, grid[asked])), reverse=asked == "lam") if asked else [None]
    found = []
    for value, *rest in product(values, *others.values()):
        params = dict(zip(others, rest, strict=True))
        varied = formulation.with_params(**params)
        settings = varied.get_params()
        name, amount = asked or price, value or settings.get(price, math.nan)
        C, lam = _both_prices(name, amount, total_weight, settings.get("half", True))
        if asked:
            params = {price: lam if price == "lam" else C} | params
            varied = (
                varied.with_params(lam=lam) if price == "lam" else varied.with_C(C, total_weight)
            )
        found.append(Point(varied, params, C, lam))
    return found


def _both_prices(name: str, value: float, total_weight: float, half: bool) -> tuple[float, float]:
    if not math.isfinite(value):
        return value, 0.0 if value == math.inf else math.nan
    if name == "lam":
        return C_from_lam(value, total_weight, half=half), value
    return value, lam_from_C(value, total_weight, half=half)


def _in_order(values: list[Any]) -> list[Any]:
    plain = [each.item() if isinstance(each, np.generic) else each for each in values]
    plain = [each for place, each in enumerate(plain) if each not in plain[:place]]
    return sorted(plain) if all(isinstance(each, Real) for each in plain) else plain
